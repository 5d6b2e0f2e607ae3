use std::time::Duration;

use super::coordinator::{PER_CLUSTER, PER_GROUP};
use super::network::Pid;
use super::store::Change;
use super::world::{Violation, World};
use crate::{LeaseName, ShardId};

const SCHEDULES: u64 = 2000;
const IDS: [&str; 4] = ["a", "b", "c", "d"];

const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// One coordinator, a heavy cluster and two light ones, at rest.
fn fleet(seed: u64, shards: usize) -> (World, Pid, Vec<Pid>) {
    let mut world = World::new(seed);
    [("heavy", 6), ("light", 2), ("", 1)].into_iter().for_each(|(pool, apps)| world.add_apps(pool, apps));
    let coordinator = world.start_coordinator();
    let shards = IDS[..shards].iter().map(|id| world.start_shard(id)).collect();
    world.run(secs(3) + Duration::from_millis(seed * 137 % 3000));
    (world, coordinator, shards)
}

#[track_caller]
fn all_owned_within(world: &mut World, limit: Duration) {
    let deadline = world.network.now + limit;
    loop {
        world.run(Duration::from_millis(50));
        assert_eq!(world.violation, None);
        if world.writers().iter().all(|writers| writers.len() == 1) {
            return;
        }
        assert!(world.network.now < deadline, "{:?}", world.writers());
    }
}

fn random_fault(world: &mut World) {
    let pids = world.pids();
    let pid = world.network.rng.choice(pids).unwrap_or_default();
    let length = world.network.millis(0..25_000);
    let id = IDS[world.network.rng.usize(..IDS.len())];
    match world.network.rng.u8(0..13) {
        0 | 1 => world.pause(pid, length),
        2 | 3 => drop(world.network.cut.insert(pid, world.network.now + length)),
        4 => world.kill(pid),
        5 | 6 => world.terminate(pid),
        // The id may be in use.
        7..10 => drop(world.start_shard(id)),
        10 => drop(world.start_coordinator()),
        11 => world.network.outage = world.network.now + length,
        _ => world.add_apps(if length < secs(12) { "light" } else { "new" }, 2),
    }
}

fn hostile_run(seed: u64, unfenced: bool) -> World {
    let (mut world, ..) = fleet(seed, 3);
    world.start_coordinator();
    (world.network.hostile, world.destination.unfenced) = (true, unfenced);
    for _ in 0..12 {
        random_fault(&mut world);
        let pause = world.network.millis(0..7000);
        world.run(pause);
    }
    world
}

#[test]
fn every_schedule_keeps_one_writer_and_the_budgets_and_recovers() {
    for seed in 0..SCHEDULES {
        let mut world = hostile_run(seed, false);
        world.network.hostile = false;
        world.start_coordinator();
        world.start_shard("e");
        world.run(secs(60));
        assert_eq!(world.violation, None, "seed {seed}");
        assert!(world.writers().iter().all(|writers| writers.len() == 1), "seed {seed}: {:?}", world.writers());
        for groups in world.watches().values() {
            let possible: usize = groups.values().map(|(wanted, _)| PER_GROUP.min(*wanted)).sum();
            let open: usize = groups.values().map(|(_, open)| open).sum();
            assert_eq!(open, possible.min(PER_CLUSTER), "seed {seed}: {groups:?}");
        }
    }
}

#[test]
fn without_fencing_there_are_two_writers() {
    let is_caught = |seed: &u64| matches!(hostile_run(*seed, true).violation, Some(Violation::TwoWriters { .. }));
    assert!((0..40).filter(is_caught).count() >= 10);
}

#[test]
fn a_first_shard_and_a_new_cluster_wait_a_fraction_of_a_second() {
    for seed in 0..20 {
        let (mut world, ..) = fleet(seed, 0);
        world.start_shard("a");
        all_owned_within(&mut world, Duration::from_millis(200));
        world.add_apps("new", 1);
        all_owned_within(&mut world, Duration::from_millis(100));
    }
}

#[test]
fn an_idle_fleet_sends_only_renewals() {
    let (mut world, ..) = fleet(1, 3);
    world.start_coordinator();
    world.run(secs(5));
    let noise = world.noise;
    world.run(secs(300));
    assert_eq!(world.noise, noise);
}

#[test]
fn a_stopped_shard_is_replaced_at_once_and_a_killed_one_when_its_lease_expires() {
    for seed in 0..20 {
        let (mut world, _, shards) = fleet(seed, 3);
        world.terminate(shards[0]);
        world.run(secs(2));
        assert!(!world.pids().contains(&shards[0]));
        all_owned_within(&mut world, Duration::ZERO);
        world.kill(shards[1]);
        all_owned_within(&mut world, secs(16));
        world.run(secs(1));
        assert_eq!(world.store.leases.len(), 2, "the Leases of both are deleted");
    }
}

#[test]
fn a_lone_coordinator_and_shard_wait_out_their_leases_together() {
    for seed in 0..20 {
        let (mut world, coordinator, shards) = fleet(seed, 1);
        [coordinator, shards[0]].into_iter().for_each(|pid| world.kill(pid));
        world.start_coordinator();
        world.start_shard(if seed % 2 == 0 { "a" } else { "renamed" });
        world.add_apps("new", 1);
        all_owned_within(&mut world, secs(15));
    }
}

#[test]
fn with_no_coordinator_shards_work_on_and_a_restarted_one_inherits() {
    let (mut world, coordinator, shards) = fleet(1, 2);
    world.run(secs(10));
    let watches = world.watches();
    world.kill(coordinator);
    world.run(secs(60));
    all_owned_within(&mut world, Duration::ZERO);
    assert_eq!(world.watches(), watches);
    world.kill(shards[0]);
    world.start_shard("a");
    all_owned_within(&mut world, secs(15));
}

#[test]
fn an_outage_of_any_length_moves_nothing() {
    for seed in 0..120 {
        let (mut world, ..) = fleet(seed, 3);
        world.start_coordinator();
        world.run(secs(1));
        let before = (world.writers(), world.store.assignment.clone());
        let length = Duration::from_millis(seed * 250);
        world.network.outage = world.network.now + length;
        world.run(length + secs(30));
        assert_eq!((world.writers(), world.store.assignment.clone()), before, "after {length:?}");
    }
}

#[test]
fn a_lease_or_an_assignment_that_is_deleted_by_hand_makes_no_second_writer() {
    for seed in 0..100 {
        let (mut world, _, shards) = fleet(seed, 3);
        world.network.cut.insert(shards[0], world.network.now + secs(seed % 20));
        let change = if seed % 3 == 0 {
            world.store.assignment = None;
            Change::Assignment(None)
        } else {
            let name = LeaseName::Shard(ShardId::new("a"));
            world.store.leases.remove(&name);
            Change::Lease(name, None)
        };
        world.announce(&change);
        world.start_shard("d");
        world.run(secs(45));
        assert!(!matches!(world.violation.take(), Some(Violation::TwoWriters { .. })), "seed {seed}");
        all_owned_within(&mut world, Duration::ZERO);
    }
}
