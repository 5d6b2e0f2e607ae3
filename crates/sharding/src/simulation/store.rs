//! The control cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Assignment, Holder, Lease, LeaseName, Reply, Request, Stored};

/// What a watch delivers.
#[derive(Clone, Debug)]
pub(super) enum Change {
    Lease(LeaseName, Option<Stored<Lease>>),
    Assignment(Option<Stored<Arc<Assignment>>>),
}

#[derive(Default)]
pub(super) struct Store {
    revision: u64,
    pub leases: BTreeMap<LeaseName, Stored<Lease>>,
    pub assignment: Option<Stored<Arc<Assignment>>>,
}

impl Store {
    pub(super) fn serve(&mut self, request: &Request) -> (Reply, Option<Change>) {
        self.revision += 1;
        let next = self.revision.to_string();
        let current = match request.lease() {
            Some(name) => self.leases.get(name).map(|stored| &stored.version),
            None => self.assignment.as_ref().map(|stored| &stored.version),
        };
        match request {
            Request::ReadLease { name } => (Reply::Lease(self.leases.get(name).cloned()), None),
            Request::ReadAssignment => (Reply::Assignment(self.assignment.clone()), None),
            Request::WriteLease { name, version, lease } if version.as_ref() == current => {
                let stored = Stored { version: next, value: lease.clone() };
                self.leases.insert(name.clone(), stored.clone());
                (Reply::Lease(Some(stored.clone())), Some(Change::Lease(name.clone(), Some(stored))))
            }
            Request::DeleteLease { name, version } if Some(version) == current => {
                self.leases.remove(name);
                (Reply::Lease(None), Some(Change::Lease(name.clone(), None)))
            }
            Request::WriteAssignment { version, assignment } if version.as_ref() == current => {
                self.assignment = Some(Stored { version: next, value: assignment.clone() });
                (Reply::Assignment(self.assignment.clone()), Some(Change::Assignment(self.assignment.clone())))
            }
            _ => (Reply::Conflict, None),
        }
    }

    pub(super) fn list(&self) -> Vec<Change> {
        let leases = self.leases.iter().map(|(name, stored)| Change::Lease(name.clone(), Some(stored.clone())));
        leases.chain([Change::Assignment(self.assignment.clone())]).collect()
    }

    pub(super) fn holder(&self, name: &LeaseName) -> Option<&Holder> {
        self.leases.get(name)?.value.holder.as_ref()
    }
}
