//! What a sync has to do, in order.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use argosy_model::operation::{HookType, SyncOperation};
use argosy_model::resource::ResourceKey;

use super::{Progress, Request};
use crate::desired::{Desired, Manifest};
use crate::diff::Verdict;
use crate::digest::Digest;
use crate::directives::Role;
use crate::kinds::rank;
use crate::live::{Live, Observation};
use crate::options::Options;
use crate::write::{Target, Write};

const SYNC_PHASES: [HookType; 4] = [HookType::PreSync, HookType::Sync, HookType::PostSync, HookType::SyncFail];
/// A Job's name becomes a label value.
const NAME_LENGTH: usize = 63;

/// A hook may run in several phases; anything else is acted on once.
pub(super) type TaskId = (ResourceKey, Option<HookType>);

#[derive(Clone, Debug)]
pub struct Task {
    pub key: ResourceKey,
    pub(crate) version: String,
    pub(crate) phase: HookType,
    pub(crate) wave: i64,
    pub(crate) work: Work,
    /// The object's over the operation's.
    pub(crate) options: Options,
    pub(crate) live: Option<Arc<Live>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Work {
    Apply(Arc<Manifest>),
    /// With the stamp of this run in this phase.
    Hook(Arc<Manifest>, String),
    Prune,
}

impl Task {
    pub(super) fn id(&self) -> TaskId {
        (self.key.clone(), self.is_hook().then_some(self.phase))
    }

    /// Tasks of one stage do not wait for each other's health.
    pub(crate) fn stage(&self) -> (HookType, i64) {
        (self.phase, self.wave)
    }

    /// Within a stage, pruning goes first and in the opposite order. Tasks of one batch run concurrently.
    pub(crate) fn batch(&self) -> (HookType, i64, isize) {
        let rank = rank(&self.key) as isize;
        (self.phase, self.wave, if matches!(self.work, Work::Prune) { -1 - rank } else { rank })
    }

    pub(super) fn is_hook(&self) -> bool {
        matches!(self.work, Work::Hook(..))
    }

    pub(crate) fn manifest(&self) -> Option<&Arc<Manifest>> {
        match &self.work {
            Work::Apply(manifest) | Work::Hook(manifest, _) => Some(manifest),
            Work::Prune => None,
        }
    }

    /// The live hook, if this very run made it.
    pub(crate) fn started(&self) -> Option<&Arc<Live>> {
        let Work::Hook(_, run) = &self.work else { return None };
        self.live.as_ref().filter(|live| live.run.as_ref() == Some(run))
    }

    pub(crate) fn target(&self) -> Option<Target> {
        Some(Target { key: self.key.clone(), version: self.version.clone(), live: self.live.clone()? })
    }

    pub(crate) fn write(&self) -> Option<Write> {
        let run = if let Work::Hook(_, run) = &self.work { Some(run.clone()) } else { None };
        Some(Write { manifest: self.manifest()?.clone(), options: self.options, live: self.live.clone(), run })
    }

