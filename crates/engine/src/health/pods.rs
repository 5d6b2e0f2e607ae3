//! Pods, and the kinds that run them to an end.

use argosy_model::status::Health;
use argosy_model::status::HealthCode::{Degraded, Healthy, Progressing, Suspended, Unknown};
use serde_json::Value;

use super::{health, healthy, holds};
use crate::fields::{items, number, text};

pub(super) fn pod(object: &Value) -> Health {
    let status = &object["status"];
    let containers = items(&status["containerStatuses"]);
    let restart_policy = text(&object["spec"]["restartPolicy"]);
    // A Pod that is meant to end may be a hook, which must not fail for an image that is merely late.
    if restart_policy == "Always" {
        let stuck: Vec<_> = containers.iter().filter_map(why_stuck).collect();
        if !stuck.is_empty() {
            return health(Degraded, stuck.join(", "));
        }
    }
    let message = text(&status["message"]);
    let code = match (text(&status["phase"]), restart_policy) {
        ("Succeeded", _) => Healthy,
        ("Failed", _) if message.is_empty() => {
            let mut all = items(&status["initContainerStatuses"]).iter().chain(containers);
            return health(Degraded, all.find_map(why_failed).unwrap_or_default());
        }
        ("Failed", _) => Degraded,
        ("Running", "Always") if holds(object, "Ready").is_some() => Healthy,
        ("Running", "Always") if containers.iter().any(|c| c["lastState"]["terminated"].is_object()) => Degraded,
        ("Pending", _) | ("Running", "Always" | "OnFailure" | "Never") => Progressing,
        _ => Unknown,
    };
    health(code, message)
}

fn why_stuck(container: &Value) -> Option<&str> {
    let waiting = &container["state"]["waiting"];
    let reason = text(&waiting["reason"]);
    (reason.starts_with("Err") || reason.ends_with("Error") || reason.ends_with("BackOff"))
        .then(|| waiting["message"].as_str().unwrap_or(reason))
}

fn why_failed(container: &Value) -> Option<String> {
    let (name, ended) = (text(&container["name"]), &container["state"]["terminated"]);
    match (text(&ended["message"]), text(&ended["reason"]), number(&ended["exitCode"])) {
        ("", "OOMKilled", _) => Some(format!("The container {name} was OOMKilled")),
        ("", _, 0) => None,
        ("", _, code) => Some(format!("The container {name} ended with exit code {code}")),
        (message, ..) => Some(message.to_owned()),
    }
}

pub(super) fn job(object: &Value) -> Health {
    [("Failed", Degraded), ("Suspended", Suspended), ("Complete", Healthy)]
        .into_iter()
        .find_map(|(name, code)| Some(health(code, holds(object, name)?)))
        .unwrap_or_else(|| health(Progressing, ""))
}

pub(super) fn cron_job(object: &Value) -> Health {
    let status = &object["status"];
    let at_rest = object["spec"]["suspend"] != true && items(&status["active"]).is_empty();
    // Kubernetes writes all times in one form and zone, so they sort as text.
    match (status["lastSuccessfulTime"].as_str(), status["lastScheduleTime"].as_str()) {
        (Some(succeeded), Some(scheduled)) if at_rest && succeeded < scheduled => {
            health(Degraded, "The latest run failed")
        }
        _ => healthy(),
    }
}

pub(super) fn workflow(object: &Value) -> Health {
    let code = match text(&object["status"]["phase"]) {
        "" | "Pending" | "Running" => Progressing,
        "Succeeded" => Healthy,
        "Failed" | "Error" => Degraded,
        _ => Unknown,
    };
    health(code, text(&object["status"]["message"]))
}
