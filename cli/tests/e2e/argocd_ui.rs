//! What Argo CD's API server finds in its Redis. These tests read it as that server does.

use std::net::TcpStream;
use std::process::Command;

use argosy_testbed::{Port, Process, Signal};
use flate2::read::GzDecoder;
use redis::Commands;

use crate::world::*;

const PASSWORD: &str = "hunter0";

struct Redis {
    process: Process,
    port: Port,
}

impl Redis {
    fn start(w: &World) -> Self {
        let port = Port::reserve().unwrap();
        let mut command = Command::new("redis-server");
        command.args([
            "--bind",
            "127.0.0.1",
            "--save",
            "",
            "--requirepass",
            PASSWORD,
            "--port",
            &port.number().to_string(),
        ]);
        let redis = Self { process: Process::start(command, w.fleet.folder().join("redis.log")).unwrap(), port };
        redis.until_up();
        redis
    }

    fn until_up(&self) {
        self.process.wait_until(|| TcpStream::connect(self.port.to_string()).is_ok()).unwrap();
    }

    fn url(&self) -> String {
        format!("redis://:{PASSWORD}@{}", self.port)
    }

    fn connect(&self) -> redis::Connection {
        redis::Client::open(self.url()).unwrap().get_connection().unwrap()
    }

    /// Starts a fleet of one shard that feeds it.
    fn feed(&self, w: &World) {
        w.fleet.start(0).unwrap();
        w.fleet.add_shard(&["--argocd-redis-url", &self.url()]).unwrap().wait_ready().unwrap();
    }

    /// Null for a miss.
    fn get(&self, key: &str) -> Value {
        let value: Option<Vec<u8>> = self.connect().get(format!("{key}|1.8.3.gz")).unwrap();
        value.map(|value| serde_json::from_reader(GzDecoder::new(&value[..])).unwrap()).unwrap_or_default()
    }

    fn tree(&self, app: &App) -> Value {
        self.get(&format!("app|resources-tree|{}", app.name))
    }

    fn managed(&self, app: &App) -> Value {
        self.get(&format!("app|managed-resources|{}", app.name))
    }

    #[track_caller]
    fn until_nodes(&self, app: &App, list: &str, expected: &[&str]) {
        until(&format!("the tree's {list} are {expected:?}"), || names(&self.tree(app)[list]) == expected);
    }
}

fn channel(app: &App) -> String {
    format!("app|managed-resources|{}|1.8.3", app.name)
}

fn names(nodes: &Value) -> Vec<&str> {
    let mut names: Vec<_> = nodes.as_array().into_iter().flatten().flat_map(|node| node["name"].as_str()).collect();
    names.sort_unstable();
    names
}

fn named<'a>(nodes: &'a Value, name: &str) -> &'a Value {
    nodes.as_array().and_then(|nodes| nodes.iter().find(|node| node["name"] == name)).unwrap_or(&Value::Null)
}

fn owned_by(child: &Value, parent: &Value) -> Value {
    let (name, uid) = (&parent["metadata"]["name"], &parent["metadata"]["uid"]);
    let owner = json!({"apiVersion": parent["apiVersion"], "kind": parent["kind"], "name": name, "uid": uid});
    child.with(json!({"metadata": {"ownerReferences": [owner]}}))
}

fn pod(name: &str) -> Value {
    object("v1", "Pod", name)
        .with(json!({"metadata": {"labels": {"app": "web"}}, "spec": pod_spec("example.invalid/app:1")}))
}

