//! An application's rendered manifests, placed in its destination.

mod manifest;
mod normalize;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use argosy_model::application::Spec;
use argosy_model::cluster::Cluster;
use argosy_model::operation::HookType;
use argosy_model::resource::{GroupKind, ResourceKey, split_api_version};
use argosy_model::settings::Settings;
use bytes::Bytes;
pub use manifest::Manifest;
use manifest::{Rendered, Setting};
pub(crate) use normalize::{LAST_APPLIED, fold_string_data, normalize, tidy};
use serde_json::Value;

use crate::diff::{IgnoreRules, Ignored};
use crate::digest::Digest;
use crate::directives::{Directives, misspelt};
use crate::fields::text;
use crate::options::Options;
use crate::problem::{Problem, ProblemKind, some_of};

/// Everything that decides what a rendered manifest becomes.
pub struct Placement<'a> {
    pub instance: &'a str,
    pub spec: &'a Spec,
    pub settings: &'a Settings,
    pub cluster: &'a Cluster,
    /// `None` for a kind that the cluster does not serve.
    pub is_namespaced: &'a dyn Fn(&GroupKind) -> Option<bool>,
    pub permits: &'a dyn Fn(&ResourceKey) -> Result<(), String>,
}

#[derive(Debug, Default)]
pub struct Desired {
    pub manifests: Vec<Arc<Manifest>>,
    pub warnings: Vec<Problem>,
    /// Of the manifests alone: a commit that leaves it as it was has not changed the application.
    pub digest: Digest,
}

impl Desired {
    pub fn place<'a>(rendered: impl IntoIterator<Item = &'a Bytes>, placement: &Placement) -> Result<Self, Problem> {
        let invalid = |message| ProblemKind::InvalidSpecError.because(message);
        let unreadable = |message| ProblemKind::ComparisonError.because(message);
        let rules = IgnoreRules::new(placement.spec, placement.settings).map_err(invalid)?;
        let mut reader = Reader::new(placement);
        let read: Vec<_> =
            rendered.into_iter().map(|json| reader.read(json)).collect::<Result<_, _>>().map_err(unreadable)?;
        let digest = Digest::of(read.iter().map(|manifest| manifest.digest.as_bytes()));

        let (mut placed, mut warnings) = (BTreeMap::new(), Vec::new());
        for (position, mut manifest) in read.into_iter().enumerate() {
            if placement.settings.is_excluded(&manifest.key.group, &manifest.key.kind, &placement.cluster.server) {
                let message = format!("{} is excluded in the settings", manifest.key);
                warnings.push(ProblemKind::ExcludedResourceWarning.because(message));
                continue;
            }
            reader.choose_namespace(&mut manifest.key)?;
            manifest.forbidden = (placement.permits)(&manifest.key).err();
            manifest.ignored = rules.select(&manifest.key, placement.settings);
            let known_types = format!("{:?}", manifest.ignored.known_types);
            let shared = [reader.setting_digest.as_bytes(), rules.digest.as_bytes()];
            let own = [manifest.digest.as_bytes(), manifest.key.namespace.as_bytes(), known_types.as_bytes()];
            manifest.digest = Digest::of(shared.into_iter().chain(own));
            // Hooks with generated names never repeat one another.
            let identity = (manifest.key.clone(), manifest.key.name.is_empty().then_some(position));
            let count = placed.remove(&identity).map_or(1, |(count, _)| count + 1);
            placed.insert(identity, (count, manifest));
        }

        warnings.extend(placed.values().filter(|(count, _)| *count > 1).map(|(count, manifest)| {
            let message = format!("{} appears {count} times among the manifests; the last one counts", manifest.key);
            ProblemKind::RepeatedResourceWarning.because(message)
        }));
        if !reader.unknown_options.is_empty() {
            let message = format!("Unknown sync options have no effect: {}", some_of(&reader.unknown_options, ", "));
            warnings.push(ProblemKind::UnknownOptionWarning.because(message));
        }
        Ok(Self { manifests: placed.into_values().map(|(_, manifest)| Arc::new(manifest)).collect(), warnings, digest })
    }

    pub fn has_hook(&self, when: HookType) -> bool {
        self.manifests.iter().any(|manifest| manifest.directives.runs_at(when))
    }
}

