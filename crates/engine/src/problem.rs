//! What is wrong with an application, as its conditions tell it.

use std::fmt;

/// The condition types that Argosy sets and clears. Conditions of other types are left alone.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum ProblemKind {
    ComparisonError,
    CompetingControllerWarning,
    DeletionError,
    ExcludedResourceWarning,
    InvalidSpecError,
    OrphanedResourceWarning,
    RepeatedResourceWarning,
    SelfHealLoopWarning,
    SharedResourceWarning,
    SyncError,
    UnknownError,
    UnknownOptionWarning,
}

impl ProblemKind {
    const ALL: [Self; 12] = [
        Self::ComparisonError,
        Self::CompetingControllerWarning,
        Self::DeletionError,
        Self::ExcludedResourceWarning,
        Self::InvalidSpecError,
        Self::OrphanedResourceWarning,
        Self::RepeatedResourceWarning,
        Self::SelfHealLoopWarning,
        Self::SharedResourceWarning,
        Self::SyncError,
        Self::UnknownError,
        Self::UnknownOptionWarning,
    ];

    pub fn parse(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.to_string() == name)
    }

    /// Whether Argo CD lacks this type, and so would never clear it.
    pub fn is_argosys_own(self) -> bool {
        matches!(self, Self::CompetingControllerWarning | Self::SelfHealLoopWarning | Self::UnknownOptionWarning)
    }

    pub fn because(self, message: impl Into<String>) -> Problem {
        Problem { kind: self, message: message.into() }
    }
}

impl fmt::Display for ProblemKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Problem {
    pub kind: ProblemKind,
    pub message: String,
}

/// Cuts a message that is bound for `status`, where every byte counts against etcd's limit.
pub(crate) fn clipped(message: &str, bytes: usize) -> String {
    if message.len() <= bytes {
        message.to_owned()
    } else {
        format!("{}…", &message[..message.floor_char_boundary(bytes)])
    }
}

/// The first few of many, and how many more there are.
pub(crate) fn some_of<T: fmt::Display>(all: impl IntoIterator<Item = T>, separator: &str) -> String {
    let mut all = all.into_iter();
    let shown: Vec<_> = all.by_ref().take(5).map(|each| each.to_string()).collect();
    match all.count() {
        0 => shown.join(separator),
        more => format!("{} and {more} more", shown.join(separator)),
    }
}
