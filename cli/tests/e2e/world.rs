//! What one test works with: namespaces, a repository and a fleet of its own, on a control plane that all tests share.
//!
//! ```ignore
//! let w = World::new();
//! let commit = w.commit(files! {"web/a.yaml" => config_map("a", "one")});
//! w.start();
//! w.auto_app("web").until_synced_to(&commit);
//! assert_eq!(w.work.live(&config_map("a", ""))["data"]["key"], "one");
//! w.assert_settled();
//! ```
//!
//! Everything blocks, and panics on an error. A failing test prints its Applications and the ends of its services' logs.

mod app;
mod namespace;
mod settled;

use std::{
    path::Path,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU16, Ordering},
    },
    thread,
    time::Duration,
};

pub(crate) use app::App;
use argosy_testbed::{Cluster, Fleet, GitServer, Link, Mark, Repo, Request, User, wait_for};
pub(crate) use argosy_testbed::{Content, files};
pub(crate) use namespace::Namespace;
pub(crate) use serde_json::{Value, json};

pub(crate) use crate::objects::*;

pub(crate) const ARGOSY: &str = env!("CARGO_BIN_EXE_argosy");
pub(crate) const IN_CLUSTER: &str = "https://kubernetes.default.svc";

/// Only a failing test waits this long, so it can be generous to a loaded machine.
const PATIENCE: Duration = Duration::from_secs(60);

static CONTROL_PLANE: LazyLock<anyhow::Result<Arc<Cluster>>> = LazyLock::new(|| {
    let cluster = Cluster::start(&[])?;
    cluster.install_crds(Path::new(ARGOSY))?;
    cluster.start_controllers()?;
    Ok(Arc::new(cluster))
});

/// Waits until `condition` holds. `what` completes "waited in vain until".
#[track_caller]
pub(crate) fn until(what: &str, mut condition: impl FnMut() -> bool) {
    until_some(what, || condition().then_some(()));
}

/// Waits until `probe` finds something, and returns that.
#[track_caller]
pub(crate) fn until_some<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    wait_for(what, PATIENCE, || Ok(probe())).unwrap()
}

/// Demands that `actual` has all that `expected` has. Lists must be equally long, and null stands for absent.
#[track_caller]
pub(crate) fn assert_covers(actual: &Value, expected: Value) {
    assert!(namespace::covers(actual, &expected), "expected {expected:#}\nfound {actual:#}");
}

pub(crate) struct World {
    /// Has no service until [`World::start`].
    pub(crate) fleet: Fleet,
    /// Such as `t7`. It belongs in the name of everything that is not namespaced.
    pub(crate) id: String,
    /// Who the fleet is, in every cluster. No other test has this user.
    pub(crate) user: User,
    pub(crate) cluster: Arc<Cluster>,
    /// Holds the Applications, settings and Secrets.
    pub(crate) control: Namespace,
    /// The default destination.
    pub(crate) work: Namespace,
    pub(crate) git: GitServer,
    pub(crate) repo: Repo,
    /// The start of this test in the shared cluster's audit log.
    pub(crate) started: Mark,
    other_clusters: std::sync::Mutex<Vec<Arc<Cluster>>>,
}

impl World {
    /// With the project `default`, which permits everything, and git polled every second.
    pub(crate) fn new() -> Self {
        static WORLDS: AtomicU16 = AtomicU16::new(0);
        let number = WORLDS.fetch_add(1, Ordering::Relaxed);
        let (id, user) = (format!("t{number}"), User::Product(number));
        let cluster = CONTROL_PLANE.as_ref().unwrap().clone();
        let [control, work] = ["gitops", "work"].map(|role| Namespace::create(&cluster, &format!("{id}-{role}")));
        let fleet = Fleet::new(Path::new(ARGOSY), cluster.kubeconfig(user).unwrap(), &control.name).unwrap();
        let git = GitServer::start().unwrap();
        let (repo, started) = (git.create("config").unwrap(), cluster.audit().mark());
        let world =
            Self { fleet, id, user, cluster, control, work, git, repo, started, other_clusters: <_>::default() };
        world.project("default", json!({}));
        world.settings(json!({}));
        world
    }

    /// Starts a fleet of one shard, and waits until it is ready.
    #[track_caller]
    pub(crate) fn start(&self) {
        self.fleet.start(1).unwrap();
    }

