//! The load test's correctness check. No figure is looked at.

use std::collections::BTreeSet;

use argosy_loadtest::{Flaw, Options, Report};
use argosy_testbed::Scratch;
use clap::Parser;

fn run(arguments: &str) -> Report {
    let out = Scratch::new().unwrap();
    let paths = ["run", "--argosy", env!("CARGO_BIN_EXE_argosy"), "--out", out.path().to_str().unwrap()];
    let sizes = "--apps 4 --clusters 2 --shards 2 --hooks 1 --watch-limit 10".split(' ');
    let report = argosy_loadtest::run(&Options::parse_from(paths.into_iter().chain(sizes).chain(arguments.split(' '))));
    let report = report.unwrap();
    assert!(out.path().join("report.json").exists() && out.path().join("report.html").exists());
    report
}

#[test]
fn a_tiny_run_passes_the_check() {
    let report = run("--scenario commit drift --drifts 2");
    assert!(report.passed(), "{report}");
}

#[test]
fn the_check_finds_each_kind_of_damage() {
    let report = run("--scenario first-sync --sabotage");
    let found: BTreeSet<_> = report.findings().map(|finding| finding.flaw).collect();
    let done = [Flaw::Missing, Flaw::Wrong, Flaw::Stray, Flaw::Deleted, Flaw::HookRunTwice, Flaw::BudgetExceeded];
    assert_eq!((report.passed(), found), (false, done.into()), "{report}");
}
