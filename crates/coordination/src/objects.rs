//! Leases and the assignment as Kubernetes objects.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use argosy_sharding::{Assignment, FormatError, Holder, Lease, LeaseName, ShardId, Stored};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

pub(crate) const ASSIGNMENT: &str = "argosy-assignment";
const ASSIGNMENT_KEY: &str = "assignment.json";

/// Its value is the version of the Lease's annotations.
pub(crate) const LEASE_LABEL: &str = "argosy/lease";
const SHARD: &str = "argosy/shard-id";
const ADDRESS: &str = "argosy/address";
const ACKNOWLEDGED: &str = "argosy/acknowledged-epoch";

#[derive(Deserialize)]
struct Object {
    metadata: Metadata,
    #[serde(default)]
    spec: LeaseSpec,
    #[serde(default)]
    data: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: String,
    resource_version: String,
    #[serde(default)]
    annotations: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LeaseSpec {
    holder_identity: String,
    lease_duration_seconds: u64,
}

/// Serves to create, and as a merge patch. The time makes each renewal a change; nothing reads it.
pub(crate) fn encode_lease(name: &LeaseName, version: Option<&str>, lease: &Lease, time: Timestamp) -> String {
    let mut annotations = json!({ADDRESS: lease.address});
    if let LeaseName::Shard(id) = name {
        annotations[SHARD] = id.as_str().into();
        annotations[ACKNOWLEDGED] = lease.acknowledged.to_string().into();
    }
    json!({
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {
            "name": name.object_name(),
            "resourceVersion": version,
            "labels": {LEASE_LABEL: "v1"},
            "annotations": annotations,
        },
        "spec": {
            "holderIdentity": lease.holder.as_ref().map(Holder::to_string),
            "leaseDurationSeconds": lease.duration.as_secs(),
            "renewTime": format!("{time:.6}"),
        },
    })
    .to_string()
}

/// The name is None for a Lease that only looks like one of ours, such as a copy.
pub(crate) fn decode_lease(json: &[u8]) -> Result<(Option<LeaseName>, Stored<Lease>), FormatError> {
    let Object { metadata: Metadata { name, resource_version, mut annotations }, spec, .. } =
        serde_json::from_slice(json)?;
    let claimed = annotations.get(SHARD).map_or(LeaseName::Leader, |id| LeaseName::Shard(ShardId::new(id)));
    // A holder that we cannot read is waited out like any other.
    let holder = Some(spec.holder_identity).filter(|text| !text.is_empty());
    let lease = Lease {
        holder: holder.map(|text| text.parse().unwrap_or_else(|_| Holder { id: ShardId::new(&text), incarnation: 0 })),
        address: annotations.remove(ADDRESS).unwrap_or_default(),
        duration: Duration::from_secs(spec.lease_duration_seconds),
        acknowledged: annotations.get(ACKNOWLEDGED).and_then(|epoch| epoch.parse().ok()).unwrap_or(0),
    };
    Ok(((claimed.object_name() == name).then_some(claimed), Stored { version: resource_version, value: lease }))
}

/// Serves to create, and as a merge patch.
pub(crate) fn encode_assignment(version: Option<&str>, assignment: &Assignment) -> String {
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": ASSIGNMENT, "resourceVersion": version},
        "data": {ASSIGNMENT_KEY: assignment.encode()},
    })
    .to_string()
}

pub(crate) fn decode_assignment(json: &[u8]) -> Result<Stored<Arc<Assignment>>, FormatError> {
    let Object { metadata, data, .. } = serde_json::from_slice(json)?;
    let assignment = Assignment::decode(data.get(ASSIGNMENT_KEY).map_or("", String::as_str))?;
    Ok(Stored { version: metadata.resource_version, value: Arc::new(assignment) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lease(id: &str) -> Lease {
        let holder = Some(Holder { id: ShardId::new(id), incarnation: 3 });
        Lease { holder, address: "10.0.0.1:7430".to_owned(), duration: Duration::from_secs(14), acknowledged: 7 }
    }

    #[test]
    fn a_shard_is_known_by_its_id_as_given() {
        let id = "Zone \"B\"/é";
        let name = LeaseName::Shard(ShardId::new(id));
        let json = encode_lease(&name, Some("12"), &lease(id), Timestamp::UNIX_EPOCH);
        assert!(json.contains(r#""1970-01-01T00:00:00.000000Z""#), "the server insists on six digits");
        let stored = Stored { version: "12".to_owned(), value: lease(id) };
        assert_eq!(decode_lease(json.as_bytes()).unwrap(), (Some(name), stored));
    }

    #[test]
    fn a_copy_is_nobodys_and_a_strange_holder_still_holds() {
        let name = LeaseName::Shard(ShardId::new("a"));
        let json = encode_lease(&name, Some("1"), &lease("a"), Timestamp::UNIX_EPOCH);
        let json = json.replace(&name.object_name(), "copy").replace("a/0000000000000003", "someone");
        let (name, stored) = decode_lease(json.as_bytes()).unwrap();
        assert_eq!((name, stored.value.holder.is_some()), (None, true));
    }
}
