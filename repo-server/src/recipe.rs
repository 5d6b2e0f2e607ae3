//! All that goes into a render. Its key covers every part, so equal keys mean equal manifests.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use regex::Regex;

use crate::failure::{Failure, Result};
use crate::sidecars::Sidecar;
use crate::tree::{Inputs, Node, Snapshot, path};

/// Raised whenever the same recipe would give other bytes, or a cache entry changes its layout.
const FORMAT: &str = "argosy render 2";
/// Where the repository's files are, in a render's folder.
pub(crate) const CHECKOUT: &str = "repository";
/// Where the files are that are given to the tool beside them.
pub(crate) const ATTACHMENTS: &str = "values";
/// Where the trees are that come from other repositories.
const REMOTES: &str = "remote";

pub(crate) type Key = [u8; 32];

pub(crate) enum Recipe {
    /// Plain manifests.
    Files {
        snapshot: Snapshot,
        /// Where they were looked for.
        folder: String,
        files: Vec<Node>,
        /// Prints one line for each of the files that is Jsonnet.
        jsonnet: Option<Script>,
    },
    Script(Script),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tool {
    Helm,
    Kustomize,
    Jsonnet,
    Plugin,
    /// A plugin's test of a source. It makes no manifests, only something or nothing.
    Discovery,
}

#[derive(Clone)]
pub(crate) struct Script {
    pub(crate) tool: Tool,
    pub(crate) inputs: Inputs,
    /// The repository's folder in which the commands run.
    pub(crate) folder: String,
    /// Written after the inputs, by their paths in the render's folder.
    mounts: BTreeMap<String, Inputs>,
    /// Written last, likewise.
    files: Vec<(String, Content)>,
    pub(crate) variables: Vec<(String, String)>,
    /// The last one prints the manifests.
    pub(crate) steps: Vec<Step>,
    /// Gets the checkout and the variables, in place of any steps.
    pub(crate) sidecar: Option<Arc<Sidecar>>,
    /// It runs the operator's plugins, which get the variables that the operator has set aside for them.
    pub(crate) runs_plugins: bool,
    /// The only application that may have the result.
    pub(crate) owner: Option<String>,
    /// The names and values that the source gives the tool outside files. Messages are cleared of those that are secret.
    pub(crate) parameters: Vec<(String, String)>,
}

#[derive(Clone, serde::Serialize)]
pub(crate) struct Step {
    /// What messages call it.
    pub(crate) title: String,
    pub(crate) program: String,
    pub(crate) arguments: Vec<String>,
}

#[derive(Clone)]
pub(crate) enum Content {
    Text(String),
    File(Snapshot, Node),
    Absent,
}

impl Recipe {
    /// As in an Application's status.
    pub(crate) fn source_type(&self) -> &'static str {
        match self.script().map(|script| script.tool) {
            None | Some(Tool::Jsonnet) => "Directory",
            Some(Tool::Helm) => "Helm",
            Some(Tool::Kustomize) => "Kustomize",
            Some(Tool::Plugin | Tool::Discovery) => "Plugin",
        }
    }

    pub(crate) fn script(&self) -> Option<&Script> {
        match self {
            Self::Files { jsonnet, .. } => jsonnet.as_ref(),
            Self::Script(script) => Some(script),
        }
    }

    /// The files that it reads, and the folders in which a new file would matter. `None` if it may read anything.
    pub(crate) fn paths(&self) -> Option<BTreeSet<&str>> {
        let mut paths = BTreeSet::new();
        if let Self::Files { folder, files, .. } = self {
            paths.insert(folder.as_str());
            paths.extend(files.iter().flat_map(|file| [&file.path, path::parent(&file.path)]));
        }
        if let Some(script) = self.script() {
            paths.extend(script.inputs.paths()?.chain([script.folder.as_str()]));
            paths.extend(script.files.iter().filter_map(|(_, content)| match content {
                Content::File(_, file) => Some(file.path.as_str()),
                Content::Text(_) | Content::Absent => None,
            }));
        }
        Some(paths)
    }

    pub(crate) fn key(&self, tool_versions: &str) -> Key {
        let mut hasher = blake3::Hasher::new_derive_key(FORMAT);
        let mut field = |bytes: &[u8]| {
            hasher.update(&bytes.len().to_le_bytes()).update(bytes);
        };
        field(self.source_type().as_bytes());
        field(tool_versions.as_bytes());
        if let Self::Files { files, .. } = self {
            field(&files.len().to_le_bytes());
            files.iter().flat_map(|file| [file.path.as_bytes(), file.entry.id.as_bytes()]).for_each(&mut field);
        }
        if let Some(script) = self.script() {
            script.describe(field);
        }
        hasher.finalize().into()
    }
}

impl Script {
    pub(crate) fn new(tool: Tool, snapshot: &Snapshot, folder: &Node) -> Self {
        Self {
            tool,
            inputs: Inputs::new(snapshot),
            folder: folder.path.clone(),
            mounts: BTreeMap::new(),
            files: Vec::new(),
            variables: Vec::new(),
            steps: Vec::new(),
            sidecar: None,
            runs_plugins: false,
            owner: None,
            parameters: Vec::new(),
        }
    }

