//! One consistent reading of settings, Secrets and projects.

use std::sync::Arc;

use argosy_model::application::{AppKey, Destination};
use argosy_model::cluster::{Cluster, Clusters};
use argosy_model::project::{Project, ProjectError, Projects};
use argosy_model::repository::Repositories;
use argosy_model::settings::{ClusterScope, Settings};

use super::AppHeader;

/// A part that did not change keeps its `Arc` from one snapshot to the next, and so does each cluster and project.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    /// The control namespace.
    pub namespace: String,
    pub settings: Arc<Settings>,
    pub clusters: Arc<Clusters>,
    pub repositories: Arc<Repositories>,
    pub projects: Arc<Projects>,
}

impl Config {
    /// The project with the rules of its global projects.
    pub fn project(&self, name: &str) -> Result<Arc<Project>, ProjectError> {
        self.projects.get(name).cloned()
    }

    /// The destination's server, or the empty string if it names no cluster.
    /// A Secret that breaks keeps its key, so that it moves no application between shards.
    pub fn cluster_key(&self, destination: &Destination) -> &str {
        self.clusters.identify(destination).map_or("", |cluster| &cluster.server)
    }

    /// Whether Argosy may act for this application at all, writing its status included.
    pub fn manages(&self, app: &AppHeader) -> bool {
        self.managed_cluster_key(&app.key, &app.destination, app.skip_reconcile).is_some()
    }

    /// The [key](Self::cluster_key) of an application's cluster, if Argosy [manages](Self::manages) the application.
    pub fn managed_cluster_key(&self, app: &AppKey, destination: &Destination, skip_reconcile: bool) -> Option<&str> {
        let cluster = self.clusters.identify(destination);
        let manages = self.manages_cluster(cluster) && !skip_reconcile && self.covers_namespace(&app.namespace);
        manages.then(|| cluster.map_or("", |cluster| &cluster.server))
    }

    pub fn manages_cluster(&self, cluster: Option<&Cluster>) -> bool {
        match self.settings.clusters {
            // On a claimed cluster, skip-reconcile is meant for Argo CD.
            _ if cluster.is_some_and(|cluster| cluster.is_claimed()) => true,
            ClusterScope::All => !cluster.is_some_and(|cluster| cluster.skips_reconcile()),
            ClusterScope::Claimed => false,
        }
    }

    /// Whether Applications may be in this namespace.
    pub fn covers_namespace(&self, namespace: &str) -> bool {
        namespace == self.namespace || self.settings.application_namespaces.matches(namespace)
    }
}
