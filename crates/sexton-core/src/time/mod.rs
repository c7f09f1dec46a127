//! The one grammar for instants, durations, window lengths and schedules.

mod cron;
mod duration;
mod instant;
mod schedule;
mod window;

pub use cron::CronError;
pub use duration::{Duration, DurationError};
pub use instant::{Time, TimeError};
pub use schedule::{Schedule, ScheduleError, Zone, ZoneError};
pub use window::{WindowLength, WindowLengthError};
