use std::future::{pending, poll_fn};
use std::pin::pin;
use std::task::Poll;

use argosy_sharding::timing::GOOD_FOR;
use argosy_sharding::{Assignment, Reply, Request, Stored};
use futures::FutureExt;
use tokio::time::{Instant, advance};

use super::*;

const CLUSTER: &str = "https://edge";

fn assignment(epoch: u64, slots: &str) -> Arc<Assignment> {
    let text = format!(r#"{{"version":1,"epoch":{epoch},"shards":["us","them"],"pools":{{"{CLUSTER}":[{slots}]}}}}"#);
    Arc::new(Assignment::decode(&text).unwrap())
}

/// Answers what is due as a cluster with no other writer would, and returns the epochs that were acknowledged.
fn answer(standing: &Standing) -> Vec<u64> {
    let mut acknowledged = Vec::new();
    while let Some(request) = standing.update(Member::poll) {
        let version = fastrand::u64(..).to_string();
        let reply = match &request {
            Request::WriteLease { lease, .. } => {
                acknowledged.push(lease.acknowledged);
                Reply::Lease(Some(Stored { version, value: lease.clone() }))
            }
            Request::ReadAssignment => {
                Reply::Assignment(Some(Stored { version, value: assignment(1, r#"{"depth":0,"owner":0}"#) }))
            }
            _ => Reply::Lease(None),
        };
        standing.update(|member, now| member.reply(now, &request, reply));
    }
    acknowledged
}

fn joined() -> Arc<Standing> {
    let standing = Standing::new(Member::new(new_holder("us"), String::new(), clock::now()));
    assert!(claim(&standing).is_none());
    answer(&standing);
    standing
}

/// The application falls in the lower half of its cluster.
fn claim(standing: &Arc<Standing>) -> Option<Claim> {
    Claim::new(standing, CLUSTER, Point::of("argocd", "guestbook"))
}

fn assign(standing: &Standing, epoch: u64, slots: &str) {
    standing.update(|member, now| member.observe_assignment(now, assignment(epoch, slots)));
}

#[tokio::test(start_paused = true)]
async fn a_write_is_cancelled_when_the_lease_lapses_and_possible_again_after_a_renewal() {
    let standing = joined();
    let (claim, start) = (claim(&standing).unwrap(), Instant::now());
    assert_eq!(claim.write(pending::<()>()).await, Err(Fenced));
    assert_eq!(start.elapsed(), GOOD_FOR);

    let mut writable = pin!(claim.writable());
    assert_eq!(writable.as_mut().now_or_never(), None);
    answer(&standing);
    writable.await;
    assert_eq!((claim.write(async { 1 }).await, claim.is_revoked()), (Ok(1), false));
}

#[tokio::test(start_paused = true)]
async fn a_write_gets_no_further_after_a_pause() {
    let standing = joined();
    let claim = claim(&standing).unwrap();
    let mut polls = 0;
    {
        let mut write = pin!(claim.write(poll_fn(|_| {
            polls += 1;
            Poll::<()>::Pending
        })));
        assert_eq!(write.as_mut().now_or_never(), None);
        advance(GOOD_FOR).await;
        assert_eq!(write.await, Err(Fenced));
    }
    assert_eq!(polls, 1);
}

#[tokio::test(start_paused = true)]
async fn a_revocation_is_acknowledged_when_the_claim_is_dropped() {
    let standing = joined();
    let held = claim(&standing).unwrap();
    assign(&standing, 2, r#"{"depth":1,"owner":0},{"depth":1,"owner":1,"handover":[0,2]}"#);
    assert_eq!((held.is_revoked(), answer(&standing)), (false, vec![2]), "a split that leaves it here");

    assign(&standing, 3, r#"{"depth":1,"owner":1,"handover":[0,3]},{"depth":1,"owner":1}"#);
    held.revoked().await;
    assert_eq!((held.write(async {}).await, answer(&standing)), (Ok(()), vec![]));
    drop(held);
    assert_eq!((claim(&standing).is_none(), answer(&standing)), (true, vec![3]));
}

#[tokio::test(start_paused = true)]
async fn a_slot_that_comes_back_waits_for_the_old_claim() {
    let standing = joined();
    let old = claim(&standing).unwrap();
    assign(&standing, 2, r#"{"depth":0,"owner":1,"handover":[0,2]}"#);
    assign(&standing, 3, r#"{"depth":0,"owner":0}"#);
    let changes = standing.generation.subscribe();
    assert!(claim(&standing).is_none());
    drop(old);
    answer(&standing);
    assert!(changes.has_changed().unwrap() && claim(&standing).is_some());
}

#[tokio::test(start_paused = true)]
async fn a_claim_that_is_never_dropped_is_fenced_before_the_lease_is_released() {
    let standing = joined();
    let claim = claim(&standing).unwrap();
    let leave = async {
        standing.update(Member::leave);
        while !standing.left.is_cancelled() {
            clock::sleep_until(standing.update(|member, _| member.wake_at())).await;
            answer(&standing);
        }
        Instant::now()
    };
    let (fenced, left) = tokio::join!(claim.write(pending::<()>()).map(|_| Instant::now()), leave);
    assert_eq!(left - fenced, Duration::from_secs(1));
}
