//! Watch budgets in gRPC messages.

use argosy_proto::coordinator as proto;
use argosy_sharding::watches::{Demand, GrantState, Order, Report, Session};

/// Only a stream's first message has the session.
pub fn encode_report(session: Option<&Session>, report: Report) -> proto::WatchReport {
    let demand = |Demand { ticket, cluster, group, objects, state, returned }| {
        let state = match state {
            GrantState::Waiting => proto::GrantState::Waiting,
            GrantState::Granted => proto::GrantState::Granted,
            GrantState::Revoked => proto::GrantState::Revoked,
        };
        proto::Demand { ticket, cluster, group, objects, state: state.into(), returned }
    };
    let session = session.map(|Session { holder, number, leader }| proto::Session {
        holder: holder.to_string(),
        number: *number,
        leader: leader.to_string(),
    });
    proto::WatchReport {
        session,
        demands: report.demands.into_iter().map(demand).collect(),
        withdrawn: report.withdrawn,
    }
}

pub fn decode_report(message: proto::WatchReport) -> (Option<Session>, Report) {
    let demand = |demand: proto::Demand| {
        let state = match demand.state() {
            proto::GrantState::Waiting => GrantState::Waiting,
            proto::GrantState::Granted => GrantState::Granted,
            proto::GrantState::Revoked => GrantState::Revoked,
        };
        let proto::Demand { ticket, cluster, group, objects, returned, .. } = demand;
        Demand { ticket, cluster, group, objects, state, returned }
    };
    let session = message.session.and_then(|proto::Session { holder, number, leader }| {
        Some(Session { holder: holder.parse().ok()?, number, leader: leader.parse().ok()? })
    });
    (session, Report { demands: message.demands.into_iter().map(demand).collect(), withdrawn: message.withdrawn })
}

pub fn encode_order(order: Order) -> proto::WatchOrder {
    let (Order::Grant(ticket) | Order::Revoke(ticket)) = order;
    proto::WatchOrder { ticket, granted: matches!(order, Order::Grant(_)) }
}

pub fn decode_order(proto::WatchOrder { ticket, granted }: proto::WatchOrder) -> Order {
    if granted { Order::Grant(ticket) } else { Order::Revoke(ticket) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::new_holder;

    #[test]
    fn reports_and_orders_survive_the_wire() {
        let session = Session { holder: new_holder("a/b"), number: 4, leader: new_holder("host") };
        let demands = [GrantState::Waiting, GrantState::Granted, GrantState::Revoked].map(|state| Demand {
            ticket: 1,
            cluster: "https://edge".to_owned(),
            group: "apps".to_owned(),
            objects: 2,
            state,
            returned: 3,
        });
        let report = Report { demands: demands.into(), withdrawn: vec![9] };
        assert_eq!(decode_report(encode_report(Some(&session), report.clone())), (Some(session), report));
        for order in [Order::Grant(1), Order::Revoke(2)] {
            assert_eq!(decode_order(encode_order(order)), order);
        }
    }
}
