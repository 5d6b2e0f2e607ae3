//! Slots, placement, hand-over and watch budgets, as pure state machines.
//!
//! Nothing here reads a clock or a socket. A [`Leader`] and a [`Member`] are told the time and what the control
//! cluster holds, and answer with the [`Request`]s to send to it. The services and the simulation drive the same code.

mod assignment;
mod census;
mod claims;
mod identity;
mod leader;
mod member;
mod placement;
mod roster;
#[cfg(test)]
mod simulation;
mod slot;
mod store;
mod tenure;
pub mod timing;
pub mod watches;

pub use assignment::{Assignment, FormatError};
pub use census::Census;
pub use claims::ClaimId;
pub use identity::{Holder, ShardId};
pub use leader::{Leader, LeaderEvent};
pub use member::Member;
pub use placement::{Move, Plan, Reason, place};
pub use slot::{Handover, HashRange, Point, Slot};
pub use store::{Lease, LeaseName, Reply, Request, Stored};
