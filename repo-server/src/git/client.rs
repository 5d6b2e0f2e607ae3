//! Runs git against one repository with one set of credentials.
//!
//! Secrets travel in the environment and in private files, never as arguments.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use argosy_proto::repo::{Credentials, Repository};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tempfile::TempPath;
use tokio::process::Command;

use super::Host;
use super::address::{Address, Transport};
use crate::failure::{Failure, Result};
use crate::metrics;
use crate::process::{self, Limits, RunError};

/// Room for the listing of about a million refs.
const OUTPUT_BYTES: usize = 128 << 20;
const LISTING_TIME: Duration = Duration::from_secs(60);
const NETWORK_VARIABLES: &[&str] = &[
    "http_proxy",
    "https_proxy",
    "HTTPS_PROXY",
    "all_proxy",
    "ALL_PROXY",
    "no_proxy",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "GIT_SSL_CAINFO",
];
/// `printf` is built into the shell, so the password appears in no process's arguments.
const CREDENTIAL_HELPER: &str =
    r#"!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$LOGIN_USER" "$LOGIN_PASSWORD"; }; f"#;

pub(super) struct Client {
    host: Arc<Host>,
    address: Address,
    repository: Repository,
    credentials: Credentials,
}

impl Client {
    pub(super) fn new(host: Arc<Host>, repository: &Repository) -> Result<Self> {
        let mut address = Address::parse(&repository.url)?;
        let mut repository = repository.clone();
        let mut credentials = repository.credentials.take().unwrap_or_default();
        if let Some(login) = address.login.take() {
            (credentials.username, credentials.password) = login;
        }
        for secret in [&mut credentials.username, &mut credentials.password, &mut credentials.bearer_token] {
            // Secrets made from files end with a line break.
            secret.truncate(secret.trim_end_matches(['\r', '\n']).len());
            if secret.contains(['\r', '\n', '\0']) {
                return Err(Failure::invalid("the user name, password or token holds a line break").about(address.url));
            }
        }
        match address.transport {
            Transport::Local if !host.settings.local_repositories => Err(Failure::invalid(
                "the repository's URL is a local path, which needs the repo-server's --allow-local-repositories",
            )),
            Transport::Ssh if !repository.proxy.is_empty() => Err(Failure::unsupported("a proxy for SSH")),
            _ => Ok(Self { host, address, repository, credentials }),
        }
    }

    pub(super) fn url(&self) -> &str {
        &self.address.url
    }

    pub(super) async fn list(&self) -> Result<Vec<u8>> {
        let time = self.host.settings.timeout.min(LISTING_TIME);
        self.run("ls-remote", &[], &[], &self.host.blank, time).await
    }

    pub(super) async fn fetch(&self, mirror: &Path, refspecs: &[&str]) -> Result<()> {
        let flags = ["--quiet", "--prune", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"];
        self.run("fetch", &flags, refspecs, mirror, self.host.settings.timeout).await.map(drop)
    }

    async fn run(&self, verb: &str, flags: &[&str], rest: &[&str], folder: &Path, time: Duration) -> Result<Vec<u8>> {
        let _turn = self.host.connections.acquire().await;
        let mut call = Call::new(&self.host, folder);
        match &self.address.transport {
            Transport::Http { origin } => self.configure_http(&mut call, origin)?,
            Transport::Ssh if !self.host.settings.ambient_credentials => self.configure_ssh(&mut call)?,
            Transport::Ssh | Transport::Git | Transport::Local => {}
        }
        call.command.arg(verb).args(flags).arg("--").arg(self.url()).args(rest);
        let _timer = metrics::git_request(self.url(), verb);
        process::run(&mut call.command, Limits { time, output_bytes: OUTPUT_BYTES }).await.map_err(|error| {
            let failure = match error {
                RunError::Failed(complaint) => {
                    let Failure { cause, message } = classify(complaint);
                    Failure { cause, message: self.redact(&message) }
                }
                RunError::TimedOut(_) | RunError::Killed => Failure::outage(error.to_string()),
                RunError::Io(_) | RunError::TooLarge(_) => Failure::invalid(error.to_string()),
            };
            failure.about(format_args!("git {verb} {}", self.url()))
        })
    }

    fn configure_http(&self, call: &mut Call, origin: &str) -> Result<()> {
        let Credentials { username, password, bearer_token, .. } = &self.credentials;
        let has_login = !username.is_empty() || !password.is_empty();
        let username = if username.is_empty() { "x-access-token" } else { username };
        let authorization = if has_login && self.credentials.force_basic_auth {
            Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}"))))
        } else {
            (!bearer_token.is_empty()).then(|| format!("Bearer {bearer_token}"))
        };
        // Git asks a helper again after a redirect, but would take a header or a certificate along to any host.
        if authorization.is_some() || !self.credentials.tls_client_certificate.is_empty() {
            call.set("http.followRedirects", "false");
        }
        if let Some(authorization) = authorization {
            call.set("http.extraHeader", &format!("Authorization: {authorization}"));
        } else if has_login {
            call.set(&format!("credential.{origin}.helper"), CREDENTIAL_HELPER);
            call.command.env("LOGIN_USER", username).env("LOGIN_PASSWORD", password);
        }
        for (variable, pem) in [
            ("GIT_SSL_CAINFO", &self.repository.ca_certificates),
            ("GIT_SSL_CERT", &self.credentials.tls_client_certificate),
            ("GIT_SSL_KEY", &self.credentials.tls_client_key),
        ] {
            if !pem.is_empty() {
                call.file(variable, pem)?;
            }
        }
        if self.repository.insecure {
            call.set("http.sslVerify", "false");
        }
        if !self.repository.proxy.is_empty() {
            call.set("http.proxy", &self.repository.proxy);
            call.command.env("no_proxy", &self.repository.no_proxy).env("NO_PROXY", &self.repository.no_proxy);
        }
        Ok(())
    }

