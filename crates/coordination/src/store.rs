//! Sends the state machines' requests to the control cluster, and watches it for them.

use std::collections::BTreeSet;
use std::future::ready;
use std::sync::Arc;

use argosy_kubernetes::{Client, DeleteOptions, Error, ErrorKind, MirrorEvent, Resource, Selector, WriteOptions};
use argosy_sharding::{Assignment, FormatError, Lease, LeaseName, Reply, Request, Stored};
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use parking_lot::Mutex;

use crate::objects::{self, ASSIGNMENT, LEASE_LABEL};

const WRITE: WriteOptions = WriteOptions::new("argosy-sharding");

/// Leases that have appeared or changed, or, with None, are gone.
pub type LeaseChanges = Vec<(LeaseName, Option<Stored<Lease>>)>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Kubernetes(#[from] Error),
    #[error("the control cluster did not answer in time")]
    Timeout,
    #[error("a Lease cannot be used: {0}")]
    Lease(FormatError),
    #[error("the ConfigMap {ASSIGNMENT} cannot be used: {0}; delete it to have it rebuilt")]
    Assignment(FormatError),
}

/// The Leases and the assignment in one namespace.
#[derive(Debug)]
pub struct Store {
    client: Client,
    namespace: String,
    leases: Resource,
    config_maps: Resource,
    lease_trouble: Trouble,
    assignment_trouble: Trouble,
}

impl Store {
    /// Makes connections of its own, so that a renewal never queues behind other work.
    pub fn new(client: &Client, namespace: &str) -> Self {
        Self {
            client: client.separate(),
            namespace: namespace.to_owned(),
            leases: Resource::new("coordination.k8s.io", "v1", "Lease", "leases", true),
            config_maps: Resource::new("", "v1", "ConfigMap", "configmaps", true),
            lease_trouble: Trouble::default(),
            assignment_trouble: Trouble::default(),
        }
    }

    /// Returns the request too, since the state machines want it with its reply.
    pub async fn execute(&self, request: Request) -> (Request, Reply) {
        let outcome = self.send(&request).await;
        let trouble = if request.lease().is_some() { &self.lease_trouble } else { &self.assignment_trouble };
        match &outcome {
            Ok(_) => trouble.clear(),
            Err(error) => trouble.report("cannot use the Leases or the assignment", error),
        }
        (request, outcome.unwrap_or(Reply::Failed))
    }

    /// The Lease as it is now, past any cache.
    pub async fn read_lease(&self, name: LeaseName) -> Result<Option<Lease>, StoreError> {
        match self.send(&Request::ReadLease { name }).await? {
            Reply::Lease(Some(stored)) => Ok(Some(stored.value)),
            _ => Ok(None),
        }
    }

