//! The options of Argo CD's controllers and repo-server that change behaviour, and what Argosy makes of each.
//!
//! One that is not listed only tunes Argo CD's own processes, or has no effect on what is deployed.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Component {
    ApplicationController,
    ApplicationSetController,
    RepoServer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    /// Argosy reads the key, so a flag or variable on Argo CD's workload must be copied there.
    Read,
    /// Argosy does not read it. This says what to do instead.
    Otherwise(&'static str),
}

/// A name is empty where the option has no such form.
#[derive(Clone, Copy, Debug)]
pub struct Param {
    pub component: Component,
    /// Of `argocd-cmd-params-cm`, or of `argocd-cm` if it starts with `timeout.`.
    pub key: &'static str,
    /// With no dashes in front.
    pub flag: &'static str,
    pub variable: &'static str,
    /// The value at which there is nothing to do.
    pub default: &'static str,
    pub support: Support,
}

use Support::{Otherwise, Read};

const FIXED_LIMIT: Support = Otherwise("Argosy's size limits are fixed; compare yours with those in its manual");
const NO_HYDRATOR: Support = Otherwise("Argosy has no hydrator; leave the clusters of such applications to Argo CD");
const SCM_PROXY: Support = Otherwise("set HTTPS_PROXY and NO_PROXY on Argosy's shards");
const NO_SUCH_METRIC: Support = Otherwise("Argosy does not export this metric; change the queries that use it");

