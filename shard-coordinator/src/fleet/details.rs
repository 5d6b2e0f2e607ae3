//! One Application as the API shows it.
//!
//! Fields are chosen one by one. Helm values and parameters, plugin variables, patches, inline manifests, `info` and
//! annotations may all hold passwords.

use argosy_model::application::Application;
use argosy_model::operation::OperationState;
use argosy_model::source::Source;
use argosy_model::status::HistoryEntry;
use serde_json::{Value, json};

pub(super) fn details(Application { metadata, spec, operation, status, malformed }: &Application) -> Value {
    let automated = spec.automated().map(|policy| json!({"prune": policy.prune, "selfHeal": policy.self_heal}));
    json!({
        "labels": metadata.labels,
        "sources": spec.all_sources().iter().map(source).collect::<Value>(),
        "automated": automated,
        "conditions": status.conditions,
        "malformed": malformed,
        "resources": status.resources,
        "requested": operation.is_some(),
        "operation": status.operation_state.as_ref().map(operation_state),
        "history": status.history.iter().map(history_entry).collect::<Value>(),
    })
}

fn source(Source { repo_url, path, chart, target_revision, .. }: &Source) -> Value {
    json!({"repoURL": repo_url, "path": path, "chart": chart, "targetRevision": target_revision})
}

fn operation_state(state: &OperationState) -> Value {
    let (sync, result) = (state.operation.sync.as_ref(), state.sync_result.as_ref());
    json!({
        "phase": state.phase,
        "message": state.message,
        "startedAt": state.started_at,
        "finishedAt": state.finished_at,
        "retryCount": state.retry_count,
        "initiatedBy": state.operation.initiated_by,
        "dryRun": sync.is_some_and(|sync| sync.dry_run),
        "revisions": result.map_or(&[][..], |result| result.all_revisions()),
        "resources": result.map_or(&[][..], |result| &result.resources),
    })
}

fn history_entry(entry: &HistoryEntry) -> Value {
    let revisions = if entry.revisions.is_empty() { std::slice::from_ref(&entry.revision) } else { &entry.revisions };
    json!({
        "id": entry.id,
        "startedAt": entry.deploy_started_at,
        "deployedAt": entry.deployed_at,
        "initiatedBy": entry.initiated_by,
        "revisions": revisions,
        "sources": entry.source.iter().chain(&entry.sources).map(source).collect::<Value>(),
    })
}
