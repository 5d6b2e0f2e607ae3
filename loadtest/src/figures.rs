//! From samples to a phase's figures and its bottleneck.

use std::{collections::BTreeMap, thread::available_parallelism};

use argosy_testbed::Traffic;
use serde::Serialize;

use crate::{
    Options,
    meter::{Role, Sample},
};

/// Of the machine's cores: above this, CPU is what everything waits for.
const SATURATED: f64 = 0.75;
const OTHERS: &str = "other processes";

pub(crate) type Figures = BTreeMap<&'static str, f64>;

/// What a scenario measured itself.
#[derive(Default)]
pub(crate) struct Notes {
    latencies_s: Vec<f64>,
    pub(crate) figures: Figures,
}

impl Notes {
    pub(crate) fn latencies(latencies_s: Vec<f64>) -> Self {
        Self { latencies_s, figures: Figures::new() }
    }
}

#[derive(Serialize)]
pub(crate) struct Phase {
    pub(crate) name: &'static str,
    pub(crate) start_s: f64,
    pub(crate) end_s: f64,
    pub(crate) figures: Figures,
    pub(crate) bottleneck: String,
    pub(crate) cpu_s_by_process: BTreeMap<String, f64>,
    /// From the 0th to the 100th.
    pub(crate) latency_percentiles_s: Vec<f64>,
}

impl Phase {
    /// `samples` has one at each end.
    pub(crate) fn new(name: &'static str, samples: &[Sample], notes: Notes, options: &Options) -> Self {
        let Notes { latencies_s, mut figures } = notes;
        let (first, last) = (&samples[0], &samples[samples.len() - 1]);
        let wall_s = last.time_s - first.time_s;
        figures.insert("wall_s", wall_s);

        let latency_percentiles_s = percentiles(latencies_s);
        let named = [("latency_p50_s", 50), ("latency_p90_s", 90), ("latency_p99_s", 99), ("latency_max_s", 100)];
        figures.extend(named.iter().filter_map(|&(name, rank)| Some((name, *latency_percentiles_s.get(rank)?))));

        let before = |name| first.processes.get(name).map_or(0.0, |usage| usage.cpu_s);
        let mut cpu: BTreeMap<_, _> =
            last.processes.iter().map(|(name, usage)| (name.clone(), usage.cpu_s - before(name))).collect();
        let bottleneck = if options.kubeconfig.is_some() {
            "The bottleneck is unknown: a deployed fleet's processes are not measured.".into()
        } else {
            figures.extend(usage_figures(samples, &cpu, options.apps as f64));
            figures.extend(traffic_figures(first, last));
            let others = last.machine_cpu_s - first.machine_cpu_s - cpu.values().sum::<f64>();
            cpu.insert(OTHERS.into(), others.max(0.0));
            bottleneck(&cpu, wall_s, cores())
        };
        let (start_s, end_s) = (first.time_s, last.time_s);
        Self { name, start_s, end_s, figures, bottleneck, cpu_s_by_process: cpu, latency_percentiles_s }
    }
}

pub(crate) fn cores() -> usize {
    available_parallelism().map_or(1, usize::from)
}

fn usage_figures(samples: &[Sample], cpu: &BTreeMap<String, f64>, apps: f64) -> [(&'static str, f64); 10] {
    let (first, last) = (&samples[0], &samples[samples.len() - 1]);
    let cpu_s = last.fleet(|usage| usage.cpu_s) - first.fleet(|usage| usage.cpu_s);
    let memory_mib = last.fleet(|usage| usage.memory_mib);
    let shards = || last.processes.iter().filter(|(_, usage)| usage.role == Role::Shard);
    [
        ("cpu_s", cpu_s),
        ("cpu_ms_per_app", cpu_s * 1000.0 / apps),
        ("memory_mib", memory_mib),
        ("memory_kib_per_app", memory_mib * 1024.0 / apps),
        ("memory_peak_mib", samples.iter().map(|sample| sample.fleet(|usage| usage.memory_mib)).fold(0.0, f64::max)),
        ("descriptors", last.fleet(|usage| usage.descriptors as f64)),
        ("shards_cpu_s", shards().map(|(name, _)| cpu[name]).sum()),
        ("largest_shard_cpu_s", shards().map(|(name, _)| cpu[name]).fold(0.0, f64::max)),
        ("largest_shard_memory_mib", shards().map(|(_, usage)| usage.memory_mib).fold(0.0, f64::max)),
        ("rig_cpu_s", cpu.values().sum::<f64>() - cpu_s),
    ]
}

fn traffic_figures(first: &Sample, last: &Sample) -> [(&'static str, f64); 7] {
    let total = |count: fn(&Traffic) -> u64| {
        let both = |sample: &Sample| count(&sample.control) + count(&sample.destinations);
        (both(last) - both(first)) as f64
    };
    [
        ("requests", total(|traffic| traffic.requests)),
        ("writes", total(|traffic| traffic.writes)),
        ("lease_writes", total(|traffic| traffic.lease_writes)),
        ("traffic_mib", total(|traffic| traffic.bytes) / f64::from(1 << 20)),
        ("watch_events", (last.destinations.watch_events - first.destinations.watch_events) as f64),
        ("watches", last.destinations.open_watches as f64),
        ("watches_on_control", last.control.open_watches as f64),
    ]
}

fn bottleneck(cpu: &BTreeMap<String, f64>, wall_s: f64, cores: usize) -> String {
    let total: f64 = cpu.values().sum();
    let busy = total / (wall_s * cores as f64);
    let Some((name, most)) = cpu.iter().max_by(|a, b| a.1.total_cmp(b.1)).filter(|_| total > 0.0) else {
        return "No CPU was used.".into();
    };
    let used = format!(
        "{:.0}% of {cores} cores were busy, and {name} used {:.0}% of that",
        busy * 100.0,
        most / total * 100.0
    );
    match busy >= SATURATED {
        true => format!("Bottleneck: CPU, above all of {name}. {used}."),
        false if most / wall_s >= SATURATED => format!("Bottleneck: probably {name}, which kept a core busy. {used}."),
        false => format!("Bottleneck: waiting, not CPU. {used}."),
    }
}

/// By nearest rank. Empty if `values` is.
fn percentiles(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_by(f64::total_cmp);
    (0..=100).filter_map(|rank| values.get((values.len() * rank).div_ceil(100).saturating_sub(1)).copied()).collect()
}

pub(crate) fn median(values: &[f64]) -> f64 {
    percentiles(values.to_vec()).get(50).copied().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_values_that_occurred() {
        let all = percentiles((1..=20).rev().map(f64::from).collect());
        assert_eq!([all[0], all[50], all[90], all[99], all[100]], [1.0, 10.0, 18.0, 20.0, 20.0]);
        assert!(percentiles(Vec::new()).is_empty());
    }

    #[test]
    fn the_bottleneck_may_be_the_rig_or_nobody() {
        let verdict = |server, shard, cores| {
            bottleneck(&[("kube-apiserver".into(), server), ("shard-0".into(), shard)].into(), 10.0, cores)
        };
        assert!(verdict(12.0, 6.0, 2).starts_with("Bottleneck: CPU, above all of kube-apiserver."));
        assert!(verdict(2.0, 10.0, 16).starts_with("Bottleneck: probably shard-0"));
        assert!(verdict(2.0, 1.0, 2).starts_with("Bottleneck: waiting"));
    }
}
