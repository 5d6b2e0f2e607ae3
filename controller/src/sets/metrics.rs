//! The metrics of sets. Those named `argocd_` have Argo CD's labels.

use std::sync::LazyLock;
use std::time::Duration;

use argosy_model::application::AppKey;
use prometheus::{
    HistogramVec, IntCounterVec, IntGaugeVec, register_histogram_vec, register_int_counter_vec, register_int_gauge_vec,
};

use super::memory::Run;

struct Metrics {
    info: IntGaugeVec,
    owned: IntGaugeVec,
    held: IntGaugeVec,
    reconciles: HistogramVec,
    runs: IntCounterVec,
}

static METRICS: LazyLock<Metrics> = LazyLock::new(|| register().expect("the names are valid and distinct"));

fn register() -> prometheus::Result<Metrics> {
    let set = &["namespace", "name"];
    Ok(Metrics {
        info: register_int_gauge_vec!(
            "argocd_appset_info",
            "The sets that this shard owns",
            &["namespace", "name", "resource_update_status"]
        )?,
        owned: register_int_gauge_vec!("argocd_appset_owned_applications", "A set's Applications", set)?,
        held: register_int_gauge_vec!(
            "argosy_appset_deletions_held",
            "Whether a set's deletions wait for approval",
            set
        )?,
        reconciles: register_histogram_vec!(
            "argocd_appset_reconcile",
            "How long passes over a set took, in seconds",
            set
        )?,
        runs: register_int_counter_vec!(
            "argosy_generator_runs_total",
            "Runs of generators that ask a server",
            &["generator", "result"]
        )?,
    })
}

pub(super) fn count(run: &Run) {
    METRICS.runs.with_label_values(&[run.query.kind(), if run.outcome.is_ok() { "ok" } else { "error" }]).inc();
}

/// The series of one set, which go when this is dropped.
pub(super) struct SetSeries([String; 3]);

impl SetSeries {
    pub(super) fn new(set: &AppKey) -> Self {
        Self([set.namespace.clone(), set.name.clone(), String::new()])
    }

    pub(super) fn show(&mut self, update_status: &str, owned: usize, is_held: bool, took: Duration) {
        if self.0[2] != update_status {
            let _ = METRICS.info.remove_label_values(&self.0);
            self.0[2] = update_status.to_owned();
            METRICS.info.with_label_values(&self.0).set(1);
        }
        METRICS.owned.with_label_values(&self.0[..2]).set(owned as i64);
        METRICS.held.with_label_values(&self.0[..2]).set(is_held.into());
        METRICS.reconciles.with_label_values(&self.0[..2]).observe(took.as_secs_f64());
    }
}

impl Drop for SetSeries {
    fn drop(&mut self) {
        let _ = METRICS.info.remove_label_values(&self.0);
        let _ = METRICS.owned.remove_label_values(&self.0[..2]);
        let _ = METRICS.held.remove_label_values(&self.0[..2]);
        let _ = METRICS.reconciles.remove_label_values(&self.0[..2]);
    }
}
