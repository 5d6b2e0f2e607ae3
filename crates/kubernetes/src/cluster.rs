//! A destination cluster, from the connection settings in its Secret.

use argosy_model::cluster::{self, Connection};
use base64::{Engine, prelude::BASE64_STANDARD};
use http::HeaderMap;
use serde_json::{Value, json};

use crate::{
    Client, Error,
    credentials::{Credential, Exec, Minter, Sources},
    transport::{Route, Trust},
};

impl Client {
    /// Checks the settings and does no I/O: the first request connects, and runs a credential program.
    pub fn for_cluster(connection: &Connection) -> Result<Self, Error> {
        let Connection { server, tls, proxy_url, .. } = connection;
        let trust = match tls.ca_data.as_slice() {
            _ if tls.insecure => Trust::Anything,
            [] => Trust::System,
            pem => Trust::from_pem(pem).ok_or_else(|| Error::invalid("caData holds no PEM certificate"))?,
        };
        let route = Route::new(server, trust, non_empty(&tls.server_name), non_empty(proxy_url))?;
        Ok(Self::new(route, sources(connection)?, HeaderMap::new()))
    }

    /// This client's server, with nothing of its identity.
    pub fn with_credentials_of(&self, connection: &Connection) -> Result<Self, Error> {
        Ok(self.with_sources(sources(connection)?))
    }
}

fn sources(connection: &Connection) -> Result<Sources, Error> {
    let tls = &connection.tls;
    let fixed = Credential::default().with_certificate(&tls.cert_data, &tls.key_data)?;
    let exec = connection.exec.as_ref().map(|settings| exec(settings, connection));
    let cloud = connection.cloud.clone().map(Minter::new);
    let fixed = match (non_empty(&connection.bearer_token), non_empty(&connection.username)) {
        _ if exec.is_some() || cloud.is_some() => fixed,
        (Some(token), _) => fixed.with_token(token)?,
        (None, Some(user)) => fixed.with_password(user, &connection.password)?,
        (None, None) => fixed,
    };
    Ok(Sources { fixed, exec, cloud, ..Sources::default() })
}

fn exec(settings: &cluster::Exec, connection: &Connection) -> Exec {
    Exec {
        command: settings.command.clone(),
        args: settings.args.clone(),
        env: settings.env.clone().into_iter().collect(),
        api_version: settings.api_version.clone(),
        install_hint: settings.install_hint.clone(),
        cluster: settings.provide_cluster_info.then(|| cluster_info(connection, settings.config.as_ref())),
    }
}

fn cluster_info(Connection { server, tls, proxy_url, .. }: &Connection, config: Option<&Value>) -> Value {
    json!({
        "server": server,
        "tls-server-name": tls.server_name,
        "insecure-skip-tls-verify": tls.insecure,
        "certificate-authority-data": BASE64_STANDARD.encode(&tls.ca_data),
        "proxy-url": proxy_url,
        "config": config,
    })
}

fn non_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}
