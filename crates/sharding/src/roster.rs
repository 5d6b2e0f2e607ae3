//! A coordinator's view of the shards' Leases, and what the leader does about each.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use crate::identity::{Holder, ShardId};
use crate::store::{Lease, LeaseName, Reply, Request, Stored};
use crate::tenure::{Sighting, Turn};

#[derive(Debug)]
struct Entry {
    sighting: Sighting,
    turn: Turn,
    /// What the last request was for.
    chore: Option<Chore>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Chore {
    /// It has expired.
    TakeAway,
    /// It is vacant, so its next holder will begin by reading the assignment that is stored now.
    Acknowledge(u64),
    /// It is vacant and the assignment has no more use for it.
    Delete,
    /// Somebody deleted it, and its holder may still be acting. A stand-in expires no sooner than it would have.
    Replace,
}

#[derive(Debug, Default)]
pub(crate) struct Roster {
    entries: BTreeMap<ShardId, Entry>,
    /// The shards that the stored assignment names, with the epochs that they have to acknowledge.
    awaited: BTreeMap<ShardId, u64>,
}

impl Roster {
    /// Returns whether the change matters to placement.
    pub(crate) fn observe(&mut self, now: Instant, id: &ShardId, stored: Option<Stored<Lease>>) -> bool {
        let before = self.standing(id);
        self.entry(now, id).sighting.update(now, stored);
        self.forget_if_idle(id);
        before != self.standing(id)
    }

    pub(crate) fn set_awaited(&mut self, now: Instant, awaited: BTreeMap<ShardId, u64>) {
        for id in awaited.keys() {
            self.entry(now, id);
        }
        for id in std::mem::replace(&mut self.awaited, awaited).keys() {
            self.forget_if_idle(id);
        }
    }

    /// After our own outage, silence says nothing about the shards.
    pub(crate) fn restart_waits(&mut self, now: Instant) {
        self.entries.values_mut().for_each(|entry| entry.sighting.since = now);
    }

    pub(crate) fn leases(&self) -> impl Iterator<Item = (&ShardId, &Lease)> {
        self.entries.iter().filter_map(|(id, entry)| Some((id, entry.sighting.lease()?)))
    }

    /// A shard is a member until its Lease is known to be vacant.
    pub(crate) fn members(&self) -> BTreeSet<ShardId> {
        self.entries.keys().filter(|id| self.is_member(id)).cloned().collect()
    }

    pub(crate) fn acknowledged(&self, id: &ShardId) -> u64 {
        self.lease(id).map_or(0, |lease| lease.acknowledged)
    }

    pub(crate) fn due(&self) -> Option<Instant> {
        self.entries.iter().filter_map(|(id, entry)| self.due_for(id, entry)).min()
    }

    pub(crate) fn poll(&mut self, now: Instant) -> Option<Request> {
        let (id, entry) = self.entries.iter().find(|(id, it)| self.due_for(id, it).is_some_and(|due| due <= now))?;
        let (id, name, version) = (id.clone(), LeaseName::Shard(id.clone()), entry.sighting.version());
        let chore = self.chore(&id, entry).filter(|_| matches!(entry.turn, Turn::Act { .. }));
        let request = match chore {
            None => Request::ReadLease { name },
            Some(Chore::Delete) => Request::DeleteLease { name, version: version? },
            Some(Chore::Acknowledge(epoch)) => Request::WriteLease { name, version, lease: Lease::vacant(epoch) },
            Some(Chore::TakeAway) => {
                Request::WriteLease { name, version, lease: Lease::vacant(self.acknowledged(&id)) }
            }
            Some(Chore::Replace) => {
                let holder = Some(Holder { id: id.clone(), incarnation: 0 });
                Request::WriteLease { name, version, lease: Lease { holder, ..Lease::vacant(0) } }
            }
        };
        let entry = self.entry(now, &id);
        (entry.turn, entry.chore) = (Turn::Sent { at: now }, chore);
        Some(request)
    }

    /// Whether the request under way takes an expired Lease away.
    pub(crate) fn is_taking_away(&self, id: &ShardId) -> bool {
        self.entries.get(id).is_some_and(|entry| entry.chore == Some(Chore::TakeAway))
    }

    /// Returns whether the change matters to placement.
    pub(crate) fn reply(&mut self, now: Instant, id: &ShardId, request: &Request, reply: Reply) -> bool {
        let entry = self.entry(now, id);
        let overtaken = matches!(entry.turn, Turn::Sent { at } if at < entry.sighting.since);
        entry.turn = Turn::after(request, &reply, now);
        match reply {
            // The watch spoke while the request was under way. Either may be the later, and the watch will not repeat.
            Reply::Lease(stored) if overtaken && stored != entry.sighting.stored => {
                entry.turn = Turn::Read { at: now };
                false
            }
            Reply::Lease(stored) => self.observe(now, id, stored),
            _ => false,
        }
    }

    fn chore(&self, id: &ShardId, entry: &Entry) -> Option<Chore> {
        match (entry.sighting.lease(), self.awaited.get(id)) {
            (Some(Lease { holder: Some(_), .. }), _) => Some(Chore::TakeAway),
            (Some(lease), Some(&epoch)) => (lease.acknowledged < epoch).then_some(Chore::Acknowledge(epoch)),
            (Some(_), None) => Some(Chore::Delete),
            (None, Some(_)) => Some(Chore::Replace),
            (None, None) => None,
        }
    }

    fn due_for(&self, id: &ShardId, entry: &Entry) -> Option<Instant> {
        entry.turn.due(self.chore(id, entry).map(|chore| match chore {
            Chore::TakeAway => entry.sighting.expiry(),
            _ => entry.sighting.since,
        }))
    }

    fn lease(&self, id: &ShardId) -> Option<&Lease> {
        self.entries.get(id)?.sighting.lease()
    }

    fn is_member(&self, id: &ShardId) -> bool {
        self.lease(id).map_or_else(|| self.awaited.contains_key(id), |lease| lease.holder.is_some())
    }

    /// What placement needs to know of a shard.
    fn standing(&self, id: &ShardId) -> (bool, u64) {
        (self.is_member(id), self.acknowledged(id).min(self.awaited.get(id).copied().unwrap_or(0)))
    }

    fn entry(&mut self, now: Instant, id: &ShardId) -> &mut Entry {
        let new =
            || Entry { sighting: Sighting { stored: None, since: now }, turn: Turn::Act { at: now }, chore: None };
        self.entries.entry(id.clone()).or_insert_with(new)
    }

    fn forget_if_idle(&mut self, id: &ShardId) {
        let is_idle = |entry: &Entry| entry.sighting.stored.is_none() && matches!(entry.turn, Turn::Act { .. });
        if !self.awaited.contains_key(id) && self.entries.get(id).is_some_and(is_idle) {
            self.entries.remove(id);
        }
    }
}
