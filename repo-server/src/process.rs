//! Runs a program with a deadline and a limit on its output.

use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

const STDERR_BYTES: u64 = 4096;

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) time: Duration,
    pub(crate) output_bytes: usize,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum RunError {
    #[error("cannot be run: {0}")]
    Io(#[from] std::io::Error),
    #[error("did not finish within {0:?}")]
    TimedOut(Duration),
    #[error("printed more than the limit of {0} bytes")]
    TooLarge(usize),
    #[error("was ended by a signal")]
    Killed,
    /// Holds the start and the end of the standard error: the cause may follow any number of warnings.
    #[error("failed: {0}")]
    Failed(String),
}

/// A command that inherits only `PATH`.
pub(crate) fn isolated(program: impl AsRef<std::ffi::OsStr>) -> Command {
    // For a bare name in a changed environment, the standard library forks this whole process instead of spawning.
    let is_bare = !program.as_ref().as_encoded_bytes().contains(&b'/');
    let found = is_bare.then(|| which::which_global(&program).ok()).flatten();
    let mut command = found.map_or_else(|| Command::new(&program), Command::new);
    command.env_clear();
    inherit(&mut command, &["PATH"]);
    command
}

pub(crate) fn inherit(command: &mut Command, variables: &[&str]) {
    command.envs(variables.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
}

/// Returns the standard output. However this ends, also by being dropped, no process of the program's group is left.
pub(crate) async fn run(command: &mut Command, limits: Limits) -> Result<Vec<u8>, RunError> {
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).spawn()?;
    let _group = child.id().and_then(|id| Pid::from_raw(id.cast_signed())).map(Group);
    let (Some(mut stdout), Some(mut stderr)) = (child.stdout.take(), child.stderr.take()) else {
        unreachable!("both are piped");
    };
    let output = async {
        let output = read(&mut stdout, limits.output_bytes as u64 + 1).await?;
        if output.len() > limits.output_bytes { Err(RunError::TooLarge(limits.output_bytes)) } else { Ok(output) }
    };
    let complaint = async {
        let (start, mut end) = (read(&mut stderr, STDERR_BYTES).await?, Vec::new());
        loop {
            let next = read(&mut stderr, STDERR_BYTES).await?;
            if next.is_empty() {
                return Ok([start, end].concat());
            }
            end.extend(next);
            end.drain(..end.len().saturating_sub(STDERR_BYTES as usize));
        }
    };
    let finish = async {
        let (output, complaint) = tokio::try_join!(output, complaint)?;
        match child.wait().await?.code() {
            Some(0) => Ok(output),
            Some(_) => Err(RunError::Failed(String::from_utf8_lossy(&complaint).trim().to_owned())),
            None => Err(RunError::Killed),
        }
    };
    tokio::time::timeout(limits.time, finish).await.unwrap_or(Err(RunError::TimedOut(limits.time)))
}

async fn read(pipe: impl AsyncRead + Unpin, limit: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pipe.take(limit).read_to_end(&mut bytes).await?;
    Ok(bytes)
}

struct Group(Pid);

impl Drop for Group {
    fn drop(&mut self) {
        // Fails when the group is empty already, which is the usual case.
        let _ = kill_process_group(self.0, Signal::KILL);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn shell(script: &str, time: Duration) -> Result<Vec<u8>, RunError> {
        run(isolated("sh").args(["-c", script]), Limits { time, output_bytes: 1000 }).await
    }

    const AMPLE: Duration = Duration::from_secs(60);

    #[tokio::test]
    async fn the_environment_is_not_inherited() {
        assert_eq!(shell("printf %s \"$CARGO_MANIFEST_DIR$HOME\"", AMPLE).await.unwrap(), b"");
    }

    #[tokio::test]
    async fn a_long_complaint_keeps_its_cause() {
        let message = shell("seq 100000 >&2; echo cause >&2; exit 1", AMPLE).await.unwrap_err().to_string();
        assert!(message.starts_with("failed: 1\n") && message.ends_with("cause") && message.len() < 10_000);
    }

    #[tokio::test]
    async fn endless_output_is_refused() {
        assert!(matches!(shell("yes", AMPLE).await, Err(RunError::TooLarge(1000))));
    }

    #[tokio::test]
    async fn the_deadline_ends_the_whole_group() {
        let folder = tempfile::tempdir().unwrap();
        let lock = folder.path().join("lock");
        let script = format!("flock {} sleep 600 & wait", lock.display());
        assert!(matches!(shell(&script, Duration::from_secs(1)).await, Err(RunError::TimedOut(_))));
        // The lock is free only once the grandchild is gone.
        shell(&format!("flock {} true", lock.display()), AMPLE).await.unwrap();
    }
}
