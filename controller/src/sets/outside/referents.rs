//! The Secrets and ConfigMaps that generators name. Each has a watch of its own for as long as an answer rests on it.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};

use argosy_kubernetes::{Client, ErrorKind, MirrorEvent, Resource, Selector};
use argosy_model::application::AppKey;
use argosy_model::secret::Secret;
use futures::StreamExt;
use futures::stream::BoxStream;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

/// A ConfigMap is held as a Secret with no labels.
pub(in crate::sets) type Content = Result<Secret, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::sets) enum Kind {
    Secret,
    ConfigMap,
}

#[derive(Default)]
pub(in crate::sets) struct Referents {
    watched: Mutex<HashMap<(Kind, AppKey), Weak<Referent>>>,
    /// Fires when any of them changes.
    pub(in crate::sets) changes: watch::Sender<()>,
}

pub(in crate::sets) struct Referent {
    /// `None` until it was listed.
    content: watch::Receiver<Option<Content>>,
    _task: AbortOnDropHandle<()>,
}

pub(in crate::sets) fn secrets() -> Resource {
    Resource::new("", "v1", "Secret", "secrets", true)
}

impl Referents {
    pub(super) fn follow(&self, client: &Client, kind: Kind, key: AppKey) -> Arc<Referent> {
        let mut watched = self.watched.lock();
        if let Some(referent) = watched.get(&(kind, key.clone())).and_then(Weak::upgrade) {
            return referent;
        }
        watched.retain(|_, referent| referent.strong_count() > 0);
        let name = key.name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        let events =
            client.mirror(&kind.resource(), Some(&key.namespace), Selector::fields(format!("metadata.name={name}")));
        let (sender, content) = watch::channel(None);
        let task = tokio::spawn(mirror(events, kind, key.clone(), sender, self.changes.clone()));
        let referent = Arc::new(Referent { content, _task: AbortOnDropHandle::new(task) });
        watched.insert((kind, key), Arc::downgrade(&referent));
        referent
    }
}

impl Referent {
    pub(super) async fn read(&self) -> Content {
        let mut content = self.content.clone();
        let listed = content.wait_for(Option::is_some).await.ok().and_then(|content| content.clone());
        listed.ok_or("the shard is stopping")?
    }

    pub(super) fn differs_from(&self, seen: &Content) -> bool {
        self.content.borrow().as_ref() != Some(seen)
    }
}

impl Kind {
    fn resource(self) -> Resource {
        match self {
            Self::Secret => secrets(),
            Self::ConfigMap => Resource::new("", "v1", "ConfigMap", "configmaps", true),
        }
    }

    /// Only what generators read, so that a change of anything else runs none.
    fn parse(self, json: &[u8]) -> Content {
        #[derive(Deserialize)]
        struct ConfigMap {
            data: Option<BTreeMap<String, String>>,
        }
        if self == Self::ConfigMap {
            let ConfigMap { data } = serde_json::from_slice(json).map_err(|_| "the object is not a ConfigMap")?;
            return Ok(Secret { data: data.unwrap_or_default(), ..Secret::default() });
        }
        let mut secret = Secret::from_json(json).map_err(|error| error.to_string())?;
        secret.labels.retain(|label, _| label == argosy_model::secret::TYPE_LABEL);
        Ok(Secret { annotations: BTreeMap::new(), ..secret })
    }
}

async fn mirror(
    mut events: BoxStream<'static, MirrorEvent>,
    kind: Kind,
    key: AppKey,
    content: watch::Sender<Option<Content>>,
    changes: watch::Sender<()>,
) {
    let absent = || Err(format!("the {kind:?} {key} does not exist"));
    let mut listed = None;
    while let Some(event) = events.next().await {
        let latest = match event {
            MirrorEvent::Listing => {
                listed = None;
                continue;
            }
            MirrorEvent::Listed(json) => {
                listed = Some(kind.parse(&json));
                continue;
            }
            MirrorEvent::ListDone => listed.take().unwrap_or_else(absent),
            MirrorEvent::Applied(json) => kind.parse(&json),
            MirrorEvent::Deleted(_) => absent(),
            // An outage of the control cluster must not run every generator.
            MirrorEvent::Failed(error) if error.kind() == ErrorKind::Unreachable || content.borrow().is_some() => {
                continue;
            }
            MirrorEvent::Failed(error) => Err(format!("cannot read the {kind:?} {key}: {error}")),
        };
        if content.send_if_modified(|known| known.replace(latest.clone()) != Some(latest)) {
            changes.send_replace(());
        }
    }
}
