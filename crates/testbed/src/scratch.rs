//! Temporary folders that go away even if they are never dropped.

use std::path::Path;

use anyhow::Context;
use tempfile::TempDir;

use crate::process::Watchdog;

pub struct Scratch {
    folder: TempDir,
    _watchdog: Watchdog,
}

impl Scratch {
    pub fn new() -> anyhow::Result<Self> {
        let folder = TempDir::with_prefix("argosy-testbed-").context("cannot create a temporary folder")?;
        // The pause lets the other watchdogs kill what still writes here.
        let watchdog = Watchdog::arm(r#"sleep 1; rm -rf -- "$1""#, folder.path())?;
        Ok(Self { folder, _watchdog: watchdog })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}
