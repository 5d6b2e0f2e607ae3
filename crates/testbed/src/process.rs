//! Child processes that cannot outlive this one.

use std::{
    fs::{self, File},
    io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    time::Duration,
};

use anyhow::{Context, anyhow, bail, ensure};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::wait_for;

/// Generous, because a loaded machine can take a minute to start an API server.
const PATIENCE: Duration = Duration::from_secs(180);
const TAIL_LINES: usize = 40;

/// A shell that leads a process group of its own, and runs a script once this process has ended.
///
/// It waits for the end of a pipe that only we hold. That also works when we are killed, which `Drop` does not, and is
/// not tied to the spawning thread, as the parent-death signal is. Dropping it kills the group and skips the script.
pub(crate) struct Watchdog(Child);

impl Watchdog {
    /// `argument` is the script's `$1`.
    pub(crate) fn arm(script: &str, argument: &Path) -> anyhow::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        // An orphaned group with a stopped member is sent SIGHUP.
        shell.arg("-c").arg(format!("trap '' HUP; read -r _; {script}")).arg("watchdog").arg(argument);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        spawn(&mut shell).map(Self)
    }

    fn group(&self) -> Pid {
        Pid::from_child(&self.0)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        kill_process_group(self.group(), Signal::KILL).ok();
        self.0.wait().ok();
    }
}

/// A child with its output in a file. Dropping it kills the child and everything in its process group.
pub struct Process {
    command: Mutex<Command>,
    log: PathBuf,
    run: Mutex<Run>,
}

struct Run {
    child: Child,
    watchdog: Watchdog,
}

impl Run {
    fn start(command: &mut Command) -> anyhow::Result<Self> {
        let watchdog = Watchdog::arm("kill -KILL 0", Path::new(""))?;
        let child = spawn(command.process_group(watchdog.group().as_raw_nonzero().get()))?;
        Ok(Self { child, watchdog })
    }

    fn kill(&mut self) {
        kill_process_group(self.watchdog.group(), Signal::KILL).ok();
        self.child.wait().ok();
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Process {
    pub fn start(mut command: Command, log: PathBuf) -> anyhow::Result<Self> {
        let output = File::options().create(true).append(true).open(&log);
        let output = output.with_context(|| format!("cannot open {}", log.display()))?;
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        // Everything here is on loopback, which a developer's proxy cannot reach.
        command.env("NO_PROXY", "127.0.0.1,localhost").env("no_proxy", "127.0.0.1,localhost");
        let run = Run::start(&mut command)?;
        Ok(Self { command: Mutex::new(command), log, run: Mutex::new(run) })
    }

    /// Kills it if it runs, and starts the same command again. The log goes on.
    pub fn restart(&self) -> anyhow::Result<()> {
        let mut run = self.run.lock();
        run.kill();
        *run = Run::start(&mut self.command.lock())?;
        Ok(())
    }

    pub fn id(&self) -> u32 {
        self.run.lock().child.id()
    }

    /// `None` while it runs.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.run.lock().child.try_wait().ok().flatten()
    }

    pub fn signal(&self, signal: Signal) -> anyhow::Result<()> {
        let child = &mut self.run.lock().child;
        // The id of a child that was waited for may be someone else's by now.
        ensure!(child.try_wait()?.is_none(), "{} has already ended", self.name());
        Ok(kill_process(Pid::from_child(child), signal)?)
    }

    /// Sends SIGKILL to it and its children, and waits for it to end.
    pub fn kill(&self) {
        self.run.lock().kill();
    }

    /// Sends SIGTERM, and waits for it to end.
    pub fn terminate(&self) -> anyhow::Result<ExitStatus> {
        self.signal(Signal::TERM)?;
        wait_for(&format!("{} ends", self.name()), PATIENCE, || Ok(self.exit_status()))
    }

    /// Waits for `ready`. If the process ends first, the error carries the end of its log.
    pub fn wait_until(&self, mut ready: impl FnMut() -> bool) -> anyhow::Result<()> {
        let probe = || match self.exit_status() {
            Some(status) => bail!("it ended with {status}"),
            None => Ok(ready().then_some(())),
        };
        wait_for(&format!("{} is ready", self.name()), PATIENCE, probe)
            .map_err(|error| anyhow!("{error:#}\n{}", self.log_tail()))
    }

    /// The stem of its log file.
    pub fn name(&self) -> String {
        self.log.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// All that it has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// The last lines of its log, under a heading.
    pub fn log_tail(&self) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        format!("--- end of {}'s log\n{}", self.name(), lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n"))
    }
}

/// Runs a command to its end, and returns what it printed.
pub fn output_of(command: &mut Command) -> anyhow::Result<String> {
    let child = spawn(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let output = child.wait_with_output()?;
    let (program, complaint) = (command.get_program().display(), String::from_utf8_lossy(&output.stderr));
    ensure!(output.status.success(), "{program} ended with {}: {}", output.status, complaint.trim());
    Ok(String::from_utf8(output.stdout)?)
}

fn spawn(command: &mut Command) -> anyhow::Result<Child> {
    command.spawn().map_err(|error| {
        let program = command.get_program().display();
        match error.kind() {
            io::ErrorKind::NotFound => {
                anyhow!("`{program}` was not found: put it on PATH, or use `make test` or `make demo`, which set it up")
            }
            _ => anyhow!("cannot start `{program}`: {error}"),
        }
    })
}

#[cfg(test)]
mod tests;
