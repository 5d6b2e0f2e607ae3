//! Whose turn it is: a bounded number of refreshes for each cluster and for the shard, the most urgent first.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;

const TURNS_FOR_A_CLUSTER: usize = 16;
/// More would only wait at the repo-server, in no order of priority and holding memory on both sides.
const TURNS_FOR_A_REPOSITORY: usize = 24;
/// Every sync begins with such a write, so syncs begin no faster than the control cluster takes them. With more, a
/// rollout can load it until the Leases are not renewed in time.
const TURNS_FOR_STATUS_WRITES: usize = 8;
/// So Applications whose writes hang, as under an admission webhook that is away, leave turns for the rest.
const TURNS_AFTER_A_FAILED_WRITE: usize = 2;
/// Paces the writes that nobody is waiting for.
const TURNS_FOR_BOOKKEEPING: usize = 2;
const TURNS_FOR_THE_SHARD: usize = 48;
/// A refresh that takes longer is waiting for its cluster. It keeps that cluster's turn, and frees the shard's.
const LONG: Duration = Duration::from_secs(1);
/// Most waits for a list are shorter, and not worth a place in the line.
const BRIEF: Duration = Duration::from_millis(100);
/// In a line this long, a turn is worth [booking](Gate::book). That saves some 20 KB, and costs part of a pass again.
const CROWD: usize = 128;

tokio::task_local! {
    static TURN: Turn;
    static BOOKING: Booking;
}

struct Turn {
    priority: Priority,
    shard: Cell<Option<Pass>>,
    cluster: Cell<Option<Pass>>,
}

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Priority {
    /// Operations, and what a person asked for.
    Urgent,
    /// Changed manifests, drift and health.
    Change,
    /// A new revision with the same manifests, or the report of an outage.
    Bookkeeping,
}

/// Lets a bounded number through, by priority and then in order of arrival.
pub(crate) struct Gate(Mutex<Line>);

struct Line {
    free: usize,
    /// The second arrival tells apart two waits of the same work.
    waiting: BTreeMap<(Priority, Arrival, Arrival), oneshot::Sender<Pass>>,
}

/// A place in every line. Work that has booked keeps it, so it waits only once for those who came before.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) struct Arrival(u64);

/// Dropping it lets the next one through.
pub(crate) struct Pass(Option<Arc<Gate>>);

/// A turn that was taken before the work that needs it began.
pub(crate) struct Booking {
    gate: Arc<Gate>,
    pass: Cell<Option<Pass>>,
    arrival: Arrival,
}

impl Gate {
    pub(crate) fn for_cluster() -> Arc<Self> {
        Self::new(TURNS_FOR_A_CLUSTER)
    }

    pub(crate) fn for_repository() -> Arc<Self> {
        Self::new(TURNS_FOR_A_REPOSITORY)
    }

    pub(crate) fn for_shard() -> Arc<Self> {
        Self::new(TURNS_FOR_THE_SHARD)
    }

    pub(crate) fn for_bookkeeping() -> Arc<Self> {
        Self::new(TURNS_FOR_BOOKKEEPING)
    }

    fn new(free: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Line { free, waiting: BTreeMap::new() })))
    }

    /// Whether its line is long. Never for urgent work, nor for work that has booked it already.
    pub(crate) fn is_worth_booking(self: &Arc<Self>, priority: Priority) -> bool {
        let has_booked = BOOKING.try_with(|booking| Arc::ptr_eq(self, &booking.gate)) == Ok(true);
        priority != Priority::Urgent && !has_booked && self.0.lock().waiting.len() >= CROWD
    }

    pub(crate) async fn book(self: &Arc<Self>, priority: Priority, arrival: Arrival) -> Booking {
        Booking { pass: Cell::new(Some(self.wait(priority, arrival).await)), gate: self.clone(), arrival }
    }

    pub(crate) async fn enter(self: &Arc<Self>, priority: Priority) -> Pass {
        let booked = |booking: &Booking| {
            (Arc::ptr_eq(self, &booking.gate).then(|| booking.pass.take()).flatten(), booking.arrival)
        };
        match BOOKING.try_with(booked).unwrap_or_else(|_| (None, Arrival::now())) {
            (Some(pass), _) => pass,
            (None, arrival) => self.wait(priority, arrival).await,
        }
    }

    async fn wait(self: &Arc<Self>, priority: Priority, arrival: Arrival) -> Pass {
        let (sender, receiver) = oneshot::channel();
        {
            let mut line = self.0.lock();
            if line.free > 0 {
                line.free -= 1;
                return Pass(Some(self.clone()));
            }
            line.waiting.insert((priority, arrival, Arrival::now()), sender);
        }
        receiver.await.expect("the gate outlives those who wait at it")
    }
}

impl Arrival {
    pub(crate) fn now() -> Self {
        static ARRIVALS: AtomicU64 = AtomicU64::new(0);
        Self(ARRIVALS.fetch_add(1, Ordering::Relaxed))
    }
}

