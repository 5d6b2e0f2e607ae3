//! A coordinator process.

use std::collections::BTreeMap;
use std::time::Instant;

use argosy_model::settings::WatchLimits;

use super::network::{Input, Network, Pid};
use super::store::Change;
use crate::watches::{Ledger, Session};
use crate::{Holder, Leader, LeaderEvent};

pub(super) const PER_CLUSTER: usize = 3;
pub(super) const PER_GROUP: usize = 2;

pub(super) struct Coordinator {
    pub leader: Leader,
    ledger: Ledger,
    streams: BTreeMap<Holder, (Pid, Session)>,
}

impl Coordinator {
    pub(super) fn new(leader: Leader) -> Self {
        Self { leader, ledger: Ledger::default(), streams: BTreeMap::new() }
    }

    pub(super) fn step(&mut self, pid: Pid, now: Instant, input: Input, network: &mut Network) {
        match input {
            Input::Reply(request, reply) => self.leader.reply(now, &request, reply),
            Input::Watch(Change::Lease(name, stored)) => self.leader.observe_lease(now, &name, stored),
            Input::Watch(Change::Assignment(stored)) => self.leader.observe_assignment(now, stored),
            Input::Census(census) => self.leader.set_census(now, census),
            Input::Terminate => self.leader.resign(),
            Input::Open(shard, session, report) => {
                if self.ledger.open(&self.leader, &session, report) {
                    self.streams.insert(session.holder.clone(), (shard, session));
                } else {
                    network.stream(Some(pid), shard, Input::Closed(session));
                }
            }
            Input::Report(session, report) => self.ledger.record(&session, report),
            Input::Closed(session) => self.ledger.close(&session),
            Input::Timer | Input::Order(..) => {}
        }
        if self.leader.take_events().contains(&LeaderEvent::Deposed) {
            self.ledger = Ledger::default();
            self.hang_up(pid, network);
        }
        while let Some(request) = self.leader.poll(now) {
            network.request(pid, request);
        }
        let limits = WatchLimits { per_cluster: PER_CLUSTER as u32, per_group: PER_GROUP as u32, ..Default::default() };
        for (holder, order) in self.ledger.settle(now, &self.leader, &limits) {
            let (shard, session) = &self.streams[&holder];
            network.stream(Some(pid), *shard, Input::Order(session.clone(), order));
        }
    }

    pub(super) fn hang_up(&mut self, pid: Pid, network: &mut Network) {
        for (shard, session) in std::mem::take(&mut self.streams).into_values() {
            network.stream(Some(pid), shard, Input::Closed(session));
        }
    }
}
