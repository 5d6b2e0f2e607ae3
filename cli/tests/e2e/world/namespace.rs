//! A namespace as a test sees it. A manifest names an object, and is placed here unless it has a namespace.

use std::sync::Arc;

use argosy_testbed::{Cluster, Simulator, failed_job_status, ready_status};

use super::{Manifest, Value, object, until, until_some};

pub(crate) struct Namespace {
    pub(crate) name: String,
    pub(crate) cluster: Arc<Cluster>,
}

impl Namespace {
    pub(super) fn create(cluster: &Arc<Cluster>, name: &str) -> Self {
        cluster.apply(&object("v1", "Namespace", name)).unwrap();
        Self { name: name.into(), cluster: cluster.clone() }
    }

    /// The live object, or null, so that `live(..)["data"]["key"]` needs no check.
    #[track_caller]
    pub(crate) fn live(&self, manifest: &Value) -> Value {
        self.cluster.get(&self.place(manifest)).unwrap().unwrap_or_default()
    }

    #[track_caller]
    pub(crate) fn has(&self, manifest: &Value) -> bool {
        !self.live(manifest).is_null()
    }

    /// Waits until the object exists and has all that `manifest` has, and returns it.
    #[track_caller]
    pub(crate) fn until_matches(&self, manifest: &Value) -> Value {
        until_some(&format!("the cluster has {manifest}"), || {
            Some(self.live(manifest)).filter(|live| covers(live, manifest))
        })
    }

    #[track_caller]
    pub(crate) fn until_gone(&self, manifest: &Value) {
        until(&format!("{} is gone", describe(manifest)), || !self.has(manifest));
    }

    #[track_caller]
    pub(crate) fn apply(&self, manifest: &Value) -> Value {
        self.cluster.apply(&self.place(manifest)).unwrap()
    }

    /// Someone else's edit: a merge patch, or a JSON patch if `change` is an array.
    #[track_caller]
    pub(crate) fn edit(&self, manifest: &Value, change: Value) -> Value {
        self.cluster.patch(&self.place(manifest), &change).unwrap()
    }

    #[track_caller]
    pub(crate) fn delete(&self, manifest: &Value) {
        self.cluster.delete(&self.place(manifest)).unwrap();
    }

    /// Waits until the object exists, and merges `status` into its own.
    #[track_caller]
    pub(crate) fn report(&self, manifest: &Value, status: Value) {
        self.cluster.patch_status(&self.until_exists(manifest), &status).unwrap();
    }

    /// Reports one workload as rolled out, bound or completed.
    #[track_caller]
    pub(crate) fn make_ready(&self, manifest: &Value) {
        self.report(manifest, ready_status(&self.until_exists(manifest)).unwrap());
    }

    #[track_caller]
    pub(crate) fn fail_job(&self, job: &Value) {
        self.report(job, failed_job_status(&self.until_exists(job)));
    }

    /// Makes every workload here ready, for as long as the result is kept.
    pub(crate) fn simulate(&self) -> Simulator {
        Simulator::start(&self.cluster, Some(&self.name)).unwrap()
    }

    #[track_caller]
    fn until_exists(&self, manifest: &Value) -> Value {
        until_some(&format!("{} exists", describe(manifest)), || self.cluster.get(&self.place(manifest)).unwrap())
    }

    fn place(&self, manifest: &Value) -> Value {
        manifest.inside(manifest["metadata"]["namespace"].as_str().unwrap_or(&self.name))
    }
}

fn describe(manifest: &Value) -> String {
    format!("{} {}", manifest["kind"], manifest["metadata"]["name"])
}

/// Whether `actual` has all that `expected` has. Lists must be equally long, and null stands for absent.
pub(super) fn covers(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(_), Value::Object(fields)) => fields.iter().all(|(key, field)| covers(&actual[key], field)),
        (Value::Array(items), Value::Array(expected)) => {
            items.len() == expected.len() && items.iter().zip(expected).all(|(item, expected)| covers(item, expected))
        }
        _ => actual == expected,
    }
}
