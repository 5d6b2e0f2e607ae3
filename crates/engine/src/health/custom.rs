//! Custom resources that have no script.

use argosy_model::status::Health;
use argosy_model::status::HealthCode::{Degraded, Healthy, Progressing, Suspended};
use serde_json::Value;

use super::{condition, health, holds};
use crate::fields::{number, observed_generation, text};

pub(super) fn assess(group: &str, kind: &str, object: &Value) -> Option<Health> {
    match (group, kind) {
        ("argoproj.io", "Rollout") => Some(rollout(object)),
        _ => by_conditions(object),
    }
}

/// `None` if the status follows none of the conventions.
fn by_conditions(object: &Value) -> Option<Health> {
    let standard = ["Ready", "Stalled", "Reconciling"].map(|name| condition(object, name));
    let latest = standard.iter().flatten().copied().filter_map(observed_generation).max();
    let observed = observed_generation(&object["status"]).max(latest);
    if observed.is_none() && standard.iter().all(Option::is_none) {
        return None;
    }
    let [ready, ..] = standard;
    let found = unobserved(object, observed)
        .or_else(|| holds(object, "Stalled").map(|message| health(Degraded, message)))
        .or_else(|| holds(object, "Reconciling").map(|message| health(Progressing, message)));
    Some(found.unwrap_or_else(|| match ready {
        Some(ready) if ready["status"] != "True" => health(Progressing, text(&ready["message"])),
        // The message of a ready resource often has a time or a revision, and would have the status written each time.
        _ => health(Healthy, ""),
    }))
}

fn rollout(object: &Value) -> Health {
    let status = &object["status"];
    let workload = object["metadata"]["annotations"]["rollout.argoproj.io/workload-generation"].as_str();
    if workload.is_some_and(|generation| status["workloadObservedGeneration"] != generation) {
        return health(Progressing, "Waiting for the controller to see the workload's latest change");
    }
    let code = match text(&status["phase"]) {
        "Healthy" => Healthy,
        "Paused" => Suspended,
        "Degraded" => Degraded,
        _ => Progressing,
    };
    unobserved(object, observed_generation(status)).unwrap_or_else(|| health(code, text(&status["message"])))
}

fn unobserved(object: &Value, observed: Option<i64>) -> Option<Health> {
    (observed? < number(&object["metadata"]["generation"]))
        .then(|| health(Progressing, "Waiting for the controller to see the latest change"))
}
