use std::time::Duration;

use argosy_model::application::Application;
use argosy_model::operation::{OperationState, Phase};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, at};
use crate::sync::lifecycle::*;

fn begin(app: &mut Application, operation: Value) {
    start(app, serde_json::from_value(operation).unwrap(), at(0));
    let sources = app.spec.all_sources().to_vec();
    begin_attempt(app, &sources, &["c1".into()]);
}

fn begun(operation: Value) -> Application {
    let mut app = Sandbox::new([]).app;
    begin(&mut app, operation);
    app
}

fn state(app: &Application) -> &OperationState {
    app.status.operation_state.as_ref().unwrap()
}

#[test]
fn retries_back_off_up_to_their_limits() {
    let backoff = json!({"duration": "2", "factor": 3, "maxDuration": "10s"});
    let mut app = begun(json!({"sync": {}, "retry": {"limit": 3, "backoff": backoff}}));
    for seconds in [2, 6, 10] {
        conclude(&mut app, Phase::Failed, "no", true, at(0));
        assert!(running(&app).is_some_and(is_between_attempts));
        assert_eq!(retry_in(state(&app), at(0)), Some(Duration::from_secs(seconds)));
        assert_eq!(retry_in(state(&app), at(seconds as i64 + 1)), None);
        let sources = app.spec.all_sources().to_vec();
        begin_attempt(&mut app, &sources, &["c1".into()]);
        assert!(!is_between_attempts(state(&app)));
    }
    conclude(&mut app, Phase::Failed, "no", true, at(0));
    assert_eq!((state(&app).phase, state(&app).message.as_str()), (Phase::Failed, "no (retried 3 times)."));
    assert!(app.operation.is_none() && app.status.history.is_empty());
}

#[test]
fn a_termination_or_an_unreadable_backoff_ends_the_retries() {
    for (phase, duration) in [(Phase::Terminating, "1s"), (Phase::Running, "soon")] {
        let mut app = begun(json!({"sync": {}, "retry": {"limit": -1, "backoff": {"duration": duration}}}));
        app.status.operation_state.as_mut().unwrap().phase = phase;
        conclude(&mut app, Phase::Failed, "no", true, at(0));
        assert_eq!(state(&app).phase, Phase::Failed);
    }
}

#[test]
fn a_retry_follows_git_only_on_request() {
    for (refresh, expected) in [(false, &["c1"][..]), (true, &[])] {
        let mut app = begun(json!({"sync": {"revision": "main"}, "retry": {"limit": 1, "refresh": refresh}}));
        assert_eq!(targets(&app, state(&app)).1, ["c1"]);
        conclude(&mut app, Phase::Failed, "no", true, at(0));
        assert_eq!(
            targets(&app, state(&app)),
            (app.spec.all_sources(), &*expected.iter().map(|s| s.to_string()).collect::<Vec<_>>())
        );
    }
}

#[test]
fn an_operation_written_meanwhile_stays() {
    let mut app = begun(json!({"sync": {}}));
    app.operation = serde_json::from_value(json!({"sync": {"prune": true}})).unwrap();
    conclude(&mut app, Phase::Succeeded, "", true, at(1));
    assert!(app.operation.is_some());
}

#[test]
fn history_holds_the_latest_whole_syncs() {
    let mut app = Sandbox::new([]).with_spec(json!({"revisionHistoryLimit": 2})).app;
    for (sync, ids) in [
        (json!({}), &[0][..]),
        (json!({"dryRun": true}), &[0]),
        (json!({"resources": [{"kind": "Pod", "name": "a"}]}), &[0]),
        (json!({"autoHealAttemptsCount": 1}), &[0]),
        (json!({}), &[0, 1]),
        (json!({}), &[1, 2]),
    ] {
        begin(&mut app, json!({"sync": sync}));
        conclude(&mut app, Phase::Succeeded, "", true, at(1));
        assert_eq!(app.status.history.iter().map(|entry| entry.id).collect::<Vec<_>>(), ids, "{sync}");
    }
    assert_eq!(app.status.history[0].revision, "c1");
}
