//! What a command waits for, and how an Application stands to it.

use argosy_engine::status::is_about_spec;
use argosy_model::{
    application::{Application, REFRESH_ANNOTATION},
    operation::{Initiator, OperationState, Phase, ResultCode},
    status::{HealthCode, SyncCode},
};

pub(super) enum Goal {
    /// The end of an operation that this command has written.
    Operation {
        initiator: Initiator,
        must_leave_nothing: bool,
    },
    Refreshed,
    State(State),
    Deleted,
}

#[derive(Clone, Debug)]
pub(super) struct State {
    pub(super) synced: bool,
    /// Any one of these will do; with none, health does not count.
    pub(super) health: Vec<HealthCode>,
    pub(super) no_operation: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum Standing {
    /// No shard has answered yet.
    Unanswered,
    Waiting(String),
    Reached(String),
    Failed(String),
}

impl Goal {
    /// `before` is the version that was judged last.
    pub(super) fn judge(&self, before: &Application, app: &Application) -> Standing {
        match self {
            Self::Operation { initiator, must_leave_nothing } => match &app.status.operation_state {
                None if app.operation.is_some() => Standing::Unanswered,
                None => Standing::Failed("the operation was withdrawn before it began".into()),
                Some(state) if state.operation.initiated_by != *initiator => {
                    Standing::Failed("another operation has taken its place, so its result is unknown".into())
                }
                Some(state) => judge_operation(app, state, *must_leave_nothing),
            },
            Self::Refreshed if app.annotation(REFRESH_ANNOTATION).is_some() => Standing::Unanswered,
            Self::Refreshed if app.status.sync_code() == SyncCode::Unknown => {
                Standing::Failed(first_error(app).unwrap_or("it could not be compared").into())
            }
            Self::Refreshed => Standing::Reached(String::new()),
            Self::State(state) => state.judge(before, app),
            Self::Deleted if app.metadata.deletion_timestamp.is_some() => {
                Standing::Waiting(first_error(app).unwrap_or("it is being deleted").into())
            }
            Self::Deleted => Standing::Waiting("nobody has asked for its deletion".into()),
        }
    }
}

fn judge_operation(app: &Application, state: &OperationState, must_leave_nothing: bool) -> Standing {
    if !state.phase.is_finished() || app.status.reconciled_at < state.finished_at {
        return Standing::Waiting(state.message.clone());
    } else if state.phase != Phase::Succeeded {
        return Standing::Failed(state.message.clone());
    }
    let results = state.sync_result.iter().flat_map(|result| &result.resources);
    let left = results.filter(|result| result.status == Some(ResultCode::PruneSkipped)).count();
    if must_leave_nothing && left > 0 && app.status.sync_code() != SyncCode::Synced {
        let did_prune = state.operation.sync.as_ref().is_some_and(|sync| sync.prune);
        let advice = if did_prune { "Prune=false keeps them" } else { "--prune deletes them" };
        return Standing::Failed(format!("synced, but resources that are no longer in git remain ({left}): {advice}"));
    }
    Standing::Reached(state.message.clone())
}

impl State {
    fn judge(&self, before: &Application, app: &Application) -> Standing {
        let (status, health) = (&app.status, app.status.health_code());
        let running = status.operation_state.as_ref().filter(|state| !state.phase.is_finished());
        let is_health_amiss = !self.health.is_empty() && !self.health.contains(&health);
        let was_well = !matches!(before.status.health_code(), HealthCode::Degraded | HealthCode::Unknown);
        if is_health_amiss && self.health.contains(&HealthCode::Healthy) && health == HealthCode::Degraded && was_well {
            return Standing::Failed(format!("it has become Degraded{}", culprit(app)));
        }
        if self.no_operation && (app.operation.is_some() || running.is_some()) {
            return running.map_or(Standing::Unanswered, |state| Standing::Waiting(state.message.clone()));
        }
        // Just after an edit, Synced and Healthy speak of the spec before it.
        let is_outdated = status.sync.as_ref().is_some_and(|sync| sync.compared_to.is_some()) && !is_about_spec(app);
        let needs_status = self.synced || !self.health.is_empty();
        if needs_status && (status.sync.is_none() || is_outdated || app.annotation(REFRESH_ANNOTATION).is_some()) {
            Standing::Unanswered
        } else if self.synced && status.sync_code() != SyncCode::Synced {
            let cause = first_error(app).map(|error| format!(": {error}")).unwrap_or_default();
            Standing::Waiting(format!("it is {:?}{cause}", status.sync_code()))
        } else if is_health_amiss {
            Standing::Waiting(format!("it is {health:?}{}", culprit(app)))
        } else {
            Standing::Reached(String::new())
        }
    }
}

fn first_error(app: &Application) -> Option<&str> {
    app.status.conditions.iter().find(|condition| condition.kind.ends_with("Error")).map(|error| &*error.message)
}

/// A resource that gives the application its health, as the end of a sentence.
fn culprit(app: &Application) -> String {
    let found = app.status.resources.iter().find_map(|resource| {
        let health = resource.health.as_ref().filter(|health| health.status == app.status.health_code())?;
        Some(format!(": {} {} {}", resource.kind, resource.name, health.message))
    });
    found.unwrap_or_default().trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn app(mut object: Value) -> Application {
        object["metadata"]["name"] = "a".into();
        Application::from_value(object).unwrap()
    }

    #[test]
    fn an_operation_is_judged_only_by_its_own_end() {
        let initiator = Initiator { username: "me".into(), ..Initiator::default() };
        let goal = Goal::Operation { initiator, must_leave_nothing: true };
        let state = |user, phase, result, sync| {
            let operation = json!({"initiatedBy": {"username": user}});
            let results = json!({"resources": [{"status": result}]});
            let state = json!({"operation": operation, "phase": phase, "message": "M", "syncResult": results});
            json!({"status": {"operationState": state, "sync": {"status": sync}}})
        };
        for (object, expected) in [
            (json!({"operation": {}}), "Unanswered"),
            (json!({}), "Failed(\"the operation was withdrawn"),
            (state("me", "Running", "Synced", "Synced"), "Waiting(\"M"),
            (state("me", "Error", "Synced", "Synced"), "Failed(\"M"),
            (state("me", "Succeeded", "Synced", "OutOfSync"), "Reached(\"M"),
            (state("me", "Succeeded", "PruneSkipped", "Synced"), "Reached(\"M"),
            (state("me", "Succeeded", "PruneSkipped", "OutOfSync"), "Failed(\"synced, but"),
            (state("you", "Succeeded", "Synced", "Synced"), "Failed(\"another"),
        ] {
            let standing = format!("{:?}", goal.judge(&app(json!({})), &app(object)));
            assert!(standing.starts_with(expected), "{standing} is not {expected}");
        }
    }

    #[test]
    fn a_state_must_be_current_and_turning_degraded_ends_the_wait() {
        let goal = Goal::State(State { synced: true, health: vec![HealthCode::Healthy], no_operation: true });
        let with = |sync, health| json!({"status": {"sync": {"status": sync}, "health": {"status": health}}});
        let (mut edited, mut requested) = (with("Synced", "Healthy"), with("Synced", "Healthy"));
        edited["status"]["sync"]["comparedTo"] = json!({"destination": {"namespace": "old"}});
        requested["operation"] = json!({});
        for (before, object, expected) in [
            ("Healthy", with("Synced", "Healthy"), "Reached"),
            ("Healthy", with("OutOfSync", "Healthy"), "Waiting"),
            ("Healthy", with("Synced", "Progressing"), "Waiting"),
            ("Progressing", with("Synced", "Degraded"), "Failed"),
            ("Degraded", with("Synced", "Degraded"), "Waiting"),
            ("Healthy", edited, "Unanswered"),
            ("Healthy", requested, "Unanswered"),
        ] {
            let standing = format!("{:?}", goal.judge(&app(with("Synced", before)), &app(object)));
            assert!(standing.starts_with(expected), "{standing} is not {expected}");
        }
    }
}
