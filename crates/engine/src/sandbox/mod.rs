//! For tests: an application, its git, and a map of objects that follows the engine's actions.

mod executor;
pub(crate) mod objects;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use argosy_model::application::Application;
use argosy_model::cluster::Cluster;
use argosy_model::resource::{GroupKind, ResourceKey};
use argosy_model::settings::Settings;
use bytes::Bytes;
pub(crate) use executor::Executor;
use jiff::Timestamp;
use objects::merged;
use serde_json::{Value, json};

use crate::desired::{Desired, Manifest, Placement};
use crate::fields::{items, text};
use crate::live::{Lens, Live, Object, Observation};
use crate::problem::Problem;
use crate::sync::Outcome;
use crate::tracking::Header;
use crate::write::{Action, release};

pub(crate) fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_700_000_000 + second).unwrap()
}

#[derive(Clone)]
pub(crate) struct Sandbox {
    pub(crate) app: Application,
    pub(crate) settings: Settings,
    pub(crate) cluster: Cluster,
    pub(crate) git: Vec<Value>,
    pub(crate) objects: BTreeMap<ResourceKey, Value>,
    pub(crate) unserved: BTreeSet<(GroupKind, String)>,
    /// Such as `create a`, `update a`, `delete a`.
    pub(crate) log: Vec<String>,
    uids: usize,
}

impl Sandbox {
    /// The application `shop`, for the namespace `work`. Its project forbids objects named `forbidden`.
    pub(crate) fn new(git: impl IntoIterator<Item = Value>) -> Self {
        let app = json!({
            "metadata": {"name": "shop", "namespace": "gitops", "uid": "app", "resourceVersion": "7"},
            "spec": {"source": {"repoURL": "repo"}, "destination": {"namespace": "work"}},
        });
        Self {
            app: Application::from_value(app).unwrap(),
            settings: Settings::default(),
            cluster: Cluster::in_cluster(),
            git: git.into_iter().collect(),
            objects: BTreeMap::new(),
            unserved: BTreeSet::new(),
            log: Vec::new(),
            uids: 0,
        }
    }

    /// With `earlier` applied and ready, and an empty log.
    pub(crate) fn after(earlier: impl IntoIterator<Item = Value>, git: impl IntoIterator<Item = Value>) -> Self {
        let mut sandbox = Self::new(earlier);
        sandbox.desired().manifests.iter().for_each(|manifest| drop(sandbox.write(&manifest.key, manifest.body())));
        while sandbox.tick() {}
        Self { git: git.into_iter().collect(), log: Vec::new(), ..sandbox }
    }

    pub(crate) fn with_spec(mut self, change: Value) -> Self {
        self.app.spec = serde_json::from_value(merged(json!(self.app.spec), change)).unwrap();
        self
    }

    pub(crate) fn place(&self) -> Result<Desired, Problem> {
        let rendered: Vec<Bytes> = self.git.iter().map(|manifest| manifest.to_string().into()).collect();
        let cluster_scoped = ["Namespace", "CustomResourceDefinition", "ClusterRole"];
        let placement = Placement {
            instance: "shop",
            spec: &self.app.spec,
            settings: &self.settings,
            cluster: &self.cluster,
            is_namespaced: &|kind| (kind.group != "example.com").then(|| !cluster_scoped.contains(&kind.kind.as_str())),
            permits: &|key| if key.name == "forbidden" { Err("not permitted".into()) } else { Ok(()) },
        };
        Desired::place(&rendered, &placement)
    }

    pub(crate) fn desired(&self) -> Desired {
        self.place().unwrap()
    }

    pub(crate) fn record(&self, key: &ResourceKey, object: &Value, manifest: Option<&Manifest>) -> Live {
        Lens::new(&self.settings).record(&key.group_kind(), &header(object), object, manifest, None)
    }

