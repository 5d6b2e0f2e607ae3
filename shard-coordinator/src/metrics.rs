//! Metrics for members, slots, moves and watches. Gauges are worked out at each scrape, and only by the leader, so
//! that a sum over coordinators is right.

use std::sync::{Arc, LazyLock};

use prometheus::core::{Collector, Desc};
use prometheus::proto::MetricFamily;
use prometheus::{IntCounter, IntCounterVec, IntGaugeVec, Opts, register_int_counter, register_int_counter_vec};

use crate::coordinator::Coordinator;
use crate::overview::{self, Overview};

pub(crate) static COUNTERS: LazyLock<Counters> = LazyLock::new(|| Counters::register().expect("valid metrics"));

pub(crate) struct Counters {
    pub moves: IntCounterVec,
    pub moved_applications: IntCounterVec,
    pub expired: IntCounter,
    pub webhooks: IntCounterVec,
}

impl Counters {
    fn register() -> prometheus::Result<Self> {
        let by_reason = |name: &str, help: &str| register_int_counter_vec!(name, help, &["reason"]);
        Ok(Self {
            moves: by_reason("argosy_slot_moves_total", "Slots that were given another owner")?,
            moved_applications: by_reason("argosy_moved_applications_total", "The applications in those slots")?,
            expired: register_int_counter!("argosy_expired_leases_total", "Shards' Leases that were taken away")?,
            webhooks: register_int_counter_vec!("argosy_webhooks_total", "Webhooks, by HTTP status", &["code"])?,
        })
    }
}

pub(crate) fn register(coordinator: &Arc<Coordinator>) -> prometheus::Result<()> {
    LazyLock::force(&COUNTERS);
    prometheus::register(Box::new(Fleet { coordinator: coordinator.clone(), described: gauges() }))
}

fn gauges() -> [IntGaugeVec; 8] {
    let gauge = |name, help, labels| IntGaugeVec::new(Opts::new(name, help), labels).expect("a valid metric");
    [
        gauge("argosy_coordinator_leader", "Whether this coordinator leads", &[]),
        gauge("argosy_members", "Shards that hold a Lease", &[]),
        gauge("argosy_slots", "Slots assigned to a shard", &["shard"]),
        gauge("argosy_slot_handovers", "Those of them that another shard has yet to let go", &["shard"]),
        gauge("argosy_assigned_applications", "Applications in a shard's slots", &["shard"]),
        gauge("argosy_watches_wanted", "Watches that shards have asked for", &["server", "group"]),
        gauge("argosy_watches_granted", "Those of them that may be open", &["server", "group"]),
        gauge("argosy_watches_polled", "Those of them that are polled instead", &["server", "group"]),
    ]
}

struct Fleet {
    coordinator: Arc<Coordinator>,
    described: [IntGaugeVec; 8],
}

impl Collector for Fleet {
    fn desc(&self) -> Vec<&Desc> {
        self.described.iter().flat_map(Collector::desc).collect()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let gauges = gauges();
        let [leader, members, slots, handovers, applications, wanted, granted, polled] = &gauges;
        let add =
            |gauge: &IntGaugeVec, labels: &[&str], count: usize| gauge.with_label_values(labels).add(count as i64);
        let known = {
            let state = self.coordinator.state.lock();
            overview::watch_usage(&state).map(|usage| (Overview::of(&state), usage))
        };
        add(leader, &[], known.is_some().into());
        if let Some((overview, usage)) = known {
            add(members, &[], overview.shards.iter().filter(|shard| shard.member).count());
            for shard in &overview.shards {
                add(slots, &[&shard.id], shard.slots.len());
                add(handovers, &[&shard.id], shard.slots.iter().filter(|slot| slot.waiting_for.is_some()).count());
                add(applications, &[&shard.id], shard.applications);
            }
            for row in &usage {
                for (gauge, count) in [(wanted, row.wanted), (granted, row.granted), (polled, row.wanted - row.granted)]
                {
                    add(gauge, &[&row.cluster, &row.group], count as usize);
                }
            }
        }
        gauges.iter().flat_map(Collector::collect).collect()
    }
}
