//! Creating and updating a set's Applications.

use std::sync::Arc;

use argosy_generators::set::Spec;
use argosy_model::settings::SetPolicy;
use futures::FutureExt;
use serde_json::{Value, json};

use super::{Reconciler, Report};
use crate::sets::child::Child;
use crate::sets::family::Children;
use crate::sets::plan::status::Reason;
use crate::sets::plan::update::{Rules, first_field_set};
use crate::sets::plan::{Desired, Wanted};
use crate::sets::writer::{Setback, several};

/// An Application of this shape needs no write, for as long as the same is wanted of it.
pub(super) struct Verdict {
    shape: Arc<str>,
    /// A field that the API server did not keep, which another write would not mend.
    lost: Option<String>,
}

pub(super) enum Change {
    Create,
    Patch(Arc<Child>, Value),
}

impl Reconciler<'_> {
    pub(super) fn is_as_wanted(&self, name: &str, child: &Child) -> bool {
        self.verdicts.get(name).is_some_and(|verdict| verdict.shape == child.shape)
    }

    fn rules<'a>(&'a self, spec: &'a Spec) -> Rules<'a> {
        Rules { set: &self.set.metadata, spec, settings: &self.config.settings.sets }
    }

    pub(super) async fn plan_changes(
        &mut self,
        spec: &Spec,
        desired: &Desired,
        children: &Children,
        policy: SetPolicy,
        report: &mut Report,
    ) -> Vec<(String, Change)> {
        let mut changes = Vec::new();
        for (name, wanted) in &desired.applications {
            tokio::task::consume_budget().await;
            if let Some(objection) = wanted.objection(&self.config) {
                report.problems.push(Reason::Validation.because(format!("{name}: {objection}")));
                continue;
            }
            let Some(child) = children.get(name) else {
                changes.push((name.clone(), Change::Create));
                continue;
            };
            if !child.is_deleting && !self.is_as_wanted(name, child) {
                self.verdicts.remove(name);
                let patch = policy.may_update().then(|| self.rules(spec).patch(name, &child.shape(), &wanted.object()));
                match patch.unwrap_or(Ok(None)) {
                    Ok(None) => {
                        drop(self.verdicts.insert(name.clone(), Verdict { shape: child.shape.clone(), lost: None }))
                    }
                    Ok(Some(patch)) => changes.push((name.clone(), Change::Patch(child.clone(), patch))),
                    Err(cause) => report.note(Reason::Update, name, Setback::Refused(cause)),
                }
            }
            self.report_loss(name, report);
        }
        changes
    }

    /// Returns whether all that was planned has been done.
    pub(super) async fn make_changes(
        &mut self,
        spec: &Spec,
        desired: &Desired,
        changes: Vec<(String, Change)>,
        report: &mut Report,
    ) -> bool {
        let writes =
            changes.iter().map(|(name, change)| self.make(spec, name, &desired.applications[name], change).boxed());
        let outcomes = several(writes.collect()).await;
        for ((name, change), outcome) in changes.into_iter().zip(outcomes) {
            match (outcome, change) {
                (Ok(verdict), _) => {
                    self.verdicts.insert(name.clone(), verdict);
                    self.report_loss(&name, report);
                }
                (Err(setback), Change::Create) => {
                    report.note(Reason::Create, &format!("cannot create {name}"), setback)
                }
                (Err(setback), Change::Patch(..)) => {
                    report.note(Reason::Update, &format!("cannot update {name}"), setback)
                }
            }
        }
        report.retry.is_none()
    }

    async fn make(&self, spec: &Spec, name: &str, wanted: &Wanted, change: &Change) -> Result<Verdict, Setback> {
        let (rules, wanted) = (self.rules(spec), wanted.object());
        let remaining = |child: &Child| rules.patch(name, &child.shape(), &wanted).map_err(Setback::Refused);
        let may_update = self.config.settings.sets.policy(spec.sync_policy.applications_sync).may_update();
        let child = match change {
            Change::Create => match self.writer.create(name, &rules.creation(wanted.clone())).await? {
                (found, false) if !may_update => {
                    let owners =
                        remaining(&found)?.and_then(|patch| patch.pointer("/metadata/ownerReferences").cloned());
                    let adopted = match owners {
                        Some(owners) => {
                            self.update(name, &found, json!({"metadata": {"ownerReferences": owners}})).await?
                        }
                        None => found,
                    };
                    return Ok(Verdict { shape: adopted.shape, lost: None });
                }
                (found, false) if let Some(patch) = remaining(&found)? => self.update(name, &found, patch).await?,
                (child, _) => child,
            },
            Change::Patch(child, patch) => self.update(name, child, patch.clone()).await?,
        };
        Ok(Verdict { lost: remaining(&child)?.as_ref().and_then(first_field_set), shape: child.shape })
    }

    async fn update(&self, name: &str, child: &Child, patch: Value) -> Result<Child, Setback> {
        let updated = self.writer.patch(name, child, patch).await?;
        tracing::info!(application = name, "updated an Application");
        Ok(updated)
    }

    fn report_loss(&self, name: &str, report: &mut Report) {
        let lost = self.verdicts.get(name).and_then(|verdict| verdict.lost.as_ref());
        report.problems.extend(
            lost.map(|field| {
                Reason::Update.because(format!("{name}: the API server does not keep {field} as written"))
            }),
        );
    }
}
