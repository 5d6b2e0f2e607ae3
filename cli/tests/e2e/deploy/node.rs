//! Runs the Pods of a namespace as processes, each with its own arguments, variables, Secrets and token.
//!
//! Only what a Pod's isolation would give is made up: its ports and Services' names become free loopback ports, its
//! mounts become folders, and its token arrives in a kubeconfig.

use std::{
    collections::BTreeMap,
    fs,
    io::{Read, Write},
    net::TcpStream,
    path::PathBuf,
    process::Command,
    sync::Arc,
};

use argosy_testbed::{Cluster, Port, Process, Scratch, User};
use base64::{Engine, prelude::BASE64_STANDARD};

use crate::world::*;

const COMPONENT: &str = "app.kubernetes.io/component";

pub(super) struct Node {
    pub(super) pods: Vec<Pod>,
    namespace: Namespace,
    scratch: Scratch,
}

pub(super) struct Pod {
    pub(super) process: Process,
    pub(super) object: Value,
    /// By name, with the number that each stands for.
    ports: BTreeMap<String, (String, Port)>,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

impl Node {
    /// Runs the namespace's Jobs to their end.
    pub(super) fn run_jobs(cluster: &Arc<Cluster>, namespace: &str) -> Self {
        let namespace = Namespace { name: namespace.into(), cluster: cluster.clone() };
        let node = Self { pods: Vec::new(), namespace, scratch: Scratch::new().unwrap() };
        for job in node.list("batch/v1", "Job") {
            let job = node.run(&job, 0).process;
            assert!(until_some("the Job has ended", || job.exit_status()).success(), "{}", job.log());
        }
        node
    }

    /// Runs the Jobs, starts all other Pods, and waits until their probes succeed.
    pub(super) fn start(cluster: &Arc<Cluster>, namespace: &str) -> Self {
        let mut node = Self::run_jobs(cluster, namespace);
        let workloads = [node.list("apps/v1", "Deployment"), node.list("apps/v1", "StatefulSet")].concat();
        // A Service's name can be replaced only once its Pods have ports.
        for component in ["redis", "repo-server", "coordinator", "controller"] {
            for workload in workloads.iter().filter(|each| each["metadata"]["labels"][COMPONENT] == component) {
                for index in 0..node.replicas(workload) {
                    node.pods.push(node.run(workload, index));
                }
            }
        }
        for pod in &node.pods {
            let container = &pod.object["spec"]["containers"][0];
            for probe in [&container["readinessProbe"], &container["livenessProbe"]] {
                pod.process.wait_until(|| probe.is_null() || pod.passes(probe)).unwrap();
            }
        }
        node
    }

    pub(super) fn pods_of(&self, component: &str) -> Vec<&Pod> {
        self.pods.iter().filter(|pod| pod.object["metadata"]["labels"][COMPONENT] == component).collect()
    }

    fn list(&self, api_version: &str, kind: &str) -> Vec<Value> {
        self.namespace.cluster.list(api_version, kind, Some(&self.namespace.name)).unwrap()
    }

    fn replicas(&self, workload: &Value) -> u64 {
        let scalers = self.list("autoscaling/v2", "HorizontalPodAutoscaler").into_iter();
        let mut scalers = scalers.map(|scaler| scaler["spec"].clone()).filter(|spec| {
            spec["scaleTargetRef"]["name"] == workload["metadata"]["name"]
                && spec["scaleTargetRef"]["kind"] == workload["kind"]
        });
        scalers.next().map_or(workload["spec"]["replicas"].as_u64(), |spec| spec["minReplicas"].as_u64()).unwrap()
    }