/// Key, flag, variable, default.
type Row = ([&'static str; 4], Support);

#[rustfmt::skip]
const APPLICATION_CONTROLLER: &[Row] = &[
    (["application.namespaces", "application-namespaces", "ARGOCD_APPLICATION_NAMESPACES", ""], Read),
    (["timeout.reconciliation", "app-resync", "ARGOCD_RECONCILIATION_TIMEOUT", "120s"], Read),
    (["timeout.reconciliation.jitter", "app-resync-jitter", "ARGOCD_RECONCILIATION_JITTER", "60s"], Read),
    (["controller.sync.timeout.seconds", "sync-timeout", "ARGOCD_APPLICATION_CONTROLLER_SYNC_TIMEOUT", "0"], Read),
    (["controller.sync.wave.delay.seconds", "", "ARGOCD_SYNC_WAVE_DELAY", "2"], Read),
    (["controller.repo.error.grace.period.seconds", "repo-error-grace-period-seconds", "ARGOCD_REPO_ERROR_GRACE_PERIOD_SECONDS", "180"], Read),
    (["controller.self.heal.timeout.seconds", "self-heal-timeout-seconds", "ARGOCD_APPLICATION_CONTROLLER_SELF_HEAL_TIMEOUT_SECONDS", "0"], Read),
    (["controller.self.heal.backoff.timeout.seconds", "self-heal-backoff-timeout-seconds", "ARGOCD_APPLICATION_CONTROLLER_SELF_HEAL_BACKOFF_TIMEOUT_SECONDS", "2"], Read),
    (["controller.self.heal.backoff.factor", "self-heal-backoff-factor", "ARGOCD_APPLICATION_CONTROLLER_SELF_HEAL_BACKOFF_FACTOR", "3"], Read),
    (["controller.self.heal.backoff.cap.seconds", "self-heal-backoff-cap-seconds", "ARGOCD_APPLICATION_CONTROLLER_SELF_HEAL_BACKOFF_CAP_SECONDS", "300"], Read),
    (["timeout.hard.reconciliation", "app-hard-resync", "ARGOCD_HARD_RECONCILIATION_TIMEOUT", "0s"],
        Otherwise("Argosy renders again only when an input changes; schedule `argosy refresh --hard` for sources that read anything else")),
    (["hydrator.enabled", "hydrator-enabled", "ARGOCD_HYDRATOR_ENABLED", "false"], NO_HYDRATOR),
    (["redis.compression", "redis-compress", "REDIS_COMPRESSION", "gzip"], Read),
    (["redis.db", "redisdb", "REDISDB", "0"], Otherwise("end --argocd-redis-url with a slash and this number")),
    (["otlp.address", "otlp-address", "ARGOCD_APPLICATION_CONTROLLER_OTLP_ADDRESS", ""],
        Otherwise("set OTEL_EXPORTER_OTLP_ENDPOINT on Argosy's services")),
    (["", "metrics-application-labels", "", ""], Otherwise("give Argosy's shards the same flag")),
    (["", "metrics-application-conditions", "", ""], Otherwise("give Argosy's shards the same flag")),
    (["", "metrics-cluster-labels", "", ""], NO_SUCH_METRIC),
    (["", "enable-k8s-event", "ARGOCD_ENABLE_K8S_EVENT", "all"],
        Otherwise("Argosy records few Events and has no switch for them; filter by the source component argosy")),
];

#[rustfmt::skip]
const SET_CONTROLLER: &[Row] = &[
    (["applicationsetcontroller.policy", "policy", "ARGOCD_APPLICATIONSET_CONTROLLER_POLICY", ""], Read),
    (["applicationsetcontroller.enable.policy.override", "enable-policy-override", "ARGOCD_APPLICATIONSET_CONTROLLER_ENABLE_POLICY_OVERRIDE", "false"], Read),
    (["applicationsetcontroller.dryrun", "dry-run", "ARGOCD_APPLICATIONSET_CONTROLLER_DRY_RUN", "false"], Read),
    (["applicationsetcontroller.namespaces", "applicationset-namespaces", "ARGOCD_APPLICATIONSET_CONTROLLER_NAMESPACES", ""], Read),
    (["applicationsetcontroller.enable.progressive.syncs", "enable-progressive-syncs", "ARGOCD_APPLICATIONSET_CONTROLLER_ENABLE_PROGRESSIVE_SYNCS", "true"], Read),
    (["applicationsetcontroller.enable.new.git.file.globbing", "enable-new-git-file-globbing", "ARGOCD_APPLICATIONSET_CONTROLLER_ENABLE_NEW_GIT_FILE_GLOBBING", "false"], Read),
    (["applicationsetcontroller.enable.git.submodule", "", "ARGOCD_GIT_MODULES_ENABLED", "true"], Read),
    (["applicationsetcontroller.enable.scm.providers", "enable-scm-providers", "ARGOCD_APPLICATIONSET_CONTROLLER_ENABLE_SCM_PROVIDERS", "true"], Read),
    (["applicationsetcontroller.allowed.scm.providers", "allowed-scm-providers", "ARGOCD_APPLICATIONSET_CONTROLLER_ALLOWED_SCM_PROVIDERS", ""], Read),
    (["applicationsetcontroller.scm.root.ca.path", "scm-root-ca-path", "ARGOCD_APPLICATIONSET_CONTROLLER_SCM_ROOT_CA_PATH", ""], Read),
    (["applicationsetcontroller.enable.tokenref.strict.mode", "token-ref-strict-mode", "ARGOCD_APPLICATIONSET_CONTROLLER_TOKENREF_STRICT_MODE", "false"], Read),
    (["applicationsetcontroller.global.preserved.annotations", "preserved-annotations", "ARGOCD_APPLICATIONSET_CONTROLLER_GLOBAL_PRESERVED_ANNOTATIONS", ""], Read),
    (["applicationsetcontroller.global.preserved.labels", "preserved-labels", "ARGOCD_APPLICATIONSET_CONTROLLER_GLOBAL_PRESERVED_LABELS", ""], Read),
    (["applicationsetcontroller.requeue.after", "", "ARGOCD_APPLICATIONSET_CONTROLLER_REQUEUE_AFTER", "3m"], Read),
    (["applicationsetcontroller.status.max.resources.count", "max-resources-status-count", "ARGOCD_APPLICATIONSET_CONTROLLER_MAX_RESOURCES_STATUS_COUNT", "5000"], Read),
    (["applicationsetcontroller.enable.github.api.metrics", "enable-github-api-metrics", "ARGOCD_APPLICATIONSET_CONTROLLER_ENABLE_GITHUB_API_METRICS", "false"], NO_SUCH_METRIC),
    (["", "metrics-applicationset-labels", "", ""], NO_SUCH_METRIC),
    (["", "scm-proxy-url", "ARGOCD_APPLICATIONSET_CONTROLLER_SCM_PROXY_URL", ""], SCM_PROXY),
    (["", "scm-no-proxy", "ARGOCD_APPLICATIONSET_CONTROLLER_SCM_NO_PROXY", ""], SCM_PROXY),
];

#[rustfmt::skip]
const REPO_SERVER: &[Row] = &[
    (["reposerver.enable.git.submodule", "", "ARGOCD_GIT_MODULES_ENABLED", "true"], Read),
    (["reposerver.include.hidden.directories", "include-hidden-directories", "ARGOCD_REPO_SERVER_INCLUDE_HIDDEN_DIRECTORIES", "false"], Read),
    (["reposerver.allow.oob.symlinks", "allow-oob-symlinks", "ARGOCD_REPO_SERVER_ALLOW_OUT_OF_BOUNDS_SYMLINKS", "false"],
        Otherwise("Argosy follows no symlink out of a repository; commit the files that renders need")),
    (["reposerver.plugin.tar.exclusions", "plugin-tar-exclude", "ARGOCD_REPO_SERVER_PLUGIN_TAR_EXCLUSIONS", ""],
        Otherwise("give Argosy's repo-servers --plugin-tar-exclude")),
    (["reposerver.plugin.use.manifest.generate.paths", "plugin-use-manifest-generate-paths", "ARGOCD_REPO_SERVER_PLUGIN_USE_MANIFEST_GENERATE_PATHS", "false"],
        Otherwise("Argosy sends a plugin the whole repository; leave large folders out with --plugin-tar-exclude")),
    (["reposerver.max.combined.directory.manifests.size", "max-combined-directory-manifests-size", "ARGOCD_REPO_SERVER_MAX_COMBINED_DIRECTORY_MANIFESTS_SIZE", "10M"], FIXED_LIMIT),
    (["reposerver.helm.manifest.max.extracted.size", "helm-manifest-max-extracted-size", "ARGOCD_REPO_SERVER_HELM_MANIFEST_MAX_EXTRACTED_SIZE", "1G"], FIXED_LIMIT),
    (["reposerver.disable.helm.manifest.max.extracted.size", "disable-helm-manifest-max-extracted-size", "ARGOCD_REPO_SERVER_DISABLE_HELM_MANIFEST_MAX_EXTRACTED_SIZE", "false"], FIXED_LIMIT),
    (["reposerver.oci.manifest.max.extracted.size", "oci-manifest-max-extracted-size", "ARGOCD_REPO_SERVER_OCI_MANIFEST_MAX_EXTRACTED_SIZE", "1G"], FIXED_LIMIT),
    (["reposerver.disable.oci.manifest.max.extracted.size", "disable-oci-manifest-max-extracted-size", "ARGOCD_REPO_SERVER_DISABLE_OCI_MANIFEST_MAX_EXTRACTED_SIZE", "false"], FIXED_LIMIT),
    (["reposerver.oci.layer.media.types", "oci-layer-media-types", "ARGOCD_REPO_SERVER_OCI_LAYER_MEDIA_TYPES", ""],
        Otherwise("Argosy reads only layers of Argo CD's default media types; publish your artifacts with one of them")),
    (["reposerver.helm.user.agent", "", "ARGOCD_HELM_USER_AGENT", ""],
        Otherwise("Argosy names itself; have your chart repositories admit the user agent argosy")),
    (["", "", "ARGOCD_EXEC_TIMEOUT", "90s"], Otherwise("give Argosy's repo-servers --render-timeout")),
];

pub fn all() -> impl Iterator<Item = Param> {
    let tables = [
        (Component::ApplicationController, APPLICATION_CONTROLLER),
        (Component::ApplicationSetController, SET_CONTROLLER),
        (Component::RepoServer, REPO_SERVER),
    ];
    tables.into_iter().flat_map(|(component, rows)| {
        rows.iter().map(move |&([key, flag, variable, default], support)| Param {
            component,
            key,
            flag,
            variable,
            default,
            support,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::reader::{ARGOCD, CMD_PARAMS};
    use crate::settings::{Settings, SettingsReader};

    #[test]
    fn a_key_changes_the_settings_exactly_if_it_is_said_to_be_read() {
        for param in all().filter(|param| !param.key.is_empty()) {
            let map = if param.key.starts_with("timeout.") { ARGOCD } else { CMD_PARAMS };
            let has_effect = ["true", "false", "7", "7s", "create-only", "none"].into_iter().any(|value| {
                let mut reader = SettingsReader::default();
                let settings = reader.read(&[(map.to_owned(), [(param.key.into(), value.into())].into())].into());
                reader.problems().is_empty() && settings != Settings::default()
            });
            assert_eq!(has_effect, param.support == Read, "{}", param.key);
        }
    }
}
