//! Waiting for a turn outside of a pass. In a rollout thousands wait for minutes, and a pass holds more memory than
//! all else of its application. So a pass that meets a long line ends, and is made again when the turn has come.

use std::pin::pin;
use std::sync::Arc;

use tokio::time::Instant;

use super::news::alarm;
use super::{App, Interrupt};
use crate::inbox::Cause;
use crate::queue::{Arrival, Booking, Gate, Priority};

/// Ends the pass if it would wait long at this gate.
pub(super) fn avoid_long_line(gate: &Arc<Gate>, priority: Priority) -> Result<(), Interrupt> {
    if gate.is_worth_booking(priority) { Err(Interrupt::Crowded(gate.clone(), priority)) } else { Ok(()) }
}

/// What an application keeps from one wait to the next, until a pass gets through.
pub(super) struct Place {
    arrival: Arrival,
    /// The next timer. A pass takes it, and one that is ended may not have set it again.
    due: Option<Instant>,
}

impl Place {
    pub(super) fn new(due: Option<Instant>) -> Self {
        let mut place = Self { arrival: Arrival::now(), due: None };
        place.mind(due);
        place
    }

    /// A timer that is over already would end every wait at once.
    fn mind(&mut self, due: Option<Instant>) {
        self.due = self.due.into_iter().chain(due.filter(|due| *due > Instant::now())).min();
    }

    /// Goes to the end of every line, or a write that always fails would always be first.
    pub(super) fn give_up(&mut self) {
        self.arrival = Arrival::now();
    }
}

impl App {
    /// A commit elsewhere has a low priority only here, where news can raise it. A wait within a pass is deaf to that.
    pub(super) fn priority_in_lobby(&self) -> Priority {
        let is_elsewhere = self.causes.iter().all(|cause| matches!(cause, Cause::CommitElsewhere(_)));
        match self.priority(self.record.app()) {
            Priority::Change if is_elsewhere => Priority::Bookkeeping,
            priority => priority,
        }
    }

    /// Leaves the line, with `None`, for news that is more urgent than what it waits with.
    pub(super) async fn book(&mut self, gate: &Arc<Gate>, priority: Priority, place: &mut Place) -> Option<Booking> {
        let mut booking = pin!(gate.book(priority, place.arrival));
        place.mind(self.due);
        loop {
            self.record.shrink();
            tokio::select! {
                booking = &mut booking => return Some(booking),
                () = self.news() => {}
                () = alarm(place.due) => {
                    place.due = None;
                    Cause::Timer.join(&mut self.causes);
                }
            }
            self.gather();
            if self.priority_in_lobby() < priority {
                return None;
            }
        }
    }
}
