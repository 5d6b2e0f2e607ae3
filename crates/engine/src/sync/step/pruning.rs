//! Whether an object that git no longer has is deleted.

use argosy_model::operation::{Phase, ResultCode};

use super::batch::Move;
use super::{Sync, Wait, wait};
use crate::comparison::is_managed_namespace;
use crate::directives::Role;
use crate::live::Object;
use crate::options::Consent;
use crate::sync::is_approved;
use crate::sync::plan::{self, Task, Work};
use crate::sync::progress::Purpose;
use crate::write::Action;

impl Sync<'_> {
    pub(super) fn prune(&mut self, task: &Task) -> Move {
        let (status, message) = match (self.reason_to_keep(task), task.target()) {
            (Some(reason), _) => (ResultCode::PruneSkipped, reason),
            (None, Some(target)) if !target.live.terminating => {
                return Move::Do(
                    Action::Delete(target, task.options.propagation.unwrap_or_default()),
                    Purpose::Perform,
                );
            }
            (None, _) => (ResultCode::Pruned, "pruned"),
        };
        self.progress.set(task, status, Some(Phase::Succeeded), message);
        Move::Decided
    }

    pub(super) fn reason_to_keep(&self, task: &Task) -> Option<&'static str> {
        let is_skipped = task.live.as_ref().is_some_and(|live| live.directives.role == Role::Skipped);
        if !self.request.sync.prune {
            Some("ignored (requires pruning)")
        } else if task.options.prune == Some(Consent::Refused) || is_skipped {
            Some("ignored (no prune)")
        } else if is_managed_namespace(self.request.app, &task.key)
            || self.holds(task, |object| object.manifest.is_some() || self.asks(object, Consent::Refused))
        {
            Some("ignored (the application still uses this namespace)")
        } else {
            None
        }
    }

    pub(super) fn await_confirmation(&self, stage: &[&Task]) -> Option<Wait> {
        let needs_it = |task: &&Task| {
            matches!(task.work, Work::Prune)
                && (task.options.prune == Some(Consent::OnConfirmation)
                    || self.holds(task, |object| self.asks(object, Consent::OnConfirmation)))
                && self.reason_to_keep(task).is_none()
        };
        let unconfirmed: Vec<_> = stage.iter().copied().filter(needs_it).collect();
        (!unconfirmed.is_empty() && !is_approved(self.request.app, self.request.state.started_at))
            .then(|| wait("waiting for pruning confirmation of", &unconfirmed, None))
    }

    /// Whether the task is for a Namespace whose deletion would take such an object along.
    fn holds(&self, task: &Task, such: impl Fn(&Object) -> bool) -> bool {
        task.key.is_namespace()
            && self.observation.objects.iter().any(|(key, object)| key.namespace == task.key.name && such(object))
    }

    fn asks(&self, object: &Object, consent: Consent) -> bool {
        let live = object.live.as_ref().filter(|_| self.observation.is_extraneous(object));
        live.is_some_and(|live| live.directives.options.or(plan::options(self.request)).prune == Some(consent))
    }
}
