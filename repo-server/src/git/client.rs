//! Runs git against one repository with one set of credentials.

use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use argosy_proto::repo::{Credentials, Repository};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prost::Message;
use regex::Regex;

use super::address::{Address, Transport};
use super::call::Call;
use super::complaint::classify;
use super::mirror::{self, Mirror};
use super::relay::Relay;
use super::{Host, github_app};
use crate::download::web;
use crate::failure::{Cause, Failure, Result};
use crate::metrics;
use crate::process::{self, Limits, RunError};

/// Room for the listing of about a million refs, and for the largest file.
const OUTPUT_BYTES: usize = 128 << 20;
const LISTING_TIME: Duration = Duration::from_secs(60);
/// `printf` is built into the shell, so the password appears in no process's arguments.
const CREDENTIAL_HELPER: &str =
    r#"!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$LOGIN_USER" "$LOGIN_PASSWORD"; }; f"#;

pub(super) struct Client {
    pub(super) host: Arc<Host>,
    /// Stands for the repository with its credentials.
    pub(super) scope: blake3::Hash,
    address: Address,
    repository: Repository,
    credentials: Credentials,
}

impl Client {
    pub(super) fn new(host: Arc<Host>, repository: &Repository) -> Result<Self> {
        let mut address = Address::parse(&repository.url)?;
        let mut repository = repository.clone();
        let mut credentials = repository.credentials.take().unwrap_or_default();
        if let Some((user, password)) = address.login.take() {
            // The clone URLs of Bitbucket and Azure DevOps name a user, and the Secret has the rest.
            if !password.is_empty() || credentials.password.is_empty() {
                (credentials.username, credentials.password) = (user, password);
            } else if credentials.username.is_empty() {
                credentials.username = user;
            }
        }
        for secret in [&mut credentials.username, &mut credentials.password, &mut credentials.bearer_token] {
            // Secrets made from files end with a line break.
            secret.truncate(secret.trim_end_matches(['\r', '\n']).len());
            if secret.contains(['\r', '\n', '\0']) {
                return Err(Failure::invalid("the user name, password or token holds a line break").about(address.url));
            }
        }
        if address.transport == Transport::Local && !host.settings.local_repositories {
            return Err(Failure::invalid(
                "the repository's URL is a local path, which needs the repo-server's --allow-local-repositories",
            ));
        }
        repository.proxy = repository.proxy.trim().to_owned();
        repository.lfs |= host.settings.ambient_credentials;
        let scope = blake3::hash(&[address.url.encode_to_vec(), credentials.encode_to_vec()].concat());
        Ok(Self { host, scope, address, repository, credentials })
    }

    pub(super) fn url(&self) -> &str {
        &self.address.url
    }

    pub(super) fn has_submodules(&self) -> bool {
        self.host.settings.submodules && !self.repository.no_submodules
    }

    pub(super) fn has_lfs(&self) -> bool {
        self.repository.lfs
    }

    pub(super) fn mirror(&self) -> Arc<Mirror> {
        self.host.mirrors.get(self.url())
    }

    /// How to reach a submodule. Credentials and trust go along only if it is on the same server.
    pub(super) fn submodule(&self, url: &str) -> Result<Repository> {
        let url = self.address.join(url)?;
        let Repository { known_hosts, proxy, no_proxy, lfs, .. } = self.repository.clone();
        match Address::parse(&url)?.transport {
            same if same == self.address.transport => {
                Ok(Repository { url, credentials: Some(self.credentials.clone()), ..self.repository.clone() })
            }
            Transport::Local => Err(Failure::invalid("its URL is a local path")),
            _ => Ok(Repository { url, known_hosts, proxy, no_proxy, lfs, ..Repository::default() }),
        }
    }

    pub(super) async fn list(&self) -> Result<Vec<u8>> {
        let mut call = Call::new(&self.host, &self.host.blank);
        call.command.args(["ls-remote", "--symref", "--", self.url()]);
        self.run("ls-remote", call, self.host.settings.timeout.min(LISTING_TIME)).await
    }

