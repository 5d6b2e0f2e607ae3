//! The `applicationsetcontroller.*` keys of `argocd-cmd-params-cm`.

use std::time::Duration;

use serde::Deserialize;

use super::name_list;
use super::reader::{CMD_PARAMS, Pass, boolean, duration, unquoted, yaml};
use crate::glob::NameList;
use crate::scalar::comma_separated;

#[derive(Clone, Debug, PartialEq)]
pub struct SetSettings {
    /// Where ApplicationSets may be, besides the control namespace.
    pub namespaces: NameList,
    policy: Option<SetPolicy>,
    policy_override: bool,
    pub dry_run: bool,
    pub progressive_syncs: bool,
    pub preserved_annotations: Vec<String>,
    pub preserved_labels: Vec<String>,
    /// The most entries in a list of a set's status. Zero sets no limit.
    pub most_in_status: usize,
    /// The default interval of the git and cluster decision generators.
    pub requeue_after: Duration,
    pub new_file_globbing: bool,
    pub hidden_directories: bool,
    pub git_submodules: bool,
    pub scm_providers: bool,
    pub allowed_scm_providers: Vec<String>,
    pub scm_root_ca_path: String,
    pub strict_token_refs: bool,
}

/// What a set may do to its Applications, besides creating them.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum SetPolicy {
    CreateOnly,
    CreateUpdate,
    CreateDelete,
    #[default]
    Sync,
}

impl SetPolicy {
    pub fn may_update(self) -> bool {
        matches!(self, Self::CreateUpdate | Self::Sync)
    }

    pub fn may_delete(self) -> bool {
        matches!(self, Self::CreateDelete | Self::Sync)
    }
}

impl SetSettings {
    pub(super) fn read(pass: &mut Pass) -> Self {
        let key = |name: &str| format!("applicationsetcontroller.{name}");
        let text = |name| unquoted(pass.text(CMD_PARAMS, &key(name)).unwrap_or_default());
        let [annotations, labels, allowed, root_ca] =
            ["global.preserved.annotations", "global.preserved.labels", "allowed.scm.providers", "scm.root.ca.path"]
                .map(text);
        let mut flag = |name, default| pass.guard(CMD_PARAMS, &key(name), boolean).unwrap_or(default);
        Self {
            policy_override: flag("enable.policy.override", false),
            dry_run: flag("dryrun", false),
            progressive_syncs: flag("enable.progressive.syncs", true),
            new_file_globbing: flag("enable.new.git.file.globbing", false),
            git_submodules: flag("enable.git.submodule", true),
            scm_providers: flag("enable.scm.providers", true),
            strict_token_refs: flag("enable.tokenref.strict.mode", false),
            hidden_directories: pass.guard(CMD_PARAMS, "reposerver.include.hidden.directories", boolean) == Some(true),
            policy: pass.guard(CMD_PARAMS, &key("policy"), yaml),
            namespaces: pass.value(CMD_PARAMS, &key("namespaces"), name_list).unwrap_or_default(),
            most_in_status: pass.value(CMD_PARAMS, &key("status.max.resources.count"), yaml).unwrap_or(5000),
            requeue_after: pass.value(CMD_PARAMS, &key("requeue.after"), duration).unwrap_or(Duration::from_secs(180)),
            preserved_annotations: comma_separated(annotations),
            preserved_labels: comma_separated(labels),
            allowed_scm_providers: comma_separated(allowed),
            scm_root_ca_path: root_ca.to_owned(),
        }
    }

    /// The policy for a set that asks for `wanted`. A global one wins, unless it may be overridden.
    pub fn policy(&self, wanted: Option<SetPolicy>) -> SetPolicy {
        if self.policy_override { wanted.or(self.policy) } else { self.policy.or(wanted) }.unwrap_or_default()
    }
}
