use argosy_proto::repo::{BrowseRequest, Globbing};

use super::*;

fn bench() -> Bench {
    let paths = "top.json apps/a/site.json apps/a/deep/site.json apps/b/site.yaml apps/.old/site.json apps/site.json";
    let mut files: Files = paths.split(' ').flat_map(|path| files! {path => path}).collect();
    files.extend([("apps/link.json".to_owned(), link("../top.json")), ("out/link".to_owned(), link("../../x"))]);
    Bench::new(files)
}

/// A pattern that begins with `!` excludes.
async fn browse(bench: &Bench, globbing: Globbing, patterns: &str) -> Result<String, String> {
    let (exclude, include): (Vec<_>, _) = patterns.split(' ').map(String::from).partition(|it| it.starts_with('!'));
    let request = BrowseRequest {
        repository: Some(bench.repository()),
        commit: bench.git("rev-parse HEAD"),
        globbing: globbing.into(),
        include,
        exclude: exclude.iter().map(|pattern| pattern[1..].to_owned()).collect(),
        hidden_folders: false,
    };
    let found = bench.renderer.browse(request).await.map_err(|failure| failure.message)?;
    Ok(found.into_iter().map(|found| found.path).collect::<Vec<_>>().join(" "))
}

#[tokio::test]
async fn each_dialect_finds_its_own_paths() {
    let bench = bench();
    for (globbing, patterns, expected) in [
        (Globbing::Folders, "*", "apps out"),
        (Globbing::Folders, "apps/* apps/*/* !apps/b", "apps/a apps/a/deep"),
        (Globbing::Folders, "apps/[^a] absent/*", "apps/b"),
        (Globbing::Doublestar, "apps/*/site.json !**/.old/**", "apps/a/site.json"),
        (Globbing::Doublestar, "./apps/**/site.{json,yaml} !apps/[!b]*/**", "apps/b/site.yaml apps/site.json"),
        (Globbing::Doublestar, "apps/*", "apps/link.json apps/site.json"),
    ] {
        assert_eq!(browse(&bench, globbing, patterns).await.as_deref(), Ok(expected), "{patterns}");
    }
}

#[tokio::test]
async fn a_pathspec_finds_what_git_finds() {
    let bench = bench();
    for pattern in
        ["*.json", "apps/**/site.json", "apps/a", "./apps/a/", "apps/?/site.*", "apps/[!a]*", "app", "apps/?"]
    {
        let expected = bench.git(&format!("ls-files -- {pattern}")).split_whitespace().collect::<Vec<_>>().join(" ");
        assert_eq!(browse(&bench, Globbing::Pathspec, pattern).await, Ok(expected), "{pattern}");
    }
}

#[tokio::test]
async fn bad_patterns_and_links_out_of_the_repository_are_errors() {
    let bench = bench();
    for (pattern, cause) in [("apps/[a", "pattern"), ("../*", "pattern"), ("[z-a]", "pattern"), ("out/*", "outside")] {
        assert!(browse(&bench, Globbing::Pathspec, pattern).await.unwrap_err().contains(cause), "{pattern}");
    }
}
