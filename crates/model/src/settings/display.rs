//! What is shown of live objects, in diffs and in Argo CD's web UI.

use super::reader::{ARGOCD, CMD_PARAMS, Pass, unquoted};
use crate::scalar::comma_separated;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Display {
    /// Annotations of Secrets that are masked like their data.
    pub masked_annotations: Vec<String>,
    /// Labels that an object's tile shows.
    pub node_labels: Vec<String>,
    /// Labels that a machine's tile shows.
    pub host_labels: Vec<String>,
    /// Whether Argo CD's Redis entries are compressed.
    pub gzip: bool,
}

impl Display {
    pub(super) fn read(pass: &mut Pass) -> Self {
        let list = |key| comma_separated(unquoted(pass.text(ARGOCD, key).unwrap_or_default()));
        let compression = |text: &str| match unquoted(text) {
            "gzip" => Ok(true),
            "none" => Ok(false),
            other => Err(format!("{other:?} is neither gzip nor none")),
        };
        Self {
            masked_annotations: list("resource.sensitive.mask.annotations"),
            node_labels: list("resource.customLabels"),
            host_labels: list("application.allowedNodeLabels"),
            gzip: pass.value(CMD_PARAMS, "redis.compression", compression).unwrap_or(true),
        }
    }
}
