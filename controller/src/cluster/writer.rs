//! Carries out the engine's actions on a cluster.

use std::time::Duration;

use argosy_engine::diff::FIELD_MANAGER;
use argosy_engine::live::Change;
use argosy_engine::options::Propagation;
use argosy_engine::sync::{Check, Outcome};
use argosy_engine::tracking::Header;
use argosy_engine::write::{self, Action, Target, Write, ownership, repair, secrecy};
use argosy_kubernetes::{
    self as kubernetes, Client, DeleteOptions, Error, ErrorKind, Lookup, Resource, Selector, WriteOptions,
};
use argosy_model::resource::{GroupKind, ResourceKey};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use serde_json::Value;
use tokio::time::Instant;

use super::feed::{Feed, unreadable};
use super::refusal::{Refusal, unknown_fields};
use super::store::{name_of, version_of};
use super::view::{View, absorb, namespace};
use crate::membership::Fenced;
use crate::pen::Pen;

const OPTIONS: WriteOptions = WriteOptions::new(FIELD_MANAGER);
/// For a Namespace that another application applies. Under one name, each would remove the other's fields.
const GUEST_OPTIONS: WriteOptions = WriteOptions::new("argosy-namespace-metadata");
/// How long after a CRD's change the server may still judge by its old schema.
const SCHEMA_LAG: Duration = Duration::from_secs(3);
pub(crate) const WRITES_AT_ONCE: usize = 16;
const CONFLICT_RETRIES: usize = 4;
/// The server names one unknown field of each map at a time.
const MOST_REPAIRS: usize = 32;

/// Why an action has no outcome. Neither is a failed attempt.
pub(crate) enum Halt {
    Fenced,
    Outage(Error),
}

enum Stop {
    Fenced,
    Failed(Error),
}

