//! The flags of `argosy repo-server`.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use argosy_model::glob::{PatternError, matches_file_name};
use argosy_service::ServiceOptions;
use clap::builder::BoolishValueParser;

use crate::git;
use crate::plugins::{self, Plugins};
use crate::process::Limits;
use crate::renderer::Settings;
use crate::sidecars::Sidecars;

const RENDER_SECONDS: u64 = 90;
const FETCH_SECONDS: u64 = 600;
const DISK_MIB: u32 = 10_240;

// No `Debug`: the Redis URL and the key are secrets.
#[derive(clap::Args, Clone)]
pub struct Options {
    #[command(flatten)]
    pub(crate) service: ServiceOptions,

    /// Folder for mirrors and renders in progress. It may be lost at any time, but not shared [default: a temporary one]
    #[arg(long, env = "ARGOSY_DATA_DIR", value_name = "DIR")]
    pub(crate) data_dir: Option<PathBuf>,

    /// Share renders with other replicas through this Redis. Needs ARGOSY_CACHE_KEY
    #[arg(long, env = "ARGOSY_REDIS_URL", value_name = "URL", hide_env_values = true)]
    pub(crate) redis_url: Option<String>,

    /// A Sentinel's URL. May be repeated. The host in --redis-url is then the name of the master
    #[arg(long = "redis-sentinel", env = "ARGOSY_REDIS_SENTINEL", value_name = "URL", value_delimiter = ',')]
    #[arg(hide_env_values = true, requires = "redis_url")]
    pub(crate) redis_sentinels: Vec<String>,

    /// PEM certificates to trust for rediss:// URLs [default: the system's]
    #[arg(long, env = "ARGOSY_REDIS_CA", value_name = "FILE", requires = "redis_url")]
    pub(crate) redis_ca: Option<PathBuf>,

    /// Memory for cached renders
    #[arg(long, env = "ARGOSY_CACHE_MIB", value_name = "MIB", default_value_t = 128)]
    pub(crate) cache_mib: u32,

    /// Disk for git mirrors. Those that were used least recently make room
    #[arg(long, env = "ARGOSY_DISK_MIB", value_name = "MIB", default_value_t = DISK_MIB)]
    disk_mib: u32,

    /// Leave submodules empty
    #[arg(long, env = "ARGOSY_NO_SUBMODULES", value_parser = BoolishValueParser::new())]
    no_submodules: bool,

    /// How many renders run at a time [default: one more than the number of CPUs]
    #[arg(long, env = "ARGOSY_PARALLELISM", value_name = "N")]
    parallelism: Option<NonZero<u16>>,

    /// Deadline for the tools of one render
    #[arg(long, env = "ARGOSY_RENDER_TIMEOUT", value_name = "DURATION", value_parser = duration, default_value = "90s")]
    render_timeout: Duration,

    /// Deadline for one git fetch
    #[arg(long, env = "ARGOSY_FETCH_TIMEOUT", value_name = "DURATION", value_parser = duration, default_value = "10m")]
    fetch_timeout: Duration,

    /// Let applications name file:// URLs and paths on this machine as their repositories
    #[arg(long, env = "ARGOSY_ALLOW_LOCAL_REPOSITORIES", value_parser = BoolishValueParser::new())]
    allow_local_repositories: bool,

    #[command(flatten)]
    pub(crate) plugins: PluginOptions,
}

#[derive(clap::Args, Clone, Default)]
pub struct PluginOptions {
    /// Folder of config management plugins, each a file NAME/plugin.yaml
    #[arg(long, env = "ARGOSY_PLUGIN_DIR", value_name = "DIR")]
    plugin_dir: Option<PathBuf>,

    /// Variables of this process to pass on to plugins, also to those of Helm and Kustomize
    #[arg(long, env = "ARGOSY_PLUGIN_ENV", value_name = "NAME,...", value_delimiter = ',')]
    plugin_env: Vec<String>,

    /// Folder in which Argo CD's plugin sidecars make their sockets
    #[arg(long, env = "ARGOSY_PLUGIN_SOCKET_DIR", value_name = "DIR")]
    plugin_socket_dir: Option<PathBuf>,

    /// The sidecars to wait for, so that one that is starting is not taken for absent
    #[arg(long, env = "ARGOSY_PLUGIN_SIDECARS", value_name = "NAME,...", value_delimiter = ',')]
    #[arg(requires = "plugin_socket_dir")]
    plugin_sidecars: Vec<String>,

    /// Paths of the repository to keep from sidecars, such as 'docs/*'. May be repeated
    #[arg(long, env = "ARGOSY_PLUGIN_TAR_EXCLUDE", value_name = "GLOB", value_delimiter = ';', value_parser = glob)]
    plugin_tar_exclude: Vec<String>,
}

impl PluginOptions {
    pub(crate) fn apply(&self, settings: &mut Settings) -> anyhow::Result<()> {
        settings.plugins = self.plugin_dir.as_deref().map(plugins::load).transpose()?.unwrap_or_default();
        settings.plugin_variables.clone_from(&self.plugin_env);
        if let Some(folder) = &self.plugin_socket_dir {
            settings.sidecars = Sidecars::new(folder, &self.plugin_sidecars, &self.plugin_tar_exclude)
                .with_context(|| format!("cannot read {} (--plugin-socket-dir)", folder.display()))?;
        }
        Ok(())
    }
}

fn glob(text: &str) -> Result<String, PatternError> {
    matches_file_name(text, "").map(|_| text.to_owned())
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = text.parse::<jiff::SignedDuration>().ok().and_then(|duration| duration.try_into().ok());
    let sensible = Duration::from_millis(1)..=Duration::from_secs(24 * 3600);
    parsed.filter(|duration| sensible.contains(duration)).ok_or("expected a duration such as 90s or 5m, at most 24h")
}

impl Options {
    pub(crate) fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        settings.git.timeout = self.fetch_timeout;
        settings.git.disk_bytes = u64::from(self.disk_mib) << 20;
        settings.git.submodules = !self.no_submodules;
        settings.git.local_repositories = self.allow_local_repositories;
        settings.limits.time = self.render_timeout;
        settings.parallelism = self.parallelism.map_or(settings.parallelism, |given| given.get().into());
        settings
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            git: git::Settings {
                timeout: Duration::from_secs(FETCH_SECONDS),
                disk_bytes: u64::from(DISK_MIB) << 20,
                submodules: true,
                local_repositories: false,
                ambient_credentials: false,
            },
            limits: Limits { time: Duration::from_secs(RENDER_SECONDS), output_bytes: argosy_model::yaml::MAX_SIZE },
            parallelism: std::thread::available_parallelism().map_or(1, NonZero::get) + 1,
            plugins: Plugins::new(),
            sidecars: Sidecars::default(),
            plugin_variables: Vec::new(),
        }
    }
}
