//! Renders shared between replicas through Redis, which is trusted with nothing and may be gone at any moment.
//!
//! An entry is a random nonce, then the value under ChaCha20-Poly1305. The cipher's key is derived from the secret
//! and the entry's own key, so an entry that is moved to another key does not open.

mod endpoint;
mod link;
#[cfg(test)]
mod tests;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::ensure;
use bytes::Bytes;
use prometheus::{IntCounterVec, register_int_counter_vec};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::SystemRandom;
use tokio::sync::Semaphore;

pub(crate) use self::endpoint::Endpoint;
use self::link::Link;

/// Part of every name and of both derived keys. It changes with the layout of an entry.
const FORMAT: &str = "argosy:render:v1";
const LIFETIME: Duration = Duration::from_secs(24 * 3600);
const MIN_SECRET_LENGTH: usize = 16;
/// Beyond this, rendering is quicker than waiting.
const READ_DEADLINE: Duration = Duration::from_millis(500);
const WRITE_DEADLINE: Duration = Duration::from_secs(5);
/// Larger values are not shared.
const MAX_VALUE_SIZE: usize = 16 << 20;
/// The bytes of all writes under way, each counted as at least [`MIN_WRITE_COST`].
const WRITE_BUDGET: usize = 32 << 20;
const MIN_WRITE_COST: usize = 16 << 10;

static REQUESTS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help = "Reads and writes of the render cache in Redis";
    register_int_counter_vec!("argosy_shared_cache_requests_total", help, &["operation", "result"])
        .expect("the metric is registered once")
});

/// Cheap to clone.
#[derive(Clone)]
pub(crate) struct SharedCache {
    link: Arc<Link>,
    keys: Arc<Keys>,
    write_budget: Arc<Semaphore>,
}

impl SharedCache {
    /// Redis need not be up.
    pub(crate) fn connect(endpoint: Endpoint, secret: &str) -> anyhow::Result<Self> {
        ensure!(secret.len() >= MIN_SECRET_LENGTH, "the cache key must have at least {MIN_SECRET_LENGTH} characters");
        let (link, write_budget) = (Link::new(endpoint).into(), Semaphore::new(WRITE_BUDGET).into());
        Ok(Self { link, keys: Keys::derive(secret).into(), write_budget })
    }

    /// The value that a replica with the same secret stored under this key, if it can be had quickly.
    pub(crate) async fn get(&self, key: &[u8; 32]) -> Option<Bytes> {
        // A range, so that an entry that someone has inflated cannot fill our memory. No entry reads as empty.
        let mut command = redis::cmd("GETRANGE");
        command.arg(self.keys.name(key)).arg(0).arg(MAX_VALUE_SIZE + NONCE_LEN + CHACHA20_POLY1305.tag_len());
        let (result, value) = match self.link.query::<Vec<u8>>(&command, READ_DEADLINE).await {
            Err(result) => (result, None),
            Ok(entry) if entry.is_empty() => ("miss", None),
            Ok(entry) => self.keys.open(key, entry).map_or(("rejected", None), |value| ("hit", Some(value))),
        };
        REQUESTS.with_label_values(&["get", result]).inc();
        value
    }

    /// Stores a value in the background, or drops it if too much is waiting.
    pub(crate) fn put(&self, key: [u8; 32], value: Bytes) {
        let cost = u32::try_from(value.len().max(MIN_WRITE_COST)).ok().filter(|_| value.len() <= MAX_VALUE_SIZE);
        let Some(permit) = cost.and_then(|cost| self.write_budget.clone().try_acquire_many_owned(cost).ok()) else {
            REQUESTS.with_label_values(&["put", "skipped"]).inc();
            return;
        };
        let cache = self.clone();
        tokio::spawn(async move {
            let result = cache.store(&key, &value).await.err().unwrap_or("stored");
            REQUESTS.with_label_values(&["put", result]).inc();
            drop(permit);
        });
    }

    async fn store(&self, key: &[u8; 32], value: &[u8]) -> Result<(), &'static str> {
        let mut command = redis::cmd("SET");
        command.arg(self.keys.name(key)).arg(self.keys.seal(key, value).ok_or("error")?);
        self.link.query(command.arg("EX").arg(LIFETIME.as_secs()), WRITE_DEADLINE).await
    }
}

struct Keys {
    naming: [u8; 32],
    sealing: [u8; 32],
}

impl Keys {
    fn derive(secret: &str) -> Self {
        let derive = |purpose| blake3::derive_key(&format!("{FORMAT} {purpose}"), secret.as_bytes());
        Self { naming: derive("naming"), sealing: derive("sealing") }
    }

    /// A render's key is a hash of its inputs, so in the open it would let a reader test guesses at Helm values.
    fn name(&self, key: &[u8; 32]) -> String {
        format!("{FORMAT}:{}", blake3::keyed_hash(&self.naming, key))
    }

    fn cipher(&self, key: &[u8; 32]) -> Option<LessSafeKey> {
        UnboundKey::new(&CHACHA20_POLY1305, blake3::keyed_hash(&self.sealing, key).as_bytes())
            .ok()
            .map(LessSafeKey::new)
    }

    fn seal(&self, key: &[u8; 32], value: &[u8]) -> Option<Vec<u8>> {
        let nonce: [u8; NONCE_LEN] = ring::rand::generate(&SystemRandom::new()).ok()?.expose();
        let mut entry = Vec::with_capacity(NONCE_LEN + value.len() + CHACHA20_POLY1305.tag_len());
        entry.extend_from_slice(&nonce);
        entry.extend_from_slice(value);
        let nonce = Nonce::assume_unique_for_key(nonce);
        let tag = self.cipher(key)?.seal_in_place_separate_tag(nonce, Aad::empty(), &mut entry[NONCE_LEN..]).ok()?;
        entry.extend_from_slice(tag.as_ref());
        Some(entry)
    }

    fn open(&self, key: &[u8; 32], mut entry: Vec<u8>) -> Option<Bytes> {
        let (nonce, sealed) = entry.split_first_chunk_mut()?;
        let length =
            self.cipher(key)?.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), sealed).ok()?.len();
        Some(Bytes::from(entry).slice(NONCE_LEN..NONCE_LEN + length))
    }
}
