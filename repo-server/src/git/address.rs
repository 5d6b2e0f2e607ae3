//! Checks a repository's URL and takes the password out of it.

use url::Url;

use crate::failure::{Failure, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Transport {
    /// Credentials go to this origin only.
    Http {
        origin: String,
    },
    Ssh,
    Git,
    Local,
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
                Some((_, path)) if path.starts_with(':') && !text.contains('[') => Err(refuse("names a remote helper")),
                Some((host, _)) if !host.contains('/') => plain(Transport::Ssh),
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
            "ssh" | "git+ssh" => plain(Transport::Ssh),
            "git" => plain(Transport::Git),
            "file" => plain(Transport::Local),
            "oci" => Err(Failure::unsupported("an OCI source")),
            _ => Err(refuse("must be https, http, ssh or git")),
        }
    }
}

fn decode(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_transports_apart() {
        for (text, expected) in [
            ("git@git.example:team/config.git", Some(Transport::Ssh)),
            ("ssh://git@git.example:2222/config", Some(Transport::Ssh)),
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
    fn moves_the_login_out_of_the_url() {
        let address = Address::parse("https://robot:p%40ss@git.example/a.git").unwrap();
        assert_eq!(address.url, "https://git.example/a.git");
        assert_eq!(address.login, Some(("robot".into(), "p@ss".into())));
    }
}
