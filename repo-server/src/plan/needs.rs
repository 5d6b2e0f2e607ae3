//! What a plan needs from other places. Planning notes them and is run again once they are there.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::failure::Result;
use crate::sidecars::Sidecar;
use crate::tree::Snapshot;

/// No `Debug`: a URL may hold a password.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Need {
    /// `repository` is as a dependency spells it, and `version` may be a range.
    Chart {
        repository: String,
        name: String,
        version: String,
        pass_credentials: bool,
    },
    File {
        url: String,
    },
    /// A git repository that a kustomization refers to.
    Base {
        url: String,
        revision: String,
    },
}

#[derive(Clone, Default)]
pub(crate) struct Supplies {
    pub(crate) fetched: HashMap<Need, Result<Snapshot>>,
    /// By plugin: whether its discovery command claims the source.
    pub(crate) claims: HashMap<String, bool>,
    /// By name. `None` until a plan has asked for an introduction.
    pub(crate) sidecars: BTreeMap<String, Option<Arc<Sidecar>>>,
}
