//! Takes the credentials out of every URL that the API shows, in whichever field or message it stands.

use std::borrow::Cow;
use std::sync::LazyLock;

use axum::body::{Body, to_bytes};
use axum::http::StatusCode;
use axum::http::header::CONTENT_LENGTH;
use axum::response::Response;
use regex::bytes::Regex;

/// Of each match, the two groups stay. None takes a quote, or half of an escape, so JSON remains JSON.
static CREDENTIALS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    [
        // A login, which may be a token alone. It ends at `","`, or it would take the next fields of compact JSON.
        r#"(://)(?:[^\s/"\\]|(?:\\["\\])+,*[^\s/"\\,])+(?:(?:\\["\\])+,*)?(@)"#,
        // A password with a slash that nobody escaped. Digits and a slash are a port and a path.
        r#"(://)[^\s/:@"\\\[]+:\d*[^\d\s/@"\\][^\s@"\\]*(@)"#,
        // A password where there is no scheme, as for an OCI registry.
        r#"(:)[^\s/:@"\\]+(@[\w.-]+(?::\d+)?/)"#,
        r#"([?&][\w.-]*(?i:token|secret|password|pwd|key|sig|signature|credential|auth)=)[^\s&"'\\]+()"#,
    ]
    .map(|pattern| Regex::new(&format!("(?-u){pattern}")).expect("the pattern is valid"))
});

pub(super) async fn mask_response(response: Response) -> Result<Response, StatusCode> {
    let (mut head, body) = response.into_parts();
    let body = to_bytes(body, usize::MAX).await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    head.headers.remove(CONTENT_LENGTH);
    Ok(Response::from_parts(head, Body::from(mask(body.into()))))
}

fn mask(mut text: Vec<u8>) -> Vec<u8> {
    for pattern in &*CREDENTIALS {
        if let Cow::Owned(masked) = pattern.replace_all(&text, b"${1}***${2}") {
            text = masked;
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(text: &str) -> String {
        serde_json::from_slice(&mask(serde_json::to_vec(text).unwrap())).unwrap()
    }

    #[test]
    fn credentials_go() {
        for (text, expected) in [
            ("https://user:hunter2@host/a.git", "https://***@host/a.git"),
            ("cannot fetch \"https://token@host\": 401", "cannot fetch \"https://***@host\": 401"),
            ("https://me@example.com:p@ß\"\\@host/a", "https://***@host/a"),
            (r#"["https://me:a",b",@host","me@example.com"]"#, r#"["https://***@host","me@example.com"]"#),
            ("https://user:hun/ter2@host/a", "https://***@host/a"),
            ("user:hunter2@registry:5000/charts", "user:***@registry:5000/charts"),
            ("https://host/a?ref=main&access_token=abc\nnext", "https://host/a?ref=main&access_token=***\nnext"),
            ("https://host/?X-Amz-Signature=abc&b=c", "https://host/?X-Amz-Signature=***&b=c"),
        ] {
            assert_eq!(masked(text), expected);
        }
    }

    #[test]
    fn all_else_stays() {
        for text in [
            "git@host:team/a.git",
            "oci://host:5000/a:1@sha256:abc",
            "https://[::1]:6443/a@b",
            "nginx:1.28@sha256:abc",
            "serviceAccount:robot@example.com",
            "https://host and me@example.com",
            r#"{"url":"https://host","mail":"me@example.com"}"#,
            "postgres://host/db?sslmode=disable",
        ] {
            assert_eq!(masked(text), text);
        }
    }

    #[test]
    fn json_stays_json() {
        let pieces = ["://", ":", "@", "/", "\\", "\"", "\n", "\u{1}", "é", "a", "1", "?key=", "&", " "];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let texts = [(); 2].map(|()| (0..12).filter_map(|_| random.choice(pieces)).collect::<String>());
            let json = mask(serde_json::to_vec(&texts).unwrap());
            assert!(serde_json::from_slice::<[String; 2]>(&json).is_ok(), "{texts:?}");
        }
    }
}
