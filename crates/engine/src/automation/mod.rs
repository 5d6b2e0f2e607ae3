//! When an application syncs by itself.

#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::time::Duration;

use argosy_model::application::Application;
use argosy_model::operation::{
    Initiator, Operation, OperationState, ResultCode, Retry, SelectedResource, Strategy, SyncOperation,
};
use argosy_model::resource::ResourceKey;
use argosy_model::settings::HealBackoff;
use argosy_model::status::{ResourceStatus, SyncCode};
use jiff::Timestamp;

use crate::comparison::{Comparison, namespace_metadata_changed};
use crate::diff::Verdict;
use crate::live::Observation;
use crate::options::{Consent, Options};
use crate::problem::{Problem, ProblemKind, some_of};
use crate::status::{reported, single_or_list};
use crate::sync::elapsed;

const DEFAULT_RETRIES: i64 = 5;
/// Drift that returns later than this after its back-off is a new incident.
const CALM: Duration = Duration::from_secs(60);
const HEALS_BEFORE_WARNING: u32 = 3;
/// A self-heal names its objects, unless they are so many that it might as well check them all.
const MOST_SELECTED: usize = 500;

pub struct Situation<'a> {
    pub app: &'a Application,
    pub revisions: &'a [String],
    pub comparison: &'a Comparison,
    pub observation: &'a Observation,
    /// The cluster has matched these very manifests since the last sync, so that a difference is drift.
    pub reached: bool,
    /// The destination has just changed.
    pub moved: bool,
    pub heal_backoff: HealBackoff,
    pub now: Timestamp,
}

#[derive(Debug, Default)]
pub struct Decision {
    pub operation: Option<Operation>,
    /// The objects that the operation would apply or prune.
    pub amiss: Vec<ResourceKey>,
    pub problems: Vec<Problem>,
    /// The decision may be another after this long, with nothing else changed.
    pub recheck: Option<Duration>,
}

pub fn decide(situation: &Situation) -> Decision {
    let Situation { app, comparison, observation, now, .. } = *situation;
    let Some(policy) = app.spec.automated() else { return Decision::default() };
    let last = app.status.operation_state.as_ref();
    let fight = last.and_then(|state| Fight::after(state, situation.heal_backoff, now));
    let mut decision = Decision::default();
    if let Some(fight) = &fight {
        decision.problems.extend(reported(&app.status, ProblemKind::SelfHealLoopWarning));
        decision.recheck = (!decision.problems.is_empty()).then_some(fight.over_in);
    }

    let defaults = Options::of(&app.spec.sync_policy.sync_options);
    let can_be_mended = |resource: &&ResourceStatus| {
        let live = observation.live(&resource.key());
        let prunable = policy.prune
            && live.is_some_and(|live| live.directives.options.or(defaults).prune != Some(Consent::Refused));
        resource.status.is_some_and(|status| status != SyncCode::Synced)
            && !live.is_some_and(|live| live.terminating)
            && (prunable || !resource.requires_pruning)
    };
    let amiss: Vec<_> = comparison.resources.iter().filter(can_be_mended).collect();
    let spec_changed = situation.moved || namespace_metadata_changed(app);
    if comparison.sync != SyncCode::OutOfSync || amiss.is_empty() && !namespace_metadata_changed(app) {
        return decision;
    }

    let revisions = situation.revisions.join(", ");
    let attempt = last.filter(|state| !spec_changed && was_for(state, situation));
    let failed = attempt.filter(|state| state.phase.is_failure() && heal_count(state) == 0 && !situation.reached);
    if let Some(state) = failed {
        let message = format!("The last sync to {revisions} failed: {}", state.message);
        decision.problems.push(ProblemKind::SyncError.because(message));
        return decision;
    }
    let is_drift = attempt.is_some() || situation.reached && !spec_changed;
    if is_drift && (!policy.self_heal || last.is_some_and(|state| kept_all(state, &amiss))) {
        return decision;
    }
    let mut compared = comparison.resources.iter().filter(|resource| resource.status.is_some()).peekable();
    if policy.prune && !policy.allow_empty && compared.peek().is_some() && compared.all(|each| each.requires_pruning) {
        let message = format!("Not syncing to {revisions}: it would prune every resource, and allowEmpty is not set");
        decision.problems.push(ProblemKind::SyncError.because(message));
        return decision;
    }

    let mut operation = operation(situation, policy.prune);
    if is_drift {
        let fight = fight.filter(|fight| fight.concerns(&amiss));
        if let Some(state) = attempt.filter(|state| state.phase.is_failure()) {
            decision.problems.push(ProblemKind::SyncError.because(format!("Self-heal failed: {}", state.message)));
        } else if fight.as_ref().is_some_and(|fight| fight.heals >= HEALS_BEFORE_WARNING) {
            decision.problems = vec![loop_warning(&amiss, observation)];
        }
        if let Some(delay) = fight.as_ref().and_then(|fight| fight.next_heal_in) {
            decision.recheck = Some(delay);
            return decision;
        }
        // A heal that fails is planned afresh, since the drift may be another by then.
        operation.retry = Retry::default();
        let sync = operation.sync.get_or_insert_default();
        sync.auto_heal_attempts_count = fight.map_or(0, |fight| fight.heals).saturating_add(1);
        if amiss.len() <= MOST_SELECTED {
            sync.resources = amiss.iter().map(|resource| select(resource)).collect();
        } else {
            // As with a selection, no hook runs and what is in sync is left alone.
            sync.sync_strategy.apply = Some(Strategy::default());
            sync.sync_options.push("ApplyOutOfSyncOnly=true".to_owned());
        }
    }
    decision.operation = Some(operation);
    decision.amiss = amiss.iter().map(|resource| resource.key()).collect();
    decision
}

