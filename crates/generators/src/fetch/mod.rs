//! Answers to queries.

mod decisions;
mod git;
mod plugin;
mod scm;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use argosy_model::application::AppKey;
use argosy_model::secret::Secret;
use argosy_model::settings::SetSettings;
use bytes::Bytes;
use futures::future::BoxFuture;
use http::header::{ACCEPT, CONTENT_TYPE, HeaderName, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::query::{Answer, GitQuery, GitRevision, Query};

const TIMEOUT: Duration = Duration::from_secs(30);
/// The wait for a rate limit whose reply names no time, and the longest that a reply can ask for.
const USUAL_WAIT: Duration = Duration::from_secs(60);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

/// Everything that generators read.
pub trait Outside: Sync {
    /// The commit that a revision stands for now.
    fn resolve<'a>(&'a self, at: &'a GitRevision) -> BoxFuture<'a, Result<String, String>>;
    /// Paths in order, each with its content if it is a file.
    fn browse<'a>(
        &'a self,
        query: &'a GitQuery,
        commit: &'a str,
    ) -> BoxFuture<'a, Result<Vec<(String, Bytes)>, String>>;
    fn secret<'a>(&'a self, namespace: &'a str, name: &'a str) -> BoxFuture<'a, Result<Secret, String>>;
    fn config_map<'a>(
        &'a self,
        namespace: &'a str,
        name: &'a str,
    ) -> BoxFuture<'a, Result<BTreeMap<String, String>, String>>;
    /// The objects of one resource in the control namespace.
    fn list<'a>(&'a self, api_version: &'a str, plural: &'a str) -> BoxFuture<'a, Result<Vec<Value>, String>>;
    /// Follows a redirect only within the request's origin.
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response<Bytes>, String>>;
}

pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub timeout: Duration,
    pub trust: Trust,
}

/// Which certificates a server may show, besides those that the system trusts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Trust {
    /// PEM.
    pub authorities: String,
    /// The path of a file with more. May be empty.
    pub file: String,
    pub anything: bool,
}

/// The set on whose behalf a query is made.
#[derive(Clone, Copy)]
pub struct Asker<'a> {
    pub set: &'a AppKey,
    pub control_namespace: &'a str,
    pub settings: &'a SetSettings,
    pub outside: &'a dyn Outside,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// Holds no credential.
    pub message: String,
    /// The server wants no request for this long.
    pub wait: Duration,
}

impl<T: Into<String>> From<T> for Failure {
    fn from(message: T) -> Self {
        Self { message: message.into(), wait: Duration::ZERO }
    }
}

/// What makes the next run of the same query cheaper.
#[derive(Default)]
pub struct Notes {
    at_commit: Option<(String, Answer)>,
    scm: scm::Notes,
}

pub async fn fetch(query: &Query, asker: Asker<'_>, notes: &mut Notes) -> Result<Answer, Failure> {
    Ok(match query {
        Query::Git(query) => git::fetch(query, asker.outside, &mut notes.at_commit).await?,
        Query::Plugin(query) => plugin::fetch(query, asker).await?.into(),
        Query::Decisions(query) => decisions::fetch(query, asker).await?.into(),
        Query::PullRequests(query) => scm::pull_requests(query, asker, &mut notes.scm).await?.into(),
        Query::Repositories(query) => scm::repositories(query, asker, &mut notes.scm).await?.into(),
    })
}

impl Request {
    fn new(method: Method, url: Url, trust: Trust) -> Self {
        let headers = [ACCEPT, CONTENT_TYPE].map(|name| (name, HeaderValue::from_static("application/json")));
        Self { method, url, headers: headers.into_iter().collect(), body: Bytes::new(), timeout: TIMEOUT, trust }
    }

    /// An error, unless the status is a success or one of `expected`. No error quotes the body, which may echo a token.
    async fn send(self, outside: &dyn Outside, expected: &[StatusCode]) -> Result<Response<Bytes>, Failure> {
        let place = place(&self.url);
        let response = outside.send(self).await.map_err(|cause| format!("{place}: {cause}"))?;
        match response.status() {
            status if status.is_success() || expected.contains(&status) => Ok(response),
            status => Err(match rate_limit(&response) {
                Some(wait) => {
                    Failure { message: format!("{place} answered {status}: its rate limit is reached"), wait }
                }
                None => format!("{place} answered {status}").into(),
            }),
        }
    }
}

/// A URL with no user, password or query.
fn place(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path()
}

/// `path` is appended segment by segment, so that no name in it can lead elsewhere.
fn url(base: &str, path: &[&str]) -> Result<Url, String> {
    let url = Url::parse(base.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or("the API's address is not an HTTP URL")?;
    if let Some(name) = path.iter().find(|name| matches!(**name, "" | "." | "..")) {
        return Err(format!("{name:?} cannot be a name"));
    }
    url.path_segments_mut().map_err(|()| "the API's address has no host")?.pop_if_empty().extend(path);
    Ok(url)
}

fn credential(name: HeaderName, scheme: &str, token: &str) -> Result<(HeaderName, HeaderValue), String> {
    let mut value = HeaderValue::try_from(format!("{scheme}{}", token.trim()))
        .map_err(|_| "the token holds a control character")?;
    value.set_sensitive(true);
    Ok((name, value))
}

/// Serde's message is dropped, since it quotes the reply.
fn decode<T: DeserializeOwned>(url: &Url, body: &[u8]) -> Result<T, String> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(body))
        .map_err(|error| format!("the reply of {} is not the expected JSON, at {}", place(url), error.path()))
}

/// GitHub answers 403 or 429 with `x-ratelimit-*` or `retry-after`; GitLab 429 with `ratelimit-reset` or the latter.
fn rate_limit(response: &Response<Bytes>) -> Option<Duration> {
    let number = |name: &str| response.headers().get(name)?.to_str().ok()?.trim().parse::<u64>().ok();
    let is_spent = number("x-ratelimit-remaining") == Some(0);
    let reset = number("x-ratelimit-reset").filter(|_| is_spent).or(number("ratelimit-reset"));
    let until_reset = reset.map(|at| at.saturating_sub(Timestamp::now().as_second().unsigned_abs()) + 1);
    let asked = number(RETRY_AFTER.as_str());
    let is_limit = match response.status() {
        StatusCode::TOO_MANY_REQUESTS => true,
        StatusCode::FORBIDDEN => is_spent || asked.is_some(),
        _ => false,
    };
    is_limit.then(|| asked.or(until_reset).map_or(USUAL_WAIT, Duration::from_secs).min(LONGEST_WAIT))
}
