//! The control cluster's Applications, as commands name and read them.

use anyhow::{Context, ensure};
use argosy_kubernetes::{
    Client, ControlOptions, Error, ErrorKind, MirrorEvent, Resource, Selector, control::application_resource,
};
use argosy_model::{
    application::{AppKey, Application},
    glob::NameList,
    settings::{ConfigMaps, Settings, SettingsReader},
};
use futures::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use serde_json::Value;

use crate::selection::Selection;

const READS_AT_ONCE: usize = 16;

pub(crate) struct Applications {
    client: Client,
    resource: Resource,
    control_namespace: String,
    other_namespaces: NameList,
}

impl Applications {
    pub(crate) async fn connect(control: &ControlOptions) -> anyhow::Result<Self> {
        let client = control.connect().await?;
        let patterns = control.application_namespaces.iter().map(|pattern| pattern.trim());
        let flag = NameList::new(patterns.filter(|pattern| !pattern.is_empty())).context("--application-namespaces")?;
        let other_namespaces = match flag.is_empty() {
            true => read_settings(&client, &control.namespace, "argocd-cmd-params-cm").await?.application_namespaces,
            false => flag,
        };
        Ok(Self {
            client,
            resource: application_resource(),
            control_namespace: control.namespace.clone(),
            other_namespaces,
        })
    }

    /// Fails if the cluster is away, refuses us, or lacks the CRD.
    pub(crate) async fn check_access(&self) -> anyhow::Result<()> {
        let first_page = self.client.list_metadata(&self.resource, self.scope(), None).try_next().await;
        first_page.map(drop).map_err(|error| self.explain(error))
    }

    /// The control cluster.
    pub(crate) fn client(&self) -> &Client {
        &self.client
    }

    pub(crate) fn control_namespace(&self) -> &str {
        &self.control_namespace
    }

    /// As commands take and print it: bare in the control namespace, `NAMESPACE/NAME` elsewhere.
    pub(crate) fn display_name(&self, key: &AppKey) -> String {
        if key.namespace == self.control_namespace { key.name.clone() } else { key.to_string() }
    }

    /// For a command that acts on them: all if nothing is chosen, and a selector that matches none is an error.
    pub(crate) async fn select(&self, selection: &Selection) -> anyhow::Result<Vec<Application>> {
        let found = self.select_raw(selection).await?;
        if let Some(selector) = &selection.selector {
            ensure!(!found.is_empty(), "no Application matches {selector:?}; `argosy get -o yaml` shows their labels");
        }
        Ok(found.into_iter().map(Application::from_value).collect::<Result<_, _>>()?)
    }

    /// As [`Self::select`], but what is not there is passed over.
    pub(crate) async fn select_existing(&self, selection: &Selection) -> anyhow::Result<Vec<Application>> {
        Ok(self.look_up(selection, false).await?.into_iter().map(Application::from_value).collect::<Result<_, _>>()?)
    }

    /// Each once: in the order of the names, or else by namespace and name. A name that is not found is an error.
    pub(crate) async fn select_raw(&self, selection: &Selection) -> anyhow::Result<Vec<Value>> {
        self.look_up(selection, true).await
    }

    async fn look_up(&self, selection: &Selection, must_exist: bool) -> anyhow::Result<Vec<Value>> {
        if selection.names.is_empty() {
            return self.list(selection.selector.as_deref()).await;
        }
        let read =
            |name| async move { if must_exist { self.find(name).await.map(Some) } else { self.get(name).await } };
        let found = stream::iter(self.distinct(selection)).map(read).buffered(READS_AT_ONCE);
        Ok(found.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
    }

    /// One for each name, since a user may have rights to no other; or one for the selector.
    pub(crate) fn mirrors(&self, selection: &Selection) -> Vec<BoxStream<'static, MirrorEvent>> {
        if selection.names.is_empty() {
            return vec![self.client.mirror(&self.resource, self.scope(), selection.selector.as_deref())];
        }
        let mirror = |(namespace, name)| {
            self.client.mirror(&self.resource, Some(namespace), Selector::fields(format!("metadata.name={name}")))
        };
        self.distinct(selection).map(|name| mirror(self.split(name))).collect()
    }

