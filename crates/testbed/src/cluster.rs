//! A real control plane on loopback: etcd, kube-apiserver and, on request, kube-controller-manager.

use std::{
    fs,
    io::Write,
    ops::Deref,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Context;
use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use rcgen::KeyPair;
use serde_json::{Value, json};

use crate::{
    AuditLog, Client, Port, Process, Scratch, User,
    credentials::{Authority, Identity},
    process::output_of,
};

const API_SERVER_FLAGS: &[&str] = &[
    "--bind-address=127.0.0.1",
    // A loopback address may be advertised only if nothing writes it to the `kubernetes` Endpoints.
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    "--tls-cert-file=server.crt",
    "--tls-private-key-file=server.key",
    "--client-ca-file=ca.crt",
    "--token-auth-file=tokens.csv",
    "--authorization-mode=RBAC",
    "--service-account-key-file=accounts.pub",
    "--service-account-signing-key-file=accounts.key",
    "--service-account-issuer=https://kubernetes.default.svc",
    // No controller creates the default ServiceAccount, which this plugin would demand of each Pod.
    "--disable-admission-plugins=ServiceAccount",
    "--service-cluster-ip-range=10.96.0.0/16",
    "--allow-privileged=true",
    "--audit-policy-file=audit.json",
    "--audit-log-path=audit.log",
    // In megabytes. A rotation would invalidate marks.
    "--audit-log-maxsize=100000",
];

/// Dereferences to its administrator's [`Client`].
pub struct Cluster {
    // In the order of their stopping.
    controllers: Mutex<Option<Process>>,
    api_server: Process,
    etcd: Process,
    admin: Client,
    audit: AuditLog,
    authority: Authority,
    port: Port,
    _etcd_ports: [Port; 2],
    scratch: Scratch,
}

impl Cluster {
    /// Returns once the API server is ready.
    pub fn start(api_server_flags: &[&str]) -> anyhow::Result<Self> {
        Self::start_with(api_server_flags, &[])
    }

    /// One that spends as little CPU as it can: no audit log, no fair queuing, and memory in place of collections.
    pub fn start_for_load() -> anyhow::Result<Self> {
        let flags = ["--audit-policy-file=", "--audit-log-path=", "--enable-priority-and-fairness=false"];
        Self::start_with(&flags, &[("GOGC", "300")])
    }

    fn start_with(api_server_flags: &[&str], environment: &[(&str, &str)]) -> anyhow::Result<Self> {
        let (scratch, authority, port) = (Scratch::new()?, Authority::new()?, Port::reserve()?);
        let folder = scratch.path();
        write_configuration(folder, &authority)?;

        let [clients, peers] = [Port::reserve()?, Port::reserve()?];
        let mut etcd = Command::new("etcd");
        etcd.args(["--data-dir=etcd", "--unsafe-no-fsync"]).args([
            format!("--listen-client-urls=http://{clients}"),
            format!("--advertise-client-urls=http://{clients}"),
            format!("--listen-peer-urls=http://{peers}"),
        ]);
        if cfg!(target_arch = "aarch64") {
            etcd.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        }
        etcd.envs(environment.iter().copied());
        let etcd = start_in(folder, etcd)?;

        let mut api_server = Command::new("kube-apiserver");
        api_server.args([format!("--etcd-servers=http://{clients}"), format!("--secure-port={}", port.number())]);
        api_server.args(API_SERVER_FLAGS).args(api_server_flags).envs(environment.iter().copied());
        let api_server = start_in(folder, api_server)?;

        let admin = Client::connect(&write_kubeconfig(folder, &authority, User::Admin, port.number())?)?;
        etcd.wait_until(|| std::net::TcpStream::connect(clients.to_string()).is_ok())?;
        api_server.wait_until(|| admin.is_ready())?;
        Ok(Self {
            controllers: Mutex::default(),
            api_server,
            etcd,
            admin,
            audit: AuditLog { file: folder.join("audit.log") },
            authority,
            port,
            _etcd_ports: [clients, peers],
            scratch,
        })
    }

    /// Starts what finishes deletions (of dependents, namespaces and claims) and aggregates roles. Nothing runs Pods.
    ///
    /// The garbage collector looks for new kinds only every 30 s, so install CRDs first.
    pub fn start_controllers(&self) -> anyhow::Result<()> {
        let mut manager = Command::new("kube-controller-manager");
        manager.arg("--kubeconfig").arg(self.kubeconfig(User::Admin)?).args([
            "--secure-port=0",
            "--leader-elect=false",
            "--kube-api-qps=200",
            "--controllers=garbagecollector,namespace,clusterrole-aggregation,pvc-protection",
        ]);
        *self.controllers.lock() = Some(start_in(self.scratch.path(), manager)?);
        Ok(())
    }

    /// Installs what `argosy crds` prints, and waits until it is served.
    pub fn install_crds(&self, argosy: &Path) -> anyhow::Result<()> {
        let file = self.scratch.path().join("crds.yaml");
        fs::write(&file, output_of(Command::new(argosy).arg("crds"))?)?;
        let from_file = format!("--filename={}", file.display());
        self.kubectl(&["apply", "--server-side", &from_file])?;
        self.kubectl(&["wait", "--for=condition=Established", "--timeout=2m", &from_file]).map(drop)
    }

    /// Runs kubectl as the administrator, and returns what it printed.
    pub fn kubectl(&self, arguments: &[&str]) -> anyhow::Result<String> {
        let mut kubectl = Command::new("kubectl");
        kubectl.arg("--kubeconfig").arg(self.kubeconfig(User::Admin)?);
        output_of(kubectl.arg("--cache-dir").arg(self.scratch.path().join("kubectl")).args(arguments))
    }

    /// The API server and etcd.
    pub fn processes(&self) -> [&Process; 2] {
        [&self.api_server, &self.etcd]
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.port)
    }

    pub fn audit(&self) -> &AuditLog {
        &self.audit
    }

    pub fn kubeconfig(&self, user: User) -> anyhow::Result<PathBuf> {
        self.kubeconfig_through(self.port(), user)
    }

    /// A kubeconfig that reaches this cluster at another loopback port, such as a [`Link`](crate::Link)'s.
    pub fn kubeconfig_through(&self, port: u16, user: User) -> anyhow::Result<PathBuf> {
        write_kubeconfig(self.scratch.path(), &self.authority, user, port)
    }

    /// The `config` of a cluster Secret that logs in by token.
    pub fn token_config(&self, user: User) -> Value {
        json!({"bearerToken": user.token(), "tlsClientConfig": {"caData": ca_data(&self.authority)}})
    }

    /// The `config` of a cluster Secret that logs in by client certificate.
    pub fn certificate_config(&self, user: User) -> anyhow::Result<Value> {
        let Identity { certificate, key } = self.authority.client(user)?;
        let [certificate, key] = [certificate, key].map(|pem| BASE64_STANDARD.encode(pem));
        Ok(json!({"tlsClientConfig": {"caData": ca_data(&self.authority), "certData": certificate, "keyData": key}}))
    }
}

