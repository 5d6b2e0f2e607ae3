//! The course of a command: choose the Applications, ask something of each, and follow each to its goal.

use std::{collections::BTreeMap, future::pending, time::Duration};

use argosy_kubernetes::{ControlOptions, WriteOptions};
use argosy_model::application::{AppKey, Application};
use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep, sleep_until};

use super::{
    changes::{self, Change, Changes},
    goal::{Goal, Standing},
    report::{self, Ending, Outcome},
};
use crate::{applications::Applications, output::View, progress::Progress, selection::Selection, verdict::Verdict};

pub(super) const WRITE: WriteOptions = WriteOptions::new("argosy-cli");
const WRITES_AT_ONCE: usize = 8;
/// After this long with no sign of a shard, the user is told where to look.
const SILENCE: Duration = Duration::from_secs(15);
const UNANSWERED: &str = "no shard has answered; `argosy shards` lists them, and `argosy why` says if one owns it";

#[derive(clap::Args)]
pub(super) struct Common {
    /// Stop waiting after this long, such as 90 or 5m, with exit status 1. What was asked for goes on [default: never]
    #[arg(long, env = "ARGOSY_TIMEOUT", value_name = "DURATION")]
    #[arg(value_parser = argosy_model::duration::parse_or_seconds)]
    timeout: Option<Duration>,

    /// Output format
    #[arg(long, short, env = "ARGOSY_OUTPUT", value_enum, default_value_t)]
    output: View,

    #[command(flatten)]
    control: ControlOptions,
}

pub(super) struct Session {
    pub(super) applications: Applications,
    selection: Selection,
    deadline: Option<Instant>,
    output: View,
}

impl Session {
    pub(super) async fn start(
        selection: Selection,
        Common { timeout, output, control }: Common,
    ) -> anyhow::Result<Self> {
        selection.require_choice()?;
        let deadline =
            timeout.filter(|timeout| !timeout.is_zero()).and_then(|timeout| Instant::now().checked_add(timeout));
        Ok(Self { applications: Applications::connect(&control).await?, selection, deadline, output })
    }

    /// `ask` returns the version from which to follow. With no `goal`, asking is all.
    pub(super) async fn run(
        &self,
        doing: &str,
        ask: impl AsyncFn(Application) -> anyhow::Result<Application>,
        goal: Option<Goal>,
    ) -> anyhow::Result<Verdict> {
        // First, so that no answer is missed, however quick.
        let changes = match goal {
            // A selector's watch would report a lost label as a deletion.
            Some(Goal::Deleted) => {
                let whatever_labels = Selection { names: self.selection.names.clone(), selector: None };
                changes::open(&self.applications, &whatever_labels).await?
            }
            Some(_) => changes::open(&self.applications, &self.selection).await?,
            None => stream::empty().boxed(),
        };
        let chosen = match goal {
            Some(Goal::Deleted) => self.applications.select_existing(&self.selection).await?,
            _ => self.applications.select(&self.selection).await?,
        };
        let mut following = Following {
            applications: &self.applications,
            progress: Progress::counting(doing, chosen.len()),
            pending: BTreeMap::new(),
            outcomes: Vec::new(),
        };
        let asking = stream::iter(chosen).map(async |app| (ask(app.clone()).await, app));
        let mut answers = std::pin::pin!(asking.buffer_unordered(WRITES_AT_ONCE));
        while let Some((asked, app)) = answers.next().await {
            match (asked, &goal) {
                (Err(refusal), _) => following.end(app, Ending::Refused, format!("{refusal:#}")),
                (Ok(app), None) => following.end(app, Ending::Requested, String::new()),
                (Ok(app), Some(goal)) => following.note(goal.judge(&app, &app), app),
            }
        }
        if let Some(goal) = &goal {
            following.follow(changes, goal, self.deadline).await?;
        }
        drop(following.progress);
        let shows_results = matches!(goal, Some(Goal::Operation { .. }));
        report::print(following.outcomes, self.output, self.selection.single().is_some(), shows_results)
    }
}

struct Following<'a> {
    applications: &'a Applications,
    progress: Progress,
    /// With what each waits for, once a shard has answered.
    pending: BTreeMap<AppKey, (Application, Option<String>)>,
    outcomes: Vec<Outcome>,
}

impl Following<'_> {
    async fn follow(&mut self, mut changes: Changes, goal: &Goal, deadline: Option<Instant>) -> anyhow::Result<()> {
        let mut overdue = std::pin::pin!(async {
            match deadline {
                Some(deadline) => sleep_until(deadline).await,
                None => pending().await,
            }
        });
        let (mut silence, mut has_listened, mut is_away) = (std::pin::pin!(sleep(SILENCE)), false, false);
        while !self.pending.is_empty() {
            tokio::select! {
                Some(change) = changes.next() => {
                    let change = change?;
                    let was_away = std::mem::replace(&mut is_away, matches!(change, Change::Outage(_)));
                    if !(was_away && is_away) {
                        self.apply(change, goal);
                    }
                }
                () = &mut silence, if !has_listened => {
                    has_listened = true;
                    if let Some((key, _)) = self.pending.iter().find(|(_, (_, awaited))| awaited.is_none()) {
                        self.progress.note(&format!("{}: {UNANSWERED}", self.applications.display_name(key)));
                    }
                }
                () = &mut overdue => {
                    for (app, awaited) in std::mem::take(&mut self.pending).into_values() {
                        self.end(app, Ending::TimedOut, awaited.unwrap_or_else(|| UNANSWERED.into()));
                    }
                }
            }
        }
        Ok(())
    }

    fn apply(&mut self, change: Change, goal: &Goal) {
        let gone = match change {
            Change::Outage(error) => return self.progress.note(&format!("{error}; trying again")),
            Change::Gone(key) => key,
            Change::Seen(app) => match self.pending.get(&app.key()) {
                Some((before, _)) if !changes::is_newer(&app, before) => return,
                Some((before, _)) if before.metadata.uid == app.metadata.uid => {
                    return self.note(goal.judge(before, &app), *app);
                }
                _ => app.key(),
            },
        };
        match (self.pending.remove(&gone), goal) {
            (Some((app, _)), Goal::Deleted) => self.end(app, Ending::Succeeded, "it is gone".into()),
            (Some((app, _)), _) => self.end(app, Ending::Failed, "it was deleted, or has lost its labels".into()),
            (None, _) => {}
        }
    }

    fn note(&mut self, standing: Standing, app: Application) {
        let awaited = match standing {
            Standing::Reached(message) => return self.end(app, Ending::Succeeded, message),
            Standing::Failed(message) => return self.end(app, Ending::Failed, message),
            Standing::Unanswered => None,
            Standing::Waiting(message) => Some(message),
        };
        let name = self.applications.display_name(&app.key());
        self.progress.detail(&format!("{name}: {}", awaited.as_deref().unwrap_or("waiting for its shard")));
        self.pending.insert(app.key(), (app, awaited));
    }

    fn end(&mut self, app: Application, ending: Ending, message: String) {
        self.pending.remove(&app.key());
        self.progress.advance();
        self.outcomes.push(Outcome { name: self.applications.display_name(&app.key()), ending, message, app });
    }
}
