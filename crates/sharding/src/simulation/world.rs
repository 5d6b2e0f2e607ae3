//! Processes with clocks of their own, and the invariants that must hold between them.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use super::coordinator::{Coordinator, PER_CLUSTER, PER_GROUP};
use super::network::{Event, Input, Network, Pid};
use super::shard::{Destination, Shard};
use super::store::{Change, Store};
use crate::{Holder, Leader, LeaseName, Member, Point, Reply, Request, ShardId};

/// How often a shard's tasks write when nothing else wakes them.
const WORK_EVERY: Duration = Duration::from_secs(1);

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Violation {
    TwoWriters { app: usize, at: Duration },
    OverBudget { cluster: &'static str, at: Duration },
}

enum Role {
    Shard(Box<Shard>),
    Coordinator(Box<Coordinator>),
}

struct Process {
    role: Role,
    /// Its clock's speed.
    rate: f64,
    paused_until: Duration,
    inbox: VecDeque<Input>,
    timer: Duration,
}

pub(super) struct World {
    pub network: Network,
    pub store: Store,
    pub destination: Destination,
    pub violation: Option<Violation>,
    /// Requests other than writes of a Lease by its holder.
    pub noise: usize,
    origin: Instant,
    processes: BTreeMap<Pid, Process>,
    started: Pid,
}

impl World {
    pub(super) fn new(seed: u64) -> Self {
        let (store, destination, processes) = Default::default();
        let (network, origin) = (Network::new(seed), Instant::now());
        Self { network, store, destination, violation: None, noise: 0, origin, processes, started: 0 }
    }

    pub(super) fn start_shard(&mut self, id: &str) -> Pid {
        self.start(id, |holder, address, now| Role::Shard(Box::new(Shard::new(Member::new(holder, address, now)))))
    }

    pub(super) fn start_coordinator(&mut self) -> Pid {
        let base = self.network.now.as_millis() as u64;
        self.start("coordinator", |holder, address, now| {
            Role::Coordinator(Box::new(Coordinator::new(Leader::new(holder, address, base, now))))
        })
    }

    fn start(&mut self, id: &str, role: impl FnOnce(Holder, String, Instant) -> Role) -> Pid {
        self.started += 1;
        let (pid, rate) = (self.started, 0.97 + self.network.rng.f64() * 0.06);
        let holder = Holder { id: ShardId::new(id), incarnation: self.network.rng.u64(1..) };
        let role = role(holder, pid.to_string(), self.origin + self.network.now.mul_f64(rate));
        let process =
            Process { role, rate, paused_until: Duration::ZERO, inbox: VecDeque::new(), timer: Duration::ZERO };
        self.processes.insert(pid, process);
        self.network.schedule(Duration::ZERO, Event::Deliver(pid, Input::Timer));
        self.store.list().into_iter().for_each(|change| self.network.stream(None, pid, Input::Watch(change)));
        self.network.stream(None, pid, Input::Census(self.destination.apps.iter().copied().collect()));
        pid
    }

    pub(super) fn kill(&mut self, pid: Pid) {
        match self.processes.remove(&pid).map(|process| process.role) {
            Some(Role::Shard(mut shard)) => shard.hang_up(pid, &mut self.network),
            Some(Role::Coordinator(mut coordinator)) => coordinator.hang_up(pid, &mut self.network),
            None => {}
        }
    }

    pub(super) fn terminate(&mut self, pid: Pid) {
        self.network.schedule(Duration::ZERO, Event::Deliver(pid, Input::Terminate));
    }

    pub(super) fn pause(&mut self, pid: Pid, length: Duration) {
        if let Some(process) = self.processes.get_mut(&pid) {
            process.paused_until = self.network.now + length;
            self.network.schedule(process.paused_until, Event::Deliver(pid, Input::Timer));
        }
    }

    pub(super) fn add_apps(&mut self, pool: &'static str, count: usize) {
        self.destination.apps.extend((0..count).map(|_| (pool, Point(self.network.rng.u32(..)))));
        for pid in self.processes.keys() {
            self.network.stream(None, *pid, Input::Census(self.destination.apps.iter().copied().collect()));
        }
    }

    pub(super) fn announce(&mut self, change: &Change) {
        for (pid, process) in &self.processes {
            if matches!(process.role, Role::Coordinator(_)) || matches!(change, Change::Assignment(_)) {
                self.network.stream(None, *pid, Input::Watch(change.clone()));
            }
        }
    }

    pub(super) fn pids(&self) -> Vec<Pid> {
        self.processes.keys().copied().collect()
    }

    pub(super) fn run(&mut self, length: Duration) {
        let until = self.network.now + length;
        while let Some(event) = self.network.next(until) {
            match event {
                Event::Deliver(pid, input) => self.deliver(pid, input),
                Event::Arrive(pid, request, deadline) => self.serve(pid, request, deadline),
                Event::Land(app, serial) if serial < self.destination.latest[&app] => {
                    self.violation.get_or_insert(Violation::TwoWriters { app, at: self.network.now });
                }
                Event::Land(..) => {}
            }
        }
        self.network.now = until;
    }

    /// For each application, the processes that could write for it now.
    pub(super) fn writers(&self) -> Vec<Vec<Pid>> {
        let mut writers = vec![Vec::new(); self.destination.apps.len()];
        for (pid, process) in &self.processes {
            let Role::Shard(shard) = &process.role else { continue };
            let now = self.origin + self.network.now.mul_f64(process.rate);
            for (app, task) in &shard.tasks {
                if shard.member.writable_until(task.claim).is_some_and(|until| now < until) {
                    writers[*app].push(*pid);
                }
            }
        }
        writers
    }

    /// By cluster and group: the watches that are wanted, and those that are open under a Lease that is still held.
    pub(super) fn watches(&self) -> BTreeMap<&'static str, BTreeMap<&'static str, (usize, usize)>> {
        let mut clusters = BTreeMap::<_, BTreeMap<_, (usize, usize)>>::new();
        for process in self.processes.values() {
            let Role::Shard(shard) = &process.role else { continue };
            let holder = self.store.holder(&LeaseName::Shard(shard.member.holder().id.clone()));
            for ((cluster, group), watch) in &shard.watches {
                let (wanted, open) = clusters.entry(*cluster).or_default().entry(*group).or_default();
                *wanted += 1;
                *open += usize::from(holder.is_some() && watch.open.as_ref() == holder);
            }
        }
        clusters
    }

    fn serve(&mut self, pid: Pid, request: Request, deadline: Duration) {
        self.noise += usize::from(!matches!(&request, Request::WriteLease { lease, .. } if lease.holder.is_some()));
        let (reply, change) = self.store.serve(&request);
        change.iter().for_each(|change| self.announce(change));
        let arrival = self.network.transit(pid).filter(|at| *at < deadline);
        let (at, reply) = arrival.map_or((deadline, Reply::Failed), |at| (at, reply));
        self.network.schedule(at, Event::Deliver(pid, Input::Reply(request, reply)));
    }

    fn deliver(&mut self, pid: Pid, input: Input) {
        let Self { network, destination, .. } = self;
        let Some(process) = self.processes.get_mut(&pid) else {
            if let Input::Open(shard, session, _) = input {
                network.stream(Some(pid), shard, Input::Closed(session));
            }
            return;
        };
        let is_order = matches!(input, Input::Order(..));
        process.inbox.push_back(input);
        if network.now < process.paused_until {
            return;
        }
        let now = self.origin + network.now.mul_f64(process.rate);
        let true_time = |at: Instant| (at - self.origin).div_f64(process.rate) + Duration::from_micros(1);
        let (wake, exited) = match &mut process.role {
            Role::Coordinator(coordinator) => {
                process.inbox.drain(..).for_each(|input| coordinator.step(pid, now, input, network));
                assert!(coordinator.leader.wake_at(now).is_none_or(|at| at > now), "the coordinator would spin");
                (coordinator.leader.wake_at(now).map(true_time), coordinator.leader.has_resigned())
            }
            Role::Shard(shard) => {
                for input in process.inbox.drain(..) {
                    shard.work(now, destination, network);
                    shard.receive(now, input);
                }
                shard.work(now, destination, network);
                let leader = self.store.leases.get(&LeaseName::Leader).map(|stored| &stored.value);
                shard.tend_watches(pid, leader, destination, network);
                std::iter::from_fn(|| shard.member.poll(now)).for_each(|request| network.request(pid, request));
                assert!(shard.member.wake_at().is_none_or(|at| at > now), "the shard would spin");
                let wakes = [shard.member.wake_at().map(true_time), shard.next_drop(), Some(network.now + WORK_EVERY)];
                (wakes.into_iter().flatten().min(), shard.member.has_left())
            }
        };
        if let Some(at) = wake.filter(|at| process.timer <= network.now || *at < process.timer) {
            process.timer = at;
            network.schedule(at, Event::Deliver(pid, Input::Timer));
        }
        if exited {
            self.kill(pid);
        } else if is_order {
            self.check_budgets();
        }
    }

    fn check_budgets(&mut self) {
        for (cluster, groups) in self.watches() {
            let open = || groups.values().map(|(_, open)| *open);
            if open().sum::<usize>() > PER_CLUSTER || open().any(|open| open > PER_GROUP) {
                self.violation.get_or_insert(Violation::OverBudget { cluster, at: self.network.now });
            }
        }
    }
}
