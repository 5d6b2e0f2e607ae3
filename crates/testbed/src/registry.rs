//! A real OCI registry on loopback, with no TLS.

use std::{fs, net::TcpStream, path::Path, process::Command};

use anyhow::Context;
use serde_json::json;

use crate::{Port, Process, Scratch, process::output_of};

/// [`Registry::USER`] and the bcrypt hash of [`Registry::PASSWORD`].
const HTPASSWD: &str = "robot:$2a$10$5W7DwlX1PzQhtSRkOXLfP.zXK4vi.z9f/KR1j5fKWNL32NqZqw7JS\n";

/// It demands the user and password.
pub struct Registry {
    pub process: Process,
    pub port: Port,
    _scratch: Scratch,
}

impl Registry {
    pub const USER: &str = "robot";
    pub const PASSWORD: &str = "hunter2";

    pub fn start() -> anyhow::Result<Self> {
        let (scratch, port) = (Scratch::new()?, Port::reserve()?);
        let [users, configuration, data, log] =
            ["htpasswd", "registry.yaml", "data", "registry.log"].map(|name| scratch.path().join(name));
        fs::write(&users, HTPASSWD)?;
        let settings = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": data}},
            "http": {"addr": port.to_string()},
            "auth": {"htpasswd": {"realm": "testbed", "path": users}},
        });
        fs::write(&configuration, settings.to_string())?;
        let mut command = Command::new("docker-registry");
        command.arg("serve").arg(configuration);
        let process = Process::start(command, log)?;
        process.wait_until(|| TcpStream::connect(port.to_string()).is_ok())?;
        Ok(Self { process, port, _scratch: scratch })
    }

    /// Has Helm package the chart in a folder, and push it below `charts`.
    pub fn push_chart(&self, folder: &Path) -> anyhow::Result<()> {
        let (home, packages) = (Scratch::new()?, Scratch::new()?);
        let helm = || {
            let mut helm = Command::new("helm");
            helm.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("HOME", home.path());
            helm
        };
        output_of(helm().arg("package").arg(folder).arg("--destination").arg(packages.path()))?;
        let package = fs::read_dir(packages.path())?.next().context("Helm made no package")??.path();
        let flags = ["--plain-http", "--username", Self::USER, "--password", Self::PASSWORD];
        output_of(helm().arg("push").arg(package).arg(format!("oci://{}/charts", self.port)).args(flags)).map(drop)
    }
}
