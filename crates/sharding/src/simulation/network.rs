//! True time, and the messages under way.

use std::collections::BTreeMap;
use std::time::Duration;

use super::store::Change;
use crate::watches::{Order, Report, Session};
use crate::{Census, Reply, Request};

/// A process. One that is restarted gets a new number.
pub(super) type Pid = usize;

pub(super) enum Input {
    Timer,
    Reply(Request, Reply),
    Watch(Change),
    Census(Census),
    Terminate,
    Open(Pid, Session, Report),
    Report(Session, Report),
    Order(Session, Order),
    Closed(Session),
}

pub(super) enum Event {
    Deliver(Pid, Input),
    /// A request reaches the store. Its sender gives up at the time given.
    Arrive(Pid, Request, Duration),
    /// A write for an application, under the claim with this serial number, reaches the destination.
    Land(usize, u64),
}

pub(super) struct Network {
    pub now: Duration,
    pub rng: fastrand::Rng,
    /// Whether messages are at times lost or very late.
    pub hostile: bool,
    /// Until when each process can reach nobody.
    pub cut: BTreeMap<Pid, Duration>,
    /// Until when the control cluster is away.
    pub outage: Duration,
    queue: BTreeMap<(Duration, u64), Event>,
    scheduled: u64,
    /// The last delivery on each ordered stream. None stands for the store.
    streams: BTreeMap<(Option<Pid>, Pid), Duration>,
}

impl Network {
    pub(super) fn new(seed: u64) -> Self {
        let (now, rng, cut) = (Duration::ZERO, fastrand::Rng::with_seed(seed), BTreeMap::new());
        Self {
            now,
            rng,
            hostile: false,
            cut,
            outage: now,
            queue: BTreeMap::new(),
            scheduled: 0,
            streams: BTreeMap::new(),
        }
    }

    pub(super) fn millis(&mut self, range: std::ops::Range<u64>) -> Duration {
        Duration::from_millis(self.rng.u64(range))
    }

    pub(super) fn schedule(&mut self, at: Duration, event: Event) {
        self.scheduled += 1;
        self.queue.insert((at.max(self.now), self.scheduled), event);
    }

    pub(super) fn next(&mut self, until: Duration) -> Option<Event> {
        let ((at, _), event) = self.queue.first_entry().filter(|entry| entry.key().0 <= until)?.remove_entry();
        self.now = at;
        Some(event)
    }

    /// When a request or its reply would arrive, unless it is lost.
    pub(super) fn transit(&mut self, pid: Pid) -> Option<Duration> {
        let lost = self.now < self.reachable_at(None, pid) || (self.hostile && self.rng.u8(0..25) == 0);
        (!lost).then(|| self.now + self.latency())
    }

    pub(super) fn request(&mut self, pid: Pid, request: Request) {
        let deadline = self.now + request.timeout();
        match self.transit(pid) {
            Some(at) if at < deadline => return self.schedule(at, Event::Arrive(pid, request, deadline)),
            // It takes effect after its sender has given up.
            Some(at) => self.schedule(at, Event::Arrive(Pid::MAX, request.clone(), deadline)),
            None => {}
        }
        self.schedule(deadline, Event::Deliver(pid, Input::Reply(request, Reply::Failed)));
    }

    /// Streams lose nothing and keep their order, but stall while an end is cut off.
    pub(super) fn stream(&mut self, from: Option<Pid>, to: Pid, input: Input) {
        let at = self.reachable_at(from, to).max(self.now) + self.latency();
        let last = self.streams.entry((from, to)).or_default();
        *last = at.max(*last);
        let at = *last;
        self.schedule(at, Event::Deliver(to, input));
    }

    fn reachable_at(&self, from: Option<Pid>, to: Pid) -> Duration {
        let cut = |pid| self.cut.get(&pid).copied().unwrap_or_default();
        from.map_or(self.outage, cut).max(cut(to))
    }

    fn latency(&mut self) -> Duration {
        let most = match if self.hostile { self.rng.u8(0..100) } else { 99 } {
            0 => 20_000,
            1..10 => 2000,
            _ => 15,
        };
        self.millis(1..most)
    }
}
