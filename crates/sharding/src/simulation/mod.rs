//! A seeded simulation of the real state machines, under delays, loss, pauses, crashes and clock drift.
//!
//! Only the surroundings are models: a store with compare-and-swap, a network, and tasks that write while their
//! claims allow it. The destination checks that each application has one writer, and the limits on watches.

mod coordinator;
mod network;
mod shard;
mod store;
mod tests;
mod world;