impl Deref for Cluster {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.admin
    }
}

fn start_in(folder: &Path, mut command: Command) -> anyhow::Result<Process> {
    let log = folder.join(command.get_program()).with_extension("log");
    command.current_dir(folder);
    Process::start(command, log)
}

fn write_configuration(folder: &Path, authority: &Authority) -> anyhow::Result<()> {
    let (server, accounts) = (authority.server()?, KeyPair::generate()?);
    let files = [
        ("ca.crt", authority.certificate()),
        ("server.crt", server.certificate),
        ("server.key", server.key),
        ("accounts.key", accounts.serialize_pem()),
        ("accounts.pub", accounts.public_key_pem()),
        ("tokens.csv", User::token_file()),
        ("audit.json", AuditLog::policy().to_string()),
        ("audit.log", String::new()),
    ];
    files.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text).context(*name))
}

fn write_kubeconfig(folder: &Path, authority: &Authority, user: User, port: u16) -> anyhow::Result<PathBuf> {
    let cluster =
        json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority-data": ca_data(authority)});
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "testbed",
        "contexts": [{"name": "testbed", "context": {"cluster": "testbed", "user": "testbed"}}],
        "clusters": [{"name": "testbed", "cluster": cluster}],
        "users": [{"name": "testbed", "user": {"token": user.token()}}],
    });
    // Renamed into place, since someone may be reading the same file from an earlier call.
    let (mut draft, path) =
        (tempfile::NamedTempFile::new_in(folder)?, folder.join(format!("{user}-{port}.kubeconfig")));
    draft.write_all(serde_saphyr::to_string(&kubeconfig)?.as_bytes())?;
    draft.persist(&path)?;
    Ok(path)
}

fn ca_data(authority: &Authority) -> String {
    BASE64_STANDARD.encode(authority.certificate())
}
