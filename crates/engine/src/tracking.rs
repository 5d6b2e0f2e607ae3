//! Which application an object belongs to.

use std::collections::BTreeMap;

use argosy_model::resource::{GroupKind, ResourceKey};
use argosy_model::settings::{Tracking, TrackingMethod};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use crate::directives::HOOK_ANNOTATIONS;
use crate::json::map_mut;

pub const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
pub(crate) const INSTALLATION_ID: &str = "argocd.argoproj.io/installation-id";
const LABEL_LENGTH: usize = 63;

/// The little that is decoded of every object of a watched kind.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Header {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    generate_name: String,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    owner_references: Vec<IgnoredAny>,
}

impl Header {
    pub fn parse(json: &[u8]) -> Result<Self, serde_json::Error> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Header,
        }
        serde_json::from_slice::<Object>(json).map(|object| object.metadata)
    }

    pub(crate) fn has_owner(&self) -> bool {
        !self.owner_references.is_empty()
    }

    pub(crate) fn has_annotation(&self, name: &str) -> bool {
        self.annotations.contains_key(name)
    }

    /// The application that the object names. A tracking id counts only if it also names this very object:
    /// controllers copy annotations to what they make.
    pub(crate) fn owner(&self, kind: &GroupKind, tracking: &Tracking) -> Option<&str> {
        if tracking.method == TrackingMethod::Label {
            return self.labels.get(&tracking.instance_label_key).map(String::as_str);
        }
        if self.annotations.get(INSTALLATION_ID).map_or("", String::as_str) != tracking.installation_id {
            return None;
        }
        let (instance, rest) = self.annotations.get(TRACKING_ID)?.split_once(':')?;
        let (group_kind, rest) = rest.split_once(':')?;
        let (namespace, name) = rest.split_once('/')?;
        // Argo CD marks a hook before it gives it a generated name.
        let is_generated_hook = || {
            !self.generate_name.is_empty() && HOOK_ANNOTATIONS.iter().any(|annotation| self.has_annotation(annotation))
        };
        let names_itself = group_kind.split_once('/') == Some((&kind.group, &kind.kind))
            && (name == self.name || name.is_empty() && is_generated_hook())
            && (self.namespace.is_empty() || namespace == self.namespace);
        names_itself.then_some(instance)
    }

    /// An object with an owner of its own is the garbage collector's business.
    pub(crate) fn claimant(&self, kind: &GroupKind, tracking: &Tracking) -> Option<&str> {
        self.owner(kind, tracking).filter(|_| !self.has_owner())
    }
}

/// Marks a manifest as `instance`'s. The id of a cluster-scoped object carries the destination's namespace.
pub(crate) fn stamp(
    metadata: &mut Map<String, Value>,
    key: &ResourceKey,
    instance: &str,
    destination_namespace: &str,
    tracking: &Tracking,
) {
    if tracking.method != TrackingMethod::Label {
        let namespace = if key.namespace.is_empty() { destination_namespace } else { &key.namespace };
        let annotations = map_mut(metadata, "annotations");
        let id = format!("{instance}:{}/{}:{namespace}/{}", key.group, key.kind, key.name);
        annotations.insert(TRACKING_ID.into(), id.into());
        match tracking.installation_id.as_str() {
            "" => annotations.remove(INSTALLATION_ID),
            id => annotations.insert(INSTALLATION_ID.into(), id.into()),
        };
    }
    let label = match tracking.method {
        TrackingMethod::Annotation => return,
        TrackingMethod::Label => instance,
        TrackingMethod::AnnotationAndLabel => instance[..instance.floor_char_boundary(LABEL_LENGTH)]
            .trim_end_matches(|c: char| !c.is_ascii_alphanumeric()),
    };
    map_mut(metadata, "labels").insert(tracking.instance_label_key.clone(), label.into());
}

#[cfg(test)]
mod tests {
    use argosy_model::settings::Settings;
    use serde_json::json;

    use super::*;

    fn claimant(metadata: Value, tracking: &Tracking) -> Option<String> {
        let header = Header::deserialize(metadata).unwrap();
        header.claimant(&GroupKind::new("apps", "Deployment"), tracking).map(str::to_owned)
    }

    #[test]
    fn only_an_id_that_names_its_own_object_counts() {
        let tracking = Settings::default().tracking;
        for (namespace, id, expected) in [
            ("n", "shop:apps/Deployment:n/web:1", Some("shop")),
            ("", "shop:apps/Deployment:any/web:1", Some("shop")),
            ("n", "shop:apps/Deployment:other/web:1", None),
            ("n", "shop:apps/Deployment:n/copy", None),
            ("n", "shop:/Deployment:n/web:1", None),
            ("n", "shop:apps/Deployment:n/", None),
            ("n", "shop", None),
        ] {
            let metadata = json!({"name": "web:1", "namespace": namespace, "annotations": {TRACKING_ID: id}});
            assert_eq!(claimant(metadata, &tracking).as_deref(), expected, "{id}");
        }
    }

    #[test]
    fn a_stamp_is_recognised_by_its_own_installation_only() {
        let plain = Settings::default().tracking;
        let named = Tracking { installation_id: "blue".into(), ..plain.clone() };
        let labelled = Tracking { method: TrackingMethod::Label, ..plain.clone() };
        let all = [plain, named, labelled];
        for writer in &all {
            let mut metadata = json!({"name": "web", "namespace": "n"});
            let key = ResourceKey::new("apps", "Deployment", "n", "web");
            stamp(metadata.as_object_mut().unwrap(), &key, "shop", "n", writer);
            for reader in &all {
                assert_eq!(claimant(metadata.clone(), reader).is_some(), reader == writer);
            }
            metadata["ownerReferences"] = json!([{"uid": "1"}]);
            assert_eq!(claimant(metadata, writer), None);
        }
    }
}
