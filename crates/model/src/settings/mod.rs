//! The settings of `argocd-cm`, `argocd-cmd-params-cm` and `argosy-cm`.

mod customizations;
mod display;
mod filter;
mod fleet;
mod healing;
pub mod params;
mod reader;
mod sets;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

pub use customizations::{Customizations, HealthScript, HealthScripts, KnownTypeField};
pub use display::Display;
use filter::ResourceFilter;
pub use fleet::{ClusterScope, DeletionBrake, WatchLimits};
pub use healing::HealBackoff;
use reader::{ARGOCD, ARGOSY, CMD_PARAMS, Pass, boolean, duration, number, unquoted, yaml};
pub use reader::{CONFIG_MAPS, ConfigMaps, SettingsReader};
use serde::Deserialize;
pub use sets::{SetPolicy, SetSettings};

use crate::glob::NameList;
use crate::scalar::{Text, comma_separated};
use crate::selector::LabelSelector;

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// How often repositories are polled. Zero means never.
    pub reconciliation_timeout: Duration,
    /// The most that is added to `reconciliation_timeout`, at random.
    pub reconciliation_jitter: Duration,
    /// The largest body of a webhook, in MiB.
    pub webhook_mib: u16,
    pub tracking: Tracking,
    pub compare_options: CompareOptions,
    pub customizations: Customizations,
    pub tools: Tools,
    pub display: Display,
    pub global_projects: Vec<GlobalProject>,
    pub impersonation: Impersonation,
    pub in_cluster_enabled: bool,
    /// Where Applications may be, besides the control namespace.
    pub application_namespaces: NameList,
    pub watch_limits: WatchLimits,
    /// How long a cluster or repository may be away before its applications turn Unknown.
    pub outage_grace: Duration,
    /// How long a wave waits after a change to a custom resource whose status cannot show that it is current.
    pub wave_delay: Duration,
    /// How long an operation may take, its retries included, before it is terminated.
    pub sync_timeout: Option<Duration>,
    pub heal_backoff: HealBackoff,
    pub deletion_brake: DeletionBrake,
    pub clusters: ClusterScope,
    pub application_sets: bool,
    pub sets: SetSettings,
    filter: ResourceFilter,
    blocking_error: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        SettingsReader::default().read(&ConfigMaps::new())
    }
}

impl Settings {
    fn read(pass: &mut Pass) -> Self {
        let mut seconds = |key| pass.value(CMD_PARAMS, key, number).map(u64::from);
        let wave_delay = seconds("controller.sync.wave.delay.seconds").unwrap_or(2);
        let sync_timeout = seconds("controller.sync.timeout.seconds").filter(|seconds| *seconds > 0);
        let outage_grace = seconds("controller.repo.error.grace.period.seconds").unwrap_or(60);
        let mut interval = |map, key, seconds| pass.value(map, key, duration).unwrap_or(Duration::from_secs(seconds));
        Self {
            reconciliation_timeout: interval(ARGOCD, "timeout.reconciliation", 120),
            reconciliation_jitter: interval(ARGOCD, "timeout.reconciliation.jitter", 60),
            outage_grace: interval(ARGOSY, "outageGrace", outage_grace),
            wave_delay: interval(ARGOSY, "waveDelay", wave_delay),
            sync_timeout: sync_timeout.map(Duration::from_secs),
            heal_backoff: HealBackoff::read(pass),
            webhook_mib: pass.value(ARGOCD, "webhook.maxPayloadSizeMB", yaml).unwrap_or(50),
            tracking: Tracking::read(pass),
            compare_options: pass.guard(ARGOCD, "resource.compareoptions", yaml).unwrap_or_default(),
            customizations: Customizations::read(pass),
            tools: Tools::read(pass),
            display: Display::read(pass),
            global_projects: pass.guard(ARGOCD, "globalProjects", yaml).unwrap_or_default(),
            impersonation: Impersonation::read(pass),
            in_cluster_enabled: pass.guard(ARGOCD, "cluster.inClusterEnabled", boolean).unwrap_or(true),
            application_namespaces: pass.value(CMD_PARAMS, "application.namespaces", name_list).unwrap_or_default(),
            watch_limits: pass.value(ARGOSY, "watchLimits", WatchLimits::parse).unwrap_or_default(),
            deletion_brake: pass.value(ARGOSY, "deletionBrake", yaml).unwrap_or_default(),
            // In doubt, write nothing where Argo CD's controllers may still be at work: not even a status.
            clusters: (pass.guard_or(ARGOSY, "clusters", ClusterScope::parse, Some(ClusterScope::Claimed)))
                .unwrap_or_default(),
            application_sets: pass.guard_or(ARGOSY, "applicationSets", boolean, Some(false)).unwrap_or(true),
            sets: SetSettings::read(pass),
            filter: ResourceFilter::read(pass),
            blocking_error: None,
        }
    }

    /// Whether a kind is to be neither read nor written on this cluster.
    pub fn is_excluded(&self, group: &str, kind: &str, server: &str) -> bool {
        self.filter.excludes(group, kind, server)
    }

