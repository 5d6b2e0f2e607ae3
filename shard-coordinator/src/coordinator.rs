//! What a coordinator knows, shared between its driver, the shards' streams, the API and the metrics.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use argosy_coordination::{clock, new_holder};
use argosy_model::settings::WatchLimits;
use argosy_sharding::watches::{Ledger, Order, Report, Session};
use argosy_sharding::{Holder, Leader, LeaderEvent, Move, ShardId};
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};

use crate::fleet::Fleet;
use crate::metrics::COUNTERS;
use crate::webhook::Bulletin;

pub(crate) struct Coordinator {
    pub state: Mutex<State>,
    /// Tells the driver that there may be something to decide.
    pub changed: Notify,
    pub bulletin: Bulletin,
    pub fleet: Arc<Fleet>,
}

pub(crate) struct State {
    pub leader: Leader,
    pub ledger: Ledger,
    limits: WatchLimits,
    /// A queue needs no bound: a ticket gets two orders at most before the shard has to answer.
    streams: HashMap<Holder, (u64, mpsc::UnboundedSender<Order>)>,
}

impl Coordinator {
    pub(crate) fn new(address: &str) -> Arc<Self> {
        let epoch_base = jiff::Timestamp::now().as_millisecond().unsigned_abs();
        let leader = Leader::new(new_holder(address), address.to_owned(), epoch_base, clock::now());
        let state =
            State { leader, ledger: Ledger::default(), limits: WatchLimits::default(), streams: HashMap::new() };
        Arc::new(Self {
            state: Mutex::new(state),
            changed: Notify::new(),
            bulletin: Bulletin::default(),
            fleet: Arc::default(),
        })
    }

    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let outcome = change(&mut self.state.lock());
        self.changed.notify_one();
        outcome
    }
}

impl State {
    pub(crate) fn set_limits(&mut self, limits: &WatchLimits) {
        if self.limits != *limits {
            self.limits = limits.clone();
            self.ledger.unsettle_all();
        }
    }

    /// The orders end when the shard opens another session, or we stop leading.
    pub(crate) fn open(&mut self, session: &Session, everything: Report) -> Option<mpsc::UnboundedReceiver<Order>> {
        self.ledger.open(&self.leader, session, everything).then(|| {
            let (sender, orders) = mpsc::unbounded_channel();
            self.streams.insert(session.holder.clone(), (session.number, sender));
            orders
        })
    }

    pub(crate) fn close(&mut self, session: &Session) {
        self.ledger.close(session);
        self.streams.retain(|holder, (number, _)| (holder, *number) != (&session.holder, session.number));
    }

    /// Acts on what the leader has done, and sends the orders that have become possible.
    pub(crate) fn settle(&mut self, now: Instant) {
        for event in self.leader.take_events() {
            match event {
                LeaderEvent::Elected => tracing::info!("leading"),
                LeaderEvent::Deposed => {
                    tracing::info!("no longer leading");
                    self.ledger = Ledger::default();
                    self.streams.clear();
                }
                LeaderEvent::Expired(shard) => {
                    tracing::warn!(shard = shard.as_str(), "took away a shard's expired Lease");
                    COUNTERS.expired.inc();
                }
                LeaderEvent::Assigned { epoch, moves } => moves.iter().for_each(|it| record_move(epoch, it)),
            }
        }
        for (holder, order) in self.ledger.settle(now, &self.leader, &self.limits) {
            // A shard that misses an order reports all its tickets when it is back.
            self.streams.get(&holder).and_then(|(_, orders)| orders.send(order).ok());
        }
    }
}

fn record_move(epoch: u64, Move { pool, range, weight, from, to, reason }: &Move) {
    let [from, to] = [from, to].map(|shard| shard.as_ref().map(ShardId::as_str));
    let reason = reason.as_str();
    tracing::info!(epoch, cluster = pool, %range, applications = weight, from, to, reason, "assigned a slot");
    COUNTERS.moves.with_label_values(&[reason]).inc();
    COUNTERS.moved_applications.with_label_values(&[reason]).inc_by(*weight as u64);
}
