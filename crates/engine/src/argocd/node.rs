//! What the resource tree shows of one object: Argo CD's `ResourceNode`.

use std::collections::BTreeMap;

use argosy_model::resource::{GroupKind, ResourceKey, split_api_version};
use argosy_model::status::{Health, HealthCode, ResourceStatus};
use serde::Serialize;
use serde_json::Value;

use super::network::{self, Networking};
use super::pod::{self, Tenant};
use crate::fields::{items, text};
use crate::json::fields;
use crate::kinds::is_built_in;
use crate::live::Lens;
use crate::orphans::Root;
use crate::summary;
use crate::tracking::Header;

const REVISIONS: [&str; 2] = ["deployment.kubernetes.io/revision", "rollout.argoproj.io/revision"];
const MANAGED_BY_URL: &str = "argocd.argoproj.io/managed-by-url";

#[derive(Clone, Debug, Default, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub(super) struct Reference {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) group: String,
    pub(super) kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) namespace: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) uid: String,
}

impl Reference {
    pub(super) fn new(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        let (group, version) = split_api_version(api_version);
        let [group, version, kind, namespace, name] = [group, version, kind, namespace, name].map(str::to_owned);
        Self { group, version, kind, namespace, name, uid: String::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(super) struct Info {
    name: String,
    value: String,
}

pub(super) fn info(name: &str, value: impl ToString) -> Info {
    Info { name: name.to_owned(), value: value.to_string() }
}

/// It holds nothing of a Secret's or a ConfigMap's data.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    #[serde(flatten)]
    pub(super) reference: Reference,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) parent_refs: Vec<Reference>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) info: Vec<Info>,
    #[serde(skip_serializing_if = "Option::is_none")]
    networking_info: Option<Box<Networking>>,
    #[serde(skip_serializing_if = "String::is_empty")]
    resource_version: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    images: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    health: Option<Health>,
    #[serde(skip_serializing_if = "String::is_empty")]
    created_at: String,
    #[serde(skip)]
    pub(super) labels: BTreeMap<String, String>,
    /// For a StatefulSet, how the names of its claims begin.
    #[serde(skip)]
    pub(super) claim_prefixes: Vec<String>,
    #[serde(skip)]
    pub(super) tenant: Option<Tenant>,
    #[serde(skip)]
    pub(super) root: Option<Root>,
}

impl Node {
    /// For an object that is only in git.
    pub fn missing(status: &ResourceStatus) -> Self {
        let ResourceStatus { group, version, kind, namespace, name, .. } = status.clone();
        Self {
            reference: Reference { group, version, kind, namespace, name, uid: String::new() },
            health: Some(Health { status: HealthCode::Missing, message: String::new() }),
            ..Self::default()
        }
    }

    /// From an object's metadata alone.
    pub fn outline(lens: &Lens, kind: &GroupKind, version: &str, header: &Header, object: &Value) -> Self {
        let metadata = &object["metadata"];
        let revision = REVISIONS.iter().find_map(|name| text(&metadata["annotations"][name]).parse().ok());
        let revision = revision.or(object["revision"].as_i64()).filter(|revision| *revision > 0);
        Self {
            reference: Reference {
                group: kind.group.clone(),
                uid: header.uid.clone(),
                ..Reference::new(version, &kind.kind, &header.namespace, &header.name)
            },
            parent_refs: parents(kind, header, metadata),
            info: revision.map(|revision| info("Revision", format!("Rev:{revision}"))).into_iter().collect(),
            resource_version: header.resource_version.clone(),
            created_at: text(&metadata["creationTimestamp"]).to_owned(),
            labels: strings(&metadata["labels"]),
            root: Root::of(kind, header, &lens.tracking),
            ..Self::default()
        }
    }

    pub fn of(lens: &Lens, kind: &GroupKind, version: &str, header: &Header, object: &Value) -> Self {
        let mut node = Self::outline(lens, kind, version, header, object);
        let summary = summary::of(&kind.group, &kind.kind, object);
        node.health = lens.health(kind, Some(version), object);
        node.networking_info = network::describe(kind, object, summary.external_urls).map(Box::new);
        match (kind.group.as_str(), kind.kind.as_str()) {
            ("", "Pod") => {
                node.info.extend(pod::describe(object));
                (node.images, node.tenant) = (summary.images, Some(Tenant::of(object)));
            }
            ("apps", "StatefulSet") => {
                let templates = items(&object["spec"]["volumeClaimTemplates"]).iter();
                node.claim_prefixes = templates
                    .map(|template| format!("{}-{}", text(&template["metadata"]["name"]), header.name))
                    .collect();
            }
            ("argoproj.io", "Application") => {
                let url = object["metadata"]["annotations"][MANAGED_BY_URL]
                    .as_str()
                    .filter(|url| summary::is_web_address(url));
                node.info.extend(url.map(|url| info("managed-by-url", url)));
            }
            _ => {}
        }
        node
    }

    pub fn key(&self) -> ResourceKey {
        let Reference { group, kind, namespace, name, .. } = &self.reference;
        ResourceKey::new(group, kind, namespace, name)
    }

    /// Empty for an object that is missing.
    pub fn uid(&self) -> &str {
        &self.reference.uid
    }

    /// Whether its controller may make objects of any kind.
    pub fn is_custom(&self) -> bool {
        !is_built_in(&self.reference.group) && !self.uid().is_empty() && !self.key().is("argoproj.io", "Application")
    }

    /// The machine that a Pod runs on.
    pub fn host(&self) -> Option<&str> {
        self.tenant.as_ref().map(|tenant| tenant.host.as_str()).filter(|host| !host.is_empty())
    }
}

pub(super) fn strings(map: &Value) -> BTreeMap<String, String> {
    fields(map).map(|(name, value)| (name.clone(), text(value).to_owned())).collect()
}

/// Its owners, and for some kinds a parent that `ownerReferences` leaves out.
fn parents(kind: &GroupKind, header: &Header, metadata: &Value) -> Vec<Reference> {
    let parent = |api_version, kind, name, uid: &str| Reference {
        uid: uid.to_owned(),
        ..Reference::new(api_version, kind, &header.namespace, name)
    };
    let mut parents: Vec<_> = items(&metadata["ownerReferences"])
        .iter()
        .map(|owner| {
            parent(text(&owner["apiVersion"]), text(&owner["kind"]), text(&owner["name"]), text(&owner["uid"]))
        })
        .collect();
    let annotation = |name: &str| metadata["annotations"][name].as_str();
    let implied = match (kind.group.as_str(), kind.kind.as_str()) {
        ("", "Endpoints") if parents.is_empty() => Some(parent("v1", "Service", &header.name, "")),
        ("", "Secret") => annotation("kubernetes.io/service-account.name")
            .zip(annotation("kubernetes.io/service-account.uid"))
            .map(|(name, uid)| parent("v1", "ServiceAccount", name, uid)),
        ("operators.coreos.com", "ClusterServiceVersion") => {
            annotation("olm.operatorGroup").map(|name| parent("operators.coreos.com/v1", "OperatorGroup", name, ""))
        }
        _ => None,
    };
    parents.extend(implied);
    parents
}