    fn run(&self, workload: &Value, index: u64) -> Pod {
        let name = format!("{}-{index}", text(&workload["metadata"]["name"]));
        let pod = self.namespace.apply(&workload["spec"]["template"].with(object("v1", "Pod", &name)));
        let pod = pod.with(json!({"status": {"podIP": "127.0.0.1"}}));
        let (container, root) = (&pod["spec"]["containers"][0], self.scratch.path().join(&name));
        fs::create_dir(&root).unwrap();
        let ports: BTreeMap<_, _> = items(&container["ports"])
            .map(|port| (text(&port["name"]).to_owned(), (port["containerPort"].to_string(), Port::reserve().unwrap())))
            .collect();
        let mounts: Vec<_> = items(&container["volumeMounts"]).map(|mount| self.mount(&pod, mount, &root)).collect();

        let mut replacements = self.services();
        replacements.push(("0.0.0.0".into(), "127.0.0.1".into()));
        replacements.extend(ports.values().map(|(number, port)| (number.clone(), port.number().to_string())));
        replacements.extend(mounts.iter().map(|(path, folder)| (format!("={path}"), format!("={}", folder.display()))));
        let replace = |all: &[(String, String)], given: &Value| {
            all.iter().fold(text(given).to_owned(), |result, (from, to)| result.replace(from, to))
        };

        let mut command = Command::new(container["command"][0].as_str().unwrap_or(ARGOSY));
        command.current_dir(&root).env_clear().env("HOME", &root).env("PATH", std::env::var_os("PATH").unwrap());
        for variable in items(&container["env"]) {
            let source = &variable["valueFrom"];
            let value = match (source["fieldRef"]["fieldPath"].as_str(), &source["secretKeyRef"]) {
                (Some(path), _) => text(path.split('.').fold(&pod, |value, field| &value[field])).to_owned(),
                (None, Value::Null) => replace(&replacements, &variable["value"]),
                (None, reference) => self.secret_value(&reference["name"], &reference["key"]),
            };
            command.env(text(&variable["name"]), &value);
            replacements.push((format!("$({})", text(&variable["name"])), value));
        }
        command.args(items(&container["args"]).map(|argument| replace(&replacements, argument)));
        if pod["spec"]["automountServiceAccountToken"] == true {
            fs::write(root.join("kubeconfig"), self.kubeconfig(&pod)).unwrap();
            command.env("KUBECONFIG", root.join("kubeconfig"));
        }
        Pod { process: Process::start(command, root.with_extension("log")).unwrap(), object: pod, ports }
    }

    /// Returns the path in the container, and the folder that stands for it.
    fn mount(&self, pod: &Value, mount: &Value, root: &std::path::Path) -> (String, PathBuf) {
        let volume = items(&pod["spec"]["volumes"]).find(|volume| volume["name"] == mount["name"]).unwrap();
        let folder = root.join(text(&mount["name"]));
        fs::create_dir(&folder).unwrap();
        for item in items(&volume["secret"]["items"]) {
            let value = self.secret_value(&volume["secret"]["secretName"], &item["key"]);
            fs::write(folder.join(text(&item["path"])), value).unwrap();
        }
        (text(&mount["mountPath"]).to_owned(), folder)
    }

    fn secret_value(&self, name: &Value, key: &Value) -> String {
        let secret = self.namespace.live(&object("v1", "Secret", text(name)));
        String::from_utf8(BASE64_STANDARD.decode(text(&secret["data"][text(key)])).unwrap()).unwrap()
    }

    /// Each `SERVICE:PORT`, with the addresses of the Pods that it selects so far.
    fn services(&self) -> Vec<(String, String)> {
        let mut all = Vec::new();
        for service in self.list("v1", "Service") {
            let selector = service["spec"]["selector"].as_object().unwrap();
            let is_selected =
                |pod: &&Pod| selector.iter().all(|(key, value)| pod.object["metadata"]["labels"][key] == *value);
            for port in items(&service["spec"]["ports"]) {
                let addresses = self.pods.iter().filter(is_selected).map(|pod| pod.address(text(&port["targetPort"])));
                let name = format!("{}:{}", text(&service["metadata"]["name"]), port["port"]);
                all.push((name, addresses.collect::<Vec<_>>().join(",")));
            }
        }
        all
    }

    fn kubeconfig(&self, pod: &Value) -> String {
        let (cluster, account) = (&self.namespace.cluster, text(&pod["spec"]["serviceAccountName"]));
        let token = cluster.kubectl(&["create", "token", account, "--namespace", &self.namespace.name]).unwrap();
        let administrator = fs::read_to_string(cluster.kubeconfig(User::Admin).unwrap()).unwrap();
        administrator.replace(&User::Admin.token(), token.trim())
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.pods.iter().for_each(|pod| eprintln!("{}", pod.process.log_tail()));
        }
    }
}

impl Pod {
    /// The whole answer, or nothing if the port is closed.
    pub(super) fn get(&self, port: &str, path: &str) -> String {
        let mut answer = String::new();
        if let Ok(mut stream) = TcpStream::connect(self.address(port)) {
            write!(stream, "GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n").unwrap();
            stream.read_to_string(&mut answer).unwrap();
        }
        answer
    }

    fn address(&self, port: &str) -> String {
        self.ports[port].1.to_string()
    }

    fn passes(&self, probe: &Value) -> bool {
        match &probe["httpGet"] {
            Value::Null => TcpStream::connect(self.address(text(&probe["tcpSocket"]["port"]))).is_ok(),
            get => self.get(text(&get["port"]), text(&get["path"])).contains(" 200 OK"),
        }
    }
}
