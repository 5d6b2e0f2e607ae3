//! The shard's metrics. Those named `argocd_` have Argo CD's labels.

mod chosen;
mod series;

use std::sync::LazyLock;

use argosy_model::repository::normalize_url;
pub(crate) use chosen::Choice;
use prometheus::{HistogramVec, IntCounterVec, register_histogram_vec, register_int_counter_vec};
pub(crate) use series::AppSeries;

pub(crate) struct Metrics {
    pub(crate) reconciles: HistogramVec,
    pub(crate) refreshes: IntCounterVec,
    pub(crate) cluster_events: IntCounterVec,
    pub(crate) dropped_events: IntCounterVec,
}

pub(crate) static METRICS: LazyLock<Metrics> = LazyLock::new(|| register().expect("the names are valid and distinct"));

fn register() -> prometheus::Result<Metrics> {
    Ok(Metrics {
        reconciles: register_histogram_vec!(
            "argocd_app_reconcile",
            "How long refreshes took, in seconds",
            &["namespace", "dest_server"],
            vec![0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0]
        )?,
        refreshes: register_int_counter_vec!("argosy_refreshes_total", "Refreshes, by their first cause", &["cause"])?,
        dropped_events: register_int_counter_vec!(
            "argosy_events_dropped_total",
            "Kubernetes Events that were not recorded",
            &["reason"]
        )?,
        cluster_events: register_int_counter_vec!(
            "argocd_cluster_events_total",
            "Watch events received",
            &["server", "group", "kind"]
        )?,
    })
}

/// Without the password or token that some put in an HTTP URL.
pub(crate) fn public_url(url: &str) -> String {
    let url = normalize_url(url);
    let Some((scheme, rest)) = url.split_once("://").filter(|(scheme, _)| scheme.starts_with("http")) else {
        return url;
    };
    let authority = rest.split('/').next().unwrap_or(rest);
    format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}

#[cfg(test)]
mod tests {
    #[test]
    fn credentials_stay_out_of_labels() {
        assert_eq!(super::public_url("https://robot:hunter2@git.example/a@b.git"), "https://git.example/a@b");
    }
}
