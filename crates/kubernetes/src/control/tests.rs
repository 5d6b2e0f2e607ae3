use std::sync::Arc;
use std::time::Duration;

use argosy_model::application::{AppKey, Destination};
use argosy_model::secret::TYPE_LABEL;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use futures::{FutureExt, stream};
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::follow::follow;
use super::inputs::{Input, Inputs};
use super::*;
use crate::MirrorEvent::{Applied, Deleted, ListDone, Listed, Listing};

fn cluster(name: &str, annotations: Value) -> Bytes {
    let data =
        json!({"name": BASE64_STANDARD.encode(name), "server": BASE64_STANDARD.encode(format!("https://{name}"))});
    let metadata = json!({"name": name, "labels": {TYPE_LABEL: "cluster"}, "annotations": annotations});
    json!({"metadata": metadata, "data": data}).to_string().into()
}

struct Feed {
    events: mpsc::UnboundedSender<(Input, MirrorEvent)>,
    config: watch::Receiver<Arc<Config>>,
}

impl Feed {
    async fn start() -> Self {
        let (events, mut received) = mpsc::unbounded_channel();
        Input::all().for_each(|input| events.send((input, ListDone)).unwrap());
        let stream = stream::poll_fn(move |context| received.poll_recv(context));
        let config = follow(stream, Inputs::default(), "argocd".into(), CancellationToken::new()).await.unwrap();
        Self { events, config }
    }

    /// The new snapshot, if there is one.
    async fn send(&mut self, input: Input, events: impl IntoIterator<Item = MirrorEvent>) -> Option<Arc<Config>> {
        events.into_iter().for_each(|event| self.events.send((input, event)).unwrap());
        sleep(Duration::from_secs(1)).await;
        self.config.has_changed().unwrap().then(|| self.config.borrow_and_update().clone())
    }

    async fn set(&mut self, map: &'static str, key: &str, value: &str) -> Option<Arc<Config>> {
        let object = json!({"metadata": {"name": map}, "data": {key: value}});
        self.send(Input::ConfigMap(map), [Applied(object.to_string().into())]).await
    }
}

#[tokio::test(start_paused = true)]
async fn there_is_no_config_until_everything_was_listed() {
    let all_but_one = stream::iter(Input::all().skip(1).map(|input| (input, ListDone)).collect::<Vec<_>>());
    let stop = CancellationToken::new();
    let waiting =
        tokio::spawn(follow(all_but_one.chain(stream::pending()), Inputs::default(), "a".into(), stop.clone()));
    sleep(Duration::from_secs(60)).await;
    stop.cancel();
    assert!(waiting.await.unwrap().is_none());
}

#[tokio::test(start_paused = true)]
async fn only_what_changed_is_new() {
    let mut feed = Feed::start().await;
    let before = feed.send(Input::Secrets, [Applied(cluster("a", json!({})))]).await.unwrap();
    assert!(feed.set("argocd-cm", "url", "https://cd").await.is_none());
    let after = feed.send(Input::Secrets, [Applied(cluster("b", json!({})))]).await.unwrap();
    assert!(Arc::ptr_eq(before.clusters.get("https://a").unwrap(), after.clusters.get("https://a").unwrap()));
    assert!(Arc::ptr_eq(&before.settings, &after.settings) && Arc::ptr_eq(&before.projects, &after.projects));
    let last = feed.send(Input::Secrets, [Deleted(cluster("a", json!({})))]).await.unwrap();
    assert!(last.clusters.get("https://a").is_none());
}

#[tokio::test(start_paused = true)]
async fn a_relist_counts_only_when_complete() {
    let mut feed = Feed::start().await;
    let [a, b] = ["a", "b"].map(|name| cluster(name, json!({})));
    feed.send(Input::Secrets, [Applied(a.clone())]).await.unwrap();
    assert!(feed.send(Input::Secrets, [Listing, Listed(b.clone())]).await.is_none());
    assert!(feed.send(Input::Secrets, [Listing, Listed(a), ListDone]).await.is_none());
    let config = feed.send(Input::Secrets, [Listing, Listed(b), ListDone]).await.unwrap();
    assert!(config.clusters.get("https://a").is_none() && config.clusters.get("https://b").is_some());
}

