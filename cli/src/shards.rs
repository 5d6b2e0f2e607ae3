//! `argosy shards`: members, slots and watch budgets, from a coordinator's read-only API.

use std::collections::BTreeMap;

use argosy_coordinator::SHARDS_PATH;
use argosy_coordinator::overview::{Overview, Shard};
use argosy_kubernetes::ControlOptions;
use clap::builder::BoolishValueParser;

use crate::api::Api;
use crate::output::{self, View, table};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// List each slot, too
    #[arg(long, env = "ARGOSY_SLOTS", value_parser = BoolishValueParser::new())]
    slots: bool,

    /// Output format
    #[arg(long, short, env = "ARGOSY_OUTPUT", value_enum, default_value_t)]
    output: View,

    #[command(flatten)]
    api: Api,

    #[command(flatten)]
    control: ControlOptions,
}

pub(crate) async fn run(Options { slots, output, api, control }: Options) -> anyhow::Result<()> {
    let Overview { shards, .. } = api.connect(&control).await?.get(SHARDS_PATH).await?;
    if let Some(format) = output.format() {
        return format.print_list(&shards);
    }
    if shards.is_empty() {
        eprintln!("No shard has joined.");
    } else if shards.iter().any(|shard| shard.watches.is_none()) {
        eprintln!("Watches are unknown: no coordinator answers as the leader.");
    }
    let tables = [shard_table(&shards), slot_table(if slots { &shards } else { &[] }), watch_table(&shards)];
    output::print(&tables.into_iter().filter(|table| !table.is_empty()).collect::<Vec<_>>().join("\n"))
}

fn shard_table(shards: &[Shard]) -> String {
    let row = |shard: &Shard| {
        let state = match shard.slots.iter().any(|slot| slot.waiting_for.is_some()) {
            _ if !shard.member => "Gone",
            true => "TakingOver",
            false => "Ready",
        };
        let [slots, applications] = [shard.slots.len(), shard.applications].map(|count| count.to_string());
        [shard.id.clone(), state.to_owned(), shard.address.clone(), slots, applications]
    };
    table(["SHARD", "STATE", "ADDRESS", "SLOTS", "APPLICATIONS"], shards.iter().map(row))
}

fn slot_table(shards: &[Shard]) -> String {
    let mut slots: Vec<_> = shards.iter().flat_map(|shard| shard.slots.iter().map(move |slot| (shard, slot))).collect();
    slots.sort_by_key(|(_, slot)| &slot.cluster);
    let rows = slots.into_iter().map(|(shard, slot)| {
        let waiting_for = slot.waiting_for.clone().unwrap_or_default();
        [slot.cluster.clone(), slot.range.clone(), slot.applications.to_string(), shard.id.clone(), waiting_for]
    });
    table(["CLUSTER", "RANGE", "APPLICATIONS", "SHARD", "WAITING-FOR"], rows)
}

/// Summed over shards, as the limits are.
fn watch_table(shards: &[Shard]) -> String {
    let mut sums = BTreeMap::<_, [u64; 3]>::new();
    for watches in shards.iter().filter_map(|shard| shard.watches.as_ref()).flatten() {
        let group = if watches.group.is_empty() { "core" } else { &watches.group };
        let sum = sums.entry((watches.cluster.as_str(), group)).or_default();
        *sum = [sum[0] + watches.wanted, sum[1] + watches.granted, sum[2] + watches.polled];
    }
    let rows = sums.into_iter().map(|((cluster, group), sum)| {
        let [wanted, granted, polled] = sum.map(|count| count.to_string());
        [cluster.to_owned(), group.to_owned(), wanted, granted, polled]
    });
    table(["CLUSTER", "GROUP", "WANTED", "GRANTED", "POLLED"], rows)
}

#[cfg(test)]
mod tests {
    use argosy_coordinator::overview::Watches;

    use super::*;

    #[test]
    fn watches_are_summed_over_shards() {
        let watches =
            Watches { cluster: "https://edge".into(), group: String::new(), wanted: 3, granted: 1, polled: 2 };
        let shard = Shard { watches: Some(vec![watches]), ..Shard::default() };
        let expected = "CLUSTER       GROUP  WANTED  GRANTED  POLLED\nhttps://edge  core   6       2        4\n";
        assert_eq!(output::plain(&watch_table(&[shard.clone(), shard, Shard::default()])), expected);
    }
}
