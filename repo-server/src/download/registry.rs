//! Reads one repository of an OCI registry, by the distribution specification.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use argosy_proto::repo::Repository;
use parking_lot::Mutex;
use regex::Regex;
use reqwest::header::{ACCEPT, HeaderValue, LINK, WWW_AUTHENTICATE};
use reqwest::{Method, Response, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::web::{self, Web};
use crate::failure::{Failure, Result};

/// The specification's own limit for a manifest. It also holds for a page of tags.
const DOCUMENT_BYTES: u64 = 4 << 20;
const TAG_PAGES: usize = 1000;
const TAGS: usize = 200_000;
const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.oci.image.index.v1+json";
const CHART_TYPE: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";

pub(super) struct Registry {
    web: Web,
    name: String,
    /// What the latest challenge was answered with.
    authorization: Mutex<Option<HeaderValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Layer {
    media_type: String,
    digest: String,
}

impl Layer {
    pub(super) fn is_chart(&self) -> bool {
        self.media_type == CHART_TYPE
    }
}

impl Registry {
    /// `chart` is empty for an artifact, whose URL is all of its name.
    pub(super) async fn new(repository: &Repository, chart: &str, timeout: Duration) -> Result<Self> {
        let written = repository.url.trim().trim_start_matches("oci://").trim_end_matches('/');
        let (host, folder) = written.split_once('/').unwrap_or((written, ""));
        let name = format!("{folder}/{chart}").trim_matches('/').to_owned();
        let is_part = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        if !name.split('/').all(is_part) {
            return Err(Failure::invalid("expected an OCI repository as HOST/NAME, with no tag or digest"));
        }
        let host = if host == "docker.io" { "registry-1.docker.io" } else { host };
        let scheme = if repository.plain_http { "http" } else { "https" };
        let web = Web::new(&format!("{scheme}://{host}/v2/{name}/"), repository, timeout).await?;
        Ok(Self { web, name, authorization: Mutex::default() })
    }

    /// With `+` for `_`, which stands for it in the tag of a version.
    pub(super) async fn tags(&self) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Page {
            tags: Option<Vec<String>>,
        }
        let (mut tags, mut url) = (Vec::new(), self.url("tags/list")?);
        for _ in 0..TAG_PAGES {
            let response = web::success(self.send(Method::GET, &url).await?, &url)?;
            let next = next_page(&response, &url);
            let page: Page = parse(&web::read(response, DOCUMENT_BYTES).await?, &url)?;
            tags.extend(page.tags.into_iter().flatten().map(|tag| tag.replace('_', "+")));
            match next {
                None => return Ok(tags),
                Some(next) if tags.len() <= TAGS => url = next,
                Some(_) => break,
            }
        }
        Err(Failure::invalid(format!("{} has more than {TAGS} tags, or {TAG_PAGES} pages of them", self.name)))
    }

    /// `None` if there is no such tag. Asks by HEAD, which registries do not count as a pull.
    pub(super) async fn digest(&self, tag: &str) -> Result<Option<String>> {
        let Ok(url) = self.manifest_url(tag) else { return Ok(None) };
        let response = self.send(Method::HEAD, &url).await?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let response = web::success(response, &url)?;
        let named = response.headers().get("docker-content-digest").and_then(|digest| digest.to_str().ok());
        Ok(Some(match named.filter(|digest| is_digest(digest)) {
            Some(digest) => digest.to_owned(),
            None => web::digest(&self.manifest(&url).await?),
        }))
    }

    /// The one layer that holds the files of a tag or digest.
    pub(super) async fn layer(&self, reference: &str) -> Result<Layer> {
        #[derive(Deserialize)]
        struct Manifest {
            #[serde(default)]
            layers: Vec<Layer>,
        }
        let url = self.manifest_url(reference)?;
        let manifest = self.manifest(&url).await?;
        if is_digest(reference) && web::digest(&manifest) != reference {
            return Err(Failure::invalid("the manifest does not match its digest").about(web::label(&url)));
        }
        let mut layers = parse::<Manifest>(&manifest, &url)?.layers;
        let is_chart = layers.iter().any(Layer::is_chart);
        let is_archive = |kind: &str| ["tar", "tar+gzip", "tar.gzip"].iter().any(|end| kind.ends_with(end));
        layers.retain(|layer| if is_chart { layer.is_chart() } else { is_archive(&layer.media_type) });
        <[Layer; 1]>::try_from(layers).map(|[layer]| layer).map_err(|layers| {
            let found = layers.len();
            Failure::invalid(format!("expected one layer of type tar or tar+gzip, found {found}"))
                .about(web::label(&url))
        })
    }

    pub(super) async fn blob(&self, layer: &Layer, limit: u64, scratch: &Path) -> Result<std::fs::File> {
        if !is_digest(&layer.digest) {
            return Err(Failure::unsupported("a layer whose digest is not SHA-256"));
        }
        let url = self.url(&format!("blobs/{}", layer.digest))?;
        let (file, digest) =
            web::save(web::success(self.send(Method::GET, &url).await?, &url)?, limit, scratch).await?;
        if digest != layer.digest {
            return Err(Failure::invalid("the layer does not match its digest").about(web::label(&url)));
        }
        Ok(file)
    }

    async fn manifest(&self, url: &Url) -> Result<Vec<u8>> {
        web::read(web::success(self.send(Method::GET, url).await?, url)?, DOCUMENT_BYTES).await
    }

    fn manifest_url(&self, reference: &str) -> Result<Url> {
        let tag = reference.replace('+', "_");
        let is_tag = (1..=128).contains(&tag.len())
            && !tag.starts_with(['.', '-'])
            && tag.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        if !is_tag && !is_digest(reference) {
            return Err(Failure::invalid(format!("{reference:?} is neither a tag nor a SHA-256 digest")));
        }
        self.url(&format!("manifests/{tag}"))
    }

    fn url(&self, path: &str) -> Result<Url> {
        self.web.url.join(path).map_err(|error| Failure::invalid(error.to_string()))
    }

    async fn send(&self, method: Method, url: &Url) -> Result<Response> {
        let attempt = || {
            let mut headers = web::authorized(self.authorization.lock().as_ref().filter(|_| self.web.is_own(url)));
            headers.insert(ACCEPT, HeaderValue::from_static(MANIFEST_TYPES));
            self.web.send(method.clone(), url, headers)
        };
        let response = attempt().await?;
        // A host that the registry redirects to gets no answer to its challenge.
        if response.status() != StatusCode::UNAUTHORIZED || !self.web.is_own(response.url()) {
            return Ok(response);
        }
        let challenges = response.headers().get_all(WWW_AUTHENTICATE).iter();
        let bearer = challenges.filter_map(|value| value.to_str().ok()).find_map(bearer_challenge);
        let authorization = match (bearer, &self.web.login) {
            (Some(challenge), _) => self.token(&challenge).await?,
            (None, Some(login)) => login.clone(),
            (None, None) => return Ok(response),
        };
        *self.authorization.lock() = Some(authorization);
        attempt().await
    }

    /// Trades the login for a token, at the service that the registry names.
    async fn token(&self, challenge: &HashMap<String, String>) -> Result<HeaderValue> {
        #[derive(Deserialize)]
        struct Grant {
            token: Option<String>,
            access_token: Option<String>,
        }
        let realm = challenge.get("realm").and_then(|realm| Url::parse(realm).ok());
        let mut url = realm
            .filter(|realm| ["https", self.web.url.scheme()].contains(&realm.scheme()))
            .ok_or_else(|| Failure::invalid("the registry names no token service that uses HTTPS"))?;
        url.query_pairs_mut()
            .extend_pairs(challenge.get_key_value("service"))
            .append_pair("scope", &format!("repository:{}:pull", self.name));
        let response = self.web.send(Method::GET, &url, web::authorized(self.web.login.as_ref())).await?;
        let grant: Grant = parse(&web::read(web::success(response, &url)?, DOCUMENT_BYTES).await?, &url)?;
        let token = grant.token.filter(|token| !token.is_empty()).or(grant.access_token).unwrap_or_default();
        web::secret_header(&format!("Bearer {token}"))
    }
}

pub(super) fn is_digest(text: &str) -> bool {
    text.strip_prefix("sha256:").is_some_and(|hex| hex.len() == 64 && hex.bytes().all(|c| c.is_ascii_hexdigit()))
}

fn parse<T: DeserializeOwned>(body: &[u8], url: &Url) -> Result<T> {
    serde_json::from_slice(body)
        .map_err(|_| Failure::invalid("not the answer of an OCI registry").about(web::label(url)))
}

fn next_page(response: &Response, url: &Url) -> Option<Url> {
    let links = response.headers().get_all(LINK).iter().filter_map(|value| value.to_str().ok());
    let mut links = links.flat_map(|links| links.split('<')).filter_map(|link| link.split_once('>'));
    url.join(links.find(|(_, relation)| relation.contains("next"))?.0).ok()
}

/// The parameters of `Bearer realm="...",service=...`, by their names in lower case.
fn bearer_challenge(header: &str) -> Option<HashMap<String, String>> {
    static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"([A-Za-z_]+) *= *(?:"((?:[^"\\]|\\.)*)"|([^, ]*))"#).expect("the pattern is valid")
    });
    let (_, parameters) = header.trim().split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))?;
    let pairs = PARAMETER.captures_iter(parameters).map(|found| {
        let (_, [name, written]) = found.extract();
        let mut characters = written.chars();
        let unescaped = std::iter::from_fn(|| match characters.next()? {
            '\\' => characters.next(),
            plain => Some(plain),
        });
        (name.to_lowercase(), unescaped.collect())
    });
    Some(pairs.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_quoted_value_of_a_challenge_is_read_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let pieces = ["realm", "=", ",", " ", "\"", "\\", "https://a/b?c=d", "é"];
            let mut text = || (0..random.usize(..6)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
            let (realm, scope) = (text(), text());
            let header = format!("bearer Realm={realm:?}, service=bare,scope={scope:?}");
            let expected = [("realm", realm), ("service", "bare".into()), ("scope", scope)];
            assert_eq!(bearer_challenge(&header), Some(expected.map(|(name, value)| (name.into(), value)).into()));
        }
        assert_eq!(bearer_challenge("Basic realm=\"bearer a=b\""), None);
    }
}
