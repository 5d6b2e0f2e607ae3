//! The right to act for one application, and the fence around its writes.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use argosy_coordination::clock;
use argosy_sharding::{ClaimId, Point};
use tokio_util::sync::CancellationToken;

use super::Fenced;
use super::standing::{METRICS, Standing};

/// Once it is revoked, the application's next owner waits until it is dropped.
pub(crate) struct Claim {
    standing: Arc<Standing>,
    id: ClaimId,
    revocation: CancellationToken,
}

impl Claim {
    pub(super) fn new(standing: &Arc<Standing>, pool: &str, point: Point) -> Option<Self> {
        let mut state = standing.state.lock();
        let id = state.member.claim(pool, point)?;
        let revocation = state.revocations.entry(id).or_default().clone();
        Some(Self { standing: standing.clone(), id, revocation })
    }

    /// Completes when the application must be let go.
    pub(crate) async fn revoked(&self) {
        self.revocation.cancelled().await;
    }

    pub(crate) fn is_revoked(&self) -> bool {
        self.revocation.is_cancelled()
    }

    pub(crate) fn is_writable(&self) -> bool {
        self.writable_until().is_some()
    }

    /// Runs `write` only while no other shard can have the application. That includes the first seconds of a drain.
    pub(crate) async fn write<T>(&self, write: impl Future<Output = T>) -> Result<T, Fenced> {
        let mut write = pin!(write);
        // A timer alone would not do: after a pause of the process, the write could be woken before it.
        let guarded = poll_fn(|context| match self.writable_until() {
            Some(_) => write.as_mut().poll(context).map(Ok),
            None => Poll::Ready(Err(Fenced)),
        });
        let outcome = tokio::select! {
            biased;
            outcome = guarded => outcome,
            () = self.fenced() => Err(Fenced),
        };
        outcome.inspect_err(|_| METRICS.fenced_writes.inc())
    }

    /// Completes once writes are possible. For a revoked claim that may be never.
    pub(crate) async fn writable(&self) {
        let mut moved = self.standing.fence.subscribe();
        while self.writable_until().is_none() && moved.changed().await.is_ok() {}
    }

    async fn fenced(&self) {
        let mut moved = self.standing.fence.subscribe();
        while let until @ Some(_) = self.writable_until() {
            tokio::select! {
                () = clock::sleep_until(until) => {}
                _ = moved.changed() => {}
            }
        }
    }

    /// None unless that is in the future.
    fn writable_until(&self) -> Option<Instant> {
        let until = self.standing.state.lock().member.writable_until(self.id);
        until.filter(|until| clock::now() < *until)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut state = self.standing.state.lock();
        state.revocations.remove(&self.id);
        if state.member.release(self.id) {
            self.standing.wake.notify_one();
        }
    }
}
