//! HTTP for one repository. Its credentials and client certificate go to its own origin only.

use std::error::Error;
use std::io::{Seek, Write};
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use argosy_proto::repo::{Credentials, Repository};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, LOCATION};
use reqwest::{Certificate, Client, Identity, Method, NoProxy, Proxy, Response, StatusCode, redirect};
use ring::digest::{Context, SHA256};
use url::Url;

use crate::failure::{Failure, Result};

const REDIRECTS: usize = 10;
const STALL: Duration = Duration::from_secs(30);

pub(crate) struct Web {
    /// Free of the user and password that it was written with.
    pub(crate) url: Url,
    /// The value of an `Authorization` header.
    pub(crate) login: Option<HeaderValue>,
    own: Client,
    /// Has no client certificate.
    foreign: Client,
    timeout: Duration,
}

impl Web {
    /// `url` stands in for the repository's, which may be spelled in a way of its own.
    pub(crate) async fn new(url: &str, repository: &Repository, timeout: Duration) -> Result<Self> {
        // The text may hold a password, so no error quotes it.
        let mut url = Url::parse(url.trim()).map_err(|error| Failure::invalid(format!("not a valid URL: {error}")))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(Failure::invalid(format!("a download cannot use {}://", url.scheme())));
        }
        let mut credentials = repository.credentials.clone().unwrap_or_default();
        if !url.username().is_empty() || url.password().is_some() {
            let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
            credentials.username = decode(url.username());
            credentials.password = decode(url.password().unwrap_or_default());
            url.set_username("").and(url.set_password(None)).map_err(|()| Failure::invalid("the URL has no host"))?;
        }
        let identity = format!("{}\n{}", credentials.tls_client_certificate, credentials.tls_client_key);
        let (own, foreign) = (client(repository, identity.trim()).await?, client(repository, "").await?);
        Ok(Self { url, login: login(&credentials)?, own, foreign, timeout })
    }

    pub(super) fn is_own(&self, url: &Url) -> bool {
        url.origin() == self.url.origin()
    }

    /// Follows redirects. An `Authorization` header stays with the origin of `url`.
    pub(crate) async fn send(&self, method: Method, url: &Url, mut headers: HeaderMap) -> Result<Response> {
        let mut next = url.clone();
        for _ in 0..=REDIRECTS {
            let client = if self.is_own(&next) { &self.own } else { &self.foreign };
            let request = client.request(method.clone(), next.clone()).headers(headers.clone()).timeout(self.timeout);
            let response = request.send().await.map_err(|error| broken(&error).about(label(url)))?;
            let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
            let Some(location) = location.and_then(|location| next.join(location.to_str().ok()?).ok()) else {
                return Ok(response);
            };
            // A move to HTTPS keeps the host, and exposes nothing.
            let upgrades = location.scheme() == "https" && (location.host(), location.port()) == (url.host(), None);
            if location.origin() != url.origin() && !(upgrades && url.port().is_none()) {
                headers.remove(AUTHORIZATION);
            }
            next = location;
        }
        Err(Failure::invalid(format!("more than {REDIRECTS} redirects")).about(label(url)))
    }
}

pub(crate) fn authorized(authorization: Option<&HeaderValue>) -> HeaderMap {
    authorization.map(|value| (AUTHORIZATION, value.clone())).into_iter().collect()
}

pub(crate) fn secret_header(text: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::try_from(text).map_err(|_| Failure::invalid("a token holds a control character"))?;
    value.set_sensitive(true);
    Ok(value)
}

fn login(Credentials { username, password, bearer_token, .. }: &Credentials) -> Result<Option<HeaderValue>> {
    // Secrets made from files end with a line break.
    let [username, password, token] = [username, password, bearer_token].map(|it| it.trim_end_matches(['\r', '\n']));
    let text = match (username, password, token) {
        ("", "", "") => return Ok(None),
        ("", "", token) => format!("Bearer {token}"),
        _ => format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}"))),
    };
    secret_header(&text).map(Some)
}

