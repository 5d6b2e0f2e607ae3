//! Credential programs, by client-go's `ExecCredential` protocol. Nothing that they print goes into a message.

use std::{io, process::Stdio, time::Duration};

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{io::AsyncReadExt, process::Command, time::Instant};

use super::{Credential, time_until, unusable};
use crate::Error;

const DEFAULT_API_VERSION: &str = "client.authentication.k8s.io/v1beta1";
const TIMEOUT: Duration = Duration::from_secs(30);
const OUTPUT_LIMIT: u64 = 1 << 20;
/// A credential is renewed this long before it expires, so that it does not run out on the way.
const MARGIN: Duration = Duration::from_secs(10);
/// A program may hand out the same credential from a cache until its last second.
const SHORTEST_USE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Exec {
    pub(crate) command: String,
    pub(crate) args: Vec<String>,
    pub(crate) env: Vec<(String, String)>,
    pub(crate) api_version: String,
    pub(crate) install_hint: String,
    /// For a kubeconfig's `provideClusterInfo`.
    pub(crate) cluster: Option<Value>,
}

#[derive(Deserialize)]
struct ExecCredential {
    status: Issued,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Issued {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<jiff::Timestamp>,
}

impl Exec {
    pub(super) async fn run(&self, base: Credential) -> Result<Credential, Error> {
        let output = tokio::time::timeout(TIMEOUT, self.output()).await.map_err(|_| {
            Error::unreachable(format!("the credential program {:?} did not end within {TIMEOUT:?}", self.command))
        })??;
        let ExecCredential { status } =
            serde_json::from_slice(&output).map_err(|_| self.failed("did not print an ExecCredential"))?;
        let [token, certificate, key] =
            [status.token, status.client_certificate_data, status.client_key_data].map(Option::unwrap_or_default);
        if token.is_empty() && certificate.is_empty() {
            return Err(self.failed("gave neither a token nor a certificate"));
        }

        let mut credential = base.with_certificate(certificate.as_bytes(), key.as_bytes())?;
        if !token.is_empty() {
            credential = credential.with_token(&token)?;
        }
        let left = status.expiration_timestamp.map(time_until);
        credential.expires_at = left.and_then(|left| Instant::now().checked_add(left));
        credential.renew_at =
            left.and_then(|left| Instant::now().checked_add(left.saturating_sub(MARGIN).max(SHORTEST_USE)));
        Ok(credential)
    }

    async fn output(&self) -> Result<Vec<u8>, Error> {
        let cannot_run = |error: io::Error| match error.kind() {
            io::ErrorKind::NotFound => self.failed(format!("was not found. {}", self.install_hint).trim_end()),
            _ => self.failed(&format!("cannot be run: {error}")),
        };
        let mut child = Command::new(&self.command)
            .args(&self.args)
            .envs(self.env.iter().cloned())
            .env("KUBERNETES_EXEC_INFO", self.request().to_string())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .map_err(cannot_run)?;
        let mut output = Vec::new();
        if let Some(stdout) = child.stdout.take() {
            stdout.take(OUTPUT_LIMIT).read_to_end(&mut output).await.map_err(cannot_run)?;
        }
        if output.len() as u64 == OUTPUT_LIMIT {
            return Err(self.failed("printed 1 MiB or more"));
        }
        let status = child.wait().await.map_err(cannot_run)?;
        if status.success() { Ok(output) } else { Err(self.failed(&format!("failed ({status})"))) }
    }

    fn request(&self) -> Value {
        let api_version = if self.api_version.is_empty() { DEFAULT_API_VERSION } else { &self.api_version };
        let mut request = json!({"apiVersion": api_version, "kind": "ExecCredential", "spec": {"interactive": false}});
        if let Some(cluster) = &self.cluster {
            request["spec"]["cluster"] = cluster.clone();
        }
        request
    }

    fn failed(&self, how: &str) -> Error {
        unusable(format!("the credential program {:?} {how}", self.command))
    }
}
