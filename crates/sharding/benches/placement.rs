//! Times placement for 2,000 clusters, 100,000 applications and 100 shards: `cargo bench -p argosy-sharding`.

use std::collections::BTreeSet;
use std::time::Instant;

use argosy_sharding::{Assignment, Census, Point, ShardId, place};

fn main() {
    let servers: Vec<_> = (0..2000).map(|cluster| format!("https://edge-{cluster}.example.com:6443")).collect();
    // A fifth of the applications share one cluster, so that it must be split.
    let cluster = |app: usize| servers[if app < 20_000 { 0 } else { app % 2000 }].as_str();
    let apps: Vec<_> = (0..100_000).map(|app| (cluster(app), Point::of("argocd", &format!("app-{app}")))).collect();
    let shards = |count| (0..count).map(|shard| ShardId::new(&format!("shard-{shard}"))).collect::<BTreeSet<_>>();

    let started = Instant::now();
    let census: Census = apps.into_iter().collect();
    println!("{:<16} {:>9.1?}", "census", started.elapsed());

    let mut assignment = Assignment::default();
    let steps =
        [("first placement", 100), ("no change", 100), ("one joins", 101), ("half leave", 50), ("half join", 100)];
    for (step, count) in steps {
        let members = shards(count);
        let started = Instant::now();
        let plan = place(&assignment, &members, &census);
        let elapsed = started.elapsed();
        let moved: usize = plan.moves.iter().map(|it| it.weight).sum();
        assignment = plan.assignment;
        println!("{step:<16} {elapsed:>9.1?} {moved:>7} applications moved {:>7} bytes", assignment.encode().len());
    }
}
