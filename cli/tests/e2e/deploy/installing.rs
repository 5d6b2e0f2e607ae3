//! The chart and the plain manifests in API servers of their own, which begin with no CRDs and enforce RBAC.

use std::{process::Command, sync::Arc};

use argosy_testbed::{Cluster, GitServer, Mark, Request, User, output_of};

use super::{file, helm_with_chart, node::Node};
use crate::world::*;

const KEYS: [&str; 2] = ["argosy-tls", "argosy-cache"];

struct Site {
    cluster: Arc<Cluster>,
    home: Namespace,
    work: Namespace,
}

impl Site {
    fn new(home: &str) -> Self {
        let flags = ["--enable-admission-plugins=OwnerReferencesPermissionEnforcement"];
        let cluster = Arc::new(Cluster::start(&flags).unwrap());
        let labels = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
        let [home, work] = [home, "work"].map(|name| {
            cluster.apply(&object("v1", "Namespace", name).with(labels.clone())).unwrap();
            Namespace { name: name.into(), cluster: cluster.clone() }
        });
        Self { cluster, home, work }
    }

    fn helm(&self) -> Command {
        let mut helm = Command::new("helm");
        let kubeconfig = self.cluster.kubeconfig(User::Admin).unwrap();
        helm.env("KUBECACHEDIR", kubeconfig.with_extension("cache")).arg("--kubeconfig").arg(kubeconfig);
        helm.args(["--namespace", &self.home.name]);
        helm
    }

    fn release(&self, verb: &str, values: Value) -> String {
        helm_with_chart(self.helm(), verb, &values).unwrap()
    }

    fn apply(&self, manifests: &[&str]) {
        for name in manifests {
            let path = file(&format!("deploy/manifests/{name}.yaml"));
            self.cluster.kubectl(&["apply", "--filename", path.to_str().unwrap()]).unwrap();
        }
    }

    fn keys(&self) -> [Value; 2] {
        KEYS.map(|name| self.home.live(&object("v1", "Secret", name))["data"].clone())
    }

    fn may(&self, component: &str, verb: &str, resource: &str, namespace: &str) -> bool {
        let user = format!("--as=system:serviceaccount:{}:argosy-{component}", self.home.name);
        self.cluster.kubectl(&["auth", "can-i", verb, resource, "--namespace", namespace, &user]).is_ok()
    }

