//! A set's answers, and when each is due again.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use argosy_generators::{Answer, Answers, Failure, Notes, Query};
use argosy_service::Backoff;
use tokio::time::Instant;

use super::outside::Dependency;

const FIRST_RETRY: Duration = Duration::from_secs(2);
/// The longest pause between retries is the generator's interval, within these bounds.
const LONGEST_RETRY: (Duration, Duration) = (Duration::from_secs(30), Duration::from_secs(600));
/// Anybody may send webhooks, so they run a query no more often than this.
const WEBHOOK_PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Memory {
    answers: Answers,
    entries: HashMap<Query, Entry>,
}

struct Entry {
    /// `None` while the set does not ask for it.
    interval: Option<Duration>,
    /// A reason to run other than the interval.
    wanted: Option<Instant>,
    started: Instant,
    finished: Instant,
    /// The end of a rate limit.
    not_before: Instant,
    /// While it fails.
    retry: Option<(Backoff, Instant)>,
    notes: Notes,
    dependencies: Vec<Dependency>,
}

/// One query, run.
pub(super) struct Run {
    pub(super) query: Query,
    pub(super) outcome: Result<Answer, Failure>,
    pub(super) notes: Notes,
    pub(super) dependencies: Vec<Dependency>,
}

impl Entry {
    fn new(now: Instant) -> Self {
        let (notes, dependencies) = Default::default();
        Self {
            interval: None,
            wanted: Some(now),
            started: now,
            finished: now,
            not_before: now,
            retry: None,
            notes,
            dependencies,
        }
    }

    fn due(&self) -> Option<Instant> {
        let interval = self.interval?;
        let regular = self.retry.as_ref().map(|(_, at)| *at).or(self.finished.checked_add(interval));
        Some(regular.into_iter().chain(self.wanted).min()?.max(self.not_before))
    }

    fn want(&mut self, at: Instant) {
        self.wanted = Some(self.wanted.map_or(at, |earlier| earlier.min(at)));
    }
}

impl Memory {
    pub(super) fn answers(&self) -> &Answers {
        &self.answers
    }

    /// Notes what a generation asked. Only one that `is_complete` shows what is no longer needed.
    pub(super) fn ask(&mut self, mut asked: HashMap<Query, Duration>, is_complete: bool) {
        let now = Instant::now();
        for (query, entry) in &mut self.entries {
            entry.interval = asked.remove(query);
        }
        let new =
            asked.into_iter().map(|(query, interval)| (query, Entry { interval: Some(interval), ..Entry::new(now) }));
        self.entries.extend(new);
        self.entries.retain(|_, entry| !is_complete || entry.interval.is_some());
        self.answers.retain(|query, _| self.entries.contains_key(query));
    }

    pub(super) fn renew(&mut self, concerns: impl Fn(&Query) -> bool) {
        self.entries.iter_mut().filter(|(query, _)| concerns(query)).for_each(|(_, entry)| entry.want(Instant::now()));
    }

    /// A webhook came at `received`.
    pub(super) fn hear(&mut self, received: Instant, concerns: impl Fn(&Query) -> bool) {
        let outdated = self.entries.iter_mut().filter(|(query, entry)| entry.started <= received && concerns(query));
        outdated.for_each(|(_, entry)| entry.want(entry.started + WEBHOOK_PAUSE));
    }

    /// Starts afresh each query that has read something which has changed since.
    pub(super) fn check_dependencies(&mut self, has_changed: impl Fn(&Dependency) -> bool) {
        for entry in self.entries.values_mut().filter(|entry| entry.dependencies.iter().any(&has_changed)) {
            // Kept, so that their watches stay open.
            let dependencies = std::mem::take(&mut entry.dependencies);
            *entry = Entry { interval: entry.interval, dependencies, ..Entry::new(Instant::now()) };
        }
    }

    pub(super) fn next_due(&self) -> Option<Instant> {
        self.entries.values().filter_map(Entry::due).min()
    }

    /// Whether an answer is awaited for another reason than its age.
    pub(super) fn is_expecting(&self) -> bool {
        let now = Instant::now();
        self.entries.values().any(|entry| entry.interval.is_some() && entry.wanted.is_some() && entry.not_before <= now)
    }

    /// Queries about one git revision run together. Otherwise an Application that a commit moves from one generator to
    /// another would be deleted in between.
    pub(super) fn take_due(&mut self) -> Vec<(Query, Notes)> {
        let now = Instant::now();
        let is_due = |entry: &Entry| entry.due().is_some_and(|due| due <= now);
        let revision = |query: &Query| if let Query::Git(git) = query { Some(git.at.clone()) } else { None };
        let revisions: HashSet<_> =
            self.entries.iter().filter(|(_, it)| is_due(it)).filter_map(|(it, _)| revision(it)).collect();
        let due = self.entries.iter_mut().filter(|(query, entry)| {
            is_due(entry) || (entry.interval.is_some() && revision(query).is_some_and(|at| revisions.contains(&at)))
        });
        due.map(|(query, entry)| {
            (entry.wanted, entry.started) = (None, now);
            (query.clone(), std::mem::take(&mut entry.notes))
        })
        .collect()
    }

