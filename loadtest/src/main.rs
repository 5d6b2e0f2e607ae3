//! `argosy-loadtest`.

use std::{process::ExitCode, thread};

use argosy_loadtest::Options;
use clap::Parser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

/// Measures a fleet against real API servers, and checks what it deployed
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Runs scenarios, and writes report.json and report.html. Exits 1 if a run fails
    Run(Options),
}

fn main() -> ExitCode {
    let Command::Run(options) = Command::parse();
    match prepare_process().and_then(|()| argosy_loadtest::run(&options)) {
        Ok(report) => {
            println!("{report}");
            ExitCode::from(u8::from(!report.passed()))
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

fn prepare_process() -> anyhow::Result<()> {
    // Each watch through the proxy takes a descriptor.
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;

    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let [interrupt, terminate] =
        runtime.block_on(async { [SignalKind::interrupt(), SignalKind::terminate()].map(signal) });
    let (mut interrupt, mut terminate) = (interrupt?, terminate?);
    thread::spawn(move || {
        let mut wait =
            || runtime.block_on(async { tokio::select!(_ = interrupt.recv() => {}, _ = terminate.recv() => {}) });
        wait();
        eprintln!("Cleaning up. Interrupt again to leave at once.");
        argosy_loadtest::interrupt();
        wait();
        std::process::exit(2);
    });
    Ok(())
}
