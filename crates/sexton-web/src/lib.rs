//! Sexton's HTTP endpoints. They report and advise, and can remove nothing.

pub mod dashboard;
pub mod extender;
mod vitals;

pub use vitals::{Vitals, serve};
