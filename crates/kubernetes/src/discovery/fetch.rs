//! Asks a server what it serves.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use http::{StatusCode, header};
use serde::de::DeserializeOwned;
use tokio::{sync::Semaphore, time::timeout};

use super::{
    Catalog, Discovery, Group, Version,
    interner::Interner,
    wire::{Groups, ResourceList, Root, ServerVersion},
};
use crate::{Client, Error, ErrorKind, client::Request, resource::Target};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                          application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,\
                          application/json";

/// Without aggregated discovery: how many groups are asked at once, and how long a broken one may hang.
const GROUPS_AT_ONCE: usize = 12;
const GROUP_TIMEOUT: Duration = Duration::from_secs(8);

/// Asks the server, which need not repeat what `previous` has. If nothing has changed, the result is that same `Arc`.
pub async fn discover(client: &Client, previous: Option<&Arc<Discovery>>) -> Result<Arc<Discovery>, Error> {
    static DISCOVERIES: Interner<Discovery> = Interner::new();

    let (version, core, named) = futures::try_join!(
        document::<ServerVersion>(client, Target::fixed("/version")),
        catalog(client, "/api", previous.map(|previous| &previous.core)),
        catalog(client, "/apis", previous.map(|previous| &previous.named)),
    )?;
    Ok(DISCOVERIES.intern(Discovery { version: version.without_suffix(), core, named }))
}

/// The same as [`Discovery::version`], in one request.
pub async fn server_version(client: &Client) -> Result<String, Error> {
    Ok(document::<ServerVersion>(client, Target::fixed("/version")).await?.without_suffix())
}

async fn catalog(client: &Client, path: &'static str, previous: Option<&Catalog>) -> Result<Catalog, Error> {
    let mut request = Request::get(Target::fixed(path)).accepting(AGGREGATED);
    if let Some(etag) = previous.and_then(|previous| previous.etag.clone()) {
        request = request.with(header::IF_NONE_MATCH, etag);
    }
    let response = client.fetch(request).await?;
    if let Some(previous) = previous.filter(|_| response.status() == StatusCode::NOT_MODIFIED) {
        return Ok(previous.clone());
    }
    match parse::<Root>(response.body())?.into_groups() {
        Some(Groups::Aggregated(groups)) => {
            // A copy, since a header shares the connection's buffer.
            let etag = response.headers().get(header::ETAG).and_then(|etag| etag.as_bytes().try_into().ok());
            Ok(Catalog::new(etag, groups, previous))
        }
        Some(Groups::Listed(names)) => {
            let turns = Semaphore::new(GROUPS_AT_ONCE);
            let groups = names.into_iter().map(|(name, versions)| group(client, &turns, name, versions));
            Ok(Catalog::new(None, join_all(groups).await, previous))
        }
        None => Err(Error::new(ErrorKind::Internal, format!("the answer at {path} is not a list of API groups"))),
    }
}

async fn group(client: &Client, turns: &Semaphore, name: Box<str>, version_names: Vec<Box<str>>) -> Group {
    let _turn = turns.acquire().await;
    let mut versions = Vec::new();
    for version in version_names {
        let list = async { document::<ResourceList>(client, Target::group_version(&name, &version)?).await };
        let kinds = timeout(GROUP_TIMEOUT, list).await.ok().and_then(Result::ok).map(ResourceList::into_kinds);
        versions.push(Version { name: version, stale: kinds.is_none(), kinds: kinds.unwrap_or_default() });
    }
    Group { name, versions: versions.into() }
}

async fn document<T: DeserializeOwned>(client: &Client, target: Target) -> Result<T, Error> {
    parse(client.fetch(Request::get(target)).await?.body())
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(body).map_err(|error| Error::malformed("a discovery document", &error))
}
