//! Comparison, health, project rules and sync planning, as pure functions.
