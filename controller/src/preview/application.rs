//! Renders one application on both sides.

use std::collections::BTreeMap;
use std::sync::Arc;

use argosy_engine::deletion::cascades;
use argosy_engine::desired::{Desired, Manifest};
use argosy_model::application::{AppKey, Application};
use argosy_model::cluster::IN_CLUSTER_SERVER;
use argosy_model::resource::ResourceKey;
use argosy_model::secret::TYPE_LABEL;
use argosy_model::settings::CONFIG_MAPS;

use super::Previewer;
use super::fold::{Body, Edit};
use super::outcome::{Outcome, Subject, Versions};
use super::proposal::Side;
use super::report::{AppChange, Change, Place};
use crate::app::target::Target;
use crate::one_shot::check_plugins;

type Manifests = [Option<Arc<Manifest>>; 2];

impl Previewer<'_> {
    pub(super) async fn application(&self, key: &AppKey, versions: Versions) -> Outcome {
        let apps = versions.objects.clone().map(|object| Application::from_value(object?).ok());
        let is_chosen =
            self.selector.is_empty() || apps.iter().flatten().any(|app| self.selector.matches(&app.metadata.labels));
        let mut outcome = Outcome { is_chosen, ..Outcome::default() };
        if versions.objects[1].is_some() && apps[1].is_none() {
            outcome.fail(false, "Its metadata has a value of the wrong type, such as a label that is not text".into());
            return outcome;
        }
        let Some(latest) = apps.iter().flatten().last() else { return outcome };
        let follows = latest.spec.all_sources().iter().any(|source| self.proposal.is_followed_by(source));
        if apps[0] == apps[1] && !follows || !is_chosen && !self.may_be_parent(key) {
            return outcome;
        }
        outcome.is_examined = true;
        if let Some(manifests) = self.manifests(&apps, &mut outcome).await {
            for (key, manifests) in manifests {
                self.note_manifest(latest, key, manifests, &mut outcome);
            }
        } else {
            outcome.change = Some(self.app_change(latest, Change::Failed));
        }
        if !versions.are_manifests {
            let itself = ResourceKey::new("argoproj.io", "Application", &key.namespace, &key.name);
            let bodies = versions.objects.map(|object| object.map(|outline| Body::Application(Arc::new(outline))));
            outcome.edits.splice(..0, self.edit(latest, &itself, bodies));
        }
        let change = match &apps {
            [None, _] => Some(Change::Added),
            [_, None] => Some(Change::Removed),
            [old, new] => (old != new || !outcome.edits.is_empty()).then_some(Change::Changed),
        };
        outcome.change = outcome.change.or(change.map(|change| self.app_change(latest, change)));
        outcome
    }

    fn live(&self, key: &AppKey) -> Option<Application> {
        Application::parse(&self.inventory.applications.get(key)?.raw).ok()
    }

    fn may_be_parent(&self, key: &AppKey) -> bool {
        self.live(key)
            .is_none_or(|app| app.status.sync.is_none() || app.status.resources.iter().any(|it| is_ours(&it.key())))
    }

    /// Those that may differ, or `None` if the revision cannot be rendered.
    async fn manifests(
        &self,
        [old, new]: &[Option<Application>; 2],
        outcome: &mut Outcome,
    ) -> Option<BTreeMap<(ResourceKey, usize), Manifests>> {
        if let (Some(old), None) = (old, new)
            && !cascades(old)
        {
            outcome.note("The Application would go, but not its objects: it has no resources finalizer.");
            return Some(BTreeMap::new());
        }
        let mut target = Target::default();
        let before = self.render(&mut target, old.as_ref(), Side::Base).await;
        if let Some(old) = old.as_ref().filter(|_| before.is_ok())
            && let Some(live) = self.live(&old.key()).filter(|live| live.spec.all_sources() == old.spec.all_sources())
            && let Err(cause) = check_plugins(&live, &target)
        {
            outcome.fail(true, cause);
            return None;
        }
        let after = self.render(&mut target, new.as_ref(), Side::Proposed).await;
        let mut desired = match (before, after) {
            (Ok(before), Ok(after)) => [before, after],
            (before, Err(cause)) => {
                outcome.fail(before.is_err(), cause);
                return None;
            }
            (Err(cause), Ok(_)) => {
                outcome.note(format!("It fails at the base only, so its manifests are not compared. {cause}"));
                outcome.change = new.as_ref().map(|app| self.app_change(app, Change::Changed));
                return Some(BTreeMap::new());
            }
        };
        if let (Some(old), Some(new)) = (old, new)
            && self.server(old) != self.server(new)
        {
            outcome.note("It would move to another cluster, and leave its objects on the old one.");
            desired[0] = Arc::default();
        }
        let mut paired = BTreeMap::<_, Manifests>::new();
        for (side, desired) in desired.iter().enumerate() {
            // Hooks with generated names are told apart by their order.
            let mut repeats = BTreeMap::new();
            for manifest in &desired.manifests {
                let repeat = *repeats.entry(&manifest.key).and_modify(|count| *count += 1).or_insert(0);
                paired.entry((manifest.key.clone(), repeat)).or_default()[side] = Some(manifest.clone());
            }
        }
        paired.retain(|_, [old, new]| old.as_ref().map(|it| it.digest) != new.as_ref().map(|it| it.digest));
        for warning in desired[1].warnings.iter().filter(|warning| !desired[0].warnings.contains(warning)) {
            outcome.note(&warning.message);
        }
        Some(paired)
    }

    async fn render(&self, target: &mut Target, app: Option<&Application>, side: Side) -> Result<Arc<Desired>, String> {
        let Some(app) = app else { return Ok(Arc::default()) };
        let scene = self.fleet.admit(app)?;
        // The render itself gets the spec as it is, since a chart can read its target revision.
        let mut pinned = app.clone();
        pinned.spec.source.iter_mut().chain(&mut pinned.spec.sources).for_each(|it| self.proposal.pin(it, side));
        let load = async { self.fleet.load(target, &scene, app, &self.fleet.revisions(&pinned).await?).await };
        load.await.map_err(|trouble| trouble.problem.message)
    }

    fn note_manifest(
        &self,
        app: &Application,
        (key, _): (ResourceKey, usize),
        manifests: Manifests,
        outcome: &mut Outcome,
    ) {
        let bodies = manifests.clone().map(|manifest| manifest.map(Body::Manifest));
        let Some(edit) = self.edit(app, &key, bodies.clone()) else { return };
        outcome.edits.push(edit);
        if let Some(reason) = manifests[1].as_ref().and_then(|manifest| manifest.forbidden.clone()) {
            return outcome.fail(manifests[0].as_ref().is_some_and(|old| old.forbidden.is_some()), reason);
        }
        let config = &self.fleet.config;
        let is_home = self.server(app) == IN_CLUSTER_SERVER;
        let objects = || bodies.each_ref().map(|body| body.as_ref().map(Body::value));
        if is_ours(&key) {
            let child = AppKey { namespace: key.namespace.clone(), name: key.name.clone() };
            let subject = if key.kind == "Application" { Subject::Application(child) } else { Subject::Set(child) };
            if is_home && config.covers_namespace(&key.namespace) {
                outcome.offspring.insert(subject, Versions { objects: objects(), are_manifests: true });
            } else {
                outcome.note("It deploys Applications or sets outside this fleet. What those would do is not shown.");
            }
        } else if is_home && key.namespace == config.namespace {
            let is_registration =
                || objects().iter().flatten().any(|it| it["metadata"]["labels"][TYPE_LABEL].is_string());
            let is_settings = key.is("", "ConfigMap") && CONFIG_MAPS.contains(&&*key.name);
            if key.is("argoproj.io", "AppProject") || is_settings || key.is_secret() && is_registration() {
                outcome.note(format!("{key} would change, but the preview uses the live one."));
            }
        }
    }

    fn edit(&self, app: &Application, key: &ResourceKey, bodies: [Option<Body>; 2]) -> Option<Edit> {
        let (application, cluster) = (self.fleet.name_of(&app.key()), self.cluster(app));
        let names = [&app.metadata.name, &app.spec.destination.namespace, &cluster, self.server(app)];
        let place =
            Place { application, cluster: cluster.clone(), namespace: key.namespace.clone(), name: key.name.clone() };
        Edit::new(
            key.group_kind().to_string(),
            place,
            bodies,
            &names,
            &self.fleet.config.settings.display.masked_annotations,
        )
    }

    fn app_change(&self, app: &Application, change: Change) -> AppChange {
        AppChange { name: self.fleet.name_of(&app.key()), cluster: self.cluster(app), change }
    }

    fn server(&self, app: &Application) -> &str {
        self.fleet.config.cluster_key(&app.spec.destination)
    }

    fn cluster(&self, app: &Application) -> String {
        self.fleet.cluster_name(&app.spec.destination)
    }
}

/// Whether the fleet itself acts on objects of this kind.
fn is_ours(key: &ResourceKey) -> bool {
    key.is("argoproj.io", "Application") || key.is("argoproj.io", "ApplicationSet")
}
