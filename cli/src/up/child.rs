//! One service of `argosy up`: started again when it ends, and never left behind.

use std::{
    convert::Infallible,
    env,
    ffi::OsString,
    io,
    process::Stdio,
    thread,
    time::{Duration, Instant},
};

use anyhow::Context;
use argosy_service::Backoff;
use rustix::process::{Pid, Signal, getpid, kill_process};
use tokio::process::{ChildStdin, Command};

/// Set for a child whose standard input is a pipe from `argosy up`.
const SUPERVISED: &str = "ARGOSY_SUPERVISED";
/// Twice this stays below the limit that [`argosy_service::shutdown_on_signal`] sets for `argosy up` itself.
const GRACE: Duration = Duration::from_secs(8);
const LONGEST_DELAY: Duration = Duration::from_secs(30);

pub(super) struct Child {
    name: String,
    command: Command,
    /// The pipe is held apart, because waiting for a process closes its standard input.
    running: Option<(tokio::process::Child, Option<ChildStdin>)>,
}

impl Child {
    pub(super) fn new(
        name: String,
        subcommand: &str,
        flags: Vec<OsString>,
        variables: Vec<(&str, &str)>,
    ) -> anyhow::Result<Self> {
        let mut command = Command::new(env::current_exe().context("cannot find the argosy binary")?);
        command.arg(subcommand).args(flags).envs(variables).env(SUPERVISED, "true").env_remove("ARGOSY_ADVERTISE");
        // In a group of its own, Ctrl-C reaches only us, and we choose the order.
        command.stdin(Stdio::piped()).process_group(0);
        Ok(Self { name, command, running: None })
    }

    /// Ends only if the process cannot be started. If cancelled, it leaves the process to [`Child::stop`].
    pub(super) async fn keep_running(&mut self) -> anyhow::Result<Infallible> {
        let mut backoff = Backoff::new(Duration::from_millis(500), LONGEST_DELAY);
        loop {
            let mut process = self.command.spawn().with_context(|| format!("cannot start {}", self.name))?;
            tracing::info!(service = self.name, pid = process.id(), "started");
            let (started, lifeline) = (Instant::now(), process.stdin.take());
            let status = self.running.insert((process, lifeline)).0.wait().await?;
            tracing::warn!(service = self.name, %status, "ended, and will be started again");
            if started.elapsed() > LONGEST_DELAY {
                backoff.reset();
            }
            backoff.wait().await;
        }
    }

    pub(super) async fn stop(&mut self) {
        let Some((mut process, _lifeline)) = self.running.take() else { return };
        let Some(pid) = process.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) else { return };
        kill_process(pid, Signal::TERM).ok();
        if tokio::time::timeout(GRACE, process.wait()).await.is_err() {
            tracing::warn!(service = self.name, "did not stop within {GRACE:?}, and is killed");
            process.kill().await.ok();
        }
    }
}

/// In a child of `argosy up`, turns the parent's end into a SIGTERM. The pipe closes even if the parent is killed.
pub(crate) fn stop_with_parent() {
    if env::var_os(SUPERVISED).is_some() {
        thread::spawn(|| {
            io::copy(&mut io::stdin(), &mut io::sink()).ok();
            kill_process(getpid(), Signal::TERM).ok();
        });
    }
}
