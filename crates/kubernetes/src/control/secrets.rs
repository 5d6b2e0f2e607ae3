//! A live copy of some of a namespace's Secrets.

use std::collections::BTreeMap;

use argosy_model::secret::Secret;
use futures::StreamExt;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::collection::Collection;
use super::logging_failures;
use crate::{Client, Resource, Selector};

/// By name. `None` until they were listed.
pub type Secrets = Option<BTreeMap<String, Secret>>;

pub fn watch_secrets(
    client: &Client,
    namespace: &str,
    selector: Selector,
    stop: CancellationToken,
) -> watch::Receiver<Secrets> {
    let resource = Resource::new("", "v1", "Secret", "secrets", true);
    let mut events = logging_failures(resource.to_string(), client.mirror(&resource, Some(namespace), selector));
    let (sender, receiver) = watch::channel(None);
    tokio::spawn(stop.run_until_cancelled_owned(async move {
        let mut secrets = Collection::default();
        while let Some(event) = events.next().await {
            let changed = secrets.apply(event, |json| Secret::from_json(json).map(|s| (s.name.clone(), s)));
            if changed && sender.send(secrets.by_name().cloned()).is_err() {
                return;
            }
        }
    }));
    receiver
}
