//! What Argo CD's list of clusters shows: its `ClusterInfo`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use argosy_kubernetes::control::Config;
use argosy_model::application::Destination;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::redis::{CLUSTER, Entry, Redis};
use crate::cluster::Report;
use crate::shard::Shard;

const RENEWAL: Duration = Duration::from_secs(60);
const LIFETIME: Duration = Duration::from_secs(90);

/// How many of the fleet's applications name each server or cluster.
#[derive(Default)]
pub(in crate::inspection) struct Census {
    counts: HashMap<(String, String), usize>,
    pub(in crate::inspection) is_complete: bool,
}

impl Census {
    pub(in crate::inspection) fn count(&mut self, old: Option<&Destination>, new: Option<&Destination>) {
        let place = |destination: &Destination| (destination.server.clone(), destination.name.clone());
        if let Some(new) = new {
            *self.counts.entry(place(new)).or_default() += 1;
        }
        if let Some(old) = old.map(place)
            && let Some(count) = self.counts.remove(&old).filter(|count| *count > 1)
        {
            self.counts.insert(old, count - 1);
        }
    }

    fn by_server<'a>(&self, config: &'a Config) -> HashMap<&'a str, usize> {
        let mut counts = HashMap::new();
        for ((server, name), count) in &self.counts {
            let destination = Destination { server: server.clone(), name: name.clone(), ..Destination::default() };
            *counts.entry(config.cluster_key(&destination)).or_default() += count;
        }
        counts
    }
}

/// What has been written, by server.
#[derive(Default)]
pub(super) struct ClusterInfo(HashMap<String, (Gist, Instant)>);

/// A change in this is written at once.
#[derive(PartialEq)]
struct Gist {
    epoch: u64,
    applications: usize,
    status: &'static str,
    message: String,
    /// The address of the discovery, which stays while that does not change.
    discovery: Option<usize>,
}

impl ClusterInfo {
    /// Writes for the clusters that this shard uses, and for those that have no applications.
    pub(super) async fn update(&mut self, shard: &Shard, redis: &Redis) {
        if redis.is_away() || !redis.census.lock().is_complete {
            return;
        }
        let config = shard.config.borrow().clone();
        let (counts, reports) = (redis.census.lock().by_server(&config), shard.clusters.reports());
        let reports: HashMap<_, _> = reports.iter().map(|report| (report.server.as_str(), report)).collect();
        let (mut pipeline, mut written) = (redis::Pipeline::new(), HashMap::new());
        for cluster in config.clusters.iter().filter(|cluster| config.manages_cluster(Some(cluster))) {
            let server = cluster.server.as_str();
            let (report, applications) = (reports.get(server).copied(), counts.get(server).copied().unwrap_or(0));
            let (status, message) = match report {
                Some(Report { answers: true, .. }) => ("Successful", ""),
                Some(Report { failure: Some(failure), .. }) => ("Failed", failure.as_str()),
                Some(_) => ("Unknown", ""),
                None if applications == 0 => ("Unknown", "No application uses this cluster, so it is not contacted."),
                None => continue,
            };
            let discovery = report.and_then(|report| Some(Arc::as_ptr(report.discovery.as_ref()?).addr()));
            let gist = Gist { epoch: redis.epoch(), applications, status, message: message.to_owned(), discovery };
            let known = self.0.remove(server).filter(|(known, at)| *known == gist && at.elapsed() < RENEWAL);
            let known = known.unwrap_or_else(|| {
                let json = describe(&gist, report).to_string();
                Entry::new(CLUSTER, server, json.as_bytes(), config.settings.display.gzip).set(&mut pipeline, LIFETIME);
                (gist, Instant::now())
            });
            written.insert(server.to_owned(), known);
        }
        // After a failure the epoch is a new one, so nothing counts as written.
        self.0 = written;
        if !pipeline.is_empty() {
            redis.write(&pipeline, None).await;
        }
    }
}

fn describe(gist: &Gist, report: Option<&Report>) -> Value {
    let ago = |age: Duration| format!("{:.0}", Timestamp::now().checked_sub(age).unwrap_or_default());
    let state = json!({"status": gist.status, "message": gist.message, "attemptedAt": ago(Duration::ZERO)});
    let mut info = json!({"connectionState": state, "applicationsCount": gist.applications});
    if let Some(discovery) = report.and_then(|report| report.discovery.as_ref()) {
        (info["serverVersion"], info["apiVersions"]) = (discovery.version().into(), discovery.api_versions().into());
    }
    if let Some(Report { answers: true, age, kinds, objects, .. }) = report {
        info["cacheInfo"] = json!({"resourcesCount": objects, "apisCount": kinds, "lastCacheSyncTime": ago(*age)});
    }
    info
}
