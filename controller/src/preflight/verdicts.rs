//! Argosy's verdict on an application, held against the status that Argo CD has written. Pure.

use std::collections::{BTreeMap, BTreeSet};

use argosy_engine::automation::Decision;
use argosy_engine::comparison::Comparison;
use argosy_engine::desired::Desired;
use argosy_engine::diff::Verdict;
use argosy_engine::live::Observation;
use argosy_engine::problem::Problem;
use argosy_engine::status;
use argosy_model::application::Application;
use argosy_model::resource::ResourceKey;
use argosy_model::status::{HealthCode, ResourceStatus, SyncCode};

use super::findings::{Found, Topic};
use super::obstacles::PLUGIN_ADVICE;

/// One look at the cluster.
pub(super) struct Sight {
    pub(super) observation: Observation,
    pub(super) comparison: Comparison,
    /// Only a dry-run could tell, and none was allowed. They count as in sync.
    pub(super) undecided: Vec<ResourceKey>,
    /// Why the server would not take a manifest.
    pub(super) refusals: Vec<(ResourceKey, String)>,
}

/// The revisions that the status speaks of, or why it is of no use.
pub(super) fn stated_revisions(app: &Application) -> Result<&[String], &'static str> {
    let sync = app.status.sync.as_ref().ok_or("it has no status")?;
    if sync.compared_to.is_some() && !status::is_about_spec(app) {
        Err("its status is about an earlier spec")
    } else if sync.all_revisions().len() != app.spec.all_sources().len() {
        Err("its status names no revision")
    } else {
        Ok(sync.all_revisions())
    }
}

pub(super) fn outdated(why: String) -> Found {
    let advice = "Have Argo CD refresh it, with `argocd app get APP --refresh`, and check again.";
    Topic::CannotTell.found("Argo CD has no verdict to compare with", advice).detail(why)
}

pub(super) fn disagreements(app: &Application, sight: &Sight, source_types: &[String]) -> Vec<Found> {
    [source_type(app, source_types), sync(app, sight), health(app, sight)].into_iter().flatten().collect()
}

fn source_type(app: &Application, ours: &[String]) -> Option<Found> {
    let single = std::slice::from_ref(&app.status.source_type);
    let theirs = if app.spec.sources.is_empty() { single } else { &app.status.source_types };
    let (theirs, ours) =
        theirs.iter().zip(ours).find(|(theirs, ours)| theirs != ours && !theirs.is_empty() && !ours.is_empty())?;
    let message = format!("Argo CD renders the source as {theirs}, and Argosy would as {ours}");
    Some(match theirs.as_str() {
        "Plugin" => Topic::Unsupported.found(message, PLUGIN_ADVICE),
        _ => Topic::Disagreement.found(message, "Name the tool in the source, or narrow the plugin's discovery rules."),
    })
}

fn sync(app: &Application, sight: &Sight) -> Option<Found> {
    let (theirs, ours) = (app.status.sync_code(), sight.comparison.sync);
    let [stated, seen] = [&app.status.resources, &sight.comparison.resources].map(|resources| {
        let compared = resources.iter().filter(|each| !each.hook && each.status.is_some());
        compared.map(|each| (each.key(), each)).collect::<BTreeMap<_, _>>()
    });
    // A status that lists no objects, or knows nothing of them, says no more than its verdict.
    let lists_objects = !stated.is_empty() && theirs != SyncCode::Unknown;
    let keys: BTreeSet<_> = stated.keys().chain(seen.keys()).filter(|key| !sight.undecided.contains(key)).collect();
    let details = keys.into_iter().filter_map(|key| {
        let (theirs, ours) = (word(stated.get(key).copied()), word(seen.get(key).copied()));
        let cause = cause(key, sight).map(|cause| format!(" ({cause})")).unwrap_or_default();
        match lists_objects {
            true => (theirs != ours).then(|| format!("{key}: {theirs} in Argo CD, {ours} in Argosy{cause}")),
            false => (ours != "Synced").then(|| format!("{key}: {ours}{cause}")),
        }
    });
    let details: Vec<_> = details.collect();
    let may_yet_agree = !sight.undecided.is_empty() && (theirs, ours) == (SyncCode::OutOfSync, SyncCode::Synced);
    let message = if theirs != ours && !may_yet_agree {
        format!("Argo CD says {theirs:?}, and Argosy would say {ours:?}")
    } else if lists_objects && !details.is_empty() {
        "The two differ on single objects".to_owned()
    } else {
        return None;
    };
    let advice = "Have Argo CD refresh it, and check again. If it stays, make git and the cluster agree, or add \
        ignoreDifferences for the field.";
    Some(Topic::Disagreement.found(message, advice).details(details))
}

