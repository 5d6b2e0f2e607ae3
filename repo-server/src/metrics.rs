//! The repo-server's metrics, in the process's default registry.

use std::sync::LazyLock;
use std::time::Duration;

use prometheus::{
    HistogramTimer, HistogramVec, IntCounterVec, IntGauge, register_histogram_vec, register_int_counter_vec,
    register_int_gauge,
};

struct Metrics {
    git_requests: IntCounterVec,
    git_durations: HistogramVec,
    renders: IntCounterVec,
    render_durations: HistogramVec,
    downloads: IntCounterVec,
    lookups: IntCounterVec,
    cache_bytes: IntGauge,
    mirror_bytes: IntGauge,
}

static METRICS: LazyLock<Metrics> = LazyLock::new(|| register().expect("the names are valid and distinct"));

fn register() -> prometheus::Result<Metrics> {
    let git = &["repo", "request_type"];
    Ok(Metrics {
        git_requests: register_int_counter_vec!("argocd_git_request_total", "Listings and fetches run", git)?,
        git_durations: register_histogram_vec!(
            "argocd_git_request_duration_seconds",
            "How long listings and fetches took",
            git,
            vec![0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 10.0, 20.0]
        )?,
        renders: register_int_counter_vec!(
            "argosy_renders_total",
            "Renders that no cache could answer",
            &["source_type", "result"]
        )?,
        render_durations: register_histogram_vec!(
            "argosy_render_duration_seconds",
            "How long renders took, once it was their turn",
            &["source_type"],
            vec![0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 90.0]
        )?,
        downloads: register_int_counter_vec!(
            "argosy_downloads_total",
            "Charts, OCI artifacts and files downloaded",
            &["kind", "result"]
        )?,
        lookups: register_int_counter_vec!(
            "argosy_render_cache_lookups_total",
            "Lookups in the render cache, by what answered them",
            &["result"]
        )?,
        cache_bytes: register_int_gauge!("argosy_render_cache_bytes", "Size of the renders held in memory")?,
        mirror_bytes: register_int_gauge!("argosy_git_mirror_bytes", "Size of the git mirrors on disk")?,
    })
}

/// The request lasts until the timer is dropped.
pub(crate) fn git_request(repository: &str, request_type: &str) -> HistogramTimer {
    METRICS.git_requests.with_label_values(&[repository, request_type]).inc();
    METRICS.git_durations.with_label_values(&[repository, request_type]).start_timer()
}

pub(crate) fn rendered(source_type: &str, succeeded: bool, took: Duration) {
    METRICS.renders.with_label_values(&[source_type, if succeeded { "success" } else { "failure" }]).inc();
    METRICS.render_durations.with_label_values(&[source_type]).observe(took.as_secs_f64());
}

pub(crate) fn downloaded(kind: &str, succeeded: bool) {
    METRICS.downloads.with_label_values(&[kind, if succeeded { "success" } else { "failure" }]).inc();
}

pub(crate) fn cache_lookup(result: &str) {
    METRICS.lookups.with_label_values(&[result]).inc();
}

pub(crate) fn mirrors_size(bytes: u64) {
    METRICS.mirror_bytes.set(bytes.cast_signed());
}

pub(crate) fn cache_size(bytes: u64) {
    METRICS.cache_bytes.set(bytes.cast_signed());
}
