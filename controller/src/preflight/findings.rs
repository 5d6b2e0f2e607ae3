//! What a preflight has found, with equal findings gathered.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Preflight {
    /// How many of each were checked.
    pub applications: usize,
    pub application_sets: usize,
    pub clusters: usize,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub topic: Topic,
    pub message: String,
    /// What to do.
    pub advice: String,
    pub cases: Vec<Case>,
}

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Topic {
    /// Argosy would do this as soon as it took over.
    Write,
    Disagreement,
    Unsupported,
    CannotTell,
    /// No obstacle to moving over.
    Note,
}

#[derive(Clone, Debug, Default, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub struct Case {
    /// An application's name, or another object's kind and name.
    pub subject: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cluster: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<String>,
}

/// One finding about one subject. Its message and advice name neither the subject nor its objects, so that it folds.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Found {
    pub(super) topic: Topic,
    pub(super) message: String,
    advice: String,
    pub(super) case: Case,
}

impl Topic {
    pub(super) fn found(self, message: impl Into<String>, advice: impl Into<String>) -> Found {
        Found { topic: self, message: message.into(), advice: advice.into(), case: Case::default() }
    }
}

impl Found {
    pub(super) fn about(mut self, subject: impl Into<String>) -> Self {
        self.case.subject = subject.into();
        self
    }

    pub(super) fn detail(self, detail: impl Into<String>) -> Self {
        self.details([detail.into()])
    }

    pub(super) fn details(mut self, details: impl IntoIterator<Item = String>) -> Self {
        self.case.details.extend(details);
        self
    }

    pub(super) fn if_detailed(self) -> Option<Self> {
        (!self.case.details.is_empty()).then_some(self)
    }
}

pub(super) fn fold(all: Vec<Found>) -> Vec<Finding> {
    let mut folded = BTreeMap::<_, BTreeSet<_>>::new();
    for Found { topic, message, advice, case } in all {
        folded.entry((topic, message, advice)).or_default().extend((case != Case::default()).then_some(case));
    }
    let finding = |((topic, message, advice), cases)| Finding { topic, message, advice, cases: Vec::from_iter(cases) };
    folded.into_iter().map(finding).collect()
}
