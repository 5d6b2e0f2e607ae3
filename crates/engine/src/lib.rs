//! Comparison, health, project rules and sync planning, as pure functions.

mod fields;
pub mod health;
pub mod project;
pub mod summary;
