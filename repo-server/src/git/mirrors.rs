//! All mirrors of this process, within a limit on their size.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;

use super::mirror::{Mirror, remove_locks};
use crate::metrics;

/// A mirror that nobody has read for this long unmaps its packs.
const IDLE: Duration = Duration::from_secs(600);

/// Each is in a folder `NAME-TIME.git`, so that a new one can start while the one that it replaces is still read.
pub(super) struct Mirrors {
    folder: PathBuf,
    pub(super) limit: u64,
    /// By name: the hash of the URL.
    kept: Mutex<HashMap<String, Kept>>,
}

struct Kept {
    mirror: Arc<Mirror>,
    used: SystemTime,
}

impl Mirrors {
    /// Takes over what an earlier process left.
    pub(super) fn adopt(folder: PathBuf, limit: u64) -> std::io::Result<Self> {
        let mut kept = HashMap::new();
        for entry in std::fs::read_dir(&folder)? {
            let path = entry?.path();
            let file_name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            match file_name.strip_suffix(".git").and_then(|stem| stem.split_once('-')) {
                Some((name, _)) if !kept.contains_key(name) && remove_locks(&path).is_ok() => {
                    let used = path.join("objects/pack").metadata().and_then(|packs| packs.modified());
                    kept.insert(
                        name.into(),
                        Kept { mirror: Mirror::new(path).into(), used: used.unwrap_or(UNIX_EPOCH) },
                    );
                }
                _ => drop(std::fs::remove_dir_all(&path)),
            }
        }
        let mirrors = Self { folder, limit, kept: Mutex::new(kept) };
        mirrors.trim();
        Ok(mirrors)
    }

    pub(super) fn get(&self, url: &str) -> Arc<Mirror> {
        let (name, now) = (blake3::hash(url.as_bytes()).to_hex()[..32].to_owned(), SystemTime::now());
        let mut kept = self.kept.lock();
        if let Some(kept) = kept.get_mut(&name).filter(|kept| !kept.mirror.needs_replacing()) {
            kept.used = now;
            return kept.mirror.clone();
        }
        let time = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        let mirror = Arc::new(Mirror::new(self.folder.join(format!("{name}-{time}.git"))));
        kept.insert(name, Kept { mirror: mirror.clone(), used: now });
        mirror
    }

    /// Discards mirrors that are not in use, the least recently used first, until the rest fit.
    pub(super) fn trim(&self) {
        let mut kept = self.kept.lock();
        let mut bytes: u64 = kept.values().map(|kept| kept.mirror.bytes()).sum();
        let idle = kept.iter().filter(|(_, kept)| Arc::strong_count(&kept.mirror) == 1);
        let mut idle: Vec<_> = idle.map(|(name, kept)| (kept.used, name.clone(), kept.mirror.clone())).collect();
        idle.sort_by_key(|(used, ..)| *used);
        for (used, name, mirror) in idle {
            // An empty one frees nothing, and may remember that its repository is too large.
            if bytes > self.limit && mirror.bytes() > 0 {
                bytes = bytes.saturating_sub(mirror.bytes());
                mirror.discard();
                kept.remove(&name);
            } else if used.elapsed().is_ok_and(|time| time > IDLE) {
                mirror.close();
            }
        }
        metrics::mirrors_size(bytes);
    }
}
