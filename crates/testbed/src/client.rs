//! A small Kubernetes client for objects as JSON. A manifest names its object: kind, namespace and name.

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use http::{Method, StatusCode, header::CONTENT_TYPE};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{background::block_on, wait_for};

const TIMEOUT: Duration = Duration::from_secs(60);
const JSON: &str = "application/json";

#[derive(Clone)]
pub struct Client {
    pub(crate) kube: kube::Client,
    manager: String,
    /// By API version and kind.
    resources: Arc<Mutex<HashMap<(String, String), Resource>>>,
}

#[derive(Clone)]
struct Resource {
    plural: String,
    namespaced: bool,
}

impl Client {
    pub fn connect(kubeconfig: &std::path::Path) -> anyhow::Result<Self> {
        let kubeconfig = kube::config::Kubeconfig::read_from(kubeconfig)?;
        let kube = block_on(async move {
            let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await?;
            config.default_retry = false;
            config.proxy_url = None;
            anyhow::Ok(kube::Client::try_from(config)?)
        })?;
        Ok(Self { kube, manager: "testbed".into(), resources: Arc::default() })
    }

    /// The same client, writing as another field manager.
    pub fn as_manager(&self, manager: &str) -> Self {
        Self { manager: manager.into(), ..self.clone() }
    }

    /// `None` if the object, or its kind, does not exist.
    pub fn get(&self, object: &Value) -> anyhow::Result<Option<Value>> {
        self.path_of(object)?.map_or(Ok(None), |path| self.read(&path))
    }

    /// With no namespace, those of all.
    pub fn list(&self, api_version: &str, kind: &str, namespace: Option<&str>) -> anyhow::Result<Vec<Value>> {
        let Some(path) = self.collection(api_version, kind, namespace)? else { return Ok(Vec::new()) };
        Ok(self.read(&path)?.map(items_of).unwrap_or_default())
    }

    /// A forced server-side apply. Waits for a kind whose CRD is new.
    pub fn apply(&self, object: &Value) -> anyhow::Result<Value> {
        let path = format!("{}?force=true&fieldManager={}", self.served_path_of(object)?, self.manager);
        self.write(Method::PATCH, &path, "application/apply-patch+yaml", object)
    }

    /// What [`Client::apply`] would make of the object.
    pub fn dry_run(&self, object: &Value) -> anyhow::Result<Value> {
        let path = format!("{}?force=true&dryRun=All&fieldManager={}", self.served_path_of(object)?, self.manager);
        self.write(Method::PATCH, &path, "application/apply-patch+yaml", object)
    }

    /// A merge patch, or a JSON patch if `change` is an array.
    pub fn patch(&self, object: &Value, change: &Value) -> anyhow::Result<Value> {
        self.patch_at(&self.served_path_of(object)?, change)
    }

    /// Merges `status` through the status subresource.
    pub fn patch_status(&self, object: &Value, status: &Value) -> anyhow::Result<Value> {
        self.patch_at(&format!("{}/status", self.served_path_of(object)?), &json!({"status": status}))
    }

    pub fn delete(&self, object: &Value) -> anyhow::Result<()> {
        let options = json!({"propagationPolicy": "Background"});
        self.write(Method::DELETE, &self.served_path_of(object)?, JSON, &options).map(drop)
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.send(Method::GET, "/readyz", JSON, Vec::new()).is_ok_and(|(code, _)| code.is_success())
    }

    fn patch_at(&self, path: &str, change: &Value) -> anyhow::Result<Value> {
        let media_type = if change.is_array() { "application/json-patch+json" } else { "application/merge-patch+json" };
        self.write(Method::PATCH, &format!("{path}?fieldManager={}", self.manager), media_type, change)
    }

    fn served_path_of(&self, object: &Value) -> anyhow::Result<String> {
        wait_for(&format!("the kind {} is served", object["kind"]), TIMEOUT, || self.path_of(object))
    }

    fn path_of(&self, object: &Value) -> anyhow::Result<Option<String>> {
        let field = |path| object.pointer(path).and_then(Value::as_str).with_context(|| format!("no {path} is given"));
        let (name, namespace) = (field("/metadata/name")?, field("/metadata/namespace").unwrap_or("default"));
        let collection = self.collection(field("/apiVersion")?, field("/kind")?, Some(namespace))?;
        Ok(collection.map(|collection| format!("{collection}/{name}")))
    }

    /// `None` if the kind is not served.
    pub(crate) fn collection(
        &self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
    ) -> anyhow::Result<Option<String>> {
        let root = format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" });
        let key = (api_version.to_owned(), kind.to_owned());
        if !self.resources.lock().contains_key(&key) {
            let served = self.read(&root)?.unwrap_or_default();
            let found = served["resources"].as_array().into_iter().flatten().find_map(|resource| {
                let plural =
                    resource["name"].as_str().filter(|name| resource["kind"] == kind && !name.contains('/'))?;
                Some(Resource { plural: plural.into(), namespaced: resource["namespaced"] == true })
            });
            self.resources.lock().extend(found.map(|resource| (key.clone(), resource)));
        }
        Ok(self.resources.lock().get(&key).map(|Resource { plural, namespaced }| match namespace {
            Some(namespace) if *namespaced => format!("{root}/namespaces/{namespace}/{plural}"),
            _ => format!("{root}/{plural}"),
        }))
    }

    fn read(&self, path: &str) -> anyhow::Result<Option<Value>> {
        match self.send(Method::GET, path, JSON, Vec::new())? {
            (StatusCode::NOT_FOUND, _) => Ok(None),
            answer => decode(path, answer).map(Some),
        }
    }

    fn write(&self, method: Method, path: &str, media_type: &str, body: &Value) -> anyhow::Result<Value> {
        decode(path, self.send(method, path, media_type, serde_json::to_vec(body)?)?)
    }

    fn send(&self, method: Method, path: &str, media_type: &str, body: Vec<u8>) -> anyhow::Result<Answer> {
        let request = http::Request::builder().method(method).uri(path).header(CONTENT_TYPE, media_type);
        let (request, kube) = (request.body(body.into())?, self.kube.clone());
        let exchange = async move {
            let response = kube.send(request).await?;
            anyhow::Ok((response.status(), response.into_body().collect_bytes().await?))
        };
        block_on(async { tokio::time::timeout(TIMEOUT, exchange).await? })
            .with_context(|| format!("no answer to {path}"))
    }
}

type Answer = (StatusCode, bytes::Bytes);

fn decode(path: &str, (code, body): Answer) -> anyhow::Result<Value> {
    ensure!(code.is_success(), "{path}: {code}: {}", String::from_utf8_lossy(&body));
    Ok(serde_json::from_slice(&body)?)
}

/// A list's items, with the kind that the server leaves out of built-in ones.
pub(crate) fn items_of(mut list: Value) -> Vec<Value> {
    let Value::Array(mut items) = list["items"].take() else { return Vec::new() };
    for item in &mut items {
        item["apiVersion"] = list["apiVersion"].clone();
        item["kind"] = list["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).into();
    }
    items
}
