//! A rate limit that lets a burst through.

use std::time::Duration;

use tokio::time::Instant;

#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    burst: u32,
    interval: Duration,
    /// When the whole burst will be available again.
    rested_at: Option<Instant>,
}

impl Allowance {
    /// `burst` at once, and then one for each `interval`.
    pub(crate) const fn new(burst: u32, interval: Duration) -> Self {
        Self { burst, interval, rested_at: None }
    }

    /// Fails with the time at which it would succeed.
    pub(crate) fn take(&mut self, now: Instant) -> Result<(), Instant> {
        let rested_at = self.rested_at.unwrap_or(now).max(now);
        let lacking = (rested_at - now).saturating_sub(self.interval * (self.burst - 1));
        if !lacking.is_zero() {
            return Err(now + lacking);
        }
        self.rested_at = Some(rested_at + self.interval);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_rest_earns_no_more_than_one_burst() {
        let (mut allowance, start) = (Allowance::new(3, Duration::from_secs(10)), Instant::now());
        let mut taken_at =
            |second| (0..10).filter(|_| allowance.take(start + Duration::from_secs(second)).is_ok()).count();
        assert_eq!([0, 9, 10, 35, 1000].map(&mut taken_at), [3, 0, 1, 2, 3]);
    }
}
