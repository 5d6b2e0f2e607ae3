//! When a trouble is reported, in which words, and when to try again.

use std::time::Duration;

use argosy_engine::problem::Problem;
use argosy_service::Backoff;
use tokio::time::Instant;

use crate::trouble::Trouble;

const OUTAGE_RETRY: Backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(15));
/// Most faults end with a change that wakes the application anyway.
const FAULT_RETRY: Backoff = Backoff::new(Duration::from_secs(10), Duration::from_secs(300));

#[derive(Default)]
pub(super) struct Patience(Option<Box<Spell>>);

/// Troubles in a row that were all outages, or all faults.
struct Spell {
    away_since: Option<Instant>,
    told: Option<Problem>,
    backoff: Backoff,
}

pub(super) struct Judgement {
    /// `None` while an outage is within its grace.
    pub(super) problem: Option<Problem>,
    pub(super) retry_in: Duration,
}

impl Patience {
    /// For an outage that the last owner has reported, whose words stand if it still lasts.
    pub(super) fn having_told(problem: Problem) -> Self {
        Self(Some(Box::new(Spell { away_since: Some(Instant::now()), told: Some(problem), backoff: OUTAGE_RETRY })))
    }

    pub(super) fn judge(&mut self, trouble: Trouble, grace: Duration) -> Judgement {
        let Trouble { problem, away_since } = trouble;
        self.0.take_if(|spell| spell.away_since.is_some() != away_since.is_some());
        let backoff = if away_since.is_some() { OUTAGE_RETRY } else { FAULT_RETRY };
        let spell = self.0.get_or_insert_with(|| Box::new(Spell { away_since, told: None, backoff }));
        let retry_in = spell.backoff.next_delay();
        let Some(since) = spell.away_since.min(away_since) else {
            return Judgement { problem: Some(problem), retry_in };
        };
        match grace.checked_sub(since.elapsed()).filter(|left| !left.is_zero() && spell.told.is_none()) {
            Some(left) => Judgement { problem: None, retry_in: retry_in.min(left) },
            // A refused connection and a timeout are the same outage, and worth one write.
            None => Judgement { problem: Some(spell.told.get_or_insert(problem).clone()), retry_in },
        }
    }

    pub(super) fn has_trouble(&self) -> bool {
        self.0.is_some()
    }

    pub(super) fn has_told_of_outage(&self) -> bool {
        self.0.as_ref().is_some_and(|spell| spell.told.is_some())
    }

    pub(super) fn reset(&mut self) {
        self.0 = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GRACE: Duration = Duration::from_secs(60);

    fn told(patience: &mut Patience, message: &str) -> Option<String> {
        let judgement = patience.judge(Trouble::away(message.into(), Instant::now()), GRACE);
        judgement.problem.map(|problem| problem.message)
    }

    #[tokio::test(start_paused = true)]
    async fn an_outage_is_told_after_its_grace_and_always_in_the_same_words() {
        let mut patience = Patience::default();
        assert_eq!(told(&mut patience, "reset"), None);
        tokio::time::advance(GRACE).await;
        assert_eq!(told(&mut patience, "refused").as_deref(), Some("refused"));
        assert_eq!(told(&mut patience, "timed out").as_deref(), Some("refused"));
        patience.reset();
        assert_eq!(told(&mut patience, "timed out"), None);
    }

    #[tokio::test(start_paused = true)]
    async fn a_fault_is_told_at_once() {
        let mut patience = Patience::default();
        told(&mut patience, "reset");
        assert!(patience.judge(Trouble::lasting("bad YAML".into()), GRACE).problem.is_some());
    }
}