    /// Adds a step of Helm or Kustomize, whose first argument is a verb.
    pub(crate) fn run(&mut self, program: &str, arguments: Vec<String>) {
        let title = format!("{} {}", program.rsplit('/').next().unwrap_or(program), arguments[0]);
        self.steps.push(Step { title, program: program.to_owned(), arguments });
    }

    /// Gives the tool a file, and returns the path by which commands name it.
    ///
    /// The name is made plain because Helm splits paths at commas. It is kept at all for Helm's messages.
    pub(crate) fn attach(&mut self, name: &str, content: Content) -> String {
        let path = format!("{ATTACHMENTS}/{}/{}", self.files.len(), plain(name));
        self.files.push((path.clone(), content));
        self.way_to(&path)
    }

    /// Replaces a file of the folder in which the commands run.
    pub(crate) fn replace(&mut self, name: &str, content: Content) {
        self.write(format!("{CHECKOUT}/{}", path::child(&self.folder, name)), content);
    }

    /// Adds or replaces a file, by its path in the render's folder.
    pub(crate) fn write(&mut self, path: String, content: Content) {
        self.files.push((path, content));
    }

    /// Sets a place aside in the render's folder, for a tree from another repository.
    pub(crate) fn reserve(&mut self, name: &str, snapshot: &Snapshot) -> String {
        let place = format!("{REMOTES}/{}-{}", self.mounts.len(), plain(name));
        self.mount(place.clone(), Inputs::new(snapshot));
        place
    }

    pub(crate) fn mount(&mut self, place: String, inputs: Inputs) {
        self.mounts.insert(place, inputs);
    }

    /// A path in the render's folder, as the commands name it.
    pub(crate) fn way_to(&self, path: &str) -> String {
        format!("{}../{path}", path::up_from(&self.folder))
    }

    /// For a tool that may read what no plan foresees.
    pub(crate) fn take_whole_trees(&mut self) {
        self.mounts.values_mut().chain([&mut self.inputs]).for_each(Inputs::take_whole_tree);
    }

    fn describe(&self, mut field: impl FnMut(&[u8])) {
        let Self { tool, inputs, folder, mounts, files, variables, steps, sidecar, runs_plugins, owner, parameters: _ } =
            self;
        inputs.describe(&mut field);
        let described = (format!("{tool:?}"), folder, variables, steps, runs_plugins, owner, mounts.len());
        field(&serde_json::to_vec(&described).unwrap_or_default());
        sidecar.iter().for_each(|sidecar| field(&sidecar.describe()));
        for (place, inputs) in mounts {
            field(place.as_bytes());
            inputs.describe(&mut field);
        }
        for (path, content) in files {
            let (kind, content): (&[u8], &[u8]) = match content {
                Content::Text(text) => (b"text", text.as_bytes()),
                Content::File(_, file) => (b"file", file.entry.id.as_bytes()),
                Content::Absent => (b"absent", b""),
            };
            [path.as_bytes(), kind, content].into_iter().for_each(&mut field);
        }
    }

    /// Fills an empty folder, and returns where in it the commands run.
    pub(crate) fn lay_out(&self, root: &Path) -> Result<PathBuf> {
        let folder = root.join(CHECKOUT).join(&self.folder);
        std::fs::create_dir_all(&folder)?;
        self.inputs.check_out(&root.join(CHECKOUT))?;
        for (place, inputs) in &self.mounts {
            make_folder(root, place)?;
            inputs.check_out(&root.join(place))?;
        }
        for (path, content) in &self.files {
            make_folder(root, path::parent(path))?;
            let file = root.join(path);
            if file.is_symlink() || file.is_file() {
                std::fs::remove_file(&file)?;
            }
            match content {
                Content::Absent => {}
                _ if file.is_dir() => return Err(Failure::invalid(format!("{path} is a folder"))),
                Content::Text(text) => std::fs::write(file, text)?,
                Content::File(snapshot, node) => std::fs::write(file, snapshot.read(node)?)?,
            }
        }
        Ok(folder)
    }

    /// Makes a tool's message speak of the repository's paths, and stay the same from run to run.
    pub(crate) fn relocate(root: &Path, message: &str) -> String {
        // The way to an attachment, and the addresses that Go prints.
        static NOISE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(&format!(r"(\.\./)+{ATTACHMENTS}/\d+/|[&(]\{{?0x[0-9a-f]+[^)}}]*[)}}]"))
                .expect("the pattern is valid")
        });
        let root = root.to_string_lossy();
        NOISE
            .replace_all(message, "")
            .replace(&format!("{root}/{CHECKOUT}/"), "")
            .replace(&format!("{root}/{CHECKOUT}"), ".")
            .replace(&*root, "")
    }
}

fn make_folder(root: &Path, path: &str) -> Result<()> {
    use std::io::ErrorKind::{AlreadyExists, InvalidFilename, NotADirectory};
    std::fs::create_dir_all(root.join(path)).map_err(|error| match error.kind() {
        AlreadyExists | NotADirectory | InvalidFilename => Failure::invalid(format!("{path} cannot be a folder")),
        _ => error.into(),
    })
}

fn plain(name: &str) -> String {
    let plain = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "_");
    plain[plain.len().saturating_sub(200)..].to_owned()
}
