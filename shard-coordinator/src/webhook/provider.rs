//! Who sent a webhook, and whether it proves that it knows the secret.

use axum::http::HeaderMap;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::hmac;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Provider {
    GitHub,
    GitLab,
    /// Also Gogs and Forgejo.
    Gitea,
    BitbucketCloud,
    BitbucketServer,
    AzureDevOps,
}

impl Provider {
    /// With the name of the event, if a header has it. Gitea sends GitHub's headers too, so the order matters.
    pub(super) fn of(headers: &HeaderMap) -> Option<(Self, &str)> {
        let bitbucket = if headers.contains_key("x-hook-uuid") { Self::BitbucketCloud } else { Self::BitbucketServer };
        let marks = [
            (Self::AzureDevOps, "x-vss-activityid"),
            (Self::Gitea, "x-gitea-event"),
            (Self::Gitea, "x-gogs-event"),
            (Self::GitHub, "x-github-event"),
            (Self::GitLab, "x-gitlab-event"),
            (bitbucket, "x-event-key"),
        ];
        marks.into_iter().find_map(|(provider, name)| Some((provider, headers.get(name)?.to_str().ok()?)))
    }

    /// `secret` gives the value of a key of `argocd-secret`. As in Argo CD, a provider with none is trusted.
    pub(super) fn verify(self, headers: &HeaderMap, body: &[u8], secret: impl Fn(&str) -> String) -> bool {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let signed = |key: &str, name, prefix| same(header(name), &sign(key, body, prefix));
        let passes = |name, check: &dyn Fn(&str) -> bool| Some(secret(name)).is_some_and(|s| s.is_empty() || check(&s));
        match self {
            Self::GitHub => passes("webhook.github.secret", &|key| signed(key, "x-hub-signature-256", "sha256=")),
            Self::GitLab => passes("webhook.gitlab.secret", &|token| same(header("x-gitlab-token"), token)),
            Self::Gitea => passes("webhook.gogs.secret", &|key| {
                signed(key, "x-gitea-signature", "") || signed(key, "x-gogs-signature", "")
            }),
            Self::BitbucketCloud => passes("webhook.bitbucket.uuid", &|uuid| {
                same(header("x-hook-uuid").trim_matches(['{', '}']), uuid.trim_matches(['{', '}']))
            }),
            Self::BitbucketServer => {
                passes("webhook.bitbucketserver.secret", &|key| signed(key, "x-hub-signature", "sha256="))
            }
            Self::AzureDevOps => {
                let login = ["webhook.azuredevops.username", "webhook.azuredevops.password"].map(secret).join(":");
                login == ":" || same(header("authorization"), &format!("Basic {}", BASE64_STANDARD.encode(login)))
            }
        }
    }
}

fn sign(key: &str, body: &[u8], prefix: &str) -> String {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()), body);
    tag.as_ref().iter().fold(prefix.to_owned(), |text, byte| format!("{text}{byte:02x}"))
}

/// Hashes compare in constant time.
fn same(given: &str, expected: &str) -> bool {
    blake3::hash(given.as_bytes()) == blake3::hash(expected.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_provider_must_prove_its_own_secret() {
        // Test case 2 of RFC 4231.
        let (key, body) = ("Jefe", b"what do ya want for nothing?");
        let tag = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";
        let prefixed = &*format!("sha256={tag}");
        for (marks, name, proof) in [
            (&["x-github-event"][..], "github.secret", ("x-hub-signature-256", prefixed)),
            (&["x-gitlab-event"], "gitlab.secret", ("x-gitlab-token", key)),
            (&["x-github-event", "x-gitea-event"], "gogs.secret", ("x-gitea-signature", tag)),
            (&["x-gogs-event"], "gogs.secret", ("x-gogs-signature", tag)),
            (&["x-event-key", "x-hook-uuid"], "bitbucket.uuid", ("x-hook-uuid", "{Jefe}")),
            (&["x-event-key"], "bitbucketserver.secret", ("x-hub-signature", prefixed)),
            (&["x-vss-activityid"], "azuredevops.password", ("authorization", "Basic OkplZmU=")),
        ] {
            let verify = |headers: &HeaderMap, value: &str| {
                let secret =
                    |asked: &str| if asked == format!("webhook.{name}") { value.into() } else { String::new() };
                Provider::of(headers).unwrap().0.verify(headers, body, secret)
            };
            let mut headers: HeaderMap = marks.iter().map(|n| (n.parse().unwrap(), "push".parse().unwrap())).collect();
            assert!(verify(&headers, "") && !verify(&headers, key), "{name}");
            headers.insert(proof.0, proof.1.parse().unwrap());
            assert!(verify(&headers, key) && !verify(&headers, "other"), "{name}");
        }
    }
}
