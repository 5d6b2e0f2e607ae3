//! Asks a coordinator's read-only API: at `--server`, in a Pod by port-forward, or on this machine.

mod pods;

use std::{fmt, time::Duration};

use anyhow::{Context, ensure};
use argosy_kubernetes::ControlOptions;
use http_body_util::BodyExt;
use hyper::{Request, StatusCode, Uri, body::Bytes, client::conn::http1, header::HOST};
use hyper_util::{client::legacy::Client, rt::TokioExecutor, rt::TokioIo};
use serde::de::DeserializeOwned;

pub(crate) use self::pods::Pods;
use crate::style::harmless;

/// Where `argosy up` and a coordinator serve the API, unless the variable says otherwise.
pub(crate) const LOCAL_ADDRESS: &str = "127.0.0.1:7422";
pub(crate) const LOCAL_ADDRESS_VARIABLE: &str = "ARGOSY_API_LISTEN";
const PIPE_SIZE: usize = 64 << 10;

#[derive(clap::Args)]
pub(crate) struct Api {
    /// A coordinator's --api-listen address [default: a port-forward to a coordinator's Pod, or else 127.0.0.1:7422]
    #[arg(long, env = "ARGOSY_SERVER", value_name = "URL")]
    server: Option<String>,

    /// How long to wait for each answer of the coordinator
    #[arg(long, env = "ARGOSY_REQUEST_TIMEOUT", value_name = "DURATION", default_value = "60s")]
    #[arg(value_parser = argosy_model::duration::parse_or_seconds)]
    request_timeout: Duration,
}

/// A way to the coordinators' API. Requests may run side by side.
pub(crate) struct Coordinator {
    pub(crate) way: Way,
    /// What to do if it cannot be reached.
    advice: String,
    timeout: Duration,
}

pub(crate) enum Way {
    /// With no slash at the end.
    Url(String),
    Pods(Pods),
}

impl Api {
    pub(crate) async fn connect(&self, control: &ControlOptions) -> anyhow::Result<Coordinator> {
        let (way, advice) = match &self.server {
            Some(server) => (url(server)?, "--server takes the URL of its --api-listen address".into()),
            None => match Pods::find(control).await {
                Ok(pods) => (Way::Pods(pods), "give --server to do without a port-forward".into()),
                Err(why_not) => {
                    let address = std::env::var(LOCAL_ADDRESS_VARIABLE).unwrap_or_else(|_| LOCAL_ADDRESS.into());
                    // What answers there may be another fleet than the kubeconfig's.
                    eprintln!("{}", harmless(&format!("Asking {address} on this machine: {why_not:#}")));
                    (url(&address)?, "check --kubeconfig and --namespace, or give --server".into())
                }
            },
        };
        Ok(Coordinator { way, advice, timeout: self.request_timeout })
    }
}

fn url(server: &str) -> anyhow::Result<Way> {
    let base = if server.contains("://") { server.to_owned() } else { format!("http://{server}") };
    ensure!(base.starts_with("http://"), "cannot ask {server}: the API speaks plain HTTP");
    Ok(Way::Url(base.trim_end_matches('/').to_owned()))
}

impl Coordinator {
    /// `path` starts with a slash, and may have a query.
    pub(crate) async fn get<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        serde_json::from_slice(&self.fetch(path).await?)
            .with_context(|| format!("the answer of {} is not a coordinator's", self.way))
    }

    /// The body of a successful answer.
    pub(crate) async fn fetch(&self, path: &str) -> anyhow::Result<Bytes> {
        let Self { way, advice, timeout } = self;
        let exchange = async {
            match way {
                Way::Url(base) => ask(format!("{base}{path}").parse()?).await,
                Way::Pods(pods) => ask_pod(pods, path).await,
            }
        };
        let limit = if timeout.is_zero() { Duration::MAX } else { *timeout };
        let (status, body) = (tokio::time::timeout(limit, exchange).await.ok())
            .with_context(|| format!("{way} did not answer within {timeout:?} (--request-timeout)"))?
            .with_context(|| format!("cannot ask the coordinator at {way} ({advice})"))?;
        let first_line =
            || String::from_utf8_lossy(&body).chars().take_while(|c| !c.is_control()).take(300).collect::<String>();
        // The API explains its refusals, so silence comes from something else, such as the port for metrics.
        ensure!(status.is_success() || !body.is_empty(), "{way} answers {status} ({advice})");
        ensure!(status.is_success(), "{way} answers {status}: {}", first_line());
        Ok(body)
    }
}

async fn ask(url: Uri) -> anyhow::Result<(StatusCode, Bytes)> {
    let response = Client::builder(TokioExecutor::new()).build_http::<String>().get(url).await?;
    Ok((response.status(), response.collect().await?.to_bytes()))
}

async fn ask_pod(pods: &Pods, path: &str) -> anyhow::Result<(StatusCode, Bytes)> {
    let (ours, theirs) = tokio::io::duplex(PIPE_SIZE);
    let forward = pods.forward().await?;
    let exchange = async {
        let (mut sender, driver) = http1::handshake(TokioIo::new(ours)).await?;
        tokio::spawn(driver);
        let response = sender.send_request(Request::get(path).header(HOST, "localhost").body(String::new())?).await?;
        anyhow::Ok((response.status(), response.collect().await?.to_bytes()))
    };
    // If both fail, the kubelet's word says more than a connection that closed.
    match tokio::join!(exchange, forward.carry(theirs)) {
        (Err(_), Err(cause)) => Err(cause.into()),
        (answer, _) => answer,
    }
}

impl fmt::Display for Way {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url(base) => formatter.write_str(base),
            Self::Pods(pods) => write!(formatter, "a Pod in the namespace {}", pods.namespace()),
        }
    }
}
