//! One pass over a set: makes its Applications match what was last generated. It never runs a generator.

mod rolling;
mod updating;

use std::collections::HashMap;
use std::sync::Arc;

use argosy_generators::merge_patch;
use argosy_generators::set::{ApplicationSet, Spec};
use argosy_kubernetes::control::{AppHeader, Config};
use futures::FutureExt;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::Instant;
use updating::{Change, Verdict};

use super::family::Children;
use super::farewell::{self, FINALIZER};
use super::metrics::SetSeries;
use super::plan::Desired;
use super::plan::brake::{self, APPROVAL, Deletions};
use super::plan::rollout::{Rollout, Standings};
use super::plan::status::{self, Findings, Problem, Reason};
use super::writer::{Setback, Writer, several};
use crate::cluster::version_of;

pub(super) const REFRESH: &str = "argocd.argoproj.io/application-set-refresh";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Retry {
    Later,
    Soon,
}

/// Of the status.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Standings,
    All,
}

/// How the latest generation has ended.
enum Generation {
    Needed,
    Waiting,
    Failed(Problem),
    Complete,
}

pub(super) struct Reconciler<'a> {
    pub(super) writer: Writer<'a>,
    pub(super) set: ApplicationSet,
    pub(super) config: Arc<Config>,
    generation: Generation,
    /// From the last complete generation of this spec. Unless that is the latest, it serves for repairs only.
    desired: Option<Arc<Desired>>,
    verdicts: HashMap<String, Verdict>,
    standings: Standings,
    /// The revisions for which each Application has been asked to refresh.
    prompted: HashMap<String, Vec<String>>,
    /// The status last sent, which stands for the stored one where the CRD drops some of it.
    sent: Option<(Value, Value)>,
    series: SetSeries,
}

/// What one pass has come upon.
#[derive(Default)]
struct Report {
    problems: Vec<Problem>,
    held: Option<String>,
    rollout: Option<Rollout>,
    retry: Option<Retry>,
}

impl Report {
    fn note(&mut self, reason: Reason, subject: &str, setback: Setback) {
        let retry = match setback {
            Setback::Passing => Retry::Soon,
            Setback::Refused(cause) => {
                self.problems.push(reason.because(format!("{subject}: {cause}")));
                Retry::Later
            }
        };
        self.retry = self.retry.max(Some(retry));
    }
}

/// Kubernetes keeps whole seconds.
fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}

impl<'a> Reconciler<'a> {
    pub(super) fn new(writer: Writer<'a>, set: ApplicationSet, config: Arc<Config>) -> Self {
        let (standings, series) = (status::standings(&set.status), SetSeries::new(writer.set));
        let (desired, verdicts, prompted, sent) = Default::default();
        Self {
            writer,
            set,
            config,
            generation: Generation::Needed,
            desired,
            verdicts,
            standings,
            prompted,
            sent,
            series,
        }
    }

    /// Takes in a state of the set. Returns whether it is newer than the known one.
    pub(super) fn absorb(&mut self, raw: &[u8]) -> bool {
        let known = &self.set.metadata;
        let is_newer = AppHeader::parse(raw).is_ok_and(|new| {
            new.uid == known.uid && version_of(&new.resource_version) > version_of(&known.resource_version)
        });
        let Some(Ok(set)) = is_newer.then(|| ApplicationSet::parse(raw)) else { return false };
        if set.spec != self.set.spec || set.metadata.deletion_timestamp != known.deletion_timestamp {
            self.forget_desired();
        }
        self.set = set;
        true
    }

    pub(super) fn forget_desired(&mut self) {
        (self.generation, self.desired) = (Generation::Needed, None);
    }

    pub(super) fn needs_generating(&self) -> bool {
        matches!(self.generation, Generation::Needed)
    }

    /// `None` if there is nothing to generate.
    pub(super) fn spec_to_generate(&self) -> Option<Arc<Spec>> {
        self.set.spec.clone().ok().filter(|_| self.set.metadata.deletion_timestamp.is_none())
    }

    pub(super) fn generated(&mut self, outcome: Option<Result<Desired, Problem>>) {
        self.generation = match outcome {
            None => Generation::Waiting,
            Some(Err(problem)) => Generation::Failed(problem),
            Some(Ok(desired)) => {
                let known = |name: &String| self.desired.as_ref()?.applications.get(name);
                self.verdicts.retain(|name, _| known(name).is_some() && known(name) == desired.applications.get(name));
                self.prompted.retain(|name, _| desired.applications.contains_key(name));
                self.desired = Some(desired.into());
                Generation::Complete
            }
        };
    }

    pub(super) fn size(&self) -> usize {
        self.desired.as_ref().map_or(0, |desired| desired.applications.len())
    }

