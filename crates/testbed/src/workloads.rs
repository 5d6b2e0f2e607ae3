//! The statuses that controllers and kubelets would report.
//!
//! Times come from the object and not from a clock, so reporting twice changes nothing.

use serde_json::{Value, json};

/// The kinds that [`ready_status`] knows, by API version.
pub(crate) const KINDS: &[(&str, &str)] = &[
    ("apps/v1", "DaemonSet"),
    ("apps/v1", "Deployment"),
    ("apps/v1", "ReplicaSet"),
    ("apps/v1", "StatefulSet"),
    ("autoscaling/v2", "HorizontalPodAutoscaler"),
    ("batch/v1", "Job"),
    ("networking.k8s.io/v1", "Ingress"),
    ("v1", "PersistentVolumeClaim"),
    ("v1", "Pod"),
    ("v1", "Service"),
];

/// The status of a live object once all has gone well: rolled out, bound, given an address or completed.
///
/// `None` for what has nothing to report, is suspended or has already ended.
pub fn ready_status(live: &Value) -> Option<Value> {
    let (spec, status, generation) = (&live["spec"], &live["status"], &live["metadata"]["generation"]);
    let replicas = &spec["replicas"];
    let counts = |count: &Value, fields: &[&str]| -> Value {
        fields.iter().map(|&field| (field, count.clone())).chain([("observedGeneration", generation.clone())]).collect()
    };
    let rollout = ["replicas", "readyReplicas", "availableReplicas", "updatedReplicas"];
    let address = json!({"loadBalancer": {"ingress": [{"hostname": "balancer.example.invalid"}]}});
    Some(match live["kind"].as_str()? {
        "Deployment" => counts(replicas, &rollout),
        "ReplicaSet" => counts(replicas, &["replicas", "readyReplicas", "availableReplicas"]),
        "StatefulSet" => {
            let mut status = counts(replicas, &rollout);
            status["currentReplicas"] = replicas.clone();
            status["currentRevision"] = format!("revision-{generation}").into();
            status["updateRevision"] = status["currentRevision"].clone();
            status
        }
        "DaemonSet" => counts(
            &json!(1),
            &[
                "desiredNumberScheduled",
                "currentNumberScheduled",
                "updatedNumberScheduled",
                "numberReady",
                "numberAvailable",
            ],
        ),
        "HorizontalPodAutoscaler" => json!({
            "desiredReplicas": spec["minReplicas"],
            "conditions": [condition(live, "AbleToScale", "ReadyForNewScale")],
        }),
        "Job" if spec["suspend"] != true && status["succeeded"].is_null() && status["failed"].is_null() => json!({
            "startTime": created(live),
            "completionTime": created(live),
            "succeeded": spec["completions"].as_u64().unwrap_or(1),
            "conditions": (["SuccessCriteriaMet", "Complete"].map(|kind| condition(live, kind, "CompletionsReached"))),
        }),
        "Pod" if status["phase"] != "Pending" => return None,
        "Pod" if spec["restartPolicy"] == "Always" => {
            json!({"phase": "Running", "conditions": [condition(live, "Ready", "ContainersReady")]})
        }
        "Pod" => json!({"phase": "Succeeded"}),
        "PersistentVolumeClaim" => json!({"phase": "Bound"}),
        "Service" if spec["type"] == "LoadBalancer" => address,
        "Ingress" => address,
        _ => return None,
    })
}

/// The status of a live Job that has run out of retries.
pub fn failed_job_status(live: &Value) -> Value {
    let conditions = ["FailureTarget", "Failed"].map(|kind| condition(live, kind, "BackoffLimitExceeded"));
    json!({"startTime": created(live), "failed": 1, "conditions": conditions})
}

fn condition(live: &Value, kind: &str, reason: &str) -> Value {
    json!({"type": kind, "status": "True", "reason": reason, "message": reason, "lastTransitionTime": created(live)})
}

fn created(live: &Value) -> &Value {
    &live["metadata"]["creationTimestamp"]
}
