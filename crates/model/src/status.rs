//! An Application's `status`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::application::{Destination, IgnoreDifference};
use crate::empty::{none_if_empty, record};
use crate::operation::{Initiator, OperationState};
use crate::resource::ResourceKey;
use crate::source::{Source, one_or_many};

record! {
    pub struct Status {
        pub sync: Option<SyncStatus>,
        pub health: AppHealth,
        pub resources: Vec<ResourceStatus>,
        pub operation_state: Option<OperationState>,
        pub history: Vec<HistoryEntry>,
        pub conditions: Vec<Condition>,
        pub source_type: String,
        pub source_types: Vec<String>,
        pub summary: Summary,
        pub reconciled_at: Option<Timestamp>,
        pub controller_namespace: String,
        /// Empty when each resource's health is in `resources`.
        pub resource_health_source: String,
    }
}

impl Status {
    pub fn sync_code(&self) -> SyncCode {
        self.sync.as_ref().map_or(SyncCode::Unknown, |sync| sync.status)
    }

    pub fn health_code(&self) -> HealthCode {
        self.health.status.unwrap_or_default()
    }
}

record! {
    pub struct SyncStatus {
        pub compared_to: Option<ComparedTo>,
        pub revision: String,
        pub revisions: Vec<String>,
    }
    required {
        pub status: SyncCode,
    }
}

impl SyncStatus {
    pub fn all_revisions(&self) -> &[String] {
        one_or_many(Some(&self.revision).filter(|revision| !revision.is_empty()), &self.revisions)
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub enum SyncCode {
    Synced,
    OutOfSync,
    #[default]
    #[serde(other)]
    Unknown,
}

record! {
    pub struct ComparedTo {
        #[serde(deserialize_with = "none_if_empty")]
        pub source: Option<Source>,
        pub sources: Vec<Source>,
        pub ignore_differences: Vec<IgnoreDifference>,
    }
    required {
        pub destination: Destination,
    }
}

record! {
    pub struct AppHealth {
        pub status: Option<HealthCode>,
        pub last_transition_time: Option<Timestamp>,
    }
}

/// The health of one object.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(default)]
pub struct Health {
    pub status: HealthCode,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
}

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub enum HealthCode {
    Healthy,
    Suspended,
    Progressing,
    Missing,
    Degraded,
    #[default]
    #[serde(other)]
    Unknown,
}

record! {
    pub struct ResourceStatus {
        pub group: String,
        pub version: String,
        pub kind: String,
        pub namespace: String,
        pub name: String,
        pub status: Option<SyncCode>,
        pub health: Option<Health>,
        pub hook: bool,
        pub requires_pruning: bool,
        pub requires_deletion_confirmation: bool,
        pub sync_wave: i64,
    }
}

impl ResourceStatus {
    pub fn key(&self) -> ResourceKey {
        ResourceKey::new(&self.group, &self.kind, &self.namespace, &self.name)
    }
}

record! {
    pub struct HistoryEntry {
        pub revision: String,
        pub revisions: Vec<String>,
        #[serde(deserialize_with = "none_if_empty")]
        pub source: Option<Source>,
        pub sources: Vec<Source>,
        pub deploy_started_at: Option<Timestamp>,
        pub initiated_by: Initiator,
    }
    required {
        pub id: i64,
        pub deployed_at: Timestamp,
    }
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_transition_time: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Summary {
    #[serde(rename = "externalURLs", skip_serializing_if = "Vec::is_empty")]
    pub external_urls: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_app_of_apps: bool,
}
