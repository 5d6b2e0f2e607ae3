//! What Argosy would do to a set's Applications, which Argo CD has made as it sees fit.

use argosy_generators::Answers;
use argosy_generators::set::ApplicationSet;
use serde_json::Value;

use super::Scope;
use super::findings::{Found, Topic};
use crate::sets::{Fate, Inventory, Reading};

/// `None` if the set is out of scope.
pub(super) async fn examine(inventory: &Inventory<'_>, set: &ApplicationSet, scope: &Scope<'_>) -> Option<Vec<Found>> {
    let reading = Reading { redirect: &|_| {}, is_trusted: true };
    let forecast = inventory.forecast(set, &reading, &mut Answers::new()).await;
    let covers_live = |key| inventory.outline(key).is_some_and(|outline| scope.covers_outline(&outline));
    let is_concerned = scope.is_everything() || inventory.family(set).iter().any(covers_live);
    let forecast = match forecast {
        Ok(forecast) => forecast,
        Err(cause) => return is_concerned.then(|| vec![failed(set).detail(cause)]),
    };

    let (mut created, mut updated, mut deleted) = (Vec::new(), Vec::new(), Vec::new());
    for (key, fate) in &forecast.fates {
        match fate {
            Fate::Create(outline) if scope.covers_outline(outline) => created.push(key.name.clone()),
            Fate::Update { patch, .. } if covers_live(key) => {
                updated.push(format!("{}: {}", key.name, fields("", patch).join(", ")));
            }
            Fate::Delete if covers_live(key) => deleted.push(key.name.clone()),
            _ => {}
        }
    }
    if !is_concerned && created.is_empty() {
        return None;
    }
    let advice = "Have Argo CD refresh the set, and check again. If it stays, see what `argosy generate` makes of the \
        set, and keep applicationSets: \"false\" in argosy-cm until that is as you want it.";
    let deletion = if forecast.held.is_some() { "ask for an approval to delete" } else { "delete" };
    let writes = [("create", created), ("update", updated), (deletion, deleted)].map(|(verb, names)| {
        Topic::Write.found(format!("Argosy would {verb} Applications of the set"), advice).details(names).if_detailed()
    });
    let problems = failed(set).details(forecast.problems).if_detailed();
    Some(writes.into_iter().chain([problems, idle_rollout(set)]).flatten().collect())
}

fn failed(set: &ApplicationSet) -> Found {
    let mut conditions = set.status["conditions"].as_array().into_iter().flatten();
    if conditions.any(|condition| condition["type"] == "ErrorOccurred" && condition["status"] == "True") {
        return Topic::Note.found("The set has errors under both Argo CD and Argosy", "Mend it, or delete it.");
    }
    let advice = "Mend what the message names, or keep applicationSets: \"false\" in argosy-cm, which leaves all sets \
        to Argo CD.";
    Topic::Unsupported.found("Argosy cannot generate all of the set", advice)
}

/// Argo CD passes over the strategy unless progressive syncs are turned on.
fn idle_rollout(set: &ApplicationSet) -> Option<Found> {
    let is_rolling = set.spec.as_ref().is_ok_and(|spec| !spec.strategy.steps().is_empty());
    let has_applications = set.status["resources"].as_array().is_some_and(|all| !all.is_empty());
    let advice = "Remove the strategy, or set applicationsetcontroller.enable.progressive.syncs to \"false\" in \
        argocd-cmd-params-cm.";
    (is_rolling && has_applications && set.status["applicationStatus"].is_null())
        .then(|| Topic::Write.found("Argosy would follow a RollingSync that Argo CD does not, and sync by it", advice))
}

/// The paths that a merge patch touches, with no values: Helm parameters may hold passwords.
fn fields(path: &str, patch: &Value) -> Vec<String> {
    match patch.as_object().filter(|fields| !fields.is_empty()) {
        Some(inner) => inner.iter().flat_map(|(name, patch)| fields(&format!("{path}.{name}"), patch)).collect(),
        None => vec![path.trim_start_matches('.').to_owned()],
    }
}
