use std::pin::pin;

use argosy_sharding::watches::{GrantState, Report};
use futures::FutureExt;

use super::*;

fn demand(budget: &Budget) -> Ticket {
    let [group, version, plural] = ["apps", "v1", "deployments"].map(str::to_owned);
    budget.demand("https://edge", WatchKey { group, version, plural, namespace: None })
}

fn report(budget: &Budget) -> Report {
    budget.0.state.lock().tickets.report_changes().unwrap_or_default()
}

fn returned(budget: &Budget) -> Vec<(TicketId, GrantState, u64)> {
    report(budget).demands.iter().map(|demand| (demand.ticket, demand.state, demand.returned)).collect()
}

#[tokio::test]
async fn a_revoked_watch_is_reported_closed_only_when_its_permit_is_dropped() {
    let budget = Budget::default();
    let (ticket, twin) = (demand(&budget), demand(&budget));
    assert_eq!(report(&budget).demands.len(), 2);
    let mut waiting = pin!(ticket.permit());
    assert!(waiting.as_mut().now_or_never().is_none());
    budget.obey(Order::Grant(1));
    let permit = waiting.await;
    assert!(permit.revoked().now_or_never().is_none());
    assert!(ticket.permit().now_or_never().is_none() && twin.permit().now_or_never().is_none());

    budget.obey(Order::Revoke(1));
    permit.revoked().await;
    assert_eq!(returned(&budget), []);
    drop(permit);
    assert_eq!(returned(&budget), [(1, GrantState::Waiting, 1)]);
}

#[tokio::test]
async fn a_grant_that_nobody_took_is_given_back_at_once() {
    let budget = Budget::default();
    let ticket = demand(&budget);
    budget.obey(Order::Grant(1));
    budget.revoke_all();
    assert_eq!(returned(&budget), [(1, GrantState::Waiting, 1)]);
    assert!(ticket.permit().now_or_never().is_none());
}

#[tokio::test]
async fn demand_is_withdrawn_when_both_ticket_and_permit_are_gone() {
    let budget = Budget::default();
    let ticket = demand(&budget);
    ticket.set_objects(7);
    assert_eq!(report(&budget).demands[0].objects, 7);
    budget.obey(Order::Grant(1));
    let permit = ticket.permit().await;
    drop((ticket, demand(&budget)));
    assert_eq!(report(&budget), Report::default());
    drop(permit);
    assert_eq!(report(&budget).withdrawn, [1]);
}
