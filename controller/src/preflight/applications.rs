//! Renders and compares the applications of one cluster, as a shard that had just taken them over would.

use std::sync::Arc;

use argosy_engine::automation::{self, Situation};
use argosy_engine::comparison::compare;
use argosy_engine::desired::Desired;
use argosy_engine::diff::Verdict;
use argosy_engine::status;
use argosy_kubernetes::ErrorKind;
use argosy_model::application::Application;
use argosy_model::status::SyncCode;
use futures::future::join_all;
use jiff::Timestamp;

use super::findings::{Found, Topic};
use super::verdicts::{self, Sight};
use super::{health, obstacles};
use crate::app::last_synced;
use crate::app::scene::Scene;
use crate::app::target::{Look, Target};
use crate::cluster::{Effort, View};
use crate::one_shot::OneShot;
use crate::queue::{Gate, Priority, in_turn};
use crate::trouble::Trouble;

pub(super) struct Examiner<'a> {
    pub(super) fleet: &'a OneShot,
    pub(super) requests: Arc<Gate>,
}

/// An application with its manifests at the revisions that Argo CD's status speaks of.
struct Prepared<'a> {
    app: &'a Application,
    scene: Scene,
    target: Target,
    /// `None` if the status speaks of no revision, or of another spec.
    stated: Option<(&'a [String], Arc<Desired>)>,
    latest: (Vec<String>, Arc<Desired>),
    found: Vec<Found>,
}