    /// Whether the live object is known to be what the manifest says.
    pub(super) fn is_in_sync(&self) -> bool {
        matches!(self.work, Work::Apply(_))
            && self.live.as_ref().is_some_and(|live| live.verdict == Verdict::Same && !live.terminating)
    }
}

/// For the objects that have none of their own.
pub(super) fn options(request: &Request) -> Options {
    let sync = request.sync;
    let options = Options::of(&sync.sync_options);
    let force = [&sync.sync_strategy.apply, &sync.sync_strategy.hook].into_iter().flatten().any(|each| each.force);
    let options = Options { force: if force { Some(true) } else { options.force }, ..options };
    // An operation written by hand often has no options, and must not undo the spec's protections.
    let spec = Options::of(&request.app.spec.sync_policy.sync_options);
    Options { prune: options.prune.or(spec.prune), ..options }
}

pub(super) fn plan(
    request: &Request,
    desired: &Desired,
    observation: &Observation,
    progress: &mut Progress,
) -> Vec<Task> {
    let sync = request.sync;
    let options = options(request);
    let selection = Selection::of(sync);
    let mut tasks = Vec::new();
    for (key, object) in observation.objects.iter().filter(|(key, _)| selection.includes(key)) {
        let (work, directives) = match (&object.manifest, &object.live) {
            (Some(manifest), _) if manifest.directives.role == Role::Resource => {
                (Work::Apply(manifest.clone()), &manifest.directives)
            }
            (None, Some(live)) if observation.is_extraneous(object) => (Work::Prune, &live.directives),
            _ => continue,
        };
        // A person may ask on the live object for it to be replaced.
        let Options { replace, force, .. } =
            object.live.as_ref().map(|live| live.directives.options).unwrap_or_default();
        tasks.push(Task {
            key: key.clone(),
            version: object.version.clone(),
            phase: HookType::Sync,
            wave: directives.wave,
            work,
            options: directives.options.or(Options { replace, force, ..Options::default() }).or(options),
            live: object.live.clone(),
        });
    }
    if sync.sync_strategy.apply.is_none() && sync.resources.is_empty() {
        for phase in SYNC_PHASES {
            let inherited = |manifest: &Manifest| request.inherited_name(manifest, phase);
            tasks.extend(hooks(phase, &request.run(), options, desired, observation, inherited));
        }
    }
    tasks.iter().for_each(|task| progress.correct_scope(task, &request.app.spec.destination.namespace));
    reverse_prunes(&mut tasks, &mut progress.prune_waves);
    hoist_providers(&mut tasks);
    tasks.retain(|task| {
        !(task.options.out_of_sync_only == Some(true) && task.is_in_sync() && progress.of(task).is_none())
    });
    tasks.sort_by_key(Task::batch);
    tasks
}

/// The hooks of one phase. `run` tells this attempt from any other, and so gives generated names.
pub(crate) fn hooks(
    phase: HookType,
    run: &str,
    options: Options,
    desired: &Desired,
    observation: &Observation,
    inherited_name: impl Fn(&Manifest) -> Option<String>,
) -> Vec<Task> {
    let stamp = format!("v1:{}", Digest::of([format!("{run} {phase:?}").as_bytes()]));
    let task = |(position, manifest): (usize, &Arc<Manifest>)| {
        let mut manifest = manifest.clone();
        if manifest.key.name.is_empty() {
            let suffix = &Digest::of([stamp.as_bytes(), &position.to_le_bytes()]).to_string()[..10];
            let prefix = &manifest.generate_name;
            let prefix = &prefix[..prefix.floor_char_boundary(NAME_LENGTH - suffix.len())];
            let name = inherited_name(&manifest).unwrap_or_else(|| format!("{prefix}{suffix}"));
            Arc::make_mut(&mut manifest).key.name = name;
        }
        Task {
            key: manifest.key.clone(),
            version: manifest.version.clone(),
            phase,
            wave: manifest.directives.wave,
            options: manifest.directives.options.or(options),
            live: observation.live(&manifest.key).cloned(),
            work: Work::Hook(manifest, stamp.clone()),
        }
    };
    desired.manifests.iter().filter(|manifest| manifest.directives.runs_at(phase)).enumerate().map(task).collect()
}

/// What came last goes first, in the same waves; `PruneLast` goes after them all.
/// `waves` keeps those of what is gone already, or the rest would move up into their places.
fn reverse_prunes(tasks: &mut [Task], waves: &mut BTreeSet<i64>) {
    let is_prune = |task: &Task| matches!(task.work, Work::Prune);
    waves.extend(tasks.iter().filter(|task| is_prune(task)).map(|task| task.wave));
    let mirror: HashMap<_, _> = waves.iter().zip(waves.iter().rev()).collect();
    let in_sync_phase = tasks.iter().filter(|task| task.phase == HookType::Sync).map(|task| task.wave);
    let last = in_sync_phase.chain(waves.last().copied()).max().unwrap_or(0);
    let place: HashMap<_, _> = waves.iter().rev().zip(1..).collect();
    for task in tasks.iter_mut().filter(|task| is_prune(task)) {
        task.wave = match task.options.prune_last {
            Some(true) => last.saturating_add(place[&task.wave]),
            _ => *mirror[&task.wave],
        };
    }
}

/// Moves a Namespace or a CRD up to the first stage that needs it.
fn hoist_providers(tasks: &mut [Task]) {
    let (mut namespaces, mut kinds) = (HashMap::new(), HashMap::new());
    for task in tasks.iter().filter(|task| task.manifest().is_some()) {
        let earlier = |stage: &mut (HookType, i64)| *stage = task.stage().min(*stage);
        namespaces.entry(task.key.namespace.clone()).and_modify(earlier).or_insert(task.stage());
        kinds.entry(task.key.group_kind()).and_modify(earlier).or_insert(task.stage());
    }
    for task in tasks {
        let needed = match &task.work {
            Work::Apply(_) if task.key.is_namespace() => namespaces.get(&task.key.name),
            Work::Apply(manifest) => manifest.defines.as_ref().and_then(|kind| kinds.get(kind)),
            _ => None,
        };
        (task.phase, task.wave) = needed.map_or(task.stage(), |needed| task.stage().min(*needed));
    }
}

/// The objects that a selective sync names. With no namespace, a name matches in all of them.
struct Selection(HashSet<ResourceKey>);

impl Selection {
    fn of(sync: &SyncOperation) -> Self {
        Self(
            sync.resources
                .iter()
                .map(|each| ResourceKey::new(&each.group, &each.kind, &each.namespace, &each.name))
                .collect(),
        )
    }

    fn includes(&self, key: &ResourceKey) -> bool {
        self.0.is_empty()
            || self.0.contains(key)
            || self.0.contains(&ResourceKey { namespace: String::new(), ..key.clone() })
    }
}
