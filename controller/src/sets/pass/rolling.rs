//! Starting the syncs of a RollingSync.

use std::collections::HashMap;

use argosy_generators::set::Spec;
use argosy_model::application::REFRESH_ANNOTATION;
use argosy_model::source::Source;
use futures::FutureExt;
use serde_json::json;

use super::{Reconciler, Report, Retry, now};
use crate::sets::family::Children;
use crate::sets::plan::status::Reason;
use crate::sets::plan::{Desired, rollout};
use crate::sets::writer::{Setback, several};

impl Reconciler<'_> {
    pub(super) fn assess_rollout(&mut self, spec: &Spec, desired: &Desired, children: &Children, report: &mut Report) {
        report.rollout =
            (self.config.settings.sets.progressive_syncs && !spec.strategy.steps().is_empty()).then(|| {
                let is_as_wanted = |name: &str| self.is_as_wanted(name, &children[name]);
                rollout::decide(&spec.strategy, desired, children, is_as_wanted, &self.standings, now())
            });
        self.standings = report.rollout.as_ref().map(|rollout| rollout.standings.clone()).unwrap_or_default();
    }

    /// Acts on the assessment from before this pass's changes, in which each changed Application holds its step back.
    pub(super) async fn roll_out(&mut self, spec: &Spec, desired: &Desired, children: &Children, report: &mut Report) {
        let Some(rollout) = report.rollout.as_mut().filter(|rollout| !rollout.next.is_empty()) else { return };
        let (next, ahead) = (std::mem::take(&mut rollout.next), std::mem::take(&mut rollout.ahead));
        if !ahead.is_empty() && !self.are_at_the_latest(ahead.iter().chain(&next).collect(), children, report).await {
            return;
        }
        // Resolving took time, in which one of those ahead may have changed.
        let Some(latest) = self.writer.family.children() else { return };
        if ahead.iter().any(|name| !latest.get(name).is_some_and(|child| child.says_the_same(&children[name]))) {
            return;
        }
        let starts = next.iter().map(|name| {
            let operation = rollout::operation(&children[name], desired.applications[name].prunes, !ahead.is_empty());
            self.writer.patch(name, &children[name], json!({"operation": operation})).boxed()
        });
        for (name, outcome) in next.iter().zip(several(starts.collect()).await) {
            match outcome {
                Ok(_) => tracing::info!(application = name, "rolling out"),
                Err(setback) => report.note(Reason::Sync, &format!("cannot sync {name}"), setback),
            }
        }
        if let Some(children) = self.writer.family.children() {
            self.assess_rollout(spec, desired, &children, report);
        }
    }

    /// Shards see a commit at different times, so the repositories are asked. Those that lag are told to refresh.
    async fn are_at_the_latest(&mut self, names: Vec<&String>, children: &Children, report: &mut Report) -> bool {
        let (mut resolved, mut lagging) = (HashMap::new(), Vec::new());
        for name in names {
            let (spec, mut latest) = (children[name].spec(), Vec::new());
            for Source { repo_url, target_revision, chart, tag_prefix, .. } in spec.all_sources().iter().cloned() {
                let target = Source { repo_url, target_revision, chart, tag_prefix, ..Source::default() };
                let key = json!([spec.project_name(), target]).to_string();
                if !resolved.contains_key(&key) {
                    match self.writer.shard.sources.resolve(spec.project_name(), &[target], &[]).await {
                        Ok(revisions) => resolved.insert(key.clone(), revisions.concat()),
                        Err(error) => {
                            let subject = format!("cannot tell whether {name} is at its latest revision");
                            report.note(Reason::Sync, &subject, Setback::Refused(error.to_string()));
                            return false;
                        }
                    };
                }
                latest.push(resolved[&key].clone());
            }
            if latest != children[name].revisions {
                lagging.push((name, latest));
            }
        }
        if lagging.is_empty() {
            self.prompted.clear();
            return true;
        }
        report.retry = report.retry.max(Some(Retry::Later));
        lagging.retain(|(name, latest)| self.prompted.get(*name) != Some(latest));
        let refresh = json!({"metadata": {"annotations": {REFRESH_ANNOTATION: "normal"}}});
        let prompts =
            lagging.iter().map(|(name, _)| self.writer.patch(name, &children[*name], refresh.clone()).boxed());
        let outcomes = several(prompts.collect()).await;
        for ((name, latest), outcome) in lagging.into_iter().zip(outcomes) {
            match outcome {
                Ok(_) => drop(self.prompted.insert(name.clone(), latest)),
                Err(setback) => report.note(Reason::Sync, &format!("cannot refresh {name}"), setback),
            }
        }
        false
    }
}
