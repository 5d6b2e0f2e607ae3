//! Stands back while Argo CD's controller writes to the same Application, since two controllers undo each other's work.

use std::time::Duration;

use argosy_engine::problem::ProblemKind;
use argosy_engine::status;
use argosy_model::application::Application;
use argosy_model::settings::Settings;
use jiff::Timestamp;
use tokio::time::Instant;

use super::record::Record;
use super::{App, Interrupt, now};

const WARNING: ProblemKind = ProblemKind::CompetingControllerWarning;
const MESSAGE: &str = "Argosy has paused this application, because Argo CD's application controller writes to it too. \
    Stop that controller, or annotate the cluster's Secret with argocd.argoproj.io/skip-reconcile and argosy/claimed. \
    Argosy goes on by itself once those writes have ceased";
/// A write this soon after taking an application over, plus the jitter of refreshes that were already scheduled, is
/// probably the last of a controller that was told to stop.
const HAND_OVER: Duration = Duration::from_secs(30);
const MARGIN: Duration = Duration::from_secs(10);
/// For a controller that has no timer.
const USUAL_ROUND: Duration = Duration::from_secs(300);

pub(super) struct Rival {
    /// `None` if the application came paused.
    adopted: Option<Instant>,
    quiet_at: Option<Instant>,
}

impl Rival {
    /// Writes from before this shard's time count only if the last owner had paused for them.
    pub(super) fn inherited(record: &Record, settings: &Settings) -> Self {
        if status::reported(&record.app().status, WARNING).next().is_none() {
            return Self { adopted: Some(Instant::now()), quiet_at: None };
        }
        let age = record
            .header
            .argo_cd_wrote_at
            .map_or(Duration::ZERO, |time| Timestamp::now().duration_since(time).try_into().unwrap_or_default());
        Self { adopted: None, quiet_at: Instant::now().checked_add(round(settings).saturating_sub(age)) }
    }

    pub(super) fn note_write(&mut self, settings: &Settings) {
        let hand_over = HAND_OVER.saturating_add(settings.reconciliation_jitter);
        let is_leaving = self.adopted.is_some_and(|adopted| adopted.elapsed() < hand_over);
        self.quiet_at = Instant::now().checked_add(if is_leaving { MARGIN } else { round(settings) });
    }

    pub(super) fn pause_left(&self) -> Option<Duration> {
        self.quiet_at?.checked_duration_since(Instant::now()).filter(|left| !left.is_zero())
    }
}

/// Whether Argo CD's controller has worked on the application between two of its versions.
pub(super) fn was_at_work(old: &Record, new: &Record) -> bool {
    new.header.argo_cd_wrote_at > old.header.argo_cd_wrote_at && !only_complains(old.app(), new.app())
}

/// Argo CD reports a missing project even on the applications that it has been told to skip.
fn only_complains(old: &Application, new: &Application) -> bool {
    let mut rest = new.status.clone();
    rest.conditions.clone_from(&old.status.conditions);
    let is_invalid = status::reported(&new.status, ProblemKind::InvalidSpecError).next().is_some();
    is_invalid && rest == old.status && new.operation == old.operation
}

/// A controller that is at work writes to each of its applications at least this often. Its timer passes over an
/// application that jitter has left a little too fresh.
fn round(settings: &Settings) -> Duration {
    let timer = Some(settings.reconciliation_timeout).filter(|timeout| !timeout.is_zero());
    let round =
        timer.map_or(USUAL_ROUND, |timeout| timeout.saturating_mul(2).saturating_add(settings.reconciliation_jitter));
    round.saturating_add(MARGIN)
}

impl App {
    /// Returns whether the application is paused. Then its condition is all that is written.
    pub(super) async fn yields_to_rival(&mut self) -> Result<bool, Interrupt> {
        let Some(left) = self.rival.pause_left() else { return Ok(false) };
        // The other may sync meanwhile, so afterwards all is taken from the status, as by a new owner.
        (self.run, self.reached, self.has_compared) = (None, None, false);
        self.inbox.set_attentive(false);
        if status::reported(&self.record.app().status, WARNING).next().is_none() {
            let mut app = self.record.app().clone();
            status::replace_conditions(&mut app.status, WARNING, Some(WARNING.because(MESSAGE)), now());
            self.store(&mut app, self.priority(self.record.app())).await?;
        }
        self.recheck_in(left);
        Ok(true)
    }
}

pub(super) fn end_pause(app: &mut Application) {
    status::replace_conditions(&mut app.status, WARNING, None, now());
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tokio::time::advance;

    use super::*;

    fn inherit(conditions: serde_json::Value, seconds_ago: i64) -> Rival {
        let time = Timestamp::from_second(Timestamp::now().as_second() - seconds_ago).unwrap();
        let entries = json!([{"manager": "argocd-application-controller", "time": time}]);
        let app = json!({"metadata": {"managedFields": entries}, "status": {"conditions": conditions}});
        Rival::inherited(&Record::parse(app.to_string().as_bytes()).unwrap(), &Settings::default())
    }

    #[test]
    fn a_complaint_about_the_spec_is_not_work() {
        let record = |second: u8, status: serde_json::Value| {
            let time = format!("2026-01-01T00:00:0{second}Z");
            let entries = json!([{"manager": "argocd-application-controller", "time": time}]);
            let app = json!({"metadata": {"managedFields": entries}, "status": status});
            Record::parse(app.to_string().as_bytes()).unwrap()
        };
        let condition = |kind: &str| json!([{"type": kind, "message": "no such project"}]);
        for (second, status, expected) in [
            (0, json!({"reconciledAt": "2026-01-01T00:00:00Z"}), false),
            (1, json!({"reconciledAt": "2026-01-01T00:00:01Z"}), true),
            (1, json!({"conditions": condition("ComparisonError")}), true),
            (1, json!({"conditions": condition("InvalidSpecError")}), false),
            (1, json!({"conditions": condition("InvalidSpecError"), "reconciledAt": "2026-01-01T00:00:01Z"}), true),
        ] {
            assert_eq!(was_at_work(&record(0, json!({})), &record(second, status.clone())), expected, "{status}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_pause_outlasts_the_others_timer_unless_it_is_just_leaving() {
        let (mut rival, settings) = (inherit(json!([]), 0), Settings::default());
        assert_eq!(rival.pause_left(), None);
        rival.note_write(&settings);
        assert_eq!(rival.pause_left(), Some(MARGIN));
        advance(HAND_OVER + settings.reconciliation_jitter).await;
        assert_eq!(rival.pause_left(), None);
        rival.note_write(&settings);
        advance(Duration::from_secs(300)).await;
        assert_eq!(rival.pause_left(), Some(MARGIN));
    }

    #[tokio::test(start_paused = true)]
    async fn the_next_owner_keeps_a_pause_for_the_rest_of_its_time() {
        let paused = json!([{"type": "CompetingControllerWarning", "message": MESSAGE}]);
        let left = inherit(paused.clone(), 100).pause_left().unwrap().as_secs();
        assert!((180..=210).contains(&left), "{left}");
        assert_eq!(inherit(paused, 320).pause_left(), None);
    }
}
