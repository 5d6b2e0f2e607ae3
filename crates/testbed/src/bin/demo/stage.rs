//! What the demo runs on: three clusters, a repository of the examples, and a fleet.

use std::{path::Path, process::Command, thread};

use anyhow::{Context, anyhow, ensure};
use argosy_testbed::{Cluster, Fleet, GitServer, Repo, Simulator, User, files};
use serde_json::{Value, json};

const NAMESPACE: &str = "argocd";
const ARGOSY: User = User::Product(0);

pub(crate) struct Stage {
    // In the order of their stopping.
    pub(crate) fleet: Fleet,
    _simulators: [Simulator; 2],
    pub(crate) staging: Cluster,
    pub(crate) production: Cluster,
    control: Cluster,
    pub(crate) repo: Repo,
    _git: GitServer,
}

impl Stage {
    pub(crate) fn build(argosy: &Path, examples: &Path) -> anyhow::Result<Self> {
        let git = GitServer::start()?;
        let repo = git.create("examples")?;
        let copied = Command::new("cp").arg("-R").arg(examples.join(".")).arg(&repo.folder).status()?;
        ensure!(copied.success(), "cannot copy {}", examples.display());
        repo.commit(files! {})?;

        let starting = [(); 3].map(|()| thread::spawn(|| Cluster::start(&[])));
        let [control, staging, production] =
            starting.map(|start| start.join().map_err(|_| anyhow!("a start panicked"))?);
        let (control, staging, production) = (control?, staging?, production?);
        control.install_crds(argosy)?;
        control.apply(&namespace(NAMESPACE))?;
        control.apply(&settings())?;
        for (name, cluster) in [("staging", &staging), ("production", &production)] {
            cluster.start_controllers()?;
            control.apply(&cluster_secret(name, cluster))?;
        }
        let simulators = [Simulator::start(&staging, None)?, Simulator::start(&production, None)?];

        let fleet = Fleet::new(argosy, control.kubeconfig(ARGOSY)?, NAMESPACE)?;
        fleet.start(2)?;
        Ok(Self { fleet, _simulators: simulators, staging, production, control, repo, _git: git })
    }

    /// Creates the examples' project, and their Applications, pointed at our repository, with their namespaces.
    pub(crate) fn create_applications(&self) -> anyhow::Result<()> {
        let folder = format!("--filename={}", self.repo.folder.join("applications").display());
        let read = self.control.kubectl(&["create", "--dry-run=client", "--output=json", "-n", NAMESPACE, &folder])?;
        let mut objects = serde_json::Deserializer::from_str(&read).into_iter().collect::<Result<Vec<Value>, _>>()?;
        objects.sort_by_key(|object| object["kind"] == "Application");
        for mut object in objects {
            if object["kind"] == "Application" {
                object["spec"]["source"]["repoURL"] = self.repo.url.as_str().into();
                let destination = &object["spec"]["destination"];
                let cluster = if destination["name"] == "staging" { &self.staging } else { &self.production };
                cluster.apply(&namespace(destination["namespace"].as_str().context("an example has no namespace")?))?;
            }
            self.control.apply(&object)?;
        }
        Ok(())
    }

    pub(crate) fn applications(&self) -> anyhow::Result<Vec<Value>> {
        self.control.list("argoproj.io/v1alpha1", "Application", Some(NAMESPACE))
    }

    /// What `argosy get` prints.
    pub(crate) fn table(&self) -> anyhow::Result<String> {
        let output = self.fleet.control_command("get", &[]).output()?;
        ensure!(output.status.success(), "argosy get failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    pub(crate) fn dashboard(&self) -> anyhow::Result<String> {
        let coordinators = self.fleet.coordinators();
        let address = coordinators.iter().find_map(|coordinator| coordinator.api.as_ref());
        Ok(format!("http://{}/", address.context("the fleet has no coordinator")?))
    }

    /// Commands to try in another terminal.
    pub(crate) fn invitation(&self) -> anyhow::Result<String> {
        let kubeconfig = |cluster: &Cluster| anyhow::Ok(cluster.kubeconfig(User::Admin)?.display().to_string());
        let (control, staging) = (kubeconfig(&self.control)?, kubeconfig(&self.staging)?);
        let (production, repo) = (kubeconfig(&self.production)?, self.repo.folder.display());
        Ok(format!(
            "\nTry it from another terminal. If you have no kubectl, there is one in .tools/bin.\n  \
             export KUBECONFIG={control}\n  \
             kubectl --namespace {NAMESPACE} get applications\n  \
             kubectl --kubeconfig {staging} --namespace shop delete service shop\n  \
             kubectl --kubeconfig {production} --namespace shop scale deployment shop --replicas 9\n\
             Whatever you commit in {repo} is deployed.\n\
             The dashboard is at {}",
            self.dashboard()?
        ))
    }
}

fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

/// Nothing sends webhooks here, so git is polled often.
fn settings() -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "argocd-cm", "namespace": NAMESPACE, "labels": {"app.kubernetes.io/part-of": "argocd"}},
        "data": {"timeout.reconciliation": "2s", "timeout.reconciliation.jitter": "0s"},
    })
}

fn cluster_secret(name: &str, cluster: &Cluster) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "namespace": NAMESPACE, "labels": {"argocd.argoproj.io/secret-type": "cluster"}},
        "stringData": {"name": name, "server": cluster.url(), "config": cluster.token_config(ARGOSY).to_string()},
    })
}
