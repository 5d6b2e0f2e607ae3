//! Holds back refreshes for health that flaps. The latest health is always reported in the end.

use std::time::Duration;

use tokio::time::Instant;

use crate::inbox::{Cause, ObjectChange};

/// So many changes of health pass at once, and then one for each `CHANGE_INTERVAL`.
const BURST: u32 = 6;
const CHANGE_INTERVAL: Duration = Duration::from_secs(15);
/// New words for the same health wait this long, and twice as long each time that they go on changing.
const FIRST_WORDING_DELAY: Duration = Duration::from_secs(10);
const LONGEST_WORDING_DELAY: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct Damper {
    /// When the whole burst will be available again.
    rested_at: Option<Instant>,
    wording_due: Option<Instant>,
    /// The latest refresh for wording alone, and how long it had waited.
    last_wording: Option<(Instant, Duration)>,
}

impl Damper {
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
            let rested_at = self.rested_at.unwrap_or(now).max(now);
            let lacking = (rested_at - now).saturating_sub(CHANGE_INTERVAL * (BURST - 1));
            if !lacking.is_zero() {
                return Some(now + lacking);
            }
            self.rested_at = Some(rested_at + CHANGE_INTERVAL);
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
    fn drift_never_waits() {
        assert_eq!(passes(ObjectChange::Deleted).len(), 600);
    }
}