impl Examiner<'_> {
    /// All are rendered before the cluster is read, so that one list of each kind serves them all.
    pub(super) async fn examine(&self, apps: &[Application], done: &(dyn Fn() + Sync)) -> Vec<Vec<Found>> {
        let prepared = join_all(apps.iter().map(|app| self.prepare(app))).await;
        let examinations = prepared.into_iter().map(|subject| async {
            let mut view = None;
            let found = match subject {
                Ok(subject) => self.judge(subject, &mut view).await,
                Err(found) => vec![*found],
            };
            done();
            (found, view)
        });
        join_all(examinations).await.into_iter().map(|(found, _view)| found).collect()
    }

    async fn prepare<'a>(&self, app: &'a Application) -> Result<Prepared<'a>, Box<Found>> {
        if let Some(found) = obstacles::in_progress(app) {
            return Err(found.into());
        }
        let scene = self.fleet.admit(app).map_err(|reason| obstacles::refused(app, reason))?;
        self.fleet.reach(&scene).await.map_err(obstacles::cluster_unreadable)?;
        let mut target = Target::default();
        let load = async {
            let revisions = self.fleet.revisions(app).await?;
            let desired = self.fleet.load(&mut target, &scene, app, &revisions).await?;
            Ok::<_, Trouble>((revisions, desired))
        };
        let latest = load.await.map_err(|trouble| obstacles::render_failed(app, trouble))?;
        let mut found = obstacles::to_syncing(&scene, app);
        let stated = match verdicts::stated_revisions(app) {
            Ok(revisions) => match self.fleet.load(&mut target.clone(), &scene, app, revisions).await {
                Ok(desired) => Ok((revisions, desired)),
                Err(trouble) => Err(verdicts::outdated(trouble.problem.message)),
            },
            Err(why) => Err(verdicts::outdated(why.to_owned())),
        };
        let stated = stated.map_err(|outdated| found.push(outdated)).ok();
        Ok(Prepared { app, scene, target, stated, latest, found })
    }

    async fn judge(&self, mut subject: Prepared<'_>, view: &mut Option<View>) -> Vec<Found> {
        *view =
            Some(View::new(subject.scene.cluster.clone(), &subject.scene.instance, Arc::default()).noting_refusals());
        let outcome = self.compare(&subject, view).await;
        subject.found.extend(outcome.unwrap_or_else(|trouble| vec![obstacles::cluster_unreadable(trouble)]));
        subject.found
    }

    async fn compare(&self, subject: &Prepared<'_>, view: &mut Option<View>) -> Result<Vec<Found>, Trouble> {
        let Prepared { app, scene, target, stated, latest: (revisions, latest), .. } = subject;
        let first = stated.as_ref().map_or(latest, |(_, desired)| desired);
        let mut sight = self.look(subject, first, view).await?;
        let mut found = Vec::new();
        if stated.is_some() {
            found.extend(verdicts::disagreements(app, &sight, &target.source_types()));
        }
        if first.digest != latest.digest {
            found.extend(verdicts::undecided(&sight));
            sight = self.look(subject, latest, view).await?;
        }
        found.extend(verdicts::undecided(&sight));
        found.extend(verdicts::new_warnings(app, latest.warnings.iter().chain(&sight.comparison.problems)));
        found.extend(health::missing_scripts(app, &sight.comparison.resources, |kind| {
            scene.cluster.lens.has_health_script(kind)
        }));

        let compared_to = app.status.sync.as_ref().and_then(|sync| sync.compared_to.as_ref());
        let situation = Situation {
            app,
            revisions,
            comparison: &sight.comparison,
            observation: &sight.observation,
            reached: sight.comparison.sync == SyncCode::Synced || self.was_reached(subject).await,
            moved: compared_to.is_some_and(|before| before.destination != app.spec.destination),
            heal_backoff: scene.config.settings.heal_backoff,
            now: Timestamp::now(),
        };
        let windows = scene.windows(app, situation.now).ok().filter(|_| scene.obstacle(app).is_none());
        if let Some(windows) = windows {
            found.extend(verdicts::writes(&automation::decide(&situation), &sight, latest, windows.allows_automated));
        }
        Ok(found)
    }

    /// Whether a new owner would take a difference for drift, and not for a commit that has yet to be synced.
    async fn was_reached(&self, Prepared { app, scene, target, latest, .. }: &Prepared<'_>) -> bool {
        let inherited =
            app.status.sync.as_ref().filter(|sync| status::is_about_spec(app) && sync.all_revisions() == latest.0);
        match (inherited, last_synced(app).filter(|_| app.spec.automated().is_some())) {
            (Some(sync), _) if sync.status == SyncCode::Synced => true,
            (Some(_), Some(revisions)) => {
                let old = self.fleet.load(&mut target.clone(), scene, app, revisions).await;
                old.is_ok_and(|old| old.digest == latest.1.digest)
            }
            _ => false,
        }
    }

    async fn look(&self, subject: &Prepared<'_>, desired: &Desired, view: &mut Option<View>) -> Result<Sight, Trouble> {
        let Prepared { app, scene, .. } = subject;
        let (client, inbox) = (scene.client(app).ok(), Arc::default());
        let effort = Effort { fresh: false, probing: client.as_ref() };
        let look = Look { scene, app, desired, uses_capabilities: false, with_hooks: false, effort };
        let (mut observation, view) =
            in_turn(&self.requests, Some(&scene.cluster.gate), Priority::Change, look.through(view, &inbox)).await?;

        let (mut undecided, mut refusals) = (Vec::new(), Vec::new());
        for (key, object) in &mut observation.objects {
            let (Some(manifest), Some(live)) = (&object.manifest, &mut object.live) else { continue };
            let refusal = view.refusal(manifest);
            let is_forbidden = refusal.as_ref().is_some_and(|error| error.kind() == ErrorKind::Forbidden);
            if is_forbidden || matches!(live.verdict, Verdict::InDoubt(_)) {
                // A shard would get an answer. Meanwhile the object must not count as one that differs.
                Arc::make_mut(live).verdict = Verdict::Same;
                undecided.push(key.clone());
            } else if let Some(error) = refusal {
                // Admission rules word their own messages, and may quote anything.
                refusals
                    .push((key.clone(), if key.is_secret() { "it is invalid".to_owned() } else { error.to_string() }));
            }
        }
        Ok(Sight { comparison: compare(app, &observation), observation, undecided, refusals })
    }
}

/// Whether these findings may come from a status that was read before the cluster was.
pub(super) fn may_be_a_race(found: &[Found]) -> bool {
    found.iter().any(|each| matches!(each.topic, Topic::Write | Topic::Disagreement))
}
