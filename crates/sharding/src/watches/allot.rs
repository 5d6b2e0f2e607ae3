//! Which of one cluster's demands get a watch.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use argosy_model::settings::WatchLimits;

use super::{Demand, GrantState, Order};

/// The orders for one cluster, each with the index of its demand.
///
/// Groups take turns, and within a group the most objects come first. A grant is made only when the limits hold with
/// the revoked watches still counted, so a replacement follows in a later call.
pub(super) fn allot(demands: &[&Demand], limits: &WatchLimits) -> Vec<(usize, Order)> {
    let mut groups = BTreeMap::<&str, Vec<usize>>::new();
    for (index, demand) in demands.iter().enumerate() {
        groups.entry(&demand.group).or_default().push(index);
    }
    let is_open = |index: &&usize| demands[**index].state != GrantState::Waiting;
    let mut ranked = Vec::new();
    let mut room = BTreeMap::new();
    for (group, indexes) in &mut groups {
        let limit = limits.limit_for(group) as usize;
        room.insert(*group, limit.saturating_sub(indexes.iter().filter(is_open).count()));
        indexes.sort_by_key(|index| Reverse(merit(demands[*index])));
        ranked.extend(indexes.iter().take(limit).enumerate().map(|(turn, index)| (turn, *index)));
    }
    ranked.sort_by_key(|(turn, index)| (*turn, Reverse(merit(demands[*index]))));
    let per_cluster = limits.per_cluster as usize;
    ranked.truncate(per_cluster);

    let mut cluster_room = per_cluster.saturating_sub(groups.values().flatten().filter(is_open).count());
    let mut chosen = vec![false; demands.len()];
    let mut orders = Vec::new();
    for (_, index) in ranked {
        chosen[index] = true;
        let group_room = room.entry(&demands[index].group).or_default();
        if demands[index].state == GrantState::Waiting && cluster_room > 0 && *group_room > 0 {
            (cluster_room, *group_room) = (cluster_room - 1, *group_room - 1);
            orders.push((index, Order::Grant(demands[index].ticket)));
        }
    }
    let displaced = demands.iter().enumerate().filter(|(index, it)| it.state == GrantState::Granted && !chosen[*index]);
    orders.extend(displaced.map(|(index, demand)| (index, Order::Revoke(demand.ticket))));
    orders
}

/// A swap costs a list, so an open watch yields only to one with clearly more objects.
fn merit(demand: &Demand) -> (u64, bool) {
    let is_granted = demand.state == GrantState::Granted;
    let advantage = if is_granted { demand.objects / 4 + 1 } else { 0 };
    (demand.objects.saturating_add(advantage), is_granted)
}

#[cfg(test)]
mod tests {
    use GrantState::{Granted, Revoked, Waiting};
    use Order::{Grant, Revoke};

    use super::*;

    /// Tickets are numbered from 0. The group `poll` has a limit of 0.
    fn orders(per_cluster: u32, per_group: u32, demands: &[(&str, u64, GrantState)]) -> Vec<Order> {
        let demand = |(ticket, &(group, objects, state)): (u64, &(&str, u64, GrantState))| Demand {
            ticket,
            cluster: String::new(),
            group: group.to_owned(),
            objects,
            state,
            returned: 0,
        };
        let demands: Vec<_> = (0..).zip(demands).map(demand).collect();
        let limits =
            WatchLimits { per_cluster, per_group, groups: [("poll".to_owned(), 0)].into(), ..Default::default() };
        allot(&demands.iter().collect::<Vec<_>>(), &limits).into_iter().map(|(_, order)| order).collect()
    }

    #[test]
    fn most_objects_come_first_within_a_group() {
        assert_eq!(orders(9, 2, &[("a", 1, Waiting), ("a", 9, Waiting), ("a", 5, Waiting)]), [Grant(1), Grant(2)]);
    }

    #[test]
    fn groups_take_turns_and_unused_turns_pass_on() {
        let demands = [("a", 90, Waiting), ("a", 80, Waiting), ("a", 70, Waiting), ("b", 1, Waiting)];
        assert_eq!(orders(2, 9, &demands), [Grant(0), Grant(3)]);
        assert_eq!(orders(4, 9, &demands), [Grant(0), Grant(3), Grant(1), Grant(2)]);
    }

    #[test]
    fn a_replacement_waits_until_the_revoked_watch_is_closed() {
        for (per_cluster, per_group) in [(1, 9), (9, 1)] {
            let step = |state| orders(per_cluster, per_group, &[("a", 1, state), ("a", 50, Waiting)]);
            assert_eq!([Granted, Revoked, Waiting].map(step), [vec![Revoke(0)], vec![], vec![Grant(1)]]);
        }
    }

    #[test]
    fn a_slightly_larger_demand_displaces_nothing() {
        assert_eq!(orders(1, 1, &[("a", 12, Waiting), ("a", 10, Granted)]), []);
    }

    #[test]
    fn lowered_limits_revoke() {
        assert_eq!(orders(9, 1, &[("a", 1, Granted), ("a", 2, Granted), ("poll", 9, Granted)]), [Revoke(0), Revoke(2)]);
    }
}
