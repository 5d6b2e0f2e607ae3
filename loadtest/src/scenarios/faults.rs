//! Clusters that fail, and fleets that change under load.

use std::time::{Duration, Instant};

use argosy_testbed::Fault;
use fastrand::Rng;

use crate::{
    contender::{Argosy, Victim},
    figures::Notes,
    trial::Trial,
};

/// Each fault lasts this long, and so does the calm after it.
const FLAP: Duration = Duration::from_secs(3);
const FLAPS: [Fault; 6] = [Fault::Reset, Fault::Throttle, Fault::Silence, Fault::Reset, Fault::Throttle, Fault::Reset];
/// Longer than a Lease lasts, so that a paused process wakes to find it taken.
const PAUSE: Duration = Duration::from_secs(18);

pub(super) fn flap(trial: &mut Trial) -> anyhow::Result<()> {
    let local = trial.local()?;
    let set = |fault| local.destinations.iter().for_each(|cluster| cluster.set_fault(fault));
    trial.phase("flap", |trial| {
        for fault in FLAPS.into_iter().flat_map(|fault| [None, Some(fault)]) {
            set(fault);
            trial.rest(FLAP)?;
        }
        Ok(Notes::default())
    })?;
    // The edits fall into the last outage, so no open watch tells of them.
    let apps = trial.workload().apps_without_hook().take(trial.options.drifts);
    apps.clone().try_for_each(|app| trial.tamper(app).map(drop))?;
    let measured = trial.phase("flap-recovery", |trial| {
        let back = Instant::now();
        set(None);
        let latencies = apps.map(|app| trial.wait_applied(app, back)).collect::<anyhow::Result<_>>()?;
        trial.wait_settled().map(|()| Notes::latencies(latencies))
    });
    measured.map(drop)
}

/// Doubles the shards, then removes the old ones.
pub(super) fn scale(trial: &mut Trial) -> anyhow::Result<()> {
    let shards = trial.options.shards;
    disturb(trial, "scale-out", Duration::ZERO, |fleet, _| (0..shards).try_for_each(|_| fleet.add_shard()))?;
    disturb(trial, "scale-in", Duration::ZERO, |fleet, _| (0..shards).try_for_each(|_| fleet.remove_shard()))
}

pub(super) fn chaos(trial: &mut Trial) -> anyhow::Result<()> {
    use Victim::*;
    let rounds: [(_, &[Victim], &[Victim]); 3] = [
        ("chaos-kill", &[Shard, Leader, RepoServers, Redis], &[]),
        ("chaos-pause-shard", &[], &[Shard, Redis]),
        ("chaos-pause-services", &[Shard], &[Leader, RepoServers]),
    ];
    rounds.into_iter().try_for_each(|(name, killed, paused)| {
        disturb(trial, name, if paused.is_empty() { Duration::ZERO } else { PAUSE }, |fleet, random| {
            killed.iter().try_for_each(|&victim| fleet.kill(victim, random))?;
            paused.iter().try_for_each(|&victim| fleet.pause(victim, random))
        })
    })
}

/// Strikes when up to a third of a rollout is applied, and resumes what is paused after `pause`.
fn disturb(
    trial: &mut Trial,
    name: &'static str,
    pause: Duration,
    strike: impl FnOnce(&mut Argosy, &mut Rng) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let (apps, objects, mut random) = (trial.options.apps, trial.options.objects, trial.random.fork());
    trial.phase(name, |trial| {
        let pushed = trial.commit_release()?;
        let moment = apps * (objects - 1) + random.usize(1..=apps.div_ceil(3));
        trial.wait(|sight| (sight.progress().right_objects >= moment).then_some(()))?;
        let unsettled = apps - trial.observer.sight().progress().settled_apps;
        strike(trial.argosy()?, &mut random)?;
        trial.rest(pause)?;
        trial.argosy()?.resume_all()?;
        let mut notes = trial.finish_rollout(pushed)?;
        notes.figures.insert("unsettled_when_struck", unsettled as f64);
        Ok(notes)
    })?;
    trial.argosy()?.wait_for_placement().map(drop)
}
