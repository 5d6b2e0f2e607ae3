//! The stream of Applications, of which little is decoded.

use std::fmt;
use std::future::ready;
use std::sync::Arc;

use argosy_model::application::{AppKey, Destination};
use argosy_model::cluster::skips_reconcile;
use argosy_model::glob::NameList;
use argosy_model::settings::Settings;
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::watch;

use super::{Config, logging_failures};
use crate::head::parse_head;
use crate::{Client, MirrorEvent, Resource};

/// Names the shard that carries out the running operation.
pub const EXECUTOR_ANNOTATION: &str = "argosy/executor";
const ARGO_CD_CONTROLLER: &str = "argocd-application-controller";

pub fn application_resource() -> Resource {
    Resource::new("argoproj.io", "v1alpha1", "Application", "applications", true)
}

#[derive(Clone, Debug)]
pub enum AppEvent {
    /// A list begins. Forget any earlier one that did not reach `ListDone`.
    Listing,
    Listed(AppObject),
    /// What was `Listed` since `Listing` is all there is.
    ListDone,
    Applied(AppObject),
    Deleted(AppObject),
}

#[derive(Clone)]
pub struct AppObject {
    pub header: AppHeader,
    /// The whole object as JSON.
    pub raw: Bytes,
}

/// The JSON is left out: Helm parameters may hold passwords.
impl fmt::Debug for AppObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.header.fmt(f)
    }
}

/// Enough of an Application to tell whose it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AppHeader {
    pub key: AppKey,
    pub uid: String,
    pub resource_version: String,
    /// `default` if the spec names none.
    pub project: String,
    pub destination: Destination,
    pub skip_reconcile: bool,
    /// The UID of the object that controls it, such as an ApplicationSet.
    pub controller: Option<Box<str>>,
    /// The value of [`EXECUTOR_ANNOTATION`].
    pub executor: Option<String>,
    /// When Argo CD's application controller last changed it, if that still shows in `managedFields`.
    pub argo_cd_wrote_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Stored<'a> {
    metadata: Metadata,
    #[serde(borrow)]
    spec: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    name: String,
    uid: String,
    resource_version: String,
    annotations: Option<Annotations>,
    owner_references: Option<Vec<Owner>>,
    managed_fields: Option<Vec<FieldOwner>>,
}

#[derive(Deserialize)]
struct FieldOwner {
    manager: Option<Box<str>>,
    time: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Owner {
    uid: Box<str>,
    controller: Option<bool>,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "argocd.argoproj.io/skip-reconcile")]
    skip_reconcile: Option<String>,
    #[serde(rename = "argosy/executor")]
    executor: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    project: Value,
    destination: Value,
}

impl AppHeader {
    /// Fails only on bad metadata. What is malformed in the spec counts as absent, so that the application still gets
    /// an owner, which reports it.
    pub fn parse(json: &[u8]) -> serde_json::Result<Self> {
        let Stored { metadata, spec } = parse_head(json, &["metadata", "spec"])?;
        let spec: Spec = spec.and_then(|spec| serde_json::from_str(spec.get()).ok()).unwrap_or_default();
        let [server, name, namespace] = ["server", "name", "namespace"]
            .map(|field| spec.destination[field].as_str().unwrap_or_default().to_owned());
        let annotations = metadata.annotations.unwrap_or_default();
        Ok(Self {
            key: AppKey { namespace: metadata.namespace, name: metadata.name },
            uid: metadata.uid,
            controller: (metadata.owner_references.into_iter().flatten())
                .find_map(|owner| owner.controller?.then_some(owner.uid)),
            resource_version: metadata.resource_version,
            project: spec.project.as_str().filter(|name| !name.is_empty()).unwrap_or("default").to_owned(),
            destination: Destination { server, name, namespace, ..Destination::default() },
            skip_reconcile: skips_reconcile(annotations.skip_reconcile.as_deref()),
            executor: annotations.executor,
            argo_cd_wrote_at: (metadata.managed_fields.into_iter().flatten())
                .filter(|entry| entry.manager.as_deref() == Some(ARGO_CD_CONTROLLER))
                .filter_map(|entry| entry.time)
                .max(),
        })
    }
}

/// The Applications of the control namespace and of the application namespaces, which are listed anew when that
/// setting changes. The stream outlasts any failure, and ends when `config` is no longer kept current.
pub fn watch_applications(client: &Client, config: watch::Receiver<Arc<Config>>) -> BoxStream<'static, AppEvent> {
    let client = client.clone();
    scoped(
        config,
        |settings| Some(&settings.application_namespaces),
        move |namespace| {
            let resource = application_resource();
            logging_failures(resource.to_string(), client.mirror_by_versions(&resource, namespace))
        },
    )
}

/// `further` gives the namespaces to follow besides the control namespace, or `None` to follow nothing.
pub(super) fn scoped(
    config: watch::Receiver<Arc<Config>>,
    further: fn(&Settings) -> Option<&NameList>,
    mirror: impl Fn(Option<&str>) -> BoxStream<'static, MirrorEvent> + Send + 'static,
) -> BoxStream<'static, AppEvent> {
    let open = move |()| {
        config.has_changed().ok()?;
        let (scope, mut updates) = (config.borrow().clone(), config.clone());
        let namespaces = further(&scope.settings).cloned();
        let events = match &namespaces {
            Some(namespaces) => mirror(namespaces.is_empty().then_some(&scope.namespace)),
            None => stream::iter([MirrorEvent::Listing, MirrorEvent::ListDone]).chain(stream::pending()).boxed(),
        };
        let outdated = async move { drop(updates.wait_for(|new| further(&new.settings) != namespaces.as_ref()).await) };
        let covers =
            move |name: &str| name == scope.namespace || further(&scope.settings).is_some_and(|all| all.matches(name));
        Some(events.filter_map(move |event| ready(decode(event, &covers))).take_until(outdated))
    };
    stream::iter(std::iter::repeat(()).map_while(open)).flatten().boxed()
}

fn decode(event: MirrorEvent, covers: impl Fn(&str) -> bool) -> Option<AppEvent> {
    let object = |raw: Bytes| {
        let header = AppHeader::parse(&raw).inspect_err(|_| tracing::warn!("an Application has bad metadata")).ok()?;
        covers(&header.key.namespace).then_some(AppObject { header, raw })
    };
    match event {
        MirrorEvent::Listing => Some(AppEvent::Listing),
        MirrorEvent::Listed(raw) => object(raw).map(AppEvent::Listed),
        MirrorEvent::ListDone => Some(AppEvent::ListDone),
        MirrorEvent::Applied(raw) => object(raw).map(AppEvent::Applied),
        MirrorEvent::Deleted(raw) => object(raw).map(AppEvent::Deleted),
        MirrorEvent::Failed(_) => None,
    }
}
