//! Checks a repository's URL and takes the password out of it.

use url::Url;

use crate::failure::{Failure, Result};
use crate::tree::path;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Transport {
    /// Credentials go to this origin only.
    Http {
        origin: String,
    },
    Ssh {
        host: String,
        port: u16,
    },
    Git,
    Local,
}

impl Transport {
    pub(super) fn server(&self) -> &str {
        match self {
            Self::Http { origin } => origin,
            Self::Ssh { host, .. } => host,
            Self::Git | Self::Local => "",
        }
    }
}

pub(super) struct Address {
    /// Free of secrets: fit for command lines, messages and metrics.
    pub(super) url: String,
    pub(super) transport: Transport,
    /// The user and password that the URL held.
    pub(super) login: Option<(String, String)>,
}

impl Address {
    pub(super) fn parse(text: &str) -> Result<Self> {
        // The text may hold a password, so no error quotes it.
        let refuse = |why: &str| Failure::invalid(format!("the repository's URL {why}"));
        let plain = |transport| Ok(Self { url: text.trim().to_owned(), transport, login: None });
        let text = text.trim();
        if text.is_empty() {
            return Err(refuse("is empty"));
        }
        if text.starts_with('-') || text.contains(char::is_control) {
            return Err(refuse("starts with a dash or holds a control character"));
        }
        if !text.contains("://") {
            return match text.split_once(':') {
                Some((helper, path)) if path.starts_with(':') && !helper.contains('[') => {
                    Err(refuse("names a remote helper"))
                }
                Some((authority, _)) if !authority.contains('/') => {
                    // An IPv6 address is in brackets, and has colons of its own.
                    let end = text.find("]:").filter(|_| authority.contains('[')).map_or(authority.len(), |at| at + 1);
                    let url = Url::parse(&format!("ssh://{}", &text[..end])).ok();
                    plain(url.and_then(|url| ssh(&url)).ok_or_else(|| refuse("has no valid host"))?)
                }
                _ => plain(Transport::Local),
            };
        }
        let mut url = Url::parse(text).map_err(|error| refuse(&format!("is not valid: {error}")))?;
        match url.scheme() {
            "http" | "https" => {
                let login = (!url.username().is_empty() || url.password().is_some())
                    .then(|| (decode(url.username()), decode(url.password().unwrap_or_default())));
                url.set_username("").and(url.set_password(None)).map_err(|()| refuse("has no host"))?;
                let origin = url.origin().ascii_serialization();
                Ok(Self { url: url.into(), transport: Transport::Http { origin }, login })
            }
            _ if url.password().is_some() => Err(refuse("holds a password, which only HTTP can use")),
            "ssh" | "git+ssh" => plain(ssh(&url).ok_or_else(|| refuse("has no valid host"))?),
            "git" => plain(Transport::Git),
            "file" => plain(Transport::Local),
            "oci" => Err(Failure::unsupported("an OCI source")),
            _ => Err(refuse("must be https, http, ssh or git")),
        }
    }

    /// A submodule's URL, which may be relative to this one.
    pub(super) fn join(&self, url: &str) -> Result<String> {
        if !url.starts_with("./") && !url.starts_with("../") {
            return Ok(url.to_owned());
        }
        let path_start = match (self.url.find("://"), &self.transport) {
            (Some(at), _) => self.url[at + 3..].find('/').map_or(self.url.len(), |end| at + 3 + end),
            (None, Transport::Ssh { .. }) => {
                self.url.find("]:").map(|at| at + 1).or(self.url.find(':')).unwrap_or(0) + 1
            }
            (None, _) => return Ok(format!("{}/{url}", self.url)),
        };
        let (site, own) = self.url.split_at(path_start);
        let joined = path::join(own, url).map_err(|_| Failure::invalid("the relative URL leaves the host"))?;
        Ok(format!("{site}{}{joined}", if site.ends_with(':') && !own.starts_with('/') { "" } else { "/" }))
    }
}

/// Neither the user nor the host may read as an option of `ssh`.
fn ssh(url: &Url) -> Option<Transport> {
    let host = url.host_str()?.to_lowercase();
    let is_plain = host.chars().all(|c| c.is_ascii_alphanumeric() || "-._[:]".contains(c));
    let is_option = host.starts_with('-') || decode(url.username()).starts_with('-');
    (is_plain && !is_option).then(|| Transport::Ssh { host, port: url.port().unwrap_or(22) })
}

fn decode(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_transports_apart() {
        let ssh = |host: &str, port| Some(Transport::Ssh { host: host.into(), port });
        for (text, expected) in [
            ("git@git.example:team/config.git", ssh("git.example", 22)),
            ("ssh://git@Git.example:2222/config", ssh("git.example", 2222)),
            ("git@[::1]:config", ssh("[::1]", 22)),
            ("ssh://-oProxyCommand=true/a", None),
            ("ssh://%2Do@git.example/a", None),
            ("git@$(true):a", None),
            ("https://Git.example:443/a", Some(Transport::Http { origin: "https://git.example".into() })),
            ("git://git.example/a", Some(Transport::Git)),
            ("file:///srv/a", Some(Transport::Local)),
            ("/srv/a:b", Some(Transport::Local)),
            ("../a", Some(Transport::Local)),
            ("ext::true", None),
            ("--upload-pack=true", None),
            ("ftp://git.example/a", None),
            ("https://git.example/a\nb", None),
            ("", None),
        ] {
            assert_eq!(Address::parse(text).ok().map(|address| address.transport), expected, "{text}");
        }
    }

    #[test]
    fn joins_relative_urls() {
        for (base, url, expected) in [
            ("https://h/team/app.git/", "../lib.git", Some("https://h/team/lib.git")),
            ("https://h/team/app", "./lib", Some("https://h/team/app/lib")),
            ("https://h/app", "../../other.example/lib", None),
            ("git@h:team/app.git", "../../other/lib", Some("git@h:other/lib")),
            ("git@h:/srv/app", "../lib", Some("git@h:/srv/lib")),
            ("ssh://git@h:2222/app", "../lib", Some("ssh://git@h:2222/lib")),
            ("https://h/app", "git@other:lib", Some("git@other:lib")),
        ] {
            assert_eq!(Address::parse(base).unwrap().join(url).ok().as_deref(), expected, "{base} {url}");
        }
    }

    #[test]
    fn no_text_gives_an_option_a_helper_or_a_url_with_its_password() {
        let pieces =
            ["https://", "ssh://", "u:hunter2@", "git@", "h", ":", "::", "/", "-", "[", "]", "..", "é", " ", "\n", "%"];
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let text: String = (0..random.u8(1..7)).filter_map(|_| random.choice(pieces)).collect();
            let Ok(address) = Address::parse(&text) else { continue };
            assert!(!address.url.starts_with('-') && !address.url.starts_with("h::"), "{text}");
            let has_login = address.login.as_ref().is_some_and(|(_, password)| password.contains("hunter2"));
            assert!(!has_login || address.url.matches("hunter2").count() < text.matches("hunter2").count(), "{text}");
            let _ = address.join("../a");
        }
    }

    #[test]
    fn moves_the_login_out_of_the_url() {
        let address = Address::parse("https://robot:p%40ss@git.example/a.git").unwrap();
        assert_eq!(address.url, "https://git.example/a.git");
        assert_eq!(address.login, Some(("robot".into(), "p@ss".into())));
    }
}
