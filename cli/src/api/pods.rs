//! The coordinators' Pods in the control namespace. A standby serves the API as well as the leader.

use anyhow::{Context, anyhow, ensure};
use argosy_kubernetes::{Client, ControlOptions, ErrorKind, PortForward, Resource};
use futures::TryStreamExt;
use serde_json::Value;
use tokio::sync::Mutex;

const LABELS: &str = "app.kubernetes.io/name=argosy,app.kubernetes.io/component=coordinator";
const PORT_NAME: &str = "api";

pub(crate) struct Pods {
    client: Client,
    namespace: String,
    /// Never empty.
    ready: Mutex<Vec<Endpoint>>,
}

#[derive(Clone, Debug, PartialEq)]
struct Endpoint {
    pod: String,
    port: u16,
}

impl Pods {
    /// Fails unless one is ready.
    pub(super) async fn find(control: &ControlOptions) -> anyhow::Result<Self> {
        let (client, namespace) = (control.connect().await?, control.namespace.clone());
        Ok(Self { ready: Mutex::new(list(&client, &namespace).await?), client, namespace })
    }

    pub(super) fn namespace(&self) -> &str {
        &self.namespace
    }

    /// One TCP connection to the API of any of them. It outlasts a rollout, by looking for Pods again.
    pub(crate) async fn forward(&self) -> anyhow::Result<PortForward> {
        let first = self.ready.lock().await[0].clone();
        let mut failure = match self.forward_to(&first).await {
            Ok(forward) => return Ok(forward),
            Err(failure) => failure,
        };
        let mut ready = list(&self.client, &self.namespace).await?;
        while let Some(endpoint) = ready.first() {
            if *endpoint != first {
                match self.forward_to(endpoint).await {
                    Ok(forward) => {
                        *self.ready.lock().await = ready;
                        return Ok(forward);
                    }
                    Err(next) => failure = next,
                }
            }
            ready.remove(0);
        }
        Err(failure)
    }

    async fn forward_to(&self, Endpoint { pod, port }: &Endpoint) -> anyhow::Result<PortForward> {
        self.client.port_forward(&self.namespace, pod, *port).await.map_err(|error| match error.kind() {
            ErrorKind::Forbidden => anyhow!("a port-forward needs `get` and `create` on pods/portforward: {error}"),
            _ => anyhow!("cannot forward to port {port} of {pod}: {error}"),
        })
    }
}

async fn list(client: &Client, namespace: &str) -> anyhow::Result<Vec<Endpoint>> {
    let pages = client.list(&Resource::new("", "v1", "Pod", "pods", true), Some(namespace), LABELS);
    let pages: Vec<_> = pages.try_collect().await.context("cannot look for a coordinator's Pod")?;
    let pods = pages.iter().flat_map(|page| &page.items).map(|json| serde_json::from_slice(json));
    let pods: Vec<Value> = pods.collect::<Result<_, _>>()?;
    ensure!(!pods.is_empty(), "the namespace {namespace} has no coordinator's Pod");
    let ready: Vec<_> = pods.iter().filter_map(endpoint).collect();
    ensure!(!ready.is_empty(), "no coordinator's Pod in the namespace {namespace} is ready, with a port {PORT_NAME:?}");
    Ok(ready)
}

fn endpoint(pod: &Value) -> Option<Endpoint> {
    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
    let is_ready = items(&pod["status"]["conditions"]).any(|each| each["type"] == "Ready" && each["status"] == "True");
    if !is_ready || !pod["metadata"]["deletionTimestamp"].is_null() {
        return None;
    }
    let mut ports = items(&pod["spec"]["containers"]).flat_map(|container| items(&container["ports"]));
    let port = ports.find(|port| port["name"] == PORT_NAME)?["containerPort"].as_u64()?.try_into().ok()?;
    Some(Endpoint { pod: pod["metadata"]["name"].as_str()?.to_owned(), port })
}
