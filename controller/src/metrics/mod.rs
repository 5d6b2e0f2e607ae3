//! The shard's metrics. Those named `argocd_` have Argo CD's labels.

mod chosen;

use std::sync::LazyLock;

use argosy_model::application::Application;
use argosy_model::repository::normalize_url;
pub(crate) use chosen::Choice;
use prometheus::{
    HistogramVec, IntCounterVec, IntGaugeVec, register_histogram_vec, register_int_counter_vec, register_int_gauge_vec,
};

pub(crate) struct Metrics {
    app_info: IntGaugeVec,
    pub(crate) reconciles: HistogramVec,
    pub(crate) refreshes: IntCounterVec,
    pub(crate) syncs: IntCounterVec,
    pub(crate) cluster_events: IntCounterVec,
    pub(crate) dropped_events: IntCounterVec,
    orphans: IntGaugeVec,
}

pub(crate) static METRICS: LazyLock<Metrics> = LazyLock::new(|| register().expect("the names are valid and distinct"));

fn register() -> prometheus::Result<Metrics> {
    Ok(Metrics {
        app_info: register_int_gauge_vec!(
            "argocd_app_info",
            "The applications that this shard owns",
            &[
                "namespace",
                "name",
                "project",
                "autosync_enabled",
                "repo",
                "dest_server",
                "dest_namespace",
                "sync_status",
                "health_status",
                "operation"
            ]
        )?,
        reconciles: register_histogram_vec!(
            "argocd_app_reconcile",
            "How long refreshes took, in seconds",
            &["namespace", "dest_server"],
            vec![0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0]
        )?,
        refreshes: register_int_counter_vec!("argosy_refreshes_total", "Refreshes, by their first cause", &["cause"])?,
        syncs: register_int_counter_vec!(
            "argocd_app_sync_total",
            "Finished operations",
            &["namespace", "name", "project", "dest_server", "phase", "dry_run"]
        )?,
        dropped_events: register_int_counter_vec!(
            "argosy_events_dropped_total",
            "Kubernetes Events that were not recorded",
            &["reason"]
        )?,
        orphans: register_int_gauge_vec!(
            "argocd_app_orphaned_resources_count",
            "Orphans in the application's namespace",
            &["namespace", "name", "project"]
        )?,
        cluster_events: register_int_counter_vec!(
            "argocd_cluster_events_total",
            "Watch events received",
            &["server", "group", "kind"]
        )?,
    })
}

/// The series of one application, which go when this is dropped.
#[derive(Default)]
pub(crate) struct AppSeries {
    info: Vec<String>,
    orphans: Vec<String>,
    syncs: Vec<[String; 6]>,
    chosen: chosen::Series,
}

impl AppSeries {
    pub(crate) fn show(&mut self, app: &Application, server: &str) {
        self.chosen.show(app);
        let operation = match (&app.metadata.deletion_timestamp, &app.operation) {
            (Some(_), _) => "delete",
            (_, Some(_)) => "sync",
            _ => "",
        };
        let labels = vec![
            app.metadata.namespace.clone(),
            app.metadata.name.clone(),
            app.spec.project_name().to_owned(),
            app.spec.automated().is_some().to_string(),
            app.spec.all_sources().first().map(|source| public_url(&source.repo_url)).unwrap_or_default(),
            server.to_owned(),
            app.spec.destination.namespace.clone(),
            format!("{:?}", app.status.sync_code()),
            format!("{:?}", app.status.health_code()),
            operation.to_owned(),
        ];
        if labels != self.info {
            METRICS.app_info.with_label_values(&labels).set(1);
            let _ = METRICS.app_info.remove_label_values(&std::mem::replace(&mut self.info, labels));
        }
    }

    pub(crate) fn show_orphans(&mut self, app: &Application, count: Option<usize>) {
        let labels = count.map(|count| {
            let labels = [&app.metadata.namespace, &app.metadata.name, app.spec.project_name()].map(str::to_owned);
            METRICS.orphans.with_label_values(&labels).set(count as i64);
            labels.to_vec()
        });
        let old = std::mem::replace(&mut self.orphans, labels.unwrap_or_default());
        if old != self.orphans {
            let _ = METRICS.orphans.remove_label_values(&old);
        }
    }

    pub(crate) fn count_sync(&mut self, app: &Application, server: &str) {
        let Some(state) = &app.status.operation_state else { return };
        let labels = [
            app.metadata.namespace.clone(),
            app.metadata.name.clone(),
            app.spec.project_name().to_owned(),
            server.to_owned(),
            format!("{:?}", state.phase),
            state.operation.sync.as_ref().is_some_and(|sync| sync.dry_run).to_string(),
        ];
        METRICS.syncs.with_label_values(&labels).inc();
        if !self.syncs.contains(&labels) {
            self.syncs.push(labels);
        }
    }
}

impl Drop for AppSeries {
    fn drop(&mut self) {
        let _ = METRICS.app_info.remove_label_values(&self.info);
        let _ = METRICS.orphans.remove_label_values(&self.orphans);
        for labels in &self.syncs {
            let _ = METRICS.syncs.remove_label_values(labels);
        }
    }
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
