//! What the proxy counts.

use std::{
    collections::HashMap,
    iter::Sum,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;
use serde::Serialize;

use super::Site;

/// Totals since the endpoint was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Traffic {
    pub requests: u64,
    /// Requests for a change, granted or not, other than dry-runs and those to Leases.
    pub writes: u64,
    pub lease_writes: u64,
    /// Of the bodies, both ways.
    pub bytes: u64,
    /// Lines of watches in JSON.
    pub watch_events: u64,
    pub open_watches: u64,
}

impl Sum for Traffic {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            requests: sum.requests + part.requests,
            writes: sum.writes + part.writes,
            lease_writes: sum.lease_writes + part.lease_writes,
            bytes: sum.bytes + part.bytes,
            watch_events: sum.watch_events + part.watch_events,
            open_watches: sum.open_watches + part.open_watches,
        })
    }
}

/// The most watches that were ever open at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WatchPeaks {
    pub cluster: u64,
    /// In any one API group.
    pub group: u64,
}

/// One connection to an endpoint.
#[derive(Clone, Copy, Debug)]
pub struct Caller {
    /// The caller's port, and the endpoint's.
    pub ports: (u16, u16),
    pub requests: u64,
    pub open_watches: u64,
}

#[derive(Default)]
pub(super) struct Tally(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    traffic: Traffic,
    watches_by_group: HashMap<String, u64>,
    peaks: WatchPeaks,
}

impl Tally {
    pub(super) fn count(&self, change: impl FnOnce(&mut Traffic)) {
        change(&mut self.0.lock().traffic);
    }

    pub(super) fn traffic(&self) -> Traffic {
        self.0.lock().traffic
    }

    pub(super) fn peaks(&self) -> WatchPeaks {
        self.0.lock().peaks
    }
}

pub(super) struct CallerTally {
    ports: (u16, u16),
    requests: AtomicU64,
    open_watches: AtomicU64,
}

impl CallerTally {
    pub(super) fn new(from: u16, to: u16) -> Self {
        Self { ports: (from, to), requests: 0.into(), open_watches: 0.into() }
    }

    pub(super) fn count_request(&self) {
        self.requests.fetch_add(1, Relaxed);
    }

    pub(super) fn take(&self) -> Caller {
        let (requests, open_watches) = (self.requests.swap(0, Relaxed), self.open_watches.load(Relaxed));
        Caller { ports: self.ports, requests, open_watches }
    }
}

/// Counts as open until it is dropped.
pub(super) struct OpenWatch {
    site: Arc<Site>,
    caller: Arc<CallerTally>,
    group: String,
}

impl OpenWatch {
    pub(super) fn new(site: Arc<Site>, caller: Arc<CallerTally>, group: &str) -> Self {
        caller.open_watches.fetch_add(1, Relaxed);
        {
            let Counts { traffic, watches_by_group, peaks } = &mut *site.tally.0.lock();
            let in_group = watches_by_group.entry(group.into()).or_default();
            *in_group += 1;
            traffic.open_watches += 1;
            *peaks = WatchPeaks { cluster: peaks.cluster.max(traffic.open_watches), group: peaks.group.max(*in_group) };
        }
        Self { site, caller, group: group.into() }
    }
}

impl Drop for OpenWatch {
    fn drop(&mut self) {
        self.caller.open_watches.fetch_sub(1, Relaxed);
        let mut counts = self.site.tally.0.lock();
        counts.traffic.open_watches -= 1;
        counts.watches_by_group.entry(std::mem::take(&mut self.group)).and_modify(|open| *open -= 1);
    }
}
