//! Places slots on shards, grants their watches, and tells them of webhooks.
//!
//! The decisions are `argosy_sharding`'s. This crate feeds it from the control cluster and the shards, and shows what
//! it knows through the read-only API, the dashboard and metrics.

mod api;
mod applications;
mod budgets;
mod coordinator;
mod diff;
mod driver;
mod fleet;
mod grpc;
mod metrics;
pub mod overview;
mod page;
mod webhook;
pub mod why;

use std::net::SocketAddr;

use anyhow::Context;
pub use api::{NOISE_PATH, REFRESHES_PATH, SHARDS_PATH};
use argosy_coordination::Store;
use argosy_kubernetes::ControlOptions;
use argosy_kubernetes::control::watch_config;
use argosy_service::{Role, Service, ServiceOptions};
use coordinator::Coordinator;
pub use diff::DIFF_PATH;
use tokio::net::TcpListener;
use webhook::Webhooks;

#[derive(clap::Args, Clone, Debug)]
pub struct Options {
    #[command(flatten)]
    service: ServiceOptions,

    #[command(flatten)]
    control: ControlOptions,

    /// Address for the dashboard and the read-only API, which ask for no credentials
    #[arg(long, env = "ARGOSY_API_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:7422")]
    api_listen: SocketAddr,

    /// Host names under which the API answers, besides localhost and IP addresses
    #[arg(long, env = "ARGOSY_API_HOSTS", value_name = "NAME,...", value_delimiter = ',')]
    api_hosts: Vec<String>,
}

/// Runs as the leader or as a standby, until the process is told to stop.
pub async fn run(options: Options) -> anyhow::Result<()> {
    let Options { service, control, api_listen, api_hosts } = options;
    let service = Service::start(Role::Coordinator, &service).await?;
    let client = control.connect().await?;
    let listener = TcpListener::bind(api_listen).await;
    let listener = listener.with_context(|| format!("cannot listen on {api_listen} (--api-listen)"))?;
    tracing::info!(address = %listener.local_addr()?, "serving the API");

    let coordinator = Coordinator::new(service.advertised());
    metrics::register(&coordinator)?;
    let api = axum::serve(listener, api::routes(coordinator.clone(), client.clone(), service.dialer(), api_hosts));
    let (readiness, shutdown) = (service.readiness(), service.shutdown());
    let webhooks = Webhooks::new(coordinator.clone(), service.dialer());
    let coordinate = async {
        let Some(config) = watch_config(&client, &control, shutdown.clone()).await else { return };
        tokio::spawn(webhooks.clone().follow(client.clone(), config.clone(), shutdown.clone()));
        let censuses = applications::count(&client, config.clone(), coordinator.fleet.clone());
        let store = Store::new(&client, &control.namespace);
        driver::drive(&coordinator, &store, config, censuses, readiness, shutdown).await;
    };
    let main_loop = async {
        tokio::select! {
            () = coordinate => Ok(()),
            outcome = api.into_future() => outcome.context("the API's listener closed"),
        }
    };
    service.run(grpc::routes(coordinator.clone()), webhooks.routes(), main_loop).await
}
