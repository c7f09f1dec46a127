//! Sexton's time grammar, lean cluster model and planner.
//!
//! Everything here is synchronous and deterministic: the time is an argument, and what looks
//! random is a hash. That is what makes a preview the same as a run.

pub mod advice;
pub mod amount;
mod author;
pub mod budget;
pub mod expression;
pub mod fit;
pub mod forecast;
mod glob;
pub mod history;
pub mod image;
pub mod model;
pub mod node;
pub mod notification;
pub mod pause;
pub mod pod;
pub mod price;
pub mod quantity;
pub mod scan;
pub mod select;
pub mod text;
pub mod time;
pub mod verdict;
pub mod versioned;
pub mod webhook;
mod work;
