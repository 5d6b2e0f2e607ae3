//! One running service of Argosy.

use std::{ops::Deref, time::Duration};

use anyhow::{Context, ensure};
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper_util::{client::legacy::Client, rt::TokioExecutor};

use crate::{Port, Process, Sample, background::block_on, metrics};

const TIMEOUT: Duration = Duration::from_secs(20);

/// Dereferences to its [`Process`], for signals, restarts and its log.
pub struct Service {
    pub(crate) process: Process,
    /// `--listen`
    pub grpc: Port,
    /// `--http-listen`
    pub http: Port,
    /// A coordinator's `--api-listen`
    pub api: Option<Port>,
}

impl Service {
    /// Asks its `--http-listen` address.
    pub fn get(&self, path: &str) -> anyhow::Result<Response<String>> {
        self.send(Request::get(path).body(String::new())?)
    }

    /// As [`Self::get`]. The request's URI is a path.
    pub fn send(&self, request: Request<String>) -> anyhow::Result<Response<String>> {
        let path = request.uri().to_string();
        let mut request = request.map(Full::<Bytes>::from);
        *request.uri_mut() = format!("http://{}{path}", self.http).parse()?;
        let exchange = async {
            let (head, body) = Client::builder(TokioExecutor::new()).build_http().request(request).await?.into_parts();
            Ok(Response::from_parts(head, String::from_utf8(body.collect().await?.to_bytes().into())?))
        };
        let answer: anyhow::Result<_> = block_on(async { tokio::time::timeout(TIMEOUT, exchange).await? });
        answer.with_context(|| format!("{} does not answer {path}", self.name()))
    }

    pub fn wait_ready(&self) -> anyhow::Result<()> {
        self.wait_until(|| self.get("/readyz").is_ok_and(|answer| answer.status().is_success()))
    }

    pub fn samples(&self, metric: &str) -> anyhow::Result<Vec<Sample>> {
        let page = self.get("/metrics")?;
        ensure!(page.status().is_success(), "{} answers /metrics with {}", self.name(), page.status());
        Ok(metrics::samples(page.body(), metric))
    }

    /// The sum of a metric's samples, or 0 if the service does not answer.
    pub fn total(&self, metric: &str) -> f64 {
        self.samples(metric).unwrap_or_default().iter().map(|sample| sample.value).sum()
    }
}

impl Deref for Service {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}