    /// A setting that protects something is bad and has no earlier value. Nothing may be synced or deleted meanwhile.
    pub fn blocking_error(&self) -> Option<&str> {
        self.blocking_error.as_deref()
    }
}

fn name_list(text: &str) -> Result<NameList, String> {
    NameList::new(comma_separated(text)).map_err(|error| error.to_string())
}

/// How objects are marked as an application's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tracking {
    pub method: TrackingMethod,
    pub instance_label_key: String,
    /// Empty unless several installations share clusters.
    pub installation_id: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TrackingMethod {
    #[default]
    Annotation,
    Label,
    AnnotationAndLabel,
}

impl Tracking {
    fn read(pass: &mut Pass) -> Self {
        let method = |text: &str| match unquoted(text) {
            "annotation" => Ok(TrackingMethod::Annotation),
            "label" => Ok(TrackingMethod::Label),
            "annotation+label" => Ok(TrackingMethod::AnnotationAndLabel),
            other => Err(format!("{other:?} is not annotation, label or annotation+label")),
        };
        Self {
            method: pass.guard(ARGOCD, "application.resourceTrackingMethod", method).unwrap_or_default(),
            instance_label_key: (pass.guard(ARGOCD, "application.instanceLabelKey", label_key))
                .unwrap_or_else(|| "app.kubernetes.io/instance".to_owned()),
            installation_id: pass.text(ARGOCD, "installationID").unwrap_or_default().to_owned(),
        }
    }
}

fn label_key(text: &str) -> Result<String, String> {
    let key = text.trim();
    let is_valid = key.splitn(2, '/').all(|part| {
        !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
    });
    if is_valid { Ok(key.to_owned()) } else { Err(format!("{key:?} is not a label key")) }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(default, rename_all = "camelCase")]
pub struct CompareOptions {
    pub ignore_aggregated_roles: bool,
    pub ignore_resource_status_field: IgnoreStatus,
}

/// The kinds whose `status` in git is left out of the comparison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IgnoreStatus {
    #[default]
    All,
    Crd,
    None,
}

impl<'de> Deserialize<'de> for IgnoreStatus {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Argo CD reads any other word as `all`.
        Ok(match Text::deserialize(deserializer)?.0.as_str() {
            "crd" => Self::Crd,
            "none" | "off" | "false" => Self::None,
            _ => Self::All,
        })
    }
}

const KUSTOMIZE_VERSION_KEYS: [&str; 3] = ["kustomize.path.", "kustomize.version.", "kustomize.buildOptions."];

/// What the renderers may do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tools {
    pub kustomize_enabled: bool,
    pub helm_enabled: bool,
    pub jsonnet_enabled: bool,
    pub git_submodules: bool,
    pub kustomize_build_options: String,
    /// The paths and build options of named versions, by their whole keys.
    pub kustomize_versions: BTreeMap<String, String>,
    pub helm_values_file_schemes: Vec<String>,
}

impl Tools {
    fn read(pass: &mut Pass) -> Self {
        let mut enabled = |key| pass.guard_or(ARGOCD, key, boolean, Some(false)).unwrap_or(true);
        Self {
            kustomize_enabled: enabled("kustomize.enable"),
            helm_enabled: enabled("helm.enable"),
            jsonnet_enabled: enabled("jsonnet.enable"),
            git_submodules: pass.guard(CMD_PARAMS, "reposerver.enable.git.submodule", boolean).unwrap_or(true),
            kustomize_build_options: pass.text(ARGOCD, "kustomize.buildOptions").unwrap_or_default().trim().to_owned(),
            kustomize_versions: (pass.keys(ARGOCD))
                .filter(|key| KUSTOMIZE_VERSION_KEYS.iter().any(|prefix| key.starts_with(prefix)))
                .map(|key| (key.to_owned(), pass.text(ARGOCD, key).unwrap_or_default().to_owned()))
                .collect(),
            helm_values_file_schemes: comma_separated(
                pass.text(ARGOCD, "helm.valuesFileSchemes").unwrap_or("https,http"),
            ),
        }
    }
}

/// A project whose rules are added to every project that the selector matches.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(default, rename_all = "camelCase")]
pub struct GlobalProject {
    pub project_name: String,
    pub label_selector: LabelSelector,
}

/// Whether syncs act as a service account of the project.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Impersonation {
    #[default]
    Off,
    /// Where the project names none, Argosy acts as itself.
    Optional,
    Enforced,
}

impl Impersonation {
    fn read(pass: &mut Pass) -> Self {
        let enabled = pass.guard(ARGOCD, "application.sync.impersonation.enabled", boolean).unwrap_or(false);
        let enforced = pass.guard(ARGOCD, "application.sync.impersonation.enforced", boolean).unwrap_or(true);
        match (enabled, enforced) {
            (false, _) => Self::Off,
            (true, false) => Self::Optional,
            (true, true) => Self::Enforced,
        }
    }
}
