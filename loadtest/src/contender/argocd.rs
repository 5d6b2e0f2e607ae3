//! Argo CD, from the user's binary, with the settings that its guide gives for large installations.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use argosy_testbed::{Port, Process};

use super::Home;
use crate::meter::Role;

const FOLDERS: [(&str, &str); 4] = [
    ("ARGOCD_TLS_DATA_PATH", "tls"),
    ("ARGOCD_SSH_DATA_PATH", "ssh"),
    ("ARGOCD_GNUPGHOME", "gpg"),
    ("ARGOCD_PLUGINSOCKFILEPATH", "plugins"),
];
const ENVIRONMENT: [(&str, &str); 5] = [
    ("ARGOCD_FAKE_IN_CLUSTER", "true"),
    ("ARGOCD_GPG_ENABLED", "false"),
    ("ARGOCD_K8S_CLIENT_QPS", "500"),
    ("ARGOCD_RECONCILIATION_TIMEOUT", "120s"),
    ("ARGOCD_RECONCILIATION_JITTER", "60s"),
];

pub(crate) struct ArgoCd {
    pub(super) processes: Vec<Process>,
    binary: PathBuf,
    redis: Port,
    repo_server: Port,
    api_server: Option<Port>,
    /// Those that nothing of ours calls.
    other_ports: Vec<Port>,
    pub(super) home: Home,
}

impl ArgoCd {
    pub(super) fn new(binary: &Path, home: Home) -> anyhow::Result<Self> {
        FOLDERS.iter().try_for_each(|(_, folder)| fs::create_dir(home.path().join(folder)))?;
        let (redis, repo_server, binary) = (Port::reserve()?, Port::reserve()?, binary.into());
        Ok(Self { processes: Vec::new(), binary, redis, repo_server, api_server: None, other_ports: Vec::new(), home })
    }

    pub(crate) fn start(&mut self) -> anyhow::Result<()> {
        self.processes.push(self.home.start_redis(&self.redis)?);

        let mut command = self.listener("repo-server", self.repo_server.number())?;
        command.args(["--disable-tls", "--client-ca-path="]);
        self.processes.push(self.home.start("repo-server", command, Role::Service, &self.repo_server)?);

        let (mut command, metrics) = (self.command("application-controller")?, Port::reserve()?);
        command.args([format!("--redis={}", self.redis), format!("--repo-server={}", self.repo_server)]);
        command.args(["--repo-server-plaintext", "--status-processors=50", "--operation-processors=25"]);
        command.arg(format!("--metrics-port={}", metrics.number()));
        self.processes.push(self.home.start("controller", command, Role::Shard, &metrics)?);
        self.other_ports.push(metrics);

        let (mut command, probes) = (self.command("applicationset-controller")?, Port::reserve()?);
        command.args([format!("--argocd-repo-server={}", self.repo_server), format!("--probe-addr={probes}")]);
        for flag in ["--metrics-addr", "--webhook-addr"] {
            command.arg(format!("{flag}=127.0.0.1:{}", self.other_port()?));
        }
        command.arg("--repo-server-plaintext");
        self.processes.push(self.home.start("applicationsets", command, Role::Service, &probes)?);
        self.other_ports.push(probes);
        Ok(())
    }

    pub(super) fn webhook_url(&mut self) -> anyhow::Result<String> {
        let port = match self.api_server.take() {
            Some(port) => port,
            None => self.start_api_server()?,
        };
        Ok(format!("http://{}/api/webhook", self.api_server.insert(port)))
    }

    fn start_api_server(&mut self) -> anyhow::Result<Port> {
        let port = Port::reserve()?;
        let mut command = self.listener("server", port.number())?;
        command.arg(format!("--repo-server={}", self.repo_server)).args(["--repo-server-plaintext", "--insecure"]);
        self.processes.push(self.home.start("server", command, Role::Service, &port)?);
        // It listens before it is ready, and its start is no part of what is measured next.
        crate::pace::sleep(std::time::Duration::from_secs(10))?;
        Ok(port)
    }

    fn listener(&mut self, service: &str, port: u16) -> anyhow::Result<Command> {
        let mut command = self.command(service)?;
        command.args(["--address=127.0.0.1", "--metrics-address=127.0.0.1"]).args([
            format!("--port={port}"),
            format!("--metrics-port={}", self.other_port()?),
            format!("--redis={}", self.redis),
        ]);
        Ok(command)
    }

    fn other_port(&mut self) -> anyhow::Result<u16> {
        let port = Port::reserve()?;
        let number = port.number();
        self.other_ports.push(port);
        Ok(number)
    }

    fn command(&self, service: &str) -> anyhow::Result<Command> {
        let (mut command, home) = (Command::new(&self.binary), self.home.path());
        // It runs scripts that lie beside it.
        let path = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths(env::split_paths(&path).chain(self.binary.parent().map(PathBuf::from)))?;
        command.arg("--loglevel=warn").env("ARGOCD_BINARY_NAME", format!("argocd-{service}")).env("PATH", path);
        command.envs(ENVIRONMENT).envs(FOLDERS.map(|(variable, folder)| (variable, home.join(folder))));
        command.envs([("HOME", home), ("TMPDIR", home)]).env("KUBECONFIG", self.home.kubeconfig());
        command.env("ARGOCD_ASK_PASS_SOCK", home.join("ask.sock"));
        Ok(command)
    }
}