    pub(super) async fn fetch(&self, mirror: &Path, refspecs: &[&str]) -> Result<()> {
        let mut call = Call::new(&self.host, mirror);
        let flags = ["--quiet", "--prune", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"];
        call.command.arg("fetch").args(flags).args(["--", self.url()]).args(refspecs);
        self.run("fetch", call, self.host.settings.timeout).await.map(drop)
    }

    /// Downloads the file that an LFS pointer stands for into `storage`, and returns it.
    pub(super) async fn smudge(&self, storage: &Path, pointer: &str, server: Option<&str>) -> Result<Vec<u8>> {
        // git-lfs writes hooks and settings, and would read `.lfsconfig` from a mirror's HEAD.
        let folder = tempfile::tempdir_in(&self.host.scratch)?;
        mirror::initialize(folder.path())?;
        let mut call = Call::new(&self.host, folder.path());
        call.set("remote.origin.url", self.url());
        call.set("lfs.storage", storage);
        call.set("lfs.transfer.maxRetries", "1");
        if let Some(server) = server {
            call.set("lfs.url", server);
        }
        call.set("alias.smudge", r#"!printf %s "$POINTER" | git lfs smudge"#);
        call.command.env("POINTER", pointer).arg("smudge");
        self.run("lfs", call, self.host.settings.timeout).await
    }

    async fn run(&self, verb: &str, call: Call<'_>, time: Duration) -> Result<Vec<u8>> {
        self.connect(verb, call, time).await.map_err(|failure| failure.about(format_args!("git {verb} {}", self.url())))
    }

    async fn connect(&self, verb: &str, mut call: Call<'_>, time: Duration) -> Result<Vec<u8>> {
        let _turn = self.host.connections.take(self.address.transport.server()).await;
        let mut credentials = self.credentials.clone();
        let (mut relay, mut token) = (None, None);
        match &self.address.transport {
            Transport::Http { origin } => {
                token = github_app::token(self.url(), &self.repository, &credentials).await?;
                if let Some(token) = &token {
                    (credentials.username, credentials.password) = (String::new(), token.text.clone());
                }
                self.configure_http(&mut call, origin, &credentials)?;
            }
            Transport::Ssh { host, port } if !self.host.settings.ambient_credentials => {
                relay = Relay::open(&self.repository.proxy, &self.repository.no_proxy, host, *port).await?;
                self.configure_ssh(&mut call, relay.as_ref())?;
            }
            Transport::Ssh { .. } | Transport::Git | Transport::Local => {}
        }
        if !self.repository.proxy.is_empty() {
            call.set("http.proxy", &self.repository.proxy);
            call.command.env("no_proxy", &self.repository.no_proxy).env("NO_PROXY", &self.repository.no_proxy);
        }
        let _timer = metrics::git_request(self.url(), verb);
        let limits = Limits { time, output_bytes: OUTPUT_BYTES };
        let mut outcome = process::run(&mut call.command, limits).await;
        if matches!(&outcome, Err(RunError::Failed(complaint)) if complaint.contains("returned error: 30")) {
            let moved = self.moved_to(&credentials).await?;
            call.set(&format!("url.{moved}.insteadOf"), self.url());
            outcome = process::run(&mut call.command, limits).await;
        }
        let failure = match outcome {
            Ok(output) => return Ok(output),
            Err(RunError::Failed(complaint)) => {
                let Failure { cause, message } = relay.and_then(Relay::failure).unwrap_or_else(|| classify(complaint));
                Failure { cause, message: self.redact(&message, &credentials) }
            }
            Err(error @ (RunError::TimedOut(_) | RunError::Killed)) => Failure::outage(error.to_string()),
            Err(error) => Failure::invalid(error.to_string()),
        };
        if let Some(token) = token.filter(|_| failure.cause != Cause::Outage) {
            token.doubt().await;
        }
        Err(failure)
    }

    /// The URL at which the repository's redirects end.
    async fn moved_to(&self, credentials: &Credentials) -> Result<String> {
        let mut credentials = credentials.clone();
        if !credentials.password.is_empty() {
            credentials.username = user(&credentials).to_owned();
        }
        let repository = Repository { credentials: Some(credentials), ..self.repository.clone() };
        let refs = format!("{}/info/refs?service=git-upload-pack", self.url().trim_end_matches('/'));
        let site = web::Web::new(&refs, &repository, LISTING_TIME).await?;
        let response = site.send(http::Method::GET, &site.url, web::authorized(site.login.as_ref())).await?;
        let moved = response.url().as_str().split_once("/info/refs").map(|(url, _)| url.to_owned());
        moved.ok_or_else(|| Failure::invalid("it redirects to what is no repository, such as a page to sign in"))
    }

    /// Every setting is for `origin` alone, since git-lfs is sent on to other hosts.
    fn configure_http(&self, call: &mut Call, origin: &str, credentials: &Credentials) -> Result<()> {
        let Credentials { username, password, bearer_token, .. } = credentials;
        let has_login = !username.is_empty() || !password.is_empty();
        let authorization = if has_login && credentials.force_basic_auth {
            Some(format!("Basic {}", basic(credentials)))
        } else {
            (!bearer_token.is_empty()).then(|| format!("Bearer {bearer_token}"))
        };
        // After a redirect, git would take a header, a certificate or a password that it has used along to any host.
        if has_login || authorization.is_some() || !credentials.tls_client_certificate.is_empty() {
            call.set("http.followRedirects", "false");
        }
        if let Some(authorization) = authorization {
            call.set(&format!("http.{origin}/.extraHeader"), format!("Authorization: {authorization}"));
        } else if has_login {
            call.set(&format!("credential.{origin}.helper"), CREDENTIAL_HELPER);
            call.command.env("LOGIN_USER", user(credentials)).env("LOGIN_PASSWORD", password);
        }
        for (key, variable, pem) in [
            ("sslCAInfo", "GIT_SSL_CAINFO", &self.repository.ca_certificates),
            ("sslCert", "GIT_SSL_CERT", &credentials.tls_client_certificate),
            ("sslKey", "GIT_SSL_KEY", &credentials.tls_client_key),
        ] {
            if !pem.is_empty() {
                let file = call.file(pem)?;
                call.set(&format!("http.{origin}/.{key}"), file);
                call.command.env_remove(variable);
            }
        }
        if self.repository.insecure {
            call.set(&format!("http.{origin}/.sslVerify"), "false");
        }
        Ok(())
    }

    fn configure_ssh(&self, call: &mut Call, relay: Option<&Relay>) -> Result<()> {
        let (key, hosts) = (call.file(&self.credentials.ssh_private_key)?, call.file(&self.repository.known_hosts)?);
        call.command.env("SSH_KEY", key).env("SSH_HOSTS", hosts);
        let strict = if self.repository.insecure { "no" } else { "yes" };
        let hosts = if self.repository.insecure { "/dev/null" } else { r#"\"$SSH_HOSTS\""# };
        let mut ssh = format!(
            "ssh -F /dev/null -i \"$SSH_KEY\" -o IdentitiesOnly=yes -o BatchMode=yes -o LogLevel=ERROR \
             -o ConnectTimeout=15 -o ServerAliveInterval=10 -o GlobalKnownHostsFile=/dev/null -o CheckHostIP=no \
             -o UpdateHostKeys=no -o StrictHostKeyChecking={strict} -o \"UserKnownHostsFile={hosts}\""
        );
        if let Some(relay) = relay {
            // Of two ports, ssh takes the first.
            ssh += &format!(" -p {} -o HostName=127.0.0.1 -o \"HostKeyAlias=$SSH_ALIAS\"", relay.port);
            call.command.env("SSH_ALIAS", &relay.known_as);
        }
        call.command.env("GIT_SSH_COMMAND", ssh).env("GIT_SSH_VARIANT", "ssh");
        Ok(())
    }

    /// A server may echo what it was sent. Temporary names and timings would make each message a new one.
    fn redact(&self, complaint: &str, credentials: &Credentials) -> String {
        static VARYING: LazyLock<Regex> = LazyLock::new(|| {
            // Also a URL's login, and its query, where LFS servers put signatures.
            let pattern =
                r" after \d+ (ms|milliseconds)|/\S*/\.tmp\w+|(?s:Errors logged to .*)|\?\S+=\S*|[^\s/@:]*:[^\s/]*@";
            Regex::new(pattern).expect("the pattern is valid")
        });
        let Credentials { username, password, bearer_token, .. } = credentials;
        let token = if password.is_empty() { username } else { password };
        let mut text = complaint.to_owned();
        for secret in [&basic(credentials), token, bearer_token, &self.repository.proxy] {
            if !secret.is_empty() {
                text = text.replace(secret, "***");
            }
        }
        VARYING.replace_all(&text, "").split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

fn user(credentials: &Credentials) -> &str {
    if credentials.username.is_empty() { "x-access-token" } else { &credentials.username }
}

fn basic(credentials: &Credentials) -> String {
    BASE64_STANDARD.encode(format!("{}:{}", user(credentials), credentials.password))
}
