//! The applications that a shard is acting for, and those that it has been told to let go.

use std::collections::BTreeMap;
use std::time::Instant;

use crate::slot::Point;
use crate::timing::CANCEL_GRACE;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClaimId(Point, u64);

#[derive(Debug)]
struct Drain {
    pool: String,
    /// The last epoch under which the claim was good.
    epoch: u64,
    /// When its writes are cancelled.
    cutoff: Instant,
}

#[derive(Debug, Default)]
pub(crate) struct Claims {
    issued: u64,
    /// With their pools.
    standing: BTreeMap<ClaimId, String>,
    draining: BTreeMap<ClaimId, Drain>,
    /// Claims that were revoked, or whose cutoff came nearer, since the driver last asked.
    altered: Vec<ClaimId>,
}

impl Claims {
    /// Refused while an earlier claim on the application drains, so that it never has two writers in one process.
    pub(crate) fn issue(&mut self, pool: &str, point: Point) -> Option<ClaimId> {
        if self.draining.range(ClaimId(point, 0)..=ClaimId(point, u64::MAX)).next().is_some() {
            return None;
        }
        self.issued += 1;
        let id = ClaimId(point, self.issued);
        self.standing.insert(id, pool.to_owned());
        Some(id)
    }

    /// Returns the application if the claim was draining.
    pub(crate) fn remove(&mut self, id: ClaimId) -> Option<(String, Point)> {
        self.standing.remove(&id);
        self.draining.remove(&id).map(|drain| (drain.pool, id.0))
    }

    pub(crate) fn revoke(&mut self, epoch: u64, cutoff: Instant, mut is_lost: impl FnMut(&str, Point) -> bool) {
        for (id, pool) in self.standing.extract_if(.., |id, pool| is_lost(pool, id.0)) {
            self.draining.insert(id, Drain { pool, epoch, cutoff });
            self.altered.push(id);
        }
    }

    pub(crate) fn revoke_all(&mut self, epoch: u64, cutoff: Instant) {
        for (id, drain) in &mut self.draining {
            drain.cutoff = drain.cutoff.min(cutoff);
            self.altered.push(*id);
        }
        self.revoke(epoch, cutoff, |_, _| true);
    }

    pub(crate) fn take_altered(&mut self) -> Vec<ClaimId> {
        std::mem::take(&mut self.altered)
    }

    pub(crate) fn writable_until(&self, id: ClaimId, lease: Instant) -> Option<Instant> {
        let draining = || self.draining.get(&id).map(|drain| drain.cutoff.min(lease));
        self.standing.contains_key(&id).then_some(lease).or_else(draining)
    }

    /// The oldest epoch that some revoked claim still acts on.
    pub(crate) fn oldest_epoch(&self) -> Option<u64> {
        self.draining.values().map(|drain| drain.epoch).min()
    }

    pub(crate) fn next_void(&self) -> Option<Instant> {
        self.draining.values().map(|drain| drain.cutoff + CANCEL_GRACE).min()
    }

    /// Forgets claims that were never dropped but can no longer write. Returns whether there were any.
    pub(crate) fn void_overdue(&mut self, now: Instant) -> bool {
        self.draining.extract_if(.., |_, drain| drain.cutoff + CANCEL_GRACE <= now).count() > 0
    }
}
