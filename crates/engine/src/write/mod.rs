//! Changes to single objects, as values.

mod field_set;
pub mod hand_back;
pub mod ownership;
pub mod repair;
pub mod secrecy;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use argosy_model::application::Spec;
use argosy_model::resource::ResourceKey;
use serde_json::{Value, json};

use crate::desired::Manifest;
use crate::fields::items;
use crate::json::map_mut;
use crate::kinds::runs_to_completion;
use crate::live::Live;
use crate::options::{Options, Propagation};

/// Keeps a hook whose controller clears it away until its result has been stored.
pub(crate) const HOOK_FINALIZER: &str = "argocd.argoproj.io/hook-finalizer";
/// On a hook: `v1:` and the run that made it, so that another shard adopts it instead of running it again.
pub(crate) const RUN_ANNOTATION: &str = "argosy/run";

#[derive(Clone, Debug)]
pub enum Action {
    Write(Write),
    Delete(Target, Propagation),
    /// Takes the hook finalizer off.
    Release(Target),
}

impl Action {
    pub fn key(&self) -> &ResourceKey {
        match self {
            Self::Write(write) => &write.manifest.key,
            Self::Delete(target, _) | Self::Release(target) => &target.key,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Write {
    pub manifest: Arc<Manifest>,
    pub options: Options,
    pub live: Option<Arc<Live>>,
    pub(crate) run: Option<String>,
}

impl Write {
    /// An apply that shows what a sync would do, for a comparison.
    pub fn probe(manifest: Arc<Manifest>, live: Option<Arc<Live>>) -> Self {
        let mut options = Options { respect_ignored: Some(true), replace: None, ..manifest.options() };
        // Argo CD's client-side apply let the server drop unknown fields, and the result is in sync.
        if live.as_ref().is_some_and(|live| live.needs_migration) {
            options.validate = Some(false);
        }
        Self { manifest, options, live, run: None }
    }

    /// Whether the live object is first overwritten whole.
    pub fn replaces(&self) -> bool {
        self.options.replace == Some(true) && self.live.is_some()
    }

    /// Whether an object that refuses the change may be deleted and made anew.
    pub fn may_recreate(&self) -> bool {
        may_recreate(&self.manifest.key, self.options) || self.manifest.is_hook()
    }

    /// Whether [`body`](Self::body) wants the live object.
    pub fn keeps_live_values(&self) -> bool {
        self.options.respects_ignored() && self.live.is_some() && !self.manifest.ignored.is_empty()
    }

    pub fn body(&self, live: Option<&Value>) -> Result<Value, String> {
        let mut body = self.manifest.body();
        if let Some(live) = live.filter(|_| self.keeps_live_values()) {
            self.manifest.ignored.keep_live(&mut body, live)?;
            self.manifest.finish(&mut body);
            // The copied values must not overwrite newer ones.
            body["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
        }
        if let (Some(run), Some(metadata)) = (&self.run, body["metadata"].as_object_mut()) {
            map_mut(metadata, "annotations").insert(RUN_ANNOTATION.into(), run.as_str().into());
            if runs_to_completion(&self.manifest.key) {
                let mut finalizers = other_finalizers(metadata.get("finalizers").unwrap_or(&Value::Null));
                finalizers.push(HOOK_FINALIZER.into());
                metadata.insert("finalizers".into(), finalizers.into());
            }
        }
        Ok(body)
    }
}

/// A binding holds no data, and there is no other way to change its role.
pub(crate) fn may_recreate(key: &ResourceKey, options: Options) -> bool {
    options.force.unwrap_or(key.group == "rbac.authorization.k8s.io" && key.kind.ends_with("RoleBinding"))
}

/// A live object. Whatever is done to it holds only for its UID.
#[derive(Clone, Debug)]
pub struct Target {
    pub key: ResourceKey,
    pub version: String,
    pub live: Arc<Live>,
}

impl Target {
    /// The next thing to do for this object to go, or `None` if it is on its way.
    pub(crate) fn removal(self, propagation: Propagation) -> Option<Action> {
        match (self.live.terminating, self.live.held_for_result) {
            (false, _) => Some(Action::Delete(self, propagation)),
            (true, true) => Some(Action::Release(self)),
            (true, false) => None,
        }
    }
}

/// The merge patch for [`Action::Release`].
pub fn release(live: &Value) -> Value {
    let metadata = &live["metadata"];
    let finalizers = other_finalizers(&metadata["finalizers"]);
    json!({"metadata": {"resourceVersion": metadata["resourceVersion"], "finalizers": finalizers}})
}

fn other_finalizers(finalizers: &Value) -> Vec<Value> {
    items(finalizers).iter().filter(|name| *name != HOOK_FINALIZER).cloned().collect()
}

/// The destination namespace as `CreateNamespace` applies it. It is not marked, and so never pruned.
pub fn namespace(spec: &Spec) -> Value {
    let mut metadata = json!(spec.sync_policy.managed_namespace_metadata.clone().unwrap_or_default());
    metadata["name"] = spec.destination.namespace.as_str().into();
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
}
