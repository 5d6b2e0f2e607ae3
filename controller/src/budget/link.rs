//! The stream to whichever coordinator leads.

use std::convert::Infallible;
use std::future::{pending, ready};
use std::time::Duration;

use anyhow::bail;
use argosy_coordination::wire;
use argosy_proto::coordinator::coordinator_client::CoordinatorClient;
use argosy_service::{Backoff, Dialer};
use argosy_sharding::watches::Session;
use argosy_sharding::{Holder, Lease};
use futures::StreamExt;
use futures::stream::BoxStream;
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::ReceiverStream;

use super::Budget;

pub(super) async fn follow_leader(
    budget: Budget,
    leases: BoxStream<'static, Option<Lease>>,
    mut holders: watch::Receiver<Holder>,
    dialer: Dialer,
) {
    let mut leaders = leases.map(|lease| lease.and_then(|lease| Some((lease.holder?, lease.address))));
    let (mut leader, mut number) = (None::<(Holder, String)>, 0);
    let mut holder = holders.borrow().clone();
    loop {
        let previous = std::mem::replace(&mut holder, holders.borrow_and_update().clone());
        if holder != previous {
            budget.revoke_all();
        }
        let current = leader.clone();
        let stay_connected = async {
            let Some((leader, address)) = &current else { return pending::<Infallible>().await };
            let mut link = Link { budget: &budget, dialer: &dialer, address, backoff: FIRST_TRIES, warned: false };
            loop {
                number += 1;
                link.try_once(&Session { holder: holder.clone(), number, leader: leader.clone() }).await;
            }
        };
        let mut others = leaders.by_ref().filter(|next| ready(*next != current));
        tokio::select! {
            never = stay_connected => match never {},
            Some(next) = others.next() => leader = next,
            Ok(()) = holders.changed() => {}
        }
    }
}

const FIRST_TRIES: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(3));

struct Link<'a> {
    budget: &'a Budget,
    dialer: &'a Dialer,
    address: &'a str,
    backoff: Backoff,
    /// Whether this run of failures has been logged.
    warned: bool,
}

impl Link<'_> {
    async fn try_once(&mut self, session: &Session) {
        let Err(error) = self.negotiate(session).await;
        if !std::mem::replace(&mut self.warned, true) {
            let error = format!("{error:#}");
            tracing::warn!(address = self.address, error, "no stream to the coordinator; new kinds are polled");
        }
        self.backoff.wait().await;
    }

    async fn negotiate(&mut self, session: &Session) -> anyhow::Result<Infallible> {
        let shared = &self.budget.0;
        let (reports, outgoing) = mpsc::channel(1);
        let everything = shared.state.lock().tickets.report_all();
        reports.send(wire::encode_report(Some(session), everything)).await?;
        let mut client = CoordinatorClient::new(self.dialer.traced_channel(self.address)?);
        let mut orders = client.negotiate_watches(ReceiverStream::new(outgoing)).await?.into_inner();
        tracing::info!(address = self.address, "connected to the coordinator");
        (self.backoff, self.warned) = (FIRST_TRIES, false);

        // Changes pile up in the tickets, not in a queue, while the stream is slow.
        let report = async {
            loop {
                let room = reports.reserve().await?;
                let changes = shared.state.lock().tickets.report_changes();
                match changes {
                    Some(changes) => room.send(wire::encode_report(None, changes)),
                    None => shared.changed.notified().await,
                }
            }
        };
        let obey = async {
            while let Some(order) = orders.message().await? {
                self.budget.obey(wire::decode_order(order));
            }
            bail!("the coordinator ended the stream")
        };
        tokio::select! {
            outcome = report => outcome,
            outcome = obey => outcome,
        }
    }
}
