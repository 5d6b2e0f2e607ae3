//! One fleet's run: its rig, and the moves that scenarios are made of.

use std::{
    fs,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};
use argosy_testbed::Content;
use fastrand::Rng;
use serde_json::json;

use crate::{
    Options, check,
    contender::{Argosy, Contender, Entry},
    figures::{Notes, Phase},
    ground::{Ground, Local},
    meter::Meter,
    observer::{Observer, Progress, Sight},
    origin::Origin,
    pace,
    report::Run,
    sabotage, scenarios,
    workload::{SETTINGS, Workload},
};

/// How often our own memory is looked at. Latencies are stamped by the observer, and don't depend on it.
const GLANCE: Duration = Duration::from_millis(20);
const PROGRESS_EVERY: Duration = Duration::from_secs(5);

pub(crate) struct Trial<'a> {
    pub(crate) options: &'a Options,
    pub(crate) random: Rng,
    pub(crate) phases: Vec<Phase>,
    name: &'static str,
    started: Instant,
    // In the order of their stopping.
    pub(crate) contender: Contender,
    pub(crate) meter: Meter,
    pub(crate) observer: Observer,
    pub(crate) ground: Ground,
    pub(crate) origin: Origin,
}

impl<'a> Trial<'a> {
    /// A local fleet finds its applications when it starts, so that creating them is no part of its figures.
    pub(crate) fn prepare(options: &'a Options, entry: &Entry) -> anyhow::Result<Self> {
        let (name, started, workload) = (entry.name(), Instant::now(), Workload::new(options));
        say(name, started, &format!("preparing {}: {} applications", workload.name, workload.apps));
        let mut origin = Origin::new(&workload.name, options.repo_url.clone())?;
        let head = origin.push(workload.all_files())?.after;
        let mut ground = match entry {
            Entry::Argosy { argosy } | Entry::ArgoCd { argosy, .. } => Ground::local(options, &workload, argosy)?,
            Entry::Deployed { kubeconfig } => Ground::deployed(kubeconfig, &options.namespace)?,
        };
        let observer = Observer::start(&ground.client, workload.clone(), head, ground.local.is_some())?;
        ground.create_namespaces(&workload)?;
        if ground.local.is_some() {
            ground.create_applications(&workload, origin.url())?;
        }
        let meter = Meter::start(ground.local.as_ref());
        let contender = Contender::new(entry, options, &ground, &meter)?;
        let (random, phases) = (Rng::with_seed(options.seed), Vec::new());
        Ok(Self { options, random, phases, name, started, contender, meter, observer, ground, origin })
    }

    /// A scenario that fails ends the run, which is still checked and reported.
    pub(crate) fn run(mut self) -> anyhow::Result<Run> {
        let failure = scenarios::play(&mut self).err().map(|error| format!("{error:#}"));
        let samples = self.meter.samples(0);
        for process in self.contender.processes() {
            fs::write(self.options.out.join(format!("{}-{}.log", self.name, process.name())), process.log())?;
        }
        pace::go_on()?;
        if self.options.sabotage {
            sabotage::commit(&self)?;
        }
        self.say("checking the clusters against git");
        let findings = check::inspect(&self)?;
        Ok(Run::new(self.name, failure, findings, self.phases, samples))
    }

    pub(crate) fn say(&self, news: &str) {
        say(self.name, self.started, news);
    }

    pub(crate) fn workload(&self) -> Workload {
        self.observer.sight().workload.clone()
    }

    pub(crate) fn local(&self) -> anyhow::Result<Arc<Local>> {
        self.ground.local.clone().context("the clusters are not behind the proxy")
    }

    pub(crate) fn argosy(&mut self) -> anyhow::Result<&mut Argosy> {
        match &mut self.contender {
            Contender::Argosy(fleet) => Ok(fleet),
            _ => bail!("the fleet is not a local Argosy"),
        }
    }

    /// Measures `work`. More figures can be added to the result.
    pub(crate) fn phase(
        &mut self,
        name: &'static str,
        work: impl FnOnce(&mut Self) -> anyhow::Result<Notes>,
    ) -> anyhow::Result<&mut Phase> {
        self.say(name);
        let first = self.meter.mark();
        let notes = work(self).context(name)?;
        let last = self.meter.mark();
        let phase = Phase::new(name, &self.meter.samples(first)[..=last - first], notes, self.options);
        self.say(&format!("{name} took {:.1} s. {}", phase.end_s - phase.start_s, phase.bottleneck));
        self.phases.push(phase);
        self.phases.last_mut().context("there is no phase")
    }

