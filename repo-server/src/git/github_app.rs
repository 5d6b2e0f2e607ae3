//! Trades a GitHub App's private key for the token of one of its installations.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use argosy_proto::repo::{Credentials, Repository};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use http::header::{ACCEPT, CONTENT_LENGTH, HeaderValue};
use http::{Method, StatusCode};
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use tokio::time::Instant;
use url::Url;

use crate::download::{self, web};
use crate::failure::{Failure, Result};

const API: &str = "https://api.github.com";
/// A token lasts an hour, and must outlast the fetch that it is used for.
const REUSE: Duration = Duration::from_secs(45 * 60);
/// A repository that keeps failing asks for a new token no more often.
const LEAST_USE: Duration = Duration::from_secs(60);
const DEADLINE: Duration = Duration::from_secs(30);
const ANSWER_BYTES: u64 = 4 << 20;

/// One for all repositories of an installation.
static TOKENS: LazyLock<moka::future::Cache<blake3::Hash, Token>> =
    LazyLock::new(|| moka::future::Cache::builder().max_capacity(10_000).time_to_live(REUSE).build());

#[derive(Clone)]
pub(super) struct Token {
    pub(super) text: String,
    key: blake3::Hash,
    issued: Instant,
}

impl Token {
    /// Git has failed with it, so it may have been revoked.
    pub(super) async fn doubt(self) {
        if self.issued.elapsed() > LEAST_USE {
            TOKENS.invalidate(&self.key).await;
        }
    }
}

/// `None` unless the credentials are a GitHub App's.
pub(super) async fn token(url: &str, repository: &Repository, credentials: &Credentials) -> Result<Option<Token>> {
    let Credentials { github_app_private_key: pem, password, bearer_token, .. } = credentials;
    if pem.is_empty() || !password.is_empty() || !bearer_token.is_empty() {
        return Ok(None);
    }
    let number = |key, text: &str| {
        text.trim().parse::<u64>().map_err(|_| Failure::invalid(format!("the Secret's {key} is not a number")))
    };
    let app = number("githubAppID", &credentials.github_app_id)?;
    let installation = Some(credentials.github_app_installation_id.trim()).filter(|id| !matches!(*id, "" | "0"));
    let installation = installation.map(|id| number("githubAppInstallationID", id)).transpose()?;
    let base = Some(credentials.github_app_base_url.trim().trim_end_matches('/')).filter(|base| !base.is_empty());
    let base = base.unwrap_or(API);
    let mut segments = url.trim_end_matches('/').trim_end_matches(".git").rsplit('/');
    let (name, owner) = (segments.next().unwrap_or_default(), segments.next().unwrap_or_default());
    let account = installation.map_or_else(|| format!("/{owner}"), |id| id.to_string());

    let key = download::key(&[base, &app.to_string(), &account, pem]);
    let issue = async {
        let repository = Repository { credentials: Some(credentials.clone()), ..repository.clone() };
        let api = Api { web: web::Web::new(base, &repository, DEADLINE).await?, jwt: jwt(app, pem)? };
        let installation = match installation {
            Some(id) => Some(id),
            None => api.ask(Method::GET, &format!("repos/{owner}/{name}/installation")).await?["id"].as_u64(),
        };
        let installation = installation.ok_or_else(malformed)?;
        let answer = api.ask(Method::POST, &format!("app/installations/{installation}/access_tokens")).await?;
        let text = answer["token"].as_str().filter(|text| !text.contains(char::is_control)).ok_or_else(malformed)?;
        Ok::<_, Failure>(Token { text: text.to_owned(), key, issued: Instant::now() })
    };
    let token = TOKENS.try_get_with(key, Box::pin(issue)).await;
    token.map(Some).map_err(|failure| Arc::unwrap_or_clone(failure).about(format_args!("the GitHub App {app}")))
}

struct Api {
    web: web::Web,
    jwt: String,
}

impl Api {
    async fn ask(&self, method: Method, path: &str) -> Result<Value> {
        let url =
            Url::parse(&format!("{}/{path}", self.web.url.as_str().trim_end_matches('/'))).map_err(|_| malformed())?;
        let mut headers = web::authorized(Some(&web::secret_header(&format!("Bearer {}", self.jwt))?));
        headers.insert(ACCEPT, HeaderValue::from_static("application/vnd.github+json"));
        headers.insert(CONTENT_LENGTH, 0.into());
        let response = self.web.send(method, &url, headers).await?;
        let is_throttled = response.headers().contains_key("retry-after")
            || response.headers().get("x-ratelimit-remaining").is_some_and(|left| left == "0");
        let response = match response.status() {
            StatusCode::CREATED => response,
            StatusCode::FORBIDDEN if is_throttled => return Err(Failure::outage("GitHub's rate limit is reached")),
            StatusCode::UNAUTHORIZED => return Err(Failure::invalid("GitHub refuses its id or its private key")),
            _ => web::success(response, &url)?,
        };
        serde_json::from_slice(&web::read(response, ANSWER_BYTES).await?).map_err(|_| malformed())
    }
}

fn malformed() -> Failure {
    Failure::invalid("the answer is not that of GitHub's API; githubAppEnterpriseBaseUrl usually ends in /api/v3")
}

fn jwt(app: u64, pem: &str) -> Result<String> {
    let unusable = || Failure::invalid("githubAppPrivateKey is not an RSA private key in PEM");
    let key = match PrivateKeyDer::from_pem_slice(pem.trim().as_bytes()).map_err(|_| unusable())? {
        PrivateKeyDer::Pkcs1(key) => RsaKeyPair::from_der(key.secret_pkcs1_der()),
        other => RsaKeyPair::from_pkcs8(other.secret_der()),
    };
    let key = key.map_err(|_| unusable())?;
    // GitHub allows ten minutes, and its clock may differ from ours.
    let now = jiff::Timestamp::now().as_second();
    let parts =
        [json!({"alg": "RS256", "typ": "JWT"}), json!({"iss": app.to_string(), "iat": now - 60, "exp": now + 300})];
    let message = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mut signature = vec![0; key.public().modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature).map_err(|_| unusable())?;
    Ok(format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}
