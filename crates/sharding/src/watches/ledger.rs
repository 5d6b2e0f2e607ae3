//! The leader's account of every shard's watches. It is not stored: a new leader learns it from the shards.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use argosy_model::settings::WatchLimits;

use super::allot::allot;
use super::{Demand, GrantState, Order, Report, TicketId};
use crate::identity::{Holder, ShardId};
use crate::leader::Leader;

/// One stream from a shard. A later one has a higher number.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Session {
    pub holder: Holder,
    pub number: u64,
    /// The term of leadership that the shard meant to reach.
    pub leader: Holder,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub wanted: usize,
    pub granted: usize,
}

#[derive(Debug)]
struct Account {
    session: u64,
    /// Without a stream, a shard's grants stand until it loses its Lease.
    connected: bool,
    clusters: BTreeMap<TicketId, String>,
}

/// Lasts for one term of leadership.
#[derive(Debug, Default)]
pub struct Ledger {
    accounts: BTreeMap<Holder, Account>,
    clusters: BTreeMap<String, BTreeMap<(Holder, TicketId), Demand>>,
    /// Who held a Lease at the last settlement.
    members: BTreeSet<Holder>,
    /// The shards that may have watches which we don't know of, with the epoch at which that was found.
    silent: (BTreeSet<ShardId>, u64),
    unsettled: BTreeSet<String>,
}

impl Ledger {
    /// Returns false if the session is meant for another leader, or the shard has opened a later one.
    pub fn open(&mut self, leader: &Leader, session: &Session, everything: Report) -> bool {
        let is_superseded = self.accounts.get(&session.holder).is_some_and(|it| it.session >= session.number);
        if is_superseded || session.leader != *leader.holder() {
            return false;
        }
        self.forget(&session.holder);
        let account = Account { session: session.number, connected: true, clusters: BTreeMap::new() };
        self.accounts.insert(session.holder.clone(), account);
        self.record(session, everything);
        true
    }

    pub fn record(&mut self, session: &Session, report: Report) {
        let holder = &session.holder;
        let Some(account) = self.accounts.get_mut(holder).filter(|it| it.session == session.number) else { return };
        for demand in report.demands {
            let cluster = account.clusters.entry(demand.ticket).or_insert_with(|| demand.cluster.clone());
            self.unsettled.insert(cluster.clone());
            let demands = self.clusters.entry(cluster.clone()).or_default();
            let known = demands.entry((holder.clone(), demand.ticket)).or_insert_with(|| demand.clone());
            known.objects = demand.objects;
            if demand.returned > known.returned {
                (known.state, known.returned) = (GrantState::Waiting, demand.returned);
            }
        }
        let withdrawn: Vec<_> = report.withdrawn.iter().filter_map(|it| account.clusters.remove_entry(it)).collect();
        self.remove(holder, withdrawn);
    }

    pub fn close(&mut self, session: &Session) {
        if let Some(account) = self.accounts.get_mut(&session.holder).filter(|it| it.session == session.number) {
            account.connected = false;
            self.unsettled.extend(account.clusters.values().cloned());
        }
    }

    /// The next settlement looks at every cluster. For when the limits have changed.
    pub fn unsettle_all(&mut self) {
        self.unsettled.extend(self.clusters.keys().cloned());
    }

    /// Decides what has become possible or necessary. The orders count as sent.
    pub fn settle(&mut self, now: Instant, leader: &Leader, limits: &WatchLimits) -> Vec<(Holder, Order)> {
        let (Some(members), Some(assignment)) = (leader.holders(now), leader.assignment()) else { return Vec::new() };
        self.follow_members(members, assignment.epoch());
        let mut orders = Vec::new();
        for cluster in std::mem::take(&mut self.unsettled) {
            let Some(demands) = self.clusters.get_mut(&cluster) else { continue };
            if assignment.shards_in(&cluster).any(|shard| self.silent.0.contains(shard)) {
                continue;
            }
            let counts = |holder: &Holder, demand: &Demand| {
                let connected = self.accounts.get(holder).is_some_and(|account| account.connected);
                self.members.contains(holder) && (connected || demand.state != GrantState::Waiting)
            };
            let mut counted: Vec<_> = demands.iter_mut().filter(|((holder, _), it)| counts(holder, it)).collect();
            for (index, order) in allot(&counted.iter().map(|(_, demand)| &**demand).collect::<Vec<_>>(), limits) {
                let ((holder, _), demand) = &mut counted[index];
                demand.state = if matches!(order, Order::Grant(_)) { GrantState::Granted } else { GrantState::Revoked };
                orders.push((holder.clone(), order));
            }
        }
        orders
    }

    /// By shard, cluster and group.
    pub fn usage(&self) -> BTreeMap<(&ShardId, &str, &str), Usage> {
        let mut usage = BTreeMap::<_, Usage>::new();
        for ((holder, _), demand) in
            self.clusters.values().flatten().filter(|((holder, _), _)| self.members.contains(holder))
        {
            let usage = usage.entry((&holder.id, demand.cluster.as_str(), demand.group.as_str())).or_default();
            usage.wanted += 1;
            usage.granted += usize::from(demand.state != GrantState::Waiting);
        }
        usage
    }

    fn follow_members(&mut self, members: BTreeSet<Holder>, epoch: u64) {
        let silent = members.iter().filter(|holder| !self.accounts.contains_key(holder));
        let silent: BTreeSet<_> = silent.map(|holder| holder.id.clone()).collect();
        let epoch = if silent.is_empty() { 0 } else { epoch };
        let silent = (silent, epoch);
        if (&members, &silent) != (&self.members, &self.silent) {
            (self.members, self.silent) = (members, silent);
            self.unsettle_all();
        }
        let gone = self.accounts.iter().filter(|(holder, it)| !it.connected && !self.members.contains(holder));
        for holder in gone.map(|(holder, _)| holder.clone()).collect::<Vec<_>>() {
            self.forget(&holder);
        }
    }

    fn forget(&mut self, holder: &Holder) {
        if let Some(account) = self.accounts.remove(holder) {
            self.remove(holder, account.clusters);
        }
    }

    fn remove(&mut self, holder: &Holder, tickets: impl IntoIterator<Item = (TicketId, String)>) {
        for (ticket, cluster) in tickets {
            if let Some(demands) = self.clusters.get_mut(&cluster) {
                demands.remove(&(holder.clone(), ticket));
                if demands.is_empty() {
                    self.clusters.remove(&cluster);
                }
            }
            self.unsettled.insert(cluster);
        }
    }
}
