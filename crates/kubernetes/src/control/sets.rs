//! The stream of ApplicationSets.

use std::sync::Arc;

use argosy_model::application::AppKey;
use futures::stream::BoxStream;
use tokio::sync::watch;

use super::applications::scoped;
use super::{AppEvent, Config, logging_failures};
use crate::{Client, Resource};

/// A cluster Secret with this label set to `true` is kept labelled with its cluster's version.
const AUTO_LABEL: &str = "argocd.argoproj.io/auto-label-cluster-info";

pub fn set_resource() -> Resource {
    Resource::new("argoproj.io", "v1alpha1", "ApplicationSet", "applicationsets", true)
}

/// As [`super::watch_applications`]. Of a header, only the key and the versions mean anything. While sets are left to
/// Argo CD, there are none.
pub fn watch_sets(client: &Client, config: watch::Receiver<Arc<Config>>) -> BoxStream<'static, AppEvent> {
    let client = client.clone();
    let mirror = move |namespace: Option<&str>| {
        logging_failures(set_resource().to_string(), client.mirror(&set_resource(), namespace, None))
    };
    scoped(config, |settings| settings.application_sets.then_some(&settings.sets.namespaces), mirror)
}

impl Config {
    /// The name of the Secret and the server of each cluster that asks for its version as a label.
    pub fn clusters_to_label(&self) -> impl Iterator<Item = (AppKey, &str)> {
        let asking =
            self.clusters.iter().filter(|cluster| cluster.labels.get(AUTO_LABEL).is_some_and(|it| it == "true"));
        asking.filter(|cluster| self.manages_cluster(Some(cluster))).map(|cluster| {
            (AppKey { namespace: self.namespace.clone(), name: cluster.secret_name.clone() }, cluster.server.as_str())
        })
    }
}
