//! Renders by their keys: in memory, then in Redis, and made once however many ask at a time.

mod shared;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;

pub(crate) use self::shared::{Endpoint, SharedCache};
use crate::failure::{Cause, Result};
use crate::manifests::Manifests;
use crate::metrics;
use crate::recipe::Key;

/// A failure may have had a cause that is not in the key, such as a deadline on a busy machine.
const FAILURE_AGE: Duration = Duration::from_secs(15);
const ENTRY_OVERHEAD: usize = 256;

type Outcome = Result<Manifests>;
type Flight = Shared<BoxFuture<'static, Outcome>>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Refresh {
    Normal,
    /// Renders anew and replaces what is cached.
    Hard,
}

pub(crate) struct Cache {
    memory: moka::future::Cache<Key, Outcome>,
    shared: Option<SharedCache>,
    flights: Mutex<HashMap<(Key, Refresh), Flight>>,
}

impl Cache {
    pub(crate) fn new(bytes: u64, shared: Option<SharedCache>) -> Arc<Self> {
        let weight = |_: &Key, outcome: &Outcome| {
            let size = outcome.as_ref().map_or_else(|failure| failure.message.len(), |made| made.lines.len());
            u32::try_from(size + ENTRY_OVERHEAD).unwrap_or(u32::MAX)
        };
        let memory = moka::future::Cache::builder()
            .max_capacity(bytes)
            .weigher(weight)
            // The default policy would keep a once popular render of an old commit over a new one.
            .eviction_policy(moka::policy::EvictionPolicy::lru())
            .expire_after(FailuresExpire)
            .build();
        Arc::new(Self { memory, shared, flights: Mutex::default() })
    }

    /// `make` is awaited only if no tier has the key and nobody else is making it. It outlives a caller who gives up.
    pub(crate) async fn get(
        self: &Arc<Self>,
        key: Key,
        refresh: Refresh,
        make: impl Future<Output = Outcome> + Send + 'static,
    ) -> Outcome {
        if let Some(outcome) = self.remembered(&key, refresh).await {
            return outcome;
        }
        let start = || {
            let cache = self.clone();
            let task = tokio::spawn(async move {
                let outcome = cache.load(key, refresh, make).await;
                cache.flights.lock().remove(&(key, refresh));
                outcome
            });
            async { task.await? }.boxed().shared()
        };
        let flight = self.flights.lock().entry((key, refresh)).or_insert_with(start).clone();
        flight.await
    }

    async fn remembered(&self, key: &Key, refresh: Refresh) -> Option<Outcome> {
        if refresh == Refresh::Hard {
            return None;
        }
        self.memory.get(key).await.inspect(|_| metrics::cache_lookup("memory"))
    }

    async fn load(&self, key: Key, refresh: Refresh, make: impl Future<Output = Outcome>) -> Outcome {
        // The flight before this one may have landed since the caller looked.
        if let Some(outcome) = self.remembered(&key, refresh).await {
            return outcome;
        }
        let stored = match &self.shared {
            Some(shared) if refresh == Refresh::Normal => shared.get(&key).await,
            _ => None,
        };
        metrics::cache_lookup(if stored.is_some() { "redis" } else { "miss" });
        let outcome = match stored {
            Some(lines) => Ok(lines.into()),
            None => {
                make.await.inspect(|made| self.shared.iter().for_each(|shared| shared.put(key, made.lines.clone())))
            }
        };
        if !outcome.as_ref().is_err_and(|failure| failure.cause == Cause::Outage) {
            self.memory.insert(key, outcome.clone()).await;
            self.memory.run_pending_tasks().await;
            metrics::cache_size(self.memory.weighted_size());
        }
        outcome
    }
}

struct FailuresExpire;

impl moka::Expiry<Key, Outcome> for FailuresExpire {
    fn expire_after_create(&self, _: &Key, outcome: &Outcome, _: Instant) -> Option<Duration> {
        outcome.is_err().then_some(FAILURE_AGE)
    }

    fn expire_after_update(&self, key: &Key, outcome: &Outcome, now: Instant, _: Option<Duration>) -> Option<Duration> {
        self.expire_after_create(key, outcome, now)
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;

    use super::*;
    use crate::failure::Failure;

    async fn slowly(text: &'static str) -> Outcome {
        tokio::time::sleep(Duration::from_secs(1)).await;
        Ok(Bytes::from(text).into())
    }

    #[tokio::test(start_paused = true)]
    async fn a_render_is_shared_and_outlives_its_first_caller() {
        let cache = Cache::new(1 << 20, None);
        let impatient = cache.get([0; 32], Refresh::Normal, slowly("first"));
        assert!(tokio::time::timeout(Duration::from_millis(10), impatient).await.is_err());
        for (refresh, made, expected) in [
            (Refresh::Normal, "second", "first"),
            (Refresh::Normal, "third", "first"),
            (Refresh::Hard, "fourth", "fourth"),
            (Refresh::Normal, "fifth", "fourth"),
        ] {
            assert_eq!(cache.get([0; 32], refresh, slowly(made)).await.unwrap().lines, expected);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn failures_are_remembered_unless_they_are_outages() {
        let cache = Cache::new(1 << 20, None);
        for (key, failure, remembered) in [(0, Failure::invalid("bad"), true), (1, Failure::outage("away"), false)] {
            assert!(cache.get([key; 32], Refresh::Normal, async { Err(failure) }).await.is_err());
            assert_eq!(cache.get([key; 32], Refresh::Normal, slowly("good")).await.is_err(), remembered);
        }
    }

    #[tokio::test]
    async fn memory_is_bounded_in_bytes() {
        let cache = Cache::new(10_000, None);
        for key in 0..50 {
            cache.get([key; 32], Refresh::Normal, async { Ok(Bytes::from(vec![0; 1000]).into()) }).await.unwrap();
        }
        assert!((5_000..=10_000).contains(&cache.memory.weighted_size()));
        assert!(cache.memory.contains_key(&[49; 32]));
    }

    #[tokio::test]
    async fn a_replica_takes_a_render_from_redis_unless_the_refresh_is_hard() {
        let port = argosy_testbed::Port::reserve().unwrap();
        let mut redis = tokio::process::Command::new("redis-server");
        redis.args(["--bind", "127.0.0.1", "--save", "", "--port", &port.number().to_string()]);
        let _redis = redis.stdout(std::process::Stdio::null()).kill_on_drop(true).spawn().unwrap();
        let url = format!("redis://127.0.0.1:{}", port.number());
        let on_new_replica = async |refresh, outcome: Outcome| {
            let shared =
                SharedCache::connect(Endpoint::new(&url, &[], None).unwrap(), "a secret of a fair length").unwrap();
            Cache::new(1 << 20, Some(shared)).get([0; 32], refresh, async { outcome }).await.map(|made| made.lines)
        };
        // Redis starts, and is written to, in the background.
        let shared = async {
            loop {
                on_new_replica(Refresh::Normal, Ok(Bytes::from("made").into())).await.unwrap();
                tokio::time::sleep(Duration::from_millis(20)).await;
                if let Ok(lines) = on_new_replica(Refresh::Normal, Err(Failure::invalid("not shared"))).await {
                    return lines;
                }
            }
        };
        assert_eq!(tokio::time::timeout(Duration::from_secs(60), shared).await.unwrap(), "made");
        assert_eq!(on_new_replica(Refresh::Hard, Ok(Bytes::from("anew").into())).await.unwrap(), "anew");
    }
}
