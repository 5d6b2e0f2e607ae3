//! A Helm repository that is served over HTTP.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use reqwest::header::{ETAG, HeaderValue, IF_NONE_MATCH};
use reqwest::{Method, Response, StatusCode};
use tokio::sync::Semaphore;
use tokio::time::Instant;
use url::Url;

use super::index::{Index, Release};
use super::recent::Recent;
use super::web::{self, Web};
use crate::failure::{Failure, Result};
use crate::git::Freshness;

const INDEX_BYTES: u64 = 256 << 20;

/// An index is whole in memory while it is parsed.
static PARSERS: Semaphore = Semaphore::const_new(2);

pub(super) struct ChartRepository {
    web: Web,
    listed: Recent<Listed>,
}

#[derive(Clone)]
struct Listed {
    index: Arc<Index>,
    etag: Option<HeaderValue>,
}

impl ChartRepository {
    pub(super) fn new(web: Web) -> Self {
        Self { web, listed: Recent::default() }
    }

    /// With the time at which it was asked for.
    pub(super) async fn index(&self, freshness: Freshness, scratch: &Path) -> Result<(Arc<Index>, Instant)> {
        let (listed, began) = self.listed.get(freshness, |known| self.list(known, scratch)).await?;
        Ok((listed.index, began))
    }

    async fn list(&self, known: Option<Listed>, scratch: &Path) -> Result<Listed> {
        let url = self.url("index.yaml")?;
        let mut headers = web::authorized(self.web.login.as_ref());
        headers.extend(known.as_ref().and_then(|known| Some((IF_NONE_MATCH, known.etag.clone()?))));
        let response = self.web.send(Method::GET, &url, headers).await?;
        if let Some(known) = known.filter(|_| response.status() == StatusCode::NOT_MODIFIED) {
            return Ok(known);
        }
        let etag = response.headers().get(ETAG).cloned();
        let (mut file, _) = web::save(web::success(response, &url)?, INDEX_BYTES, scratch).await?;
        let _turn = PARSERS.acquire().await;
        let parse = move || {
            let mut content = Vec::new();
            file.read_to_end(&mut content)?;
            Index::parse(&content).map_err(|failure| failure.about(web::label(&url)))
        };
        Ok(Listed { index: Arc::new(tokio::task::spawn_blocking(parse).await??), etag })
    }

    /// An index may name any host, which gets the credentials only with `pass_credentials`.
    pub(super) async fn package(&self, release: &Release, pass_credentials: bool) -> Result<Response> {
        let url = self.url(&release.url)?;
        let login = self.web.login.as_ref().filter(|_| pass_credentials || self.web.is_own(&url));
        web::success(self.web.send(Method::GET, &url, web::authorized(login)).await?, &url)
    }

    /// As in Helm, a relative URL keeps the repository's query.
    fn url(&self, written: &str) -> Result<Url> {
        if let Ok(absolute) = Url::parse(written) {
            return Ok(absolute);
        }
        let mut folder = self.web.url.clone();
        folder.set_path(&format!("{}/", self.web.url.path().trim_end_matches('/')));
        let mut url = folder.join(written).map_err(|error| Failure::invalid(format!("a chart's URL: {error}")))?;
        if self.web.is_own(&url) && url.query().is_none() {
            url.set_query(folder.query());
        }
        Ok(url)
    }
}
