//! Starts Argosy's services as processes, by their public command lines.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use parking_lot::Mutex;

use crate::{Port, Process, Scratch, Service};

type Replicas = Mutex<Vec<Arc<Service>>>;

/// The public fields hold for the services that are added after a change to them.
pub struct Fleet {
    pub kubeconfig: PathBuf,
    pub namespace: String,
    /// Any flag can be given to all services here, as `ARGOSY_<FLAG>`.
    pub environment: Vec<(String, OsString)>,
    argosy: PathBuf,
    shards: Replicas,
    coordinators: Replicas,
    repo_servers: Replicas,
    scratch: Scratch,
}

impl Fleet {
    /// A fleet of the binary `argosy`, with no service yet.
    pub fn new(argosy: &Path, kubeconfig: PathBuf, namespace: &str) -> anyhow::Result<Self> {
        Ok(Self {
            kubeconfig,
            namespace: namespace.into(),
            environment: Vec::new(),
            argosy: argosy.into(),
            shards: Replicas::default(),
            coordinators: Replicas::default(),
            repo_servers: Replicas::default(),
            scratch: Scratch::new()?,
        })
    }

    /// Adds a repo-server, a coordinator and `shards` shards, and waits until all are ready.
    pub fn start(&self, shards: usize) -> anyhow::Result<()> {
        let mut added = vec![self.add_repo_server(&[])?, self.add_coordinator(&[])?];
        for _ in 0..shards {
            added.push(self.add_shard(&[])?);
        }
        added.iter().try_for_each(|service| service.wait_ready())
    }

    pub fn add_repo_server(&self, flags: &[&str]) -> anyhow::Result<Arc<Service>> {
        self.add(&self.repo_servers, "repo-server", None, |name| {
            let mut command = self.command(&["repo-server"]);
            command.args(flags).arg("--data-dir").arg(self.scratch.path().join(name));
            command
        })
    }

    pub fn add_coordinator(&self, flags: &[&str]) -> anyhow::Result<Arc<Service>> {
        self.add(&self.coordinators, "coordinator", Some(Port::reserve()?), |_| {
            self.control_command("coordinator", flags)
        })
    }

    /// Its id is `shard-N`, counted from 0. It uses all repo-servers added so far.
    pub fn add_shard(&self, flags: &[&str]) -> anyhow::Result<Arc<Service>> {
        self.add(&self.shards, "shard", None, |name| {
            let mut command = self.control_command("controller", flags);
            command.args(["--shard-id", name]);
            command.args(self.repo_servers().iter().map(|replica| format!("--repo-server={}", replica.grpc)));
            command
        })
    }

    /// In the order in which they were added, ended ones included.
    pub fn shards(&self) -> Vec<Arc<Service>> {
        self.shards.lock().clone()
    }

    pub fn coordinators(&self) -> Vec<Arc<Service>> {
        self.coordinators.lock().clone()
    }

    pub fn repo_servers(&self) -> Vec<Arc<Service>> {
        self.repo_servers.lock().clone()
    }

    pub fn services(&self) -> Vec<Arc<Service>> {
        [self.repo_servers(), self.coordinators(), self.shards()].concat()
    }

    /// Holds the services' data and logs.
    pub fn folder(&self) -> &Path {
        self.scratch.path()
    }

    /// `argosy SUBCOMMAND ARGUMENTS...`, aimed at this fleet's control cluster and namespace.
    pub fn control_command(&self, subcommand: &str, arguments: &[&str]) -> Command {
        let mut command = self.command(&[subcommand, "--namespace", &self.namespace]);
        command.arg("--kubeconfig").arg(&self.kubeconfig).args(arguments);
        command
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.argosy);
        command.args(arguments).envs(self.environment.iter().cloned());
        command
    }

    fn add(
        &self,
        replicas: &Replicas,
        role: &str,
        api: Option<Port>,
        command: impl FnOnce(&str) -> Command,
    ) -> anyhow::Result<Arc<Service>> {
        let mut replicas = replicas.lock();
        let name = format!("{role}-{}", replicas.len());
        let (mut command, grpc, http) = (command(&name), Port::reserve()?, Port::reserve()?);
        command.args([format!("--listen={grpc}"), format!("--http-listen={http}")]);
        command.args(api.iter().map(|api| format!("--api-listen={api}")));
        let process = Process::start(command, self.scratch.path().join(format!("{name}.log")))?;
        let service = Arc::new(Service { process, grpc, http, api });
        replicas.push(service.clone());
        Ok(service)
    }
}
