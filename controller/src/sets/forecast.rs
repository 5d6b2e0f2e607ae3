//! What a pass would do to a set's Applications, worked out with no write.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Context;
use argosy_generators::set::{ApplicationSet, Spec};
use argosy_generators::{Answers, Generated, Notes, Query, Surroundings, apply_patch, generate};
use argosy_kubernetes::ErrorKind;
use argosy_kubernetes::control::{AppObject, set_resource};
use argosy_model::application::AppKey;
use argosy_model::source::Source;
use serde_json::Value;

use super::Sets;
use super::child::Child;
use super::family::Children;
use super::outside::{Redirected, Round};
use super::plan::brake::{self, Deletions};
use super::plan::update::Rules;
use super::plan::{Desired, status};
use crate::one_shot::OneShot;

/// The sets and Applications of the control cluster, as they were listed.
pub(crate) struct Inventory<'a> {
    fleet: &'a OneShot,
    shared: Sets,
    pub(crate) sets: BTreeMap<AppKey, ApplicationSet>,
    pub(crate) applications: BTreeMap<AppKey, AppObject>,
    /// By the UID of what controls them.
    families: HashMap<Box<str>, Vec<AppKey>>,
}

#[derive(Default)]
pub(crate) struct Forecast {
    pub(crate) fates: BTreeMap<AppKey, Fate>,
    /// Why some Applications would be neither created nor updated. While one is invalid, none is deleted.
    pub(crate) problems: BTreeSet<String>,
    /// How many Applications owe their lives to the problems.
    pub(crate) spared: usize,
    /// Why the deletions among the fates would wait for an approval.
    pub(crate) held: Option<String>,
    /// What the set's policy forbids, or the setting for dry runs.
    pub(crate) forbidden: BTreeMap<AppKey, Fate>,
}

/// Applications are given as [`Inventory::outline`] does.
#[derive(PartialEq)]
pub(crate) enum Fate {
    Create(Value),
    Update { outline: Value, patch: Value },
    Delete,
}

/// How one generation reads the world.
pub(crate) struct Reading<'a> {
    /// May point a git generator at another revision.
    pub(crate) redirect: &'a (dyn Fn(&mut Source) + Sync),
    /// Whether a query with no answer yet may send a Secret's token to the address that it names.
    pub(crate) is_trusted: bool,
}

impl<'a> Inventory<'a> {
    pub(crate) async fn take(fleet: &'a OneShot) -> anyhow::Result<Self> {
        let applications: BTreeMap<_, _> =
            fleet.applications().await?.into_iter().map(|object| (object.header.key.clone(), object)).collect();
        let mut families = HashMap::<_, Vec<_>>::new();
        for (key, object) in &applications {
            if let Some(controller) = &object.header.controller {
                families.entry(controller.clone()).or_default().push(key.clone());
            }
        }
        let sets = match fleet.list(&set_resource(), &fleet.config.settings.sets.namespaces).await {
            // Argo CD can be installed without their CRD.
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            listed => listed.context("cannot list the ApplicationSets")?,
        };
        let sets = sets.iter().filter_map(|object| ApplicationSet::parse(&object.raw).ok());
        let sets = sets.filter(|set| set.metadata.deletion_timestamp.is_none()).map(|set| (set.key(), set)).collect();
        Ok(Self { fleet, shared: Sets::default(), sets, applications, families })
    }

    /// The parts of a live Application that a set manages, with its name. `None` if it is gone or going.
    pub(crate) fn outline(&self, key: &AppKey) -> Option<Value> {
        self.child(key).filter(|child| !child.is_deleting).map(|child| outline(key, child.shape()))
    }

    pub(crate) fn family(&self, set: &ApplicationSet) -> &[AppKey] {
        self.families.get(set.metadata.uid.as_str()).map_or(&[], Vec::as_slice)
    }

    fn child(&self, key: &AppKey) -> Option<Child> {
        Child::parse(&self.applications.get(key)?.raw)
    }

