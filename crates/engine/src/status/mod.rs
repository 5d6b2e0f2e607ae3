//! Writes findings into an Application, and turns the result into the smallest patch.

#[cfg(test)]
mod tests;

use std::collections::HashSet;

use argosy_model::application::Application;
use argosy_model::operation::{ResourceResult, ResultCode};
use argosy_model::source::Source;
use argosy_model::status::{ComparedTo, Condition, HealthCode, ResourceStatus, Status, SyncCode, SyncStatus};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::comparison::Comparison;
use crate::json::fields;
use crate::problem::{Problem, ProblemKind, clipped};

/// etcd refuses an object over 1.5 MB, and the spec and metadata need room too.
const STATUS_BYTES: usize = 1_000_000;
const CONDITIONS_OF_A_TYPE: usize = 20;
const SHORT_LIST: usize = 100;

/// The value for a single source, or the list for `sources`.
pub(crate) fn single_or_list<T: Clone>(is_list: bool, values: &[T]) -> (Option<T>, Vec<T>) {
    if is_list { (None, values.to_vec()) } else { (values.first().cloned(), Vec::new()) }
}

fn compared_to(app: &Application) -> ComparedTo {
    let (source, sources): (Option<Source>, _) = single_or_list(!app.spec.sources.is_empty(), app.spec.all_sources());
    ComparedTo {
        source,
        sources,
        destination: app.spec.destination.clone(),
        ignore_differences: app.spec.ignore_differences.clone(),
        unknown: Default::default(),
    }
}

/// Whether the status speaks of the spec as it is now.
pub fn is_about_spec(app: &Application) -> bool {
    app.status.sync.as_ref().and_then(|sync| sync.compared_to.as_ref()) == Some(&compared_to(app))
}

/// `comparison` is `None` if the cluster could not be seen. Then the list of resources stays: it says where to look.
pub fn record(app: &mut Application, revisions: &[String], comparison: Option<&Comparison>, now: Timestamp) {
    let (revision, revisions) = single_or_list(!app.spec.sources.is_empty(), revisions);
    app.status.sync = Some(SyncStatus {
        status: comparison.map_or(SyncCode::Unknown, |comparison| comparison.sync),
        compared_to: Some(compared_to(app)),
        revision: revision.unwrap_or_default(),
        revisions,
        unknown: Default::default(),
    });
    let status = &mut app.status;
    let health = Some(comparison.map_or(HealthCode::Unknown, |comparison| comparison.health));
    if status.health.status != health || status.health.last_transition_time.is_none() {
        (status.health.status, status.health.last_transition_time) = (health, Some(now));
    }
    status.resource_health_source.clear();
    match comparison {
        Some(comparison) => {
            status.resources.clone_from(&comparison.resources);
            status.summary.clone_from(&comparison.summary);
        }
        None => status.resources.iter_mut().for_each(|resource| {
            resource.status = resource.status.and(Some(SyncCode::Unknown));
            resource.health = None;
        }),
    }
}

pub fn record_source_types(app: &mut Application, types: &[String]) {
    let (single, list) = single_or_list(!app.spec.sources.is_empty(), types);
    (app.status.source_type, app.status.source_types) = (single.unwrap_or_default(), list);
}

/// Replaces the conditions of our types. One that still holds keeps its time.
pub fn set_conditions(status: &mut Status, mut problems: Vec<Problem>, now: Timestamp) {
    problems.sort_unstable();
    problems.dedup();
    let (old, mut conditions): (Vec<_>, Vec<_>) =
        status.conditions.drain(..).partition(|condition| ProblemKind::parse(&condition.kind).is_some());
    for group in problems.chunk_by(|a, b| a.kind == b.kind) {
        let kind = group[0].kind.to_string();
        let shown = group.iter().take(CONDITIONS_OF_A_TYPE).map(|problem| clipped(&problem.message, 4096));
        let more = group.len().checked_sub(CONDITIONS_OF_A_TYPE + 1).map(|n| format!("And {} more like these", n + 1));
        for message in shown.chain(more) {
            let same = old.iter().find(|condition| condition.kind == kind && condition.message == message);
            let last_transition_time = same.and_then(|condition| condition.last_transition_time).or(Some(now));
            conditions.push(Condition { kind: kind.clone(), message, last_transition_time });
        }
    }
    status.conditions = conditions;
}

