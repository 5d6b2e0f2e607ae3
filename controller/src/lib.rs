//! A shard: compares applications with their clusters and syncs them.
//!
//! `roster` starts a task in `app` for each application that `membership` gives to this shard. That task gets its
//! manifests from `sources` and its live state from `cluster`, and leaves every decision to `argosy_engine`.

mod allowance;
mod app;
mod budget;
mod cluster;
mod events;
pub mod hand_back;
mod inbox;
mod inspection;
mod journal;
mod membership;
mod metrics;
mod one_shot;
mod pen;
pub mod preflight;
pub mod preview;
mod projects;
mod queue;
mod roster;
mod sets;
mod shard;
mod sources;
mod trouble;

use std::path::PathBuf;

use anyhow::Context;
use argosy_engine::health::Library;
use argosy_kubernetes::ControlOptions;
use argosy_kubernetes::control::watch_config;
use argosy_service::{Readiness, Role, Service, ServiceOptions};
use budget::Budget;
use inspection::{Inspection, Redis};
use membership::Membership;
pub use one_shot::{OneShot, OneShotOptions, Progress};
use secrecy::{ExposeSecret, SecretString};
pub use sets::{Git, generate_once};
use shard::Shard;
use sources::Sources;
use tokio_util::task::AbortOnDropHandle;

#[derive(clap::Args, Clone, Debug)]
pub struct Options {
    #[command(flatten)]
    service: ServiceOptions,

    #[command(flatten)]
    control: ControlOptions,

    /// This shard's name, such as its Pod's. One that restarts under the same name gets its applications back
    #[arg(long, env = "ARGOSY_SHARD_ID", value_name = "NAME")]
    shard_id: String,

    /// A repo-server. May be repeated; a name with several addresses is several replicas
    #[arg(long = "repo-server", env = "ARGOSY_REPO_SERVER", value_name = "HOST:PORT", value_delimiter = ',')]
    #[arg(default_value = "127.0.0.1:7410")]
    repo_servers: Vec<String>,

    /// A folder of Lua health scripts, laid out as Argo CD's resource_customizations
    #[arg(long, env = "ARGOSY_HEALTH_DIR", value_name = "DIR")]
    health_dir: Option<PathBuf>,

    /// Argo CD's Redis, through which its web UI and CLI get resource trees, diffs and cluster information
    #[arg(long, env = "ARGOSY_ARGOCD_REDIS_URL", value_name = "URL", hide_env_values = true)]
    argocd_redis_url: Option<SecretString>,

    #[command(flatten)]
    metrics: metrics::Choice,
}

/// Runs until the process is told to stop, and then hands its applications over.
pub async fn run(options: Options) -> anyhow::Result<()> {
    let Options { service, control, shard_id, repo_servers, health_dir, argocd_redis_url, metrics } = options;
    metrics.register()?;
    let health_library = health_dir.as_deref().map(Library::load).transpose().context("--health-dir")?;
    let redis = argocd_redis_url
        .filter(|url| !url.expose_secret().is_empty())
        .map(|url| Redis::new(url.expose_secret()))
        .transpose()
        .context("--argocd-redis-url")?;
    let service = Service::start(Role::Controller, &service).await?;
    let (dialer, address) = (service.dialer(), service.advertised().to_owned());
    for repo_server in &repo_servers {
        dialer.channel(repo_server).context("--repo-server")?;
    }
    let client = control.connect().await?;
    let (readiness, shutdown) = (service.readiness(), service.shutdown());
    let inspection = Inspection::new(redis);
    let main_loop = async {
        let Some(config) = watch_config(&client, &control, shutdown.clone()).await else { return Ok(()) };
        let membership = Membership::join(&client, &control.namespace, &shard_id, &address);
        let budget = Budget::start(&membership, dialer.clone());
        let sources = Sources::new(repo_servers, dialer.clone(), config.clone(), shutdown.clone());
        sources.listen(&membership, dialer);
        let shard =
            Shard::new(client.clone(), config, membership.clone(), budget, sources, inspection.clone(), health_library);
        let leave = async {
            shutdown.cancelled().await;
            membership.leave().await;
        };
        // A task, since each event of every Application would otherwise have to wake the main thread too.
        let roster = AbortOnDropHandle::new(tokio::spawn(roster::keep(shard.clone())));
        tokio::select! {
            () = sets::keep(shard.clone()) => {}
            () = inspection::keep(shard) => {}
            _ = roster => {}
            () = report_readiness(&membership, &readiness) => {}
            () = leave => {}
        }
        Ok(())
    };
    service.run(inspection.routes(), axum::Router::new(), main_loop).await
}

async fn report_readiness(membership: &Membership, readiness: &Readiness) {
    let mut is_member = membership.is_member();
    loop {
        readiness.set(*is_member.borrow_and_update());
        if is_member.changed().await.is_err() {
            return;
        }
    }
}
