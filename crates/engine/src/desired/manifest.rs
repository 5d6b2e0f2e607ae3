//! One object as git wants it.

use std::sync::Arc;

use argosy_model::resource::{GroupKind, ResourceKey};
use argosy_model::settings::Tracking;
use bytes::Bytes;
use serde_json::Value;

use super::normalize::normalize;
use crate::diff::Ignored;
use crate::digest::Digest;
use crate::directives::{Directives, Role};
use crate::json::map_mut;
use crate::options::Options;
use crate::tracking;

/// What all manifests of an application share.
#[derive(Debug)]
pub(crate) struct Setting {
    pub(crate) instance: String,
    pub(crate) namespace: String,
    pub(crate) tracking: Tracking,
    pub(crate) options: Options,
}

#[derive(Clone, Debug)]
pub struct Manifest {
    /// The name is empty for a hook with `generateName`, until a run gives it one.
    pub key: ResourceKey,
    pub version: String,
    /// Covers everything that a verdict on this manifest depends on, but for the live object.
    pub digest: Digest,
    /// Why the project does not permit this object.
    pub forbidden: Option<String>,
    pub(crate) generate_name: String,
    /// The kind that a CRD defines.
    pub(crate) defines: Option<GroupKind>,
    pub(crate) directives: Directives,
    pub(crate) ignored: Ignored,
    pub(crate) setting: Arc<Setting>,
    /// As rendered, and so shared with every application that has the same render.
    pub(super) json: Rendered,
}

/// Kept out of `Debug`, since it may be a Secret.
#[derive(Clone)]
pub(super) struct Rendered(pub(super) Bytes);

impl std::fmt::Debug for Rendered {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

impl Manifest {
    /// What is applied.
    pub fn body(&self) -> Value {
        let mut body = self.parse();
        self.finish(&mut body);
        body
    }

    /// The same without the marks that say whose it is.
    pub fn unmarked_body(&self) -> Value {
        let mut body = self.parse();
        normalize(&mut body, &self.key);
        body
    }

    pub(crate) fn parse(&self) -> Value {
        serde_json::from_slice(&self.json.0).expect("it was parsed when the manifest was made")
    }

    pub fn is_hook(&self) -> bool {
        self.directives.hook().is_some()
    }

    /// False for a hook that has no part in a sync or a deletion, such as a Helm test.
    pub fn can_run(&self) -> bool {
        self.directives.hook().is_some_and(|hook| !hook.types.is_empty())
    }

    /// Hooks and skipped objects have no sync status.
    pub(crate) fn is_compared(&self) -> bool {
        self.directives.role == Role::Resource
    }

    /// The object's options over those of the application's spec.
    pub fn options(&self) -> Options {
        self.directives.options.or(self.setting.options)
    }

    pub(crate) fn finish(&self, body: &mut Value) {
        normalize(body, &self.key);
        if let Some(object) = body.as_object_mut() {
            let Setting { instance, namespace, tracking, .. } = &*self.setting;
            tracking::stamp(map_mut(object, "metadata"), &self.key, instance, namespace, tracking);
        }
    }
}