fn operation(situation: &Situation, prune: bool) -> Operation {
    let spec = &situation.app.spec;
    let (source, sources) = single_or_list(!spec.sources.is_empty(), spec.all_sources());
    let (revision, revisions) = single_or_list(!spec.sources.is_empty(), situation.revisions);
    Operation {
        sync: Some(SyncOperation {
            source,
            sources,
            revision: revision.unwrap_or_default(),
            revisions,
            prune,
            sync_options: spec.sync_policy.sync_options.clone(),
            ..SyncOperation::default()
        }),
        initiated_by: Initiator { automated: true, ..Initiator::default() },
        retry: spec.sync_policy.retry.clone().unwrap_or(Retry { limit: DEFAULT_RETRIES, ..Retry::default() }),
        ..Operation::default()
    }
}

fn was_for(state: &OperationState, situation: &Situation) -> bool {
    let Some(sync) = state.operation.sync.as_ref().filter(|sync| !sync.dry_run) else { return false };
    // An operation that failed before its first attempt has no result.
    let synced = match &state.sync_result {
        Some(result) => (result.all_revisions(), result.all_sources()),
        None => (sync.all_revisions(), sync.all_sources()),
    };
    synced == (situation.revisions, situation.app.spec.all_sources())
}

/// Whether a sync that could prune chose to keep these, such as a Namespace or a CRD in use. So would the next.
fn kept_all(state: &OperationState, amiss: &[&ResourceStatus]) -> bool {
    let results = state.sync_result.iter().flat_map(|result| &result.resources);
    let kept: HashSet<_> =
        results.filter(|each| each.status == Some(ResultCode::PruneSkipped)).map(|each| each.key()).collect();
    state.operation.sync.as_ref().is_some_and(|sync| sync.prune)
        && amiss.iter().all(|resource| resource.requires_pruning && kept.contains(&resource.key()))
}

fn heal_count(state: &OperationState) -> u32 {
    state.operation.sync.as_ref().map_or(0, |sync| sync.auto_heal_attempts_count)
}

fn select(resource: &ResourceStatus) -> SelectedResource {
    let ResourceStatus { group, kind, namespace, name, .. } = resource.clone();
    SelectedResource { group, kind, namespace, name, unknown: Default::default() }
}

fn loop_warning(amiss: &[&ResourceStatus], observation: &Observation) -> Problem {
    let describe = |resource: &&ResourceStatus| {
        let key = resource.key();
        match observation.live(&key).map(|live| &live.verdict) {
            Some(Verdict::Differs(drift)) => format!("{key} ({drift})"),
            Some(_) => format!("{key} (not in git)"),
            None => format!("{key} (deleted)"),
        }
    };
    let objects = some_of(amiss.iter().map(describe), ", ");
    ProblemKind::SelfHealLoopWarning
        .because(format!("Self-heal is slowing down, because its work is undone again and again: {objects}"))
}

/// A run of self-heals that may not be over yet.
struct Fight<'a> {
    heals: u32,
    healed: &'a [SelectedResource],
    next_heal_in: Option<Duration>,
    over_in: Duration,
}

impl<'a> Fight<'a> {
    fn after(state: &'a OperationState, backoff: HealBackoff, now: Timestamp) -> Option<Self> {
        let heals = Some(heal_count(state)).filter(|heals| *heals > 0)?;
        let delay = backoff.after(heals);
        let since = elapsed(state.finished_at?, now);
        let remaining = |span: Duration| span.checked_sub(since).filter(|left| !left.is_zero());
        let healed = &state.operation.sync.as_ref()?.resources;
        Some(Self { heals, healed, next_heal_in: remaining(delay), over_in: remaining(delay + CALM)? })
    }

    fn concerns(&self, amiss: &[&ResourceStatus]) -> bool {
        self.healed.is_empty() || amiss.iter().any(|resource| self.healed.contains(&select(resource)))
    }
}
