//! How the connections to clusters stand.

use std::sync::{Arc, Weak};
use std::time::Duration;

use argosy_kubernetes::Discovery;

use super::Clusters;

pub(crate) struct Report {
    pub(crate) server: String,
    pub(crate) name: String,
    pub(crate) discovery: Option<Arc<Discovery>>,
    pub(crate) answers: bool,
    /// Why it does not answer, once that is known.
    pub(crate) failure: Option<String>,
    /// Of the oldest part of this shard's view.
    pub(crate) age: Duration,
    /// How many this shard follows.
    pub(crate) kinds: usize,
    pub(crate) objects: usize,
}

impl Clusters {
    /// One for each cluster that is in use.
    pub(crate) fn reports(&self) -> Vec<Report> {
        let open: Vec<_> =
            self.open.lock().values().filter_map(|all| all.iter().rev().find_map(Weak::upgrade)).collect();
        let report = |cluster: Arc<super::Cluster>| {
            let feeds: Vec<_> = cluster.feeds.lock().values().filter_map(Weak::upgrade).collect();
            let answers = match feeds.as_slice() {
                [] => cluster.catalog.answers(),
                feeds => feeds.iter().any(|feed| feed.answers()),
            };
            let failure = || feeds.iter().find_map(|feed| feed.failure()).or_else(|| cluster.catalog.failure());
            let name = cluster.registration.lock().name.clone();
            Report {
                server: cluster.server.clone(),
                name,
                discovery: cluster.catalog.known(),
                answers,
                failure: if answers { None } else { failure() },
                age: feeds.iter().map(|feed| feed.age()).max().unwrap_or_default(),
                kinds: feeds.len(),
                objects: feeds.iter().map(|feed| feed.store().weight()).sum(),
            }
        };
        open.into_iter().map(report).collect()
    }
}