    /// Takes the fleet through everything that it does in the control cluster, and demands that nothing is forbidden.
    fn exercise(&self, node: &Node, destination: &Namespace) {
        self.cluster.start_controllers().unwrap();
        let git = GitServer::start().unwrap();
        let repo = git.create("config").unwrap();
        repo.commit(["web", "sets/a", "sets/b"].map(|path| (format!("{path}/a.yaml"), named_after(path).into())))
            .unwrap();
        let spec = |path| {
            json!({"spec": {
                "project": "default",
                "source": {"repoURL": repo.url, "path": path},
                "destination": {"server": IN_CLUSTER, "namespace": destination.name},
                "syncPolicy": {"automated": {"prune": true, "selfHeal": true}},
            }})
        };
        let app = object(ARGO_API, "Application", "web");
        self.home.apply(&app.with(spec("web")));
        let generator = json!({"git": {"repoURL": repo.url, "revision": "HEAD", "directories": [{"path": "sets/*"}]}});
        let template = spec("{{path}}").with(json!({"metadata": {"name": "{{path.basename}}"}}));
        let set = object(ARGO_API, "ApplicationSet", "set");
        self.home.apply(&set.with(json!({"spec": {"generators": [generator], "template": template}})));
        ["web", "sets/a", "sets/b"].iter().for_each(|path| drop(destination.until_matches(&named_after(path))));
        self.home.until_matches(&app.with(json!({"status": {"sync": {"status": "Synced"}}})));
        self.home.until_matches(&set.with(json!({"status": {"resourcesCount": 2}})));

        destination.delete(&named_after("web"));
        destination.until_matches(&named_after("web"));
        repo.commit(files! {"sets/b" => Content::Deleted}).unwrap();
        self.home.edit(&set, json!({}).argo("application-set-refresh", "true"));
        self.home.until_gone(&object(ARGO_API, "Application", "b"));
        destination.until_gone(&named_after("sets/b"));

        let finalizers = json!({"finalizers": ["resources-finalizer.argocd.argoproj.io"]});
        let project = object(ARGO_API, "AppProject", "unused").with(json!({"metadata": finalizers, "spec": {}}));
        self.home.apply(&project);
        self.home.delete(&project);
        self.home.until_gone(&project);

        let token =
            json!({"organization": "shop", "api": repo.url, "tokenRef": {"secretName": "absent", "key": "token"}});
        let generators = json!([{"plugin": {"configMapRef": {"name": "absent"}}}, {"scmProvider": {"github": token}}]);
        let spec = json!({"spec": {"generators": generators, "template": template}});
        self.home.apply(&object(ARGO_API, "ApplicationSet", "referring").with(spec));

        let coordinators = node.pods_of("coordinator");
        assert_eq!(coordinators.len(), 2);
        for coordinator in coordinators {
            for path in
                ["refreshes", "applications", "diff"].map(|what| format!("/api/v1/{what}/{}/web", self.home.name))
            {
                until(&format!("a coordinator serves {path}"), || coordinator.get("api", &path).contains(" 200 OK"));
            }
        }
        assert!(node.pods_of("controller")[0].process.terminate().unwrap().success());
        for (verb, resource, name) in [
            ("delete", "leases", ""),
            ("create", "events", ""),
            ("list", "configmaps", "absent"),
            ("list", "secrets", "absent"),
        ] {
            until(&format!("there was a request to {verb} {resource} {name}"), || {
                let is_it = |it: &Request| it.verb == verb && it.resource == resource && it.name.starts_with(name);
                self.requests().iter().any(is_it)
            });
        }
    }

    /// All of the ServiceAccounts'. Panics if one was refused.
    fn requests(&self) -> Vec<Request> {
        let requests = self.cluster.audit().requests(Mark::default()).unwrap();
        let refused: Vec<_> = requests.iter().filter(|request| [401, 403].contains(&request.code)).collect();
        assert!(refused.is_empty(), "{refused:#?}");
        requests
    }
}

fn named_after(path: &str) -> Value {
    config_map(&path.replace('/', "-"), path)
}

#[test]
fn one_command_installs_a_fleet_that_syncs_and_an_upgrade_keeps_its_keys() {
    let site = Site::new("gitops");
    site.release("install", json!({"redis": {"enabled": true}}));
    let keys = site.keys();
    let node = Node::start(&site.cluster, "gitops");
    site.exercise(&node, &site.work);
    let repo_servers = node.pods_of("repo-server");
    until("a render is in Redis", || repo_servers.iter().any(|pod| pod.get("http", "/metrics").contains("\"stored\"")));
    assert!(
        node.pods.iter().all(|pod| pod.process.log().contains("\"tls\":true") || pod.process.name().contains("redis"))
    );
    assert!(repo_servers.iter().all(|pod| pod.object["spec"]["automountServiceAccountToken"] == false));
    assert!(!site.may("repo-server", "list", "secrets", "gitops"));
    assert!(!site.may("coordinator", "list", "secrets", "work"));
    assert!(!site.may("coordinator", "patch", "applications", "gitops"));
    drop(node);

    let project = object(ARGO_API, "AppProject", "default");
    let restricted = site.home.edit(&project, json!({"spec": {"sourceRepos": []}}));
    site.release("upgrade", json!({"settings": {"watchLimits": {"perCluster": 7}}}));
    assert_eq!(site.keys(), keys);
    let settings = site.home.live(&object("v1", "ConfigMap", "argosy-cm"));
    assert_eq!(settings["data"], json!({"watchLimits": "perCluster: 7"}));
    output_of(site.helm().args(["rollback", "argosy", "1"])).unwrap();
    assert_eq!(site.keys(), keys);
    output_of(site.helm().args(["uninstall", "argosy"])).unwrap();
    assert_eq!(site.home.live(&project), restricted);
    assert!(site.home.has(&object(ARGO_API, "Application", "web")));
}

