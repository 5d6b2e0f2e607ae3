//! The latest answer of a server to one question, which callers share.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::failure::{Failure, Result};
use crate::git::Freshness;

/// How long a failure answers callers that accept an old answer.
const FAILURE_AGE: Duration = Duration::from_secs(1);

pub(super) struct Recent<T>(Mutex<State<T>>);

struct State<T> {
    /// With the time at which it was asked for.
    answer: Option<(T, Instant)>,
    /// With the time at which it came.
    failure: Option<(Failure, Instant)>,
}

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(Mutex::new(State { answer: None, failure: None }))
    }
}

impl<T: Clone> Recent<T> {
    /// `ask` gets the answer before, so that it can ask for changes only.
    pub(super) async fn get<F>(&self, freshness: Freshness, ask: impl FnOnce(Option<T>) -> F) -> Result<(T, Instant)>
    where
        F: Future<Output = Result<T>>,
    {
        let mut state = self.0.lock().await;
        match (&state.answer, &state.failure) {
            (Some(answer), _) if freshness.accepts(answer.1) => return Ok(answer.clone()),
            (_, Some((failure, came))) if freshness.accepts(*came) && came.elapsed() <= FAILURE_AGE => {
                return Err(failure.clone());
            }
            _ => {}
        }
        let began = Instant::now();
        let outcome = ask(state.answer.clone().map(|(answer, _)| answer)).await;
        state.failure = outcome.as_ref().err().map(|failure| (failure.clone(), Instant::now()));
        Ok(state.answer.insert((outcome?, began)).clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_answer_serves_while_it_is_fresh_enough_and_a_failure_briefly() {
        let recent = Recent::default();
        for (wait, max_age, served, expected) in [
            (0, 10, Some(1), Some(1)),
            (5, 10, Some(2), Some(1)),
            (0, 1, None, None),
            (0, 1, Some(3), None),
            (2, 3, Some(4), Some(4)),
        ] {
            tokio::time::advance(Duration::from_secs(wait)).await;
            let ask = |_| async move { served.ok_or_else(|| Failure::outage("away")) };
            let outcome = recent.get(Freshness::within(Duration::from_secs(max_age)), ask).await;
            assert_eq!(outcome.ok().map(|(answer, _)| answer), expected);
        }
    }
}