/// Shared, since each client holds the system's certificates and a pool of connections.
async fn client(repository: &Repository, identity: &str) -> Result<Client> {
    static CLIENTS: LazyLock<moka::future::Cache<blake3::Hash, Client>> = LazyLock::new(|| {
        argosy_service::crypto_provider();
        moka::future::Cache::builder().max_capacity(64).time_to_idle(Duration::from_secs(3600)).build()
    });
    let Repository { ca_certificates, insecure, proxy, no_proxy, .. } = repository;
    let key = super::key(&[ca_certificates, &insecure.to_string(), proxy, no_proxy, identity]);
    let build = async {
        let refuse = |what: &str| Failure::invalid(format!("the repository's {what} is not valid"));
        let authorities = Certificate::from_pem_bundle(ca_certificates.as_bytes()).map_err(|_| refuse("CA"))?;
        let mut builder = Client::builder()
            .user_agent(concat!("argosy/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(STALL)
            .read_timeout(STALL)
            .tls_certs_merge(authorities)
            .tls_danger_accept_invalid_certs(*insecure);
        if !identity.is_empty() {
            let identity = Identity::from_pem(identity.as_bytes());
            builder = builder.identity(identity.map_err(|_| refuse("client certificate or key"))?);
        }
        if !proxy.is_empty() {
            let proxy = Proxy::all(proxy.trim()).map_err(|_| refuse("proxy"))?;
            builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(no_proxy)));
        }
        builder.build().map_err(|error| Failure::invalid(format!("cannot set up TLS: {}", root_cause(&error))))
    };
    CLIENTS.try_get_with(key, build).await.map_err(Arc::unwrap_or_clone)
}

/// A URL for messages. Its query may hold a token.
pub(super) fn label(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// The body of a refusal is left out: a server may echo what it was sent.
pub(crate) fn success(response: Response, url: &Url) -> Result<Response> {
    let status = response.status();
    let failure = match status {
        StatusCode::OK => return Ok(response),
        StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => Failure::outage(status.to_string()),
        _ if status.is_server_error() => Failure::outage(status.to_string()),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            Failure::invalid(format!("{status}; check the credentials, and that the project permits the repository"))
        }
        _ => Failure::invalid(status.to_string()),
    };
    Err(failure.about(label(url)))
}

pub(crate) async fn read(response: Response, limit: u64) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    copy(response, limit, &mut body).await?;
    Ok(body)
}

/// The body in a file with no name, and its digest as OCI writes it.
pub(super) async fn save(response: Response, limit: u64, scratch: &Path) -> Result<(std::fs::File, String)> {
    let mut file = tempfile::tempfile_in(scratch)?;
    let digest = copy(response, limit, &mut file).await?;
    file.rewind()?;
    Ok((file, digest))
}

async fn copy(mut response: Response, limit: u64, sink: &mut impl Write) -> Result<String> {
    // After a redirect the path may differ from one try to the next.
    let origin = response.url().origin().ascii_serialization();
    let too_large = || Failure::invalid(format!("the download is larger than the limit of {limit} bytes"));
    if response.content_length().is_some_and(|length| length > limit) {
        return Err(too_large());
    }
    let (mut left, mut hasher) = (limit, Context::new(&SHA256));
    while let Some(chunk) = response.chunk().await.map_err(|error| broken(&error).about(&origin))? {
        left = left.checked_sub(chunk.len() as u64).ok_or_else(too_large)?;
        hasher.update(&chunk);
        sink.write_all(&chunk)?;
    }
    Ok(spell(hasher.finish()))
}

pub(super) fn digest(content: &[u8]) -> String {
    spell(ring::digest::digest(&SHA256, content))
}

fn spell(digest: ring::digest::Digest) -> String {
    digest.as_ref().iter().fold("sha256:".to_owned(), |text, byte| text + &format!("{byte:02x}"))
}

fn broken(error: &reqwest::Error) -> Failure {
    let cause = root_cause(error);
    match cause.downcast_ref() {
        Some(rustls::Error::InvalidMessage(_)) => {
            Failure::invalid("the server does not speak TLS; a registry without it needs insecureOCIForceHttp")
        }
        Some(refusal) => Failure::invalid(refusal.to_string()),
        None if error.is_builder() => Failure::invalid(cause.to_string()),
        None => Failure::outage(cause.to_string()),
    }
}

/// Unlike the outer errors, it quotes no URL.
fn root_cause<'a>(mut error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    loop {
        // An I/O error's `source` skips the error that it wraps.
        let wrapped = error.downcast_ref::<std::io::Error>().and_then(|error| Some(error.get_ref()? as &dyn Error));
        match wrapped.or_else(|| error.source()) {
            Some(inner) => error = inner,
            None => return error,
        }
    }
}
