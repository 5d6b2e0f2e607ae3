//! The series of each application. They are kept packed and unfolded for a scrape, since the library's own take
//! 2 KB each.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use argosy_model::application::Application;
use parking_lot::Mutex;
use prometheus::core::{Collector, Desc};
use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};

use super::{chosen, public_url};

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Info,
    Syncs,
    Orphans,
}

/// In the order of [`Family`].
const FAMILIES: [(&str, &str, MetricType, &str); 3] = [
    (
        "argocd_app_info",
        "The applications that this shard owns",
        MetricType::GAUGE,
        "autosync_enabled dest_namespace dest_server health_status name namespace operation project repo sync_status",
    ),
    (
        "argocd_app_sync_total",
        "Finished operations",
        MetricType::COUNTER,
        "dest_server dry_run name namespace phase project",
    ),
    (
        "argocd_app_orphaned_resources_count",
        "Orphans in the application's namespace",
        MetricType::GAUGE,
        "name namespace project",
    ),
];

static SAMPLES: LazyLock<Mutex<HashMap<u64, Vec<Sample>>>> = LazyLock::new(|| {
    let describe = |(name, help, _, labels): (&str, &str, _, &str)| {
        let labels = labels.split(' ').map(str::to_owned).collect();
        Desc::new(name.into(), help.into(), labels, HashMap::new()).expect("the names are valid")
    };
    prometheus::register(Box::new(Applications(FAMILIES.map(describe)))).expect("the names are distinct");
    Mutex::default()
});

struct Sample {
    family: Family,
    /// The values of its family's labels, as a JSON array.
    labels: Box<str>,
    value: usize,
}

/// The series of one application, which go when this is dropped.
pub(crate) struct AppSeries {
    id: u64,
    chosen: chosen::Series,
}

impl Default for AppSeries {
    fn default() -> Self {
        static IDS: AtomicU64 = AtomicU64::new(0);
        Self { id: IDS.fetch_add(1, Ordering::Relaxed), chosen: chosen::Series::default() }
    }
}

impl AppSeries {
    pub(crate) fn show(&mut self, app: &Application, server: &str) {
        self.chosen.show(app);
        let operation = match (&app.metadata.deletion_timestamp, &app.operation) {
            (Some(_), _) => "delete",
            (_, Some(_)) => "sync",
            _ => "",
        };
        let labels = pack(&[
            &app.spec.automated().is_some().to_string(),
            &app.spec.destination.namespace,
            server,
            &format!("{:?}", app.status.health_code()),
            &app.metadata.name,
            &app.metadata.namespace,
            operation,
            app.spec.project_name(),
            &app.spec.all_sources().first().map(|source| public_url(&source.repo_url)).unwrap_or_default(),
            &format!("{:?}", app.status.sync_code()),
        ]);
        self.replace(Family::Info, Some((labels, 1)));
    }

    pub(crate) fn show_orphans(&mut self, app: &Application, count: Option<usize>) {
        let labels = || pack(&[&app.metadata.name, &app.metadata.namespace, app.spec.project_name()]);
        self.replace(Family::Orphans, count.map(|count| (labels(), count)));
    }

    pub(crate) fn count_sync(&mut self, app: &Application, server: &str) {
        let Some(state) = &app.status.operation_state else { return };
        let labels = pack(&[
            server,
            &state.operation.sync.as_ref().is_some_and(|sync| sync.dry_run).to_string(),
            &app.metadata.name,
            &app.metadata.namespace,
            &format!("{:?}", state.phase),
            app.spec.project_name(),
        ]);
        let mut all = SAMPLES.lock();
        let samples = all.entry(self.id).or_default();
        match samples.iter_mut().find(|sample| sample.family == Family::Syncs && sample.labels == labels) {
            Some(sample) => sample.value += 1,
            None => samples.push(Sample { family: Family::Syncs, labels, value: 1 }),
        }
    }

    fn replace(&self, family: Family, new: Option<(Box<str>, usize)>) {
        let mut all = SAMPLES.lock();
        let samples = all.entry(self.id).or_default();
        samples.retain(|sample| sample.family != family);
        samples.extend(new.map(|(labels, value)| Sample { family, labels, value }));
    }
}

impl Drop for AppSeries {
    fn drop(&mut self) {
        SAMPLES.lock().remove(&self.id);
    }
}

fn pack(labels: &[&str]) -> Box<str> {
    serde_json::to_string(labels).expect("they are text").into()
}

struct Applications([Desc; 3]);

impl Collector for Applications {
    fn desc(&self) -> Vec<&Desc> {
        self.0.iter().collect()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let mut metrics = FAMILIES.map(|_| Vec::new());
        for sample in SAMPLES.lock().values().flatten() {
            metrics[sample.family as usize].push(unfold(sample));
        }
        let gather = |((name, help, kind, _), metrics): ((&str, &str, _, _), _)| {
            let mut family = MetricFamily::default();
            family.set_name(name.into());
            family.set_help(help.into());
            family.set_field_type(kind);
            family.set_metric(metrics);
            family
        };
        FAMILIES.into_iter().zip(metrics).map(gather).collect()
    }
}

fn unfold(sample: &Sample) -> Metric {
    let (_, _, kind, names) = FAMILIES[sample.family as usize];
    let values: Vec<String> = serde_json::from_str(&sample.labels).expect("they were packed here");
    let pair = |(name, value): (&str, String)| {
        let mut pair = LabelPair::default();
        pair.set_name(name.into());
        pair.set_value(value);
        pair
    };
    let mut metric = Metric::from_label(names.split(' ').zip(values).map(pair).collect());
    if kind == MetricType::COUNTER {
        let mut counter = Counter::default();
        counter.set_value(sample.value as f64);
        metric.set_counter(counter);
    } else {
        let mut gauge = Gauge::default();
        gauge.set_value(sample.value as f64);
        metric.set_gauge(gauge);
    }
    metric
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn scraped() -> Vec<String> {
        let text = prometheus::TextEncoder::new().encode_to_string(&prometheus::gather()).unwrap();
        text.lines().filter(|line| line.contains(r#"name="packed""#)).map(str::to_owned).collect()
    }

    #[test]
    fn series_follow_their_application_and_go_with_it() {
        let mut app = Application::from_value(json!({
            "metadata": {"name": "packed", "namespace": "home"},
            "spec": {"project": "team", "source": {"repoURL": "https://git/a"}, "destination": {"namespace": "a\"b"}},
            "status": {"operationState": {"phase": "Failed"}},
        }))
        .unwrap();
        let mut series = AppSeries::default();
        series.show(&app, "old");
        series.show_orphans(&app, Some(3));
        series.count_sync(&app, "there");
        series.count_sync(&app, "there");
        app.operation = Some(Default::default());
        series.show(&app, "there");
        let expected = [
            concat!(
                r#"argocd_app_info{autosync_enabled="false",dest_namespace="a\"b",dest_server="there","#,
                r#"health_status="Unknown",name="packed",namespace="home",operation="sync",project="team","#,
                r#"repo="https://git/a",sync_status="Unknown"} 1"#,
            ),
            r#"argocd_app_orphaned_resources_count{name="packed",namespace="home",project="team"} 3"#,
            concat!(
                r#"argocd_app_sync_total{dest_server="there",dry_run="false",name="packed",namespace="home","#,
                r#"phase="Failed",project="team"} 2"#,
            ),
        ];
        assert_eq!(scraped(), expected);
        series.show_orphans(&app, None);
        assert_eq!(scraped(), [expected[0], expected[2]]);
        drop(series);
        assert!(scraped().is_empty());
    }
}
