//! The connection to Argo CD's Redis, and the names and encoding of its entries.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Context;
use flate2::Compression;
use flate2::write::GzEncoder;
use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, FromRedisValue, Pipeline};
use tokio::sync::Notify;

use super::clusters::Census;

/// Argo CD's `CacheVersion`, which ends every key and channel.
const FORMAT: &str = "1.8.3";
pub(super) const TREE: &str = "app|resources-tree";
/// Changes to the tree are announced on a channel of this name.
pub(super) const MANAGED: &str = "app|managed-resources";
pub(super) const CLUSTER: &str = "cluster|info";

const TIMEOUT: Duration = Duration::from_secs(3);
const REMOVALS_AT_ONCE: usize = 500;
/// Between two removals, so that the applications of a slot share a few commands.
const GATHERING: Duration = Duration::from_millis(50);
/// How long an application stays published after a requested refresh.
const AFTER_A_REQUEST: Duration = Duration::from_secs(60);
/// With so many published, the requests are a script's or a webhook's, and nobody is looking.
const CROWD: usize = 50;
const AFTER_A_REQUEST_IN_A_CROWD: Duration = Duration::from_secs(5);

pub(crate) struct Redis {
    client: Client,
    /// Commands take turns, so that a removal never overtakes a later write.
    connection: tokio::sync::Mutex<Option<MultiplexedConnection>>,
    is_away: AtomicBool,
    /// Stays until a write has worked, since a Redis that is full or read-only still answers questions.
    has_warned: AtomicBool,
    /// Each new connection may lead to a Redis that has lost everything.
    connections: AtomicU64,
    /// Applications whose entries are yet to be removed.
    withdrawn: Mutex<BTreeSet<String>>,
    has_withdrawn: Notify,
    pub(super) publishers: AtomicUsize,
    pub(in crate::inspection) census: Mutex<Census>,
}

/// A value as Argo CD stores it.
#[derive(Clone)]
pub(super) struct Entry {
    key: String,
    value: bytes::Bytes,
}

impl Entry {
    pub(super) fn new(section: &str, name: &str, json: &[u8], gzip: bool) -> Self {
        let compressed = || {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(json).and_then(|()| encoder.finish()).expect("a vector takes any bytes")
        };
        Self { key: key(section, name, gzip), value: if gzip { compressed() } else { json.to_vec() }.into() }
    }

    pub(super) fn set(&self, pipeline: &mut Pipeline, lifetime: Duration) {
        pipeline.set_ex(&self.key, &self.value[..], lifetime.as_secs()).ignore();
    }
}

fn key(section: &str, name: &str, gzip: bool) -> String {
    format!("{section}|{name}|{FORMAT}{}", if gzip { ".gz" } else { "" })
}

pub(super) fn announce(pipeline: &mut Pipeline, name: &str) {
    pipeline.publish(key(MANAGED, name, false), "").ignore();
}

pub(super) fn remove(pipeline: &mut Pipeline, section: &str, name: &str) {
    pipeline.del(&[true, false].map(|gzip| key(section, name, gzip))[..]).ignore();
}

impl Redis {
    /// Connects later. The error does not quote the URL, which may hold a password.
    pub(crate) fn new(url: &str) -> anyhow::Result<Self> {
        let client = Client::open(url)
            .ok()
            .context("it is not a URL of the form redis[s]://[[USER]:PASSWORD@]HOST[:PORT][/DB]")?;
        let (connection, is_away, has_warned, connections) = Default::default();
        let (withdrawn, has_withdrawn, publishers, census) = Default::default();
        Ok(Self { client, connection, is_away, has_warned, connections, withdrawn, has_withdrawn, publishers, census })
    }

    pub(in crate::inspection) fn is_away(&self) -> bool {
        self.is_away.load(Ordering::SeqCst)
    }

    /// What was written when this was less must be written again.
    pub(super) fn epoch(&self) -> u64 {
        self.connections.load(Ordering::SeqCst)
    }