    /// With `is_refreshed`, the refresh annotation has been served.
    pub(super) async fn pass(&mut self, is_refreshed: bool) -> Option<Retry> {
        let (started, children) = (Instant::now(), self.writer.family.children()?);
        let mut report =
            Report { held: status::hold(&self.set.status).map(|(_, why)| why.to_owned()), ..Report::default() };
        let (config, annotations) = (self.config.clone(), self.set.metadata.annotations.clone());
        if config.settings.sets.dry_run {
            self.rehearse(&children);
            return None;
        }
        match self.workable_spec() {
            Err(problem) => report.problems.push(problem),
            Ok(spec) if self.set.metadata.deletion_timestamp.is_some() => {
                let outcome = farewell::proceed(&self.writer, &self.set, &spec, &config.settings.sets, &children).await;
                report.note(Reason::Delete, "cannot finish the set's deletion", outcome.err()?);
            }
            Ok(spec) => {
                let awaits_refresh = annotations.contains_key(REFRESH) && !is_refreshed;
                self.reconcile(&spec, &children, awaits_refresh, &mut report).await;
            }
        }
        let is_known =
            !matches!(self.generation, Generation::Waiting | Generation::Needed) || !report.problems.is_empty();
        // A pass that lost a race has not seen everything, and another follows at once.
        if is_known && (report.retry != Some(Retry::Soon) || !report.problems.is_empty()) {
            self.write_status(Part::All, &mut report).await;
            if is_refreshed {
                self.remove_annotation(REFRESH, &mut report).await;
            }
        }
        let update_status = status::condition(&self.set.status, "ResourcesUpToDate")["reason"].as_str();
        self.series.show(update_status.unwrap_or("Unknown"), children.len(), report.held.is_some(), started.elapsed());
        // The reply to a write may have brought in an approval, for which no other news will come.
        report.retry.max((annotations != self.set.metadata.annotations).then_some(Retry::Soon))
    }

    fn workable_spec(&self) -> Result<Arc<Spec>, Problem> {
        let namespace = &self.set.metadata.namespace;
        if let Some(error) = self.config.settings.blocking_error() {
            Err(Reason::Validation.because(error))
        } else if !self.config.covers_namespace(namespace) {
            Err(Reason::Validation.because(format!("the namespace {namespace} is not in application.namespaces")))
        } else {
            self.set.spec.clone().map_err(|fault| Reason::Parameters.because(fault))
        }
    }

    /// With `awaits_refresh`, somebody has said that the remembered answers are out of date, so nothing is deleted.
    async fn reconcile(&mut self, spec: &Spec, children: &Children, awaits_refresh: bool, report: &mut Report) {
        if let Generation::Failed(problem) = &self.generation {
            report.problems.push(problem.clone());
        }
        let Some(desired) = self.desired.clone() else { return };
        report.problems.extend(desired.rejected.iter().map(|cause| Reason::Validation.because(cause)));
        let (config, held_since) = (self.config.clone(), status::hold(&self.set.status).map(|(since, _)| since));
        let policy = config.settings.sets.policy(spec.sync_policy.applications_sync);
        let is_trusted = matches!(self.generation, Generation::Complete) && desired.rejected.is_empty();
        let mut deletions = is_trusted.then(|| match policy.may_delete() {
            true => brake::decide(&desired, children, &self.set.metadata, config.settings.deletion_brake, held_since),
            false => Deletions::Free(Vec::new()),
        });
        if let (Some(Deletions::Approved(doomed)), Some((_, told))) = (&deletions, status::hold(&self.set.status))
            && brake::outgrows(doomed, told)
        {
            self.remove_annotation(APPROVAL, report).await;
            deletions = (!self.set.metadata.annotations.contains_key(APPROVAL)).then(|| {
                brake::decide(&desired, children, &self.set.metadata, config.settings.deletion_brake, held_since)
            });
        }
        match &deletions {
            Some(Deletions::Held(why)) => report.held = Some(why.clone()),
            Some(Deletions::Free(_)) => report.held = None,
            Some(Deletions::Approved(_)) | None => {}
        }

        let changes = self.plan_changes(spec, &desired, children, policy, report).await;
        self.assess_rollout(spec, &desired, children, report);
        let creates = changes.iter().any(|(_, change)| matches!(change, Change::Create));
        if creates && !self.is_current(spec, report).await {
            return;
        }
        // What the changes will hide must be stored first: whose spec is new, and how many there were.
        let is_newly_held = held_since.is_none() && report.held.is_some();
        let part = if is_newly_held { Some(Part::All) } else { report.rollout.as_ref().map(|_| Part::Standings) };
        if let Some(part) = part.filter(|_| !changes.is_empty())
            && !self.write_status(part, report).await
        {
            return;
        }
        self.add_finalizer(spec, report).await;
        let is_up_to_date = self.make_changes(spec, &desired, changes, report).await;
        // One that is refused may be the successor of one that would go.
        let are_all_valid = report.problems.iter().all(|problem| problem.reason != Reason::Validation);
        if let Some(Deletions::Free(doomed) | Deletions::Approved(doomed)) =
            deletions.as_ref().filter(|_| is_up_to_date && are_all_valid && !awaits_refresh)
        {
            let is_done = doomed.is_empty()
                || (self.is_current(spec, report).await && self.delete(doomed, children, report).await);
            // After a lost race, those that remain of an approved deletion may be few enough to go freely.
            if is_done && held_since.is_some() && self.set.metadata.annotations.contains_key(APPROVAL) {
                self.remove_annotation(APPROVAL, report).await;
                report.held = None;
            }
        }
        // An Application whose name is rejected is in no step, so its own would seem to be through.
        if policy.may_update() && desired.rejected.is_empty() {
            self.roll_out(spec, &desired, children, report).await;
        }
    }

