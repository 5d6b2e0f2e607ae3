//! This shard's part of the watch budgets. A watch may be open only while its [`Permit`] is held.

mod link;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use argosy_service::Dialer;
use argosy_sharding::watches::{Order, TicketId, Tickets};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::membership::Membership;

/// What a watch covers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct WatchKey {
    pub group: String,
    pub version: String,
    pub plural: String,
    pub namespace: Option<String>,
}

/// With no coordinator, permits stand and new demand waits.
#[derive(Clone, Default)]
pub(crate) struct Budget(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    /// Tells the link that there may be something to report.
    changed: Notify,
}

#[derive(Default)]
struct State {
    tickets: Tickets,
    signals: HashMap<TicketId, Arc<Notify>>,
}

impl Budget {
    /// Finds the leader by its Lease, and streams demand to it.
    pub(crate) fn start(membership: &Membership, dialer: Dialer) -> Self {
        let budget = Self::default();
        tokio::spawn(link::follow_leader(
            budget.clone(),
            membership.store().watch_leader(),
            membership.holders(),
            dialer,
        ));
        budget
    }

    /// Each ticket asks for a watch of its own, whatever its key.
    pub(crate) fn demand(&self, cluster_key: &str, key: WatchKey) -> Ticket {
        let (id, signal) = self.change(|state| {
            let id = state.tickets.add(cluster_key, &key.group);
            (id, state.signals.entry(id).or_default().clone())
        });
        tracing::debug!(ticket = id, cluster = cluster_key, ?key, "asking for a watch");
        Ticket(Arc::new(Demand { budget: self.clone(), id, signal }))
    }

    fn obey(&self, order: Order) {
        tracing::debug!(?order, "the coordinator has decided on a watch");
        let (Order::Grant(id) | Order::Revoke(id)) = order;
        self.change(|state| {
            state.tickets.obey(order);
            state.signals.get(&id).inspect(|signal| signal.notify_waiters());
        });
    }

    fn revoke_all(&self) {
        self.change(|state| {
            state.tickets.revoke_all();
            state.signals.values().for_each(|signal| signal.notify_waiters());
        });
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let outcome = change(&mut self.0.state.lock());
        self.0.changed.notify_one();
        outcome
    }
}

/// Stands until its ticket and its permit are both dropped.
struct Demand {
    budget: Budget,
    id: TicketId,
    signal: Arc<Notify>,
}

impl Demand {
    async fn until(&self, condition: impl Fn(&mut Tickets, TicketId) -> bool) {
        loop {
            let signalled = self.signal.notified();
            if condition(&mut self.budget.0.state.lock().tickets, self.id) {
                return;
            }
            signalled.await;
        }
    }
}

impl Drop for Demand {
    fn drop(&mut self) {
        self.budget.change(|state| {
            state.tickets.withdraw(self.id);
            state.signals.remove(&self.id);
        });
    }
}

/// The wish for one watch. Dropping it withdraws the wish.
pub(crate) struct Ticket(Arc<Demand>);

impl Ticket {
    /// When watches are scarce, those with the most objects come first.
    pub(crate) fn set_objects(&self, objects: usize) {
        self.0.budget.change(|state| state.tickets.set_objects(self.0.id, objects as u64));
    }

    /// Cancel-safe. A ticket has one permit at a time.
    pub(crate) async fn permit(&self) -> Permit {
        self.0.until(Tickets::take).await;
        Permit(self.0.clone())
    }
}

/// Close the watch before dropping this: its place goes to another at once.
pub(crate) struct Permit(Arc<Demand>);

impl Permit {
    /// Completes when the watch must be closed.
    pub(crate) async fn revoked(&self) {
        self.0.until(|tickets, id| !tickets.is_granted(id)).await;
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.budget.change(|state| state.tickets.give_back(self.0.id));
    }
}
