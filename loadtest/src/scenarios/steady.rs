//! Life between rollouts.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use anyhow::anyhow;
use argosy_testbed::Client;
use serde_json::json;

use super::BREATH;
use crate::{
    figures::{Notes, median},
    meter::{Sample, Usage},
    pace,
    trial::Trial,
    workload::{SETTINGS, Workload},
};

/// A soak makes one commit and one edit in each round.
const SOAK_ROUND: Duration = Duration::from_secs(30);
const LONGEST_COOLING: Duration = Duration::from_secs(15);

pub(super) fn idle(trial: &mut Trial, name: &'static str, seconds: u64) -> anyhow::Result<()> {
    let length = Duration::from_secs(seconds);
    trial.rest((length / 2).min(LONGEST_COOLING))?;
    trial.phase(name, |trial| trial.rest(length).map(|()| Notes::default())).map(drop)
}

pub(super) fn drift(trial: &mut Trial) -> anyhow::Result<()> {
    // Each application once, while there are enough: a repeated self-heal backs off.
    let mut apps: Vec<_> = trial.workload().apps_without_hook().collect();
    trial.random.shuffle(&mut apps);
    let measured = trial.phase("drift", |trial| {
        let heal = |&app| {
            let healed_s = trial.wait_applied(app, trial.tamper(app)?)?;
            pace::sleep(Duration::from_millis(200))?;
            trial.wait_settled().map(|()| healed_s)
        };
        apps.iter().cycle().take(trial.options.drifts).map(heal).collect::<anyhow::Result<_>>().map(Notes::latencies)
    });
    measured.map(drop)
}

pub(super) fn churn(trial: &mut Trial) -> anyhow::Result<()> {
    let (first, changes) = (trial.meter.mark(), trial.options.churn_changes);
    let is_local = trial.ground.local.is_some();
    trial.phase("churn", |trial| {
        stir(&trial.ground.client, &trial.workload(), changes, trial.options.churn_rate, &AtomicBool::new(false))?;
        trial.rest(BREATH)?;
        Ok(Notes::default())
    })?;
    let samples = trial.meter.samples(first);
    if is_local && let Some(phase) = trial.phases.last_mut() {
        let shard_cpu_s = phase.figures["shards_cpu_s"];
        if shard_cpu_s > 0.0 {
            phase.figures.insert("events_per_shard_cpu_s", phase.figures["watch_events"] / shard_cpu_s);
        }
        phase.figures.insert("memory_growth", growth(&fleet_series(&samples, |usage| usage.memory_mib)));
    }
    Ok(())
}

pub(super) fn soak(trial: &mut Trial) -> anyhow::Result<()> {
    trial.contender.webhook_url()?;
    let (client, workload, options) = (trial.ground.client.clone(), trial.workload(), trial.options);
    let (first, mut disk) = (trial.meter.mark(), Vec::new());
    trial.phase("soak", |trial| {
        let over = AtomicBool::new(false);
        thread::scope(|scope| {
            let changes = options.churn_rate * options.soak_seconds as usize;
            let (client, workload, over) = (&client, &workload, &over);
            let churn = scope.spawn(move || stir(client, workload, changes, options.churn_rate, over));
            let notes = soak_rounds(trial, &mut disk);
            over.store(true, Relaxed);
            churn.join().map_err(|_| anyhow!("the churn panicked"))?.and(notes)
        })
    })?;
    let samples = trial.meter.samples(first);
    if let (Some(&disk_mib), Some(phase)) = (disk.last(), trial.phases.last_mut()) {
        phase.figures.extend([
            ("memory_growth", growth(&fleet_series(&samples, |usage| usage.memory_mib))),
            ("descriptors_growth", growth(&fleet_series(&samples, |usage| usage.descriptors as f64))),
            ("disk_growth", growth(&disk)),
            ("disk_mib", disk_mib),
        ]);
    }
    Ok(())
}

fn soak_rounds(trial: &mut Trial, disk: &mut Vec<f64>) -> anyhow::Result<Notes> {
    let end = Instant::now() + Duration::from_secs(trial.options.soak_seconds);
    let (apps, mut latencies) = (trial.workload().apps_without_hook(), Vec::new());
    while let Some(left) = end.checked_duration_since(Instant::now()) {
        let next = Instant::now() + left.min(SOAK_ROUND);
        trial.say(&format!("{} s to go", left.as_secs()));
        let [committed, edited] = [(); 2].map(|()| trial.random.usize(apps.clone()));
        let pushed = trial.commit_version(committed)?;
        latencies.push(trial.wait_applied(committed, pushed)?);
        trial.wait_applied(edited, trial.tamper(edited)?)?;
        pace::sleep_until(next)?;
        trial.ensure_running()?;
        disk.extend(trial.contender.disk_mib());
    }
    Ok(Notes::latencies(latencies))
}

/// Annotates the applications' ConfigMaps in turn, as another controller would.
fn stir(client: &Client, workload: &Workload, changes: usize, rate: usize, over: &AtomicBool) -> anyhow::Result<()> {
    let (client, started, stamp) = (client.as_manager("another-controller"), Instant::now(), fastrand::u32(..));
    pace::in_parallel(changes, |change| {
        if over.load(Relaxed) {
            return Ok(());
        }
        pace::sleep_until(started + Duration::from_secs_f64(change as f64 / rate as f64))?;
        let annotation = json!({"metadata": {"annotations": {"example.com/heartbeat": format!("{stamp}-{change}")}}});
        client.patch(&workload.object(change % workload.apps, SETTINGS), &annotation).map(drop)
    })
}

fn fleet_series(samples: &[Sample], value: impl Fn(&Usage) -> f64) -> Vec<f64> {
    samples.iter().map(|sample| sample.fleet(&value)).collect()
}

/// The median of the last quarter over that of the second, since the first is for warming up. 1 is flat.
fn growth(series: &[f64]) -> f64 {
    let quarter = series.len().div_ceil(4);
    median(&series[series.len() - quarter..]) / median(&series[series.len() / 4..][..quarter])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growth_ignores_the_warming_up() {
        assert_eq!(growth(&[1.0, 5.0, 8.0, 8.0, 8.0, 8.0, 8.0, 8.0]), 1.0);
        assert_eq!(growth(&[1.0, 2.0, 3.0, 4.0]), 2.0);
        assert_eq!(growth(&[3.0]), 1.0);
    }
}