fn word(resource: Option<&ResourceStatus>) -> &'static str {
    match resource.map(|each| (each.requires_pruning, each.status)) {
        None => "not listed",
        Some((true, _)) => "to be pruned",
        Some((_, Some(SyncCode::Synced))) => "Synced",
        Some((_, Some(SyncCode::OutOfSync))) => "OutOfSync",
        Some(_) => "Unknown",
    }
}

/// It names fields, never their values.
fn cause(key: &ResourceKey, sight: &Sight) -> Option<String> {
    let object = sight.observation.objects.get(key)?;
    if let Some((_, refusal)) = sight.refusals.iter().find(|(refused, _)| refused == key) {
        return Some(format!("the server refuses to apply it: {refusal}"));
    }
    match object.live.as_ref().map(|live| &live.verdict) {
        None => Some("missing".to_owned()),
        Some(Verdict::Differs(drift)) => Some(drift.to_string()),
        Some(Verdict::Error(cause)) => Some(cause.clone()),
        Some(_) => object.manifest.as_ref()?.forbidden.clone(),
    }
}

fn health(app: &Application, sight: &Sight) -> Option<Found> {
    let (theirs, ours) = (app.status.health.status?, sight.comparison.health);
    if theirs == ours {
        return None;
    }
    let unwell = |who: &'static str| {
        move |resource: &ResourceStatus| {
            let health = resource.health.as_ref().filter(|health| health.status != HealthCode::Healthy)?;
            let words = if health.message.is_empty() { String::new() } else { format!(" ({})", health.message) };
            Some(format!("{}: {:?} in {who}{words}", resource.key(), health.status))
        }
    };
    let details = (app.status.resources.iter().filter_map(unwell("Argo CD")))
        .chain(sight.comparison.resources.iter().filter_map(unwell("Argosy")));
    let advice = "If a rollout is under way, check again after it. For custom resources, give --health-dir.";
    let message = format!("Argo CD says {theirs:?}, and Argosy would say {ours:?}");
    Some(Topic::Disagreement.found(message, advice).details(details))
}

pub(super) fn undecided(sight: &Sight) -> Option<Found> {
    let message = "Only a dry-run could show whether these objects are in sync, and the server does not allow one";
    let advice = "Check again as a user who may patch them. A dry-run changes nothing.";
    Topic::CannotTell.found(message, advice).details(sight.undecided.iter().map(ToString::to_string)).if_detailed()
}

pub(super) fn new_warnings<'a>(app: &Application, ours: impl Iterator<Item = &'a Problem>) -> Vec<Found> {
    let is_new = |problem: &&Problem| status::reported(&app.status, problem.kind).next().is_none();
    let found = |problem: &Problem| {
        let message = format!("Argosy would add the condition {}", problem.kind);
        Topic::Note.found(message, "Mend what it names, or expect it in alerts.").detail(&problem.message)
    };
    ours.filter(is_new).map(found).collect()
}

