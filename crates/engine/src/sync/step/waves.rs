//! What a stage waits for before it starts.

use std::time::Duration;

use argosy_model::operation::{Phase, ResultCode};
use argosy_model::status::HealthCode;

use super::{Sync, Wait, wait};
use crate::kinds::is_built_in;
use crate::sync::plan::{Task, Work};

enum Readiness<'a> {
    Ready(&'a str),
    Broken(&'a str),
    NotYet,
    /// Its status may still be about the old spec, and cannot tell.
    Settling(Duration),
}

impl Sync<'_> {
    /// The hooks of stages before `next` must have ended, or all hooks if nothing is next.
    pub(super) fn await_hooks(&self, next: Option<&Task>) -> Option<Wait> {
        let running = self.tasks.iter().filter(|task| task.is_hook() && self.progress.is_running(task));
        let hooks: Vec<_> = running.filter(|hook| next.is_none_or(|next| hook.stage() < next.stage())).collect();
        (!hooks.is_empty()).then(|| wait("waiting for completion of hook", &hooks, None))
    }

    /// Earlier stages must be healthy, and what they pruned gone.
    pub(super) fn await_earlier(&mut self, next: &Task) -> Option<Wait> {
        self.await_health(next).or_else(|| self.await_pruned(next))
    }

    fn await_health(&mut self, next: &Task) -> Option<Wait> {
        let (mut unhealthy, mut recheck) = (Vec::new(), None);
        for task in self.tasks.iter().take_while(|task| task.stage() < next.stage()) {
            if !self.progress.is_running(task) {
                continue;
            }
            match self.readiness(task) {
                Readiness::Ready(message) => self.progress.end(task, Phase::Succeeded, message),
                Readiness::Broken(message) => self.progress.end(task, Phase::Failed, message),
                Readiness::NotYet => unhealthy.push(task),
                Readiness::Settling(delay) => {
                    recheck = Some(delay);
                    unhealthy.push(task);
                }
            }
        }
        (!unhealthy.is_empty()).then(|| wait("waiting for healthy state of", &unhealthy, recheck))
    }

    fn readiness<'t>(&self, task: &'t Task) -> Readiness<'t> {
        let Some(live) = &task.live else { return Readiness::Broken("it was deleted while the sync waited for it") };
        let changed_custom = !is_built_in(&task.key.group) && !self.progress.unchanged.contains(&task.key);
        let delay = self.request.wave_delay.saturating_sub(self.request.quiet_for);
        match (&live.health, live.caught_up) {
            (Some(_), Some(false)) if changed_custom => Readiness::NotYet,
            (_, Some(false) | None) if changed_custom && !delay.is_zero() => Readiness::Settling(delay),
            (None, _) => Readiness::Ready(""),
            (Some(health), _) => match health.status {
                HealthCode::Healthy => Readiness::Ready(&health.message),
                HealthCode::Degraded => Readiness::Broken(&health.message),
                _ => Readiness::NotYet,
            },
        }
    }

    fn await_pruned(&self, next: &Task) -> Option<Wait> {
        // A CRD is only pruned once it has no objects left.
        let prunes_crd = matches!(next.work, Work::Prune) && next.key.is_crd();
        let is_before =
            |task: &&Task| if prunes_crd { task.batch() < next.batch() } else { task.stage() < next.stage() };
        let is_pruned =
            |task: &&Task| self.progress.of(task).is_some_and(|result| result.status == Some(ResultCode::Pruned));
        // One that is not terminating has been made again by someone else, and will never go.
        let is_going = |task: &&Task| task.live.as_ref().is_some_and(|live| live.terminating);
        let lingering: Vec<_> = self.tasks.iter().take_while(is_before).filter(is_pruned).filter(is_going).collect();
        (!lingering.is_empty()).then(|| wait("waiting for deletion of", &lingering, None))
    }
}
