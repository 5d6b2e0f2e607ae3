//! Holds back refreshes for health that flaps. The latest health is always reported in the end.

use std::time::Duration;

use tokio::time::Instant;

use crate::allowance::Allowance;
use crate::inbox::{Cause, ObjectChange};

const CHANGES: Allowance = Allowance::new(6, Duration::from_secs(15));
/// New words cannot wait long while a sync runs, since they may come with the proof that it is waiting for.
const WORDINGS_IN_A_SYNC: Allowance = Allowance::new(3, Duration::from_secs(10));
/// New words for the same health wait this long, and twice as long each time that they go on changing.
const FIRST_WORDING_DELAY: Duration = Duration::from_secs(10);
const LONGEST_WORDING_DELAY: Duration = Duration::from_secs(600);

pub(super) struct Damper {
    changes: Allowance,
    wordings_in_a_sync: Allowance,
    wording_due: Option<Instant>,
    /// The latest refresh for wording alone, and how long it had waited.
    last_wording: Option<(Instant, Duration)>,
}

impl Default for Damper {
    fn default() -> Self {
        Self { changes: CHANGES, wordings_in_a_sync: WORDINGS_IN_A_SYNC, wording_due: None, last_wording: None }
    }
}

impl Damper {
    /// As [`Self::hold`], while a sync or a deletion runs.
    pub(super) fn hold_in_sync(&mut self, causes: &[Cause], now: Instant) -> Option<Instant> {
        let is_wording = causes.iter().all(|cause| matches!(cause, Cause::Object(_, ObjectChange::HealthMessage)));
        is_wording.then(|| self.wordings_in_a_sync.take(now).err())?
    }

    /// Until when these causes must wait. `None` lets them pass, and counts that.
    pub(super) fn hold(&mut self, causes: &[Cause], now: Instant) -> Option<Instant> {
        let is = |cause: &Cause, sort| matches!(cause, Cause::Object(_, change) if *change == sort);
        if causes.iter().all(|cause| is(cause, ObjectChange::HealthMessage)) {
            let recent = self.last_wording.filter(|(at, delay)| now < *at + *delay * 2);
            let delay = recent.map_or(FIRST_WORDING_DELAY, |(_, delay)| (delay * 2).min(LONGEST_WORDING_DELAY));
            let due = *self.wording_due.get_or_insert_with(|| {
                self.last_wording = Some((now + delay, delay));
                now + delay
            });
            if now < due {
                return Some(due);
            }
        } else if causes.iter().all(|cause| is(cause, ObjectChange::Health) || is(cause, ObjectChange::HealthMessage)) {
            if let Err(due) = self.changes.take(now) {
                return Some(due);
            }
        } else {
            self.last_wording = None;
        }
        self.wording_due = None;
        None
    }
}

#[cfg(test)]
mod tests {
    use argosy_model::resource::ResourceKey;

    use super::*;

    /// The seconds of ten minutes in which a change that comes each second is let through.
    fn passes(change: ObjectChange) -> Vec<u64> {
        let (mut damper, start) = (Damper::default(), Instant::now());
        let causes = [Cause::Object(ResourceKey::new("", "Pod", "n", "a"), change)];
        (0..600).filter(|second| damper.hold(&causes, start + Duration::from_secs(*second)).is_none()).collect()
    }

    #[test]
    fn flapping_health_passes_in_a_burst_and_then_slowly() {
        assert_eq!(passes(ObjectChange::Health)[..8], [0, 1, 2, 3, 4, 5, 15, 30]);
    }

    #[test]
    fn changing_words_wait_ever_longer() {
        assert_eq!(passes(ObjectChange::HealthMessage), [10, 31, 72, 153, 314]);
    }

    #[test]
    fn only_words_wait_in_a_sync() {
        let passes = |change| {
            let (mut damper, start) = (Damper::default(), Instant::now());
            let causes = [Cause::Object(ResourceKey::new("", "Pod", "n", "a"), change)];
            (0..30)
                .filter(|second| damper.hold_in_sync(&causes, start + Duration::from_secs(*second)).is_none())
                .count()
        };
        assert_eq!([ObjectChange::HealthMessage, ObjectChange::Health].map(passes), [5, 30]);
    }

    #[test]
    fn drift_never_waits() {
        assert_eq!(passes(ObjectChange::Deleted).len(), 600);
    }
}
