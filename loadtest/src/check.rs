//! Checks the clusters against git. It reads no status, and uses none of Argosy's code.

use std::collections::BTreeMap;

use anyhow::ensure;
use argosy_testbed::{Client, WatchPeaks};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;

use crate::{
    contender::Contender,
    observer::Sight,
    pace::in_parallel,
    trial::Trial,
    workload::{KINDS, LABEL, Workload, contains, image},
};

/// Applications that are rendered, to show that the workload's model is what git holds.
const RENDERED: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Flaw {
    Missing,
    Wrong,
    /// The run's object, where git puts none.
    Stray,
    Deleted,
    HookNotRun,
    HookRunTwice,
    BudgetExceeded,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub flaw: Flaw,
    pub subject: String,
}

pub(crate) fn inspect(trial: &Trial) -> anyhow::Result<Vec<Finding>> {
    let workload = trial.workload();
    verify_model(trial, &workload)?;
    let findings = Mutex::new(Vec::new());
    in_parallel(workload.clusters, |cluster| {
        let found = inspect_cluster(&trial.ground.client, &workload, cluster)?;
        findings.lock().extend(found);
        Ok(())
    })?;
    let mut findings = findings.into_inner();
    findings.extend(inspect_history(&trial.observer.sight()));
    if let (Contender::Argosy(_), Some(local)) = (&trial.contender, &trial.ground.local) {
        for (number, endpoint) in local.destinations.iter().enumerate() {
            let (WatchPeaks { cluster, group }, limit) = (endpoint.watch_peaks(), trial.options.watch_limit);
            let subject = format!("cluster {number} had {cluster} watches, {group} in one group; the limit is {limit}");
            findings.extend((cluster > limit).then_some(Finding { flaw: Flaw::BudgetExceeded, subject }));
        }
    }
    findings.sort();
    Ok(findings)
}

fn verify_model(trial: &Trial, workload: &Workload) -> anyhow::Result<()> {
    let changed = (0..workload.apps).filter(|&app| workload.versions[app] > 1).take(RENDERED);
    for app in (0..workload.apps).step_by(workload.apps.div_ceil(RENDERED)).chain(changed) {
        let rendered = workload.render(trial.origin.checkout(), app)?;
        let mut modelled: Vec<_> = (0..workload.objects).map(|object| workload.object(app, object)).collect();
        modelled.extend((app < workload.hooks).then(|| workload.hook(app)));
        let is_rendered = |wanted| rendered.iter().any(|object| contains(object, wanted));
        let agree = rendered.len() == modelled.len() && modelled.iter().all(is_rendered);
        ensure!(agree, "git does not hold what the check expects of {}", workload.app_name(app));
    }
    Ok(())
}

fn inspect_cluster(client: &Client, workload: &Workload, cluster: usize) -> anyhow::Result<Vec<Finding>> {
    let mut live = BTreeMap::new();
    for (api_version, kind) in KINDS {
        let objects = client.list(api_version, kind, Some(&workload.namespace(cluster)))?;
        live.extend(objects.into_iter().map(|object| (subject_of(&object), object)));
    }
    let objects = workload.apps_on(cluster).flat_map(|app| (0..workload.objects).map(move |n| workload.object(app, n)));
    let hooks = workload.apps_on(cluster).filter(|&app| app < workload.hooks).map(|app| workload.hook(app));
    let mut findings = Vec::new();
    for wanted in objects.chain(hooks).chain([workload.bystander(cluster)]) {
        let subject = subject_of(&wanted);
        let flaw = match live.remove(&subject) {
            Some(object) if !object["metadata"]["deletionTimestamp"].is_null() => Flaw::Deleted,
            Some(object) if contains(&object, &wanted) => continue,
            Some(_) => Flaw::Wrong,
            None => Flaw::Missing,
        };
        findings.push(Finding { flaw, subject });
    }
    let strays = live.into_iter().filter(|(_, object)| object["metadata"]["labels"][LABEL] == workload.name);
    findings.extend(strays.map(|(subject, _)| Finding { flaw: Flaw::Stray, subject }));
    Ok(findings)
}

/// What the end state cannot show.
fn inspect_history(Sight { workload, deletions, hook_runs, .. }: &Sight) -> Vec<Finding> {
    let deleted = deletions.iter().map(|(namespace, name)| (Flaw::Deleted, format!("{namespace}/{name}")));
    let hook = |app, image: &str| format!("{} for {image}", workload.app_name(app));
    let repeated = hook_runs.iter().filter(|(_, uids)| uids.len() > 1);
    let repeated = repeated.map(|((app, image), _)| (Flaw::HookRunTwice, hook(*app, image)));
    let due = (1..=workload.release).flat_map(|release| (0..workload.hooks).map(move |app| (app, image(release))));
    let skipped =
        due.filter(|run| !hook_runs.contains_key(run)).map(|(app, image)| (Flaw::HookNotRun, hook(app, &image)));
    deleted.chain(repeated).chain(skipped).map(|(flaw, subject)| Finding { flaw, subject }).collect()
}

fn subject_of(object: &Value) -> String {
    let text = |path| object.pointer(path).and_then(Value::as_str).unwrap_or_default();
    format!("{} {}/{}", text("/kind"), text("/metadata/namespace"), text("/metadata/name"))
}
