//! Delays between tries.

use std::time::Duration;

/// Delays that double up to a limit. Each is shortened at random by up to half, so that peers spread out.
#[derive(Clone, Debug)]
pub struct Backoff {
    first: Duration,
    limit: Duration,
    next: Duration,
}

impl Backoff {
    pub const fn new(first: Duration, limit: Duration) -> Self {
        Self { first, limit, next: first }
    }

    pub fn next_delay(&mut self) -> Duration {
        let ceiling = self.next.min(self.limit);
        self.next = ceiling.saturating_mul(2);
        ceiling.mul_f64(1.0 - fastrand::f64() / 2.0)
    }

    /// Sleeps for the next delay.
    pub async fn wait(&mut self) {
        tokio::time::sleep(self.next_delay()).await;
    }

    /// Starts again from the first delay, after a success.
    pub fn reset(&mut self) {
        self.next = self.first;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_up_to_the_limit_and_starts_over() {
        let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(5));
        for _ in 0..2 {
            for ceiling in [1, 2, 4, 5, 5].map(Duration::from_secs) {
                assert!((ceiling / 2..=ceiling).contains(&backoff.next_delay()));
            }
            backoff.reset();
        }
    }
}
