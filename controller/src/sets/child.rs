//! What a set keeps of one of its Applications.

use std::sync::Arc;

use argosy_generators::normal_spec;
use argosy_model::application::{Application, REFRESH_ANNOTATION, Spec};
use argosy_model::operation::OperationState;
use argosy_model::source::NameValue;
use argosy_model::status::{HealthCode, SyncCode};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Child {
    pub(super) uid: String,
    pub(super) version: String,
    pub(super) created: Timestamp,
    pub(super) is_deleting: bool,
    /// As JSON: the parts of `metadata` that a set manages, and `spec` in its normal form.
    pub(super) shape: Arc<str>,
    pub(super) has_status: bool,
    pub(super) sync: SyncCode,
    pub(super) health: HealthCode,
    pub(super) revisions: Vec<String>,
    pub(super) activity: Activity,
    /// The last operation was a rollout's attempt at this spec and these revisions, or somebody else's that failed.
    pub(super) was_tried: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Activity {
    /// The status is about another spec.
    #[default]
    Mismatched,
    /// The status is from before the latest operation or request for a refresh.
    Outdated,
    Requested,
    Running,
    Idle,
}

impl Child {
    pub(super) fn parse(raw: &[u8]) -> Option<Self> {
        let object: Value = serde_json::from_slice(raw).ok()?;
        let stored = &object["metadata"];
        let metadata: Value = (["labels", "annotations", "finalizers", "ownerReferences"].into_iter())
            .filter_map(|field| Some((field, stored.get(field)?.clone())))
            .collect();
        let created = Timestamp::deserialize(&stored["creationTimestamp"]).unwrap_or_default();
        let spec = normal_spec(&object["spec"]).unwrap_or_else(|_| object["spec"].clone());
        let app = Application::from_value(object).ok()?;
        let revisions = app.status.sync.as_ref().map_or(&[][..], |sync| sync.all_revisions()).to_vec();
        let attempt = || attempt(&spec, &revisions);
        let was_tried = app
            .status
            .operation_state
            .as_ref()
            .is_some_and(|state| was_tried(state, &app.spec, &revisions, &attempt()));
        Some(Self {
            created,
            is_deleting: app.metadata.deletion_timestamp.is_some(),
            shape: json!({"metadata": metadata, "spec": spec}).to_string().into(),
            has_status: app.status.health.status.is_some(),
            sync: app.status.sync_code(),
            health: app.status.health_code(),
            revisions,
            activity: activity(&app),
            was_tried,
            uid: app.metadata.uid,
            version: app.metadata.resource_version,
        })
    }

    pub(super) fn says_the_same(&self, other: &Self) -> bool {
        Self { version: other.version.clone(), ..self.clone() } == *other
    }

    pub(super) fn shape(&self) -> Value {
        serde_json::from_str(&self.shape).unwrap_or_default()
    }

    pub(super) fn spec(&self) -> Spec {
        Spec::deserialize(&self.shape()["spec"]).unwrap_or_default()
    }
}

/// Marks an operation with what it rolls out, so that any shard can tell that it has been tried.
pub(super) fn attempt(spec: &Value, revisions: &[String]) -> NameValue {
    let digest = blake3::hash(json!([spec, revisions]).to_string().as_bytes());
    NameValue { name: "Rollout".to_owned(), value: format!("v1-{}", &digest.to_hex()[..16]), ..NameValue::default() }
}

fn was_tried(state: &OperationState, spec: &Spec, revisions: &[String], attempt: &NameValue) -> bool {
    match state.operation.info.iter().find(|info| info.name == attempt.name) {
        Some(mark) => mark == attempt,
        None => state.sync_result.as_ref().is_some_and(|result| {
            state.phase.is_failure()
                && result.all_revisions() == revisions
                && result.all_sources() == spec.all_sources()
        }),
    }
}

fn activity(app: &Application) -> Activity {
    let (status, state) = (&app.status, app.status.operation_state.as_ref());
    let is_compared = status.sync.as_ref().and_then(|sync| sync.compared_to.as_ref()).is_some_and(|compared| {
        let sources = if compared.sources.is_empty() { compared.source.as_slice() } else { &compared.sources };
        sources == app.spec.all_sources() && compared.destination == app.spec.destination
    });
    let is_current = status.reconciled_at >= state.and_then(|state| state.finished_at);
    if state.is_some_and(|state| !state.phase.is_finished()) {
        Activity::Running
    } else if app.operation.is_some() {
        Activity::Requested
    } else if !is_compared {
        Activity::Mismatched
    } else if is_current && app.annotation(REFRESH_ANNOTATION).is_none() {
        Activity::Idle
    } else {
        Activity::Outdated
    }
}
