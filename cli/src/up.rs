//! `argosy up`: a whole fleet on one machine, as child processes on loopback.

mod child;

use std::{
    ffi::OsString,
    net::{SocketAddr, TcpListener, UdpSocket},
    path::Path,
};

use anyhow::Context;
use argosy_kubernetes::ControlOptions;
use argosy_service::{LogOptions, shutdown_on_signal};
use clap::ValueEnum;
use futures::future::{join_all, try_join_all};

use self::child::Child;
pub(crate) use self::child::stop_with_parent;
use crate::{
    api::{LOCAL_ADDRESS, LOCAL_ADDRESS_VARIABLE},
    applications::Applications,
};

/// The shards get it in their environment, where other users cannot read its password.
const ARGOCD_REDIS_URL: &str = "ARGOSY_ARGOCD_REDIS_URL";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Number of controller shards
    #[arg(long, env = "ARGOSY_SHARDS", value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=64))]
    shards: u8,

    /// Address for the read-only API and the dashboard [default: 127.0.0.1:7422, or a free port if that is taken]
    #[arg(long, env = LOCAL_ADDRESS_VARIABLE, value_name = "ADDR")]
    api_listen: Option<SocketAddr>,

    /// Argo CD's Redis, through which its web UI and CLI get resource trees, diffs and cluster information
    #[arg(long, env = ARGOCD_REDIS_URL, value_name = "URL", hide_env_values = true)]
    argocd_redis_url: Option<String>,

    #[command(flatten)]
    control: ControlOptions,

    #[command(flatten)]
    log: LogOptions,
}

pub(crate) async fn run(options: Options) -> anyhow::Result<()> {
    options.log.init();
    let shutdown = shutdown_on_signal()?;
    // The children would wait for a cluster that is away, but someone who has just typed this wants to be told.
    let check = async { Applications::connect(&options.control).await?.check_access().await };
    let Some(checked) = shutdown.run_until_cancelled(check).await else { return Ok(()) };
    checked?;

    let data = tempfile::TempDir::with_prefix("argosy-up-").context("cannot create a folder for the repo-server")?;
    let claim = options.api_listen.is_none().then(claim_usual_address).flatten();
    let api = options.api_listen.or(claim.as_ref().and_then(|claim| claim.local_addr().ok()));
    let mut children = plan(&options, api, data.path())?;
    let outcome = shutdown.run_until_cancelled(try_join_all(children.iter_mut().map(Child::keep_running))).await;

    // Shards first: they finish their work with the others' help.
    let (shards, others) = children.split_at_mut(options.shards.into());
    for group in [shards, others] {
        join_all(group.iter_mut().map(Child::stop)).await;
    }
    outcome.transpose().map(drop)
}

/// Where commands look for the API. The UDP port of the same number settles it between two of us that start together.
fn claim_usual_address() -> Option<UdpSocket> {
    UdpSocket::bind(LOCAL_ADDRESS).ok().filter(|_| TcpListener::bind(LOCAL_ADDRESS).is_ok())
}

/// The shards, then the other services.
fn plan(options: &Options, api: Option<SocketAddr>, data: &Path) -> anyhow::Result<Vec<Child>> {
    // Held to the end, so that no port is handed out twice.
    let mut taken = Vec::new();
    let mut free_address = || -> anyhow::Result<SocketAddr> {
        let listener = TcpListener::bind("127.0.0.1:0").context("cannot find a free loopback port")?;
        let address = listener.local_addr()?;
        taken.push(listener);
        Ok(address)
    };
    let (repo_server, api) = (free_address()?, api.map_or_else(&mut free_address, Ok)?);
    tracing::info!("the API and the dashboard will be at http://{api}");
    let control = control_flags(&options.control);

    let mut services = Vec::new();
    for number in 0..options.shards {
        let id = format!("local-{number}");
        let flags = [flag("shard-id", &id), flag("repo-server", repo_server.to_string())];
        services.push((id, "controller", free_address()?, [&control[..], &flags].concat()));
    }
    let flags = [control, vec![flag("api-listen", api.to_string())]].concat();
    services.push(("coordinator".into(), "coordinator", free_address()?, flags));
    services.push(("repo-server".into(), "repo-server", repo_server, vec![flag("data-dir", data)]));

    let children = services.into_iter().map(|(name, subcommand, grpc, flags)| {
        let http = free_address()?;
        tracing::info!(service = name, %grpc, %http, "chose addresses");
        let addresses = vec![flag("listen", grpc.to_string()), flag("http-listen", http.to_string())];
        let variables = options.argocd_redis_url.iter().map(|url| (ARGOCD_REDIS_URL, url.as_str()));
        Child::new(name, subcommand, [flags, addresses, log_flags(&options.log)].concat(), variables.collect())
    });
    children.collect()
}

fn control_flags(control: &ControlOptions) -> Vec<OsString> {
    let kubeconfig = control.kubeconfig.iter().map(|path| flag("kubeconfig", path));
    let namespaces = control.application_namespaces.iter().map(|pattern| flag("application-namespaces", pattern));
    kubeconfig.chain(namespaces).chain([flag("namespace", &control.namespace)]).collect()
}

fn log_flags(log: &LogOptions) -> Vec<OsString> {
    let format = log.log_format.to_possible_value().map(|format| flag("log-format", format.get_name()));
    format.into_iter().chain([flag("log-level", log.log_level.to_string())]).collect()
}

/// One word, so that no value is taken for a flag.
fn flag(name: &str, value: impl Into<OsString>) -> OsString {
    OsString::from_iter([format!("--{name}=").into(), value.into()])
}
