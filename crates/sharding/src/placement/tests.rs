use std::collections::BTreeMap;

use super::board::Bounds;
use super::*;
use crate::slot::Point;

/// Applications and an assignment that follows them, with every hand-over acknowledged at once.
#[derive(Default)]
struct Fleet {
    apps: Vec<(String, Point)>,
    members: BTreeSet<ShardId>,
    assignment: Assignment,
    named: usize,
}

impl Fleet {
    fn new(shards: usize, clusters: &[usize]) -> Self {
        let mut fleet = Self::default();
        (0..shards).for_each(|_| fleet.join());
        clusters.iter().enumerate().for_each(|(cluster, apps)| fleet.add(cluster, *apps));
        fleet.settle();
        fleet
    }

    fn join(&mut self) {
        self.named += 1;
        self.members.insert(ShardId::new(&format!("shard-{}", self.named)));
    }

    fn add(&mut self, cluster: usize, count: usize) {
        for _ in 0..count {
            self.named += 1;
            self.apps.push((format!("https://edge-{cluster}"), Point::of("argocd", &format!("app-{}", self.named))));
        }
    }

    fn owners(&self) -> Vec<Option<ShardId>> {
        self.apps.iter().map(|(pool, point)| self.assignment.owner(pool, *point).cloned()).collect()
    }

    /// Places, checks everything that must always hold, and returns how many applications changed hands.
    fn settle(&mut self) -> usize {
        let census: Census = self.apps.iter().map(|(pool, point)| (pool.as_str(), *point)).collect();
        let before = self.owners();
        let plan = place(&self.assignment, &self.members, &census);
        assert_eq!(Assignment::decode(&plan.assignment.encode()).unwrap(), plan.assignment);
        self.assignment = plan.assignment;
        for (old, new) in before.iter().zip(self.owners()) {
            assert!(old.is_none() || new.is_none() || *old == new, "granted with no hand-over");
        }
        let again = place(&self.assignment.settled(|_| u64::MAX), &self.members, &census);
        assert_eq!(again.moves, [], "planning again moves nothing");
        self.assignment = again.assignment;
        assert!(self.assignment.pools.keys().map(String::as_str).eq(census.pools()));

        let mut loads: BTreeMap<_, _> = self.members.iter().map(|id| (id.clone(), 0)).collect();
        self.owners().into_iter().for_each(|owner| *loads.get_mut(&owner.unwrap()).unwrap() += 1);
        let Bounds { floor, cap, .. } = Bounds::new(self.apps.len(), self.members.len());
        assert!(loads.values().all(|load| (floor..=cap).contains(load)), "{loads:?} not in {floor}..={cap}");
        before.into_iter().zip(self.owners()).filter(|(old, new)| old.is_some() && old != new).count()
    }

    fn slots(&self) -> usize {
        self.assignment.slots().count()
    }
}

#[test]
fn the_cap_is_a_quarter_above_the_share_or_the_next_whole_number() {
    for (total, shards, floor, cap) in [(150, 3, 25, 62), (12, 2, 3, 7), (3, 3, 1, 2), (1, 2, 0, 1), (0, 5, 0, 1)] {
        let bounds = Bounds::new(total, shards);
        assert_eq!((bounds.floor, bounds.cap), (floor, cap));
    }
}

#[test]
fn small_clusters_stay_whole_however_the_shards_arrive() {
    for (shards, clusters, apps) in [(3, 30, 3), (3, 12, 2), (2, 6, 2), (7, 100, 5)] {
        assert_eq!(Fleet::new(shards, &vec![apps; clusters]).slots(), clusters);
        let mut fleet = Fleet::new(1, &vec![apps; clusters]);
        for _ in 1..shards {
            fleet.join();
            fleet.settle();
        }
        assert_eq!(fleet.slots(), clusters);
    }
}

#[test]
fn a_heavy_cluster_is_split_and_merged_again_when_it_shrinks() {
    let mut fleet = Fleet::new(3, &[3; 30]);
    fleet.add(99, 300);
    fleet.settle();
    assert!(fleet.assignment.pools["https://edge-99"].len() >= 2);
    fleet.apps.truncate(90 + 8);
    fleet.settle();
    assert_eq!(fleet.slots(), 31);
}

