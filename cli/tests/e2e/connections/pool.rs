use argosy_kubernetes::ErrorKind;
use argosy_testbed::{Link, Mark};
use futures::future::join_all;

use super::*;

async fn watches_and_writes_with_a_stream_limit(limit: u32) {
    let w = World::new();
    let edge = w.second_cluster(&[&format!("--http2-max-streams-per-connection={limit}")]);
    let (client, maps) = (Client::for_cluster(&by_token(&w, &edge.cluster)).unwrap(), config_maps());
    let mut watches = join_all((0..50).map(|_| watch_from_now(&client, &maps, &edge))).await;

    let create = |n| client.create(&maps, Some(&edge.name), config_map(&format!("m{n}"), "").to_string(), WRITE);
    soon(futures::future::try_join_all((0..100).map(create))).await.unwrap();
    for watch in &mut watches {
        for _ in 0..100 {
            next_applied(watch).await;
        }
    }

    let open = || w.requests_to(&edge.cluster, Mark::default()).iter().filter(|each| each.is_open_watch()).count();
    assert_eq!(open(), 50);
    watches.truncate(1);
    until("the dropped watches are closed", || open() == 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn ten_streams_for_each_connection() {
    watches_and_writes_with_a_stream_limit(10).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn one_stream_for_each_connection() {
    watches_and_writes_with_a_stream_limit(1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn unread_watches_do_not_stall_another() {
    let w = World::new();
    let (client, maps) = (connect(&w), config_maps());
    let mut watches = join_all((0..6).map(|_| watch_from_now(&client, &maps, &w.work))).await;
    for round in 0..4 {
        w.work.apply(&config_map("large", &round.to_string().repeat(600_000)));
        assert_eq!(next_applied(&mut watches[0]).await["data"]["key"].as_str().unwrap().len(), 600_000);
    }
    assert!(next_applied(&mut watches[5]).await["data"]["key"].as_str().unwrap().starts_with('0'));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_silent_death_is_noticed_and_nothing_is_lost() {
    let w = World::new();
    let link = Link::to(w.cluster.port()).unwrap();
    let client = connect_through(&w, link.port());
    let mut watch = watch_from_now(&client, &config_maps(), &w.work).await;
    link.freeze();
    link.restore();
    w.work.apply(&config_map("a", "missed"));

    assert_eq!(next_error(&mut watch).await.kind(), ErrorKind::Unreachable);
    assert!(watch.next().await.is_none());
    who(&client).await.unwrap();
    watch.resume();
    assert_eq!(next_applied(&mut watch).await["data"]["key"], "missed");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_after_an_abandoned_one_takes_a_new_connection() {
    let w = World::new();
    let link = Link::to(w.cluster.port()).unwrap();
    let client = connect_through(&w, link.port());
    who(&client).await.unwrap();
    link.freeze();
    link.restore();
    tokio::time::timeout(Duration::from_millis(1500), who(&client)).await.unwrap_err();
    // A write is not sent twice, so on the dead connection this one would fail.
    who(&client).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn an_outage_reads_the_same_at_each_try() {
    let w = World::new();
    let link = Link::to(w.cluster.port()).unwrap();
    let client = connect_through(&w, link.port());
    link.cut();
    let first = who(&client).await.unwrap_err();
    assert_eq!(first.kind(), ErrorKind::Unreachable);
    for _ in 0..20 {
        assert_eq!(who(&client).await.unwrap_err(), first);
    }
    link.restore();
    who(&client).await.unwrap();
}
