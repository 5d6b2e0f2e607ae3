//! The demo's terminal: the story so far, a live table below it, and Ctrl-C.

use std::{
    io::{self, IsTerminal},
    thread,
    time::Duration,
};

use anyhow::ensure;
use argosy_testbed::wait_for;
use serde_json::Value;
use tokio::{
    runtime::Runtime,
    signal::unix::{SignalKind, signal},
    task::JoinHandle,
};

use crate::stage::Stage;

const CLEAR: &str = "\x1b[H\x1b[2J";
const FRAME: Duration = Duration::from_millis(200);
const READING_TIME: Duration = Duration::from_secs(2);

pub(crate) struct Screen {
    /// Redraws in place for a person. Otherwise each change is appended, as a log wants it.
    redraws: bool,
    story: String,
    table: String,
    interruption: JoinHandle<()>,
    _runtime: Runtime,
}

impl Screen {
    pub(crate) fn new(unattended: bool) -> anyhow::Result<Self> {
        let runtime = Runtime::new()?;
        let [interrupt, terminate] = [SignalKind::interrupt(), SignalKind::terminate()].map(|kind| {
            let _context = runtime.enter();
            signal(kind)
        });
        let (mut interrupt, mut terminate) = (interrupt?, terminate?);
        let interruption = runtime.spawn(async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        });
        let redraws = !unattended && io::stdout().is_terminal();
        Ok(Self { redraws, story: String::new(), table: String::new(), interruption, _runtime: runtime })
    }

    pub(crate) fn interrupted(&self) -> bool {
        self.interruption.is_finished()
    }

    pub(crate) fn say(&mut self, text: &str) {
        self.story += &format!("{text}\n");
        self.show(text);
    }

    /// Lets a person read before the next step.
    pub(crate) fn pause(&self) {
        if self.redraws {
            thread::sleep(READING_TIME);
        }
    }

    /// Keeps the table current until the Applications are `done`. An interruption is an error.
    pub(crate) fn follow(
        &mut self,
        stage: &Stage,
        goal: &str,
        patience: Duration,
        done: impl Fn(&[Value]) -> anyhow::Result<bool>,
    ) -> anyhow::Result<()> {
        let mut shown = Vec::new();
        wait_for(goal, patience, || {
            thread::sleep(FRAME);
            ensure!(!self.interrupted(), "interrupted");
            let applications = stage.applications()?;
            if applications != shown {
                let table = stage.table()?;
                if table != self.table {
                    self.table = table;
                    self.show(&self.table);
                }
                shown = applications;
            }
            Ok(done(&shown)?.then_some(()))
        })
    }

    fn show(&self, news: &str) {
        if self.redraws {
            print!("{CLEAR}{}\n{}", self.story, self.table);
        } else {
            println!("{news}");
        }
    }
}
