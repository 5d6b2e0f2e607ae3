//! The right to write for one application.

use std::time::Duration;

use argosy_sharding::timing::CANCEL_GRACE;
use tokio::sync::RwLock;
use tokio_util::sync::CancellationToken;

use crate::membership::{Claim, Fenced};

/// How long writes in flight may take to finish once the application is gone or has another cluster.
const DRAIN: Duration = Duration::from_secs(3);
/// Longer than a revoked claim may write, since it cancels its writes itself.
const HAND_OVER: Duration = Duration::from_secs(12);

pub(crate) struct Pen {
    claim: Claim,
    /// The application is gone, or has moved to another slot.
    dismissed: CancellationToken,
    in_flight: RwLock<()>,
}

impl Pen {
    pub(crate) fn new(claim: Claim, dismissed: CancellationToken) -> Self {
        Self { claim, dismissed, in_flight: RwLock::new(()) }
    }

    /// Every write to any cluster goes through here.
    pub(crate) fn write<T>(&self, write: impl Future<Output = T>) -> impl Future<Output = Result<T, Fenced>> {
        // Boxed, or each layer below would hold a copy of it.
        let write = Box::pin(write);
        async move {
            let _in_flight = self.in_flight.read().await;
            if self.claim.is_revoked() || self.dismissed.is_cancelled() {
                return Err(Fenced);
            }
            self.claim.write(write).await
        }
    }

    /// Completes when writes are possible again. If they never will be, [`Self::laid_down`] completes instead.
    pub(crate) async fn ready(&self) {
        self.claim.writable().await;
        if self.claim.is_revoked() || self.dismissed.is_cancelled() {
            std::future::pending().await
        }
    }

    /// Completes once the application must be let go and its writes have been answered.
    /// A write that was merely cancelled could still land after those of the next owner.
    pub(crate) async fn laid_down(&self) {
        let limit = tokio::select! {
            () = self.claim.revoked() => HAND_OVER,
            () = self.dismissed.cancelled() => DRAIN,
        };
        let was_busy = self.in_flight.try_write().is_err();
        let _ = tokio::time::timeout(limit, self.in_flight.write()).await;
        if was_busy && !self.claim.is_writable() {
            tokio::time::sleep(CANCEL_GRACE).await;
        }
    }
}
