//! How to reach each repository: `repository` and `repo-creds` Secrets, private CAs and SSH known hosts.

mod address;
mod charts;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;

pub use address::{locate, normalize_url};
pub use charts::ChartRepository;

use crate::secret::Secret;

/// A `repository` Secret with any of these takes nothing from a template.
const CREDENTIAL_KEYS: [&str; 9] = [
    "username",
    "password",
    "bearerToken",
    "sshPrivateKey",
    "tlsClientCertData",
    "githubAppPrivateKey",
    "gcpServiceAccountKey",
    "azureServicePrincipalClientSecret",
    "useAzureWorkloadIdentity",
];
/// Argo CD reads these from a `repository` Secret only.
const NOT_INHERITED: [&str; 3] = ["insecure", "insecureIgnoreHostKey", "enableLfs"];
const UNSUPPORTED_KEYS: [&str; 2] = ["gcpServiceAccountKey", "azureServicePrincipalClientSecret"];
const UNSUPPORTED_FLAGS: [&str; 1] = ["useAzureWorkloadIdentity"];

/// Everything in the control namespace that says how to reach repositories.
#[derive(Clone, Default, PartialEq)]
pub struct Repositories {
    /// By normalised URL.
    repositories: BTreeMap<String, Vec<Entry>>,
    templates: Vec<Entry>,
    /// By host.
    tls_certs: BTreeMap<String, String>,
    known_hosts: String,
}

/// How to reach one repository. Empty strings are unset.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Access {
    pub credentials: Credentials,
    /// PEM certificates to trust for its host.
    pub ca_certificates: String,
    /// Set for SSH only.
    pub known_hosts: String,
    /// Verify neither the TLS certificate nor the SSH host key.
    pub insecure: bool,
    /// Fetch the files that are in Git LFS.
    pub lfs: bool,
    pub proxy: String,
    pub no_proxy: String,
    /// Reach an OCI registry with no TLS.
    pub plain_http: bool,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Credentials {
    pub username: String,
    pub password: String,
    pub bearer_token: String,
    pub ssh_private_key: String,
    pub tls_client_certificate: String,
    pub tls_client_key: String,
    pub force_basic_auth: bool,
    pub github_app_private_key: String,
    pub github_app_id: String,
    pub github_app_installation_id: String,
    pub github_app_base_url: String,
}

