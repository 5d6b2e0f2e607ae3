//! Prepares what Argosy has applied for Argo CD to take over again.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use argosy_engine::desired::Manifest;
use argosy_engine::diff::{FIELD_MANAGER, is_confirmed};
use argosy_engine::problem::ProblemKind;
use argosy_engine::write::Write;
use argosy_engine::write::hand_back::{Restoration, is_due, restoration};
use argosy_kubernetes::control::{AppObject, EXECUTOR_ANNOTATION, application_resource};
use argosy_kubernetes::{Client, Discovery, Error, ErrorKind, Lookup, Resource, WriteOptions};
use argosy_model::application::Application;
use argosy_model::selector::LabelSelector;
use futures::{StreamExt, stream};
use serde::Serialize;
use serde_json::{Value, json};

use crate::app::target::{Target, discover};
use crate::app::{Executor, last_synced};
use crate::cluster::{dry_run, unreadable};
use crate::one_shot::{OneShot, Progress, Scope, check_plugins};
use crate::shard::STATUS_WRITE;
use crate::trouble::Trouble;

const APPLICATIONS_AT_ONCE: usize = 8;
const OBJECTS_AT_ONCE: usize = 4;
const TRIES: usize = 5;

/// With nothing chosen, it is about every application.
pub struct Order<'a> {
    pub names: &'a [String],
    pub clusters: &'a [String],
    pub selector: &'a LabelSelector,
    pub dry_run: bool,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HandedBack {
    pub application: String,
    /// How many objects got their annotation.
    pub restored: usize,
    pub too_large: Vec<String>,
    pub errors: Vec<String>,
}

pub async fn hand_back(fleet: &OneShot, order: &Order<'_>, progress: Progress<'_>) -> anyhow::Result<Vec<HandedBack>> {
    let chosen = choose(fleet, order).await?;
    let runs = stream::iter(&chosen).map(async |object| {
        let mut report = HandedBack { application: fleet.name_of(&object.header.key), ..HandedBack::default() };
        if let Err(error) = prepare(fleet, object, order.dry_run, &mut report).await {
            report.errors.push(format!("{error:#}"));
        }
        report
    });
    let counted = runs.buffer_unordered(APPLICATIONS_AT_ONCE).enumerate().map(|(index, report)| {
        progress(index + 1, chosen.len());
        report
    });
    let mut reports: Vec<_> = counted.collect().await;
    reports.sort_by(|one, other| one.application.cmp(&other.application));
    Ok(reports)
}

async fn choose(fleet: &OneShot, order: &Order<'_>) -> anyhow::Result<Vec<AppObject>> {
    let scope = Scope::new(&fleet.config, order.clusters, order.selector)?;
    let home = format!("{}/", fleet.config.namespace);
    let mut missing: BTreeSet<_> = order.names.iter().map(|name| name.strip_prefix(&home).unwrap_or(name)).collect();
    let mut chosen = fleet.applications().await?;
    chosen.retain(|object| {
        (order.names.is_empty() || missing.remove(&*fleet.name_of(&object.header.key)))
            && (scope.is_everything() || Application::parse(&object.raw).is_ok_and(|app| scope.covers(&app)))
    });
    let missing = Vec::from_iter(missing).join(", ");
    ensure!(missing.is_empty(), "there is no Application {missing}; `argosy get` lists them");
    ensure!(!chosen.is_empty(), "no Application was chosen; see --namespace, --cluster and --selector");
    Ok(chosen)
}

