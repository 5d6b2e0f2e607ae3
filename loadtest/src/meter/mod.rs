//! Samples every process and the proxy once a second, from outside: the fleet is asked nothing.

mod procfs;

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Weak},
    thread,
    time::{Duration, Instant},
};

use argosy_testbed::{Caller, Endpoint, Process, Traffic};
use parking_lot::Mutex;
use serde::Serialize;

use self::procfs::Table;
use crate::ground::Local;

const INTERVAL: Duration = Duration::from_secs(1);
const HARNESS: &str = "harness";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Role {
    /// The part of a fleet that owns applications.
    Shard,
    /// Any other part.
    Service,
    /// The API server, etcd and this process.
    #[default]
    Rig,
}

/// A process with the tools that it runs. CPU and requests are totals, over its restarts too.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Usage {
    pub(crate) role: Role,
    pub(crate) cpu_s: f64,
    pub(crate) memory_mib: f64,
    pub(crate) descriptors: usize,
    pub(crate) requests: u64,
    pub(crate) watches: u64,
}

impl Usage {
    pub(crate) fn is_fleet(&self) -> bool {
        self.role != Role::Rig
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Sample {
    pub(crate) time_s: f64,
    pub(crate) machine_cpu_s: f64,
    pub(crate) processes: BTreeMap<String, Usage>,
    pub(crate) control: Traffic,
    pub(crate) destinations: Traffic,
}

impl Sample {
    /// Summed over the fleet's processes.
    pub(crate) fn fleet(&self, value: impl Fn(&Usage) -> f64) -> f64 {
        self.processes.values().filter(|usage| usage.is_fleet()).map(value).fold(0.0, |sum, part| sum + part)
    }
}

#[derive(Clone)]
pub(crate) struct Meter(Arc<Mutex<State>>);

struct State {
    started: Instant,
    local: Weak<Local>,
    running: Vec<Tracked>,
    usage: BTreeMap<String, Usage>,
    /// Whose each connection to the proxy is, by its ports.
    owners: HashMap<(u16, u16), Option<String>>,
    samples: Vec<Sample>,
}

struct Tracked {
    name: String,
    id: u32,
    /// What has been added to its usage.
    counted_cpu_s: f64,
}

impl Meter {
    pub(crate) fn start(local: Option<&Arc<Local>>) -> Self {
        let meter = Self(Arc::new(Mutex::new(State {
            started: Instant::now(),
            local: local.map(Arc::downgrade).unwrap_or_default(),
            running: Vec::new(),
            usage: BTreeMap::new(),
            owners: HashMap::new(),
            samples: Vec::new(),
        })));
        local.iter().flat_map(|local| local.cluster.processes()).for_each(|process| meter.track(process, Role::Rig));
        let state = Arc::downgrade(&meter.0);
        thread::spawn(move || {
            while state.upgrade().map(|state| state.lock().sample()).is_some() {
                thread::sleep(INTERVAL);
            }
        });
        meter
    }

    /// Call it again after a restart.
    pub(crate) fn track(&self, process: &Process, role: Role) {
        let mut state = self.0.lock();
        state.usage.entry(process.name()).or_default().role = role;
        state.running.push(Tracked { name: process.name(), id: process.id(), counted_cpu_s: 0.0 });
    }

    /// Takes a sample now, and returns its number.
    pub(crate) fn mark(&self) -> usize {
        self.0.lock().sample()
    }

    /// From the sample `first` on.
    pub(crate) fn samples(&self, first: usize) -> Vec<Sample> {
        self.0.lock().samples[first..].to_vec()
    }
}

impl State {
    fn sample(&mut self) -> usize {
        self.usage
            .values_mut()
            .for_each(|usage| *usage = Usage { memory_mib: 0.0, descriptors: 0, watches: 0, ..*usage });
        self.measure_processes();
        let mut sample = Sample {
            time_s: self.started.elapsed().as_secs_f64(),
            machine_cpu_s: procfs::machine_cpu_s(),
            ..Sample::default()
        };
        if let Some(local) = self.local.upgrade() {
            self.attribute(&local.proxy.take_callers());
            sample.control = local.control.traffic();
            sample.destinations = local.destinations.iter().map(Endpoint::traffic).sum();
        }
        self.samples.push(Sample { processes: self.usage.clone(), ..sample });
        self.samples.len() - 1
    }

    fn measure_processes(&mut self) {
        let table = Table::read();
        self.running.retain_mut(|Tracked { name, id, counted_cpu_s }| {
            let (family, usage) = (table.family(*id), self.usage.entry(name.clone()).or_default());
            let cpu_s =
                family.iter().map(|(_, stat)| stat.own_cpu_s + stat.reaped_cpu_s).sum::<f64>().max(*counted_cpu_s);
            usage.cpu_s += cpu_s - std::mem::replace(counted_cpu_s, cpu_s);
            usage.memory_mib += family.iter().map(|&(id, _)| procfs::memory_mib(id)).sum::<f64>();
            if usage.is_fleet() {
                usage.descriptors += procfs::descriptors(*id);
            }
            !family.is_empty()
        });
        // Everything here is its child, so only its own time counts.
        let (id, harness) = (std::process::id(), self.usage.entry(HARNESS.into()).or_default());
        harness.cpu_s = table.get(id).map_or(0.0, |stat| stat.own_cpu_s);
        harness.memory_mib = procfs::memory_mib(id);
    }

    /// A connection that closes before its first sample counts in the totals, but for no process.
    fn attribute(&mut self, callers: &[Caller]) {
        let mut known = std::mem::take(&mut self.owners);
        if callers.iter().any(|caller| !known.contains_key(&caller.ports)) {
            let inodes = procfs::connections();
            let fleet = self.running.iter().filter(|tracked| self.usage[&tracked.name].is_fleet());
            let sockets: Vec<_> = fleet.map(|tracked| (&tracked.name, procfs::sockets(tracked.id))).collect();
            for Caller { ports, .. } in callers {
                let owner = || inodes.get(ports).and_then(|inode| sockets.iter().find(|(_, own)| own.contains(inode)));
                known.entry(*ports).or_insert_with(|| owner().map(|(name, _)| name.to_string()));
            }
        }
        for caller in callers {
            let owner = known.remove(&caller.ports).flatten();
            if let Some(usage) = owner.as_ref().and_then(|name| self.usage.get_mut(name)) {
                usage.requests += caller.requests;
                usage.watches += caller.open_watches;
            }
            self.owners.insert(caller.ports, owner);
        }
    }
}
