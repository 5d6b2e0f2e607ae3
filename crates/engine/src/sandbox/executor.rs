//! Carries out one attempt at a sync, and stores its results only when told to.

use std::time::Duration;

use argosy_model::operation::{Operation, OperationState, Phase, ResourceResult};
use serde_json::{Value, json};

use super::{Sandbox, at};
use crate::sync::{self, Progress, Request, Step};

pub(crate) struct Executor {
    pub(crate) state: OperationState,
    pub(crate) progress: Progress,
    pub(crate) stored: Vec<ResourceResult>,
    pub(crate) quiet_for: Duration,
    pub(crate) id: &'static str,
}

impl Executor {
    pub(crate) fn manual(sync: Value) -> Self {
        Self::of(serde_json::from_value(json!({"sync": sync})).unwrap())
    }

    pub(crate) fn automated(sync: Value) -> Self {
        Self::of(serde_json::from_value(json!({"sync": sync, "initiatedBy": {"automated": true}})).unwrap())
    }

    pub(crate) fn of(operation: Operation) -> Self {
        let state = OperationState { operation, phase: Phase::Running, started_at: at(0), ..OperationState::default() };
        Self { state, progress: Progress::default(), stored: Vec::new(), quiet_for: Duration::ZERO, id: "first" }
    }

    /// Forgets all that was not stored.
    pub(crate) fn crash(&mut self) {
        self.progress = Progress::resume(&self.stored);
    }

    /// Decides one step and does it. A dry-run refuses objects named `malformed`.
    pub(crate) fn step(&mut self, sandbox: &mut Sandbox) -> Step {
        let request = Request {
            app: &sandbox.app,
            state: &self.state,
            sync: self.state.operation.sync.as_ref().unwrap(),
            id: self.id,
            terminating: self.state.phase == Phase::Terminating,
            quiet_for: self.quiet_for,
            wave_delay: Duration::from_secs(2),
        };
        let desired = sandbox.desired();
        let step = sync::next(&request, &desired, &sandbox.observe(&desired), &mut self.progress);
        match &step {
            Step::Check(checks) => {
                let refused = checks.iter().filter(|check| check.task.key.name == "malformed");
                refused.for_each(|check| self.progress.refuse(&check.task, "malformed"));
                self.progress.mark_checked();
            }
            Step::Act(jobs) => {
                jobs.iter().for_each(|job| self.progress.record(job, sandbox.perform(&job.action)));
                self.quiet_for = Duration::ZERO;
            }
            Step::Store => {
                self.stored = self.progress.results().to_vec();
                self.progress.mark_stored();
            }
            Step::Wait(_) | Step::Finish(..) => {}
        }
        step
    }

    /// Gives the final phase, or the message of a wait that the cluster will not end.
    pub(crate) fn run(&mut self, sandbox: &mut Sandbox) -> Result<Phase, String> {
        self.run_with(sandbox, |_, _| {})
    }

    pub(crate) fn run_with(
        &mut self,
        sandbox: &mut Sandbox,
        mut after_step: impl FnMut(&mut Self, usize),
    ) -> Result<Phase, String> {
        for count in 0..300 {
            match self.step(sandbox) {
                Step::Finish(phase, message) => {
                    self.state.message = message;
                    sandbox.tick();
                    return Ok(phase);
                }
                Step::Wait(wait) if !sandbox.tick() => return Err(wait.message),
                _ => after_step(self, count),
            }
        }
        panic!("the sync spins: {}", sandbox.story());
    }
}
