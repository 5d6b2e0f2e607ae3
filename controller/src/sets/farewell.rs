//! A set's deletion. With no finalizer on the set, the garbage collector deletes its Applications all at once.

use argosy_generators::set::{ApplicationSet, Spec};
use argosy_model::json::items;
use argosy_model::settings::SetSettings;
use futures::FutureExt;
use serde_json::json;

use super::family::Children;
use super::plan::step_of;
use super::writer::{Setback, Writer, several};

pub(super) const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";

pub(super) fn is_reversed(spec: &Spec, settings: &SetSettings) -> bool {
    settings.progressive_syncs && spec.strategy.deletes_in_reverse()
}

/// Does what can be done now. The departure of an Application brings the next call.
pub(super) async fn proceed(
    writer: &Writer<'_>,
    set: &ApplicationSet,
    spec: &Spec,
    settings: &SetSettings,
    children: &Children,
) -> Result<(), Setback> {
    let has = |finalizer| set.metadata.finalizers.iter().any(|it| it == finalizer);
    if has("orphan") {
        return Ok(());
    }
    if !settings.policy(spec.sync_policy.applications_sync).may_delete() {
        let releases = children.iter().map(|(name, child)| {
            let shape = child.shape();
            let others: Vec<_> = items(&shape["metadata"]["ownerReferences"])
                .iter()
                .filter(|it| it["uid"] != set.metadata.uid)
                .collect();
            writer.patch(name, child, json!({"metadata": {"ownerReferences": others}})).boxed()
        });
        several(releases.collect()).await.into_iter().try_for_each(|outcome| outcome.map(drop))?;
    } else if has(FINALIZER) && is_reversed(spec, settings) {
        let steps: Vec<_> = children.values().map(|child| step_of(&child.shape(), &spec.strategy)).collect();
        if let Some(last) = steps.iter().flatten().max() {
            let due =
                children.iter().zip(&steps).filter(|((_, child), step)| **step == Some(*last) && !child.is_deleting);
            let deletions = due.map(|((name, child), _)| writer.delete(name, child).boxed());
            return several(deletions.collect()).await.into_iter().collect();
        }
    }
    if !has(FINALIZER) {
        return Ok(());
    }
    let others: Vec<_> = set.metadata.finalizers.iter().filter(|it| *it != FINALIZER).collect();
    let patch = json!({"metadata": {"finalizers": others, "resourceVersion": set.metadata.resource_version}});
    writer.patch_set(&patch).await.map(drop)
}
