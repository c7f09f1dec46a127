//! What people and their monitoring see of Sexton.

mod browser;
mod dashboard;
mod forecast;
mod history;
mod metrics;
mod page;
