//! Getting, keeping and giving up one Lease. Shards and coordinators do it in the same way.

use std::time::{Duration, Instant};

use crate::identity::Holder;
use crate::store::{Lease, LeaseName, Reply, Request, Stored};
use crate::timing::{GOOD_FOR, LEASE_DURATION, RENEW_EVERY, RETRY_AFTER};

/// A Lease as last seen, and since when it has looked so.
#[derive(Debug)]
pub(crate) struct Sighting {
    pub stored: Option<Stored<Lease>>,
    pub since: Instant,
}

impl Sighting {
    pub(crate) fn update(&mut self, now: Instant, stored: Option<Stored<Lease>>) {
        if stored != self.stored {
            *self = Self { stored, since: now };
        }
    }

    pub(crate) fn lease(&self) -> Option<&Lease> {
        self.stored.as_ref().map(|stored| &stored.value)
    }

    pub(crate) fn holder(&self) -> Option<&Holder> {
        self.lease()?.holder.as_ref()
    }

    pub(crate) fn version(&self) -> Option<String> {
        self.stored.as_ref().map(|stored| stored.version.clone())
    }

    /// The renewal was sent before we saw it, so by then its holder has stopped acting.
    pub(crate) fn expiry(&self) -> Instant {
        self.since + self.lease().map_or(LEASE_DURATION, |lease| lease.duration.max(LEASE_DURATION))
    }
}

/// The one request that may be under way for an object, and what must come before the next.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Turn {
    /// What we know of the object is not good enough to write from.
    Read {
        at: Instant,
    },
    Act {
        at: Instant,
    },
    Sent {
        at: Instant,
    },
}

impl Turn {
    pub(crate) fn after(request: &Request, reply: &Reply, now: Instant) -> Self {
        match (reply, request) {
            (Reply::Conflict, _) => Self::Read { at: now },
            (Reply::Failed, Request::ReadLease { .. } | Request::ReadAssignment) => {
                Self::Read { at: now + RETRY_AFTER }
            }
            // If the write did happen, repeating it ends in a conflict.
            (Reply::Failed, _) => Self::Act { at: now + RETRY_AFTER },
            (Reply::Lease(_) | Reply::Assignment(_), _) => Self::Act { at: now },
        }
    }

    /// When the next request is due, given when there is something to do.
    pub(crate) fn due(self, work: Option<Instant>) -> Option<Instant> {
        match self {
            Self::Read { at } => Some(at),
            Self::Act { at } => work.map(|work| work.max(at)),
            Self::Sent { .. } => None,
        }
    }
}

/// What the owner of a [`Tenure`] wants of it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Intent {
    /// Each renewal carries `acknowledged`; one is sent early if that is what reaches `awaited`.
    Hold {
        acknowledged: u64,
        awaited: u64,
    },
    Release,
}

#[derive(Debug)]
pub(crate) struct Tenure {
    name: LeaseName,
    holder: Holder,
    address: String,
    /// How long to go without news of another's Lease before reading it.
    probe: Duration,
    sighting: Sighting,
    heard: Instant,
    turn: Turn,
    /// When the last successful write was sent. None unless we hold the Lease.
    renewed: Option<Instant>,
}

impl Tenure {
    pub(crate) fn new(name: LeaseName, holder: Holder, address: String, probe: Duration, now: Instant) -> Self {
        let sighting = Sighting { stored: None, since: now };
        Self { name, holder, address, probe, sighting, heard: now, turn: Turn::Read { at: now }, renewed: None }
    }

    pub(crate) fn holder(&self) -> &Holder {
        &self.holder
    }

    pub(crate) fn lease(&self) -> Option<&Lease> {
        self.sighting.lease()
    }

    /// None unless the Lease is ours as far as we know. It may be in the past, and a later renewal extends it.
    pub(crate) fn good_until(&self) -> Option<Instant> {
        self.renewed.map(|renewed| renewed + GOOD_FOR)
    }

    pub(crate) fn is_busy(&self) -> bool {
        matches!(self.turn, Turn::Sent { .. })
    }

    pub(crate) fn is_released(&self) -> bool {
        !self.is_busy() && !self.is_ours()
    }

    /// News from a watch, which may lag behind our own writes.
    pub(crate) fn observe(&mut self, now: Instant, stored: Option<Stored<Lease>>) {
        if !self.is_ours() && !self.is_busy() {
            self.heard = now;
            self.sighting.update(now, stored);
        }
    }

    pub(crate) fn due(&self, intent: Intent) -> Option<Instant> {
        let work = match (intent, self.renewed) {
            (Intent::Release, _) if !self.is_ours() => return None,
            (Intent::Hold { acknowledged, awaited }, Some(renewed)) => {
                let published = self.lease().map_or(0, |lease| lease.acknowledged);
                if published < awaited && awaited <= acknowledged { renewed } else { renewed + RENEW_EVERY }
            }
            _ if self.is_anothers() => self.sighting.expiry().min(self.heard + self.probe),
            _ => self.heard,
        };
        self.turn.due(Some(work))
    }

    pub(crate) fn poll(&mut self, now: Instant, intent: Intent) -> Option<Request> {
        self.due(intent).filter(|due| *due <= now)?;
        let name = self.name.clone();
        let must_read = matches!(self.turn, Turn::Read { .. }) || (self.is_anothers() && now < self.sighting.expiry());
        self.turn = Turn::Sent { at: now };
        let lease = match intent {
            _ if must_read => return Some(Request::ReadLease { name }),
            Intent::Release => Lease::vacant(self.lease().map_or(0, |lease| lease.acknowledged)),
            Intent::Hold { acknowledged, .. } => Lease {
                holder: Some(self.holder.clone()),
                address: self.address.clone(),
                ..Lease::vacant(acknowledged)
            },
        };
        Some(Request::WriteLease { name, version: self.sighting.version(), lease })
    }

    /// Returns whether this ended our tenure.
    pub(crate) fn reply(&mut self, now: Instant, request: &Request, reply: Reply) -> bool {
        let turn = std::mem::replace(&mut self.turn, Turn::after(request, &reply, now));
        let Reply::Lease(stored) = reply else { return false };
        self.heard = now;
        self.sighting.update(now, stored);
        if self.is_ours() {
            if let (Turn::Sent { at }, Request::WriteLease { .. }) = (turn, request) {
                self.renewed = Some(at);
            }
            return false;
        }
        let ended = self.renewed.take().is_some();
        if ended {
            self.holder.incarnation = self.holder.incarnation.wrapping_add(1);
        }
        ended
    }

    fn is_ours(&self) -> bool {
        self.sighting.holder() == Some(&self.holder)
    }

    fn is_anothers(&self) -> bool {
        self.sighting.holder().is_some() && !self.is_ours()
    }
}
