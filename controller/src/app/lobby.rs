//! Waiting for a turn outside of a pass. In a rollout thousands wait for minutes, and a pass holds more memory than
//! all else of its application. So a pass that meets a long line ends, and is made again when the turn has come.

use std::pin::pin;
use std::sync::Arc;

use super::{App, Interrupt};
use crate::queue::{Booking, Gate, Priority};

/// Ends the pass if it would wait long at one of the gates that it is about to go through.
pub(super) fn avoid_long_lines(gates: &[&Arc<Gate>], priority: Priority) -> Result<(), Interrupt> {
    Gate::to_book(gates, priority).map_or(Ok(()), |gate| Err(Interrupt::Crowded(gate.clone(), priority)))
}

impl App {
    /// Gives its place up, with `None`, for news that is more urgent than what it waits with.
    pub(super) async fn book(&mut self, gate: &Arc<Gate>, priority: Priority) -> Option<Booking> {
        let mut booking = pin!(gate.book(priority));
        loop {
            self.record.shrink();
            tokio::select! {
                booking = &mut booking => return Some(booking),
                () = self.inbox.filled() => {}
            }
            self.gather();
            if self.priority(self.record.app()) < priority {
                return None;
            }
        }
    }
}
