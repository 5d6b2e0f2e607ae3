//! Watch budgets. Each shard keeps [`Tickets`] and sends [`Report`]s; the leader keeps a [`Ledger`] and sends
//! [`Order`]s. Both travel on one ordered stream, which begins with a report of everything.

mod allot;
mod ledger;
mod tickets;

pub use ledger::{Ledger, Session, Usage};
pub use tickets::Tickets;

/// Unique within one process.
pub type TicketId = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GrantState {
    /// Polled.
    Waiting,
    Granted,
    /// Counts against the limits until the shard reports it closed.
    Revoked,
}

/// The wish for one watch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Demand {
    pub ticket: TicketId,
    pub cluster: String,
    pub group: String,
    pub objects: u64,
    pub state: GrantState,
    /// How many grants the shard has given back. Only a rise says that a watch is closed: `state` may have been sent
    /// before a grant arrived.
    pub returned: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    pub demands: Vec<Demand>,
    /// No longer wanted, and closed.
    pub withdrawn: Vec<TicketId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Grant(TicketId),
    Revoke(TicketId),
}
