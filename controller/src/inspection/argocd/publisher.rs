//! Keeps one application's entries in Argo CD's Redis current, until nobody looks at it any more.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use argosy_engine::digest::Digest;
use tokio::time::{Instant, timeout};

use super::kinship::Kinship;
use super::ledger::{Ledger, MOST_BYTES};
use super::redis::{Entry, MANAGED, Redis, TREE, announce, remove};
use crate::inspection::Sight;
use crate::inspection::window::{News, Window};
use crate::pen::Pen;
use crate::shard::Shard;
use crate::trouble::Trouble;

/// How long an entry outlives a shard that is killed.
const LIFETIME: Duration = Duration::from_secs(12);
const RENEWAL: Duration = Duration::from_secs(3);
/// Between two looks at what the shard's watches have brought. A round that took long is followed by a longer rest.
const REST: Duration = Duration::from_millis(300);

/// Its entries are removed when it is dropped.
struct Publisher {
    shard: Arc<Shard>,
    redis: Arc<Redis>,
    name: String,
    pen: Arc<Pen>,
    picture: Option<Picture>,
    /// When Redis last took the entries, in which epoch, and with which tree.
    written: Option<(Instant, u64, Digest)>,
    /// A write has been begun since the last removal. Until then, any entries are someone else's.
    has_entries: bool,
}

struct Picture {
    sight: Arc<Sight>,
    ledger: Ledger,
    kinship: Kinship,
    tree: Option<(Entry, Digest)>,
    managed: Option<Entry>,
}

pub(in crate::inspection) async fn publish(
    shard: Arc<Shard>,
    redis: Arc<Redis>,
    name: String,
    window: Arc<Window>,
    pen: Arc<Pen>,
) {
    redis.publishers.fetch_add(1, Ordering::Relaxed);
    let mut publisher = Publisher { shard, redis, name, pen, picture: None, written: None, has_entries: false };
    while let Some(News { seen, awaited_by }) = window.take_news() {
        let began = Instant::now();
        match seen {
            Some(Ok(sight)) => publisher.take_in(sight),
            Some(Err(_)) => publisher.picture = None,
            None => {}
        }
        let rest = match publisher.round(!awaited_by.is_empty()).await {
            Ok(()) => (began.elapsed() * 4).clamp(REST, RENEWAL),
            Err(trouble) => {
                tracing::debug!(app = publisher.name, cause = trouble.problem.message, "cannot publish for Argo CD");
                publisher.withdraw();
                RENEWAL
            }
        };
        drop(awaited_by);
        let _ = timeout(rest, window.news.notified()).await;
    }
}

impl Publisher {
    fn take_in(&mut self, sight: Arc<Sight>) {
        let fits = |Picture { sight: old, .. }: &Picture| {
            Arc::ptr_eq(&old.glance.cluster, &sight.glance.cluster)
                && Arc::ptr_eq(&old.settings, &sight.settings)
                && (&old.project, &old.registration, &old.namespace)
                    == (&sight.project, &sight.registration, &sight.namespace)
        };
        self.picture = Some(match self.picture.take().filter(fits) {
            Some(picture) => Picture { sight, ..picture },
            None => {
                Picture { kinship: Kinship::new(&sight), sight, ledger: Ledger::default(), tree: None, managed: None }
            }
        });
    }

    async fn round(&mut self, fresh: bool) -> Result<(), Trouble> {
        let Some(picture) = self.picture.as_mut().filter(|_| !self.redis.is_away()) else {
            self.withdraw();
            return Ok(());
        };
        let has_changed = picture.update(&self.shard, &self.name, fresh).await?;
        let Some((tree, digest)) = &picture.tree else { return Ok(()) };
        let is_current = |(at, epoch, _): (Instant, u64, Digest)| at.elapsed() < RENEWAL && epoch == self.redis.epoch();
        if !has_changed && !fresh && self.written.is_some_and(is_current) {
            return Ok(());
        }
        let mut pipeline = redis::Pipeline::new();
        match &picture.managed {
            Some(managed) => managed.set(&mut pipeline, LIFETIME),
            None => remove(&mut pipeline, MANAGED, &self.name),
        }
        tree.set(&mut pipeline, LIFETIME);
        if self
            .written
            .is_none_or(|(at, epoch, old)| old != *digest || epoch != self.redis.epoch() || at.elapsed() > LIFETIME)
        {
            announce(&mut pipeline, &self.name);
        }
        let write = async {
            self.has_entries = true;
            self.redis.write(&pipeline, Some(&self.name)).await
        };
        let outcome = self.pen.write(write).await;
        match outcome {
            Ok(true) => self.written = Some((Instant::now(), self.redis.epoch(), *digest)),
            _ => self.withdraw(),
        }
        Ok(())
    }

    fn withdraw(&mut self) {
        self.written = None;
        if std::mem::take(&mut self.has_entries) {
            self.redis.withdraw(self.name.clone());
        }
    }
}

impl Drop for Publisher {
    fn drop(&mut self) {
        self.withdraw();
        self.redis.publishers.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Picture {
    /// Returns whether an entry has changed.
    async fn update(&mut self, shard: &Shard, name: &str, fresh: bool) -> Result<bool, Trouble> {
        self.sight.glance.check().await?;
        let gzip = self.sight.settings.display.gzip;
        let mut has_changed = self.ledger.update(&self.sight).await? || self.tree.is_none();
        if has_changed {
            self.kinship.outdate();
            let json = self.ledger.managed_resources();
            if json.is_none() && (self.managed.is_some() || self.tree.is_none()) {
                tracing::warn!(
                    app = name,
                    "its managed resources pass {} MiB, so Argo CD gets no diff",
                    MOST_BYTES >> 20
                );
            }
            self.managed = match json {
                Some(json) => encode(MANAGED, name, json, gzip).await,
                None => None,
            };
        }
        if let Some(tree) = self.kinship.tree(shard, &self.sight, &self.ledger.nodes(), fresh).await? {
            let json = serde_json::to_string(&tree).expect("its keys are text");
            let digest = Digest::of([json.as_bytes()]);
            if self.tree.as_ref().is_none_or(|(_, old)| *old != digest) {
                self.tree = encode(TREE, name, json, gzip).await.map(|entry| (entry, digest));
                has_changed = true;
            }
        }
        Ok(has_changed)
    }
}

async fn encode(section: &'static str, name: &str, json: String, gzip: bool) -> Option<Entry> {
    let name = name.to_owned();
    tokio::task::spawn_blocking(move || Entry::new(section, &name, json.as_bytes(), gzip)).await.ok()
}
