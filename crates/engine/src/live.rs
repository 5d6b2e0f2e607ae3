//! What a shard remembers of a live object: a small record, never the object.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use argosy_model::resource::{GroupKind, ResourceKey};
use argosy_model::settings::{HealthScripts, Settings, Tracking, TrackingMethod};
use argosy_model::status::{Health, Summary};
use serde_json::Value;

use crate::desired::{LAST_APPLIED, Manifest};
use crate::diff::owners::entries;
use crate::diff::{self, FIELD_MANAGER, Verdict};
use crate::digest::Digest;
use crate::directives::Directives;
use crate::fields::{items, observed_generation, text};
use crate::health::{self, Library, Subject};
use crate::summary;
use crate::tracking::Header;
use crate::write::{HOOK_FINALIZER, RUN_ANNOTATION, ownership};

/// The settings that records depend on. When they change, every record must be made anew.
#[derive(Clone, Debug, PartialEq)]
pub struct Lens {
    pub(crate) tracking: Tracking,
    health_scripts: HealthScripts,
    health_library: Option<Library>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Live {
    pub uid: String,
    pub verdict: Verdict,
    pub health: Option<Health>,
    pub terminating: bool,
    /// The kind that a CRD defines.
    pub defines: Option<Box<GroupKind>>,
    /// Whether fields must be taken over from an earlier client-side apply before the next apply.
    pub needs_migration: bool,
    /// Whether a dry-run has shown that the server takes the manifest.
    pub accepted: bool,
    /// The application that it is marked for.
    pub(crate) owner: Option<String>,
    /// Whether the mark is proof enough for a deletion.
    pub(crate) marked_by_apply: bool,
    pub(crate) directives: Directives,
    pub(crate) summary: Summary,
    /// The run that made this hook.
    pub(crate) run: Option<String>,
    pub(crate) held_for_result: bool,
    /// Whether its controller has seen the latest spec, if the status tells.
    pub(crate) caught_up: Option<bool>,
    /// Of the fields that the manifest has or that we own. The verdict holds while this stays.
    pub projection: Digest,
}

impl Lens {
    pub fn new(settings: &Settings) -> Self {
        let health_scripts = settings.customizations.health_scripts.clone();
        Self { tracking: settings.tracking.clone(), health_scripts, health_library: None }
    }

    pub fn with_health_library(self, health_library: Option<Library>) -> Self {
        Self { health_library, ..self }
    }

    pub fn has_health_script(&self, kind: &GroupKind) -> bool {
        health::script(&kind.group, &kind.kind, &self.health_scripts, self.health_library.as_ref()).is_some()
    }

    /// The application that answers for the object even when its git does not have it.
    pub fn claimant<'a>(&self, kind: &GroupKind, header: &'a Header) -> Option<&'a str> {
        header.claimant(kind, &self.tracking)
    }

    pub(crate) fn health(&self, kind: &GroupKind, version: Option<&str>, object: &Value) -> Option<Health> {
        let subject = Subject { group: &kind.group, version, kind: &kind.kind, object };
        health::assess(subject, &self.health_scripts, self.health_library.as_ref())
    }

    /// `previous` must be a record made for the same manifest.
    pub fn record(
        &self,
        kind: &GroupKind,
        header: &Header,
        object: &Value,
        manifest: Option<&Manifest>,
        previous: Option<&Live>,
    ) -> Live {
        let metadata = &object["metadata"];
        let known = previous.filter(|live| live.uid == header.uid).map(|live| (live.projection, &live.verdict));
        let (projection, verdict) = match manifest.filter(|manifest| manifest.is_compared()) {
            Some(manifest) => diff::judge(manifest, object, known),
            None => (Digest::default(), Verdict::Same),
        };
        // Labels are copied freely, as from a StatefulSet to its claims.
        let applied = || {
            !metadata["annotations"][LAST_APPLIED].is_null()
                || entries(object).iter().any(|entry| entry["manager"] == FIELD_MANAGER)
        };
        let spec = &object["spec"];
        let version = manifest.map(|manifest| manifest.version.as_str());
        Live {
            uid: header.uid.clone(),
            verdict,
            health: self.health(kind, version, object),
            terminating: !metadata["deletionTimestamp"].is_null(),
            defines: (kind.kind == "CustomResourceDefinition")
                .then(|| Box::new(GroupKind::new(text(&spec["group"]), text(&spec["names"]["kind"])))),
            needs_migration: manifest.is_some() && ownership::needs_migration(object),
            accepted: known.is_some_and(|(known, _)| known == projection) && previous.is_some_and(|live| live.accepted),
            owner: header.owner(kind, &self.tracking).map(str::to_owned),
            marked_by_apply: self.tracking.method != TrackingMethod::Label || applied(),
            directives: Directives::of(object),
            summary: summary::of(&kind.group, &kind.kind, object),
            run: metadata["annotations"][RUN_ANNOTATION].as_str().map(str::to_owned),
            held_for_result: items(&metadata["finalizers"]).iter().any(|name| name == HOOK_FINALIZER),
            caught_up: caught_up(object),
            projection,
        }
    }
}

