//! Destination clusters, read from the Secrets labelled `secret-type: cluster`.

mod cloud;
mod connection;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use cloud::{AzureLogin, Cloud, CloudIdentity, Eks};
pub use connection::{Connection, Exec, SecretFault, Tls};

use crate::application::Destination;
use crate::scalar::{comma_separated, parse_bool};
use crate::secret::{Secret, TYPE_LABEL};

/// The address that stands for the control cluster.
pub const IN_CLUSTER_SERVER: &str = "https://kubernetes.default.svc";
pub const IN_CLUSTER_NAME: &str = "in-cluster";

const SKIP_RECONCILE: &str = "argocd.argoproj.io/skip-reconcile";
const CLAIMED: &str = "argosy/claimed";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cluster {
    pub name: String,
    /// With no trailing slash.
    pub server: String,
    pub connection: Connection,
    /// The only namespaces that may be touched. Empty means all.
    pub namespaces: Vec<String>,
    /// Whether cluster-scoped objects may be touched although `namespaces` is set.
    pub cluster_resources: bool,
    /// The project that the cluster is scoped to, or empty.
    pub project: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// Empty for the control cluster when no Secret describes it.
    pub secret_name: String,
}

impl Cluster {
    /// The control cluster, as it is when no Secret describes it.
    pub fn in_cluster() -> Self {
        Self {
            name: IN_CLUSTER_NAME.to_owned(),
            server: IN_CLUSTER_SERVER.to_owned(),
            connection: Connection { server: IN_CLUSTER_SERVER.to_owned(), ..Connection::default() },
            ..Self::default()
        }
    }

    /// Whether this is the control cluster, reached with Argosy's own credentials. A Secret for
    /// [`IN_CLUSTER_SERVER`] with a token or password keeps the control cluster's address and CA, but not its identity.
    pub fn is_in_cluster(&self) -> bool {
        let Connection { username, password, bearer_token, .. } = &self.connection;
        self.server == IN_CLUSTER_SERVER && username.is_empty() && password.is_empty() && bearer_token.is_empty()
    }

    /// Whether Argo CD's controller is told to leave this cluster alone.
    pub fn skips_reconcile(&self) -> bool {
        skips_reconcile(self.annotations.get(SKIP_RECONCILE).map(String::as_str))
    }

    /// Whether the cluster was taken from Argo CD and given to Argosy.
    pub fn is_claimed(&self) -> bool {
        self.skips_reconcile() && self.annotations.get(CLAIMED).is_some_and(|value| parse_bool(value) == Some(true))
    }
}

