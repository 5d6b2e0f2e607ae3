//! A coordinator's side of the protocol: election, expiry of shards, and revoke, drain, acknowledge, grant.
//!
//! Safety rests on compare-and-swap alone. A deposed leader that has not noticed can do no harm.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use crate::assignment::Assignment;
use crate::census::Census;
use crate::identity::{Holder, ShardId};
use crate::placement::{Move, Plan, place};
use crate::roster::Roster;
use crate::store::{Lease, LeaseName, Reply, Request, Stored};
use crate::tenure::{Intent, Tenure, Turn};
use crate::timing::{OUTAGE, STANDBY_PROBE};

/// What the leader did, for logs and metrics.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LeaderEvent {
    Elected,
    Deposed,
    /// A shard's Lease expired and was taken away.
    Expired(ShardId),
    /// An assignment was stored.
    Assigned {
        epoch: u64,
        moves: Vec<Move>,
    },
}

/// Runs in every coordinator; it acts only while it holds the leader's Lease.
#[derive(Debug)]
pub struct Leader {
    tenure: Tenure,
    intent: Intent,
    /// When the control cluster was last heard from.
    contact: Instant,
    roster: Roster,
    /// By the watch alone. The roster also takes in replies, so it can step back in time; this cannot.
    holders: BTreeMap<LeaseName, Holder>,
    /// None until the Leases have been listed and the applications counted.
    census: Option<Census>,
    stored: Option<Stored<Arc<Assignment>>>,
    /// The highest epoch known to have been used.
    highest_epoch: u64,
    turn: Turn,
    /// Since when the assignment may need a change.
    outdated: Option<Instant>,
    /// The moves of the write under way.
    moves: Vec<Move>,
    /// What the watch said during a request, to be checked after it.
    watched: Option<Option<String>>,
    events: Vec<LeaderEvent>,
}

impl Leader {
    /// The holder's incarnation must be random. If no assignment is stored, epochs begin after `epoch_base`, which
    /// should exceed those of any that was deleted: the time of day does.
    pub fn new(holder: Holder, address: String, epoch_base: u64, now: Instant) -> Self {
        Self {
            tenure: Tenure::new(LeaseName::Leader, holder, address, STANDBY_PROBE, now),
            intent: Intent::Hold { acknowledged: 0, awaited: 0 },
            contact: now,
            roster: Roster::default(),
            holders: BTreeMap::new(),
            census: None,
            stored: None,
            highest_epoch: epoch_base,
            turn: Turn::Read { at: now },
            outdated: Some(now),
            moves: Vec::new(),
            watched: None,
            events: Vec::new(),
        }
    }

    pub(crate) fn holder(&self) -> &Holder {
        self.tenure.holder()
    }

    pub fn is_leading(&self, now: Instant) -> bool {
        matches!(self.intent, Intent::Hold { .. }) && self.tenure.good_until().is_some_and(|until| now < until)
    }

    /// Whether this coordinator leads, and what it knows is complete enough to act on.
    fn is_informed(&self, now: Instant) -> bool {
        self.is_leading(now) && self.census.is_some() && now <= self.contact + OUTAGE
    }

    /// The leader's Lease, whoever holds it.
    pub fn lease(&self) -> Option<&Lease> {
        self.tenure.lease()
    }

    pub fn shards(&self) -> impl Iterator<Item = (&ShardId, &Lease)> {
        self.roster.leases()
    }

    /// Who holds the shards' Leases. None unless this and the assignment are at least as new as our election.
    pub(crate) fn holders(&self, now: Instant) -> Option<BTreeSet<Holder>> {
        let is_current = self.knows_assignment() && self.holders.get(&LeaseName::Leader) == Some(self.holder());
        let shards = self.holders.iter().filter(|(name, _)| **name != LeaseName::Leader);
        (is_current && self.is_informed(now)).then(|| shards.map(|(_, holder)| holder.clone()).collect())
    }

    pub fn assignment(&self) -> Option<&Arc<Assignment>> {
        self.stored.as_ref().map(|stored| &stored.value)
    }

    pub fn census(&self) -> Option<&Census> {
        self.census.as_ref()
    }

    pub fn take_events(&mut self) -> Vec<LeaderEvent> {
        std::mem::take(&mut self.events)
    }

    /// The first call says that the Leases have been listed, too.
    pub fn set_census(&mut self, now: Instant, census: Census) {
        if self.census.as_ref() != Some(&census) {
            self.census = Some(census);
            self.outdated = Some(now);
        }
    }

    pub fn observe_lease(&mut self, now: Instant, name: &LeaseName, stored: Option<Stored<Lease>>) {
        self.heard(now);
        match stored.as_ref().and_then(|stored| stored.value.holder.clone()) {
            Some(holder) => self.holders.insert(name.clone(), holder),
            None => self.holders.remove(name),
        };
        match name {
            LeaseName::Leader => self.tenure.observe(now, stored),
            LeaseName::Shard(id) => {
                let matters = self.roster.observe(now, id, stored);
                self.shard_changed(now, id, matters);
            }
        }
    }

    pub fn observe_assignment(&mut self, now: Instant, stored: Option<Stored<Arc<Assignment>>>) {
        let epoch = |stored: &Option<Stored<Arc<Assignment>>>| stored.as_ref().map(|stored| stored.value.epoch);
        let version = stored.as_ref().map(|stored| stored.version.clone());
        if matches!(self.turn, Turn::Sent { .. }) {
            self.watched = Some(version);
        } else if epoch(&stored) > epoch(&self.stored) {
            self.adopt(now, stored);
        } else if version != self.version() {
            // Either the watch lags, or the assignment was deleted or put back to an older one.
            self.turn = Turn::Read { at: now };
        }
    }

