//! Generates one set on both sides.

use std::collections::BTreeSet;

use argosy_generators::set::ApplicationSet;
use argosy_generators::{Answers, Query};
use argosy_model::application::{AppKey, Metadata};
use argosy_model::source::Source;
use serde::Deserialize;
use serde_json::Value;

use super::Previewer;
use super::outcome::{Outcome, Subject, Versions};
use super::proposal::Side;
use crate::sets::{Fate, Forecast, Reading};

impl Previewer<'_> {
    /// With no `manifests`, it is the live set on both sides.
    pub(super) async fn set(&self, key: &AppKey, manifests: Option<[Option<Value>; 2]>) -> Outcome {
        let live = self.inventory.sets.get(key);
        let read = |manifest: Value| {
            let mut set = ApplicationSet::from_value(manifest).unwrap_or_else(|fault| ApplicationSet {
                metadata: Metadata::default(),
                spec: Err(fault),
                status: Value::Null,
                bytes: 0,
            });
            if let Some(live) = live {
                (set.metadata.uid, set.status) = (live.metadata.uid.clone(), live.status.clone());
            }
            set
        };
        let [old, new] = match manifests {
            Some([old, new]) => [old.map(read).or(live.cloned()), new.map(read)],
            None => [live.cloned(), live.cloned()],
        };

        let mut answers = Answers::new();
        let before = match &old {
            Some(set) => self.forecast(set, Side::Base, &mut answers).await,
            None => Ok(Forecast::default()),
        };
        // Pull requests and plugins give both sides one answer, so that only git makes a difference.
        answers.retain(|query, _| !matches!(query, Query::Git(_)));
        let after = match &new {
            Some(set) => self.forecast(set, Side::Proposed, &mut answers).await,
            None => Ok(old.as_ref().map(|set| self.inventory.forecast_farewell(set)).unwrap_or_default()),
        };

        let chooses = |outline: &Value| {
            Metadata::deserialize(&outline["metadata"]).is_ok_and(|metadata| self.selector.matches(&metadata.labels))
        };
        let mut family = live.into_iter().flat_map(|set| self.inventory.family(set));
        let is_chosen = [&old, &new].into_iter().flatten().any(|set| self.selector.matches(&set.metadata.labels))
            || family.any(|key| self.inventory.outline(key).as_ref().is_some_and(chooses));
        let mut outcome = Outcome { is_chosen, ..Outcome::default() };
        match (before, after) {
            (before, Err(cause)) => outcome.fail(before.is_err(), format!("Cannot generate: {cause}")),
            (before, Ok(after)) => self.compare([before.unwrap_or_default(), after], &mut outcome),
        }
        outcome
    }

    async fn forecast(&self, set: &ApplicationSet, side: Side, answers: &mut Answers) -> Result<Forecast, String> {
        let redirect = |source: &mut Source| self.proposal.pin(source, side);
        self.inventory.forecast(set, &Reading { redirect: &redirect, is_trusted: side == Side::Base }, answers).await
    }

    fn compare(&self, [before, after]: [Forecast; 2], outcome: &mut Outcome) {
        for problem in &after.problems {
            let is_old = before.problems.contains(problem);
            if !is_old || after.spared != before.spared {
                outcome.fail(is_old, format!("{problem}. Until that is mended, the set deletes nothing."));
            }
        }
        if let Some(why) = after.held.as_ref().filter(|_| after.held != before.held) {
            outcome.note(format!("The deletion brake would hold it. {why}"));
        }
        let newly_forbidden = after.forbidden.iter().filter(|(key, fate)| before.forbidden.get(*key) != Some(*fate));
        let (kept, unchanged): (Vec<_>, Vec<_>) = newly_forbidden.partition(|(_, fate)| **fate == Fate::Delete);
        for (verb, apps) in [("delete", kept), ("write", unchanged)].into_iter().filter(|(_, apps)| !apps.is_empty()) {
            let names: Vec<_> = apps.iter().map(|(key, _)| key.name.as_str()).collect();
            outcome.note(format!("Its policy does not let it {verb} {}", names.join(", ")));
        }
        for key in before.fates.keys().chain(after.fates.keys()).collect::<BTreeSet<_>>() {
            let objects = [&before, &after].map(|forecast| match forecast.fates.get(key) {
                None => self.inventory.outline(key),
                Some(Fate::Create(outline) | Fate::Update { outline, .. }) => Some(outline.clone()),
                Some(Fate::Delete) => None,
            });
            outcome.offspring.insert(Subject::Application(key.clone()), Versions { objects, are_manifests: false });
        }
    }
}