fn caught_up(object: &Value) -> Option<bool> {
    let status = &object["status"];
    let latest = observed_generation(status)
        .or_else(|| items(&status["conditions"]).iter().filter_map(observed_generation).max())?;
    Some(latest >= object["metadata"]["generation"].as_i64()?)
}

/// Why a new record calls for a refresh.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Change {
    Created,
    Deleted,
    Fields,
    Health,
    /// Only a running operation cares.
    Progress,
}

impl Change {
    /// `None` for the many events that change nothing that an application shows or waits for.
    pub fn between(old: Option<&Live>, new: Option<&Live>) -> Option<Self> {
        let (old, new) = match (old, new) {
            (None, None) => return None,
            (Some(_), None) => return Some(Self::Deleted),
            (Some(old), Some(new)) if old.uid == new.uid => (old, new),
            (_, Some(_)) => return Some(Self::Created),
        };
        let doubt_renewed = old.projection != new.projection && new.verdict != Verdict::Same;
        if doubt_renewed
            || (&old.verdict, &old.owner, old.terminating, &old.directives, &old.summary)
                != (&new.verdict, &new.owner, new.terminating, &new.directives, &new.summary)
        {
            Some(Self::Fields)
        } else if old.health != new.health {
            Some(Self::Health)
        } else {
            ((old.caught_up, old.held_for_result) != (new.caught_up, new.held_for_result)).then_some(Self::Progress)
        }
    }
}

/// An object that an application has in git, in the cluster, or both.
#[derive(Clone, Debug)]
pub struct Object {
    pub version: String,
    pub manifest: Option<Arc<Manifest>>,
    /// `None` means known to be absent.
    pub live: Option<Arc<Live>>,
}

/// The cluster as it concerns one application. There is none while any part of that is unknown.
#[derive(Debug, Default)]
pub struct Observation {
    /// The application's name in tracking ids.
    pub instance: String,
    pub objects: BTreeMap<ResourceKey, Object>,
    /// The kinds and versions of manifests that the cluster does not serve.
    pub unserved: BTreeSet<(GroupKind, String)>,
}

impl Observation {
    pub(crate) fn live(&self, key: &ResourceKey) -> Option<&Arc<Live>> {
        self.objects.get(key)?.live.as_ref()
    }

    pub(crate) fn serves(&self, manifest: &Manifest) -> bool {
        self.unserved.is_empty() || !self.unserved.contains(&(manifest.key.group_kind(), manifest.version.clone()))
    }

    /// Nothing else is ever deleted.
    pub(crate) fn is_ours(&self, live: &Live) -> bool {
        live.marked_by_apply && live.owner.as_ref() == Some(&self.instance)
    }

    /// Whether the object is ours and git no longer has it.
    pub(crate) fn is_extraneous(&self, object: &Object) -> bool {
        object.manifest.is_none()
            && object.live.as_ref().is_some_and(|live| self.is_ours(live) && live.directives.hook().is_none())
    }

    /// The other application that has a wanted object marked as its own. Any number may share a CRD.
    pub(crate) fn rival<'a>(&self, key: &ResourceKey, object: &'a Object) -> Option<&'a str> {
        let owner = object.live.as_ref()?.owner.as_deref()?;
        let wanted = object.manifest.as_ref().is_some_and(|manifest| manifest.is_compared());
        (wanted && owner != self.instance && !key.is_crd()).then_some(owner)
    }
}