    /// The first item comes when all have been listed, even if there is none.
    pub fn watch_leases(&self) -> BoxStream<'static, LeaseChanges> {
        self.mirror_leases(Selector::labels(LEASE_LABEL))
    }

    pub fn watch_leader(&self) -> BoxStream<'static, Option<Lease>> {
        let changes = self.mirror_leases(named(&LeaseName::Leader.object_name()));
        changes.map(|mut changes| changes.pop().and_then(|(_, stored)| Some(stored?.value))).boxed()
    }

    pub fn watch_assignment(&self) -> BoxStream<'static, Option<Stored<Arc<Assignment>>>> {
        let trouble = Trouble::default();
        let mut listed = None;
        let mut interpret = move |event| {
            let json = match event {
                MirrorEvent::Listed(json) => return listed.replace(json).and(None),
                MirrorEvent::Listing => return listed.take().and(None),
                MirrorEvent::Failed(error) => return trouble.skip("cannot watch the assignment", &error.into()),
                MirrorEvent::ListDone => listed.take(),
                MirrorEvent::Applied(json) => Some(json).inspect(|_| trouble.clear()),
                MirrorEvent::Deleted(_) => None,
            };
            match json.map(|json| objects::decode_assignment(&json)).transpose() {
                Ok(stored) => Some(stored),
                Err(error) => trouble.skip("cannot follow the assignment", &StoreError::Assignment(error)),
            }
        };
        let events = self.client.mirror(&self.config_maps, Some(&self.namespace), named(ASSIGNMENT));
        events.filter_map(move |event| ready(interpret(event))).boxed()
    }

    fn mirror_leases(&self, selector: Selector) -> BoxStream<'static, LeaseChanges> {
        let trouble = Trouble::default();
        let (mut known, mut listed) = (BTreeSet::new(), LeaseChanges::new());
        let decode = |json: &[u8]| objects::decode_lease(json).ok().and_then(|(name, stored)| Some((name?, stored)));
        let mut interpret = move |event| {
            match event {
                MirrorEvent::Listing => listed.clear(),
                MirrorEvent::Listed(json) => listed.extend(decode(&json).map(|(name, stored)| (name, Some(stored)))),
                MirrorEvent::Failed(error) => trouble.report("cannot watch the Leases", &error.into()),
                MirrorEvent::ListDone => {
                    let before = std::mem::replace(&mut known, listed.iter().map(|(name, _)| name.clone()).collect());
                    listed.extend(before.difference(&known).map(|name| (name.clone(), None)));
                    return Some(std::mem::take(&mut listed));
                }
                MirrorEvent::Applied(json) => {
                    trouble.clear();
                    let (name, stored) = decode(&json)?;
                    known.insert(name.clone());
                    return Some(vec![(name, Some(stored))]);
                }
                MirrorEvent::Deleted(json) => return Some(vec![(known.take(&decode(&json)?.0)?, None)]),
            }
            None
        };
        let events = self.client.mirror(&self.leases, Some(&self.namespace), selector);
        events.filter_map(move |event| ready(interpret(event))).boxed()
    }

    async fn send(&self, request: &Request) -> Result<Reply, StoreError> {
        let (resource, name) = match request.lease() {
            Some(name) => (&self.leases, name.object_name()),
            None => (&self.config_maps, ASSIGNMENT.to_owned()),
        };
        let answer = tokio::time::timeout(request.timeout(), self.exchange(resource, &name, request)).await;
        let json = match answer.map_err(|_| StoreError::Timeout)? {
            Ok(json) => json,
            Err(error) if matches!(error.kind(), ErrorKind::Conflict | ErrorKind::AlreadyExists) => {
                return Ok(Reply::Conflict);
            }
            Err(error) if error.is_missing(resource, &name) => return Ok(Reply::Conflict),
            Err(error) => return Err(error.into()),
        };
        if request.lease().is_some() {
            let decoded = json.as_deref().map(objects::decode_lease).transpose().map_err(StoreError::Lease)?;
            Ok(Reply::Lease(decoded.map(|(_, stored)| stored)))
        } else {
            let decoded = json.as_deref().map(objects::decode_assignment).transpose();
            Ok(Reply::Assignment(decoded.map_err(StoreError::Assignment)?))
        }
    }

    /// Returns the object as it is afterwards.
    async fn exchange(&self, resource: &Resource, name: &str, request: &Request) -> Result<Option<Bytes>, Error> {
        let namespace = Some(self.namespace.as_str());
        let (version, body) = match request {
            Request::ReadLease { .. } | Request::ReadAssignment => {
                return self.client.get(resource, namespace, name).await;
            }
            Request::DeleteLease { version, .. } => {
                let options = DeleteOptions { resource_version: Some(version), ..DeleteOptions::default() };
                return self.client.delete(resource, namespace, name, options).await.map(|_| None);
            }
            Request::WriteLease { name, version, lease } => {
                (version, objects::encode_lease(name, version.as_deref(), lease, jiff::Timestamp::now()))
            }
            Request::WriteAssignment { version, assignment } => {
                (version, objects::encode_assignment(version.as_deref(), assignment))
            }
        };
        // A patch, since an update would create a Lease that has been deleted.
        match version {
            Some(_) => self.client.merge_patch(resource, namespace, name, body, WRITE).await.map(Some),
            None => self.client.create(resource, namespace, body, WRITE).await.map(Some),
        }
    }
}

fn named(name: &str) -> Selector {
    Selector::fields(format!("metadata.name={name}"))
}

/// Logs a failure when it begins, and not with each try.
#[derive(Debug, Default)]
struct Trouble(Mutex<Option<String>>);

impl Trouble {
    fn report(&self, doing: &str, error: &StoreError) {
        let text = error.to_string();
        if self.0.lock().replace(text.clone()).as_ref() != Some(&text) {
            tracing::warn!(error = text, "{doing}");
        }
    }

    fn skip<T>(&self, doing: &str, error: &StoreError) -> Option<T> {
        self.report(doing, error);
        None
    }

    fn clear(&self) {
        self.0.lock().take();
    }
}
