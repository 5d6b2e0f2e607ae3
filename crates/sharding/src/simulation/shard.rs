//! A shard process: a task for each claimed application, and watches on the clusters that those are in.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::network::{Event, Input, Network, Pid};
use super::store::Change;
use crate::watches::{Session, TicketId, Tickets};
use crate::{ClaimId, Holder, Lease, Member, Point};

pub(super) const GROUPS: [&str; 2] = ["apps", "example.com"];

/// The applications, and who has written for them.
#[derive(Default)]
pub(super) struct Destination {
    pub apps: Vec<(&'static str, Point)>,
    /// Whether tasks ask before they write.
    pub unfenced: bool,
    claims: u64,
    /// For each application, the latest claim under which a write has begun.
    pub latest: BTreeMap<usize, u64>,
}

pub(super) struct Task {
    pub claim: ClaimId,
    pub serial: u64,
    busy_until: Duration,
    /// Set once the claim is revoked.
    ends: Option<Duration>,
}

pub(super) struct Watch {
    ticket: TicketId,
    /// Under which tenure it was opened.
    pub open: Option<Holder>,
}

pub(super) struct Shard {
    pub member: Member,
    pub tasks: BTreeMap<usize, Task>,
    pub watches: BTreeMap<(&'static str, &'static str), Watch>,
    generation: u64,
    tickets: Tickets,
    holder: Holder,
    sessions: u64,
    stream: Option<(Pid, Session)>,
}

impl Shard {
    pub(super) fn new(member: Member) -> Self {
        let (holder, tickets) = (member.holder().clone(), Tickets::default());
        let (tasks, watches) = Default::default();
        Self { member, tasks, watches, generation: 0, tickets, holder, sessions: 0, stream: None }
    }

    pub(super) fn receive(&mut self, now: Instant, input: Input) {
        let is_current = |session: &Session| self.stream.as_ref().is_some_and(|(_, current)| current == session);
        match input {
            Input::Reply(request, reply) => self.member.reply(now, &request, reply),
            Input::Watch(Change::Assignment(Some(stored))) => self.member.observe_assignment(now, stored.value),
            Input::Census(_) => self.generation = u64::MAX,
            Input::Terminate => self.member.leave(now),
            Input::Order(session, order) if is_current(&session) => self.tickets.obey(order),
            Input::Closed(session) if is_current(&session) => self.stream = None,
            _ => {}
        }
    }

    pub(super) fn work(&mut self, now: Instant, destination: &mut Destination, network: &mut Network) {
        for claim in self.member.take_revoked() {
            if let Some(task) = self.tasks.values_mut().find(|task| task.claim == claim) {
                // Some tasks are stuck for longer than a drain may take.
                let most = if network.hostile && network.rng.u8(0..10) == 0 { 20_000 } else { 100 };
                task.ends.get_or_insert(network.now + network.millis(0..most));
            }
        }
        let is_over = |task: &Task| task.ends.is_some_and(|ends| ends.max(task.busy_until) <= network.now);
        for (_, task) in self.tasks.extract_if(.., |_, task| is_over(task)) {
            // A task that outlived its claim was in the way of a new one.
            if !self.member.release(task.claim) {
                self.generation = u64::MAX;
            }
        }
        if std::mem::replace(&mut self.generation, self.member.generation()) != self.generation {
            for (app, (pool, point)) in destination.apps.iter().enumerate() {
                if !self.tasks.contains_key(&app)
                    && let Some(claim) = self.member.claim(pool, *point)
                {
                    destination.claims += 1;
                    self.tasks
                        .insert(app, Task { claim, serial: destination.claims, busy_until: network.now, ends: None });
                }
            }
        }
        for (app, task) in &mut self.tasks {
            let may_write = destination.unfenced || self.member.writable_until(task.claim).is_some_and(|it| now < it);
            if may_write && task.busy_until <= network.now {
                task.busy_until = network.now + network.millis(1..900);
                network.schedule(task.busy_until, Event::Land(*app, task.serial));
                let latest = destination.latest.entry(*app).or_default();
                *latest = task.serial.max(*latest);
            }
        }
    }

    /// When a revoked claim is next dropped.
    pub(super) fn next_drop(&self) -> Option<Duration> {
        self.tasks.values().filter_map(|task| Some(task.ends?.max(task.busy_until))).min()
    }

    pub(super) fn tend_watches(&mut self, pid: Pid, leader: Option<&Lease>, apps: &Destination, network: &mut Network) {
        if self.holder != *self.member.holder() {
            self.holder = self.member.holder().clone();
            self.tickets.revoke_all();
            self.hang_up(pid, network);
        }
        // A stuck task has closed its watches.
        let active = self.tasks.iter().filter(|(_, task)| task.ends.is_none());
        let pools: BTreeSet<_> = active.map(|(app, _)| apps.apps[*app].0).collect();
        for (_, watch) in self.watches.extract_if(.., |(pool, _), _| !pools.contains(pool)) {
            self.tickets.withdraw(watch.ticket);
        }
        for key in pools.into_iter().flat_map(|pool| GROUPS.map(|group| (pool, group))) {
            let watch = self.watches.entry(key);
            let watch = watch.or_insert_with(|| Watch { ticket: self.tickets.add(key.0, key.1), open: None });
            let chance = if network.hostile { network.rng.u8(0..100) } else { 99 };
            if chance == 0 {
                self.tickets.set_objects(watch.ticket, network.rng.u64(0..50));
            }
            let closes = chance == 1 || (chance > 60 && !self.tickets.is_granted(watch.ticket));
            if closes && watch.open.take().is_some() {
                self.tickets.give_back(watch.ticket);
            } else if self.tickets.take(watch.ticket) {
                watch.open = Some(self.holder.clone());
            }
        }

        // News of another leader may come late, and streams break.
        let is_stale =
            self.stream.as_ref().map(|(_, session)| &session.leader) != leader.and_then(|it| it.holder.as_ref());
        if network.rng.u8(0..100) < if is_stale { 40 } else { u8::from(network.hostile) } {
            self.hang_up(pid, network);
            if let Some(Lease { holder: Some(term), address, .. }) = leader {
                let leader = address.parse().unwrap();
                self.sessions += 1;
                let session = Session { holder: self.holder.clone(), number: self.sessions, leader: term.clone() };
                network.stream(Some(pid), leader, Input::Open(pid, session.clone(), self.tickets.report_all()));
                self.stream = Some((leader, session));
            }
        }
        if let Some((leader, session)) = &self.stream
            && let Some(report) = self.tickets.report_changes()
        {
            network.stream(Some(pid), *leader, Input::Report(session.clone(), report));
        }
    }

    pub(super) fn hang_up(&mut self, pid: Pid, network: &mut Network) {
        if let Some((leader, session)) = self.stream.take() {
            network.stream(Some(pid), leader, Input::Closed(session));
        }
    }
}
