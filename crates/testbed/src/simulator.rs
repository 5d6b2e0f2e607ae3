//! Stands in for the controllers and kubelets that do not run.

use std::time::Duration;

use anyhow::Context;
use futures::TryStreamExt;
use http::{Request, header::CONTENT_TYPE};
use kube::core::WatchEvent;
use serde_json::{Value, json};

use crate::{
    Client,
    background::{self, Task},
    client::items_of,
    ready_status,
    workloads::KINDS,
};

const RETRY: Duration = Duration::from_secs(1);

/// Gives every workload its [`ready_status`] as soon as it appears or changes, until this is dropped.
#[must_use = "it stops when dropped"]
pub struct Simulator {
    _watches: Vec<Task>,
}

impl Simulator {
    /// With no namespace, it serves all.
    pub fn start(client: &Client, namespace: Option<&str>) -> anyhow::Result<Self> {
        let watches = KINDS.iter().map(|&(api_version, kind)| {
            let path = |namespace| client.collection(api_version, kind, namespace)?.context("the kind is not served");
            let watcher = Watcher { kube: client.kube.clone(), watched: path(namespace)?, template: path(Some("{}"))? };
            Ok(background::spawn(watcher.run()))
        });
        Ok(Self { _watches: watches.collect::<anyhow::Result<_>>()? })
    }
}

struct Watcher {
    kube: kube::Client,
    watched: String,
    /// The kind's path, with `{}` for a namespace.
    template: String,
}

impl Watcher {
    async fn run(self) {
        loop {
            if let Err(error) = self.list_and_watch().await {
                eprintln!("simulator: {}: {error:#}", self.watched);
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    async fn list_and_watch(&self) -> anyhow::Result<()> {
        let list: Value = self.kube.request(Request::get(&self.watched).body(Vec::new())?).await?;
        let version = list["metadata"]["resourceVersion"].as_str().context("the list has no version")?;
        let watch = Request::get(format!("{}?watch=true&resourceVersion={version}", self.watched)).body(Vec::new())?;
        for live in items_of(list) {
            self.report(&live).await?;
        }
        let mut events = Box::pin(self.kube.request_events::<Value>(watch).await?);
        while let Some(event) = events.try_next().await? {
            if let WatchEvent::Added(live) | WatchEvent::Modified(live) = event {
                self.report(&live).await?;
            }
        }
        Ok(())
    }

    async fn report(&self, live: &Value) -> anyhow::Result<()> {
        let Some(Value::Object(status)) = ready_status(live) else { return Ok(()) };
        if status.iter().all(|(field, value)| live["status"][field] == *value) {
            return Ok(());
        }
        let metadata = |field| live["metadata"][field].as_str().unwrap_or_default();
        let collection = self.template.replace("{}", metadata("namespace"));
        let patch = json!({"metadata": {"resourceVersion": metadata("resourceVersion")}, "status": status});
        let request = Request::patch(format!("{collection}/{}/status?fieldManager=simulator", metadata("name")))
            .header(CONTENT_TYPE, "application/merge-patch+json")
            .body(serde_json::to_vec(&patch)?)?;
        match self.kube.request_text(request).await {
            // The object has changed or gone, and that event is on its way.
            Err(kube::Error::Api(refusal)) if [404, 409].contains(&refusal.code) => {}
            // One refused object must not hold up the others.
            Err(kube::Error::Api(refusal)) => eprintln!("simulator: {}", refusal.message),
            answer => drop(answer?),
        }
        Ok(())
    }
}
