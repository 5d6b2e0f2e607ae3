//! A requested sync (`.operation`) and its progress (`status.operationState`).

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::application::NamespaceMetadata;
use crate::empty::{none_if_empty, record};
use crate::resource::ResourceKey;
use crate::source::{NameValue, Source, one_or_many};

record! {
    pub struct Operation {
        pub sync: Option<SyncOperation>,
        pub initiated_by: Initiator,
        pub info: Vec<NameValue>,
        pub retry: Retry,
    }
}

record! {
    pub struct Initiator {
        pub username: String,
        pub automated: bool,
    }
}

record! {
    pub struct SyncOperation {
        pub revision: String,
        pub revisions: Vec<String>,
        /// Stands in for the spec's source, as in a rollback.
        pub source: Option<Source>,
        pub sources: Vec<Source>,
        pub prune: bool,
        pub dry_run: bool,
        pub sync_strategy: SyncStrategy,
        pub sync_options: Vec<String>,
        /// Limits the sync to these objects.
        pub resources: Vec<SelectedResource>,
        pub manifests: Vec<String>,
        pub auto_heal_attempts_count: u32,
    }
}

impl SyncOperation {
    pub fn all_sources(&self) -> &[Source] {
        one_or_many(self.source.as_ref(), &self.sources)
    }

    pub fn all_revisions(&self) -> &[String] {
        one_or_many(Some(&self.revision), &self.revisions)
    }
}

record! {
    pub struct SyncStrategy {
        /// Syncs without hooks.
        pub apply: Option<Strategy>,
        pub hook: Option<Strategy>,
    }
}

record! {
    pub struct Strategy {
        pub force: bool,
    }
}

record! {
    pub struct SelectedResource {
        pub group: String,
        pub namespace: String,
    }
    required {
        pub kind: String,
        pub name: String,
    }
}

record! {
    pub struct Retry {
        /// Negative for no limit.
        pub limit: i64,
        pub backoff: Backoff,
        pub refresh: bool,
    }
}

record! {
    pub struct Backoff {
        pub duration: String,
        pub factor: Option<i64>,
        pub max_duration: String,
    }
}

record! {
    pub struct OperationState {
        pub message: String,
        pub sync_result: Option<SyncResult>,
        pub finished_at: Option<Timestamp>,
        pub retry_count: u32,
    }
    required {
        pub operation: Operation,
        pub phase: Phase,
        pub started_at: Timestamp,
    }
}

/// The state of an operation, or of one of its objects.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub enum Phase {
    Running,
    Terminating,
    Succeeded,
    Failed,
    #[default]
    #[serde(other)]
    Error,
}

impl Phase {
    pub fn is_finished(self) -> bool {
        !matches!(self, Self::Running | Self::Terminating)
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Error)
    }
}

record! {
    pub struct SyncResult {
        pub revisions: Vec<String>,
        #[serde(deserialize_with = "none_if_empty")]
        pub source: Option<Source>,
        pub sources: Vec<Source>,
        pub resources: Vec<ResourceResult>,
        pub managed_namespace_metadata: Option<NamespaceMetadata>,
    }
    required {
        pub revision: String,
    }
}

impl SyncResult {
    pub fn all_sources(&self) -> &[Source] {
        one_or_many(self.source.as_ref(), &self.sources)
    }

    pub fn all_revisions(&self) -> &[String] {
        one_or_many(Some(&self.revision).filter(|revision| !revision.is_empty()), &self.revisions)
    }
}

record! {
    pub struct ResourceResult {
        pub status: Option<ResultCode>,
        pub message: String,
        pub hook_type: Option<HookType>,
        /// Set for every object that was acted on, not for hooks alone.
        pub hook_phase: Option<Phase>,
        pub sync_phase: Option<HookType>,
        pub images: Vec<String>,
    }
    required {
        pub group: String,
        pub version: String,
        pub kind: String,
        pub namespace: String,
        pub name: String,
    }
}

impl ResourceResult {
    pub fn key(&self) -> ResourceKey {
        ResourceKey::new(&self.group, &self.kind, &self.namespace, &self.name)
    }
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum ResultCode {
    Synced,
    Pruned,
    PruneSkipped,
    #[serde(other)]
    SyncFailed,
}

/// When a hook runs. The first four are also the phases of a sync, in order.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
pub enum HookType {
    PreSync,
    Sync,
    PostSync,
    SyncFail,
    PreDelete,
    PostDelete,
    #[serde(other)]
    Skip,
}
