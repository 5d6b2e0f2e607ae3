//! Waiting on a condition.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};

const INTERVAL: Duration = Duration::from_millis(50);

/// The first value that `probe` finds. Its first error ends the wait.
pub fn wait_for<T>(
    what: &str,
    patience: Duration,
    mut probe: impl FnMut() -> anyhow::Result<Option<T>>,
) -> anyhow::Result<T> {
    let started = Instant::now();
    loop {
        if let Some(found) = probe().with_context(|| format!("while waiting until {what}"))? {
            return Ok(found);
        }
        ensure!(started.elapsed() < patience, "waited {patience:?} in vain until {what}");
        thread::sleep(INTERVAL);
    }
}
