//! What a preview has found.

use argosy_engine::changes::Changes;
use serde::Serialize;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    /// As `HOST/PATH`, with no credentials.
    pub repository: String,
    pub base: Revision,
    pub revision: Revision,
    /// How many applications were rendered, changed or not.
    pub examined: usize,
    /// Those that would change or that failed.
    pub applications: Vec<AppChange>,
    /// The most widespread first.
    pub diffs: Vec<Diff>,
    /// What works at the base, or is new, and fails at the revision.
    pub failures: Vec<Remark>,
    /// What fails at the base too, so that nothing can be said about it.
    pub unknown: Vec<Remark>,
    pub notes: Vec<Remark>,
}

#[derive(Debug, Default, Serialize)]
pub struct Revision {
    pub name: String,
    pub commit: String,
}

#[derive(Debug, Serialize)]
pub struct AppChange {
    /// NAME, or NAMESPACE/NAME outside the control namespace.
    pub name: String,
    pub cluster: String,
    pub change: Change,
}

#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Change {
    Removed,
    Added,
    Changed,
    /// For applications only.
    Failed,
}

/// One change, with every object that gets it. The hunks are those of the first.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diff {
    pub kind: String,
    pub change: Change,
    pub objects: Vec<Place>,
    /// In some objects, the changed values hold their own name, or their application's, namespace's or cluster's.
    pub names_differ: bool,
    #[serde(flatten)]
    pub changes: Changes,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Place {
    pub application: String,
    pub cluster: String,
    pub namespace: String,
    pub name: String,
}

#[derive(Debug, Serialize)]
pub struct Remark {
    pub message: String,
    /// Applications, and sets as `ApplicationSet NAME`.
    pub subjects: Vec<String>,
}
