//! What the revision means for one application or set.

use std::collections::BTreeMap;

use argosy_model::application::AppKey;
use serde_json::Value;

use super::fold::Edit;
use super::report::AppChange;

#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Subject {
    Set(AppKey),
    Application(AppKey),
}

/// An Application or a set, at the base and at the revision.
#[derive(Clone, PartialEq)]
pub(super) struct Versions {
    pub(super) objects: [Option<Value>; 2],
    /// They are a parent's manifests, whose diff is shown as the parent's.
    pub(super) are_manifests: bool,
}

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Tone {
    Failure,
    Unknown,
    Note,
}

#[derive(Default)]
pub(super) struct Outcome {
    /// The selector chooses it.
    pub(super) is_chosen: bool,
    pub(super) is_examined: bool,
    pub(super) change: Option<AppChange>,
    pub(super) edits: Vec<Edit>,
    pub(super) remarks: Vec<(Tone, String)>,
    /// The Applications and sets that it makes, where they differ from the live ones.
    pub(super) offspring: BTreeMap<Subject, Versions>,
}

impl Outcome {
    pub(super) fn note(&mut self, message: impl Into<String>) {
        self.remarks.push((Tone::Note, message.into()));
    }

    pub(super) fn fail(&mut self, also_at_base: bool, message: String) {
        self.remarks.push((if also_at_base { Tone::Unknown } else { Tone::Failure }, message));
    }
}