    pub(in crate::inspection) fn time_after_a_request(&self) -> Duration {
        if self.publishers.load(Ordering::Relaxed) < CROWD { AFTER_A_REQUEST } else { AFTER_A_REQUEST_IN_A_CROWD }
    }

    /// Has an application's entries removed, as soon as Redis answers.
    pub(in crate::inspection) fn withdraw(&self, name: String) {
        self.withdrawn.lock().insert(name);
        self.has_withdrawn.notify_one();
    }

    /// Returns whether it worked. `replaced` is an application whose entries need no removal after this.
    pub(super) async fn write(&self, pipeline: &Pipeline, replaced: Option<&str>) -> bool {
        let mut connection = self.connection.lock().await;
        let is_written = !self.is_away() && self.send::<()>(&mut connection, pipeline).await.is_some();
        if let Some(name) = replaced.filter(|_| is_written) {
            self.withdrawn.lock().remove(name);
        }
        if is_written && self.has_warned.swap(false, Ordering::SeqCst) {
            tracing::info!("Argo CD's Redis is back");
        }
        is_written
    }

    /// The applications whose trees someone is watching. Only this tries a Redis that is away.
    pub(super) async fn subscribed(&self) -> Option<Vec<String>> {
        let mut pipeline = Pipeline::new();
        pipeline.cmd("PUBSUB").arg("CHANNELS").arg(key(MANAGED, "*", false));
        let (channels,): (Vec<Vec<u8>>,) = self.send(&mut *self.connection.lock().await, &pipeline).await?;
        Some(
            channels
                .iter()
                .filter_map(|channel| Some(str::from_utf8(channel).ok()?.split('|').nth(2)?.to_owned()))
                .collect(),
        )
    }

    /// Goes on until it is cancelled.
    pub(super) async fn remove_withdrawn(&self) -> Infallible {
        loop {
            let mut connection = self.connection.lock().await;
            let names: Vec<_> = self.withdrawn.lock().iter().take(REMOVALS_AT_ONCE).cloned().collect();
            if names.is_empty() || self.is_away() {
                drop(connection);
                self.has_withdrawn.notified().await;
                continue;
            }
            let mut pipeline = Pipeline::new();
            for name in &names {
                [TREE, MANAGED].into_iter().for_each(|section| remove(&mut pipeline, section, name));
            }
            if self.send::<()>(&mut connection, &pipeline).await.is_some() {
                self.withdrawn.lock().retain(|name| names.binary_search(name).is_err());
            }
            drop(connection);
            tokio::time::sleep(GATHERING).await;
        }
    }

    async fn send<T: FromRedisValue>(
        &self,
        slot: &mut Option<MultiplexedConnection>,
        pipeline: &Pipeline,
    ) -> Option<T> {
        let exchange = async {
            let connection = match slot {
                Some(connection) => connection,
                None => {
                    let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
                    let connection = self.client.get_multiplexed_async_connection_with_config(&config).await?;
                    self.connections.fetch_add(1, Ordering::SeqCst);
                    slot.insert(connection)
                }
            };
            pipeline.query_async(connection).await
        };
        let answer = match tokio::time::timeout(TIMEOUT, exchange).await {
            Ok(answer) => answer.map_err(|error| error.to_string()),
            Err(_) => Err("no answer in time".to_owned()),
        };
        self.is_away.store(answer.is_err(), Ordering::SeqCst);
        if let Err(cause) = &answer
            && !self.has_warned.swap(true, Ordering::SeqCst)
        {
            tracing::warn!(cause, "Argo CD's Redis is away; its web UI lacks trees and diffs until it is back");
        }
        slot.take_if(|_| answer.is_err());
        answer.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_url_is_refused_and_not_quoted() {
        let message = format!("{:#}", Redis::new("http://:hunter2@redis").err().unwrap());
        assert!(message.contains("redis[s]://") && !message.contains("hunter2"), "{message}");
    }
}