impl From<Fenced> for Stop {
    fn from(_: Fenced) -> Self {
        Self::Fenced
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Stop {
    fn into_failure(self) -> Result<Error, Halt> {
        match self {
            Self::Fenced => Err(Halt::Fenced),
            Self::Failed(error) if error.kind() == ErrorKind::Unreachable => Err(Halt::Outage(error)),
            Self::Failed(error) => Ok(error),
        }
    }
}

pub(crate) struct Writer<'a> {
    pub(crate) view: &'a View,
    /// It may impersonate the project's service account.
    pub(crate) client: &'a Client,
    pub(crate) pen: &'a Pen,
    /// A further manager whose fields are taken over like those of a client-side apply.
    pub(crate) predecessor: Option<&'a str>,
}

impl Writer<'_> {
    /// Concurrently. `note` gets each outcome with the position of its action.
    pub(crate) async fn perform_all<'a>(
        &self,
        actions: impl IntoIterator<Item = &'a Action>,
        mut note: impl FnMut(usize, Outcome),
    ) -> Result<(), Halt> {
        let actions: Vec<_> = actions.into_iter().collect();
        let writes = (0..actions.len()).map(|index| self.perform(actions[index]));
        let (mut outcomes, mut ending) = (futures::stream::iter(writes).buffered(WRITES_AT_ONCE).enumerate(), Ok(()));
        while let Some((index, outcome)) = outcomes.next().await {
            match outcome {
                Ok(outcome) => outcome.into_iter().for_each(|outcome| note(index, outcome)),
                // Writes in flight must be answered before the next owner begins. The others are refused at once.
                Err(Halt::Fenced) => ending = Err(Halt::Fenced),
                Err(outage) => return Err(outage),
            }
        }
        ending
    }

    /// `None` if the object has changed since the action was decided, so that it must be decided again.
    pub(crate) async fn perform(&self, action: &Action) -> Result<Option<Outcome>, Halt> {
        let done = match action {
            Action::Write(write) => self.write(write).await.map(Some),
            Action::Delete(target, propagation) => self.delete(target, *propagation).await,
            Action::Release(target) => self.release(target).await,
        };
        let error = match done {
            Ok(outcome) => return Ok(outcome),
            Err(stop) => stop.into_failure()?,
        };
        Ok(Some(match action {
            Action::Write(write) if Refusal::of(&error) == Some(Refusal::Immutable) => {
                Outcome::Immutable(self.explain_write(&error, write).await)
            }
            Action::Write(write) => Outcome::Failed(self.explain_write(&error, write).await),
            Action::Delete(target, _) | Action::Release(target) => {
                Outcome::Failed(self.explain(&error, &target.key, &target.version, None).await)
            }
        }))
    }

    async fn explain_write(&self, error: &Error, write: &Write) -> String {
        let manifest = &write.manifest;
        let wanted = manifest.key.is_secret().then(|| manifest.body());
        self.explain(error, &manifest.key, &manifest.version, wanted).await
    }

    /// An admission rule sees the stored Secret too. Both go in one step, or one's mask could split the other's value.
    async fn explain(&self, error: &Error, key: &ResourceKey, version: &str, wanted: Option<Value>) -> String {
        let live = match self.view.feed(key, version).filter(|_| key.is_secret()) {
            Some(feed) => self.view.fetch(feed, key).await,
            None => Ok(None),
        };
        match live {
            Ok(live) => secrecy::withhold(&error.to_string(), wanted.iter().chain(&live)),
            Err(_) => "the server refused, in words that may quote the Secret".to_owned(),
        }
    }

    /// Why the object is malformed, if it is. Other refusals may be gone by the time that its turn comes.
    pub(crate) async fn check(&self, check: &Check, is_dry_sync: bool) -> Result<Option<String>, Halt> {
        let Check { write, values_count, .. } = check;
        let key = &write.manifest.key;
        let checked = async {
            let feed = self.feed(key, &write.manifest.version)?;
            let live = if write.keeps_live_values() { self.view.fetch(feed, key).await? } else { None };
            let Err(error) = dry_run(self.client, feed.resource(), write, live.as_ref()).await else { return Ok(None) };
            let counts = match Refusal::of(&error) {
                _ if error.kind() == ErrorKind::Unreachable => return Err(error),
                Some(Refusal::Shape) => true,
                // What takes over fields may yet resolve a clash with the live object.
                Some(Refusal::Values) if *values_count => self.view.fetch(feed, key).await?.is_none_or(|live| {
                    let clashes = ownership::displacement(key, &write.manifest.body(), &live).is_some();
                    !clashes && !write.replaces() && ownership::migration(&live, self.predecessor).is_none()
                }),
                Some(Refusal::Immutable) => is_dry_sync && !write.may_recreate(),
                _ => is_dry_sync && *values_count && error.kind() != ErrorKind::NotFound,
            };
            Ok(if counts { Some(self.explain_write(&error, write).await) } else { None })
        };
        checked.await.or_else(|error| Ok(Some(Stop::Failed(error).into_failure()?.to_string())))
    }

    /// The namespace, if it exists. One that we may not read is taken to, and to be nobody's.
    pub(crate) async fn namespace(&self, name: &str) -> Result<Option<Header>, Halt> {
        match self.view.cluster.client.get(&namespaces(), None, name).await {
            Ok(found) => Ok(found.map(|json| Header::parse(&json).unwrap_or_default())),
            Err(error) => Stop::Failed(error).into_failure().map(|_| Some(Header::default())),
        }
    }

    pub(crate) async fn apply_namespace(
        &self,
        name: &str,
        body: &Value,
        as_guest: bool,
        dry_run: bool,
    ) -> Result<Result<(), String>, Halt> {
        let (resource, options) = (namespaces(), if as_guest { GUEST_OPTIONS } else { OPTIONS });
        let applied = self.client.apply(&resource, None, name, body.to_string(), options.forced().dry_run(dry_run));
        match self.pen.write(applied).await.map_err(|Fenced| Halt::Fenced)? {
            Ok(_) => Ok(Ok(())),
            Err(error) => Stop::Failed(error).into_failure().map(|error| Err(error.to_string())),
        }
    }

    async fn write(&self, write: &Write) -> Result<Outcome, Stop> {
        let key = &write.manifest.key;
        let feed = self.feed(key, &write.manifest.version)?;
        let before = self.view.version(feed, &name_of(&key.namespace, &key.name));
        let redefined_at = &self.view.cluster.redefined_at;
        let mut conflicts = 0;
        let applied = loop {
            let lagging = !key.is_crd() && redefined_at.lock().is_some_and(|at| at.elapsed() < SCHEMA_LAG);
            match self.apply(feed, write, conflicts > 0).await {
                Err(Stop::Failed(error)) if error.kind() == ErrorKind::Conflict && conflicts < CONFLICT_RETRIES => {
                    conflicts += 1
                }
                Err(Stop::Failed(error))
                    if lagging && matches!(error.kind(), ErrorKind::Invalid | ErrorKind::NotFound) =>
                {
                    tokio::time::sleep(SCHEMA_LAG / 10).await;
                }
                applied => break applied?,
            }
        };
        if key.is_crd() {
            *redefined_at.lock() = Some(Instant::now());
        }
        Ok(match write.live {
            None => Outcome::Created,
            Some(_) if applied == before && applied != 0 => Outcome::Unchanged,
            Some(_) => Outcome::Configured,
        })
    }

    /// Returns the object's version afterwards.
    async fn apply(&self, feed: &Feed, write: &Write, read_first: bool) -> Result<u64, Stop> {
        let (resource, key) = (feed.resource(), &write.manifest.key);
        let migrates = write.options.migrates() || write.replaces();
        let inherits =
            write.live.as_ref().is_some_and(|live| migrates && (live.needs_migration || self.predecessor.is_some()));
        let mut live = match read_first || inherits || write.replaces() || write.keeps_live_values() {
            true => self.view.fetch(feed, key).await?,
            false => None,
        };
        if let Some(old) = live.as_ref().filter(|_| write.replaces()) {
            let mut body = body(write, Some(old))?;
            body["metadata"]["resourceVersion"] = old["metadata"]["resourceVersion"].clone();
            // The apply that follows records which fields are git's, as later comparisons need.
            live = Some(
                self.send(feed, self.client.replace(resource, namespace(key), &key.name, body.to_string(), OPTIONS))
                    .await?,
            );
        }
        let migration = |live: &Value| ownership::migration(live, self.predecessor).filter(|_| migrates);
        let mut rewrite = live.as_ref().and_then(migration);
        let (mut displaced, mut migrated_after) = (false, false);
        loop {
            if let Some(patch) = rewrite.take() {
                live = Some(
                    self.send(
                        feed,
                        self.client.json_patch(resource, namespace(key), &key.name, patch.to_string(), OPTIONS),
                    )
                    .await?,
                );
            }
            let body = body(write, live.as_ref())?;
            match self.pen.write(apply_repairing(self.client, resource, write, body.clone(), false)).await? {
                Ok(json) => {
                    let (header, object) = absorb(feed, &json)?;
                    // An object that had no managedFields gets them only now.
                    rewrite = migration(&object).filter(|_| !std::mem::replace(&mut migrated_after, true));
                    if rewrite.is_none() {
                        feed.store().vouch(&write.manifest, &header, &object);
                        return Ok(version_of(&header.resource_version));
                    }
                }
                Err(error) if Refusal::of(&error) == Some(Refusal::Values) && write.live.is_some() && !displaced => {
                    displaced = true;
                    let current = self.view.fetch(feed, key).await?;
                    rewrite =
                        Some(current.and_then(|current| ownership::displacement(key, &body, &current)).ok_or(error)?);
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Deletes the very version that was judged: a newer one may belong to another application.
    async fn delete(&self, target: &Target, propagation: Propagation) -> Result<Option<Outcome>, Stop> {
        let Target { key, live, .. } = target;
        let feed = self.feed(key, &target.version)?;
        if let Some(kind) = live.defines.as_deref().filter(|_| key.is_crd())
            && self.has_objects(kind).await?
        {
            return Ok(Some(Outcome::Kept(format!("ignored (objects of {kind} still exist, and would go with it)"))));
        }
        let name = name_of(&key.namespace, &key.name);
        let Some(entry) = feed.store().entry(self.view.id, &name).cloned() else { return Ok(None) };
        if let Some(Change::Created | Change::Deleted | Change::Fields) =
            Change::between(Some(live), entry.seen.live().map(|live| &**live))
        {
            return Ok(None);
        }
        let version = entry.version.to_string();
        let options = DeleteOptions {
            uid: Some(&live.uid),
            resource_version: (entry.version != 0).then_some(&version),
            propagation: Some(match propagation {
                Propagation::Foreground => kubernetes::Propagation::Foreground,
                Propagation::Background => kubernetes::Propagation::Background,
                Propagation::Orphan => kubernetes::Propagation::Orphan,
            }),
            dry_run: false,
        };
        match self.pen.write(self.client.delete(feed.resource(), namespace(key), &key.name, options)).await? {
            Ok(json) if lingers(key, &serde_json::from_slice(&json).map_err(unreadable)?) => drop(absorb(feed, &json)?),
            Ok(_) => feed.store().missing(self.view.id, &name, entry.version),
            Err(error) if error.is_missing(feed.resource(), &key.name) => {
                feed.store().missing(self.view.id, &name, entry.version)
            }
            Err(error) if error.kind() == ErrorKind::Conflict => {
                return Ok(self.view.fetch(feed, key).await.map(|_| None)?);
            }
            Err(error) => return Err(error.into()),
        }
        Ok(Some(Outcome::Done))
    }

    async fn release(&self, target: &Target) -> Result<Option<Outcome>, Stop> {
        let key = &target.key;
        let feed = self.feed(key, &target.version)?;
        let live = self.view.fetch(feed, key).await?;
        let Some(live) = live.filter(|live| live["metadata"]["uid"] == *target.live.uid) else { return Ok(None) };
        let patch = write::release(&live).to_string();
        match self.send(feed, self.client.merge_patch(feed.resource(), namespace(key), &key.name, patch, OPTIONS)).await
        {
            Ok(object) if !object["metadata"]["deletionTimestamp"].is_null() => drop(self.view.fetch(feed, key).await?),
            Ok(_) => {}
            Err(Stop::Failed(error)) if matches!(error.kind(), ErrorKind::Conflict | ErrorKind::NotFound) => {
                return Ok(None);
            }
            Err(stop) => return Err(stop),
        }
        Ok(Some(Outcome::Done))
    }

    /// A kind that cannot be listed may have some.
    async fn has_objects(&self, kind: &GroupKind) -> Result<bool, Error> {
        let cluster = &self.view.cluster;
        let Lookup::Served(resource) =
            cluster.catalog.revalidate(Duration::ZERO).await?.preferred(&kind.group, &kind.kind)
        else {
            return Ok(true);
        };
        let pages = cluster.client.list_metadata(&resource, None, Selector::default());
        pages
            .try_filter(|page| std::future::ready(!page.items.is_empty()))
            .next()
            .await
            .transpose()
            .map(|page| page.is_some())
    }

    async fn send(&self, feed: &Feed, request: impl Future<Output = Result<Bytes, Error>>) -> Result<Value, Stop> {
        Ok(absorb(feed, &self.pen.write(request).await??)?.1)
    }

    fn feed(&self, key: &ResourceKey, version: &str) -> Result<&Feed, Error> {
        let unserved = || {
            Error::new(
                ErrorKind::NotFound,
                format!("the cluster does not serve {} at version {version}", key.group_kind()),
            )
        };
        self.view.feed(key, version).ok_or_else(unserved)
    }
}

pub(crate) async fn dry_run(
    client: &Client,
    resource: &Resource,
    write: &Write,
    live: Option<&Value>,
) -> Result<Value, Error> {
    let json = apply_repairing(client, resource, write, body(write, live)?, true).await?;
    serde_json::from_slice(&json).map_err(unreadable)
}

/// Applies, leaving out what the server refuses and a client-side apply would have dropped.
async fn apply_repairing(
    client: &Client,
    resource: &Resource,
    write: &Write,
    mut body: Value,
    dry_run: bool,
) -> Result<Bytes, Error> {
    let key = &write.manifest.key;
    let mut repairs = 0;
    loop {
        let applied = client
            .apply(resource, namespace(key), &key.name, body.to_string(), OPTIONS.forced().dry_run(dry_run))
            .await;
        let Err(error) = &applied else { return applied };
        repairs += 1;
        let repaired = repair::drop_refused_nulls(&mut body, error.causes().iter().map(|cause| cause.field.as_str()))
            || !write.options.validates() && repair::drop_unknown_fields(&mut body, unknown_fields(&error.to_string()));
        if !repaired || repairs > MOST_REPAIRS {
            return applied;
        }
    }
}

fn body(write: &Write, live: Option<&Value>) -> Result<Value, Error> {
    write.body(live).map_err(|message| Error::new(ErrorKind::Invalid, message))
}

/// Whether the answer to a deletion shows an object that is still there.
fn lingers(key: &ResourceKey, answer: &Value) -> bool {
    let metadata = &answer["metadata"];
    let held = metadata["finalizers"].as_array().is_some_and(|names| !names.is_empty());
    !metadata["deletionTimestamp"].is_null()
        && (held || key.is_namespace() || metadata["deletionGracePeriodSeconds"] != 0)
}

fn namespaces() -> Resource {
    Resource::new("", "v1", "Namespace", "namespaces", false)
}
