//! Plugins that run in containers of their own, each behind a socket `NAME.sock`.

mod archive;
mod call;

use std::collections::BTreeMap;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use argosy_proto::plugin::Traits;
use parking_lot::Mutex;

use crate::failure::{Failure, Result};

#[derive(Default)]
pub(crate) struct Sidecars {
    folder: Option<PathBuf>,
    exclusions: Vec<String>,
    /// No name is ever forgotten. Taken for absent, a sidecar that restarts would leave its sources to another tool.
    known: Mutex<BTreeMap<String, Option<Arc<Sidecar>>>>,
}

pub(crate) struct Sidecar {
    pub(crate) traits: Traits,
    name: String,
    socket: PathBuf,
    /// A sidecar does not tell its version, but a new image makes a new socket.
    incarnation: Incarnation,
    exclusions: Vec<String>,
}

type Incarnation = (u64, i64, i64);

impl Sidecars {
    pub(crate) fn new(folder: &Path, expected: &[String], exclusions: &[String]) -> std::io::Result<Self> {
        // A variable that is set but empty must not make all sources wait for a sidecar with no name.
        let expected = expected.iter().map(|name| name.trim()).filter(|name| !name.is_empty());
        let known = Mutex::new(expected.map(|name| (name.to_owned(), None)).collect());
        Ok(Self { folder: Some(folder.canonicalize()?), exclusions: exclusions.to_vec(), known })
    }

    /// Those that are expected, are there, or have been.
    pub(crate) fn names(&self) -> Result<Vec<String>> {
        let Some(folder) = &self.folder else { return Ok(Vec::new()) };
        let mut known = self.known.lock();
        for entry in std::fs::read_dir(folder)? {
            let entry = entry?;
            if let Some(name) = entry.file_name().to_str().and_then(|name| name.strip_suffix(".sock"))
                && entry.file_type()?.is_socket()
            {
                known.entry(name.to_owned()).or_default();
            }
        }
        Ok(known.keys().cloned().collect())
    }

    /// Each incarnation is asked once, and the last answer holds while the socket is gone.
    pub(crate) async fn introduce(&self, name: &str) -> Result<Arc<Sidecar>> {
        let socket = self.folder.clone().unwrap_or_default().join(format!("{name}.sock"));
        let present = socket.metadata().ok().map(|it| (it.ino(), it.ctime(), it.ctime_nsec()));
        let last = self.known.lock().get(name).cloned().flatten();
        if let Some(last) = last.filter(|last| present.is_none_or(|it| it == last.incarnation)) {
            return Ok(last);
        }
        let incarnation = present.ok_or_else(|| Failure::outage(format!("the plugin {name} has not started")))?;
        let traits = call::traits(name, &socket).await?;
        let exclusions = self.exclusions.clone();
        let sidecar = Arc::new(Sidecar { traits, name: name.to_owned(), socket, incarnation, exclusions });
        self.known.lock().insert(name.to_owned(), Some(sidecar.clone()));
        Ok(sidecar)
    }
}

impl Sidecar {
    /// Its part of a render's key.
    pub(crate) fn describe(&self) -> Vec<u8> {
        serde_json::to_vec(&(&self.name, self.incarnation, &self.exclusions)).unwrap_or_default()
    }
}
