//! An application's one pending refresh, with its causes.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};

use argosy_engine::diff::Drift;
use argosy_kubernetes::control::AppObject;
use argosy_model::resource::ResourceKey;
use parking_lot::Mutex;
use tokio::sync::Notify;

/// More causes would not make for another refresh, only for a longer explanation.
const MOST_CAUSES: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cause {
    /// This shard has just become the owner.
    Adopted,
    Spec,
    Requested,
    Operation,
    Deletion,
    /// Someone else wrote the status.
    Status,
    /// Argo CD's controller wrote to the Application.
    Rival,
    Commit(String),
    /// A commit that seems to have changed none of the inputs.
    CommitElsewhere(String),
    RepositoryFailed,
    RepositoryRecovered,
    Cluster,
    Settings,
    /// The address or the credentials in the cluster's Secret.
    Connection,
    Timer,
    /// Their number has changed, which needs no comparison.
    Orphans,
    Object(ResourceKey, ObjectChange),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ObjectChange {
    Created,
    Deleted,
    Fields(Option<Drift>),
    Health,
    /// The same health, in other words.
    HealthMessage,
    Progress,
}

impl Cause {
    /// For metrics, where values must be few.
    pub(crate) fn label(&self) -> &'static str {
        match self {
            Self::Adopted => "adopted",
            Self::Spec => "spec",
            Self::Requested => "requested",
            Self::Operation | Self::Object(_, ObjectChange::Progress) => "operation",
            Self::Deletion => "deletion",
            Self::Status | Self::Rival => "status",
            Self::Commit(_) | Self::CommitElsewhere(_) => "commit",
            Self::RepositoryFailed | Self::RepositoryRecovered => "repository",
            Self::Cluster => "cluster",
            Self::Settings | Self::Connection => "settings",
            Self::Timer => "timer",
            Self::Orphans => "orphans",
            Self::Object(_, ObjectChange::Health | ObjectChange::HealthMessage) => "health",
            Self::Object(..) => "object",
        }
    }

    pub(crate) fn object(&self) -> Option<&ResourceKey> {
        match self {
            Self::Object(key, _) => Some(key),
            _ => None,
        }
    }

    /// Adds this to `causes`, if it says something new. Each sort of cause always has room.
    pub(crate) fn join(self, causes: &mut Vec<Self>) {
        let same_sort = |other: &Self| match (&self, other) {
            (Self::Object(_, a), Self::Object(_, b)) => std::mem::discriminant(a) == std::mem::discriminant(b),
            (a, b) => std::mem::discriminant(a) == std::mem::discriminant(b),
        };
        if !causes.contains(&self) && (causes.len() < MOST_CAUSES || !causes.iter().any(same_sort)) {
            causes.push(self);
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Adopted => f.write_str("this shard took the application over"),
            Self::Spec => f.write_str("the spec or the metadata changed"),
            Self::Requested => f.write_str("a refresh was requested"),
            Self::Operation => f.write_str("an operation was requested or changed"),
            Self::Deletion => f.write_str("the application is being deleted"),
            Self::Status => f.write_str("someone else wrote the status"),
            Self::Rival => f.write_str("Argo CD's application controller wrote to it"),
            Self::Commit(revision) | Self::CommitElsewhere(revision) => write!(f, "the source moved to {revision}"),
            Self::RepositoryFailed => f.write_str("the repository failed"),
            Self::RepositoryRecovered => f.write_str("the repository recovered"),
            Self::Cluster => f.write_str("the cluster's connection or kinds changed"),
            Self::Settings => f.write_str("its project, cluster, credentials or settings changed"),
            Self::Orphans => f.write_str("the number of orphans changed"),
            Self::Connection => f.write_str("the cluster's Secret changed"),
            Self::Timer => f.write_str("a retry, back-off or window came due"),
            Self::Object(key, ObjectChange::Created) => write!(f, "{key} was created"),
            Self::Object(key, ObjectChange::Deleted) => write!(f, "{key} was deleted"),
            Self::Object(key, ObjectChange::Fields(Some(drift))) => write!(f, "{key} changed: {drift}"),
            Self::Object(key, ObjectChange::Fields(None)) => write!(f, "{key} changed"),
            Self::Object(key, ObjectChange::Health) => write!(f, "the health of {key} changed"),
            Self::Object(key, ObjectChange::HealthMessage) => write!(f, "the health message of {key} changed"),
            Self::Object(key, ObjectChange::Progress) => write!(f, "{key} made progress"),
        }
    }
}

#[derive(Default)]
pub(crate) struct Inbox {
    pending: Mutex<Pending>,
    arrived: Notify,
    /// An operation is running, for which even a small step of an object matters.
    attentive: AtomicBool,
}

#[derive(Default)]
struct Pending {
    causes: Vec<Cause>,
    /// The latest that the watch has shown of the Application. It may be our own write.
    application: Option<Box<AppObject>>,
}

impl Inbox {
    pub(crate) fn wake(&self, cause: Cause) {
        if !matches!(cause, Cause::Object(_, ObjectChange::Progress)) || self.is_attentive() {
            cause.join(&mut self.pending.lock().causes);
            self.arrived.notify_one();
        }
    }

    pub(crate) fn deliver(&self, application: AppObject) {
        self.pending.lock().application = Some(Box::new(application));
        self.arrived.notify_one();
    }

    pub(crate) fn take_causes(&self) -> Vec<Cause> {
        std::mem::take(&mut self.pending.lock().causes)
    }

    pub(crate) fn take_application(&self) -> Option<Box<AppObject>> {
        self.pending.lock().application.take()
    }

    /// For just before a look at the cluster, which will show all that they tell. So our own writes never wake us.
    pub(crate) fn forget_objects(&self) {
        self.pending.lock().causes.retain(|cause| !matches!(cause, Cause::Object(..)));
    }

    /// Completes when there is something to take.
    pub(crate) async fn filled(&self) {
        let is_empty = || {
            let pending = self.pending.lock();
            pending.causes.is_empty() && pending.application.is_none()
        };
        while is_empty() {
            self.arrived.notified().await;
        }
    }

    pub(crate) fn set_attentive(&self, attentive: bool) {
        self.attentive.store(attentive, Ordering::SeqCst);
    }

    pub(crate) fn is_attentive(&self) -> bool {
        self.attentive.load(Ordering::SeqCst)
    }
}