    /// Returns whether the answer is news.
    pub(super) fn record(&mut self, Run { query, outcome, notes, dependencies }: Run) -> bool {
        let (Some(entry), now) = (self.entries.get_mut(&query), Instant::now()) else { return false };
        (entry.finished, entry.notes, entry.dependencies) = (now, notes, dependencies);
        let earlier = entry.retry.take();
        if let Err(failure) = &outcome {
            let longest = entry.interval.unwrap_or_default().clamp(LONGEST_RETRY.0, LONGEST_RETRY.1);
            let mut backoff = earlier.map_or(Backoff::new(FIRST_RETRY, longest), |(backoff, _)| backoff);
            let at = now + backoff.next_delay();
            (entry.retry, entry.not_before) = (Some((backoff, at)), now + failure.wait);
        }
        let answer = outcome.map_err(|failure| failure.message);
        self.answers.insert(query, answer.clone()) != Some(answer)
    }
}

#[cfg(test)]
mod tests {
    use argosy_generators::{GitQuery, GitRevision, Globbing};
    use tokio::time::{advance, sleep_until};

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    fn git(url: &str, pattern: &str) -> Query {
        let at = GitRevision { url: url.to_owned(), revision: String::new(), project: String::new() };
        Query::Git(GitQuery {
            at,
            globbing: Globbing::Pathspec,
            include: vec![pattern.to_owned()],
            exclude: Vec::new(),
        })
    }

    /// Runs what is due, and counts it.
    fn run(memory: &mut Memory, outcome: Result<(), Duration>) -> usize {
        let outcome = outcome.map(|()| Answer::default()).map_err(|wait| Failure { message: String::new(), wait });
        let due = memory.take_due().into_iter();
        due.map(|(query, notes)| {
            memory.record(Run { query, outcome: outcome.clone(), notes, dependencies: Vec::new() })
        })
        .count()
    }

    #[tokio::test(start_paused = true)]
    async fn each_query_runs_at_its_own_interval_or_with_its_revision() {
        let mut memory = Memory::default();
        let asked = HashMap::from([(git("a", "x"), HOUR), (git("a", "y"), Duration::MAX), (git("b", "x"), 3 * HOUR)]);
        let mut counts = Vec::new();
        for _ in 0..4 {
            memory.ask(asked.clone(), true);
            counts.extend([run(&mut memory, Ok(())), run(&mut memory, Ok(()))]);
            advance(HOUR).await;
        }
        assert_eq!(counts, [3, 0, 2, 0, 2, 0, 3, 0]);
    }

    #[tokio::test(start_paused = true)]
    async fn failures_back_off_and_nothing_cuts_a_rate_limit_short() {
        let (mut memory, start) = (Memory::default(), Instant::now());
        memory.ask([(git("a", "x"), Duration::from_secs(1))].into(), true);
        for _ in 0..8 {
            assert_eq!(run(&mut memory, Err(Duration::ZERO)), 1);
            sleep_until(memory.next_due().unwrap()).await;
        }
        assert!((75..=151).contains(&start.elapsed().as_secs()));

        run(&mut memory, Err(HOUR));
        memory.renew(|_| true);
        memory.hear(Instant::now(), |_| true);
        assert_eq!((memory.next_due(), memory.is_expecting()), (Some(Instant::now() + HOUR), false));
    }

    #[tokio::test(start_paused = true)]
    async fn a_webhook_counts_unless_a_run_began_after_it() {
        let (mut memory, early) = (Memory::default(), Instant::now());
        advance(HOUR).await;
        memory.ask([(git("a", "x"), Duration::MAX)].into(), true);
        run(&mut memory, Ok(()));
        memory.hear(early, |_| true);
        assert_eq!(memory.next_due(), None);
        memory.hear(Instant::now(), |_| true);
        assert_eq!(memory.next_due(), Some(Instant::now() + WEBHOOK_PAUSE));
    }

    #[tokio::test(start_paused = true)]
    async fn an_answer_outlasts_a_generation_that_did_not_reach_it() {
        let mut memory = Memory::default();
        memory.ask([(git("a", "x"), HOUR)].into(), true);
        run(&mut memory, Ok(()));
        memory.ask(HashMap::new(), false);
        assert_eq!((memory.answers().len(), memory.next_due()), (1, None));
        memory.ask(HashMap::new(), true);
        assert!(memory.answers().is_empty());
    }
}
