//! What would be different if Argosy took over from Argo CD now.

mod applications;
mod findings;
mod health;
mod installation;
mod obstacles;
mod secrets;
mod sets;
mod settings;
mod verdicts;
mod workloads;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use applications::{Examiner, may_be_a_race};
use argosy_kubernetes::control::{AppObject, application_resource};
use argosy_model::application::Application;
use argosy_model::selector::LabelSelector;
use findings::Found;
pub use findings::{Case, Finding, Preflight, Topic};
use futures::{StreamExt, stream};

use crate::one_shot::{OneShot, Progress, Scope};
use crate::queue::Gate;
use crate::sets::Inventory;

/// Each holds its applications' manifests and live state until all of them are done.
const CLUSTERS_AT_ONCE: usize = 32;
const SETS_AT_ONCE: usize = 8;
const READS_AT_ONCE: usize = 8;

/// `clusters` are names or servers, and none means all.
pub async fn preflight(
    fleet: &OneShot,
    clusters: &[String],
    selector: &LabelSelector,
    progress: Progress<'_>,
) -> anyhow::Result<Preflight> {
    let scope = Scope::new(&fleet.config, clusters, selector)?;
    let inventory = Inventory::take(fleet).await?;
    let mut by_cluster = BTreeMap::<_, Vec<_>>::new();
    // Neither controller touches one that has skip-reconcile.
    for object in inventory.applications.values().filter(|object| !object.header.skip_reconcile) {
        if scope.is_everything() || Application::parse(&object.raw).is_ok_and(|app| scope.covers(&app)) {
            by_cluster.entry(fleet.config.cluster_key(&object.header.destination)).or_default().push(object);
        }
    }
    let applications = by_cluster.values().map(Vec::len).sum();
    let (done, total) = (AtomicUsize::new(0), applications + inventory.sets.len());
    let advance = || progress(done.fetch_add(1, Ordering::Relaxed) + 1, total);

    let in_scope =
        |server: &str| scope.is_everything() || scope.servers.contains(server) || by_cluster.contains_key(server);
    let mut found = installation::examine(fleet, in_scope, scope.is_everything()).await?;
    let sets = stream::iter(&inventory.sets).map(async |(key, set)| {
        let (found, name) = (sets::examine(&inventory, set, &scope).await, fleet.name_of(key));
        advance();
        Some(found?.into_iter().map(move |found| found.about(format!("ApplicationSet {name}"))))
    });
    let sets: Vec<_> = sets.buffer_unordered(SETS_AT_ONCE).filter_map(std::future::ready).collect().await;
    let application_sets = sets.len();
    found.extend(sets.into_iter().flatten());

    let examiner = Examiner { fleet, requests: Gate::for_shard() };
    let runs = stream::iter(by_cluster.values()).map(|objects| examine_cluster(&examiner, objects, &advance));
    found.extend(runs.buffer_unordered(CLUSTERS_AT_ONCE).concat().await);
    if applications == 0 {
        found.push(Topic::Note.found("No Application was checked", "See --namespace, --cluster and --selector."));
    }
    Ok(Preflight { applications, application_sets, clusters: by_cluster.len(), findings: findings::fold(found) })
}

/// Argo CD works on meanwhile. An Application with a finding gets a second look if it has changed since it was listed.
async fn examine_cluster(examiner: &Examiner<'_>, objects: &[&AppObject], advance: &(dyn Fn() + Sync)) -> Vec<Found> {
    let fleet = examiner.fleet;
    let apps: Vec<_> = objects.iter().filter_map(|object| Application::parse(&object.raw).ok()).collect();
    let mut found = examiner.examine(&apps, advance).await;

    let doubted = apps.iter().enumerate().filter(|(index, _)| may_be_a_race(&found[*index]));
    let reads = stream::iter(doubted).map(async |(index, Application { metadata, .. })| {
        let json =
            fleet.control.get(&application_resource(), Some(&metadata.namespace), &metadata.name).await.ok()??;
        let newer =
            Application::parse(&json).ok().filter(|it| it.metadata.resource_version != metadata.resource_version);
        Some((index, newer?))
    });
    let (indices, newer): (Vec<_>, Vec<_>) = reads.buffered(READS_AT_ONCE).filter_map(std::future::ready).unzip().await;
    for (index, second) in indices.into_iter().zip(examiner.examine(&newer, &|| {}).await) {
        found[index] = second;
    }

    let mut all = Vec::new();
    for (app, found) in apps.iter().zip(found) {
        all.extend(found.into_iter().map(|mut found| {
            found.case.cluster = fleet.cluster_name(&app.spec.destination);
            found.about(fleet.name_of(&app.key()))
        }));
    }
    all
}