#[tokio::test(start_paused = true)]
async fn a_burst_makes_few_snapshots() {
    let mut feed = Feed::start().await;
    let mut snapshots = 0;
    for index in 0..200 {
        feed.events.send((Input::Secrets, Applied(cluster(&format!("c{index}"), json!({}))))).unwrap();
        sleep(Duration::from_millis(10)).await;
        snapshots += usize::from(feed.config.borrow_and_update().has_changed());
    }
    assert!((5..20).contains(&snapshots), "{snapshots}");
    feed.send(Input::Secrets, []).await;
    assert_eq!(feed.config.borrow().clusters.iter().count(), 201);
}

#[tokio::test(start_paused = true)]
async fn which_applications_are_managed() {
    const SKIP: &str = "argocd.argoproj.io/skip-reconcile";
    let mut feed = Feed::start().await;
    let clusters = [
        cluster("plain", json!({"argosy/claimed": "true"})),
        cluster("skipped", json!({SKIP: "true"})),
        cluster("claimed", json!({SKIP: "true", "argosy/claimed": "true"})),
    ];
    let all = feed.send(Input::Secrets, clusters.map(Applied)).await.unwrap();
    let claimed = feed.set("argosy-cm", "clusters", "claimed").await.unwrap();
    for (namespace, name, skip_reconcile, expected) in [
        ("argocd", "plain", false, (true, false)),
        ("argocd", "skipped", false, (false, false)),
        ("argocd", "claimed", false, (true, true)),
        ("argocd", "unknown", false, (true, false)),
        ("argocd", "claimed", true, (false, false)),
        ("tenant", "claimed", false, (false, false)),
    ] {
        let key = AppKey { namespace: namespace.into(), name: "app".into() };
        let destination = Destination { name: name.into(), ..Destination::default() };
        let app = AppHeader { key, destination, skip_reconcile, ..AppHeader::default() };
        assert_eq!((all.manages(&app), claimed.manages(&app)), expected, "{app:?}");
        assert_eq!(all.cluster_key(&app.destination).is_empty(), name == "unknown");
    }
}

#[tokio::test(start_paused = true)]
async fn applications_are_listed_anew_when_their_namespaces_change() {
    let mut feed = Feed::start().await;
    let mut events = applications::scoped(
        feed.config.clone(),
        |settings| Some(&settings.application_namespaces),
        |namespace| {
            let app = |namespace| Listed(json!({"metadata": {"namespace": namespace}}).to_string().into());
            let apps = namespace.map_or(vec!["argocd", "team-a", "stranger"], |one| vec![one]).into_iter().map(app);
            stream::iter(apps.collect::<Vec<_>>()).chain(stream::pending()).boxed()
        },
    );
    let mut listed = || -> Vec<_> {
        std::iter::from_fn(|| match events.next().now_or_never()?? {
            AppEvent::Listed(app) => Some(app.header.key.namespace),
            _ => None,
        })
        .collect()
    };
    assert_eq!(listed(), ["argocd"]);
    feed.set("argosy-cm", "outageGrace", "1s").await.unwrap();
    assert!(listed().is_empty());
    feed.set("argocd-cmd-params-cm", "application.namespaces", "team-*").await.unwrap();
    assert_eq!(listed(), ["argocd", "team-a"]);
    drop(feed);
    assert!(events.next().await.is_none());
}

#[test]
fn a_malformed_application_still_has_a_header() {
    for spec in [json!(null), json!("text"), json!({"project": 1, "destination": {"server": []}})] {
        let metadata = json!({"name": "a", "annotations": {"argocd.argoproj.io/skip-reconcile": "True"}});
        let header = AppHeader::parse(json!({"metadata": metadata, "spec": spec}).to_string().as_bytes()).unwrap();
        assert_eq!((header.key.name.as_str(), header.project.as_str(), header.skip_reconcile), ("a", "default", true));
        assert_eq!(header.destination, Destination::default());
    }
}
