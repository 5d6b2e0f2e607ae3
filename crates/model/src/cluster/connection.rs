//! How to reach a cluster: the `config` key of its Secret.

use std::collections::BTreeMap;
use std::fmt;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{CloudIdentity, Eks};

/// Text that is not set is empty.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Connection {
    pub server: String,
    pub username: String,
    pub password: String,
    pub bearer_token: String,
    pub proxy_url: String,
    pub tls: Tls,
    /// At most one of these two is set.
    pub exec: Option<Exec>,
    pub cloud: Option<CloudIdentity>,
}

/// Certificates and the key are PEM.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Tls {
    pub insecure: bool,
    pub server_name: String,
    pub ca_data: Vec<u8>,
    pub cert_data: Vec<u8>,
    pub key_data: Vec<u8>,
}

/// A program that prints an `ExecCredential`.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Exec {
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub api_version: String,
    pub install_hint: String,
    /// Whether the program is told about the cluster, in `spec.cluster` of `KUBERNETES_EXEC_INFO`.
    pub provide_cluster_info: bool,
    /// Goes into `spec.cluster.config`.
    pub config: Option<Value>,
}

/// Why a cluster Secret cannot be used. It never quotes a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SecretFault {
    #[error("it has no `server`")]
    NoServer,
    #[error("`config` is not a JSON object (line {line}, column {column})")]
    NotJson { line: usize, column: usize },
    #[error("`{field}` in `config` must be {expected}")]
    Field { field: &'static str, expected: &'static str },
    #[error("{0}")]
    Cloud(&'static str),
}

impl Connection {
    pub(super) fn parse(server: &str, config: &str) -> Result<Self, SecretFault> {
        if server.is_empty() {
            return Err(SecretFault::NoServer);
        }
        let config = match config.trim_start_matches('\u{feff}').trim_end() {
            "" => Fields::default(),
            text => Fields(
                serde_json::from_str::<Option<_>>(text)
                    .map_err(|error| SecretFault::NotJson { line: error.line(), column: error.column() })?
                    .unwrap_or_default(),
            ),
        };
        let exec = config.object("execProviderConfig")?.as_ref().map(Exec::parse).transpose()?;
        let cloud = match (config.object("awsAuthConfig")?, &exec) {
            (Some(aws), _) => {
                let (cluster_name, role_arn) = (aws.text("clusterName")?, aws.text("roleARN")?);
                Some(CloudIdentity::aws(
                    Eks { cluster_name, role_arn, profile: aws.text("profile")? },
                    BTreeMap::new(),
                )?)
            }
            (None, Some(exec)) => CloudIdentity::of(exec)?,
            (None, None) => None,
        };
        Ok(Self {
            server: server.to_owned(),
            username: config.text("username")?,
            password: config.text("password")?,
            bearer_token: config.text("bearerToken")?.trim().to_owned(),
            proxy_url: config.text("proxyUrl")?,
            tls: Tls::parse(&config.object("tlsClientConfig")?.unwrap_or_default())?,
            exec: exec.filter(|_| cloud.is_none()),
            cloud,
        })
    }
}

impl Tls {
    fn parse(fields: &Fields) -> Result<Self, SecretFault> {
        Ok(Self {
            insecure: fields.get("insecure", "true or false")?,
            server_name: fields.text("serverName")?,
            ca_data: fields.base64("caData")?,
            cert_data: fields.base64("certData")?,
            key_data: fields.base64("keyData")?,
        })
    }
}

impl Exec {
    fn parse(fields: &Fields) -> Result<Self, SecretFault> {
        Ok(Self {
            command: fields.text("command")?,
            args: fields.get("args", "a list of strings")?,
            env: fields.get("env", "a map of strings")?,
            api_version: fields.text("apiVersion")?,
            install_hint: fields.text("installHint")?,
            provide_cluster_info: fields.get("provideClusterInfo", "true or false")?,
            config: fields.get("config", "JSON")?,
        })
    }
}

/// A JSON object as Go reads it: names in any case (`proxyURL`), and null for absent.
#[derive(Default)]
struct Fields(Map<String, Value>);

impl Fields {
    fn get<T: DeserializeOwned + Default>(
        &self,
        field: &'static str,
        expected: &'static str,
    ) -> Result<T, SecretFault> {
        match self.0.iter().rfind(|(name, value)| name.eq_ignore_ascii_case(field) && !value.is_null()) {
            Some((_, value)) => T::deserialize(value).map_err(|_| SecretFault::Field { field, expected }),
            None => Ok(T::default()),
        }
    }

    fn text(&self, field: &'static str) -> Result<String, SecretFault> {
        self.get(field, "a string")
    }

    fn object(&self, field: &'static str) -> Result<Option<Self>, SecretFault> {
        Ok(self.get::<Option<_>>(field, "an object")?.map(Self))
    }

    fn base64(&self, field: &'static str) -> Result<Vec<u8>, SecretFault> {
        STANDARD
            .decode(self.text(field)?.replace(['\r', '\n'], ""))
            .map_err(|_| SecretFault::Field { field, expected: "PEM, encoded in base64" })
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection")
            .field("server", &self.server)
            .field("tls", &self.tls)
            .field("exec", &self.exec)
            .field("cloud", &self.cloud)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls")
            .field("insecure", &self.insecure)
            .field("server_name", &self.server_name)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Exec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exec").field("command", &self.command).finish_non_exhaustive()
    }
}