impl Booking {
    /// `work` gets the turn when it comes to the gate. If something holds it up on the way, the turn goes to the next.
    pub(crate) async fn keep_for<T>(self, mut work: impl Future<Output = T> + Unpin) -> T {
        let work = async move {
            if let Ok(done) = tokio::time::timeout(BRIEF, &mut work).await {
                return done;
            }
            BOOKING.with(|booking| booking.pass.set(None));
            work.await
        };
        BOOKING.scope(self, work).await
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        let Some(gate) = self.0.take() else { return };
        loop {
            let mut line = gate.0.lock();
            let Some((_, next)) = line.waiting.pop_first() else {
                line.free += 1;
                return;
            };
            drop(line);
            match next.send(Pass(Some(gate.clone()))) {
                Ok(()) => return,
                Err(mut unclaimed) => unclaimed.0 = None,
            }
        }
    }
}

/// The turns for writes to Applications. They are apart from the shard's, where a write that waited would block the
/// more urgent ones behind it.
pub(crate) struct StatusWrites {
    pub(crate) all: Arc<Gate>,
    after_failure: Arc<Gate>,
}

impl StatusWrites {
    pub(crate) fn new() -> Self {
        Self { all: Gate::new(TURNS_FOR_STATUS_WRITES), after_failure: Gate::new(TURNS_AFTER_A_FAILED_WRITE) }
    }

    pub(crate) async fn turn(&self, priority: Priority, last_failed: bool) -> impl Sized + use<> {
        if !last_failed {
            return (None, self.all.enter(priority).await);
        }
        // In order of arrival, or a few urgent writes that always hang would keep out one that has failed once.
        let first = self.after_failure.enter(Priority::Change).await;
        // Whatever it is itself, urgent writes may be waiting for the turn that it now holds.
        (Some(first), self.all.enter(Priority::Urgent).await)
    }
}

/// Runs `work` in its turn. Only a few of each cluster's refreshes wait at the shard's gate, so clusters alternate.
pub(crate) fn in_turn<T>(
    shard: &Arc<Gate>,
    cluster: Option<&Arc<Gate>>,
    priority: Priority,
    work: impl Future<Output = T>,
) -> impl Future<Output = T> {
    // An async function would hold a copy of `work` for each place that it is moved to.
    take_turn(shard, cluster, priority, Box::pin(work))
}

async fn take_turn<T>(
    shard: &Arc<Gate>,
    cluster: Option<&Arc<Gate>>,
    priority: Priority,
    mut work: impl Future<Output = T> + Unpin,
) -> T {
    let cluster_pass = match cluster {
        Some(gate) => Some(gate.enter(priority).await),
        None => None,
    };
    let turn = Turn { priority, shard: Cell::new(Some(shard.enter(priority).await)), cluster: Cell::new(cluster_pass) };
    let work = async {
        if let Ok(done) = tokio::time::timeout(LONG, &mut work).await {
            return done;
        }
        TURN.with(|turn| turn.shard.set(None));
        work.await
    };
    TURN.scope(turn, work).await
}

