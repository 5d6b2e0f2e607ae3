//! The health of one object: by a script, by what is built in, or by convention.

mod cluster;
mod custom;
mod library;
mod lua;
mod pods;
#[cfg(test)]
mod tests;
mod workloads;

use argosy_model::settings::{HealthScript, HealthScripts};
use argosy_model::status::{Health, HealthCode};
pub use library::Library;
use serde_json::Value;

use crate::fields::{items, text};
use crate::kinds::is_built_in;
use crate::write::HOOK_FINALIZER;

/// An object, which need not carry `apiVersion` or `kind` itself.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub group: &'a str,
    pub version: Option<&'a str>,
    pub kind: &'a str,
    pub object: &'a Value,
}

impl Subject<'_> {
    fn api_version(&self) -> Option<String> {
        self.version
            .map(|version| if self.group.is_empty() { version.into() } else { format!("{}/{version}", self.group) })
    }
}

/// `None` if the object has no health.
pub fn assess(subject: Subject, configured: &HealthScripts, library: Option<&Library>) -> Option<Health> {
    let Subject { group, kind, object, .. } = subject;
    let metadata = &object["metadata"];
    if !metadata["deletionTimestamp"].is_null() && !items(&metadata["finalizers"]).iter().any(|f| f == HOOK_FINALIZER) {
        return Some(health(HealthCode::Progressing, "Pending deletion"));
    }
    if let Some(script) = script(group, kind, configured, library) {
        return lua::assess(script, subject);
    }
    // With Argo CD's scripts at hand, what has no health there must have none here.
    let by_convention = library.is_none() && !is_built_in(group);
    built_in(group, kind, object).or_else(|| by_convention.then(|| custom::assess(group, kind, object))?)
}

pub(crate) fn script<'a>(
    group: &str,
    kind: &str,
    configured: &'a HealthScripts,
    library: Option<&'a Library>,
) -> Option<&'a HealthScript> {
    configured.find(group, kind).or_else(|| library?.find(group, kind))
}

fn built_in(group: &str, kind: &str, object: &Value) -> Option<Health> {
    Some(match (group, kind) {
        ("apps", "Deployment") => workloads::deployment(object),
        ("apps", "StatefulSet") => workloads::stateful_set(object),
        ("apps", "DaemonSet") => workloads::daemon_set(object),
        ("apps", "ReplicaSet") => workloads::replica_set(object),
        ("autoscaling", "HorizontalPodAutoscaler") => workloads::autoscaler(object),
        ("policy", "PodDisruptionBudget") => workloads::disruption_budget(object),
        ("", "Pod") => pods::pod(object),
        ("batch", "Job") => pods::job(object),
        ("batch", "CronJob") => pods::cron_job(object),
        ("argoproj.io", "Workflow") => pods::workflow(object),
        ("", "Service") if object["spec"]["type"] != "LoadBalancer" => healthy(),
        ("", "Service") | ("networking.k8s.io" | "extensions", "Ingress") => cluster::load_balancer(object),
        ("", "PersistentVolumeClaim") => cluster::volume_claim(object),
        ("apiregistration.k8s.io", "APIService") => cluster::api_service(object),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => cluster::definition(object),
        _ => return None,
    })
}

/// The worse of two: Healthy, Suspended, Progressing, Missing, Degraded and Unknown, in that order.
pub fn worse(a: HealthCode, b: HealthCode) -> HealthCode {
    a.max(b)
}

fn health(status: HealthCode, message: impl Into<String>) -> Health {
    Health { status, message: message.into() }
}

fn healthy() -> Health {
    health(HealthCode::Healthy, "")
}

fn conditions(object: &Value) -> &[Value] {
    items(&object["status"]["conditions"])
}

fn condition<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    conditions(object).iter().find(|condition| condition["type"] == name)
}

/// The message of a condition, if it is true.
fn holds<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    condition(object, name)
        .filter(|condition| condition["status"] == "True")
        .map(|condition| text(&condition["message"]))
}