    /// Whether the set still lives, with this spec. Its watch may lag behind that of its Applications: those that a
    /// deletion has just orphaned look missing, and if they were adopted again they would go with the set.
    async fn is_current(&self, spec: &Spec, report: &mut Report) -> bool {
        let reply = self.writer.read_set().await;
        let setback = match reply.and_then(|raw| ApplicationSet::parse(&raw).map_err(Setback::Refused)) {
            Ok(latest) => {
                let lives =
                    latest.metadata.uid == self.set.metadata.uid && latest.metadata.deletion_timestamp.is_none();
                if lives && latest.spec.is_ok_and(|stored| *stored == *spec) {
                    return true;
                }
                Setback::Passing
            }
            Err(setback) => setback,
        };
        report.note(Reason::Update, "cannot read the set", setback);
        false
    }

    async fn delete(&self, doomed: &[String], children: &Children, report: &mut Report) -> bool {
        let deletions = doomed.iter().map(|name| self.writer.delete(name, &children[name]).boxed());
        let outcomes = doomed.iter().zip(several(deletions.collect()).await);
        let failures = outcomes.filter_map(|(name, outcome)| Some((name, outcome.err()?)));
        failures.map(|(name, setback)| report.note(Reason::Delete, &format!("cannot delete {name}"), setback)).count()
            == 0
    }

    fn rehearse(&mut self, children: &Children) {
        let Some(desired) = &self.desired else { return };
        let missing = desired.applications.keys().filter(|name| !children.contains_key(*name)).count();
        let surplus = children.keys().filter(|name| !desired.applications.contains_key(*name)).count();
        tracing::info!(missing, surplus, "dry run: nothing is written");
    }

    async fn add_finalizer(&mut self, spec: &Spec, report: &mut Report) {
        let metadata = &self.set.metadata;
        if farewell::is_reversed(spec, &self.config.settings.sets)
            && !metadata.finalizers.iter().any(|it| it == FINALIZER)
        {
            let finalizers: Vec<_> = metadata.finalizers.iter().map(String::as_str).chain([FINALIZER]).collect();
            self.patch_metadata(
                json!({"finalizers": finalizers, "resourceVersion": metadata.resource_version}),
                report,
            )
            .await;
        }
    }

    async fn remove_annotation(&mut self, name: &str, report: &mut Report) {
        self.patch_metadata(json!({"annotations": {name: null}, "uid": self.set.metadata.uid}), report).await;
    }

    async fn patch_metadata(&mut self, metadata: Value, report: &mut Report) {
        match self.writer.patch_set(&json!({"metadata": metadata})).await {
            Ok(reply) => _ = self.absorb(&reply),
            Err(setback) => report.note(Reason::Update, "cannot update the set", setback),
        }
    }

    /// Returns whether the stored status is now current.
    async fn write_status(&mut self, part: Part, report: &mut Report) -> bool {
        let Some(children) = self.writer.family.children() else { return false };
        let found = Findings {
            namespace: &self.set.metadata.namespace,
            children: &children,
            problems: &report.problems,
            held: report.held.as_deref(),
            rollout: report.rollout.as_ref(),
            is_rollout_known: self.desired.is_some(),
            bytes_taken: self.set.bytes,
            most_listed: self.config.settings.sets.most_in_status,
        };
        let stored =
            self.sent.as_ref().filter(|(_, kept)| *kept == self.set.status).map_or(&self.set.status, |(sent, _)| sent);
        let mut next = status::next(stored, &found, now());
        if part == Part::Standings {
            let standings = next["applicationStatus"].take();
            next = stored.clone();
            next["applicationStatus"] = standings;
        }
        let Some(patch) = merge_patch(stored, &next) else { return true };
        if let Some(problem) = report.problems.first().filter(|_| patch.get("conditions").is_some()) {
            tracing::warn!(problem = problem.message, "the set has a problem");
        }
        match self.writer.patch_status(&json!({"metadata": {"uid": self.set.metadata.uid}, "status": patch})).await {
            Ok(reply) => {
                self.absorb(&reply);
                self.sent = merge_patch(&self.set.status, &next).map(|_| (next, self.set.status.clone()));
                true
            }
            Err(setback) => {
                tracing::warn!(?setback, "cannot write the set's status");
                report.note(Reason::Update, "cannot write the status", setback);
                false
            }
        }
    }
}
