//! The little that is kept of each Application and ApplicationSet.

use argosy_kubernetes::control::AppObject;
use argosy_model::application::Destination;
use argosy_model::operation::Phase;
use argosy_model::status::{AppHealth, Condition, HealthCode, SyncCode};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::words::{Word, Words};

const LONGEST_MESSAGE: usize = 500;

#[derive(Debug, PartialEq)]
pub(super) struct Summary {
    pub project: Word,
    /// The name of the ApplicationSet that owns it, or empty.
    pub set: Word,
    server: Word,
    cluster_name: Word,
    pub namespace: Word,
    pub revision: Word,
    /// The type of its gravest condition, or empty.
    pub condition: Word,
    /// When its last operation ended, in seconds since 1970, or 0.
    pub finished_at: u32,
    pub sync: SyncCode,
    pub health: HealthCode,
    pub activity: Option<Activity>,
    pub skip_reconcile: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Activity {
    Syncing,
    Failed,
    Deleting,
}

/// Names only what is needed, so that resources, history and sources are skipped and not decoded.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    metadata: Metadata,
    operation: Option<IgnoredAny>,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    deletion_timestamp: Option<IgnoredAny>,
    owner_references: Vec<Owner>,
}

#[derive(Deserialize)]
struct Owner {
    kind: String,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    sync: SyncStatus,
    health: AppHealth,
    operation_state: Option<OperationState>,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SyncStatus {
    status: SyncCode,
    revision: String,
    revisions: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OperationState {
    phase: Phase,
    finished_at: Option<Timestamp>,
}

impl Summary {
    /// An application whose status cannot be read is `Unknown`.
    pub(super) fn of(AppObject { header, raw }: &AppObject, words: &mut Words) -> Self {
        let Stored { metadata, operation, status } = serde_json::from_slice(raw).unwrap_or_default();
        let Status { sync, health, operation_state, conditions } = status;
        let activity = match operation_state.as_ref().map(|state| state.phase) {
            _ if metadata.deletion_timestamp.is_some() => Some(Activity::Deleting),
            phase if operation.is_some() || phase.is_some_and(|phase| !phase.is_finished()) => Some(Activity::Syncing),
            phase => phase.is_some_and(Phase::is_failure).then_some(Activity::Failed),
        };
        let set = metadata.owner_references.into_iter().find(|owner| owner.kind == "ApplicationSet");
        let revision = if sync.revisions.is_empty() { sync.revision } else { sync.revisions.join(", ") };
        let gravest = conditions.into_iter().map(|condition| condition.kind).min_by_key(|it| !it.ends_with("Error"));
        let finished_at = operation_state.and_then(|state| state.finished_at?.as_second().try_into().ok());
        Self {
            project: words.share(header.project.clone()),
            set: words.share(set.map(|owner| owner.name).unwrap_or_default()),
            server: words.share(header.destination.server.clone()),
            cluster_name: words.share(header.destination.name.clone()),
            namespace: words.share(header.destination.namespace.clone()),
            revision: words.share(revision),
            condition: words.share(gravest.unwrap_or_default()),
            finished_at: finished_at.unwrap_or_default(),
            sync: sync.status,
            health: health.status.unwrap_or_default(),
            activity,
            skip_reconcile: header.skip_reconcile,
        }
    }

    /// As the spec has it. Which cluster that is depends on the Secrets of the moment.
    pub(super) fn destination(&self) -> Destination {
        Destination { server: self.server.to_string(), name: self.cluster_name.to_string(), ..Destination::default() }
    }
}

/// Why an ApplicationSet needs a person, or nothing.
pub(super) fn problem_of_set(set: &AppObject) -> String {
    #[derive(Default, Deserialize)]
    struct Set {
        status: SetStatus,
    }
    #[derive(Default, Deserialize)]
    struct SetStatus {
        conditions: Vec<SetCondition>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct SetCondition {
        r#type: String,
        status: String,
        message: String,
    }
    let conditions = serde_json::from_slice::<Set>(&set.raw).unwrap_or_default().status.conditions;
    let is_problem =
        |it: &&SetCondition| it.status == "True" && matches!(&*it.r#type, "ErrorOccurred" | "DeletionsHeld");
    let Some(SetCondition { r#type, message, .. }) = conditions.iter().find(is_problem) else { return String::new() };
    // Cut between words: half a URL might end in a password that is no longer seen as one.
    let end = message.floor_char_boundary(LONGEST_MESSAGE);
    match end < message.len() {
        true => format!("{type}: {} …", message[..end].rsplit_once(' ').map_or("", |(start, _)| start)),
        false => format!("{type}: {message}"),
    }
}
