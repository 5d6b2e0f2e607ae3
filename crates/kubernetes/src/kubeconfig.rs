//! The control cluster, from a kubeconfig or from the Pod's ServiceAccount.

use std::{io, path::PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use argosy_model::glob::NameList;
use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, Uri};
use kube::{
    Config,
    config::{AuthInfo, ExecConfig, Kubeconfig, KubeconfigError},
};
use secrecy::ExposeSecret;

use crate::{
    Client,
    credentials::{Exec, Sources},
    transport::{Route, Trust},
};

#[derive(clap::Args, Clone, Debug)]
pub struct ControlOptions {
    /// Kubeconfig of the control cluster [default: $KUBECONFIG, ~/.kube/config, or the Pod's ServiceAccount]
    #[arg(long, env = "ARGOSY_KUBECONFIG", value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// Namespace of the Applications, projects, Secrets and settings
    #[arg(long, short, env = "ARGOSY_NAMESPACE", value_name = "NAME", default_value = "argocd")]
    pub namespace: String,

    /// Further namespaces that may hold Applications
    #[arg(long, env = "ARGOSY_APPLICATION_NAMESPACES", value_name = "GLOB,...", value_delimiter = ',')]
    #[arg(value_parser = |pattern: &str| NameList::new([pattern.trim()]).map(|_| pattern.trim().to_owned()))]
    pub application_namespaces: Vec<String>,
}

impl ControlOptions {
    /// Reads the configuration. The server is first contacted by the first request, so it may be down.
    pub async fn connect(&self) -> anyhow::Result<Client> {
        let path = self.kubeconfig.clone();
        let source = path.as_ref().map_or("the kubeconfig".to_owned(), |path| format!("kubeconfig {}", path.display()));
        tokio::task::spawn_blocking(|| client(load(path)?)).await?.with_context(|| format!("cannot use {source}"))
    }
}

fn load(path: Option<PathBuf>) -> anyhow::Result<Config> {
    let absent = |error: &KubeconfigError| match error {
        KubeconfigError::ReadConfig(error, _) => error.kind() == io::ErrorKind::NotFound,
        other => matches!(other, KubeconfigError::FindPath),
    };
    let kubeconfig = match path.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from) {
        Err(error) if path.is_none() && absent(&error) => {
            return Config::incluster().map_err(|_| anyhow!("none was found, and this is no Pod: give --kubeconfig"));
        }
        kubeconfig => kubeconfig,
    };
    kubeconfig.and_then(Config::try_from).map_err(|error| match error {
        // The parser's message quotes the lines around the fault, credentials included.
        KubeconfigError::Parse(error) => match error.location() {
            Some(location) => anyhow!("line {} is malformed", location.line()),
            None => anyhow!("it is malformed"),
        },
        other => anyhow!("{other}"),
    })
}

fn client(config: Config) -> anyhow::Result<Client> {
    let trust = match (config.root_cert_file, config.root_cert) {
        _ if config.accept_invalid_certs => Trust::Anything,
        (Some(path), _) => Trust::File(path),
        (None, Some(authorities)) if !authorities.is_empty() => Trust::Authorities(authorities),
        (None, Some(_)) => bail!("certificate-authority holds no PEM certificate"),
        (None, None) => Trust::System,
    };
    // kube falls back to HTTPS_PROXY with no regard for NO_PROXY. The route does it with.
    let is_from_environment = |proxy: &Uri| {
        ["HTTPS_PROXY", "https_proxy"]
            .iter()
            .flat_map(std::env::var)
            .any(|url| url.parse().ok().as_ref() == Some(proxy))
    };
    let proxy = config.proxy_url.filter(|proxy| !is_from_environment(proxy)).map(|proxy| proxy.to_string());
    let server_name = config.tls_server_name.as_deref().filter(|name| !name.is_empty());
    let route = Route::new(&config.cluster_url.to_string(), trust, server_name, proxy.as_deref())?;
    Ok(Client::new(route, sources(&config.auth_info)?, acting_as(&config.auth_info)?))
}

