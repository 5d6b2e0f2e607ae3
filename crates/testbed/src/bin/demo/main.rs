//! `make demo`: the examples go from git to two clusters, change, drift and heal.
//!
//! It runs the `argosy` binary that lies beside it. With `CI=true` it exits at the end of the story.

mod screen;
mod stage;

use std::{env, fs, path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Context, ensure};
use argosy_testbed::{Cluster, files};
use serde_json::{Value, json};

use crate::{screen::Screen, stage::Stage};

const PATIENCE: Duration = Duration::from_secs(120);

fn main() -> ExitCode {
    let unattended = env::var("CI").is_ok_and(|value| value == "true");
    let outcome = Screen::new(unattended).and_then(|mut screen| match run(&mut screen, unattended) {
        // Ctrl-C is how a person ends the demo, and it also fails whatever step was running.
        Err(_) if screen.interrupted() && !unattended => Ok(()),
        outcome => outcome,
    });
    match outcome {
        Ok(()) => {
            println!("Everything is stopped and removed.");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(screen: &mut Screen, unattended: bool) -> anyhow::Result<()> {
    let examples = PathBuf::from(env::args_os().nth(1).context("usage: argosy-demo EXAMPLES_FOLDER")?);
    screen.say("Starting a control cluster, the clusters staging and production, and a fleet of two shards.");
    let stage = Stage::build(&env::current_exe()?.with_file_name("argosy"), &examples)?;
    screen.say(&format!("Watch it on the dashboard: {}", stage.dashboard()?));

    let story = deploy(&stage, screen).and_then(|()| upgrade(&stage, screen)).and_then(|()| drift(&stage, screen));
    if story.is_err() && !screen.interrupted() {
        stage.fleet.services().iter().for_each(|service| eprintln!("{}", service.log_tail()));
    }
    story?;

    screen.say(&stage.invitation()?);
    if unattended {
        return Ok(());
    }
    screen.say("Press Ctrl-C to stop and remove everything.");
    screen.follow(&stage, "Ctrl-C", Duration::MAX, |_| Ok(false))
}

fn deploy(stage: &Stage, screen: &mut Screen) -> anyhow::Result<()> {
    screen.say("1. Deploying the examples: a directory, two Kustomize overlays and a Helm chart.");
    stage.create_applications()?;
    converge(stage, screen, "the examples are deployed", || shops_run(stage, "nginx:1.27"))
}

fn upgrade(stage: &Stage, screen: &mut Screen) -> anyhow::Result<()> {
    screen.say("2. Committing nginx 1.28 to the base that both shops share.");
    let path = "kustomize/base/kustomization.yaml";
    let base = fs::read_to_string(stage.repo.folder.join(path))?;
    ensure!(base.contains("1.27"), "{path} no longer has the tag 1.27");
    stage.repo.commit(files! {path => base.replace("1.27", "1.28")})?;
    converge(stage, screen, "both shops are upgraded", || shops_run(stage, "nginx:1.28"))
}

fn drift(stage: &Stage, screen: &mut Screen) -> anyhow::Result<()> {
    screen.say("3. Causing drift: scaling the production cache to 0, and deleting the website's Service.");
    let (cache, website) = (reference("apps/v1", "StatefulSet", "cache"), reference("v1", "Service", "website"));
    let replicas = live(&stage.production, &cache)?["spec"]["replicas"].take();
    stage.production.as_manager("kubectl-scale").patch(&cache, &json!({"spec": {"replicas": 0}}))?;
    stage.staging.delete(&website)?;
    converge(stage, screen, "the drift is healed", || {
        Ok(live(&stage.production, &cache)?["status"]["readyReplicas"] == replicas
            && stage.staging.get(&website)?.is_some())
    })
}

/// Waits until the clusters themselves show the result, and every Application agrees.
fn converge(
    stage: &Stage,
    screen: &mut Screen,
    goal: &str,
    clusters_agree: impl Fn() -> anyhow::Result<bool>,
) -> anyhow::Result<()> {
    let (head, started) = (stage.repo.git(&["rev-parse", "HEAD"])?, std::time::Instant::now());
    let is_done = |app: &Value| {
        let (sync, health) = (&app["status"]["sync"], &app["status"]["health"]);
        app["operation"].is_null()
            && sync["revision"] == head
            && sync["status"] == "Synced"
            && health["status"] == "Healthy"
    };
    screen.follow(stage, goal, PATIENCE, |apps| Ok(apps.iter().all(is_done) && clusters_agree()?))?;
    screen.say(&format!("   After {:.1} s, {goal}.", started.elapsed().as_secs_f32()));
    screen.pause();
    Ok(())
}

fn shops_run(stage: &Stage, image: &str) -> anyhow::Result<bool> {
    let shop = reference("apps/v1", "Deployment", "shop");
    let shops = [live(&stage.staging, &shop)?, live(&stage.production, &shop)?];
    Ok(shops.iter().all(|shop| shop["spec"]["template"]["spec"]["containers"][0]["image"] == image))
}

/// Each example's main objects are named as its namespace is.
fn reference(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": name}})
}

fn live(cluster: &Cluster, reference: &Value) -> anyhow::Result<Value> {
    Ok(cluster.get(reference)?.unwrap_or_default())
}
