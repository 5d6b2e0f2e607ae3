//! The fleet under test.

mod argocd;
mod argosy;

use std::{
    net::TcpStream,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, ensure};
use argosy_testbed::{Port, Process, Scratch};

use self::argocd::ArgoCd;
pub(crate) use self::argosy::{Argosy, Victim};
use crate::{
    Options,
    ground::Ground,
    meter::{Meter, Role},
};

/// A fleet to test, before it starts.
pub(crate) enum Entry {
    Argosy {
        argosy: PathBuf,
    },
    /// Argosy's binary prints the CRDs.
    ArgoCd {
        argosy: PathBuf,
        argocd: PathBuf,
    },
    Deployed {
        kubeconfig: PathBuf,
    },
}

impl Entry {
    pub(crate) fn all(options: &Options) -> anyhow::Result<Vec<Self>> {
        if let Some(kubeconfig) = options.kubeconfig.clone() {
            return Ok(vec![Self::Deployed { kubeconfig }]);
        }
        ensure!(cfg!(target_os = "linux"), "processes are measured through Linux's /proc");
        let find = |binary: &Path| binary.canonicalize().with_context(|| format!("cannot find {}", binary.display()));
        let argosy = find(options.argosy.as_ref().unwrap_or(&std::env::current_exe()?.with_file_name("argosy")))?;
        let peer = options.peer.as_deref().map(find).transpose()?;
        let peer = peer.map(|argocd| Self::ArgoCd { argosy: argosy.clone(), argocd });
        Ok([Self::Argosy { argosy }].into_iter().chain(peer).collect())
    }

    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Argosy { .. } => "argosy",
            Self::ArgoCd { .. } => "argocd",
            Self::Deployed { .. } => "deployed",
        }
    }
}

pub(crate) enum Contender {
    Argosy(Box<Argosy>),
    ArgoCd(Box<ArgoCd>),
    Deployed { webhook_url: Option<String> },
}

impl Contender {
    /// Starts nothing yet.
    pub(crate) fn new(entry: &Entry, options: &Options, ground: &Ground, meter: &Meter) -> anyhow::Result<Self> {
        let home = || {
            let home = Home { scratch: Scratch::new()?, meter: meter.clone() };
            let local = ground.local.as_ref().context("there is no local cluster")?;
            local.control.write_kubeconfig(&home.kubeconfig(), &options.namespace).map(|()| home)
        };
        Ok(match entry {
            Entry::Argosy { argosy } => Self::Argosy(Argosy::new(argosy, home()?, options)?.into()),
            Entry::ArgoCd { argocd, .. } => Self::ArgoCd(ArgoCd::new(argocd, home()?)?.into()),
            Entry::Deployed { .. } => Self::Deployed { webhook_url: options.webhook_url.clone() },
        })
    }

    /// Where webhooks go. Argo CD starts its API server for this.
    pub(crate) fn webhook_url(&mut self) -> anyhow::Result<Option<String>> {
        match self {
            Self::Argosy(fleet) => Ok(Some(fleet.webhook_url())),
            Self::ArgoCd(fleet) => fleet.webhook_url().map(Some),
            Self::Deployed { webhook_url } => Ok(webhook_url.clone()),
        }
    }

    /// Those that should be running.
    pub(crate) fn processes(&self) -> Vec<&Process> {
        match self {
            Self::Argosy(fleet) => fleet.processes(),
            Self::ArgoCd(fleet) => fleet.processes.iter().collect(),
            Self::Deployed { .. } => Vec::new(),
        }
    }

    /// Of its data, temporary files and logs.
    pub(crate) fn disk_mib(&self) -> Option<f64> {
        let bytes = match self {
            Self::Argosy(fleet) => fleet.folders().map(size_of).iter().sum(),
            Self::ArgoCd(fleet) => size_of(fleet.home.path()),
            Self::Deployed { .. } => return None,
        };
        Some(bytes as f64 / f64::from(1 << 20))
    }
}

/// What the processes of a local fleet share.
struct Home {
    scratch: Scratch,
    meter: Meter,
}

impl Home {
    fn path(&self) -> &Path {
        self.scratch.path()
    }

    fn kubeconfig(&self) -> PathBuf {
        self.path().join("kubeconfig")
    }

    /// Returns once it listens on `port`.
    fn start(&self, name: &str, command: Command, role: Role, port: &Port) -> anyhow::Result<Process> {
        let process = Process::start(command, self.path().join(format!("{name}.log")))?;
        self.meter.track(&process, role);
        process.wait_until(|| TcpStream::connect(port.to_string()).is_ok())?;
        Ok(process)
    }

    fn start_redis(&self, port: &Port) -> anyhow::Result<Process> {
        let mut redis = Command::new("redis-server");
        redis.current_dir(self.path()).args([
            "--bind",
            "127.0.0.1",
            "--save",
            "",
            "--port",
            &port.number().to_string(),
        ]);
        self.start("redis", redis, Role::Service, port)
    }
}

/// Files come and go meanwhile, so errors count as nothing.
fn size_of(folder: &Path) -> u64 {
    let size = |entry: std::fs::DirEntry| {
        let metadata = entry.metadata().ok()?;
        Some(if metadata.is_dir() { size_of(&entry.path()) } else { metadata.len() })
    };
    folder.read_dir().into_iter().flatten().flatten().filter_map(size).sum()
}
