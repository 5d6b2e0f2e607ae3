//! Google's application default credentials.

use std::{error::Error, time::Duration};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use google_cloud_auth::credentials::{AccessTokenCredentials, Builder, service_account};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, Token, causes, system_cause, variable};

/// With the second, the cluster knows a service account by its address instead of its number.
const SCOPES: [&str; 2] =
    ["https://www.googleapis.com/auth/cloud-platform", "https://www.googleapis.com/auth/userinfo.email"];
const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const ASSERTION_SECONDS: i64 = 3600;

/// The crate does not tell a token's expiry, but renews in time for as long as `kept` lives.
pub(super) async fn token(kept: &mut Option<AccessTokenCredentials>) -> Answer {
    let credentials = match kept {
        Some(credentials) => credentials,
        None => match service_account_key() {
            Some(key) => return exchange(key).await.map_err(|error| explain(&*error)),
            None => kept.insert(Builder::default().with_scopes(SCOPES).build_access_token_credentials().map_err(
                |_| "the file of GOOGLE_APPLICATION_CREDENTIALS is missing, malformed or of an unsupported type",
            )?),
        },
    };
    Ok(Token { text: credentials.access_token().await.map_err(|error| explain(&error))?.token, expiry: None })
}

fn service_account_key() -> Option<Value> {
    let key: Value = serde_json::from_slice(&std::fs::read(variable("GOOGLE_APPLICATION_CREDENTIALS")?).ok()?).ok()?;
    (key["type"] == "service_account").then_some(key)
}

/// RFC 7523. For a key, the crate makes a self-signed token, where clusters get an OAuth token from Argo CD.
async fn exchange(key: Value) -> Result<Token, Box<dyn Error>> {
    #[derive(Deserialize)]
    struct Grant {
        access_token: String,
        expires_in: u32,
    }
    let (url, now) = (key["token_uri"].as_str().unwrap_or(TOKEN_URL), jiff::Timestamp::now());
    let header = json!({"alg": "RS256", "typ": "JWT", "kid": key["private_key_id"]});
    let (from, until) = (now.as_second() - 10, now.as_second() - 10 + ASSERTION_SECONDS);
    let claims = json!({"iss": key["client_email"], "scope": SCOPES.join(" "), "aud": url, "iat": from, "exp": until});
    let signed = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let signature = service_account::Builder::new(key.clone()).build_signer()?.sign(signed.clone()).await?;
    let form = url::form_urlencoded::Serializer::new(String::new())
        .append_pair("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer")
        .append_pair("assertion", &format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
        .finish();
    let request =
        reqwest::Client::builder().build()?.post(url).header("content-type", "application/x-www-form-urlencoded");
    let grant: Grant = serde_json::from_slice(&request.body(form).send().await?.error_for_status()?.bytes().await?)?;
    Ok(Token { text: grant.access_token, expiry: Some(now.checked_add(Duration::from_secs(grant.expires_in.into()))?) })
}

fn explain(error: &(dyn Error + 'static)) -> String {
    match causes(error).find_map(|cause| cause.downcast_ref::<reqwest::Error>()).map(reqwest::Error::status) {
        Some(Some(status)) => format!("the token service answers {status}: check the account and its binding"),
        Some(None) => format!("the metadata server or the token service cannot be reached{}", system_cause(error)),
        None => format!("the credentials or the token service's answer cannot be used{}", system_cause(error)),
    }
}
