//! A shard's side of the protocol: join, renew, follow the assignment, fence, acknowledge and leave.

use std::sync::Arc;
use std::time::Instant;

use crate::assignment::Assignment;
use crate::claims::{ClaimId, Claims};
use crate::identity::Holder;
use crate::slot::Point;
use crate::store::{LeaseName, Reply, Request};
use crate::tenure::{Intent, Tenure, Turn};
use crate::timing::{DRAIN_LIMIT, LEAVE_LIMIT, SHARD_PROBE};

#[derive(Clone, Copy, Debug)]
enum Phase {
    /// Waiting for the Lease.
    Joining,
    /// The Lease is ours. While it was vacant, the leader may have acknowledged an epoch in our name, so only an
    /// assignment that is read from now on is known to be new enough.
    Reading(Turn),
    Serving,
    Leaving,
}

#[derive(Debug)]
pub struct Member {
    tenure: Tenure,
    phase: Phase,
    /// The newest seen.
    assignment: Arc<Assignment>,
    /// The epoch that a hand-over waits for us to acknowledge.
    awaited: u64,
    claims: Claims,
    generation: u64,
}

impl Member {
    /// The holder's incarnation must be random.
    pub fn new(holder: Holder, address: String, now: Instant) -> Self {
        Self {
            tenure: Tenure::new(LeaseName::Shard(holder.id.clone()), holder, address, SHARD_PROBE, now),
            phase: Phase::Joining,
            assignment: Arc::default(),
            awaited: 0,
            claims: Claims::default(),
            generation: 0,
        }
    }

    pub fn holder(&self) -> &Holder {
        self.tenure.holder()
    }

    pub fn is_member(&self) -> bool {
        matches!(self.phase, Phase::Serving)
    }

    /// Another process with our id, whose Lease we are waiting out.
    pub fn predecessor(&self) -> Option<&Holder> {
        self.tenure.lease()?.holder.as_ref().filter(|holder| *holder != self.holder())
    }

    /// Until when the last renewal allows writes.
    pub fn good_until(&self) -> Option<Instant> {
        self.tenure.good_until()
    }

    /// Rises whenever what can be claimed may have changed.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    pub fn has_slots(&self) -> bool {
        self.is_member() && self.assignment.slots().any(|(_, slot)| slot.granted_to() == Some(&self.holder().id))
    }

    pub fn claim(&mut self, pool: &str, point: Point) -> Option<ClaimId> {
        self.owns(pool, point).then(|| self.claims.issue(pool, point)).flatten()
    }

    /// Returns whether the claim had been revoked, in which case a request may be due.
    pub fn release(&mut self, claim: ClaimId) -> bool {
        let Some((pool, point)) = self.claims.remove(claim) else { return false };
        self.generation += u64::from(self.owns(&pool, point));
        true
    }

    /// The fence: a write for this claim may be under way only before this time.
    pub fn writable_until(&self, claim: ClaimId) -> Option<Instant> {
        self.claims.writable_until(claim, self.good_until()?)
    }

    /// The claims that were revoked since the last call. One is named again if its time to write was cut.
    pub fn take_revoked(&mut self) -> Vec<ClaimId> {
        self.claims.take_altered()
    }

    pub fn observe_assignment(&mut self, now: Instant, assignment: Arc<Assignment>) {
        if assignment.epoch <= self.assignment.epoch {
            return;
        }
        let id = &self.tenure.holder().id;
        let is_lost = |pool: &str, point| assignment.owner(pool, point) != Some(id);
        self.claims.revoke(self.assignment.epoch, now + DRAIN_LIMIT, is_lost);
        self.awaited = assignment.awaited().get(id).copied().unwrap_or(0);
        self.assignment = assignment;
        self.generation += 1;
    }

    /// Revokes every claim. The Lease is released once they are gone.
    pub fn leave(&mut self, now: Instant) {
        self.claims.revoke_all(self.assignment.epoch, now + LEAVE_LIMIT);
        self.enter(Phase::Leaving);
    }

    pub fn has_left(&self) -> bool {
        matches!(self.intent(), Intent::Release) && self.tenure.is_released()
    }

    /// Call until it returns None: after every input, and at [`Self::wake_at`]. Each request needs one reply.
    pub fn poll(&mut self, now: Instant) -> Option<Request> {
        self.generation += u64::from(self.claims.void_overdue(now));
        if self.read_due().is_some_and(|due| due <= now) {
            self.phase = Phase::Reading(Turn::Sent { at: now });
            return Some(Request::ReadAssignment);
        }
        // A renewal waits for that read, so that its reply cannot be mistaken for one to a later incarnation's.
        if matches!(self.phase, Phase::Reading(Turn::Sent { .. })) {
            return None;
        }
        self.tenure.poll(now, self.intent())
    }

    pub fn wake_at(&self) -> Option<Instant> {
        let reading = matches!(self.phase, Phase::Reading(Turn::Sent { .. }));
        let lease = self.tenure.due(self.intent()).filter(|_| !reading);
        [lease, self.read_due(), self.claims.next_void()].into_iter().flatten().min()
    }

    pub fn reply(&mut self, now: Instant, request: &Request, reply: Reply) {
        if request.lease().is_none() {
            return self.assignment_read(now, request, reply);
        }
        if self.tenure.reply(now, request, reply) {
            self.claims.revoke_all(self.assignment.epoch, now);
            if !matches!(self.phase, Phase::Leaving) {
                self.enter(Phase::Joining);
            }
        } else if matches!(self.phase, Phase::Joining) && self.good_until().is_some() {
            self.assignment = Arc::default();
            self.enter(Phase::Reading(Turn::Read { at: now }));
        }
    }

    fn assignment_read(&mut self, now: Instant, request: &Request, reply: Reply) {
        if !matches!(self.phase, Phase::Reading(Turn::Sent { .. })) {
            return;
        }
        let Reply::Assignment(stored) = reply else {
            self.phase = Phase::Reading(Turn::after(request, &reply, now));
            return;
        };
        if let Some(stored) = stored {
            self.observe_assignment(now, stored.value);
        }
        self.enter(Phase::Serving);
    }

    fn owns(&self, pool: &str, point: Point) -> bool {
        self.is_member() && self.assignment.owner(pool, point) == Some(&self.holder().id)
    }

    fn read_due(&self) -> Option<Instant> {
        match self.phase {
            Phase::Reading(turn) if !self.tenure.is_busy() => turn.due(None),
            _ => None,
        }
    }

    fn enter(&mut self, phase: Phase) {
        self.phase = phase;
        self.generation += 1;
    }

    fn intent(&self) -> Intent {
        match (self.phase, self.claims.oldest_epoch()) {
            (Phase::Leaving, None) => Intent::Release,
            (_, oldest) => {
                Intent::Hold { acknowledged: oldest.unwrap_or(self.assignment.epoch), awaited: self.awaited }
            }
        }
    }
}
