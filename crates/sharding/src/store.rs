//! What the state machines ask of the control cluster, and what it answers.

use std::sync::Arc;
use std::time::Duration;

use crate::assignment::Assignment;
use crate::identity::{Holder, ShardId};
use crate::timing::{ASSIGNMENT_TIMEOUT, LEASE_DURATION, LEASE_TIMEOUT};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LeaseName {
    Leader,
    Shard(ShardId),
}

impl LeaseName {
    pub fn object_name(&self) -> String {
        match self {
            Self::Leader => "argosy-coordinator".to_owned(),
            Self::Shard(id) => id.lease_name(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lease {
    /// None once it is released or taken away.
    pub holder: Option<Holder>,
    /// Where the holder serves gRPC.
    pub address: String,
    pub duration: Duration,
    /// Whoever holds or will hold this Lease acts on no assignment older than this epoch. Once true, it stays true, so
    /// a stale copy is as good as a fresh one.
    pub acknowledged: u64,
}

impl Lease {
    pub(crate) fn vacant(acknowledged: u64) -> Self {
        Self { holder: None, address: String::new(), duration: LEASE_DURATION, acknowledged }
    }
}

/// A value with its `resourceVersion`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored<T> {
    pub version: String,
    pub value: T,
}

/// Every write is a compare-and-swap on `version`; with none, it creates.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    ReadLease { name: LeaseName },
    WriteLease { name: LeaseName, version: Option<String>, lease: Lease },
    DeleteLease { name: LeaseName, version: String },
    ReadAssignment,
    WriteAssignment { version: Option<String>, assignment: Arc<Assignment> },
}

impl Request {
    /// When the driver must answer [`Reply::Failed`].
    pub fn timeout(&self) -> Duration {
        if self.lease().is_some() { LEASE_TIMEOUT } else { ASSIGNMENT_TIMEOUT }
    }

    pub fn lease(&self) -> Option<&LeaseName> {
        match self {
            Self::ReadLease { name } | Self::WriteLease { name, .. } | Self::DeleteLease { name, .. } => Some(name),
            Self::ReadAssignment | Self::WriteAssignment { .. } => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    /// The object as it is after the request; None if there is none.
    Lease(Option<Stored<Lease>>),
    Assignment(Option<Stored<Arc<Assignment>>>),
    /// The object was not at the version given. Nothing was written.
    Conflict,
    /// A write may have happened, or may yet.
    Failed,
}