async fn prepare(fleet: &OneShot, object: &AppObject, is_dry: bool, report: &mut HandedBack) -> anyhow::Result<()> {
    let app = &Application::parse(&object.raw)?;
    // Argo CD names hooks otherwise, and would run them again.
    ensure!(Executor::of(app).is_none(), "a sync is under way; let Argosy finish it first");
    let scene = fleet.admit(app).map_err(|reason| anyhow!(reason))?;
    let client = scene.client(app).map_err(|reason| anyhow!(reason))?;
    let worded = |trouble: Trouble| anyhow!(trouble.problem.message);
    let latest = fleet.revisions(app).await.map_err(|error| worded(error.into()))?;
    let mut target = Target::default();
    let latest = fleet.load(&mut target, &scene, app, &latest).await.map_err(worded)?;
    check_plugins(app, &target).map_err(|reason| anyhow!(reason))?;
    // What was synced last is what the objects most likely are. Its commit may be gone, as after a forced push.
    let synced = match last_synced(app) {
        Some(revisions) => fleet.load(&mut target, &scene, app, revisions).await.ok(),
        None => None,
    };
    let mut seen = HashSet::new();
    let manifests = synced.iter().chain([&latest]).flat_map(|desired| &desired.manifests);
    let manifests = manifests.filter(|it| it.forbidden.is_none() && !it.is_hook() && seen.insert(&it.key));

    let discovery = discover(&scene, None).await.map_err(worded)?;
    let restorer = Restorer { client: &client, discovery: &discovery, is_dry };
    let runs = stream::iter(manifests).map(async |manifest| (&manifest.key, restorer.restore(manifest).await));
    for (key, outcome) in runs.buffered(OBJECTS_AT_ONCE).collect::<Vec<_>>().await {
        match outcome {
            Ok(Restoration::NotNeeded) => {}
            Ok(Restoration::Patch(_)) => report.restored += 1,
            Ok(Restoration::TooLarge) => report.too_large.push(key.to_string()),
            // Admission rules word their own messages, and may quote anything.
            Err(error) if key.is_secret() => report.errors.push(format!("{key}: {:?}", error.kind())),
            Err(error) => report.errors.push(format!("{key}: {error}")),
        }
    }
    if !is_dry {
        retried(async || withdraw(&fleet.control, app).await).await.context("cannot update the Application")?;
    }
    Ok(())
}

struct Restorer<'a> {
    client: &'a Client,
    discovery: &'a Discovery,
    is_dry: bool,
}

impl Restorer<'_> {
    async fn restore(&self, manifest: &Arc<Manifest>) -> Result<Restoration, Error> {
        match self.discovery.lookup(&manifest.key.group, &manifest.version, &manifest.key.kind) {
            Lookup::Served(resource) => retried(async || self.try_once(&resource, manifest).await).await,
            Lookup::Absent => Ok(Restoration::NotNeeded),
            Lookup::Unknown => Err(Error::new(ErrorKind::Unreachable, "its API does not answer")),
        }
    }

    async fn try_once(&self, resource: &Resource, manifest: &Arc<Manifest>) -> Result<Restoration, Error> {
        let (namespace, name) = (Some(&*manifest.key.namespace), &manifest.key.name);
        let Some(json) = self.client.get(resource, namespace, name).await? else { return Ok(Restoration::NotNeeded) };
        let live: Value = serde_json::from_slice(&json).map_err(unreadable)?;
        if !is_due(manifest, &live) {
            return Ok(Restoration::NotNeeded);
        }
        let is_current = match dry_run(self.client, resource, &Write::probe(manifest.clone(), None), Some(&live)).await
        {
            Ok(applied) => is_confirmed(manifest, &live, &applied),
            Err(error) if error.kind() == ErrorKind::Invalid => false,
            Err(error) => return Err(error),
        };
        let restoration = restoration(manifest, &live, is_current);
        if let Restoration::Patch(patch) = &restoration {
            // As Argo CD would have written it, so that a later apply of ours drops it again.
            let options = WriteOptions::new(FIELD_MANAGER).dry_run(self.is_dry);
            self.client.merge_patch(resource, namespace, name, patch.to_string(), options).await?;
        }
        Ok(restoration)
    }
}

/// Removes from an Application what Argo CD would leave there for good.
async fn withdraw(control: &Client, app: &Application) -> Result<(), Error> {
    let (resource, namespace, name) = (application_resource(), Some(&*app.metadata.namespace), &app.metadata.name);
    let Some(json) = control.get(&resource, namespace, name).await? else { return Ok(()) };
    let mut app = Application::parse(&json).map_err(unreadable)?;
    let is_own = |kind: &str| ProblemKind::parse(kind).is_some_and(ProblemKind::is_argosys_own);
    let had_conditions = app.status.conditions.extract_if(.., |it| is_own(&it.kind)).count() > 0;
    if (had_conditions || app.annotation(EXECUTOR_ANNOTATION).is_some()) && Executor::of(&app).is_none() {
        let patch = json!({
            "metadata": {"resourceVersion": app.metadata.resource_version, "annotations": {EXECUTOR_ANNOTATION: null}},
            "status": {"conditions": app.status.conditions},
        });
        control.merge_patch(&resource, namespace, name, patch.to_string(), STATUS_WRITE).await?;
    }
    Ok(())
}

async fn retried<T>(attempt: impl AsyncFn() -> Result<T, Error>) -> Result<T, Error> {
    for _ in 1..TRIES {
        match attempt().await {
            Err(error) if error.kind() == ErrorKind::Conflict => {}
            outcome => return outcome,
        }
    }
    attempt().await
}
