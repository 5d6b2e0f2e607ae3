//! Shards and coordinators that come, go and hang.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Command, Output};
use std::sync::Arc;

use argosy_testbed::{Service, Signal};

use crate::world::*;

const APPS: usize = 12;

fn commit_all(w: &World, value: &str) -> String {
    w.commit(
        (0..APPS).flat_map(|n| files! {format!("app-{n}/a.yaml") => config_map(&format!("a-{n}"), value)}).collect(),
    )
}

/// A fleet whose applications are all on one cluster, spread evenly.
fn fleet(shards: usize) -> (World, Vec<App>) {
    let w = World::new();
    commit_all(&w, "first");
    let apps = (0..APPS).map(|n| w.auto_app(&format!("app-{n}"))).collect();
    w.fleet.start(shards).unwrap();
    until_balanced(&w.fleet.shards());
    (w, apps)
}

fn all_synced(apps: &[App], commit: &str) {
    apps.iter().for_each(|app| drop(app.until_synced_to(commit)));
}

fn owned(shard: &Service) -> BTreeSet<String> {
    let samples = shard.samples("argocd_app_info").unwrap_or_default();
    samples.into_iter().map(|sample| sample.labels["name"].clone()).collect()
}

#[track_caller]
fn until_balanced(shards: &[Arc<Service>]) -> Vec<BTreeSet<String>> {
    until_some("each application has one owner, and no shard has too many or none", || {
        let owned: Vec<_> = shards.iter().map(|shard| owned(shard)).collect();
        let counts = (owned.iter().flatten().count(), owned.iter().flatten().collect::<BTreeSet<_>>().len());
        let is_fair = owned.iter().all(|apps| (1..=APPS * 5 / 4 / shards.len()).contains(&apps.len()));
        (counts == (APPS, APPS) && is_fair).then_some(owned)
    })
}

fn shards_command(coordinator: &Service, arguments: &[&str]) -> Output {
    let server = format!("http://{}", coordinator.api.as_ref().unwrap());
    Command::new(ARGOSY).arg("shards").args(arguments).env("ARGOSY_SERVER", server).output().unwrap()
}

#[test]
fn shards_join_and_leave_with_no_wait_for_a_lease() {
    let (w, _) = fleet(2);
    w.fleet.add_shard(&[]).unwrap();
    let shards = w.fleet.shards();
    until_balanced(&shards);
    assert!(shards[0].terminate().unwrap().success());
    until_balanced(&shards[1..]);

    assert_eq!(w.fleet.coordinators()[0].total("argosy_expired_leases_total"), 0.0);
    let leases = || w.cluster.list("coordination.k8s.io/v1", "Lease", Some(&w.control.name)).unwrap();
    until("the stopped shard's Lease is deleted", || leases().len() == 3);
}

#[test]
fn a_paused_shard_is_replaced_and_joins_anew() {
    let (w, _) = fleet(2);
    let shards = w.fleet.shards();
    shards[0].signal(Signal::STOP).unwrap();
    until_balanced(&shards[1..]);
    shards[0].signal(Signal::CONT).unwrap();
    until_balanced(&shards);
    assert_eq!(shards[0].total("argosy_shard_leases_lost_total"), 1.0);
}

#[test]
fn a_shard_that_wakes_up_late_writes_nothing_old() {
    let (w, apps) = fleet(2);
    all_synced(&apps, &commit_all(&w, "old"));
    let shards = w.fleet.shards();
    shards[0].signal(Signal::STOP).unwrap();
    all_synced(&apps, &commit_all(&w, "new"));

    let mark = w.cluster.audit().mark();
    shards[0].signal(Signal::CONT).unwrap();
    until_balanced(&shards);
    w.assert_settled();
    assert!(!w.requests(mark).iter().any(|request| request.is_write() && request.namespace == w.work.name));
}

#[test]
fn with_no_coordinator_a_restarted_shard_inherits_its_slots() {
    let (w, _) = fleet(2);
    let shards = w.fleet.shards();
    assert!(w.fleet.coordinators()[0].terminate().unwrap().success());
    let before = until_balanced(&shards);
    assert!(shards[0].terminate().unwrap().success());
    shards[0].restart().unwrap();
    assert_eq!(until_balanced(&shards), before);
}

#[test]
fn a_standby_replaces_a_killed_leader_and_a_killed_shard() {
    let (w, _) = fleet(2);
    let standby = w.fleet.add_coordinator(&[]).unwrap();
    standby.wait_ready().unwrap();
    assert_eq!(standby.total("argosy_coordinator_leader"), 0.0);
    w.fleet.coordinators()[0].kill();
    w.fleet.shards()[0].kill();
    until_balanced(&w.fleet.shards()[1..]);
    assert_eq!(standby.total("argosy_members"), 1.0);
}

#[test]
fn a_deleted_assignment_is_rebuilt() {
    let (w, _) = fleet(2);
    let assignment = object("v1", "ConfigMap", "argosy-assignment");
    w.control.delete(&assignment);
    until("slots are assigned again", || w.control.live(&assignment)["data"].to_string().contains(IN_CLUSTER));
    until_balanced(&w.fleet.shards());
}

#[test]
fn a_watch_limit_holds_over_all_shards_and_follows_the_settings() {
    let (w, _) = fleet(3);
    let coordinator = &w.fleet.coordinators()[0];
    let is_watching = |count: usize| {
        let mut watches = w.requests(w.started);
        watches.retain(|it| it.is_open_watch() && it.resource == "configmaps" && it.namespace != w.control.name);
        (watches.len(), coordinator.total("argosy_watches_polled")) == (count, (3 - count) as f64)
    };
    until("each shard watches", || is_watching(3));
    for limit in [1, 0, 2] {
        let data = json!({"data": {"watchLimits": format!("groups: {{core: {limit}}}")}});
        w.control.apply(&object("v1", "ConfigMap", "argosy-cm").with(data));
        until(&format!("{limit} shards watch"), || is_watching(limit));
    }
}

#[test]
fn any_coordinator_shows_the_shards_but_only_under_its_own_name() {
    let (w, _) = fleet(2);
    let standby = w.fleet.add_coordinator(&[]).unwrap();
    let shards = until_some("the standby knows of the watches", || {
        let shards: Value = serde_json::from_slice(&shards_command(&standby, &["-o", "json"]).stdout).ok()?;
        (shards[0]["watches"][0]["granted"] == 1).then_some(shards)
    });
    assert_eq!([&shards[0]["id"], &shards[1]["id"]], ["shard-0", "shard-1"]);
    assert_eq!(shards[0]["applications"], owned(&w.fleet.shards()[0]).len());
    let table = String::from_utf8(shards_command(&standby, &["--slots"]).stdout).unwrap();
    assert!(["shard-1", "RANGE", "GRANTED", IN_CLUSTER].iter().all(|word| table.contains(word)), "{table}");

    let mut connection = TcpStream::connect(standby.api.as_ref().unwrap().to_string()).unwrap();
    connection.write_all(b"GET /api/v1/shards HTTP/1.0\r\nHost: other.example.invalid\r\n\r\n").unwrap();
    let mut answer = String::new();
    connection.read_to_string(&mut answer).unwrap();
    assert!(answer.contains(" 403 ") && !answer.contains("shard-0"), "{answer}");

    standby.kill();
    assert_eq!(shards_command(&standby, &[]).status.code(), Some(2));
}
