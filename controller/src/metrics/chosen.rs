//! `argocd_app_labels` and `argocd_app_condition`, which show only what the operator has chosen.

use std::sync::OnceLock;

use anyhow::Context;
use argosy_model::application::Application;
use prometheus::{IntGaugeVec, register_int_gauge_vec};

const IDENTITY: [&str; 3] = ["namespace", "name", "project"];

static FAMILIES: OnceLock<Families> = OnceLock::new();

#[derive(clap::Args, Clone, Debug)]
pub(crate) struct Choice {
    /// Labels of Applications to export as argocd_app_labels
    #[arg(long, env = "ARGOSY_METRICS_APPLICATION_LABELS", value_name = "KEY,...", value_delimiter = ',')]
    metrics_application_labels: Vec<String>,

    /// Types of conditions to export as argocd_app_condition
    #[arg(long, env = "ARGOSY_METRICS_APPLICATION_CONDITIONS", value_name = "TYPE,...", value_delimiter = ',')]
    metrics_application_conditions: Vec<String>,
}

struct Families {
    choice: Choice,
    labels: IntGaugeVec,
    conditions: IntGaugeVec,
}

impl Choice {
    pub(crate) fn register(mut self) -> anyhow::Result<()> {
        for names in [&mut self.metrics_application_labels, &mut self.metrics_application_conditions] {
            *names = names.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect();
            names.sort();
            names.dedup();
        }
        let label_name = |key: &String| format!("label_{}", key.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
        let names: Vec<_> = self.metrics_application_labels.iter().map(label_name).collect();
        let names: Vec<_> = IDENTITY.into_iter().chain(names.iter().map(String::as_str)).collect();
        let labels = register_int_gauge_vec!("argocd_app_labels", "The chosen labels of an application", &names)
            .context("--metrics-application-labels: two keys differ only in their punctuation")?;
        let names = [&IDENTITY[..], &["condition"]].concat();
        let conditions = register_int_gauge_vec!("argocd_app_condition", "Conditions of the chosen types", &names)?;
        FAMILIES.get_or_init(|| Families { choice: self, labels, conditions });
        Ok(())
    }
}

/// One application's series, which go when this is dropped.
#[derive(Default)]
pub(super) struct Series(Vec<(&'static IntGaugeVec, Vec<String>)>);

impl Series {
    pub(super) fn show(&mut self, app: &Application) {
        let Some(Families { choice, labels, conditions }) = FAMILIES.get() else { return };
        let identity = [&app.metadata.namespace, &app.metadata.name, app.spec.project_name()];
        let mut shown = Vec::new();
        let mut show = |family: &'static IntGaugeVec, more: Vec<&str>, value: usize| {
            let values: Vec<_> = identity.into_iter().chain(more).map(str::to_owned).collect();
            family.with_label_values(&values).set(value as i64);
            self.0.retain(|old| !(std::ptr::eq(old.0, family) && old.1 == values));
            shown.push((family, values));
        };
        if !choice.metrics_application_labels.is_empty() {
            let value = |key| app.metadata.labels.get(key).map_or("", String::as_str);
            show(labels, choice.metrics_application_labels.iter().map(value).collect(), 1);
        }
        for kind in &choice.metrics_application_conditions {
            match app.status.conditions.iter().filter(|condition| condition.kind == *kind).count() {
                0 => {}
                count => show(conditions, vec![kind], count),
            }
        }
        *self = Self(shown);
    }
}

impl Drop for Series {
    fn drop(&mut self) {
        for (family, values) in &self.0 {
            let _ = family.remove_label_values(values);
        }
    }
}