#[test]
fn one_shard_more_or_less_moves_about_its_share() {
    for (shards, clusters) in [(3, vec![3; 40]), (9, vec![10; 200]), (4, vec![2000]), (9, vec![900, 500, 40, 40, 9])] {
        let mut fleet = Fleet::new(shards, &clusters);
        let share = fleet.apps.len() / (shards + 1);
        fleet.join();
        let joined = fleet.settle();
        fleet.members.pop_first();
        let left = fleet.settle();
        assert!(joined.max(left) <= share * 3 / 2, "{joined} and {left} for a share of {share}");
    }
}

#[test]
fn applications_that_arrive_one_by_one_seldom_move() {
    for (shards, clusters, apps) in [(3, 1, 300), (3, 30, 90), (3, 40, 120), (8, 5, 500)] {
        let mut fleet = Fleet::new(shards, &[]);
        let mut moved = 0;
        for app in 0..apps {
            fleet.add(app % clusters, 1);
            moved += fleet.settle();
        }
        assert!(moved <= apps / 3, "{moved} moves for {apps} applications on {clusters} clusters");
        assert!(fleet.slots() <= clusters + 5 * shards, "{} slots for {clusters} clusters", fleet.slots());
    }
}

#[test]
fn an_application_that_comes_and_goes_moves_others_at_most_once() {
    for apps in 1..60 {
        let mut fleet = Fleet::new(3, &[apps, 4, 2]);
        let extra = ("https://edge-0".to_owned(), Point::of("argocd", "preview"));
        let mut cycle = || {
            fleet.apps.push(extra.clone());
            let moved = fleet.settle();
            fleet.apps.pop();
            moved + fleet.settle()
        };
        cycle();
        assert_eq!(cycle(), 0, "with {apps} applications");
    }
}

#[test]
fn moves_give_their_reasons() {
    let reasons = |fleet: &Fleet| {
        let census = fleet.apps.iter().map(|(pool, point)| (pool.as_str(), *point)).collect();
        let moves = place(&fleet.assignment, &fleet.members, &census).moves;
        moves.iter().map(|it| it.reason.as_str()).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>()
    };
    let mut fleet = Fleet::new(1, &[1; 100]);
    fleet.join();
    assert_eq!(reasons(&fleet), ["over_cap", "under_floor"]);
    fleet.settle();
    fleet.members.pop_first();
    assert_eq!(reasons(&fleet), ["owner_left"]);
    fleet.settle();
    fleet.apps[0].0 = "https://other".to_owned();
    assert_eq!(reasons(&fleet), ["empty", "new"]);
}

#[test]
fn names_with_one_hash_stay_together() {
    let census = [("edge", Point(7)); 10].into_iter().collect();
    let members = ["a", "b"].map(ShardId::new).into();
    assert!(place(&Assignment::default(), &members, &census).assignment.owner("edge", Point(7)).is_some());
}

#[test]
fn bounds_hold_through_random_histories() {
    for seed in 0..150 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut fleet = Fleet::new(rng.usize(1..6), &[]);
        for _ in 0..25 {
            match rng.u8(0..7) {
                0 => fleet.join(),
                1 if fleet.members.len() > 1 => {
                    let leaver = rng.choice(&fleet.members).unwrap().clone();
                    fleet.members.remove(&leaver);
                }
                2 => fleet.add(rng.usize(0..3), rng.usize(0..100)),
                3 => {
                    let pool = format!("https://edge-{}", rng.usize(0..3));
                    fleet.apps.retain(|(other, _)| *other != pool || rng.u8(0..10) == 0);
                }
                _ => fleet.add(rng.usize(0..20), rng.usize(0..5)),
            }
            fleet.settle();
        }
    }
}

#[test]
fn the_largest_fleet_fits_in_one_object_with_every_slot_on_the_move() {
    let server = |cluster| format!("https://{cluster:032X}.gr7.eu-central-1.eks.amazonaws.com");
    let servers: Vec<_> = (0..2000).map(server).collect();
    let mut rng = fastrand::Rng::with_seed(1);
    let apps =
        (0..100_000).map(|app| (servers[if app % 3 == 0 { 0 } else { app % 2000 }].as_str(), Point(rng.u32(..))));
    let census = apps.collect();
    let members = |set| (0..100).map(|n| ShardId::new(&format!("argosy-controller-{set}-{n:05}"))).collect();
    let start = Assignment { epoch: 2_000_000_000_000, ..Assignment::default() };
    let first = place(&start, &members("old"), &census).assignment;
    assert_eq!(first, place(&start, &members("old"), &census).assignment);
    assert!(place(&first, &members("new"), &census).assignment.encode().len() < 1 << 19);
}