#[test]
fn roles_alone_are_enough_for_the_namespace_only_variant() {
    let site = Site::new("gitops");
    site.release("install", json!({"namespaceOnly": true, "destinationNamespaces": ["work"]}));
    let bindings = site.cluster.list("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", None).unwrap();
    assert!(!json!(bindings).to_string().contains("argosy"));
    let asks_for_version = json!({"metadata": {"labels": {"argocd.argoproj.io/auto-label-cluster-info": "true"}}});
    let secret = site.home.edit(&object("v1", "Secret", "argosy-in-cluster"), asks_for_version);

    let node = Node::start(&site.cluster, "gitops");
    site.exercise(&node, &site.work);
    until("the cluster is labelled", || site.home.live(&secret)["metadata"]["labels"] != secret["metadata"]["labels"]);
    assert!(site.may("controller", "create", "deployments", "work"));
    assert!(!site.may("controller", "create", "deployments", "gitops"));
}

#[test]
fn the_plain_manifests_make_their_keys_in_the_cluster_and_keep_them() {
    let site = Site::new("argocd");
    site.apply(&["crds"]);
    site.cluster.kubectl(&["wait", "--for=condition=Established", "crd", "--all"]).unwrap();
    site.apply(&["default-project", "in-cluster-secret", "namespace-only"]);
    assert_eq!(site.keys(), [Value::Null, Value::Null]);
    site.exercise(&Node::start(&site.cluster, "argocd"), &site.home);

    let keys = site.keys();
    site.apply(&["cluster-wide"]);
    Node::run_jobs(&site.cluster, "argocd");
    assert_eq!(site.keys(), keys);
    assert!(!site.may("init-secrets", "get", "secrets/argosy-in-cluster", "argocd"));
}

#[test]
fn beside_argo_cd_nothing_of_its_is_touched_and_no_cluster_is_taken() {
    let site = Site::new("argocd");
    let mut theirs = Vec::new();
    for kind in ["Application", "AppProject", "ApplicationSet"] {
        let mut definition = crd("argoproj.io", kind);
        definition["spec"]["versions"][0]["name"] = "v1alpha1".into();
        theirs.push(definition);
    }
    let controllers = [("StatefulSet", "application"), ("Deployment", "applicationset")]
        .map(|(kind, name)| workload(kind, &format!("argocd-{name}-controller"), "example.invalid/argocd:3"));
    theirs.push(object(ARGO_API, "AppProject", "default").with(json!({"spec": {"sourceRepos": []}})));
    theirs.extend([config_map("argocd-cm", "theirs"), secret("argocd-secret", json!({"key": "theirs"}))]);
    theirs.iter().chain(&controllers).for_each(|object| drop(site.home.apply(object)));
    site.cluster.kubectl(&["wait", "--for=condition=Established", "crd", "--all"]).unwrap();
    let live = || theirs.iter().map(|object| site.home.live(object)).collect::<Vec<_>>();
    let before = live();
    let settings = || site.home.live(&object("v1", "ConfigMap", "argosy-cm"))["data"].clone();

    let notes = site.release("install", json!({"namespaceOnly": true}));
    assert!(notes.contains("only for clusters that are claimed"), "{notes}");
    assert!(!site.home.has(&object("v1", "Secret", "argosy-in-cluster")));
    controllers.iter().for_each(|controller| site.home.delete(controller));
    site.release("upgrade", json!({"namespaceOnly": false}));
    assert_eq!(settings(), json!({"clusters": "claimed", "applicationSets": "false"}));
    site.release("upgrade", json!({"settings": {"clusters": "all", "applicationSets": true}}));
    assert_eq!(settings(), json!({"clusters": "all", "applicationSets": "true"}));
    output_of(site.helm().args(["uninstall", "argosy"])).unwrap();
    assert_eq!(live(), before);
}
