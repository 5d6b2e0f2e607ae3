//! What is done to a fleet. Each scenario starts and ends with everything settled.

mod faults;
mod rollouts;
mod steady;

use std::time::Duration;

use clap::ValueEnum;
use serde::Serialize;

use crate::{contender::Contender, options::name_of, trial::Trial};

/// For what trails a change, such as Events, so that it does not count towards the next scenario.
const BREATH: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Scenario {
    /// Deploy everything. Every run starts with it
    FirstSync,
    /// Change nothing
    Idle,
    /// commit-file, then commit-base
    Commit,
    /// Commit to one application, with a webhook
    CommitFile,
    /// Commit to the base that all share, with a webhook
    CommitBase,
    /// Edit live objects, one at a time
    Drift,
    /// Keep changing an annotation that git does not have
    Churn,
    /// Idle on clusters with many unused CRDs
    Crds,
    /// Make the clusters reset, throttle and fall silent
    Flap,
    /// A rollout with no latency to the clusters, and one with it
    Latency,
    /// Add and remove shards during rollouts
    Scale,
    /// Kill and pause every service during rollouts
    Chaos,
    /// Churn, commits and drift for a long time
    Soak,
}

impl Scenario {
    pub(crate) fn needs_own_fleet(self) -> bool {
        matches!(self, Self::Crds | Self::Flap | Self::Latency | Self::Scale | Self::Chaos)
    }
}

pub(crate) fn play(trial: &mut Trial) -> anyhow::Result<()> {
    rollouts::first_sync(trial)?;
    for &scenario in &trial.options.scenarios {
        match scenario {
            Scenario::FirstSync => continue,
            Scenario::Scale | Scenario::Chaos if matches!(trial.contender, Contender::ArgoCd(_)) => {
                trial.say(&format!("{} is for Argosy only", name_of(&scenario)));
                continue;
            }
            _ => trial.rest(BREATH)?,
        }
        match scenario {
            Scenario::FirstSync => {}
            Scenario::Idle => steady::idle(trial, "idle", trial.options.idle_seconds)?,
            Scenario::Commit => {
                rollouts::commit_file(trial)?;
                trial.rest(BREATH)?;
                rollouts::commit_base(trial)?;
            }
            Scenario::CommitFile => rollouts::commit_file(trial)?,
            Scenario::CommitBase => rollouts::commit_base(trial)?,
            Scenario::Drift => steady::drift(trial)?,
            Scenario::Churn => steady::churn(trial)?,
            Scenario::Crds => steady::idle(trial, "crds", 20)?,
            Scenario::Flap => faults::flap(trial)?,
            Scenario::Latency => rollouts::latency(trial)?,
            Scenario::Scale => faults::scale(trial)?,
            Scenario::Chaos => faults::chaos(trial)?,
            Scenario::Soak => steady::soak(trial)?,
        }
    }
    trial.wait_settled()?;
    trial.ensure_running()
}
