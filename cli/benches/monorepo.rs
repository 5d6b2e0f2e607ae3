//! What a commit to one of 2,000 Kustomize overlays costs a repo-server: `cargo bench -p argosy --bench monorepo`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{bail, ensure};
use argosy_proto::repo::render_response::Part;
use argosy_proto::repo::repo_server_client::RepoServerClient;
use argosy_proto::repo::{Application, RenderRequest, Repository};
use argosy_service::Dialer;
use argosy_testbed::{Content, Fleet, GitServer, Service, files};
use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};

const OVERLAYS: usize = 2000;
const COMMITS: usize = 5;
/// As many as a shard has under way for one repository.
const AT_A_TIME: usize = 16;

fn config_map(name: &str, value: usize) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": value.to_string()}})
}

fn overlay(number: usize, value: usize) -> Vec<(String, Content)> {
    let kustomization = json!({"resources": ["../../base", "own.yaml"], "nameSuffix": format!("-{number}")});
    files! {
        format!("overlays/{number}/kustomization.yaml") => kustomization,
        format!("overlays/{number}/own.yaml") => config_map("own", value),
    }
}

/// Fetches, renders, and CPU seconds without those of git and Kustomize.
fn totals(server: &Service) -> anyhow::Result<[f64; 3]> {
    let mut fetches = server.samples("argocd_git_request_total")?;
    fetches.retain(|sample| sample.labels["request_type"] == "fetch");
    let [fetches, renders] =
        [fetches, server.samples("argosy_renders_total")?].map(|all| all.iter().map(|sample| sample.value).sum());
    // The metric counts whole seconds, and these fields hundredths.
    let status = std::fs::read_to_string(format!("/proc/{}/stat", server.id()))?;
    let ticks = status.split(' ').skip(13).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()?;
    Ok([fetches, renders, ticks / 100.0])
}

/// Asks for every overlay as a shard would, and returns their digests.
async fn render_all(server: &Service, url: &str, commit: &str, known: Vec<Vec<u8>>) -> anyhow::Result<Vec<Vec<u8>>> {
    let client = RepoServerClient::new(Dialer::default().channel(&server.grpc.to_string())?);
    let render = async |(number, known): (usize, Vec<u8>)| {
        let name = format!("app-{number}");
        let request = RenderRequest {
            repository: Some(Repository { url: url.into(), ..Repository::default() }),
            revision: commit.into(),
            source: json!({"path": format!("overlays/{number}")}).to_string().into(),
            application: Some(Application { instance_name: name.clone(), name, ..Application::default() }),
            known_digest: known.into(),
            ..RenderRequest::default()
        };
        let parts: Vec<_> = client.clone().render(request).await?.into_inner().try_collect().await?;
        match parts.into_iter().next().and_then(|first| first.part) {
            Some(Part::Summary(summary)) => Ok(summary.digest.to_vec()),
            Some(Part::Failure(failure)) => bail!(failure.message),
            _ => bail!("the repo-server sent no manifests"),
        }
    };
    futures::stream::iter(known.into_iter().enumerate()).map(render).buffered(AT_A_TIME).try_collect().await
}

fn main() -> anyhow::Result<()> {
    let (runtime, git) = (tokio::runtime::Runtime::new()?, GitServer::start()?);
    let repo = git.create("monorepo")?;
    repo.commit(files! {
        "base/kustomization.yaml" => json!({"resources": ["a.yaml", "b.yaml"]}),
        "base/a.yaml" => config_map("a", 0),
        "base/b.yaml" => config_map("b", 0),
    })?;
    let fleet = Fleet::new(Path::new(env!("CARGO_BIN_EXE_argosy")), PathBuf::new(), "")?;
    let server = fleet.add_repo_server(&[])?;
    server.wait_ready()?;

    let mut digests = vec![Vec::new(); OVERLAYS];
    println!("changed  fetches  renders  CPU s  wall s");
    for round in 0..=COMMITS {
        let touched = if round == 0 { 0..OVERLAYS } else { round..round + 1 };
        let commit = repo.commit(touched.clone().flat_map(|number| overlay(number, round)))?;
        let (before, started) = (totals(&server)?, Instant::now());
        let rendered = runtime.block_on(render_all(&server, &repo.url, &commit, digests.clone()))?;
        let (wall, after) = (started.elapsed().as_secs_f64(), totals(&server)?);
        let [fetches, renders, cpu] = [0, 1, 2].map(|index| after[index] - before[index]);
        let changed = (0..OVERLAYS).filter(|&number| rendered[number] != digests[number]);
        ensure!(changed.eq(touched.clone()), "other overlays changed than the commit touched");
        println!("{:>7}  {fetches:>7}  {renders:>7}  {cpu:>5.2}  {wall:>6.2}", touched.len());
        digests = rendered;
    }
    Ok(())
}
