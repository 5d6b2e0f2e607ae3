use std::collections::BTreeSet;

use super::caching::{monorepo, random_edit, sources};
use super::*;
use crate::tree::changed_paths;

impl Bench {
    pub(super) async fn changes_since(&self, commit: &str) -> Vec<u32> {
        let target = Target { revision: self.git("rev-parse HEAD"), changes_since: commit.into(), ..Target::default() };
        let request = ResolveRequest { repository: Some(self.repository()), targets: vec![target], max_age_ms: 0 };
        let mut response = RepoServer::resolve(&self.renderer, Request::new(request)).await.unwrap().into_inner();
        let resolution = response.resolutions.remove(0);
        assert_eq!(resolution.outcome, Some(Outcome::Revision(self.git("rev-parse HEAD"))));
        resolution.changes
    }

    pub(super) async fn footprint(&self, source: Value) -> Vec<u32> {
        match self.parts(self.request(source)).await.remove(0) {
            Part::Summary(summary) => summary.footprint,
            _ => panic!("it does not render"),
        }
    }
}

#[tokio::test]
async fn the_marks_of_a_commit_meet_those_of_the_renders_that_it_concerns() {
    let bench = Bench::new([monorepo(), files! {"optional.yaml" => "a: 0"}].concat());
    let prefix = json!({"kustomize": {"namePrefix": "p-"}});
    for (files, concerned) in [
        (files! {"README.md" => "new", "other/a.yaml" => config_map("another")}, [false, false, false]),
        (files! {"app/own.yaml" => config_map("new")}, [true, false, false]),
        (files! {"app/text" => "linked from the chart"}, [true, false, true]),
        (files! {"optional.yaml" => "a: 1"}, [false, false, true]),
        (files! {"chart/templates/b.yaml" => config_map("b")}, [false, false, true]),
        (files! {"plain/deep/er/b.yaml" => config_map("b")}, [false, true, false]),
        (files! {"plain/deep/er/b.yaml" => Content::Deleted}, [false, true, false]),
        (files! {"linked" => link("other")}, [true, false, false]),
        (files! {"app/.argocd-source.yaml" => "{}"}, [true, false, false]),
        (files! {"app/.argocd-source.yaml" => prefix}, [true, false, false]),
    ] {
        let footprints = futures::future::join_all(sources().map(|source| bench.footprint(source))).await;
        let (before, path) = (bench.git("rev-parse HEAD"), files[0].0.clone());
        bench.commit(files);
        let changes = bench.changes_since(&before).await;
        let meet = footprints.iter().map(|footprint| footprint.iter().any(|mark| changes.contains(mark)));
        assert!(!changes.is_empty());
        assert_eq!(meet.collect::<Vec<_>>(), concerned, "{path}");
    }
}

#[tokio::test]
async fn changes_are_unknown_from_a_commit_that_is_gone_or_when_they_are_too_many() {
    let bench = Bench::new(monorepo());
    let first = bench.git("rev-parse HEAD");
    bench.commit((0..5000).map(|number| (format!("many/{number}"), "".into())).collect());
    for since in [&*first, &"1".repeat(40), "--no-commit", ""] {
        assert_eq!(bench.changes_since(since).await, [0; 0], "{since}");
    }
}

#[tokio::test]
async fn after_random_edits_the_changed_paths_are_those_of_git_and_some_of_their_folders() {
    let (bench, mut random) = (Bench::new(monorepo()), fastrand::Rng::with_seed(5));
    let snapshot = async || bench.renderer.source(&bench.request(json!({}))).await.unwrap();
    for step in 0..20 {
        let (before, old) = (bench.git("rev-parse HEAD"), snapshot().await);
        for _ in 0..random.u8(1..4) {
            bench.commit(random_edit(&mut random));
        }
        let changed = BTreeSet::from_iter(changed_paths(&old, &snapshot().await).unwrap().unwrap());
        let by_git = bench.git(&format!("diff --no-renames --name-only {before} HEAD"));
        let is_folder =
            |path: &str| by_git.lines().any(|file| path.is_empty() || file.starts_with(&format!("{path}/")));
        let files: Vec<_> = changed.iter().filter(|path| !is_folder(path)).collect();
        assert_eq!(files, by_git.lines().collect::<Vec<_>>(), "step {step}");
    }
}
