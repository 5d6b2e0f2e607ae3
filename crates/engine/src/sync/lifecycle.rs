//! An operation from its start, through its retries, to its entry in the history.

use std::time::Duration;

use argosy_model::application::Application;
use argosy_model::duration;
use argosy_model::operation::{Operation, OperationState, Phase, Retry, SyncResult};
use argosy_model::source::Source;
use argosy_model::status::HistoryEntry;
use jiff::Timestamp;

use super::elapsed;
use crate::problem::clipped;
use crate::status::single_or_list;

const DEFAULT_HISTORY: i64 = 10;
const UNBOUNDED: Duration = Duration::from_secs(u32::MAX as u64);

/// The operation in progress, if there is one.
pub fn running(app: &Application) -> Option<&OperationState> {
    app.status.operation_state.as_ref().filter(|state| !state.phase.is_finished())
}

pub fn start(app: &mut Application, operation: Operation, now: Timestamp) {
    app.operation = Some(operation.clone());
    let state = OperationState { operation, phase: Phase::Running, started_at: now, ..OperationState::default() };
    app.status.operation_state = Some(state);
}

/// The sources and target revisions of an attempt that has not resolved them yet. An empty target is the source's own.
pub fn targets<'a>(app: &'a Application, state: &'a OperationState) -> (&'a [Source], &'a [String]) {
    let follows_git = state.retry_count > 0 && state.operation.retry.refresh;
    let stored = state.sync_result.as_ref().filter(|result| !result.all_sources().is_empty());
    match (stored, &state.operation.sync) {
        (Some(result), _) if !follows_git || state.finished_at.is_none() => {
            (result.all_sources(), result.all_revisions())
        }
        (_, Some(sync)) if !(follows_git && state.operation.initiated_by.automated) => {
            let sources = Some(sync.all_sources()).filter(|own| !own.is_empty()).unwrap_or(app.spec.all_sources());
            (sources, if follows_git { &[] } else { sync.all_revisions() })
        }
        _ => (app.spec.all_sources(), &[]),
    }
}

/// Fixes what an attempt syncs, so that whoever resumes it syncs the same.
pub fn begin_attempt(app: &mut Application, sources: &[Source], revisions: &[String]) {
    let is_list = !app.spec.sources.is_empty() || sources.len() > 1;
    let (source, sources) = single_or_list(is_list, sources);
    let (revision, revisions) = single_or_list(is_list, revisions);
    let managed_namespace_metadata = app.spec.sync_policy.managed_namespace_metadata.clone();
    let Some(state) = &mut app.status.operation_state else { return };
    let mut resources = state.sync_result.take().map(|inherited| inherited.resources).unwrap_or_default();
    if state.finished_at.take().is_some() {
        state.message = format!("Retrying operation. Attempt #{}", state.retry_count);
        resources.clear();
    }
    let (revision, unknown) = (revision.unwrap_or_default(), Default::default());
    state.sync_result =
        Some(SyncResult { source, sources, revision, revisions, resources, managed_namespace_metadata, unknown });
}

/// Whether [`begin_attempt`] is still to come. A running operation with a finishing time is between two attempts.
pub fn is_between_attempts(state: &OperationState) -> bool {
    // With no sources there would be no manifests, and everything to prune.
    let is_vague = |result: &SyncResult| result.all_sources().is_empty() || result.all_revisions().is_empty();
    state.finished_at.is_some() || state.sync_result.as_ref().is_none_or(is_vague)
}

/// How long a failed operation still waits for its next attempt.
pub fn retry_in(state: &OperationState, now: Timestamp) -> Option<Duration> {
    let delay = retry_delay(&state.operation.retry, state.retry_count).ok()?;
    delay.checked_sub(elapsed(state.finished_at?, now)).filter(|left| !left.is_zero())
}

/// Ends an attempt, and the operation too unless it failed and `may_retry`.
pub fn conclude(app: &mut Application, phase: Phase, message: &str, may_retry: bool, now: Timestamp) {
    let Some(state) = &mut app.status.operation_state else { return };
    let mut message = clipped(message, 4096);
    state.finished_at = Some(now);
    let limit = state.operation.retry.limit;
    let may_retry = may_retry && state.phase != Phase::Terminating;
    if phase.is_failure() && may_retry && (limit < 0 || i64::from(state.retry_count) < limit) {
        match retry_delay(&state.operation.retry, state.retry_count + 1) {
            Ok(delay) => {
                state.retry_count += 1;
                state.message = format!("{message}. Retrying attempt #{} in {delay:?}.", state.retry_count);
                return;
            }
            Err(cause) => message = format!("{message} (cannot retry: {cause})"),
        }
    } else if phase.is_failure() && state.retry_count > 0 {
        message = format!("{message} (retried {} times).", state.retry_count);
    }
    (state.phase, state.message) = (phase, message);
    // One that was written meanwhile is the next to run.
    if app.operation.as_ref().is_some_and(|requested| is_same_request(requested, &state.operation)) {
        app.operation = None;
    }
    let is_whole = state
        .operation
        .sync
        .as_ref()
        .is_some_and(|sync| !sync.dry_run && sync.resources.is_empty() && sync.auto_heal_attempts_count == 0);
    if phase == Phase::Succeeded && is_whole {
        remember(app, now);
    }
}

/// Argo CD clears the revisions in its copy when a retry follows git.
fn is_same_request(requested: &Operation, running: &Operation) -> bool {
    requested == running || running.retry.refresh && requested.initiated_by == running.initiated_by
}

fn retry_delay(retry: &Retry, attempt: u32) -> Result<Duration, duration::Error> {
    let read = |text: &str, default| {
        if text.is_empty() { Ok(Duration::from_secs(default)) } else { duration::parse_or_seconds(text) }
    };
    let (first, longest) = (read(&retry.backoff.duration, 5)?, read(&retry.backoff.max_duration, 180)?);
    let growth = (retry.backoff.factor.unwrap_or(2).max(1) as f64).powf(f64::from(attempt.saturating_sub(1)));
    let ceiling = if longest.is_zero() { UNBOUNDED } else { longest.min(UNBOUNDED) };
    Ok(Duration::from_secs_f64((first.as_secs_f64() * growth).min(ceiling.as_secs_f64())))
}

fn remember(app: &mut Application, now: Timestamp) {
    let status = &mut app.status;
    let Some((state, result)) =
        status.operation_state.as_ref().and_then(|state| Some((state, state.sync_result.as_ref()?)))
    else {
        return;
    };
    status.history.push(HistoryEntry {
        id: status.history.last().map_or(0, |last| last.id + 1),
        deployed_at: now,
        deploy_started_at: Some(state.started_at),
        revision: result.revision.clone(),
        revisions: result.revisions.clone(),
        source: result.source.clone(),
        sources: result.sources.clone(),
        initiated_by: state.operation.initiated_by.clone(),
        unknown: Default::default(),
    });
    let limit = usize::try_from(app.spec.revision_history_limit.unwrap_or(DEFAULT_HISTORY)).unwrap_or(0);
    status.history.drain(..status.history.len().saturating_sub(limit));
}