fn sources(user: &AuthInfo) -> anyhow::Result<Sources> {
    ensure!(user.auth_provider.is_none(), "auth-provider is not supported: use an exec plugin, such as kubelogin");
    let mut sources = Sources::default();
    let key_data = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
    if let (Some(certificate), Some(key), None, None) =
        (&user.client_certificate, &user.client_key, &user.client_certificate_data, key_data)
    {
        sources.files.certificate_and_key = Some((certificate.into(), key.into()));
    } else {
        let certificate = pem(user.client_certificate_data.as_deref(), user.client_certificate.as_deref());
        let key = pem(key_data, user.client_key.as_deref()).context("client-key")?;
        sources.fixed = sources.fixed.with_certificate(&certificate.context("client-certificate")?, &key)?;
    }

    let token = user.token.as_ref().map(ExposeSecret::expose_secret).filter(|token| !token.is_empty());
    if let Some(path) = user.token_file.as_ref().filter(|path| !path.is_empty()) {
        sources.files.token = Some(path.into());
    } else if let Some(token) = token {
        sources.fixed = sources.fixed.with_token(token)?;
    } else if let (Some(name), Some(password)) = (&user.username, &user.password) {
        sources.fixed = sources.fixed.with_password(name, password.expose_secret())?;
    } else {
        sources.exec = user.exec.clone().map(exec).transpose()?;
    }
    Ok(sources)
}

fn pem(base64: Option<&str>, path: Option<&str>) -> anyhow::Result<Vec<u8>> {
    match (base64, path) {
        (Some(data), _) => BASE64_STANDARD.decode(data.replace(['\r', '\n'], "")).ok().context("not base64"),
        (None, Some(path)) => std::fs::read(path).with_context(|| format!("cannot read {path}")),
        (None, None) => Ok(Vec::new()),
    }
}

fn exec(config: ExecConfig) -> anyhow::Result<Exec> {
    let variables = config.env.into_iter().flatten();
    Ok(Exec {
        command: config.command.context("exec has no command")?,
        args: config.args.unwrap_or_default(),
        env: variables.filter_map(|mut entry| Some((entry.remove("name")?, entry.remove("value")?))).collect(),
        api_version: config.api_version.unwrap_or_default(),
        install_hint: config.install_hint.unwrap_or_default(),
        cluster: config.cluster.map(serde_json::to_value).transpose()?,
    })
}

fn acting_as(user: &AuthInfo) -> anyhow::Result<HeaderMap> {
    ensure!(user.impersonate_user_extra.iter().flatten().next().is_none(), "as-user-extra is not supported");
    let mut headers = HeaderMap::new();
    let names = user.impersonate.iter().map(|name| ("impersonate-user", name));
    let uids = user.impersonate_uid.iter().map(|uid| ("impersonate-uid", uid));
    let groups = user.impersonate_groups.iter().flatten().map(|group| ("impersonate-group", group));
    for (header, value) in names.chain(uids).chain(groups) {
        headers.append(header, value.parse().with_context(|| format!("cannot impersonate {value:?}"))?);
    }
    Ok(headers)
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn connect(text: &str) -> anyhow::Result<Client> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let kubeconfig = Some(file.path().to_owned());
        ControlOptions { kubeconfig, namespace: "argocd".into(), application_namespaces: Vec::new() }.connect().await
    }

    fn with_user(user: &str) -> String {
        format!(
            "current-context: c\ncontexts: [{{name: c, context: {{cluster: c, user: u}}}}]\n\
             clusters: [{{name: c, cluster: {{server: 'https://127.0.0.1:1/prefix'}}}}]\n\
             users: [{{name: u, user: {user}}}]\n"
        )
    }

    #[tokio::test]
    async fn a_byte_order_mark_and_crlf_change_nothing() {
        let text = format!("\u{feff}{}", with_user("{token: a}").replace('\n', "\r\n"));
        assert_eq!(connect(&text).await.unwrap().server(), "https://127.0.0.1:1/prefix");
    }

    #[tokio::test]
    async fn faults_are_named_without_credentials() {
        for (user, cause) in [
            ("{token: hunter2, as-groups: 3}", "line 4"),
            ("{auth-provider: {name: oidc, config: {id-token: hunter2}}}", "auth-provider"),
            ("{client-key-data: hunter2}", "client-key"),
        ] {
            let message = format!("{:#}", connect(&with_user(user)).await.unwrap_err());
            assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
        }
    }
}
