//! Asks a coordinator's read-only API.

use std::time::Duration;

use anyhow::{Context, ensure};
use argosy_kubernetes::ControlOptions;
use http_body_util::BodyExt;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use serde::de::DeserializeOwned;

const TIMEOUT: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
pub(crate) struct Api {
    /// A coordinator's --api-listen address
    #[arg(long, env = "ARGOSY_SERVER", value_name = "URL", default_value = "http://127.0.0.1:7422")]
    server: String,
}

/// A way to one coordinator's API. Requests may run side by side.
pub(crate) struct Coordinator {
    server: String,
}

impl Api {
    pub(crate) async fn connect(&self, _control: &ControlOptions) -> anyhow::Result<Coordinator> {
        Ok(Coordinator { server: self.server.clone() })
    }
}

impl Coordinator {
    /// `path` starts with a slash, and may have a query.
    pub(crate) async fn get<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        let server = &self.server;
        let exchange = async {
            let base = if server.contains("://") { server.clone() } else { format!("http://{server}") };
            ensure!(base.starts_with("http://"), "the API speaks plain HTTP");
            let url = format!("{}{path}", base.trim_end_matches('/')).parse()?;
            let (head, body) =
                Client::builder(TokioExecutor::new()).build_http::<String>().get(url).await?.into_parts();
            Ok((head.status, body.collect().await?.to_bytes()))
        };
        let (status, body) = async { tokio::time::timeout(TIMEOUT, exchange).await? }.await.with_context(|| {
            format!("cannot ask the coordinator at {server} (--server takes the URL of its --api-listen address)")
        })?;
        let first_line =
            || String::from_utf8_lossy(&body).chars().take_while(|c| !c.is_control()).take(300).collect::<String>();
        ensure!(status.is_success(), "{server} answers {status}: {}", first_line());
        serde_json::from_slice(&body).with_context(|| format!("the answer of {server} is not a coordinator's"))
    }
}