    /// Includes objects that are not the application's, which the engine must leave alone by itself.
    pub(crate) fn observe(&self, desired: &Desired) -> Observation {
        let mut objects = BTreeMap::new();
        let blank = || Object { version: "v1".into(), manifest: None, live: None };
        for manifest in desired.manifests.iter().filter(|manifest| !manifest.key.name.is_empty()) {
            objects.insert(manifest.key.clone(), Object { manifest: Some(manifest.clone()), ..blank() });
        }
        for (key, live) in &self.objects {
            let object = objects.entry(key.clone()).or_insert_with(blank);
            object.live = Some(Arc::new(self.record(key, live, object.manifest.as_deref())));
        }
        Observation { instance: "shop".into(), objects, unserved: self.unserved.clone() }
    }

    /// Refuses objects named `invalid…`, and updates to those named `fixed…`.
    pub(crate) fn perform(&mut self, action: &Action) -> Outcome {
        let (target, change) = match action {
            Action::Write(write) => {
                let key = &write.manifest.key;
                return if key.name.starts_with("invalid") {
                    Outcome::Failed("refused".into())
                } else if key.name.starts_with("fixed") && self.objects.contains_key(key) {
                    Outcome::Immutable("immutable".into())
                } else {
                    self.write(key, write.body(None).unwrap())
                };
            }
            Action::Delete(target, _) => {
                self.log.push(format!("delete {}", target.key.name));
                (target, json!({"metadata": {"deletionTimestamp": at(0)}}))
            }
            Action::Release(target) => (target, release(&self.objects[&target.key])),
        };
        let object = self.objects.get_mut(&target.key).unwrap();
        assert_eq!(object["metadata"]["uid"], target.live.uid);
        *object = merged(object.take(), change);
        Outcome::Done
    }

    fn write(&mut self, key: &ResourceKey, mut body: Value) -> Outcome {
        let Some(old) = self.objects.get_mut(key) else {
            self.uids += 1;
            body["metadata"]["uid"] = self.uids.to_string().into();
            body["status"] = json!({"phase": "Pending"});
            self.objects.insert(key.clone(), body);
            self.log.push(format!("create {}", key.name));
            return Outcome::Created;
        };
        let new = merged(old.clone(), body);
        if std::mem::replace(old, new) == *old {
            self.log.push(format!("touch {}", key.name));
            return Outcome::Unchanged;
        }
        self.log.push(format!("update {}", key.name));
        Outcome::Configured
    }

    /// Lets time pass: what was deleted goes, and Jobs and claims end, badly if they are named `bad…`.
    /// Those named `slow…` never do. Tells whether anything changed.
    pub(crate) fn tick(&mut self) -> bool {
        let before = self.objects.clone();
        self.objects.retain(|_, object| {
            object["metadata"]["deletionTimestamp"].is_null() || !items(&object["metadata"]["finalizers"]).is_empty()
        });
        for (key, object) in self.objects.iter_mut().filter(|(key, _)| !key.name.starts_with("slow")) {
            let (phase, ending) = if key.name.starts_with("bad") { ("Lost", "Failed") } else { ("Bound", "Complete") };
            let conditions = json!([{"type": ending, "status": "True"}, {"type": "Established", "status": "True"}]);
            object["status"] = json!({"phase": phase, "conditions": conditions});
        }
        self.objects != before
    }

    pub(crate) fn edit(&mut self, name: &str, change: Value) {
        let object = self.objects.values_mut().find(|object| object["metadata"]["name"] == name).unwrap();
        *object = merged(object.take(), change);
    }

    pub(crate) fn approve_deletion(&mut self, time: Timestamp) {
        self.app.metadata.annotations.insert("argocd.argoproj.io/deletion-approved".into(), time.to_string());
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.objects.values().map(|object| text(&object["metadata"]["name"])).collect();
        names.sort_unstable();
        names
    }

    pub(crate) fn story(&self) -> String {
        self.log.join(", ")
    }
}

pub(crate) fn header(object: &Value) -> Header {
    Header::parse(object.to_string().as_bytes()).unwrap()
}
