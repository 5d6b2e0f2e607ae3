//! The watches of each cluster and API group, summed over shards, beside their limits.

use std::collections::BTreeMap;

use argosy_model::settings::WatchLimits;
use argosy_proto::coordinator::WatchUsage;
use serde::Serialize;

#[derive(Debug, Default, Serialize)]
pub(crate) struct ClusterBudget {
    #[serde(flatten)]
    total: Budget,
    groups: BTreeMap<String, Budget>,
}

#[derive(Debug, Default, Serialize)]
struct Budget {
    limit: u32,
    wanted: u64,
    granted: u64,
}

/// By server.
pub(crate) fn budgets(usage: Vec<WatchUsage>, limits: &WatchLimits) -> BTreeMap<String, ClusterBudget> {
    let mut clusters = BTreeMap::<_, ClusterBudget>::new();
    for WatchUsage { cluster, group, wanted, granted, .. } in usage {
        let ClusterBudget { total, groups } = clusters.entry(cluster).or_default();
        let group_limit = limits.limit_for(&group);
        for (budget, limit) in [(total, limits.per_cluster), (groups.entry(group).or_default(), group_limit)] {
            *budget = Budget { limit, wanted: budget.wanted + wanted, granted: budget.granted + granted };
        }
    }
    clusters
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn shards_are_summed_and_each_group_has_its_limit() {
        let usage = [("a", "apps", 2, 2), ("b", "apps", 1, 1), ("b", "s3.aws", 9, 4)].map(|row| WatchUsage {
            shard: row.0.to_owned(),
            cluster: "hub".to_owned(),
            group: row.1.to_owned(),
            wanted: row.2,
            granted: row.3,
        });
        let limits = WatchLimits { groups: [("*.aws".to_owned(), 4)].into(), ..WatchLimits::default() };
        let groups = json!({"apps": {"limit": 50, "wanted": 3, "granted": 3}, "s3.aws": {"limit": 4, "wanted": 9, "granted": 4}});
        let hub = json!({"limit": 200, "wanted": 12, "granted": 7, "groups": groups});
        assert_eq!(json!(budgets(usage.into(), &limits)), json!({"hub": hub}));
    }
}