    /// Runs `argosy SUBCOMMAND ARGUMENTS...` against this test's control namespace.
    pub(crate) fn argosy(&self, subcommand: &str, arguments: &[&str]) -> Printed {
        Printed::by(&mut self.fleet.control_command(subcommand, arguments))
    }

    /// As [`World::argosy`], with the first coordinator as `--server`.
    pub(crate) fn ask(&self, subcommand: &str, arguments: &[&str]) -> Printed {
        let server = self.fleet.coordinators()[0].api.as_ref().unwrap().to_string();
        Printed::by(self.fleet.control_command(subcommand, arguments).env("ARGOSY_SERVER", server))
    }

    /// The Events about an object of the control namespace, by reason.
    pub(crate) fn events(&self, name: &str) -> Vec<Value> {
        let mut events = self.cluster.list("v1", "Event", Some(&self.control.name)).unwrap();
        events.retain(|event| event["involvedObject"]["name"] == name);
        events.sort_by_key(|event| event["reason"].to_string());
        events
    }

    /// Commits [`files!`], and returns the commit's id.
    #[track_caller]
    pub(crate) fn commit(&self, files: Vec<(String, Content)>) -> String {
        self.repo.commit(files).unwrap()
    }

    /// A further namespace, `ID-SUFFIX`.
    pub(crate) fn namespace(&self, suffix: &str) -> Namespace {
        Namespace::create(&self.cluster, &format!("{}-{suffix}", self.id))
    }

    /// Replaces `argocd-cm`. A value that is not a string is stored as its JSON, which is YAML.
    pub(crate) fn settings(&self, values: Value) {
        let polling = json!({"timeout.reconciliation": "1s", "timeout.reconciliation.jitter": "0s"});
        let metadata = json!({"labels": {"app.kubernetes.io/part-of": "argocd"}});
        let data = as_text(&polling.with(values));
        self.control.apply(&object("v1", "ConfigMap", "argocd-cm").with(json!({"metadata": metadata, "data": data})));
    }

    /// Replaces `argosy-cm`. Values are stored as in [`World::settings`].
    pub(crate) fn argosy_settings(&self, values: Value) {
        self.control.apply(&object("v1", "ConfigMap", "argosy-cm").with(json!({"data": as_text(&values)})));
    }

    /// A project that permits everything, but for what `spec` replaces.
    pub(crate) fn project(&self, name: &str, spec: Value) {
        let anything = json!({
            "sourceRepos": ["*"],
            "destinations": [{"server": "*", "namespace": "*"}],
            "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
        });
        self.control.apply(&object(ARGO_API, "AppProject", name).with(json!({"spec": anything.with(spec)})));
    }

    /// Writes a Secret of a `kind` such as `repository` or `cluster`. Values are stored as in [`World::settings`].
    pub(crate) fn argo_secret(&self, kind: &str, name: &str, values: Value) -> Value {
        let labels = json!({"metadata": {"labels": {"argocd.argoproj.io/secret-type": kind}}});
        self.control.apply(&secret(name, as_text(&values)).with(labels))
    }

    /// Starts a cluster for this test alone, and returns its namespace of the same name as [`World::work`].
    pub(crate) fn second_cluster(&self, api_server_flags: &[&str]) -> Namespace {
        let cluster = Arc::new(Cluster::start(api_server_flags).unwrap());
        self.other_clusters.lock().unwrap().push(cluster.clone());
        Namespace::create(&cluster, &self.work.name)
    }

    /// Registers `cluster` as a destination called `name`, behind a link of its own. So the shared cluster can stand in
    /// for any number of them.
    pub(crate) fn register(&self, name: &str, cluster: &Cluster) -> Registration {
        self.register_with(name, cluster, json!({}))
    }

    /// `fields` are laid over the Secret's, as in `{"namespaces": "a,b", "config": {"bearerToken": "wrong"}}`.
    pub(crate) fn register_with(&self, name: &str, cluster: &Cluster, fields: Value) -> Registration {
        let link = Link::to(cluster.port()).unwrap();
        let server = format!("https://127.0.0.1:{}", link.port());
        let values = json!({"name": name, "server": server, "config": cluster.token_config(self.user)}).with(fields);
        self.argo_secret("cluster", &format!("cluster-{name}"), values.clone());
        Registration { link, server, values }
    }

    /// An Application for the repository's `folder`, synced only on request, into [`World::work`].
    ///
    /// Its name is `ID-FOLDER`, because tracking ids hold for the whole cluster.
    pub(crate) fn app(&self, folder: &str) -> App {
        self.app_with(folder, json!({}))
    }