#[test]
fn a_tree_appears_on_demand_follows_the_cluster_and_goes_when_nobody_looks() {
    let w = World::new();
    let redis = Redis::start(&w);
    w.commit(files! {"web/a.yaml" => deployment("web")});
    let app = w.auto_app("web");
    let () = redis.connect().set(format!("app|resources-tree|{}|1.8.3.gz", app.name), "left by Argo CD").unwrap();
    redis.feed(&w);
    app.until_sync("Synced");
    let replicas = w.work.apply(&owned_by(&workload("ReplicaSet", "web-1", "x"), &w.work.live(&deployment("web"))));
    let app_keys = || redis.connect().keys::<_, Vec<String>>("app|*").unwrap();
    until("the old entry is removed", || app_keys().is_empty());
    assert!(w.requests(w.started).iter().all(|request| !["pods", "replicasets"].contains(&&*request.resource)));

    let mut connection = redis.connect();
    let mut page = connection.as_pubsub();
    page.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    page.subscribe(channel(&app)).unwrap();
    page.get_message().unwrap();
    assert_eq!(names(&redis.tree(&app)["nodes"]), ["web", "web-1"]);

    let machine = w.cluster.apply(&object("v1", "Node", &w.id)).unwrap();
    w.cluster.patch_status(&machine, &json!({"capacity": {"cpu": "2"}})).unwrap();
    let live = w.work.apply(&owned_by(&pod("web-1-a").with(json!({"spec": {"nodeName": w.id}})), &replicas));
    page.get_message().unwrap();
    redis.until_nodes(&app, "nodes", &["web", "web-1", "web-1-a"]);
    let tree = redis.tree(&app);
    let parent = json!({"group": "apps", "kind": "ReplicaSet", "name": "web-1", "uid": replicas["metadata"]["uid"]});
    let expected = json!({
        "version": "v1", "kind": "Pod", "namespace": w.work.name, "uid": live["metadata"]["uid"], "parentRefs": [parent],
        "createdAt": live["metadata"]["creationTimestamp"], "images": ["example.invalid/app:1"],
        "health": {"status": "Progressing"}, "networkingInfo": {"labels": {"app": "web"}},
    });
    assert_covers(named(&tree["nodes"], "web-1-a"), expected);
    assert_covers(
        &tree["hosts"],
        json!([{"name": w.id, "resourcesInfo": [{"resourceName": "cpu", "capacity": 2000}]}]),
    );

    // This wakes no refresh.
    let edited = w.work.edit(&deployment("web"), json!({"metadata": {"labels": {"foreign": "1"}}}));
    let version = &edited["metadata"]["resourceVersion"];
    until("the edit shows", || named(&redis.tree(&app)["nodes"], "web")["resourceVersion"] == *version);
    w.work.edit(&live, json!({"metadata": {"ownerReferences": null}}));
    redis.until_nodes(&app, "nodes", &["web", "web-1"]);

    drop(page);
    until("the entries are removed", || app_keys().is_empty());
    let watches_pods = || w.requests(w.started).iter().any(|each| each.resource == "pods" && each.is_open_watch());
    until("the watch on Pods is closed", || !watches_pods());
}

#[test]
fn a_refresh_ends_with_the_diff_in_place_and_no_secret_in_it() {
    let w = World::new();
    w.settings(json!({"resource.sensitive.mask.annotations": "token"}));
    let redis = Redis::start(&w);
    let login = |word: &str| {
        secret("login", json!({"password": word})).with(json!({"metadata": {"annotations": {"token": word}}}))
    };
    w.commit(files! {"web/a.yaml" => [config_map("a", "one"), login("hunter2")]});
    let app = w.app("web");
    redis.feed(&w);
    app.sync();
    w.commit(files! {"web/a.yaml" => [config_map("a", "two"), login("hunter3"), config_map("new", "")]});
    app.refresh();
    let (managed, tree) = (redis.managed(&app), redis.tree(&app));
    let state =
        |name, field: &str| serde_json::from_str::<Value>(named(&managed, name)[field].as_str().unwrap()).unwrap();
    let states = ["liveState", "normalizedLiveState", "predictedLiveState", "targetState"];
    assert_eq!(states.map(|field| state("a", field)["data"]["key"].take()), ["one", "one", "two", "two"]);
    assert_eq!(states.map(|field| state("new", field).is_null()), [true, true, false, false]);
    assert_ne!(state("login", states[1])["data"]["password"], state("login", states[2])["data"]["password"]);
    assert!(!managed.to_string().contains("hunter") && !managed.to_string().contains("aHVudGVy"), "{managed}");
    assert_covers(named(&tree["nodes"], "new"), json!({"uid": null, "health": {"status": "Missing"}}));

    app.sync();
    let is_modified = |entry: &Value| entry["modified"] == true;
    until("the diff is gone", || redis.managed(&app).as_array().is_some_and(|all| !all.iter().any(is_modified)));

    w.commit(files! {"web/b.yaml" => "apiVersion: v1\nkind: ConfigMap\nmetadata: ["});
    app.refresh();
    assert_eq!(names(&redis.tree(&app)["nodes"]), ["a", "login", "new"]);
    app.delete();
    until("the entries are removed", || redis.tree(&app).is_null() && redis.managed(&app).is_null());
}

