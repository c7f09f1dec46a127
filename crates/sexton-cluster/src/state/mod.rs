//! What the controller keeps in ConfigMaps, and changes only by checked writes.

pub(crate) mod ledger_store;
pub(crate) mod saver;
pub(crate) mod store;
