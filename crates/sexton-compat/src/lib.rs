//! Other tools' configurations, as Sexton's policies. It knows no client.
//!
//! - [`reaper`]: pod-reaper's variables and its log, for the drop-in and the importer alike.
//! - [`import`]: documents of any of the tools in, resources and remarks out.
//!
//! A translation may select less than its original, and says so. It never selects more.

mod cel;
mod fields;
pub mod import;
pub mod reaper;
mod selector;

pub use selector::parse_selector;