/// Reads each manifest once, and gathers what the others need to know of it.
struct Reader<'a> {
    placement: &'a Placement<'a>,
    setting: Arc<Setting>,
    setting_digest: Digest,
    /// Whether each kind that these manifests define is namespaced.
    defined: HashMap<GroupKind, bool>,
    unknown_options: BTreeSet<String>,
}

impl<'a> Reader<'a> {
    fn new(placement: &'a Placement<'a>) -> Self {
        let options = &placement.spec.sync_policy.sync_options;
        let setting = Setting {
            instance: placement.instance.to_owned(),
            namespace: placement.spec.destination.namespace.clone(),
            tracking: placement.settings.tracking.clone(),
            options: Options::of(options),
        };
        Self {
            placement,
            setting_digest: Digest::of([format!("{setting:?}").as_bytes()]),
            setting: Arc::new(setting),
            defined: HashMap::new(),
            unknown_options: options.iter().filter(|word| !Options::is_known(word)).cloned().collect(),
        }
    }

    fn read(&mut self, json: &Bytes) -> Result<Manifest, String> {
        let object: Value = serde_json::from_slice(json).map_err(|_| "A manifest is not valid JSON".to_owned())?;
        let metadata = &object["metadata"];
        let (group, version) = split_api_version(text(&object["apiVersion"]));
        let key = ResourceKey::new(group, text(&object["kind"]), text(&metadata["namespace"]), text(&metadata["name"]));
        let directives = Directives::of(&object);
        let generate_name = text(&metadata["generateName"]);
        if key.kind.is_empty() || version.is_empty() {
            return Err(format!("The manifest named {:?} needs both apiVersion and kind", key.name));
        }
        if key.name.is_empty() && (generate_name.is_empty() || directives.hook().is_none()) {
            let kind = key.group_kind();
            return Err(format!("A {kind} has no metadata.name as text; only hooks may use generateName instead"));
        }
        if key.is_secret() {
            normalize::check_secret(&object).map_err(|cause| format!("{key}: {cause}"))?;
        }
        let spec = &object["spec"];
        let defines = key.is_crd().then(|| GroupKind::new(text(&spec["group"]), text(&spec["names"]["kind"])));
        self.defined.extend(defines.clone().map(|kind| (kind, spec["scope"] != "Cluster")));
        self.unknown_options.extend(misspelt(&metadata["annotations"]).map(|word| format!("{word} on {key}")));
        Ok(Manifest {
            key,
            version: version.to_owned(),
            digest: Digest::of([&json[..]]),
            forbidden: None,
            generate_name: generate_name.to_owned(),
            defines,
            directives,
            ignored: Ignored::default(),
            setting: self.setting.clone(),
            json: Rendered(json.clone()),
        })
    }

    fn choose_namespace(&self, key: &mut ResourceKey) -> Result<(), Problem> {
        let kind = key.group_kind();
        let namespaced = (self.placement.is_namespaced)(&kind).or_else(|| self.defined.get(&kind).copied());
        if namespaced == Some(false) {
            key.namespace.clear();
        } else if key.namespace.is_empty() {
            key.namespace.clone_from(&self.setting.namespace);
        }
        if namespaced == Some(true) && key.namespace.is_empty() {
            let message = format!("{key} has no namespace, and spec.destination.namespace gives none");
            return Err(ProblemKind::InvalidSpecError.because(message));
        }
        if !reaches(self.placement.cluster, &key.namespace) {
            let setting = if key.namespace.is_empty() { "clusterResources" } else { "namespaces" };
            let message = format!("{key} is outside what `{setting}` in the cluster's Secret allows");
            return Err(ProblemKind::ComparisonError.because(message));
        }
        Ok(())
    }
}

/// Whether the cluster's Secret allows objects in this namespace, or cluster-scoped ones if it is empty.
pub fn reaches(cluster: &Cluster, namespace: &str) -> bool {
    cluster.namespaces.is_empty()
        || if namespace.is_empty() {
            cluster.cluster_resources
        } else {
            cluster.namespaces.iter().any(|each| each == namespace)
        }
}
