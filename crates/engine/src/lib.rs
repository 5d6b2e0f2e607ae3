//! Comparison, health, project rules and sync planning, as pure functions.

pub mod argocd;
pub mod automation;
pub mod changes;
pub mod comparison;
pub mod deletion;
pub mod desired;
pub mod diff;
pub mod digest;
mod directives;
mod fields;
pub mod health;
mod json;
mod kinds;
pub mod live;
pub mod options;
pub mod orphans;
pub mod problem;
pub mod project;
#[cfg(test)]
mod sandbox;
pub mod status;
pub mod summary;
pub mod sync;
pub mod tracking;
pub mod write;
