use std::path::PathBuf;

use argosy_testbed::wait_for;

use super::*;

const MIB: u64 = 1 << 20;

impl Bench {
    fn restart(&mut self, disk_bytes: u64) {
        let mut settings = Settings::default();
        settings.git.disk_bytes = disk_bytes;
        self.renderer = Renderer::new(self.folder.path(), settings, Cache::new(0, None)).unwrap();
    }

    fn mirrors(&self) -> Vec<PathBuf> {
        std::fs::read_dir(self.folder.path().join("git-v1")).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    /// A request for a new repository of about a MiB.
    fn heavy(&self, name: &str) -> RenderRequest {
        let repo = self.server.create(name).unwrap();
        let mut noise = vec![0; MIB as usize];
        fastrand::Rng::with_seed(0).fill(&mut noise);
        let revision =
            repo.commit(files! {"app/a.yaml" => config_map(name), "noise" => Content::Bytes(noise)}).unwrap();
        RenderRequest { revision, ..self.request_to(Repository { url: repo.url, ..Repository::default() }, json!({})) }
    }

    async fn needs_the_server(&self, request: &RenderRequest) -> bool {
        let before = self.server.calls();
        self.send(request.clone()).await.unwrap();
        self.server.calls() > before
    }
}

#[tokio::test]
async fn the_mirror_that_was_used_least_recently_makes_room() {
    let mut bench = Bench::new(files! {});
    bench.restart(MIB * 5 / 2);
    let [a, b, c] = ["a", "b", "c"].map(|name| bench.heavy(name));
    for (request, fetched) in [(&a, true), (&b, true), (&a, false), (&c, true), (&a, false), (&b, true)] {
        assert_eq!(bench.needs_the_server(request).await, fetched);
    }
    let until_left = |bench: &Bench, count| {
        wait_for("mirrors are deleted", PATIENCE, || Ok((bench.mirrors().len() == count).then_some(()))).unwrap();
    };
    until_left(&bench, 2);

    let before = bench.mirrors();
    bench.restart(MIB * 3 / 2);
    until_left(&bench, 1);
    bench.send(b).await.unwrap();
    assert!(bench.mirrors().iter().all(|mirror| before.contains(mirror)));
}

#[tokio::test]
async fn a_repository_that_does_not_fit_is_refused_and_not_fetched_again() {
    let mut bench = Bench::new(files! {"app/a.yaml" => config_map("small")});
    bench.restart(MIB / 2);
    let heavy = bench.heavy("heavy");
    bench.assert_refused(heavy.clone(), &["--disk-mib"]).await;
    assert_eq!(bench.render(json!({})).await.names(), "small");
    let calls = bench.server.calls();
    bench.assert_refused(heavy, &["--disk-mib"]).await;
    assert_eq!((bench.server.calls(), bench.mirrors().len()), (calls, 1));
}

#[tokio::test]
async fn a_damaged_mirror_is_fetched_anew() {
    let scripts = [
        "rm objects/pack/*",
        "for f in objects/pack/*.pack; do chmod u+w $f; truncate -s 40 $f; done",
        "for f in objects/pack/*.idx; do chmod u+w $f; echo junk > $f; done",
        "echo '[' > config",
        "rm -r refs",
        "touch refs/heads/main.lock",
    ];
    for (script, commits) in scripts.into_iter().flat_map(|script| [(script, false), (script, true)]) {
        let mut bench = Bench::new(files! {"app/a.yaml" => config_map("a")});
        bench.render(json!({})).await;
        let mut damage = std::process::Command::new("sh");
        assert!(damage.args(["-c", script]).current_dir(&bench.mirrors()[0]).status().unwrap().success());
        bench.restart(MIB);
        if commits {
            bench.commit(files! {"README.md" => "new"});
        }
        let healed = async {
            while let Err(failure) = bench.send(bench.request(json!({}))).await {
                assert!(failure.outage, "{script}: {failure:?}");
                tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            }
        };
        tokio::time::timeout(PATIENCE, healed).await.expect(script);
    }
}
