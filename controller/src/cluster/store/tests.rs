use argosy_engine::desired::{Desired, Placement};
use argosy_model::application::Application;
use argosy_model::cluster::Cluster;
use argosy_model::settings::Settings;
use bytes::Bytes;
use serde_json::json;

use super::*;

const VIEW: u64 = 1;

/// One application, which wants the ConfigMap `wanted`.
struct Bench {
    store: Store,
    inbox: Arc<Inbox>,
    manifest: Arc<Manifest>,
}

impl Bench {
    fn new() -> Self {
        let settings = Settings::default();
        let app =
            Application::from_value(json!({"metadata": {}, "spec": {"destination": {"namespace": "n"}}})).unwrap();
        let placement = Placement {
            instance: "shop",
            spec: &app.spec,
            settings: &settings,
            cluster: &Cluster::in_cluster(),
            is_namespaced: &|_| Some(true),
            permits: &|_| Ok(()),
        };
        let manifest =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "wanted"}, "data": {"key": "git"}});
        let manifest = Desired::place([&Bytes::from(manifest.to_string())], &placement).unwrap().manifests.remove(0);
        let (mut store, inbox) =
            (Store::new(GroupKind::new("", "ConfigMap"), Arc::new(Lens::new(&settings))), Arc::default());
        store.aim(VIEW, &"shop".into(), &inbox, &[&manifest]);
        let listing = store.begin_list();
        store.end_list(&listing, 1);
        store.read(VIEW);
        Self { store, inbox, manifest }
    }

    /// `wanted` as an apply has left it, with `change` then made to it.
    fn object(&self, uid: u64, version: u64, change: impl FnOnce(&mut Value)) -> Vec<u8> {
        let mut object = self.manifest.body();
        let fields =
            json!({"f:data": {"f:key": {}}, "f:metadata": {"f:annotations": {"f:argocd.argoproj.io/tracking-id": {}}}});
        let metadata = &mut object["metadata"];
        metadata["managedFields"] =
            json!([{"manager": "argocd-controller", "operation": "Apply", "apiVersion": "v1", "fieldsV1": fields}]);
        (metadata["uid"], metadata["resourceVersion"]) = (uid.to_string().into(), version.to_string().into());
        change(&mut object);
        object.to_string().into_bytes()
    }

    fn answer(&mut self, json: &[u8]) {
        self.store.answered(&Header::parse(json).unwrap(), json).unwrap();
    }

    fn seen(&self) -> Option<(String, u64)> {
        let entry = self.store.entry(VIEW, &name_of("n", "wanted")).unwrap();
        entry.seen.live().map(|live| (live.uid.clone(), entry.version))
    }
}

#[test]
fn only_a_change_to_what_git_says_wakes_the_application() {
    let mut bench = Bench::new();
    bench.store.watched(&bench.object(1, 2, |_| {}), false).unwrap();
    assert!(matches!(bench.inbox.take_causes()[..], [Cause::Object(_, ObjectChange::Created)]));
    for version in 3..100 {
        let beat =
            bench.object(1, version, |object| object["metadata"]["annotations"]["beat"] = version.to_string().into());
        bench.store.watched(&beat, false).unwrap();
        let stranger = json!({"metadata": {"namespace": "n", "name": "lock", "resourceVersion": version.to_string()}});
        bench.store.watched(stranger.to_string().as_bytes(), false).unwrap();
    }
    assert_eq!(bench.inbox.take_causes(), []);
    assert_eq!((bench.store.existing.len(), bench.store.entries.len()), (2, 1));

    bench.store.watched(&bench.object(1, 100, |object| object["data"]["key"] = "edited".into()), false).unwrap();
    assert!(bench.inbox.take_causes()[0].to_string().contains("data.key"));
}

#[test]
fn a_list_that_began_before_our_write_does_not_undo_it() {
    let mut bench = Bench::new();
    let listing = bench.store.begin_list();
    bench.answer(&bench.object(1, 9, |_| {}));
    bench.store.end_list(&listing, 8);
    assert_eq!(bench.seen(), Some(("1".into(), 9)));

    let listing = bench.store.begin_list();
    bench.store.end_list(&listing, 10);
    assert_eq!(bench.seen(), None);
}

/// The server's history reaches the store late by the watch, and at times at once, as the answer to a request.
#[test]
fn what_is_seen_never_goes_back_and_ends_as_the_server_has_it() {
    for seed in 0..500 {
        let (mut random, mut bench) = (fastrand::Rng::with_seed(seed), Bench::new());
        let (mut uid, mut exists, mut newest) = (0, false, 0);
        let mut stream = std::collections::VecDeque::new();
        for version in 2..40 {
            let deleted = exists && random.u8(..3) == 0;
            uid += u64::from(!exists);
            exists = !deleted;
            let json = bench.object(uid, version, |object| object["data"]["key"] = version.to_string().into());
            match (random.bool(), bench.seen()) {
                (true, _) if !deleted => bench.answer(&json),
                (true, Some((_, seen))) => bench.store.missing(VIEW, &name_of("n", "wanted"), seen),
                _ => {}
            }
            stream.push_back((json, deleted));
            let due = if version == 39 { stream.len() } else { random.usize(..=stream.len().min(2)) };
            for (json, deleted) in stream.drain(..due) {
                bench.store.watched(&json, deleted).unwrap();
                if let Some((_, seen)) = bench.seen() {
                    assert!(seen >= std::mem::replace(&mut newest, seen), "seed {seed}");
                }
            }
        }
        assert_eq!(bench.seen(), exists.then(|| (uid.to_string(), 39)), "seed {seed}");
    }
}
