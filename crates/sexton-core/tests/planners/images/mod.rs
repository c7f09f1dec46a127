//! The planner of images, and how a run visits its nodes.

mod choosing;
mod runs;
