//! RollingSync: where each Application stands, and which may be synced next.

use std::collections::BTreeMap;

use argosy_generators::set::Strategy;
use argosy_model::operation::{Initiator, Operation, Retry, SyncOperation};
use argosy_model::source::NameValue;
use argosy_model::status::{HealthCode, SyncCode};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Desired;
use crate::sets::child::{Activity, Child, attempt};
use crate::sets::family::Children;

/// An item of `status.applicationStatus`.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::sets) struct Standing {
    pub(in crate::sets) application: String,
    pub(super) status: Progress,
    message: String,
    /// Counted from 1, or -1 for none.
    step: String,
    target_revisions: Vec<String>,
    last_transition_time: Timestamp,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
pub(super) enum Progress {
    #[default]
    Waiting,
    Pending,
    Progressing,
    Healthy,
}

pub(in crate::sets) type Standings = BTreeMap<String, Standing>;

#[derive(Debug, Default)]
pub(in crate::sets) struct Rollout {
    pub(in crate::sets) standings: Standings,
    /// The first step that is not through, counted from 0.
    pub(in crate::sets) step: Option<usize>,
    /// To be synced, once they and those `ahead` are known to be at the latest revisions.
    pub(in crate::sets) next: Vec<String>,
    /// The Applications of the steps before theirs.
    pub(in crate::sets) ahead: Vec<String>,
}

/// `is_as_wanted` tells whether an Application's spec is the desired one.
pub(in crate::sets) fn decide(
    strategy: &Strategy,
    desired: &Desired,
    children: &Children,
    is_as_wanted: impl Fn(&str) -> bool,
    before: &Standings,
    now: Timestamp,
) -> Rollout {
    let mut rollout = Rollout::default();
    let mut steps = vec![Vec::new(); strategy.steps().len()];
    for (name, wanted) in &desired.applications {
        let (child, before) = (children.get(name), before.get(name));
        let usable = child.map(|child| &**child).filter(|child| !child.is_deleting && is_as_wanted(name));
        let state = usable.map_or(State::Unsettled, |child| state(child, before));
        wanted.step.and_then(|step| steps.get_mut(step)).into_iter().for_each(|step| step.push((name, state)));
        rollout
            .standings
            .extend(child.map(|child| (name.clone(), standing(name, child, wanted.step, state, before, now))));
    }
    let is_through = |members: &Vec<(_, State)>| members.iter().all(|(_, state)| state.progress() == Progress::Healthy);
    rollout.step = steps.iter().position(|members| !is_through(members));
    for (step, members) in strategy.steps().iter().zip(&steps) {
        let is_updating = |state: State| matches!(state.progress(), Progress::Pending | Progress::Progressing);
        let room =
            step.max_update(members.len()).saturating_sub(members.iter().filter(|(_, it)| is_updating(*it)).count());
        if members.iter().any(|(_, state)| *state != State::Done) {
            let due = members.iter().filter(|(_, state)| *state == State::Due);
            rollout.next = due.take(room).map(|(name, _)| (*name).clone()).collect();
            break;
        }
        rollout.ahead.extend(members.iter().map(|(name, _)| (*name).clone()));
    }
    rollout
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// Its spec or its status is not yet what it will be.
    Unsettled,
    Due,
    Requested,
    UnderWay,
    /// Its sync has ended, and left it out of sync.
    Stuck,
    Done,
    /// It was done at these revisions. It is not synced again, but nothing starts after it while it is unwell.
    Lapsed,
}

impl State {
    fn progress(self) -> Progress {
        match self {
            Self::Unsettled | Self::Due => Progress::Waiting,
            Self::Requested => Progress::Pending,
            Self::UnderWay | Self::Stuck => Progress::Progressing,
            Self::Done | Self::Lapsed => Progress::Healthy,
        }
    }
}

fn state(child: &Child, before: Option<&Standing>) -> State {
    let was = before.filter(|before| before.target_revisions == child.revisions).map(|before| before.status);
    let (was_done, is_healthy) = (was == Some(Progress::Healthy), child.health == HealthCode::Healthy);
    match (child.activity, child.sync) {
        (Activity::Idle, SyncCode::Synced) if is_healthy => State::Done,
        (Activity::Idle, SyncCode::OutOfSync) if is_healthy && was_done => State::Done,
        (Activity::Mismatched, _) => State::Unsettled,
        _ if was_done => State::Lapsed,
        (Activity::Requested, _) => State::Requested,
        (Activity::Running, _) | (Activity::Idle, SyncCode::Synced) => State::UnderWay,
        // It keeps its place among those that maxUpdate counts.
        (Activity::Outdated, _) | (_, SyncCode::Unknown) if child.was_tried || was == Some(Progress::Progressing) => {
            State::UnderWay
        }
        (Activity::Outdated, _) | (_, SyncCode::Unknown) => State::Unsettled,
        (Activity::Idle, SyncCode::OutOfSync) if child.was_tried => State::Stuck,
        (Activity::Idle, SyncCode::OutOfSync) => State::Due,
    }
}

fn standing(
    name: &str,
    child: &Child,
    step: Option<usize>,
    state: State,
    before: Option<&Standing>,
    now: Timestamp,
) -> Standing {
    let step = step.map_or("-1".to_owned(), |step| (step + 1).to_string());
    let message = match state {
        State::Unsettled | State::Due => "Has pending changes",
        State::Requested => "A sync is requested",
        State::UnderWay => "Not yet synced and healthy",
        State::Stuck => STUCK,
        State::Done | State::Lapsed => "Synced and healthy",
    };
    let is_same = |before: &&Standing| {
        (before.status, &before.target_revisions) == (state.progress(), &child.revisions)
            && (before.message == STUCK) == (state == State::Stuck)
    };
    let new = || Standing {
        application: name.to_owned(),
        status: state.progress(),
        message: message.to_owned(),
        step: String::new(),
        target_revisions: child.revisions.clone(),
        last_transition_time: now,
    };
    Standing { step, ..before.filter(is_same).cloned().unwrap_or_else(new) }
}

const STUCK: &str = "Its sync has ended, but it is still out of sync";

/// Pinned to the revisions that the earlier steps have passed, so that a later commit cannot slip in.
pub(in crate::sets) fn operation(child: &Child, prune: bool, follows_others: bool) -> Operation {
    let spec = child.spec();
    let mut sync = SyncOperation { prune, sync_options: spec.sync_policy.sync_options, ..SyncOperation::default() };
    if spec.sources.is_empty() {
        sync.revision = child.revisions.concat();
    } else {
        sync.revisions.clone_from(&child.revisions);
    }
    let mut retry = spec.sync_policy.retry.unwrap_or(Retry { limit: 5, ..Retry::default() });
    retry.refresh &= !follows_others;
    let reason = "ApplicationSet RollingSync triggered a sync of this Application resource";
    let reason = NameValue { name: "Reason".to_owned(), value: reason.to_owned(), ..NameValue::default() };
    Operation {
        sync: Some(sync),
        initiated_by: Initiator {
            username: "applicationset-controller".to_owned(),
            automated: true,
            ..Initiator::default()
        },
        info: vec![reason, attempt(&child.shape()["spec"], &child.revisions)],
        retry,
        ..Operation::default()
    }
}
