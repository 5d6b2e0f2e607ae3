//! Waiting and parallel work that an interrupt ends, so that what was made gets removed.

use std::{
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use anyhow::{anyhow, ensure};

/// Enough to keep an API server busy.
const THREADS: usize = 8;
const LONGEST_SLEEP: Duration = Duration::from_millis(500);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Makes the run end with an error, after it has cleaned up.
pub fn interrupt() {
    INTERRUPTED.store(true, Relaxed);
}

pub(crate) fn go_on() -> anyhow::Result<()> {
    ensure!(!INTERRUPTED.load(Relaxed), "interrupted");
    Ok(())
}

pub(crate) fn sleep(time: Duration) -> anyhow::Result<()> {
    sleep_until(Instant::now() + time)
}

pub(crate) fn sleep_until(end: Instant) -> anyhow::Result<()> {
    while let Some(left) = end.checked_duration_since(Instant::now()) {
        go_on()?;
        thread::sleep(left.min(LONGEST_SLEEP));
    }
    go_on()
}

/// Calls `work` for each number below `count`, on several threads.
pub(crate) fn in_parallel(count: usize, work: impl Fn(usize) -> anyhow::Result<()> + Sync) -> anyhow::Result<()> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let mut numbers = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&number| number < count);
        numbers.try_for_each(|number| go_on().and_then(|()| work(number))).inspect_err(|_| next.store(count, Relaxed))
    };
    thread::scope(|scope| {
        let workers = [(); THREADS].map(|()| scope.spawn(worker));
        workers.into_iter().try_for_each(|worker| worker.join().map_err(|_| anyhow!("a worker panicked"))?)
    })
}