pub(super) fn writes(decision: &Decision, sight: &Sight, desired: &Desired, window_is_open: bool) -> Vec<Found> {
    let Some(sync) = decision.operation.as_ref().and_then(|operation| operation.sync.as_ref()) else {
        return Vec::new();
    };
    let when = if window_is_open { "at once" } else { "when the sync window opens" };
    let is_surplus = |key: &&ResourceKey| sight.observation.objects.get(*key).is_some_and(|it| it.manifest.is_none());
    let (pruned, applied): (Vec<_>, Vec<_>) = decision.amiss.iter().partition(is_surplus);
    let applied = applied.into_iter().map(|key| match cause(key, sight) {
        Some(cause) => format!("apply {key} ({cause})"),
        None => format!("apply {key}"),
    });
    let hooks = desired.manifests.iter().filter(|each| each.can_run() && sync.auto_heal_attempts_count == 0).count();
    let hooks = (hooks > 0).then(|| format!("run those of its {hooks} hooks that are for a sync"));
    let advice = "If that is wanted, let Argo CD sync first. If not, mend git or turn the automated sync off.";
    let syncing = Topic::Write.found(format!("Argosy would sync {when}"), advice).details(applied.chain(hooks));
    if pruned.is_empty() {
        return vec![syncing];
    }
    let advice = "To keep an object, put it in git, or annotate it with argocd.argoproj.io/sync-options: Prune=false.";
    let pruning = Topic::Write.found(format!("Argosy would prune {when}"), advice);
    let needs_approval = |key: &ResourceKey| {
        sight.comparison.resources.iter().any(|each| each.requires_deletion_confirmation && each.key() == *key)
    };
    let pruned = pruned.iter().map(|key| format!("{key}{}", if needs_approval(key) { ", once approved" } else { "" }));
    [pruning.details(pruned)].into_iter().chain(syncing.if_detailed()).collect()
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::{Value, json};

    use super::*;

    /// `a=Synced b=prune`
    fn resources(text: &str) -> Value {
        let resource = |text: &str| match text.split_once('=').unwrap() {
            (name, "prune") => json!({"kind": "K", "name": name, "status": "OutOfSync", "requiresPruning": true}),
            (name, "hook") => json!({"kind": "K", "name": name, "hook": true, "requiresPruning": true}),
            (name, status) => json!({"kind": "K", "name": name, "status": status}),
        };
        text.split_whitespace().map(resource).collect()
    }

    fn verdict(objects: &str) -> SyncCode {
        if objects.contains("Out") || objects.contains("prune") { SyncCode::OutOfSync } else { SyncCode::Synced }
    }

    #[test]
    fn verdicts_and_objects_are_compared_but_not_hooks_or_what_is_undecided() {
        for (theirs, ours, undecided, expected) in [
            ("a=Synced h=hook", "a=Synced", "", None),
            ("a=Synced", "a=OutOfSync", "", Some("K a: Synced in Argo CD, OutOfSync in Argosy")),
            ("a=OutOfSync", "a=OutOfSync b=prune", "", Some("K b: not listed in Argo CD, to be pruned in Argosy")),
            ("a=OutOfSync b=Synced", "a=Synced b=Synced", "a", None),
            ("a=OutOfSync b=Synced", "a=Synced", "a", Some("K b: Synced in Argo CD, not listed in Argosy")),
            ("", "a=OutOfSync b=Synced", "", Some("K a: OutOfSync")),
        ] {
            let status = json!({"sync": {"status": verdict(theirs)}, "resources": resources(theirs)});
            let app = Application::from_value(json!({"metadata": {}, "status": status})).unwrap();
            let comparison = Comparison {
                sync: verdict(ours),
                health: HealthCode::Healthy,
                resources: Vec::deserialize(resources(ours)).unwrap(),
                summary: Default::default(),
                problems: Vec::new(),
            };
            let undecided = undecided.split_whitespace().map(|name| ResourceKey::new("", "K", "", name)).collect();
            let sight = Sight { observation: Observation::default(), comparison, undecided, refusals: Vec::new() };
            let found = sync(&app, &sight).map(|found| found.case.details.join("; "));
            assert_eq!(found.as_deref(), expected, "{theirs} against {ours}");
        }
    }
}
