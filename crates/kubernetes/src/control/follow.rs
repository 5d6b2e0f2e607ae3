//! Keeps the [`Config`] current.

use std::sync::Arc;
use std::time::Duration;

use argosy_model::glob::NameList;
use argosy_model::secret::TYPE_LABEL;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use super::inputs::{Input, Inputs};
use super::{Config, logging_failures};
use crate::{Client, ControlOptions, MirrorEvent, Resource, Selector};

/// A lone change is published at once, since an Application that counts on it may be right behind.
/// While changes keep coming, the pause between snapshots doubles from the shortest to the longest.
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// Returns once everything was listed, however long the API server is away, or with `None` on `stop`.
pub async fn watch_config(
    client: &Client,
    options: &ControlOptions,
    stop: CancellationToken,
) -> Option<watch::Receiver<Arc<Config>>> {
    let events = stream::select_all(Input::all().map(|input| events_of(client, &options.namespace, input)));
    let patterns = options.application_namespaces.iter().map(|pattern| pattern.trim());
    let flag = NameList::new(patterns.filter(|pattern| !pattern.is_empty()))
        .inspect_err(|error| tracing::error!(%error, "ignoring --application-namespaces"));
    follow(events, Inputs::new(flag.unwrap_or_default()), options.namespace.clone(), stop).await
}

fn events_of(client: &Client, namespace: &str, input: Input) -> BoxStream<'static, (Input, MirrorEvent)> {
    let (resource, selector) = match input {
        Input::ConfigMap(name) => (
            Resource::new("", "v1", "ConfigMap", "configmaps", true),
            Selector::fields(format!("metadata.name={name}")),
        ),
        Input::Secrets => (
            Resource::new("", "v1", "Secret", "secrets", true),
            Selector::labels(format!("{TYPE_LABEL} in (cluster,repository,repo-creds)")),
        ),
        Input::Projects => {
            (Resource::new("argoproj.io", "v1alpha1", "AppProject", "appprojects", true), Selector::default())
        }
    };
    let events = logging_failures(resource.to_string(), client.mirror(&resource, Some(namespace), selector));
    events.map(move |event| (input, event)).boxed()
}

pub(super) async fn follow(
    events: impl Stream<Item = (Input, MirrorEvent)> + Send + 'static,
    inputs: Inputs,
    namespace: String,
    stop: CancellationToken,
) -> Option<watch::Receiver<Arc<Config>>> {
    let mut follower =
        Follower { events: events.boxed(), inputs, pause: SHORTEST_PAUSE, last_snapshot: Instant::now() };
    let first = stop.run_until_cancelled(follower.next(&Config { namespace, ..Config::default() })).await??;
    let (sender, receiver) = watch::channel(Arc::new(first));
    tokio::spawn(stop.run_until_cancelled_owned(async move {
        loop {
            let current = sender.borrow().clone();
            let Some(next) = follower.next(&current).await else { return };
            if next != *current && sender.send(Arc::new(next)).is_err() {
                return;
            }
        }
    }));
    Some(receiver)
}

struct Follower {
    events: BoxStream<'static, (Input, MirrorEvent)>,
    inputs: Inputs,
    pause: Duration,
    last_snapshot: Instant,
}

impl Follower {
    async fn next(&mut self, previous: &Config) -> Option<Config> {
        loop {
            let (input, event) = self.events.next().await?;
            if !self.inputs.apply(input, event) {
                continue;
            }
            self.gather_burst().await;
            if let Some(config) = self.inputs.snapshot(previous) {
                self.last_snapshot = Instant::now();
                return Some(config);
            }
        }
    }

    async fn gather_burst(&mut self) {
        let in_burst = self.last_snapshot.elapsed() < LONGEST_PAUSE;
        self.pause = if in_burst { LONGEST_PAUSE.min(self.pause * 2) } else { SHORTEST_PAUSE };
        let due = self.last_snapshot + self.pause;
        while Instant::now() < due
            && let Ok(Some((input, event))) = timeout_at(due, self.events.next()).await
        {
            self.inputs.apply(input, event);
        }
    }
}
