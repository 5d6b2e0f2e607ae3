//! A bounded record of why each application was refreshed, for `argosy why`.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use argosy_model::application::AppKey;
use argosy_proto::shard::{ListRefreshesResponse, Noise, RankNoiseResponse, Refresh};
use argosy_service::Span;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::inbox::Cause;

const REFRESHES_KEPT: usize = 10;
const OBJECTS_KEPT: usize = 5;
const HALF_LIFE: Duration = Duration::from_secs(600);

#[derive(Clone, Default)]
pub(crate) struct Journal(Arc<Mutex<HashMap<AppKey, Page>>>);

#[derive(Default)]
struct Page {
    refreshes: VecDeque<(Timestamp, Box<[Cause]>, Box<str>)>,
    score: Score,
    /// Each with its latest change.
    objects: Vec<(Cause, Score)>,
}

/// A count that fades.
#[derive(Clone, Copy, Default)]
struct Score(Option<(f64, Instant)>);

impl Score {
    fn value(self) -> f64 {
        self.0.map_or(0.0, |(value, at)| value * 0.5_f64.powf(at.elapsed().div_duration_f64(HALF_LIFE)))
    }

    fn raised(self) -> Self {
        Self(Some((self.value() + 1.0, Instant::now())))
    }
}

/// Each refresh is a trace of its own.
pub(crate) fn refresh_span(app: &AppKey, causes: &[Cause]) -> Span {
    let cause = causes.first().unwrap_or(&Cause::Timer).label();
    Span::open("refresh", || [("argosy.application", app.to_string()), ("argosy.cause", cause.to_owned())])
}

impl Journal {
    pub(crate) fn open(&self, app: &AppKey) {
        self.0.lock().insert(app.clone(), Page::default());
    }

    pub(crate) fn close(&self, app: &AppKey) {
        self.0.lock().remove(app);
    }

    pub(crate) fn note(&self, app: &AppKey, causes: Vec<Cause>, outcome: String) {
        let mut pages = self.0.lock();
        let Some(page) = pages.get_mut(app) else { return };
        page.score = page.score.raised();
        for cause in causes.iter().filter(|cause| cause.object().is_some()) {
            let known = page.objects.iter().position(|(other, _)| other.object() == cause.object());
            let score = known.map(|index| page.objects.remove(index).1).unwrap_or_default();
            page.objects.sort_by(|a, b| b.1.value().total_cmp(&a.1.value()));
            page.objects.truncate(OBJECTS_KEPT - 1);
            page.objects.reserve_exact(1);
            page.objects.push((cause.clone(), score.raised()));
        }
        // Retries that lead nowhere must not push out what began them.
        page.refreshes
            .pop_back_if(|(_, last, said)| causes == [Cause::Timer] && **last == *causes && **said == *outcome);
        if page.refreshes.len() == REFRESHES_KEPT {
            page.refreshes.pop_front();
        }
        page.refreshes.push_back((Timestamp::now(), causes.into(), outcome.into()));
    }

    /// `None` unless this shard owns the application.
    pub(crate) fn refreshes(&self, app: &AppKey) -> Option<ListRefreshesResponse> {
        let pages = self.0.lock();
        let refreshes = pages.get(app)?.refreshes.iter().map(|(time, causes, outcome)| Refresh {
            time: time.as_second(),
            causes: causes.iter().map(Cause::to_string).collect(),
            outcome: outcome.to_string(),
        });
        Some(ListRefreshesResponse { refreshes: refreshes.collect() })
    }

    pub(crate) fn rank(&self, limit: usize) -> RankNoiseResponse {
        let pages = self.0.lock();
        let top = |mut all: Vec<(&AppKey, &Cause, f64)>, with_object: bool| {
            all.sort_by(|a, b| b.2.total_cmp(&a.2).then(a.0.cmp(b.0)));
            let noise = |(app, cause, score): (&AppKey, &Cause, f64)| Noise {
                application: app.to_string(),
                object: cause.object().filter(|_| with_object).map(ToString::to_string).unwrap_or_default(),
                score,
                last_cause: cause.to_string(),
            };
            all.into_iter().take(limit).map(noise).collect()
        };
        let applications =
            pages.iter().filter_map(|(app, page)| Some((app, page.refreshes.back()?.1.first()?, page.score.value())));
        let objects = pages
            .iter()
            .flat_map(|(app, page)| page.objects.iter().map(move |(cause, score)| (app, cause, score.value())));
        RankNoiseResponse { applications: top(applications.collect(), false), objects: top(objects.collect(), true) }
    }
}

#[cfg(test)]
mod tests {
    use argosy_model::resource::ResourceKey;

    use super::*;
    use crate::inbox::ObjectChange;

    #[tokio::test(start_paused = true)]
    async fn recent_noise_ranks_first_and_the_record_stays_small() {
        let journal = Journal::default();
        let [old, new] = ["old", "new"].map(|name| AppKey { namespace: "argocd".into(), name: name.into() });
        let deleted = |name: &str| Cause::Object(ResourceKey::new("", "Pod", "n", name), ObjectChange::Deleted);
        [&old, &new].into_iter().for_each(|app| journal.open(app));
        (0..100).for_each(|_| journal.note(&old, vec![Cause::Spec], String::new()));
        tokio::time::advance(HALF_LIFE * 3).await;
        (0..50).for_each(|n| journal.note(&new, vec![deleted("loud"), deleted(&n.to_string())], String::new()));

        let ranking = journal.rank(100);
        let scores: Vec<_> = ranking.applications.iter().map(|noise| (&*noise.application, noise.score)).collect();
        assert_eq!(scores, [("argocd/new", 50.0), ("argocd/old", 12.5)]);
        assert!(ranking.objects[0].object.contains("loud"));
        assert_eq!((ranking.objects.len(), journal.0.lock()[&new].refreshes.len()), (OBJECTS_KEPT, REFRESHES_KEPT));
    }
}
