//! This shard's place in the fleet: its Lease, and the applications that it may act for.

mod claim;
mod standing;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use argosy_coordination::{Store, StoreError, clock, new_holder};
use argosy_kubernetes::Client;
use argosy_model::application::AppKey;
use argosy_sharding::{Holder, LeaseName, Member, Point};
pub(crate) use claim::Claim;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use standing::Standing;
use tokio::sync::watch;

/// Time for a drain and for the release. If the control cluster is away, the Lease is left to expire.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(6);

/// A write was not started, or was cancelled, because another shard may have the application. A cancelled write may
/// still take effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("this shard may no longer write for the application")]
pub(crate) struct Fenced;

#[derive(Clone)]
pub(crate) struct Membership {
    standing: Arc<Standing>,
    store: Arc<Store>,
}

impl Membership {
    /// Keeps trying in the background, until [`Self::leave`].
    pub(crate) fn join(client: &Client, namespace: &str, shard_id: &str, address: &str) -> Self {
        let member = Member::new(new_holder(shard_id), address.to_owned(), clock::now());
        let membership = Self { standing: Standing::new(member), store: Arc::new(Store::new(client, namespace)) };
        tokio::spawn(membership.clone().drive());
        membership
    }

    /// True from joining until the Lease is known to be lost, or is given up.
    pub(crate) fn is_member(&self) -> watch::Receiver<bool> {
        self.standing.is_member.subscribe()
    }

    /// The id and the incarnation. It changes when the Lease is lost.
    pub(crate) fn holder(&self) -> String {
        self.standing.holder.borrow().to_string()
    }

    /// Fires whenever what can be claimed may have changed.
    pub(crate) fn changes(&self) -> watch::Receiver<u64> {
        self.standing.generation.subscribe()
    }

    /// Completes once this shard has been granted a slot.
    pub(crate) async fn placed(&self) {
        let mut changes = self.changes();
        while !self.standing.state.lock().member.has_slots() && changes.changed().await.is_ok() {}
    }

    /// None if the application is not this shard's, or while a revoked claim on it has not been dropped.
    pub(crate) fn claim(&self, cluster_key: &str, app: &AppKey) -> Option<Claim> {
        Claim::new(&self.standing, cluster_key, Point::of(&app.namespace, &app.name))
    }

    /// False only if `holder` has lost or released its Lease, or never had one.
    pub(crate) async fn is_alive(&self, holder: &str) -> Result<bool, StoreError> {
        let Ok(holder) = holder.parse::<Holder>() else { return Ok(false) };
        let lease = self.store.read_lease(LeaseName::Shard(holder.id.clone())).await?;
        Ok(lease.is_some_and(|lease| lease.holder == Some(holder)))
    }

    /// Revokes every claim, waits briefly for them to be dropped, and releases the Lease.
    pub(crate) async fn leave(&self) {
        self.standing.update(Member::leave);
        self.standing.wake.notify_one();
        if tokio::time::timeout(LEAVE_TIMEOUT, self.standing.left.cancelled()).await.is_err() {
            tracing::warn!("could not release the Lease; other shards take over when it expires");
        }
    }

    pub(crate) fn store(&self) -> &Store {
        &self.store
    }

    pub(crate) fn holders(&self) -> watch::Receiver<Holder> {
        self.standing.holder.subscribe()
    }

    async fn drive(self) {
        let Self { standing, store } = &self;
        let mut assignments = store.watch_assignment();
        let mut under_way = FuturesUnordered::new();
        while !standing.left.is_cancelled() {
            let wake_at = standing.update(|member, now| {
                under_way.extend(std::iter::from_fn(|| member.poll(now)).map(|request| store.execute(request)));
                member.wake_at()
            });
            tokio::select! {
                Some((request, reply)) = under_way.next() => {
                    standing.update(|member, now| member.reply(now, &request, reply));
                }
                Some(stored) = assignments.next() => {
                    // If it was deleted, the last one stands until the leader has made another.
                    if let Some(stored) = stored {
                        standing.update(|member, now| member.observe_assignment(now, stored.value));
                    }
                }
                () = standing.wake.notified() => {}
                () = clock::sleep_until(wake_at) => {}
            }
        }
    }
}
