//! `argosy dashboard`: opens the coordinator's page, and keeps a port-forward to it if it needs one.

use std::{net::Ipv4Addr, sync::Arc};

use anyhow::Context;
use argosy_kubernetes::ControlOptions;
use argosy_service::shutdown_on_signal;
use tokio::net::TcpListener;

use crate::{
    api::{Api, Pods, Way},
    applications::checked_key,
    output,
    style::harmless,
};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Open at this Application: NAME, or NAMESPACE/NAME outside the control namespace
    app: Option<String>,

    /// Local port of the port-forward, on loopback [default: a free one]
    #[arg(long, env = "ARGOSY_PORT")]
    port: Option<u16>,

    /// Only print the address
    #[arg(long, env = "ARGOSY_NO_BROWSER", value_parser = clap::builder::BoolishValueParser::new())]
    no_browser: bool,

    #[command(flatten)]
    api: Api,

    #[command(flatten)]
    control: ControlOptions,
}

pub(crate) async fn run(Options { app, port, no_browser, api, control }: Options) -> anyhow::Result<()> {
    let place = app.map(|app| checked_key(&app, &control.namespace)).transpose()?;
    let show = |base: &str| {
        let url = format!("{base}/{}", place.as_ref().map(|key| format!("#app={key}")).unwrap_or_default());
        if !no_browser && let Err(error) = open::that_detached(&url) {
            eprintln!("No browser could be started ({error}): open the address yourself.");
        }
        output::print(&(url + "\n"))
    };
    let coordinator = api.connect(&control).await?;
    // A fault is easier to read here than in a browser.
    coordinator.fetch("/").await?;
    let pods = match coordinator.way {
        Way::Url(base) => return show(&base),
        Way::Pods(pods) => Arc::new(pods),
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.unwrap_or(0))).await;
    let listener = listener.context("cannot listen for the browser; try another --port")?;
    let shutdown = shutdown_on_signal()?;
    show(&format!("http://{}", listener.local_addr()?))?;
    eprintln!("Forwarding to a coordinator's Pod until Ctrl-C.");
    shutdown.run_until_cancelled(relay(listener, pods)).await.unwrap_or(Ok(()))
}

async fn relay(listener: TcpListener, pods: Arc<Pods>) -> anyhow::Result<()> {
    loop {
        let (browser, _) = listener.accept().await.context("cannot accept the browser's connection")?;
        let pods = pods.clone();
        tokio::spawn(async move {
            let carry = async { anyhow::Ok(pods.forward().await?.carry(browser).await?) };
            if let Err(error) = carry.await {
                eprintln!("{}", harmless(&format!("{error:#}")));
            }
        });
    }
}
