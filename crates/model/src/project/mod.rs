//! The AppProject resource.

mod catalog;

use std::collections::BTreeMap;

pub use catalog::{ProjectError, Projects};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::application::{Destination, Metadata};
use crate::empty::drop_nulls;

/// Holds nothing that changes with every write, so that two reads of the same rules are equal.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Project {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub finalizers: Vec<String>,
    pub deletion_timestamp: Option<Timestamp>,
    pub spec: ProjectSpec,
    /// Why the spec could not be read. It is then empty, and [`Projects::get`] refuses the project.
    pub malformed: Option<String>,
}

/// Roles are left out: they concern Argo CD's API server alone.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct ProjectSpec {
    pub source_repos: Vec<String>,
    pub source_namespaces: Vec<String>,
    pub destinations: Vec<Destination>,
    pub permit_only_project_scoped_clusters: bool,
    pub cluster_resource_whitelist: Vec<ResourcePattern>,
    pub cluster_resource_blacklist: Vec<ResourcePattern>,
    /// Absent permits every kind; an empty list permits none.
    pub namespace_resource_whitelist: Option<Vec<ResourcePattern>>,
    pub namespace_resource_blacklist: Vec<ResourcePattern>,
    pub sync_windows: Vec<SyncWindow>,
    pub destination_service_accounts: Vec<DestinationServiceAccount>,
    pub orphaned_resources: Option<OrphanedResources>,
    pub signature_keys: Vec<Value>,
    pub source_integrity: Option<Value>,
}

/// An empty `name` matches any.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(default)]
pub struct ResourcePattern {
    pub group: String,
    pub kind: String,
    pub name: String,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(default, rename_all = "camelCase")]
pub struct SyncWindow {
    /// `allow` or `deny`.
    pub kind: String,
    pub schedule: String,
    pub duration: String,
    pub time_zone: String,
    pub applications: Vec<String>,
    pub namespaces: Vec<String>,
    pub clusters: Vec<String>,
    /// Whether all of the three lists that are given must match, and not just one.
    pub and_operator: bool,
    pub manual_sync: bool,
    /// Whether a sync that began while it was allowed may finish.
    pub sync_overrun: bool,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(default, rename_all = "camelCase")]
pub struct DestinationServiceAccount {
    pub server: String,
    pub namespace: String,
    /// `name` or `namespace:name`.
    pub default_service_account: String,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(default)]
pub struct OrphanedResources {
    pub warn: bool,
    pub ignore: Vec<ResourcePattern>,
}

impl Project {
    /// Fails only on bad metadata, so that a bad spec can be reported on the project's applications.
    pub fn parse(json: &[u8]) -> Result<Self, serde_json::Error> {
        let mut object: Value = serde_json::from_slice(json)?;
        drop_nulls(&mut object);
        let Metadata { name, labels, finalizers, deletion_timestamp, .. } = Metadata::deserialize(&object["metadata"])?;
        let (spec, malformed) = match serde_path_to_error::deserialize::<_, Option<_>>(&object["spec"]) {
            Ok(spec) => (spec.unwrap_or_default(), None),
            Err(error) => {
                (ProjectSpec::default(), Some(format!("spec.{} has a value of the wrong type", error.path())))
            }
        };
        Ok(Self { name, labels, finalizers, deletion_timestamp, spec, malformed })
    }
}