    /// What `answers` has is not asked again, and it gains the rest.
    pub(crate) async fn forecast(
        &self,
        set: &ApplicationSet,
        reading: &Reading<'_>,
        answers: &mut Answers,
    ) -> Result<Forecast, String> {
        let (config, key) = (&*self.fleet.config, set.key());
        let spec = set.spec.as_ref().map_err(String::clone)?;
        if !config.covers_namespace(&key.namespace) {
            return Err(format!("the namespace {} is not in application.namespaces", key.namespace));
        }
        let git = Redirected { fleet: self.fleet, redirect: reading.redirect };
        let round = Round { set: &key, config, sets: &self.shared, control: Some(&self.fleet.control), git: &git };
        loop {
            let world = Surroundings { settings: &config.settings.sets, clusters: Some(&config.clusters), answers };
            let generation = generate(spec, &world);
            if let Some(outcome) = generation.outcome {
                let mut forecast = self.plan(set, spec, outcome.map_err(|fault| fault.message)?);
                if config.settings.sets.dry_run {
                    forecast.forbidden.append(&mut forecast.fates);
                }
                return Ok(forecast);
            }
            let open: Vec<_> = generation.asked.into_keys().filter(|query| !answers.contains_key(query)).collect();
            if let Some(query) = open.iter().find(|query| !reading.is_trusted && sends_a_token(query)) {
                let kind = query.kind();
                return Err(format!(
                    "a new or changed {kind} generator with credentials is not run before it is merged"
                ));
            }
            let runs = round.run(open.into_iter().map(|query| (query, Notes::default())).collect()).await;
            answers.extend(runs.into_iter().map(|run| (run.query, run.outcome.map_err(|failure| failure.message))));
        }
    }

    fn plan(&self, set: &ApplicationSet, spec: &Spec, generated: Generated) -> Forecast {
        let (config, desired) = (&*self.fleet.config, Desired::new(generated, &spec.strategy));
        let policy = config.settings.sets.policy(spec.sync_policy.applications_sync);
        let rules = Rules { set: &set.metadata, spec, settings: &config.settings.sets };
        let key_of = |name: &str| AppKey { namespace: set.metadata.namespace.clone(), name: name.to_owned() };
        let mut forecast = Forecast { problems: desired.rejected.clone(), ..Forecast::default() };
        for (name, wanted) in &desired.applications {
            let key = key_of(name);
            let fate = match (wanted.objection(config), self.child(&key)) {
                (Some(objection), _) => Err(objection),
                (None, None) => Ok(Some(Fate::Create(outline(&key, wanted.object())))),
                (None, Some(child)) if child.is_deleting => Ok(None),
                (None, Some(child)) => rules.patch(name, &child.shape(), &wanted.object()).map(|patch| {
                    let (patch, mut shape) = (patch?, child.shape());
                    apply_patch(&mut shape, patch.clone());
                    Some(Fate::Update { outline: outline(&key, shape), patch })
                }),
            };
            match fate {
                Ok(None) => {}
                Ok(Some(fate @ Fate::Update { .. })) if !policy.may_update() => {
                    _ = forecast.forbidden.insert(key, fate)
                }
                Ok(Some(fate)) => _ = forecast.fates.insert(key, fate),
                Err(cause) => _ = forecast.problems.insert(format!("{name}: {cause}")),
            }
        }
        let children: Children =
            self.family(set).iter().filter_map(|key| Some((key.name.clone(), Arc::new(self.child(key)?)))).collect();
        let doomed =
            children.iter().filter(|(name, child)| !child.is_deleting && !desired.applications.contains_key(*name));
        let doomed = doomed.map(|(name, _)| (key_of(name), Fate::Delete));
        if !policy.may_delete() {
            forecast.forbidden.extend(doomed);
            return forecast;
        }
        if !forecast.problems.is_empty() {
            forecast.spared = doomed.count();
            return forecast;
        }
        forecast.fates.extend(doomed);
        let held_since = status::hold(&set.status).map(|(since, _)| since);
        if let Deletions::Held(why) =
            brake::decide(&desired, &children, &set.metadata, config.settings.deletion_brake, held_since)
        {
            forecast.held = Some(why);
        }
        forecast
    }

    /// What the deletion of the set itself would do.
    pub(crate) fn forecast_farewell(&self, set: &ApplicationSet) -> Forecast {
        let wanted = set.spec.as_ref().ok().and_then(|spec| spec.sync_policy.applications_sync);
        let doomed = self.family(set).iter().map(|key| (key.clone(), Fate::Delete)).collect();
        match self.fleet.config.settings.sets.policy(wanted).may_delete() {
            true => Forecast { fates: doomed, ..Forecast::default() },
            false => Forecast { forbidden: doomed, ..Forecast::default() },
        }
    }
}

/// A plugin's address is the operator's, in a ConfigMap. A provider's is written in the set.
fn sends_a_token(query: &Query) -> bool {
    matches!(query, Query::PullRequests(_) | Query::Repositories(_)) && query.reads_the_control_cluster()
}

fn outline(key: &AppKey, mut shape: Value) -> Value {
    (shape["apiVersion"], shape["kind"]) = ("argoproj.io/v1alpha1".into(), "Application".into());
    shape["metadata"]["name"] = key.name.as_str().into();
    shape["metadata"]["namespace"] = key.namespace.as_str().into();
    shape["metadata"].as_object_mut().map(|metadata| metadata.remove("ownerReferences"));
    shape
}