    /// Gives up the leader's Lease, so that a standby need not wait.
    pub fn resign(&mut self) {
        self.intent = Intent::Release;
    }

    pub fn has_resigned(&self) -> bool {
        matches!(self.intent, Intent::Release) && self.tenure.is_released()
    }

    /// Call until it returns None: after every input, and at [`Self::wake_at`]. Each request needs one reply.
    pub fn poll(&mut self, now: Instant) -> Option<Request> {
        if let Some(request) = self.tenure.poll(now, self.intent) {
            return Some(request);
        }
        if !self.is_informed(now) {
            return None;
        }
        // What is done about a vacant Lease depends on the assignment.
        self.poll_assignment(now).or_else(|| self.knows_assignment().then(|| self.roster.poll(now)).flatten())
    }

    pub fn wake_at(&self, now: Instant) -> Option<Instant> {
        let leases = self.roster.due().filter(|_| self.knows_assignment());
        let work = [leases, self.turn.due(self.outdated)].into_iter().flatten().filter(|_| self.is_informed(now));
        work.chain(self.tenure.due(self.intent)).min()
    }

    pub fn reply(&mut self, now: Instant, request: &Request, reply: Reply) {
        if reply != Reply::Failed {
            self.heard(now);
        }
        match request.lease() {
            None => self.assignment_reply(now, request, reply),
            Some(LeaseName::Leader) => self.tenure_reply(now, request, reply),
            Some(LeaseName::Shard(id)) => {
                if matches!(reply, Reply::Lease(_)) && self.roster.is_taking_away(id) {
                    self.events.push(LeaderEvent::Expired(id.clone()));
                }
                let matters = self.roster.reply(now, id, request, reply);
                self.shard_changed(now, id, matters);
            }
        }
    }

    fn tenure_reply(&mut self, now: Instant, request: &Request, reply: Reply) {
        let was_held = self.tenure.good_until().is_some();
        if self.tenure.reply(now, request, reply) {
            self.events.push(LeaderEvent::Deposed);
        } else if !was_held && self.tenure.good_until().is_some() {
            self.events.push(LeaderEvent::Elected);
            self.outdated = Some(now);
            if !matches!(self.turn, Turn::Sent { .. }) {
                self.turn = Turn::Read { at: now };
            }
        }
    }

    fn assignment_reply(&mut self, now: Instant, request: &Request, reply: Reply) {
        self.turn = Turn::after(request, &reply, now);
        self.outdated = Some(now);
        let (moves, watched) = (std::mem::take(&mut self.moves), self.watched.take());
        let Reply::Assignment(stored) = reply else { return };
        if let Request::WriteAssignment { assignment, .. } = request {
            self.events.push(LeaderEvent::Assigned { epoch: assignment.epoch, moves });
        }
        self.adopt(now, stored);
        if watched.is_some_and(|version| version != self.version()) {
            self.turn = Turn::Read { at: now };
        }
    }

    fn poll_assignment(&mut self, now: Instant) -> Option<Request> {
        self.turn.due(self.outdated).filter(|due| *due <= now)?;
        let request = if matches!(self.turn, Turn::Read { .. }) {
            Request::ReadAssignment
        } else {
            self.outdated = None;
            let Plan { assignment, moves } = self.plan()?;
            self.moves = moves;
            Request::WriteAssignment { version: self.version(), assignment: Arc::new(assignment) }
        };
        self.turn = Turn::Sent { at: now };
        Some(request)
    }

    /// The next assignment, if it differs from the stored one.
    fn plan(&self) -> Option<Plan> {
        let acknowledged = self.roster.leases().map(|(_, lease)| lease.acknowledged).max().unwrap_or(0);
        let Some(current) = self.assignment().filter(|current| acknowledged <= current.epoch) else {
            // Shards may be following an assignment that we cannot see.
            let recalled = self.roster.members();
            let epoch = self.highest_epoch.max(acknowledged) + 1;
            return Some(Plan {
                assignment: Assignment { epoch, recalled, ..Assignment::default() },
                moves: Vec::new(),
            });
        };
        let settled = current.settled(|id| self.roster.acknowledged(id));
        if !settled.recalled.is_empty() {
            return None;
        }
        let mut plan = place(&settled, &self.roster.members(), self.census.as_ref()?);
        plan.assignment.epoch = current.epoch + 1;
        (plan.assignment.pools != current.pools || !current.recalled.is_empty()).then_some(plan)
    }

    fn knows_assignment(&self) -> bool {
        matches!(self.turn, Turn::Act { .. })
    }

    fn adopt(&mut self, now: Instant, stored: Option<Stored<Arc<Assignment>>>) {
        if let Some(stored) = &stored {
            self.highest_epoch = self.highest_epoch.max(stored.value.epoch);
            self.roster.set_awaited(now, stored.value.awaited());
        }
        self.stored = stored;
        self.outdated = Some(now);
    }

    fn shard_changed(&mut self, now: Instant, id: &ShardId, matters: bool) {
        if matters || self.roster.acknowledged(id) > self.assignment().map_or(0, |assignment| assignment.epoch) {
            self.outdated = Some(now);
        }
    }

    fn heard(&mut self, now: Instant) {
        if now > self.contact + OUTAGE {
            self.roster.restart_waits(now);
        }
        self.contact = now;
    }

    fn version(&self) -> Option<String> {
        self.stored.as_ref().map(|stored| stored.version.clone())
    }
}
