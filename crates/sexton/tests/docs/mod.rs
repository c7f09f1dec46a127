//! The manual says what is so. `docs/development/testing.md` tells a writer what is checked.

mod blocks;
mod links;
mod page;
mod reference;
mod session;
mod tutorial;
