//! The state of each cluster's connection, read when metrics are scraped.

use std::sync::Weak;

use prometheus::core::{Collector, Desc};
use prometheus::proto::MetricFamily;
use prometheus::{GaugeVec, Opts};

use super::Clusters;

const FAMILIES: [(&str, &str, &[&str]); 3] = [
    ("argocd_cluster_info", "The clusters that this shard uses", &["server", "k8s_version", "name"]),
    ("argocd_cluster_connection_status", "Whether the cluster answers", &["server", "k8s_version"]),
    (
        "argosy_cluster_view_age_seconds",
        "The age of the oldest part of this shard's view of the cluster; 0 while every kind is watched",
        &["server"],
    ),
];

fn gauges() -> [GaugeVec; 3] {
    FAMILIES.map(|(name, help, labels)| GaugeVec::new(Opts::new(name, help), labels).expect("the names are valid"))
}

struct Connections {
    clusters: Weak<Clusters>,
    described: [GaugeVec; 3],
}

pub(super) fn register(clusters: Weak<Clusters>) {
    prometheus::register(Box::new(Connections { clusters, described: gauges() })).expect("a process has one shard");
}

impl Collector for Connections {
    fn desc(&self) -> Vec<&Desc> {
        self.described.iter().flat_map(Collector::desc).collect()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let Some(clusters) = self.clusters.upgrade() else { return Vec::new() };
        let [info, connected, age] = gauges();
        for report in clusters.reports() {
            let (server, version) = (report.server.as_str(), report.discovery.as_ref().map_or("", |it| it.version()));
            info.with_label_values(&[server, version, &report.name]).set(1.0);
            connected.with_label_values(&[server, version]).set(f64::from(report.answers));
            age.with_label_values(&[server]).set(report.age.as_secs_f64());
        }
        [info, connected, age].iter().flat_map(Collector::collect).collect()
    }
}
