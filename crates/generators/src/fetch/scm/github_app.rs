//! Tokens of a GitHub App's installation.

use argosy_model::secret::Secret;
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use http::Method;
use http::header::AUTHORIZATION;
use jiff::{SignedDuration, Timestamp};
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use url::Url;

use crate::fetch::{Failure, Outside, Request, Trust, credential, decode, url};

/// A token must outlast the run that it is used for.
const MARGIN: SignedDuration = SignedDuration::from_mins(20);

pub(super) struct App {
    pub(super) api: String,
    id: String,
    installation: String,
    key: RsaKeyPair,
}

#[derive(Deserialize)]
pub(super) struct Token {
    token: String,
    expires_at: Timestamp,
}

#[derive(Deserialize)]
struct Installation {
    id: u64,
}

impl App {
    pub(super) fn read(secret: &Secret) -> Result<Self, String> {
        let value = |key| secret.value(key).trim().to_owned();
        let pem: String =
            secret.value("githubAppPrivateKey").lines().map(str::trim).filter(|line| !line.starts_with('-')).collect();
        let der = BASE64_STANDARD.decode(pem).unwrap_or_default();
        let key = RsaKeyPair::from_der(&der).or_else(|_| RsaKeyPair::from_pkcs8(&der));
        Ok(Self {
            api: value("githubAppEnterpriseBaseUrl"),
            id: value("githubAppID"),
            installation: value("githubAppInstallationID"),
            key: key.map_err(|_| format!("githubAppPrivateKey in the Secret {} is not an RSA key", secret.name))?,
        })
    }

    pub(super) async fn token(
        &self,
        base: &str,
        account: &str,
        trust: &Trust,
        outside: &dyn Outside,
        kept: &mut Option<Token>,
    ) -> Result<String, Failure> {
        if let Some(kept) = kept.as_ref().filter(|kept| Timestamp::now() + MARGIN < kept.expires_at) {
            return Ok(kept.token.clone());
        }
        let mut installation = self.installation.clone();
        if matches!(installation.as_str(), "" | "0") {
            // This path serves organisations too.
            let url = url(base, &["users", account, "installation"])?;
            installation = self.call::<Installation>(Method::GET, url, trust, outside).await?.id.to_string();
        }
        let url = url(base, &["app", "installations", &installation, "access_tokens"])?;
        Ok(kept.insert(self.call(Method::POST, url, trust, outside).await?).token.clone())
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        url: Url,
        trust: &Trust,
        outside: &dyn Outside,
    ) -> Result<T, Failure> {
        let mut request = Request::new(method, url.clone(), trust.clone());
        request.headers.extend([credential(AUTHORIZATION, "Bearer ", &self.assertion()?)?]);
        Ok(decode(&url, request.send(outside, &[]).await?.body())?)
    }

    /// A JSON Web Token, dated back a minute for clocks that differ.
    fn assertion(&self) -> Result<String, String> {
        let now = Timestamp::now().as_second();
        let parts = [json!({"alg": "RS256", "typ": "JWT"}), json!({"iss": self.id, "iat": now - 60, "exp": now + 300})];
        let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; self.key.public().modulus_len()];
        let outcome = self.key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature);
        outcome.map_err(|_| "cannot sign with the GitHub App's key")?;
        Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }
}
