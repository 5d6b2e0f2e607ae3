//! How a process ends: by a signal, or by a panic.

use std::{process, thread, time::Duration};

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// Below Kubernetes' default grace period of 30 s.
const STOP_LIMIT: Duration = Duration::from_secs(20);

/// A token that SIGTERM or SIGINT cancels. A process that is still there 20 s later is ended.
pub fn shutdown_on_signal() -> anyhow::Result<CancellationToken> {
    let mut terminate = signal(SignalKind::terminate()).context("cannot handle SIGTERM")?;
    let mut interrupt = signal(SignalKind::interrupt()).context("cannot handle SIGINT")?;
    let shutdown = CancellationToken::new();
    let trigger = shutdown.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
        trigger.cancel();
        // A thread, because a runtime that waits for a blocking task runs no timers.
        thread::spawn(|| {
            thread::sleep(STOP_LIMIT);
            tracing::error!("did not stop within {STOP_LIMIT:?}");
            process::exit(1);
        });
    });
    Ok(shutdown)
}

/// Tokio would swallow a task's panic, and leave a process that answers probes but does no work.
pub(crate) fn exit_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::exit(101);
    }));
}

#[cfg(test)]
mod tests {
    use std::{env, process::Command};

    use super::*;

    /// Runs the current test again in a process of its own. In that process it returns `None`.
    fn exit_code_as_child() -> Option<Option<i32>> {
        const MARK: &str = "ARGOSY_TEST_CHILD";
        env::var_os(MARK).is_none().then(|| {
            let mut child = Command::new(env::current_exe().unwrap());
            child.args(["--exact", thread::current().name().unwrap()]).env(MARK, "1");
            child.output().unwrap().status.code()
        })
    }

    #[tokio::test]
    async fn a_panic_in_a_task_ends_the_process() {
        if let Some(code) = exit_code_as_child() {
            return assert_eq!(code, Some(101));
        }
        exit_on_panic();
        tokio::spawn(async { panic!("in a task") }).await.ok();
        process::exit(0);
    }

    #[tokio::test]
    async fn sigterm_cancels_the_token() {
        if let Some(code) = exit_code_as_child() {
            return assert_eq!(code, Some(7));
        }
        let shutdown = shutdown_on_signal().unwrap();
        Command::new("sh").args(["-c", &format!("kill -TERM {}", process::id())]).status().unwrap();
        shutdown.cancelled().await;
        process::exit(7);
    }
}
