//! The time limit of one run.

use std::cell::Cell;
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
struct Run {
    limit: Duration,
    checked_at: Instant,
    /// Without the longest gap between two checks, in which the process may have been paused.
    used: Duration,
    longest_gap: Duration,
}

#[derive(Default)]
pub(super) struct Clock(Cell<Option<Run>>);

impl Clock {
    pub(super) fn start(&self, limit: Duration) {
        let (used, longest_gap) = Default::default();
        self.0.set(Some(Run { limit, checked_at: Instant::now(), used, longest_gap }));
    }

    /// Gives the time used.
    pub(super) fn stop(&self) -> Duration {
        self.0.take().map_or(Duration::ZERO, |run| run.used)
    }

    /// Once it fails it keeps failing, so `pcall` cannot carry a script on.
    pub(super) fn check(&self) -> mlua::Result<()> {
        let Some(run) = self.0.get() else { return Ok(()) };
        let now = Instant::now();
        let gap = now - run.checked_at;
        let used = run.used + gap.min(run.longest_gap);
        self.0.set(Some(Run { checked_at: now, used, longest_gap: gap.max(run.longest_gap), ..run }));
        if used > run.limit { Err(mlua::Error::runtime("out of time")) } else { Ok(()) }
    }
}
