//! The engine's functions wired straight to an API server, with no controller between.

use std::sync::Arc;

use argosy_engine::{
    desired::{Desired, Manifest as Placed, Placement},
    diff::FIELD_MANAGER,
    live::{Lens, Live},
    tracking::Header,
    write::ownership,
};
use argosy_model::{application::Spec, cluster::Cluster, settings::Settings};
use argosy_testbed::Client;

use crate::world::*;

pub(super) struct Bench {
    pub(super) world: World,
    client: Client,
    settings: Settings,
}

impl Bench {
    pub(super) fn new() -> Self {
        let world = World::new();
        Self { client: world.cluster.as_manager(FIELD_MANAGER), settings: Settings::default(), world }
    }

    pub(super) fn place(&self, git: &Value) -> Arc<Placed> {
        let mut spec = Spec::default();
        spec.destination.namespace.clone_from(&self.world.work.name);
        let placement = Placement {
            instance: &self.world.id,
            spec: &spec,
            settings: &self.settings,
            cluster: &Cluster::in_cluster(),
            is_namespaced: &|_| Some(true),
            permits: &|_| Ok(()),
        };
        Desired::place([&git.to_string().into()], &placement).unwrap().manifests.remove(0)
    }

    pub(super) fn record(&self, manifest: &Placed, live: &Value, previous: Option<&Live>) -> Live {
        let header = Header::parse(live.to_string().as_bytes()).unwrap();
        Lens::new(&self.settings).record(&manifest.key.group_kind(), &header, live, Some(manifest), previous)
    }

    pub(super) fn dry_run(&self, manifest: &Placed) -> Value {
        self.client.dry_run(&manifest.body()).unwrap()
    }

    /// Migrates, applies, and displaces what makes the server refuse.
    pub(super) fn sync(&self, git: &Value) -> Value {
        let manifest = self.place(git);
        let body = manifest.body();
        let migrate = |live: &Value| {
            let patch = ownership::migration(live, None).filter(|_| self.record(&manifest, live, None).needs_migration);
            patch.map(|patch| self.client.patch(&body, &patch).unwrap())
        };
        let live = self.world.work.live(git);
        let live = Some(&live).filter(|live| !live.is_null()).and_then(migrate).unwrap_or(live);
        let applied = self.client.apply(&body).unwrap_or_else(|refusal| {
            let patch = ownership::displacement(&manifest.key, &body, &live).unwrap_or_else(|| panic!("{refusal}"));
            self.client.patch(&body, &patch).unwrap();
            self.client.apply(&body).unwrap()
        });
        // An object with no `managedFields` shows what there is to migrate only now.
        let was_unrecorded = !live.is_null() && live["metadata"]["managedFields"].is_null();
        if was_unrecorded && migrate(&applied).is_some() { self.client.apply(&body).unwrap() } else { applied }
    }

    pub(super) fn apply_client_side(&self, git: &Value) -> Value {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, self.place(git).body().to_string()).unwrap();
        let from_file = format!("--filename={}", file.path().display());
        self.world.cluster.kubectl(&["apply", "--validate=false", &from_file]).unwrap();
        self.world.work.live(git)
    }

    pub(super) fn edit(&self, manager: &str, git: &Value, change: &Value) -> Value {
        self.world.cluster.as_manager(manager).patch(&git.inside(&self.world.work.name), change).unwrap()
    }
}

/// An object without the bookkeeping of who wrote it and when.
pub(super) fn values(object: &Value) -> Value {
    object.with(json!({"metadata": {
        "managedFields": null,
        "resourceVersion": null,
        "generation": null,
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": null},
    }}))
}