/// Replaces the conditions of one type only.
pub fn replace_conditions(status: &mut Status, kind: ProblemKind, problem: Option<Problem>, now: Timestamp) {
    if reported(status, kind).ne(problem.clone()) {
        let others =
            status.conditions.iter().filter_map(|each| Some(ProblemKind::parse(&each.kind)?.because(&each.message)));
        let problems = others.filter(|other| other.kind != kind).chain(problem).collect();
        set_conditions(status, problems, now);
    }
}

/// The problems of one type that the status reports.
pub fn reported(status: &Status, kind: ProblemKind) -> impl Iterator<Item = Problem> {
    let matching = status.conditions.iter().filter(move |condition| ProblemKind::parse(&condition.kind) == Some(kind));
    matching.map(move |condition| kind.because(&condition.message))
}

/// Gives up detail, the least useful first, until the status fits in etcd.
pub fn fit(status: &mut Status) {
    let results = |status: &Status| {
        status.operation_state.iter().flat_map(|s| &s.sync_result).map(|r| r.resources.len()).sum::<usize>()
    };
    if status.resources.len() + results(status) < 400 {
        return;
    }
    let fits = |status: &Status| serde_json::to_vec(status).is_ok_and(|json| json.len() <= STATUS_BYTES);
    let cuts: [fn(&mut Status); 5] = [
        drop_routine_results,
        drop_messages_and_results,
        shorten_summary,
        |status| keep_one_of_each_kind(status, |resource| resource.status != Some(SyncCode::Synced)),
        |status| keep_one_of_each_kind(status, |_| false),
    ];
    for cut in cuts {
        if fits(status) {
            return;
        }
        cut(status);
    }
}

/// Whoever resumes the sync finds these objects in sync, and passes over them.
fn drop_routine_results(status: &mut Status) {
    let mut kinds = HashSet::new();
    retain_results(status, |each| {
        let routine = matches!(each.status, Some(ResultCode::Synced | ResultCode::Pruned))
            && each.hook_type.is_none()
            && !each.hook_phase.is_some_and(|phase| phase.is_failure());
        kinds.insert((each.group.clone(), each.kind.clone(), each.namespace.clone())) || !routine
    });
}

fn drop_messages_and_results(status: &mut Status) {
    status.resources.iter_mut().flat_map(|resource| &mut resource.health).for_each(|health| health.message.clear());
    let mut others = 0;
    retain_results(status, |each| {
        others += usize::from(each.hook_type.is_none());
        each.hook_type.is_some() || others <= SHORT_LIST
    });
}

fn shorten_summary(status: &mut Status) {
    status.summary.images.truncate(SHORT_LIST);
    status.summary.external_urls.truncate(SHORT_LIST);
}

fn retain_results(status: &mut Status, keep: impl FnMut(&ResourceResult) -> bool) {
    if let Some(result) = status.operation_state.as_mut().and_then(|state| state.sync_result.as_mut()) {
        result.resources.retain(keep);
    }
}

/// One entry is enough to say that a kind must be looked at in a namespace.
fn keep_one_of_each_kind(status: &mut Status, also: impl Fn(&ResourceStatus) -> bool) {
    let mut kinds = HashSet::new();
    status
        .resources
        .retain(|each| kinds.insert((each.group.clone(), each.kind.clone(), each.namespace.clone())) || also(each));
}

/// A JSON patch from `old` to `new` that holds only for `old`'s version, or `None` if they are the same.
/// A merge patch could not write the nulls of Helm values.
pub fn patch(old: &Application, new: &Application) -> Option<Value> {
    let mut steps = Vec::new();
    let mut change = |path: String, old: &Value, new: &Value| match new {
        _ if old == new => {}
        Value::Null => steps.push(json!({"op": "remove", "path": path})),
        _ => steps.push(json!({"op": "add", "path": path, "value": new})),
    };
    change("/metadata/annotations".into(), &json!(old.metadata.annotations), &json!(new.metadata.annotations));
    change("/metadata/finalizers".into(), &json!(old.metadata.finalizers), &json!(new.metadata.finalizers));
    change("/operation".into(), &json!(old.operation), &json!(new.operation));
    if old.status != new.status {
        let (before, after) = (json!(old.status), json!(new.status));
        if old.status == Status::default() {
            change("/status".into(), &before, &after);
        } else {
            let gone = fields(&before).filter(|(name, _)| after.get(name).is_none());
            for (name, _) in fields(&after).chain(gone) {
                change(format!("/status/{name}"), &before[name], &after[name]);
            }
        }
    }
    let version = json!({"op": "replace", "path": "/metadata/resourceVersion", "value": old.metadata.resource_version});
    (!steps.is_empty()).then(|| [version].into_iter().chain(steps).collect())
}
