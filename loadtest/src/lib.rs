//! The load test. `docs/load-testing.md` gives its scenarios and method.

mod check;
mod chores;
mod contender;
mod figures;
mod ground;
mod meter;
mod observer;
mod options;
mod origin;
mod pace;
mod report;
mod sabotage;
mod scenarios;
mod trial;
mod workload;

use std::fs;

use anyhow::Context;

pub use self::{
    check::{Finding, Flaw},
    options::Options,
    pace::interrupt,
    report::Report,
};
use self::{contender::Entry, trial::Trial};

/// Runs the scenarios on Argosy and then on the peer, each on an API server of its own, and writes the report.
pub fn run(options: &Options) -> anyhow::Result<Report> {
    let options = &options.resolve()?;
    fs::create_dir_all(&options.out).with_context(|| format!("cannot create {}", options.out.display()))?;
    let mut report = Report::new(options);
    for entry in Entry::all(options)? {
        report.add(Trial::prepare(options, &entry)?.run()?);
        report.write(&options.out)?;
    }
    Ok(report)
}