/// A Secret that cannot be used. It concerns only the repositories that the Secret is for.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the repository's Secret {secret} sets {key}, which is not supported")]
    Unsupported { secret: String, key: &'static str },
    #[error("the repository's Secret {secret} has a value for {key} that is neither true nor false")]
    NotBoolean { secret: String, key: &'static str },
}

impl Repositories {
    /// Secrets of other types are skipped. `tls_certs` is the data of `argocd-tls-certs-cm`, and `known_hosts` the
    /// key `ssh_known_hosts` of `argocd-ssh-known-hosts-cm`.
    pub fn new<'a>(
        secrets: impl IntoIterator<Item = &'a Secret>,
        tls_certs: &BTreeMap<String, String>,
        known_hosts: &str,
    ) -> Self {
        let tls_certs = tls_certs.iter().map(|(host, pem)| (host.to_lowercase(), pem.clone())).collect();
        let mut all = Self { tls_certs, known_hosts: known_hosts.to_owned(), ..Self::default() };
        // Of two Secrets that fit equally well, the first by name wins, on every shard.
        let mut secrets: Vec<_> = secrets.into_iter().collect();
        secrets.sort_by_key(|secret| &secret.name);
        for secret in secrets {
            let Some(url) = secret.data.get("url") else { continue };
            let entry = || Entry { secret: secret.name.clone(), url: normalize_url(url), data: secret.data.clone() };
            match secret.secret_type() {
                "repository" => all.repositories.entry(normalize_url(url)).or_default().push(entry()),
                "repo-creds" => all.templates.push(entry()),
                _ => {}
            }
        }
        all
    }

    /// How an application of `project` reaches `url`. A repository that no Secret is for is reached anonymously.
    pub fn access(&self, url: &str, project: &str) -> Result<Access, Error> {
        let normalized = normalize_url(url);
        let own = self.repositories.get(&normalized).and_then(|entries| {
            [project, ""].iter().find_map(|&scope| entries.iter().find(|entry| entry.project() == scope))
        });
        let template = if own.is_some_and(Entry::has_credentials) { None } else { self.template(&normalized) };
        let keys = Keys { own, template };
        keys.check_supported()?;

        let ssh = address::is_ssh(url.trim());
        let ca_certificates = address::host(url.trim()).filter(|_| !ssh).and_then(|host| self.tls_certs.get(&host));
        Ok(Access {
            credentials: Credentials {
                username: keys.text("username"),
                password: keys.text("password"),
                bearer_token: keys.text("bearerToken"),
                ssh_private_key: keys.text("sshPrivateKey"),
                tls_client_certificate: keys.text("tlsClientCertData"),
                tls_client_key: keys.text("tlsClientCertKey"),
                force_basic_auth: keys.flag("forceHttpBasicAuth")?,
                github_app_private_key: keys.text("githubAppPrivateKey"),
                github_app_id: keys.text("githubAppID"),
                github_app_installation_id: keys.text("githubAppInstallationID"),
                github_app_base_url: keys.text("githubAppEnterpriseBaseUrl"),
            },
            ca_certificates: ca_certificates.cloned().unwrap_or_default(),
            known_hosts: if ssh { self.known_hosts.clone() } else { String::new() },
            insecure: keys.flag("insecure")? || keys.flag("insecureIgnoreHostKey")?,
            lfs: keys.flag("enableLfs")?,
            proxy: keys.text("proxy"),
            no_proxy: keys.text("noProxy"),
            plain_http: keys.flag("insecureOCIForceHttp")?,
        })
    }

    /// Whether a Secret registers `url` for this project in particular, which permits the project to use it.
    pub fn is_scoped_to(&self, url: &str, project: &str) -> bool {
        self.repositories.get(&normalize_url(url)).into_iter().flatten().any(|entry| entry.project() == project)
    }

    /// The longest template that covers a normalised URL.
    fn template(&self, url: &str) -> Option<&Entry> {
        let covering = self.templates.iter().filter(|template| address::covers(&template.url, url));
        covering.min_by_key(|template| std::cmp::Reverse(template.url.len()))
    }
}

#[derive(Clone, PartialEq)]
struct Entry {
    secret: String,
    /// Normalised.
    url: String,
    data: BTreeMap<String, String>,
}

impl Entry {
    fn get(&self, key: &str) -> Option<&str> {
        self.data.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn project(&self) -> &str {
        self.get("project").unwrap_or_default()
    }

    fn has_credentials(&self) -> bool {
        let is_set = |key, value| !(key == "useAzureWorkloadIdentity" && boolean(value) == Some(false));
        CREDENTIAL_KEYS.iter().any(|&key| self.get(key).is_some_and(|value| is_set(key, value)))
    }
}

/// The keys of a repository's own Secret, over those of its template.
struct Keys<'a> {
    own: Option<&'a Entry>,
    template: Option<&'a Entry>,
}

impl Keys<'_> {
    /// The name of the Secret that sets `key`, and the value.
    fn find(&self, key: &str) -> Option<(&str, &str)> {
        let template = self.template.filter(|_| !NOT_INHERITED.contains(&key));
        self.own.into_iter().chain(template).find_map(|entry| Some((entry.secret.as_str(), entry.get(key)?)))
    }

    fn text(&self, key: &str) -> String {
        self.find(key).map(|(_, value)| value.to_owned()).unwrap_or_default()
    }

    fn flag(&self, key: &'static str) -> Result<bool, Error> {
        let Some((secret, value)) = self.find(key) else { return Ok(false) };
        boolean(value).ok_or_else(|| Error::NotBoolean { secret: secret.to_owned(), key })
    }

    fn check_supported(&self) -> Result<(), Error> {
        for key in UNSUPPORTED_KEYS.into_iter().chain(UNSUPPORTED_FLAGS) {
            if let Some((secret, _)) = self.find(key)
                && (UNSUPPORTED_KEYS.contains(&key) || self.flag(key)?)
            {
                return Err(Error::Unsupported { secret: secret.to_owned(), key });
            }
        }
        Ok(())
    }
}

/// The spellings that Go reads.
fn boolean(value: &str) -> Option<bool> {
    match value.trim() {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

/// Even a URL can hold a password.
impl fmt::Debug for Repositories {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Repositories").finish_non_exhaustive()
    }
}

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Access").field("insecure", &self.insecure).finish_non_exhaustive()
    }
}
