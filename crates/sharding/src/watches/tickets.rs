//! A shard's demand for watches, and the grants that it has.

use std::collections::{BTreeMap, BTreeSet};

use super::{Demand, GrantState, Order, Report, TicketId};

#[derive(Debug)]
struct Entry {
    demand: Demand,
    /// A watch may be open.
    taken: bool,
}

#[derive(Debug, Default)]
pub struct Tickets {
    issued: TicketId,
    entries: BTreeMap<TicketId, Entry>,
    unreported: BTreeSet<TicketId>,
    /// The tickets up to this one have been reported, so their withdrawal must be.
    announced: TicketId,
}

impl Tickets {
    pub fn add(&mut self, cluster: &str, group: &str) -> TicketId {
        self.issued += 1;
        let (ticket, cluster, group) = (self.issued, cluster.to_owned(), group.to_owned());
        let demand = Demand { ticket, cluster, group, objects: 0, state: GrantState::Waiting, returned: 0 };
        self.entries.insert(ticket, Entry { demand, taken: false });
        self.unreported.insert(ticket);
        ticket
    }

    /// Its watch must be closed.
    pub fn withdraw(&mut self, ticket: TicketId) {
        self.entries.remove(&ticket);
        if ticket <= self.announced {
            self.unreported.insert(ticket);
        } else {
            self.unreported.remove(&ticket);
        }
    }

    pub fn set_objects(&mut self, ticket: TicketId, objects: u64) {
        if let Some(entry) = self.entries.get_mut(&ticket).filter(|entry| entry.demand.objects != objects) {
            entry.demand.objects = objects;
            self.unreported.insert(ticket);
        }
    }

    /// Returns whether a watch may be opened. If so, [`Self::give_back`] must follow once it is closed.
    pub fn take(&mut self, ticket: TicketId) -> bool {
        let granted = self.entries.get_mut(&ticket).filter(|entry| entry.demand.state == GrantState::Granted);
        granted.is_some_and(|entry| !std::mem::replace(&mut entry.taken, true))
    }

    pub fn give_back(&mut self, ticket: TicketId) {
        if let Some(Entry { demand, taken }) = self.entries.get_mut(&ticket) {
            (demand.state, demand.returned, *taken) = (GrantState::Waiting, demand.returned + 1, false);
            self.unreported.insert(ticket);
        }
    }

    pub fn is_granted(&self, ticket: TicketId) -> bool {
        self.entries.get(&ticket).is_some_and(|entry| entry.demand.state == GrantState::Granted)
    }

    pub fn obey(&mut self, order: Order) {
        let (Order::Grant(ticket) | Order::Revoke(ticket)) = order;
        let Some(entry) = self.entries.get_mut(&ticket) else { return };
        match (order, entry.demand.state) {
            (Order::Grant(_), GrantState::Waiting) => entry.demand.state = GrantState::Granted,
            (Order::Revoke(_), GrantState::Granted) if entry.taken => entry.demand.state = GrantState::Revoked,
            (Order::Revoke(_), GrantState::Granted) => self.give_back(ticket),
            _ => {}
        }
    }

    /// For a shard that has lost its Lease, whose watches the leader no longer counts.
    pub fn revoke_all(&mut self) {
        let tickets: Vec<_> = self.entries.keys().copied().collect();
        tickets.into_iter().for_each(|ticket| self.obey(Order::Revoke(ticket)));
    }

    /// The first report of a stream. Orders from earlier streams must not be obeyed after this.
    pub fn report_all(&mut self) -> Report {
        self.unreported = self.entries.keys().copied().collect();
        self.report_changes().unwrap_or_default()
    }

    pub fn report_changes(&mut self) -> Option<Report> {
        let mut report = Report::default();
        self.announced = self.issued;
        for ticket in std::mem::take(&mut self.unreported) {
            match self.entries.get(&ticket) {
                Some(entry) => report.demands.push(entry.demand.clone()),
                None => report.withdrawn.push(ticket),
            }
        }
        (report != Report::default()).then_some(report)
    }
}
