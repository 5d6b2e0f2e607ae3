//! Kinds that keep a number of Pods running.

use argosy_model::status::Health;
use argosy_model::status::HealthCode::{Degraded, Progressing, Suspended};
use serde_json::Value;

use super::{condition, conditions, health, healthy, holds};
use crate::fields::{items, number, text};

fn unobserved(object: &Value) -> Option<Health> {
    (number(&object["metadata"]["generation"]) > number(&object["status"]["observedGeneration"]))
        .then(|| health(Progressing, "Waiting for the controller to see the latest change"))
}

fn short_of(have: &Value, wanted: i64, state: &str) -> Option<Health> {
    let have = number(have);
    (have < wanted)
        .then(|| health(Progressing, format!("Waiting for the rollout: {have} of {wanted} Pods are {state}")))
}

pub(super) fn deployment(object: &Value) -> Health {
    let (spec, status) = (&object["spec"], &object["status"]);
    if spec["paused"] == true {
        return health(Suspended, "The rollout is paused");
    }
    let stalled = condition(object, "Progressing").is_some_and(|c| c["reason"] == "ProgressDeadlineExceeded");
    let updated = number(&status["updatedReplicas"]);
    let old = number(&status["replicas"]).saturating_sub(updated);
    unobserved(object)
        .or_else(|| stalled.then(|| health(Degraded, "The rollout exceeded its progress deadline")))
        .or_else(|| short_of(&status["updatedReplicas"], number(&spec["replicas"]), "updated"))
        .or_else(|| (old > 0).then(|| health(Progressing, format!("Waiting for the rollout: {old} old Pods remain"))))
        .or_else(|| short_of(&status["availableReplicas"], updated, "available"))
        .unwrap_or_else(healthy)
}

pub(super) fn stateful_set(object: &Value) -> Health {
    let (strategy, status) = (&object["spec"]["updateStrategy"], &object["status"]);
    let replicas = number(&object["spec"]["replicas"]);
    let rolling = &strategy["rollingUpdate"];
    let updating = || match text(&strategy["type"]) {
        "OnDelete" => None,
        "RollingUpdate" if rolling.is_object() => {
            short_of(&status["updatedReplicas"], replicas.saturating_sub(rolling["partition"].as_i64()?), "updated")
        }
        _ => (text(&status["updateRevision"]) != text(&status["currentRevision"]))
            .then(|| health(Progressing, format!("Waiting for the rollout of {}", text(&status["updateRevision"])))),
    };
    if number(&status["observedGeneration"]) == 0 {
        return health(Progressing, "Waiting for the controller's first report");
    }
    unobserved(object)
        .or_else(|| short_of(&status["readyReplicas"], replicas, "ready"))
        .or_else(updating)
        .unwrap_or_else(healthy)
}

pub(super) fn daemon_set(object: &Value) -> Health {
    let status = &object["status"];
    let wanted = number(&status["desiredNumberScheduled"]);
    unobserved(object)
        .or_else(|| (object["spec"]["updateStrategy"]["type"] == "OnDelete").then(healthy))
        .or_else(|| short_of(&status["updatedNumberScheduled"], wanted, "updated"))
        .or_else(|| short_of(&status["numberAvailable"], wanted, "available"))
        .unwrap_or_else(healthy)
}

pub(super) fn replica_set(object: &Value) -> Health {
    unobserved(object)
        .or_else(|| holds(object, "ReplicaFailure").map(|message| health(Degraded, message)))
        .or_else(|| short_of(&object["status"]["availableReplicas"], number(&object["spec"]["replicas"]), "available"))
        .unwrap_or_else(healthy)
}

pub(super) fn autoscaler(object: &Value) -> Health {
    // Version 1 has no field for conditions.
    let annotation = object["metadata"]["annotations"]["autoscaling.alpha.kubernetes.io/conditions"].as_str();
    let annotated: Option<Value> = annotation.and_then(|json| serde_json::from_str(json).ok());
    let conditions = annotated.as_ref().map_or(conditions(object), items);
    let failed = conditions.iter().find(|c| {
        matches!(
            (text(&c["type"]), text(&c["reason"])),
            ("AbleToScale", "FailedGetScale" | "FailedUpdateScale")
                | (
                    "ScalingActive",
                    "FailedGetResourceMetric"
                        | "FailedGetObjectMetric"
                        | "FailedGetPodsMetric"
                        | "FailedGetExternalMetric"
                        | "FailedComputeMetricsReplicas"
                        | "InvalidSelector"
                )
        )
    });
    let working = conditions
        .iter()
        .find(|c| matches!(text(&c["type"]), "AbleToScale" | "ScalingLimited") && c["status"] == "True");
    match (failed, working) {
        (Some(condition), _) => health(Degraded, text(&condition["message"])),
        // The condition's message changes with each decision to scale, and would have the status written each time.
        (None, Some(_)) => healthy(),
        (None, None) => health(Progressing, "Waiting for the autoscaler's first report"),
    }
}

pub(super) fn disruption_budget(object: &Value) -> Health {
    let conditions = conditions(object);
    // A budget that allows no disruption is often meant to.
    match conditions.iter().find(|c| c["status"] == "False" && c["reason"] != "InsufficientPods") {
        Some(condition) => health(Degraded, text(&condition["reason"])),
        None if conditions.is_empty() => health(Progressing, "Waiting for the controller's first report"),
        None => healthy(),
    }
}