/// Waits for something that asks nothing more of the cluster, and lets others have the turn meanwhile.
/// Otherwise the users of one kind that hangs would hold up all of their cluster.
pub(crate) async fn aside<T>(wait: impl Future<Output = T>) -> T {
    let mut wait = pin!(wait);
    if let Ok(done) = tokio::time::timeout(BRIEF, &mut wait).await {
        return done;
    }
    let give_up = |turn: &Turn| {
        turn.shard.set(None);
        Some((turn.cluster.take()?.0.clone()?, turn.priority))
    };
    let place = TURN.try_with(give_up).ok().flatten();
    let done = wait.await;
    if let Some((gate, priority)) = place {
        let pass = gate.enter(priority).await;
        TURN.with(|turn| turn.cluster.set(Some(pass)));
    }
    done
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use futures::future::{join_all, pending};
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_most_urgent_goes_first_and_those_who_leave_block_nobody() {
        let (gate, order) = (Gate::new(1), Mutex::new(Vec::new()));
        let held = gate.enter(Priority::Change).await;
        assert!(gate.enter(Priority::Urgent).now_or_never().is_none());
        let arrivals = [Priority::Bookkeeping, Priority::Change, Priority::Urgent, Priority::Change];
        let wait = async |(number, priority)| {
            let _pass = gate.enter(priority).await;
            order.lock().push(number);
        };
        tokio::join!(join_all(arrivals.into_iter().enumerate().map(wait)), async { drop(held) });
        assert_eq!(*order.lock(), [2, 1, 3, 0]);
        assert_eq!(gate.0.lock().free, 1);
    }

    #[tokio::test(start_paused = true)]
    async fn writes_that_keep_hanging_leave_turns_for_the_rest() {
        let writes = StatusWrites::new();
        let take_all = |priority, last_failed| {
            (0..100).filter_map(|_| writes.turn(priority, last_failed).now_or_never()).collect::<Vec<_>>()
        };
        let hanging = take_all(Priority::Urgent, true);
        assert_eq!((hanging.len(), take_all(Priority::Bookkeeping, false).len()), (2, 6));
        drop(hanging);
        assert_eq!(take_all(Priority::Change, false).len(), 8);
    }

    /// A gate of one turn, which is taken, and a crowd that will keep it once it gets it.
    async fn crowded_gate() -> (Arc<Gate>, Pass) {
        let gate = Gate::new(1);
        let held = gate.enter(Priority::Change).await;
        for _ in 0..CROWD {
            assert!(!gate.is_worth_booking(Priority::Change));
            let gate = gate.clone();
            tokio::spawn(async move { std::mem::forget(gate.enter(Priority::Bookkeeping).await) });
            tokio::task::yield_now().await;
        }
        (gate, held)
    }

    #[tokio::test(start_paused = true)]
    async fn a_long_line_is_booked_once_and_the_turn_is_there_at_the_gate() {
        let ((gate, held), calm) = (crowded_gate().await, Gate::new(1));
        assert!(gate.is_worth_booking(Priority::Change) && !gate.is_worth_booking(Priority::Urgent));
        let (booking, ()) = tokio::join!(biased; gate.book(Priority::Change, Arrival::now()), async { drop(held) });
        let work = async {
            assert!(!gate.is_worth_booking(Priority::Change));
            let _other = calm.enter(Priority::Change).await;
            assert_eq!(calm.0.lock().free, 0);
            let turn = gate.enter(Priority::Change).now_or_never();
            tokio::time::sleep(LONG).await;
            (turn.is_some(), gate.0.lock().waiting.len())
        };
        assert_eq!(booking.keep_for(pin!(work)).await, (true, CROWD));
    }

    #[tokio::test(start_paused = true)]
    async fn work_that_is_held_up_loses_its_booked_turn_but_not_its_place() {
        let (gate, order) = (Gate::new(1), Mutex::new(Vec::new()));
        let booking = gate.book(Priority::Change, Arrival::now()).await;
        let visit = async |name| {
            let _pass = gate.enter(Priority::Change).await;
            order.lock().push(name);
            tokio::time::sleep(LONG).await;
        };
        let held_up = pin!(async {
            tokio::time::sleep(BRIEF * 2).await;
            visit("booked").await;
        });
        tokio::join!(biased; visit("next"), visit("last"), booking.keep_for(held_up));
        assert_eq!(*order.lock(), ["next", "booked", "last"]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_write_that_has_failed_once_gets_past_urgent_ones_that_always_hang() {
        let writes = StatusWrites::new();
        let hang = async || loop {
            let _turn = writes.turn(Priority::Urgent, true).await;
            tokio::time::sleep(LONG).await;
        };
        tokio::select! {
            biased;
            _ = join_all((0..6).map(|_| hang())) => {}
            turn = tokio::time::timeout(LONG * 10, writes.turn(Priority::Bookkeeping, true)) => assert!(turn.is_ok()),
        }
    }

    #[tokio::test(start_paused = true)]
    async fn failed_bookkeeping_does_not_keep_an_urgent_retry_waiting_for_the_end_of_a_rollout() {
        let writes = StatusWrites::new();
        let write = async |priority, last_failed| {
            let _turn = writes.turn(priority, last_failed).await;
            tokio::time::sleep(LONG).await;
        };
        let rollout = async || loop {
            write(Priority::Change, false).await;
        };
        let retries = [Priority::Bookkeeping, Priority::Bookkeeping, Priority::Urgent];
        tokio::select! {
            biased;
            _ = join_all((0..20).map(|_| rollout())) => {}
            done = tokio::time::timeout(LONG * 10, join_all(retries.map(|it| write(it, true)))) => assert!(done.is_ok()),
        }
    }

    #[tokio::test(start_paused = true)]
    async fn hanging_clusters_hold_the_shard_only_briefly() {
        let shard = Gate::for_shard();
        for cluster in (0..3).map(|_| Gate::for_cluster()) {
            for _ in 0..100 {
                let (shard, cluster) = (shard.clone(), cluster.clone());
                tokio::spawn(async move { in_turn(&shard, Some(&cluster), Priority::Urgent, pending::<()>()).await });
            }
        }
        tokio::time::sleep(Duration::from_millis(1)).await;
        let start = Instant::now();
        in_turn(&shard, Some(&Gate::for_cluster()), Priority::Change, async {}).await;
        assert!(start.elapsed() <= LONG);
    }

    #[tokio::test(start_paused = true)]
    async fn those_who_wait_aside_free_their_turns_and_take_them_again() {
        let (shard, cluster) = (Gate::for_shard(), Gate::for_cluster());
        for _ in 0..100 {
            let (shard, cluster) = (shard.clone(), cluster.clone());
            let work = async {
                aside(tokio::time::sleep(LONG * 40)).await;
                pending::<()>().await
            };
            tokio::spawn(async move { in_turn(&shard, Some(&cluster), Priority::Urgent, work).await });
        }
        tokio::time::sleep(Duration::from_millis(1)).await;
        let start = Instant::now();
        in_turn(&shard, Some(&cluster), Priority::Change, async {}).await;
        assert!(start.elapsed() <= LONG);
        tokio::time::sleep(LONG * 60).await;
        assert_eq!(cluster.0.lock().waiting.len(), 100 - TURNS_FOR_A_CLUSTER);
    }
}
