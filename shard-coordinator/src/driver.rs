//! The main loop: tells the leader what happens, and sends its requests.

use std::sync::Arc;
use std::time::Duration;

use argosy_coordination::{Store, clock};
use argosy_kubernetes::control::Config;
use argosy_service::Readiness;
use argosy_sharding::Census;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::coordinator::Coordinator;

/// If the control cluster is away for this long, the leader's Lease is left to expire.
const RESIGN_TIMEOUT: Duration = Duration::from_secs(4);

pub(crate) async fn drive(
    coordinator: &Coordinator,
    store: &Store,
    mut config: watch::Receiver<Arc<Config>>,
    mut censuses: mpsc::Receiver<Census>,
    readiness: Readiness,
    shutdown: CancellationToken,
) {
    let (mut leases, mut assignments) = (store.watch_leases(), store.watch_assignment());
    let mut under_way = FuturesUnordered::new();
    let mut leases_listed = false;
    let mut give_up_at = None;
    config.mark_changed();
    loop {
        let wake_at = {
            let (mut state, now) = (coordinator.state.lock(), clock::now());
            under_way.extend(std::iter::from_fn(|| state.leader.poll(now)).map(|request| store.execute(request)));
            state.settle(now);
            if state.leader.has_resigned() {
                return;
            }
            state.leader.wake_at(now)
        };
        let leader = || parking_lot::MutexGuard::map(coordinator.state.lock(), |state| &mut state.leader);
        tokio::select! {
            biased;
            () = shutdown.cancelled(), if give_up_at.is_none() => {
                leader().resign();
                give_up_at = Some(clock::now() + RESIGN_TIMEOUT);
            }
            () = clock::sleep_until(give_up_at) => return,
            // Before all that could lead to a grant, so that none is made under limits that are out of date.
            Ok(()) = config.changed() => {
                coordinator.state.lock().set_limits(&config.borrow_and_update().settings.watch_limits);
            }
            Some((request, reply)) = under_way.next() => leader().reply(clock::now(), &request, reply),
            Some(changes) = leases.next() => {
                leases_listed = true;
                changes.into_iter().for_each(|(name, stored)| leader().observe_lease(clock::now(), &name, stored));
            }
            Some(stored) = assignments.next() => leader().observe_assignment(clock::now(), stored),
            Some(census) = censuses.recv(), if leases_listed => {
                leader().set_census(clock::now(), census);
                readiness.set(true);
            }
            () = coordinator.changed.notified() => {}
            () = clock::sleep_until(wake_at) => {}
        }
    }
}
