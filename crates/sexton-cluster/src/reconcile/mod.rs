//! The loop's work for node policies and for image policies.

pub(crate) mod images;
pub(crate) mod nodes;