    /// As [`World::app`], with automated sync, pruning and self-healing.
    pub(crate) fn auto_app(&self, folder: &str) -> App {
        self.auto_app_with(folder, json!({}))
    }

    /// As [`World::auto_app`], with `spec` laid over its own.
    pub(crate) fn auto_app_with(&self, folder: &str, mut spec: Value) -> App {
        let automated = json!({"automated": {"prune": true, "selfHeal": true}});
        spec["syncPolicy"] = automated.with(spec.get("syncPolicy").cloned().unwrap_or(json!({})));
        self.app_with(folder, json!({"spec": spec}))
    }

    /// As [`World::app`], with `change` laid over the whole manifest.
    pub(crate) fn app_with(&self, folder: &str, change: Value) -> App {
        let name = format!("{}-{}", self.id, folder.replace('/', "-"));
        let spec = json!({"spec": {
            "project": "default",
            "source": {"repoURL": self.repo.url, "path": folder, "targetRevision": "HEAD"},
            "destination": {"server": IN_CLUSTER, "namespace": self.work.name},
        }});
        App::of(&self.cluster, &self.control.apply(&object(ARGO_API, "Application", &name).with(spec).with(change)))
    }

    /// The Applications in all namespaces of this test.
    pub(crate) fn apps(&self) -> Vec<App> {
        self.live_apps().unwrap().iter().map(|live| App::of(&self.cluster, live)).collect()
    }

    /// What this test's fleet has asked of the shared cluster since a mark, such as [`World::started`].
    pub(crate) fn requests(&self, since: Mark) -> Vec<Request> {
        self.requests_to(&self.cluster, since)
    }

    pub(crate) fn requests_to(&self, cluster: &Cluster, since: Mark) -> Vec<Request> {
        let mut requests = cluster.audit().requests(since).unwrap();
        requests.retain(|request| request.is_by(self.user) || request.is_by(self.tenant()));
        requests
    }

    /// The fleet's writes to a resource such as `configmaps`, outside the control namespace, as `VERB NAME`.
    pub(crate) fn writes(&self, since: Mark, resource: &str) -> Vec<String> {
        let writes = self.requests(since).into_iter().filter(Request::is_write);
        writes
            .filter(|write| write.resource == resource && write.namespace != self.control.name)
            .map(|write| format!("{} {}", write.verb, write.name))
            .collect()
    }

    /// The names of the objects of a resource that the fleet has created, in order.
    pub(crate) fn created(&self, resource: &str) -> Vec<String> {
        let creations = self.requests(self.started).into_iter().filter(|each| each.is_write() && each.code == 201);
        creations
            .filter(|write| write.resource == resource && write.namespace != self.control.name)
            .map(|write| write.name)
            .collect()
    }

    /// A user of this test alone, with only the rights that it grants.
    pub(crate) fn tenant(&self) -> User {
        match self.user {
            User::Product(number) => User::Tenant(number),
            other => other,
        }
    }

    fn live_apps(&self) -> anyhow::Result<Vec<Value>> {
        let (mut apps, prefix) = (self.cluster.list(ARGO_API, "Application", None)?, format!("{}-", self.id));
        apps.retain(|app| {
            app["metadata"]["namespace"].as_str().is_some_and(|namespace| namespace.starts_with(&prefix))
        });
        Ok(apps)
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if thread::panicking() {
            for app in self.live_apps().unwrap_or_default() {
                let state = json!({"operation": app["operation"], "status": app["status"]});
                eprintln!(
                    "--- Application {}\n{}",
                    app["metadata"]["name"],
                    serde_saphyr::to_string(&state).unwrap_or_default()
                );
            }
            self.fleet.services().iter().for_each(|service| eprintln!("{}", service.log_tail()));
        }
    }
}

#[derive(Debug)]
pub(crate) struct Printed {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Printed {
    pub(crate) fn by(command: &mut std::process::Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap(), stdout, stderr }
    }
}

/// A cluster Secret, and the link that its server goes through.
#[must_use = "the cluster is unreachable once this is dropped"]
pub(crate) struct Registration {
    pub(crate) link: Link,
    pub(crate) server: String,
    /// The fields of the Secret `cluster-NAME`, to write it again with a change through [`World::argo_secret`].
    pub(crate) values: Value,
}

fn as_text(values: &Value) -> Value {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    values.as_object().unwrap().iter().map(|(key, value)| (key, text(value))).collect()
}