/// What a value of the `skip-reconcile` annotation means, on a cluster or an application.
pub fn skips_reconcile(annotation: Option<&str>) -> bool {
    annotation.and_then(parse_bool) == Some(true)
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DestinationError {
    #[error("the destination has neither a server nor a name")]
    Missing,
    #[error("the destination has both a server ({server}) and a name ({name}); give only one")]
    Both { server: String, name: String },
    /// No Secret registers the cluster. No other variant says that a cluster is gone.
    #[error("cluster {0:?} not found: no cluster Secret registers it")]
    NotFound(String),
    #[error("{} clusters have the name {name:?}: {}", servers.len(), servers.join(", "))]
    Ambiguous { name: String, servers: Vec<String> },
    #[error("the cluster {IN_CLUSTER_SERVER} is disabled by cluster.inClusterEnabled in argocd-cm")]
    InClusterDisabled,
    #[error("the cluster Secret {secret:?} cannot be used: {fault}")]
    Unusable { secret: String, fault: SecretFault },
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Entry {
    cluster: Arc<Cluster>,
    fault: Option<SecretFault>,
}

impl Entry {
    fn read(secret: &Secret) -> Self {
        let server = secret.value("server").trim().trim_end_matches('/');
        let connection = Connection::parse(server, secret.value("config"));
        let fault = connection.as_ref().err().cloned();
        let mut cluster = Cluster {
            name: secret.value("name").trim().to_owned(),
            server: server.to_owned(),
            connection: connection.unwrap_or_default(),
            namespaces: comma_separated(secret.value("namespaces")),
            cluster_resources: secret.value("clusterResources").trim() == "true",
            project: secret.value("project").trim().to_owned(),
            labels: secret.labels.clone(),
            annotations: secret.annotations.clone(),
            secret_name: secret.name.clone(),
        };
        cluster.labels.remove(TYPE_LABEL);
        cluster.annotations.remove("managed-by");
        Self { cluster: Arc::new(cluster), fault }
    }

    fn usable(&self) -> Result<&Arc<Cluster>, DestinationError> {
        match &self.fault {
            None => Ok(&self.cluster),
            Some(fault) => {
                Err(DestinationError::Unusable { secret: self.cluster.secret_name.clone(), fault: fault.clone() })
            }
        }
    }
}

/// Every registered cluster, one for each server.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Clusters {
    by_server: BTreeMap<String, Entry>,
    servers_by_name: BTreeMap<String, BTreeSet<String>>,
    registered: Vec<(String, Arc<Cluster>)>,
    in_cluster_disabled: bool,
    problems: Vec<String>,
}

impl Clusters {
    /// Secrets of other types are passed over. Of two Secrets for one server, the first by name counts.
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a Secret>, in_cluster_enabled: bool) -> Self {
        let mut secrets: Vec<_> = secrets.into_iter().filter(|secret| secret.secret_type() == "cluster").collect();
        secrets.sort_by_key(|secret| &secret.name);
        let mut clusters = Self { in_cluster_disabled: !in_cluster_enabled, ..Self::default() };
        for secret in secrets {
            let entry = Entry::read(secret);
            clusters.registered.push((secret.value("server").to_owned(), entry.cluster.clone()));
            clusters.add(entry);
        }
        let in_cluster = || Entry { cluster: Arc::new(Cluster::in_cluster()), fault: None };
        clusters.by_server.entry(IN_CLUSTER_SERVER.to_owned()).or_insert_with(in_cluster);
        let in_cluster = || BTreeSet::from([IN_CLUSTER_SERVER.to_owned()]);
        clusters.servers_by_name.entry(IN_CLUSTER_NAME.to_owned()).or_insert_with(in_cluster);
        clusters
    }

    fn add(&mut self, entry: Entry) {
        let Cluster { name, server, secret_name, .. } = &*entry.cluster;
        self.problems.extend(entry.usable().err().map(|error| error.to_string()));
        self.servers_by_name.entry(name.clone()).or_default().insert(server.clone());
        match self.by_server.get(server) {
            Some(first) => self.problems.push(format!(
                "the cluster Secrets {:?} and {secret_name:?} have the same server; the first is used",
                first.cluster.secret_name
            )),
            None => drop(self.by_server.insert(server.clone(), entry)),
        }
    }

    /// Takes over the `Arc` of each cluster that is the same in `previous`, so that a change shows by pointer.
    pub fn share_unchanged(&mut self, previous: &Self) {
        for (server, entry) in &mut self.by_server {
            if let Some(old) = previous.by_server.get(server).filter(|old| old.cluster == entry.cluster) {
                entry.cluster = Arc::clone(&old.cluster);
            }
        }
    }

    pub fn resolve(&self, destination: &Destination) -> Result<&Arc<Cluster>, DestinationError> {
        self.entry(destination)?.usable()
    }

    /// The cluster that a destination means, even if its Secret is unusable: for placing, never for connecting.
    pub fn identify(&self, destination: &Destination) -> Option<&Cluster> {
        self.entry(destination).ok().map(|entry| &*entry.cluster)
    }

    /// The usable cluster with exactly this server.
    pub fn get(&self, server: &str) -> Option<&Arc<Cluster>> {
        self.by_server.get(server).filter(|_| self.is_enabled(server))?.usable().ok()
    }

    /// The usable clusters, ordered by server.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Cluster>> {
        self.by_server.keys().filter_map(|server| self.get(server))
    }

    /// One for each Secret, usable or not, with the server as the Secret spells it.
    pub fn registered(&self) -> &[(String, Arc<Cluster>)] {
        &self.registered
    }

    /// What is wrong with the Secrets, for the log.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }

    fn is_enabled(&self, server: &str) -> bool {
        !(self.in_cluster_disabled && server == IN_CLUSTER_SERVER)
    }

    fn entry(&self, destination: &Destination) -> Result<&Entry, DestinationError> {
        let server = match (destination.server.as_str(), destination.name.as_str()) {
            ("", "") => return Err(DestinationError::Missing),
            (server, "") => server.trim_end_matches('/'),
            ("", name) => self.server_named(name)?,
            (server, name) => return Err(DestinationError::Both { server: server.to_owned(), name: name.to_owned() }),
        };
        if !self.is_enabled(server) {
            return Err(DestinationError::InClusterDisabled);
        }
        self.by_server.get(server).ok_or_else(|| DestinationError::NotFound(server.to_owned()))
    }

    fn server_named(&self, name: &str) -> Result<&str, DestinationError> {
        let servers = self.servers_by_name.get(name).ok_or_else(|| DestinationError::NotFound(name.to_owned()))?;
        let enabled: Vec<_> = servers.iter().filter(|server| self.is_enabled(server)).collect();
        match enabled[..] {
            [] => Err(DestinationError::InClusterDisabled),
            [server] => Ok(server),
            _ => Err(DestinationError::Ambiguous {
                name: name.to_owned(),
                servers: enabled.into_iter().cloned().collect(),
            }),
        }
    }
}
