//! What irrelevant watch events cost a shard: `cargo bench -p argosy --bench churn`.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use argosy_testbed::{Cluster, Fleet, GitServer, Service, User, files, wait_for};
use serde_json::{Value, json};

const NAMESPACE: &str = "default";
const ROUNDS: usize = 4;
const EVENTS: usize = 2500;
const PATIENCE: Duration = Duration::from_secs(60);

/// Events seen, CPU seconds, and MiB of memory of its own.
fn totals(shard: &Service) -> anyhow::Result<[f64; 3]> {
    let read = |file| std::fs::read_to_string(format!("/proc/{}/{file}", shard.id()));
    let ticks = read("stat")?.split(' ').skip(13).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()?;
    let status = read("status")?;
    let kib = status.split_whitespace().skip_while(|word| *word != "RssAnon:").nth(1).context("no RssAnon")?;
    Ok([shard.total("argocd_cluster_events_total"), ticks / 100.0, kib.parse::<f64>()? / 1024.0])
}

fn object(api_version: &str, kind: &str, name: &str, field: &str, value: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": NAMESPACE, "name": name}, field: value})
}

fn main() -> anyhow::Result<()> {
    let argosy = Path::new(env!("CARGO_BIN_EXE_argosy"));
    let (cluster, git) = (Cluster::start(&[])?, GitServer::start()?);
    cluster.install_crds(argosy)?;
    let [managed, foreign] =
        ["managed", "lock"].map(|name| object("v1", "ConfigMap", name, "data", json!({"key": "x".repeat(1000)})));
    let repo = git.create("config")?;
    repo.commit(files! {"a.yaml" => &managed})?;
    cluster.apply(&foreign)?;
    let anything = json!({"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]});
    cluster.apply(&object("argoproj.io/v1alpha1", "AppProject", "default", "spec", anything))?;
    let spec = json!({
        "project": "default",
        "source": {"repoURL": repo.url, "path": "."},
        "destination": {"name": "in-cluster", "namespace": NAMESPACE},
        "syncPolicy": {"automated": {"selfHeal": true}},
    });
    cluster.apply(&object("argoproj.io/v1alpha1", "Application", "app", "spec", spec))?;
    let fleet = Fleet::new(argosy, cluster.kubeconfig(User::Product(0))?, NAMESPACE)?;
    fleet.start(1)?;
    let shard = &fleet.shards()[0];
    let until = |metric, least| wait_for(metric, PATIENCE, || Ok((shard.total(metric) >= least).then_some(())));
    until("argosy_refreshes_total", 1.0)?;

    println!("object   events  for each CPU s    MiB");
    for (round, target) in [&managed, &foreign].into_iter().cycle().take(ROUNDS).enumerate() {
        let (before, refreshes) = (totals(shard)?, shard.total("argosy_refreshes_total"));
        for beat in 0..EVENTS {
            cluster.patch(target, &json!({"metadata": {"annotations": {"beat": format!("{round}-{beat}")}}}))?;
        }
        // A watch that falls far behind is replaced by a list, so not every event need arrive.
        let mut seen = before[0];
        let events = || shard.total("argocd_cluster_events_total");
        while events() > seen {
            seen = events();
            std::thread::sleep(Duration::from_millis(500));
        }
        let [events, cpu, memory] = totals(shard)?;
        ensure!(shard.total("argosy_refreshes_total") == refreshes, "the events caused a refresh");
        let (name, events) = (target["metadata"]["name"].as_str().unwrap_or_default(), events - before[0]);
        println!("{name:<7}  {events:>6}  {:>14.0}  {memory:>5.1}", events / (cpu - before[1]));
    }
    Ok(())
}
