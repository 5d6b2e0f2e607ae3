//! Feeds Argo CD's API server through its Redis.
//!
//! That server asks for a refresh when it misses an entry, and subscribes to a channel while a page is open. Either
//! starts a `publisher`. Entries expire within seconds unless they are renewed, so none outlives its shard.

mod clusters;
mod kinship;
mod ledger;
mod publisher;
mod redis;

use std::time::Duration;

use argosy_model::application::AppKey;
use clusters::ClusterInfo;
pub(super) use publisher::publish;

pub(crate) use self::redis::Redis;
use crate::shard::Shard;

const ROUND: Duration = Duration::from_secs(2);
/// How long an application stays published after its last subscriber has left.
const AFTER_A_SUBSCRIBER: Duration = Duration::from_secs(10);

/// Reconnects, finds out what is being looked at, removes what is not, and keeps the clusters' information current.
pub(super) async fn keep(shard: &Shard, redis: &Redis) {
    let mut clusters = ClusterInfo::default();
    loop {
        let home = shard.config.borrow().namespace.clone();
        if let Some(names) = redis.subscribed().await {
            for name in names {
                let (namespace, name) = name.split_once('_').unwrap_or((&home, &name));
                let window =
                    shard.inspection.window(&AppKey { namespace: namespace.to_owned(), name: name.to_owned() });
                window.inspect(|window| window.keep_open(AFTER_A_SUBSCRIBER));
            }
        }
        clusters.update(shard, redis).await;
        let _ = tokio::time::timeout(ROUND, redis.remove_withdrawn()).await;
    }
}
