//! Argosy's services, and what can be done to them.

use std::{path::Path, sync::Arc};

use anyhow::Context;
use argosy_testbed::{Fleet, Port, Process, Service, Signal};
use fastrand::Rng;

use super::Home;
use crate::{Options, meter::Role, scenarios::Scenario};

pub(crate) struct Argosy {
    fleet: Fleet,
    /// Without those that were removed.
    shards: Vec<Arc<Service>>,
    others: Vec<Arc<Service>>,
    redis: Option<(Process, Port)>,
    home: Home,
}

#[derive(Clone, Copy)]
pub(crate) enum Victim {
    Shard,
    Leader,
    /// All of them, since only one has the repository.
    RepoServers,
    Redis,
}

impl Argosy {
    pub(super) fn new(binary: &Path, home: Home, options: &Options) -> anyhow::Result<Self> {
        let mut fleet = Fleet::new(binary, home.kubeconfig(), &options.namespace)?;
        fleet.environment.push(("TMPDIR".into(), home.path().into()));
        fleet.environment.push(("ARGOSY_CACHE_KEY".into(), format!("{:032x}", fastrand::u128(..)).into()));
        Ok(Self { fleet, shards: Vec::new(), others: Vec::new(), redis: None, home })
    }

    /// For chaos it has Redis, and two of each other service.
    pub(crate) fn start(&mut self, options: &Options) -> anyhow::Result<()> {
        let mut flag = None;
        if options.has(Scenario::Chaos) {
            let port = Port::reserve()?;
            flag = Some(format!("--redis-url=redis://{port}"));
            self.redis = Some((self.home.start_redis(&port)?, port));
        }
        for _ in 0..if self.redis.is_some() { 2 } else { 1 } {
            self.others
                .extend([self.fleet.add_repo_server(flag.as_deref().as_slice())?, self.fleet.add_coordinator(&[])?]);
        }
        self.others.iter().for_each(|service| self.home.meter.track(service, Role::Service));
        self.fleet.repo_servers().iter().try_for_each(|service| service.wait_ready())?;
        (0..options.shards).try_for_each(|_| self.add_shard())
    }

    pub(crate) fn add_shard(&mut self) -> anyhow::Result<()> {
        let shard = self.fleet.add_shard(&[])?;
        self.home.meter.track(&shard, Role::Shard);
        self.shards.push(shard);
        Ok(())
    }

    /// Stops the oldest, as a rolling update would.
    pub(crate) fn remove_shard(&mut self) -> anyhow::Result<()> {
        self.home.meter.mark();
        self.shards.remove(0).terminate().map(drop)
    }

    /// Kills it, and starts it again at once, as a kubelet does.
    pub(crate) fn kill(&self, victim: Victim, random: &mut Rng) -> anyhow::Result<()> {
        let role = if matches!(victim, Victim::Shard) { Role::Shard } else { Role::Service };
        self.home.meter.mark();
        for process in self.choose(victim, random) {
            process.restart()?;
            self.home.meter.track(process, role);
        }
        Ok(())
    }

    pub(crate) fn pause(&self, victim: Victim, random: &mut Rng) -> anyhow::Result<()> {
        self.choose(victim, random).iter().try_for_each(|process| process.signal(Signal::STOP))
    }

    pub(crate) fn resume_all(&self) -> anyhow::Result<()> {
        self.processes().iter().try_for_each(|process| process.signal(Signal::CONT))
    }

    /// Waits until there is a leader, every shard is a member, and no slot is moving. Returns the largest share.
    pub(crate) fn wait_for_placement(&self) -> anyhow::Result<f64> {
        self.shards.iter().chain(&self.others).try_for_each(|service| service.wait_ready())?;
        argosy_testbed::wait_for("all slots are placed", std::time::Duration::from_secs(120), || {
            let Some(leader) = self.leader() else { return Ok(None) };
            let values = |metric| anyhow::Ok(leader.samples(metric)?.into_iter().map(|sample| sample.value));
            let is_placed = values("argosy_members")?.sum::<f64>() == self.shards.len() as f64
                && values("argosy_slot_handovers")?.all(|waiting| waiting == 0.0);
            Ok(values("argosy_assigned_applications")?.reduce(f64::max).filter(|_| is_placed))
        })
        .context("the fleet did not come to rest")
    }

    pub(super) fn webhook_url(&self) -> String {
        format!("http://{}/api/webhook", self.fleet.coordinators()[0].http)
    }

    pub(super) fn processes(&self) -> Vec<&Process> {
        let services = self.shards.iter().chain(&self.others).map(|service| &***service);
        services.chain(self.redis.iter().map(|(redis, _)| redis)).collect()
    }

    pub(super) fn folders(&self) -> [&Path; 2] {
        [self.fleet.folder(), self.home.path()]
    }

    fn coordinators(&self) -> impl Iterator<Item = &Service> {
        self.others.iter().map(|service| &**service).filter(|service| service.api.is_some())
    }

    fn leader(&self) -> Option<&Service> {
        self.coordinators().find(|coordinator| {
            coordinator.samples("argosy_coordinator_leader").is_ok_and(|found| found.iter().any(|one| one.value == 1.0))
        })
    }

    fn choose(&self, victim: Victim, random: &mut Rng) -> Vec<&Process> {
        match victim {
            Victim::Shard => vec![&self.shards[random.usize(..self.shards.len())]],
            Victim::Leader => {
                self.leader().or(self.coordinators().next()).map(|leader| &**leader).into_iter().collect()
            }
            Victim::RepoServers => {
                self.others.iter().filter(|service| service.api.is_none()).map(|service| &***service).collect()
            }
            Victim::Redis => self.redis.iter().map(|(redis, _)| redis).collect(),
        }
    }
}
