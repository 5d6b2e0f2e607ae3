//! One running service of Argosy.

use std::{ops::Deref, time::Duration};

use anyhow::{Context, ensure};
use http::{Request, Response};

use crate::{Port, Process, Sample, metrics};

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
        self.http.send(request, TIMEOUT).with_context(|| format!("cannot ask {}", self.name()))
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
