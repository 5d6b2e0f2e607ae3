//! Reads an application's objects for someone who is looking. It changes nothing that a refresh relies on.

use std::collections::BTreeMap;
use std::sync::Arc;

use argosy_engine::argocd::Node;
use argosy_engine::changes::{Portrait, Subject};
use argosy_engine::desired::Desired;
use argosy_engine::live::{Object, Observation};
use argosy_engine::tracking::Header;
use argosy_engine::write::Write;
use argosy_kubernetes::{Client, Error, ErrorKind};
use argosy_model::resource::ResourceKey;
use futures::future::try_join_all;
use serde::Deserialize;
use serde_json::Value;

use super::feed::{Feed, unreadable};
use super::store::{Seen, name_of};
use super::view::{View, namespace};
use super::{Cluster, writer};
use crate::trouble::Trouble;

pub(crate) struct Glance {
    pub(crate) cluster: Arc<Cluster>,
    view: u64,
    feeds: Vec<Arc<Feed>>,
    /// Which of the feeds has each object. A kind that is not served or not permitted has none.
    places: BTreeMap<ResourceKey, usize>,
}

impl View {
    /// What the view knows as it stands, with no request. `desired` adds the manifests that no feed covers.
    pub(crate) fn glance(
        &self,
        desired: &Desired,
        permits: impl Fn(&ResourceKey) -> bool,
    ) -> Result<(Observation, Glance), String> {
        let mut observation = Observation { instance: self.instance.to_string(), ..Observation::default() };
        let feeds: Vec<_> = self.feeds.values().cloned().collect();
        let mut places = BTreeMap::new();
        for (index, feed) in feeds.iter().enumerate() {
            for (key, entry) in feed.store().peek(self.id) {
                if entry.manifest.is_none() && (!permits(&key) || places.contains_key(&key)) {
                    continue;
                } else if matches!(entry.seen, Seen::Unread) {
                    return Err(format!("{key} has not been read yet"));
                }
                let (version, live) = (feed.resource().version.clone(), entry.seen.live().cloned());
                observation.objects.insert(key.clone(), Object { version, manifest: entry.manifest.clone(), live });
                places.insert(key, index);
            }
        }
        for manifest in desired.manifests.iter().filter(|manifest| !manifest.key.name.is_empty()) {
            let absent = || Object { version: manifest.version.clone(), manifest: Some(manifest.clone()), live: None };
            observation.objects.entry(manifest.key.clone()).or_insert_with(absent);
        }
        Ok((observation, Glance { cluster: self.cluster.clone(), view: self.id, feeds, places }))
    }
}

impl Glance {
    /// Fails while some kind cannot be followed.
    pub(crate) async fn check(&self) -> Result<(), Trouble> {
        try_join_all(self.feeds.iter().map(|feed| feed.ready(false))).await.map(drop)
    }

    /// The latest `resourceVersion` that the shard has seen of an object that exists.
    pub(crate) fn version(&self, key: &ResourceKey) -> Option<u64> {
        let store = self.feed(key)?.store();
        let entry = store.entry(self.view, &name_of(&key.namespace, &key.name))?;
        (!matches!(entry.seen, Seen::Absent)).then_some(entry.version)
    }

    /// Reads the object, and has `client` try its manifest if the two may differ.
    pub(crate) async fn portray(
        &self,
        subject: &Subject,
        client: Result<&Client, &String>,
        masked_annotations: &[String],
    ) -> Result<Portrait, Trouble> {
        let key = subject.status.key();
        let found = match self.feed(&key).filter(|_| self.version(&key).is_some()) {
            Some(feed) => self.read(feed, &key, subject, client).await,
            None => Ok((None, None)),
        };
        let (live, dry_run) = found.map_err(|error| Trouble::of_cluster(&format!("read {key}"), &error))?;
        subject
            .portray(live, dry_run, masked_annotations)
            .map_err(|cause| Trouble::lasting(format!("Cannot compare {key}: {cause}")))
    }

    pub(crate) fn node(&self, subject: &Subject, live: &Value) -> Node {
        let header = Header::deserialize(&live["metadata"]).unwrap_or_default();
        Node::of(&self.cluster.lens, &subject.status.key().group_kind(), &subject.status.version, &header, live)
    }

    async fn read(
        &self,
        feed: &Feed,
        key: &ResourceKey,
        subject: &Subject,
        client: Result<&Client, &String>,
    ) -> Result<(Option<Value>, Option<Result<Value, String>>), Error> {
        let _turn = self.cluster.onlookers.turn().await;
        let mut tries_left = 2;
        loop {
            let Some(json) = self.cluster.client.get(feed.resource(), namespace(key), &key.name).await? else {
                return Ok((None, None));
            };
            let live: Value = serde_json::from_slice(&json).map_err(unreadable)?;
            let Some(manifest) = subject.in_question(&live) else { return Ok((Some(live), None)) };
            let client = match client {
                Ok(client) => client,
                Err(reason) => return Ok((Some(live), Some(Err(reason.clone())))),
            };
            let probe = Write::probe(manifest.clone(), subject.object.live.clone());
            let answer = writer::dry_run(client, feed.resource(), &probe, Some(&live)).await;
            // Another write between the read and the dry-run would show as a difference.
            let was_overtaken = match &answer {
                Ok(result) => result["metadata"]["resourceVersion"] != live["metadata"]["resourceVersion"],
                Err(error) if error.kind() == ErrorKind::Unreachable => return Err(error.clone()),
                Err(error) => error.kind() == ErrorKind::Conflict,
            };
            if !was_overtaken || tries_left == 0 {
                return Ok((Some(live), Some(answer.map_err(|error| error.to_string()))));
            }
            tries_left -= 1;
        }
    }

    fn feed(&self, key: &ResourceKey) -> Option<&Feed> {
        self.places.get(key).map(|index| &*self.feeds[*index])
    }
}