#[test]
fn children_of_custom_resources_and_orphans_are_found_within_the_watch_budget() {
    let w = World::new();
    let (redis, group) = (Redis::start(&w), format!("{}.example.com", w.id));
    w.argosy_settings(json!({"watchLimits": {"perGroup": 0, "pollInterval": "1s"}}));
    w.project("default", json!({"orphanedResources": {"warn": false}}));
    let database = object(&format!("{group}/v1"), "Database", "db");
    w.commit(files! {"web/a.yaml" => [&crd(&group, "Database"), &database]});
    let app = w.auto_app("web");
    redis.feed(&w);
    app.until_sync("Synced");
    let set = w.work.apply(&owned_by(&workload("StatefulSet", "db-main", "x"), &w.work.live(&database)));
    w.work.apply(&config_map("stray", ""));
    app.refresh();
    let (tree, definition) = (redis.tree(&app), format!("databases.{group}"));
    assert_eq!(names(&tree["nodes"]), [&definition, "db", "db-main"]);
    assert!(named(&tree["nodes"], "db-main")["health"].is_object());
    assert_eq!(names(&tree["orphanedNodes"]), ["stray"]);

    w.work.apply(&owned_by(&pod("db-main-0"), &set));
    redis.until_nodes(&app, "nodes", &[&definition, "db", "db-main", "db-main-0"]);
    assert!(w.requests(w.started).iter().all(|each| each.verb != "watch" || each.namespace != w.work.name));
}

#[test]
fn nothing_outlives_a_shard_or_an_outage_and_no_sync_needs_redis() {
    let w = World::new();
    let (redis, remote) = (Redis::start(&w), w.register("remote", &w.cluster));
    let commit = |name| w.commit(files! {"web/a.yaml" => config_map(name, "")});
    commit("first");
    let app = w.auto_app_with("web", json!({"destination": {"server": remote.server}}));
    redis.feed(&w);
    app.until_sync("Synced");
    let (info, shard) = (format!("cluster|info|{}", remote.server), &w.fleet.shards()[0]);
    let state = || redis.get(&info)["connectionState"]["status"].take();
    until("the cluster is reported", || state() == "Successful");
    assert!(redis.get(&info)["serverVersion"].is_string() && redis.get(&info)["applicationsCount"] == 1);
    assert_eq!(redis.get(&format!("cluster|info|{IN_CLUSTER}"))["applicationsCount"], 0);

    app.refresh();
    redis.process.signal(Signal::STOP).unwrap();
    app.until_synced_to(&commit("second"));
    redis.process.kill();
    app.refresh();
    app.until_synced_to(&commit("third"));
    redis.process.restart().unwrap();
    redis.until_up();
    redis.until_nodes(&app, "nodes", &["third"]);
    until("the cluster is reported again", || state() == "Successful");
    assert!(shard.log().contains("Redis is away") && !shard.log().contains(PASSWORD));

    shard.kill();
    until("the entries expire", || redis.tree(&app).is_null() && redis.managed(&app).is_null());
    shard.restart().unwrap();
    app.refresh();
    assert_eq!(names(&redis.tree(&app)["nodes"]), ["third"]);
    drop(remote);
    until("the outage shows", || redis.tree(&app).is_null() && state() == "Failed");
}
