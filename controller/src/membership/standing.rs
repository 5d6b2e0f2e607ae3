//! The member's state machine, shared between tasks, and the signals that follow it.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use argosy_coordination::clock;
use argosy_sharding::{ClaimId, Holder, Member};
use parking_lot::Mutex;
use prometheus::{IntCounter, IntGauge, register_int_counter, register_int_gauge};
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

pub(super) static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics::register().expect("valid metrics"));

pub(super) struct Metrics {
    member: IntGauge,
    leases_lost: IntCounter,
    pub fenced_writes: IntCounter,
}

impl Metrics {
    fn register() -> prometheus::Result<Self> {
        Ok(Self {
            member: register_int_gauge!("argosy_shard_member", "Whether this shard is a member of the fleet")?,
            leases_lost: register_int_counter!(
                "argosy_shard_leases_lost_total",
                "Times that the Lease was taken away"
            )?,
            fenced_writes: register_int_counter!("argosy_shard_fenced_writes_total", "Writes refused or cancelled")?,
        })
    }
}

pub(super) struct State {
    pub member: Member,
    pub revocations: HashMap<ClaimId, CancellationToken>,
}

pub(super) struct Standing {
    pub state: Mutex<State>,
    /// Tells the driver that a request may be due.
    pub wake: Notify,
    pub is_member: watch::Sender<bool>,
    pub holder: watch::Sender<Holder>,
    pub generation: watch::Sender<u64>,
    /// Fires when the time until which some claim may write has moved.
    pub fence: watch::Sender<Option<Instant>>,
    pub left: CancellationToken,
}

impl Standing {
    pub(super) fn new(member: Member) -> Arc<Self> {
        Arc::new(Self {
            holder: watch::Sender::new(member.holder().clone()),
            state: Mutex::new(State { member, revocations: HashMap::new() }),
            wake: Notify::new(),
            is_member: watch::Sender::default(),
            generation: watch::Sender::default(),
            fence: watch::Sender::default(),
            left: CancellationToken::new(),
        })
    }

    /// Changes the member, and tells everyone whom that concerns.
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut Member, Instant) -> T) -> T {
        let State { member, revocations } = &mut *self.state.lock();
        let was_waiting = member.predecessor().is_some();
        let outcome = change(member, clock::now());
        if let Some(holder) = member.predecessor().filter(|_| !was_waiting) {
            tracing::info!(%holder, "another process has this shard's Lease; waiting until it is released or expires");
        }

        let revoked = member.take_revoked();
        revoked.iter().filter_map(|claim| revocations.get(claim)).for_each(CancellationToken::cancel);
        if !publish(&self.fence, &member.good_until()) && !revoked.is_empty() {
            self.fence.send_modify(|_| {});
        }
        if publish(&self.holder, member.holder()) && !member.has_left() {
            METRICS.leases_lost.inc();
            tracing::warn!("lost the Lease; dropping every application and joining anew");
        }
        if publish(&self.is_member, &member.is_member()) && member.is_member() {
            tracing::info!(holder = %member.holder(), "joined the fleet");
        }
        METRICS.member.set(member.is_member().into());
        publish(&self.generation, &member.generation());
        if member.has_left() {
            self.left.cancel();
        }
        outcome
    }
}

/// Returns whether the value is new.
fn publish<T: Clone + PartialEq>(sender: &watch::Sender<T>, value: &T) -> bool {
    sender.send_if_modified(|current| std::mem::replace(current, value.clone()) != *value)
}
