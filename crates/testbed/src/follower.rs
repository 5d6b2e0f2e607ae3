//! Follows a kind by list and watch, without building a tree of each object.

use std::time::Duration;

use anyhow::{Context, ensure};
use http::Request;
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    Client,
    background::{self, Task},
};

const RETRY: Duration = Duration::from_secs(1);

/// An object as JSON. One that comes from a list may lack its `apiVersion` and `kind`.
pub enum Change<'a> {
    Applied(&'a str),
    Deleted(&'a str),
}

#[must_use = "it stops when dropped"]
pub struct Follower {
    _task: Task,
}

#[derive(Deserialize)]
struct List<'a> {
    metadata: Metadata,
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Versioned {
    metadata: Metadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    resource_version: String,
}

impl Client {
    /// Calls `handle`, which must not block, for the objects of all namespaces that have this label. After an error it
    /// lists again, and deletions in between go unseen.
    pub fn follow(
        &self,
        api_version: &str,
        kind: &str,
        (label, value): (&str, &str),
        mut handle: impl FnMut(Change<'_>) + Send + 'static,
    ) -> anyhow::Result<Follower> {
        let collection = self.collection(api_version, kind, None)?.with_context(|| format!("{kind} is not served"))?;
        let (kube, path) = (self.kube.clone(), format!("{collection}?labelSelector={label}%3D{value}"));
        let task = background::spawn(async move {
            loop {
                if let Err(error) = list_and_watch(&kube, &path, &mut handle).await {
                    eprintln!("following {collection}: {error:#}");
                    tokio::time::sleep(RETRY).await;
                }
            }
        });
        Ok(Follower { _task: task })
    }
}

async fn list_and_watch(kube: &kube::Client, path: &str, handle: &mut impl FnMut(Change<'_>)) -> anyhow::Result<()> {
    let mut version = {
        let text = kube.request_text(Request::get(path).body(Vec::new())?).await?;
        let list: List = serde_json::from_str(&text)?;
        list.items.iter().for_each(|item| handle(Change::Applied(item.get())));
        list.metadata.resource_version
    };
    loop {
        let watch = format!("{path}&watch=true&allowWatchBookmarks=true&resourceVersion={version}");
        let response = kube.send(Request::get(watch).body(Vec::new().into())?).await?;
        ensure!(response.status().is_success(), "the watch was refused with {}", response.status());
        let (mut body, mut unread) = (response.into_body(), Vec::new());
        while let Some(frame) = body.frame().await {
            unread.extend_from_slice(&frame?.into_data().unwrap_or_default());
            let whole_lines = unread.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
            for line in str::from_utf8(&unread[..whole_lines])?.lines() {
                let event: Event = serde_json::from_str(line)?;
                let object = event.object.get();
                match event.r#type {
                    "ADDED" | "MODIFIED" => handle(Change::Applied(object)),
                    "DELETED" => handle(Change::Deleted(object)),
                    other => ensure!(other == "BOOKMARK", "the watch failed: {object}"),
                }
                version = serde_json::from_str::<Versioned>(object)?.metadata.resource_version;
            }
            unread.drain(..whole_lines);
        }
    }
}