    fn distinct<'a>(&'a self, selection: &'a Selection) -> impl Iterator<Item = &'a str> {
        let mut seen = std::collections::HashSet::new();
        selection.names.iter().map(String::as_str).filter(move |name| seen.insert(self.split(name)))
    }

    /// Those in the control namespace and the application namespaces.
    async fn list(&self, labels: Option<&str>) -> anyhow::Result<Vec<Value>> {
        let (mut pages, mut found) = (self.client.list(&self.resource, self.scope(), labels), Vec::new());
        while let Some(page) = pages.try_next().await.map_err(|error| self.explain(error))? {
            for item in page.items {
                let app = decode(&item)?;
                let namespace = app["metadata"]["namespace"].as_str().unwrap_or_default();
                if namespace == self.control_namespace || self.other_namespaces.matches(namespace) {
                    found.push(app);
                }
            }
        }
        Ok(found)
    }

    /// `name` is `NAME` in the control namespace, or `NAMESPACE/NAME`.
    pub(crate) async fn find(&self, name: &str) -> anyhow::Result<Value> {
        self.get(name).await?.with_context(|| {
            let (namespace, name) = self.split(name);
            format!("there is no Application {name:?} in the namespace {namespace}; `argosy get` lists them")
        })
    }

    async fn get(&self, name: &str) -> anyhow::Result<Option<Value>> {
        let (namespace, name) = self.split(name);
        let found =
            self.client.get(&self.resource, Some(namespace), name).await.map_err(|error| self.explain(error))?;
        found.map(|json| decode(&json)).transpose()
    }

    fn split<'a>(&'a self, name: &'a str) -> (&'a str, &'a str) {
        name.split_once('/').unwrap_or((&self.control_namespace, name))
    }

    /// One namespace where that will do, since a user may have rights in no other.
    fn scope(&self) -> Option<&str> {
        self.other_namespaces.is_empty().then_some(&self.control_namespace)
    }

    pub(crate) fn explain(&self, error: Error) -> anyhow::Error {
        let server = self.client.server();
        match error.kind() {
            ErrorKind::NotFound => {
                anyhow::anyhow!("{server} does not serve Applications: run `argosy crds | kubectl apply -f -`")
            }
            _ => unreadable(server, error),
        }
    }
}

fn unreadable(server: impl std::fmt::Display, error: Error) -> anyhow::Error {
    let advice = match error.kind() {
        ErrorKind::Unreachable => " (check --kubeconfig and its current context)",
        ErrorKind::Unauthorized => " (log in again, or check --kubeconfig)",
        ErrorKind::Forbidden => " (check --namespace, or ask for that right)",
        _ => "",
    };
    anyhow::Error::new(error).context(format!("cannot read from {server}{advice}"))
}

/// What one ConfigMap sets. Someone who may read Applications need not be allowed to read it, and gets the defaults.
pub(crate) async fn read_settings(client: &Client, control_namespace: &str, name: &str) -> anyhow::Result<Settings> {
    let config_maps = Resource::new("", "v1", "ConfigMap", "configmaps", true);
    let found = match client.get(&config_maps, Some(control_namespace), name).await {
        Err(error) if error.kind() == ErrorKind::Forbidden => None,
        found => found.map_err(|error| unreadable(client.server(), error))?,
    };
    let mut maps = ConfigMaps::new();
    if let Some(json) = found {
        let data: Option<_> = serde_json::from_value(serde_json::from_slice::<Value>(&json)?["data"].take())?;
        maps.insert(name.into(), data.unwrap_or_default());
    }
    Ok(SettingsReader::default().read(&maps))
}

/// For a name that goes into a URL without having been found in the cluster.
pub(crate) fn checked_key(app: &str, control_namespace: &str) -> anyhow::Result<AppKey> {
    let (namespace, name) = app.split_once('/').unwrap_or((control_namespace, app));
    let is_name = |text: &str| {
        text.starts_with(char::is_alphanumeric) && text.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
    };
    ensure!(is_name(namespace) && is_name(name), "{app:?} is not the name of an Application");
    Ok(AppKey { namespace: namespace.into(), name: name.into() })
}

/// Leaves out `managedFields`, as kubectl does.
fn decode(json: &[u8]) -> anyhow::Result<Value> {
    let mut app: Value = serde_json::from_slice(json)?;
    if let Some(metadata) = app.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("managedFields");
    }
    Ok(app)
}
