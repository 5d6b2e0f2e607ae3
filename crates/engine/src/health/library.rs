//! A folder of health scripts, laid out as Argo CD's `resource_customizations`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use argosy_model::glob;
use argosy_model::settings::HealthScript;

const FILE_NAME: &str = "health.lua";
const MAX_SCRIPT_BYTES: u64 = 1 << 20;

/// Cheap to clone and to compare.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Library(Arc<Scripts>);

/// By `group/Kind`, or `Kind` in the core group.
#[derive(Debug, Default, Eq, PartialEq)]
struct Scripts {
    named: HashMap<String, HealthScript>,
    /// In the order of their folders' names. The first that matches wins.
    wildcards: Vec<(String, HealthScript)>,
}

impl Library {
    /// Reads `GROUP/KIND/health.lua` and `KIND/health.lua`, where `_` in a name is a wildcard.
    pub fn load(root: &Path) -> io::Result<Self> {
        let mut targets = subfolders(root)?;
        for group in targets.clone() {
            targets.extend(subfolders(&root.join(&group))?.iter().map(|kind| format!("{group}/{kind}")));
        }
        targets.sort_unstable();
        let mut scripts = Scripts::default();
        for target in targets {
            let Some(script) = read(root.join(&target).join(FILE_NAME))? else { continue };
            if target.contains('_') {
                scripts.wildcards.push((target.replace('_', "*"), script));
            } else {
                scripts.named.insert(target, script);
            }
        }
        if scripts == Scripts::default() {
            return Err(io::Error::other(format!("{} holds no GROUP/KIND/{FILE_NAME}", root.display())));
        }
        Ok(Self(Arc::new(scripts)))
    }

    pub(super) fn find(&self, group: &str, kind: &str) -> Option<&HealthScript> {
        let target = if group.is_empty() { kind.to_owned() } else { format!("{group}/{kind}") };
        // This runs for each event of each kind, and a plain comparison rules out nearly every pattern.
        let fits = |pattern: &str| {
            pattern.split('*').all(|part| target.contains(part)) && glob::matches_path(pattern, &target)
        };
        let by_wildcard = || self.0.wildcards.iter().find(|(pattern, _)| fits(pattern)).map(|(_, script)| script);
        self.0.named.get(&target).or_else(by_wildcard)
    }
}

/// Without hidden ones, such as those behind the links of a mounted ConfigMap.
fn subfolders(folder: &Path) -> io::Result<Vec<String>> {
    let entries: Vec<_> = fs::read_dir(folder).and_then(Iterator::collect).map_err(|error| naming(folder, error))?;
    let names =
        entries.iter().filter(|entry| entry.path().is_dir()).filter_map(|entry| entry.file_name().into_string().ok());
    Ok(names.filter(|name| !name.starts_with('.')).collect())
}

fn read(file: PathBuf) -> io::Result<Option<HealthScript>> {
    let bytes = match fs::metadata(&file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Ok(found) if found.len() > MAX_SCRIPT_BYTES => Err(io::Error::other("it is larger than 1 MiB")),
        _ => fs::read(&file),
    };
    let lua = String::from_utf8_lossy(&bytes.map_err(|error| naming(&file, error))?).into_owned();
    Ok(Some(HealthScript { lua, use_open_libs: true }))
}

fn naming(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot read {}: {error}", path.display()))
}