    /// Changes the base that all share. Returns the time of the push.
    pub(crate) fn commit_release(&mut self) -> anyhow::Result<Instant> {
        self.observer.sight().next_release();
        self.commit(self.workload().release_files())
    }

    pub(crate) fn commit_version(&mut self, app: usize) -> anyhow::Result<Instant> {
        self.observer.sight().next_version(app);
        self.commit(self.workload().version_files(app))
    }

    fn commit(&mut self, files: Vec<(String, Content)>) -> anyhow::Result<Instant> {
        let webhook_url = self.contender.webhook_url()?;
        let (push, pushed) = (self.origin.push(files)?, Instant::now());
        self.observer.sight().next_head(&push.after);
        webhook_url.map_or(Ok(()), |url| self.origin.announce(&push, &url))?;
        Ok(pushed)
    }

    /// Edits a field that git has. Returns the time just before.
    pub(crate) fn tamper(&self, app: usize) -> anyhow::Result<Instant> {
        let (object, edited) = (self.observer.sight().workload.object(app, SETTINGS), Instant::now());
        self.ground.client.as_manager("kubectl-edit").patch(&object, &json!({"data": {"version": "edited"}}))?;
        Ok(edited)
    }

    /// The seconds from `since` until the application's objects were next all right.
    pub(crate) fn wait_applied(&self, app: usize, since: Instant) -> anyhow::Result<f64> {
        self.wait(|sight| sight.applied_at(app).filter(|&at| at > since).map(|at| (at - since).as_secs_f64()))
    }

    /// Until every object is right, and every Application says so.
    pub(crate) fn wait_settled(&self) -> anyhow::Result<()> {
        let Options { apps, objects, .. } = *self.options;
        let all = Progress { right_objects: apps * objects, settled_apps: apps };
        self.wait(|sight| (sight.progress() == all).then_some(()))
    }

    /// Waits until all is settled, and notes how long after `since` each application was applied.
    pub(crate) fn finish_rollout(&self, since: Instant) -> anyhow::Result<Notes> {
        self.wait_settled()?;
        let sight = self.observer.sight();
        let applied = (0..self.options.apps).filter_map(|app| sight.applied_at(app));
        Ok(Notes::latencies(applied.map(|at| at.saturating_duration_since(since).as_secs_f64()).collect()))
    }

    /// Does nothing, but notices a service that ends.
    pub(crate) fn rest(&self, time: Duration) -> anyhow::Result<()> {
        let end = Instant::now() + time;
        while Instant::now() < end {
            pace::sleep_until(end.min(Instant::now() + PROGRESS_EVERY * 6))?;
            self.ensure_running()?;
            if let Some(left) = end.checked_duration_since(Instant::now()) {
                self.say(&format!("{} s to go", left.as_secs()));
            }
        }
        Ok(())
    }

    pub(crate) fn wait<T>(&self, probe: impl Fn(&Sight) -> Option<T>) -> anyhow::Result<T> {
        let Options { apps, objects, patience, .. } = *self.options;
        let (mut best, mut moved, mut told) = (0, Instant::now(), Instant::now());
        loop {
            let sight = self.observer.sight();
            if let Some(found) = probe(&sight) {
                return Ok(found);
            }
            let Progress { right_objects, settled_apps } = sight.progress();
            drop(sight);
            if right_objects + settled_apps > best {
                (best, moved) = (right_objects + settled_apps, Instant::now());
            }
            if told.elapsed() >= PROGRESS_EVERY {
                let state = format!("{right_objects}/{} objects right, {settled_apps}/{apps} settled", apps * objects);
                self.ensure_running()?;
                ensure!(moved.elapsed().as_secs() < patience, "no progress for {patience} s: {state}");
                self.say(&state);
                told = Instant::now();
            }
            pace::sleep(GLANCE)?;
        }
    }

    pub(crate) fn ensure_running(&self) -> anyhow::Result<()> {
        for process in self.contender.processes() {
            if let Some(status) = process.exit_status() {
                bail!("{} ended with {status}\n{}", process.name(), process.log_tail());
            }
        }
        Ok(())
    }
}

fn say(fleet: &str, started: Instant, news: &str) {
    let seconds = started.elapsed().as_secs();
    eprintln!("{fleet} {:3}:{:02}  {news}", seconds / 60, seconds % 60);
}
