//! Resolves revisions and renders manifests.
//!
//! `git` or `download` turns a revision into a snapshot of a `tree`. `plan` turns that and a source into a `recipe`,
//! once the `supplier` has fetched what else it needs. The recipe's key is looked up in the `cache`. On a miss, the
//! `workshop` carries it out. `renderer` ties these together.

mod browse;
mod browser;
mod cache;
mod download;
mod failure;
mod footprint;
mod git;
mod jsonnet;
mod manifests;
mod masking;
mod memo;
mod metrics;
mod options;
mod plan;
mod plugins;
mod process;
mod recipe;
mod renderer;
mod server;
mod sidecars;
mod standalone;
mod supplier;
#[cfg(test)]
mod tests;
mod tree;
mod turns;
mod workshop;

use std::fs::File;
use std::path::Path;

use anyhow::Context;
use argosy_model::versions;
use argosy_proto::repo::repo_server_server::{RepoServer, RepoServerServer};
use argosy_service::{Role, Service};
use tonic::service::Routes;

pub use crate::browser::Browser;
use crate::cache::{Cache, Endpoint, SharedCache};
pub use crate::jsonnet::evaluate_jsonnet;
pub use crate::options::{Options, PluginOptions};
use crate::renderer::{Renderer, Settings};
pub use crate::standalone::Standalone;

/// An Application holds at most 1.5 MB, and the list of a cluster's APIs can be as long.
const REQUEST_BYTES: usize = 16 << 20;
const EMBEDDED_CACHE_BYTES: u64 = 128 << 20;

/// Serves until the process is told to stop.
pub async fn run(options: Options) -> anyhow::Result<()> {
    let service = Service::start(Role::RepoServer, &options.service).await?;
    let shared = options.redis_url.as_deref().map(|url| connect_redis(url, &options)).transpose()?;
    let cache = Cache::new(u64::from(options.cache_mib) << 20, shared);
    let temporary;
    let folder = match &options.data_dir {
        Some(folder) => folder,
        None => {
            temporary = tempfile::tempdir().context("cannot make a temporary folder; give --data-dir")?;
            temporary.path()
        }
    };
    let unusable = || format!("cannot use {} (--data-dir)", folder.display());
    let _lock = lock(folder).with_context(unusable)?;
    let mut settings = options.settings();
    options.plugins.apply(&mut settings)?;
    let renderer = Renderer::new(folder, settings, cache).with_context(unusable)?;

    let routes = Routes::new(RepoServerServer::new(renderer).max_decoding_message_size(REQUEST_BYTES));
    let shutdown = service.shutdown();
    service.readiness().set(true);
    let until_stopped = async {
        shutdown.cancelled().await;
        Ok(())
    };
    service.run(routes, axum::Router::new(), until_stopped).await
}

/// A repo-server with the service's defaults, for a command to call in its own process. `folder` must be its alone.
pub fn embedded(folder: &Path, plugins: &PluginOptions) -> anyhow::Result<impl RepoServer + use<>> {
    let mut settings = Settings::default();
    plugins.apply(&mut settings)?;
    Ok(Renderer::new(folder, settings, Cache::new(EMBEDDED_CACHE_BYTES, None))?)
}

fn connect_redis(url: &str, options: &Options) -> anyhow::Result<SharedCache> {
    // It has no flag, since other users can read a command line.
    let secret = std::env::var("ARGOSY_CACHE_KEY").ok();
    let authorities = options.redis_ca.as_ref().map(std::fs::read).transpose().context("cannot read --redis-ca")?;
    let endpoint = Endpoint::new(url, &options.redis_sentinels, authorities)?;
    SharedCache::connect(
        endpoint,
        &secret.context("--redis-url needs ARGOSY_CACHE_KEY, the secret that protects entries")?,
    )
}

fn lock(folder: &Path) -> anyhow::Result<File> {
    std::fs::create_dir_all(folder)?;
    let file = File::create(folder.join("lock"))?;
    file.try_lock().context("another repo-server is using it")?;
    Ok(file)
}
