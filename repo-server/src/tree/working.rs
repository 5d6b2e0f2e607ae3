//! A folder on disk as a snapshot, read as far as a render needs it.

use std::collections::HashMap;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use gix::ObjectId;
use parking_lot::Mutex;

use super::{Entry, Kind, Objects, Snapshot};
use crate::failure::{Failure, Result};

pub(crate) fn working_tree(folder: &Path) -> Snapshot {
    static SNAPSHOTS: AtomicU64 = AtomicU64::new(0);
    let files = Files { serial: SNAPSHOTS.fetch_add(1, Ordering::Relaxed), paths: Mutex::default() };
    let root = files.name(folder.to_owned());
    Snapshot::new(files, root)
}

/// Files on disk change, so their ids are made up, and no two snapshots share one.
struct Files {
    serial: u64,
    paths: Mutex<HashMap<ObjectId, PathBuf>>,
}

impl Files {
    fn name(&self, path: PathBuf) -> ObjectId {
        let hash =
            blake3::Hasher::new().update(&self.serial.to_le_bytes()).update(path.as_os_str().as_bytes()).finalize();
        let id = ObjectId::from_bytes_or_panic(&hash.as_bytes()[..20]);
        self.paths.lock().insert(id, path);
        id
    }

    fn with<T>(&self, id: ObjectId, read: impl FnOnce(&Path) -> std::io::Result<T>) -> Result<T> {
        let path = self.paths.lock().get(&id).cloned().unwrap_or_default();
        read(&path).map_err(|error| Failure::invalid(format!("{}: {error}", path.display())))
    }
}

impl Objects for Files {
    fn entries(&self, id: ObjectId) -> Result<Vec<(String, Entry)>> {
        self.with(id, |folder| {
            let mut entries = Vec::new();
            for entry in std::fs::read_dir(folder)? {
                let entry = entry?;
                let kind = match entry.metadata()? {
                    _ if entry.file_name() == ".git" => continue,
                    found if found.is_dir() => Kind::Folder,
                    found if found.is_symlink() => Kind::Link,
                    found if !found.is_file() => continue,
                    found if found.permissions().mode() & 0o100 != 0 => Kind::Executable,
                    _ => Kind::File,
                };
                let name = entry.file_name().to_string_lossy().into_owned();
                entries.push((name, Entry { kind, id: self.name(entry.path()) }));
            }
            Ok(entries)
        })
    }

    fn size(&self, id: ObjectId) -> Result<u64> {
        self.with(id, |file| Ok(file.symlink_metadata()?.len()))
    }

    fn content(&self, id: ObjectId) -> Result<Vec<u8>> {
        self.with(id, |file| {
            if file.is_symlink() { Ok(file.read_link()?.into_os_string().into_vec()) } else { std::fs::read(file) }
        })
    }
}
