//! The Kubernetes client against real API servers.

mod credentials;
mod discovery;
mod http1;
mod pool;
mod routes;
mod verbs;
mod watches;

use std::time::Duration;

use argosy_kubernetes::{Client, Error, Resource, Watch, WatchEvent, WriteOptions};
use argosy_model::cluster::{Connection, Tls};
use argosy_testbed::Cluster;
use base64::{Engine, prelude::BASE64_STANDARD};
use futures::{StreamExt, TryStreamExt};

use crate::world::*;

const WRITE: WriteOptions = WriteOptions::new("test");

fn config_maps() -> Resource {
    Resource::new("", "v1", "ConfigMap", "configmaps", true)
}

/// A field of a cluster Secret's `tlsClientConfig`.
fn pem(config: &Value, field: &str) -> Vec<u8> {
    BASE64_STANDARD.decode(config["tlsClientConfig"][field].as_str().unwrap()).unwrap()
}

fn by_token(w: &World, cluster: &Cluster) -> Connection {
    let tls = Tls { ca_data: pem(&cluster.token_config(w.user), "caData"), ..Tls::default() };
    Connection { server: cluster.url(), bearer_token: w.user.token(), tls, ..Connection::default() }
}

fn connect(w: &World) -> Client {
    Client::for_cluster(&by_token(w, &w.cluster)).unwrap()
}

fn connect_through(w: &World, port: u16) -> Client {
    Client::for_cluster(&Connection { server: format!("https://127.0.0.1:{port}"), ..by_token(w, &w.cluster) }).unwrap()
}

fn parse(object: &[u8]) -> Value {
    serde_json::from_slice(object).unwrap()
}

/// Turns a hang into a failure.
async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), future).await.unwrap()
}

/// [`until_some`] for a probe that awaits.
#[track_caller]
fn eventually<T>(what: &str, probe: impl AsyncFn() -> Option<T>) -> T {
    let runtime = tokio::runtime::Handle::current();
    tokio::task::block_in_place(|| until_some(what, || runtime.block_on(probe())))
}

/// The name of the user whom the server takes the client for.
async fn who(client: &Client) -> Result<String, Error> {
    let reviews = Resource::new("authentication.k8s.io", "v1", "SelfSubjectReview", "selfsubjectreviews", false);
    let review = json!({"apiVersion": reviews.api_version(), "kind": reviews.kind}).to_string();
    let review = parse(&soon(client.create(&reviews, None, review, WRITE)).await?);
    Ok(review["status"]["userInfo"]["username"].as_str().unwrap().to_owned())
}

/// An established watch on what happens from now on.
async fn watch_from_now(client: &Client, resource: &Resource, namespace: &Namespace) -> Watch {
    let page = soon(client.list(resource, Some(&namespace.name), None).try_next()).await.unwrap().unwrap();
    let mut watch = client.watch(resource, Some(&namespace.name), None, page.resource_version);
    soon(watch.established()).await.unwrap();
    watch
}

async fn next_applied(watch: &mut Watch) -> Value {
    match soon(watch.next()).await {
        Some(Ok(WatchEvent::Applied(object))) => parse(&object),
        other => panic!("expected an object, got {other:?}"),
    }
}

async fn next_error(watch: &mut Watch) -> Error {
    soon(watch.next()).await.unwrap().unwrap_err()
}