    fn configure_ssh(&self, call: &mut Call) -> Result<()> {
        call.file("SSH_KEY", &self.credentials.ssh_private_key)?;
        call.file("SSH_HOSTS", &self.repository.known_hosts)?;
        let strict = if self.repository.insecure { "no" } else { "yes" };
        let hosts = if self.repository.insecure { "/dev/null" } else { r#"\"$SSH_HOSTS\""# };
        let ssh = format!(
            "ssh -F /dev/null -i \"$SSH_KEY\" -o IdentitiesOnly=yes -o BatchMode=yes -o LogLevel=ERROR \
             -o ConnectTimeout=15 -o ServerAliveInterval=10 -o GlobalKnownHostsFile=/dev/null \
             -o StrictHostKeyChecking={strict} -o \"UserKnownHostsFile={hosts}\""
        );
        call.command.env("GIT_SSH_COMMAND", ssh).env("GIT_SSH_VARIANT", "ssh");
        Ok(())
    }

    /// A server may echo what it was sent. Temporary names and timings would make each message a new one.
    fn redact(&self, complaint: &str) -> String {
        let Credentials { username, password, bearer_token, .. } = &self.credentials;
        let basic = BASE64_STANDARD.encode(format!("{username}:{password}"));
        let token = if password.is_empty() { username } else { password };
        let mut text = complaint.to_owned();
        for secret in [&basic, token, bearer_token, &self.repository.proxy] {
            if !secret.is_empty() {
                text = text.replace(secret, "***");
            }
        }
        static VARYING: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new(r" after \d+ (ms|milliseconds)|/\S*/\.tmp\w+").expect("the pattern is valid")
        });
        VARYING.replace_all(&text, "").split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

/// Git exits with 128 whatever went wrong, so its words are all there is to go by.
fn classify(complaint: String) -> Failure {
    const AWAY: &[&str] = &[
        "could not resolve",
        "failed to connect",
        "couldn't connect",
        "unable to connect",
        "unable to look up",
        "connection refused",
        "connection reset",
        "connection closed",
        "timed out",
        "too slow",
        "no route to host",
        "network is unreachable",
        "empty reply",
        "recv failure",
        "send failure",
        "transfer closed",
        "early eof",
        "unexpected eof",
        "unexpected disconnect",
        "non-properly terminated",
        "ssl_error_syscall",
        "not closed cleanly",
        "hung up unexpectedly",
        "no space left",
        "error: 408",
        "error: 429",
        "error: 5",
        "response 5",
        "code 5",
    ];
    let lower = complaint.to_lowercase();
    if AWAY.iter().any(|sign| lower.contains(sign)) {
        Failure::outage(complaint)
    } else if lower.contains("terminal prompts disabled") {
        Failure::invalid("authentication required, and there are no credentials for this host")
    } else {
        Failure::invalid(complaint)
    }
}

/// One git command, and the files that must live as long as it runs.
struct Call<'a> {
    command: Command,
    host: &'a Host,
    settings: usize,
    files: Vec<TempPath>,
}

impl<'a> Call<'a> {
    fn new(host: &'a Host, git_dir: &Path) -> Self {
        let mut command = if host.settings.ambient_credentials {
            Command::new("git")
        } else {
            let mut command = process::isolated("git");
            process::inherit(&mut command, NETWORK_VARIABLES);
            command.env("HOME", &host.blank).env("GIT_CONFIG_NOSYSTEM", "1");
            command
        };
        let local = if host.settings.local_repositories { ":file" } else { "" };
        command.current_dir(&host.scratch).env("GIT_DIR", git_dir).env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C");
        command.env("GIT_ALLOW_PROTOCOL", format!("https:http:ssh:git{local}"));
        let mut call = Self { command, host, settings: 0, files: Vec::new() };
        // A pack appears whole, so a reader that finds a commit also finds its trees.
        call.set("fetch.unpackLimit", "1");
        call.set("gc.autoDetach", "false");
        call.set("maintenance.autoDetach", "false");
        call.set("http.lowSpeedLimit", "1");
        call.set("http.lowSpeedTime", "30");
        call
    }

    fn set(&mut self, key: &str, value: &str) {
        let index = self.settings;
        self.settings += 1;
        self.command.env(format!("GIT_CONFIG_KEY_{index}"), key).env(format!("GIT_CONFIG_VALUE_{index}"), value);
        self.command.env("GIT_CONFIG_COUNT", self.settings.to_string());
    }

    /// Writes a file that only we can read, and names it in a variable.
    fn file(&mut self, variable: &str, content: &str) -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.host.scratch)?;
        // OpenSSH refuses a key with CRLF or with no final line break.
        writeln!(file, "{}", content.trim().replace("\r\n", "\n"))?;
        self.command.env(variable, file.path());
        self.files.push(file.into_temp_path());
        Ok(())
    }
}
