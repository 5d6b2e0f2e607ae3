//! From git to the clusters, with nothing in the way.

use std::time::{Duration, Instant};

use super::BREATH;
use crate::{
    contender::Contender,
    figures::{Notes, Phase},
    pace,
    trial::Trial,
};

const LONGEST_TRAIL_S: usize = 15;
const TRAILING: [&str; 4] = ["requests", "writes", "cpu_s", "cpu_ms_per_app"];

pub(super) fn first_sync(trial: &mut Trial) -> anyhow::Result<()> {
    let first = trial.meter.mark();
    trial.phase("first-sync", |trial| {
        let started = Instant::now();
        match &mut trial.contender {
            Contender::Argosy(fleet) => fleet.start(trial.options)?,
            Contender::ArgoCd(fleet) => fleet.start()?,
            Contender::Deployed { .. } => trial.ground.create_applications(&trial.workload(), trial.origin.url())?,
        }
        trial.finish_rollout(started)
    })?;
    count_trailing_requests(trial, first)?;
    if let (Contender::Argosy(fleet), Some(phase)) = (&trial.contender, trial.phases.last_mut()) {
        phase.figures.insert("largest_shard_apps", fleet.wait_for_placement()?);
    }
    Ok(())
}

/// Events may follow a rollout at their own pace. They count towards its requests and CPU, though nobody waits for them.
fn count_trailing_requests(trial: &mut Trial, first: usize) -> anyhow::Result<()> {
    if trial.ground.local.is_none() {
        return Ok(());
    }
    let writes = |trial: &Trial| {
        let now = &trial.meter.samples(trial.meter.mark())[0];
        now.control.writes + now.destinations.writes
    };
    for _ in 0..LONGEST_TRAIL_S {
        let before = writes(trial);
        pace::sleep(Duration::from_secs(1))?;
        if writes(trial) == before {
            break;
        }
    }
    let whole = Phase::new("", &trial.meter.samples(first), Notes::default(), trial.options).figures;
    if let Some(phase) = trial.phases.last_mut() {
        phase.figures.extend(whole.into_iter().filter(|(name, _)| TRAILING.contains(name)));
    }
    Ok(())
}

pub(super) fn commit_file(trial: &mut Trial) -> anyhow::Result<()> {
    trial.contender.webhook_url()?;
    let measured = trial.phase("commit-file", |trial| {
        let mut latencies = Vec::new();
        for _ in 0..trial.options.commits {
            let app = trial.random.usize(trial.workload().apps_without_hook());
            let pushed = trial.commit_version(app)?;
            latencies.push(trial.wait_applied(app, pushed)?);
            trial.wait_settled()?;
        }
        Ok(Notes::latencies(latencies))
    });
    measured.map(drop)
}

pub(super) fn commit_base(trial: &mut Trial) -> anyhow::Result<()> {
    roll_out(trial, "commit-base").map(drop)
}

pub(super) fn latency(trial: &mut Trial) -> anyhow::Result<()> {
    let (local, latency) = (trial.local()?, Duration::from_millis(trial.options.latency_ms));
    let near_s = roll_out(trial, "latency-none")?.figures["wall_s"];
    trial.rest(BREATH)?;
    local.destinations.iter().for_each(|cluster| cluster.set_latency(latency));
    let far = roll_out(trial, "latency")?;
    far.figures.insert("slowdown", far.figures["wall_s"] / near_s);
    local.destinations.iter().for_each(|cluster| cluster.set_latency(Duration::ZERO));
    Ok(())
}

fn roll_out<'a>(trial: &'a mut Trial, name: &'static str) -> anyhow::Result<&'a mut Phase> {
    trial.contender.webhook_url()?;
    trial.phase(name, |trial| {
        let pushed = trial.commit_release()?;
        trial.finish_rollout(pushed)
    })
}
