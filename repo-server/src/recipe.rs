//! All that goes into a render. Its key covers every part, so equal keys mean equal manifests.

use std::path::Path;

use crate::failure::Result;
use crate::tree::{Inputs, Node, Snapshot, path};

/// Raised whenever the same recipe would give other bytes, or a cache entry changes its layout.
const FORMAT: &str = "argosy render 1";
/// Where the repository's files are, in a render's folder.
const CHECKOUT: &str = "repository";
/// Where the files are that are given to the tool beside them.
const ATTACHMENTS: &str = "values";

pub(crate) type Key = [u8; 32];

pub(crate) enum Recipe {
    /// Plain manifests.
    Files {
        snapshot: Snapshot,
        files: Vec<Node>,
    },
    Script(Script),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tool {
    Helm,
    Kustomize,
}

impl Tool {
    pub(crate) fn program(self) -> &'static str {
        match self {
            Self::Helm => "helm",
            Self::Kustomize => "kustomize",
        }
    }
}

#[derive(Clone)]
pub(crate) struct Script {
    pub(crate) tool: Tool,
    pub(crate) inputs: Inputs,
    /// The repository's folder in which the commands run.
    folder: String,
    /// Written after the inputs, by their paths in the render's folder.
    files: Vec<(String, Content)>,
    pub(crate) variables: Vec<(&'static str, String)>,
    /// The tool's arguments for each run. The last run prints the manifests.
    pub(crate) commands: Vec<Vec<String>>,
    /// The only application that may have the result.
    pub(crate) owner: Option<String>,
}

#[derive(Clone)]
pub(crate) enum Content {
    Text(String),
    File(Snapshot, Node),
}

impl Recipe {
    /// As in an Application's status.
    pub(crate) fn source_type(&self) -> &'static str {
        match self {
            Self::Files { .. } => "Directory",
            Self::Script(Script { tool: Tool::Helm, .. }) => "Helm",
            Self::Script(Script { tool: Tool::Kustomize, .. }) => "Kustomize",
        }
    }

    pub(crate) fn key(&self, tool_versions: &str) -> Key {
        let mut hasher = blake3::Hasher::new_derive_key(FORMAT);
        let mut field = |bytes: &[u8]| {
            hasher.update(&bytes.len().to_le_bytes()).update(bytes);
        };
        field(self.source_type().as_bytes());
        field(tool_versions.as_bytes());
        match self {
            Self::Files { files, .. } => {
                files.iter().flat_map(|file| [file.path.as_bytes(), file.entry.id.as_bytes()]).for_each(field);
            }
            Self::Script(script) => script.describe(field),
        }
        hasher.finalize().into()
    }
}

impl Script {
    pub(crate) fn new(tool: Tool, inputs: Inputs, folder: &Node) -> Self {
        let folder = folder.path.clone();
        Self { tool, inputs, folder, files: Vec::new(), variables: Vec::new(), commands: Vec::new(), owner: None }
    }

    /// Gives the tool a file, and returns the path by which commands name it.
    ///
    /// The name is made plain because Helm splits paths at commas. It is kept at all for Helm's messages.
    pub(crate) fn attach(&mut self, name: &str, content: Content) -> String {
        let plain = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "_");
        let path = format!("{ATTACHMENTS}/{}/{}", self.files.len(), &plain[plain.len().saturating_sub(200)..]);
        self.files.push((path.clone(), content));
        format!("{}../{path}", path::up_from(&self.folder))
    }

    /// Replaces a file of the folder in which the commands run.
    pub(crate) fn replace(&mut self, name: &str, text: String) {
        self.files.push((format!("{CHECKOUT}/{}", path::child(&self.folder, name)), Content::Text(text)));
    }

    fn describe(&self, mut field: impl FnMut(&[u8])) {
        let Self { tool: _, inputs, folder, files, variables, commands, owner } = self;
        inputs.describe(&mut field);
        field(&serde_json::to_vec(&(folder, variables, commands, owner)).unwrap_or_default());
        for (path, content) in files {
            let (kind, content): (&[u8], _) = match content {
                Content::Text(text) => (b"text", text.as_bytes()),
                Content::File(_, file) => (b"file", file.entry.id.as_bytes()),
            };
            [path.as_bytes(), kind, content].into_iter().for_each(&mut field);
        }
    }

    /// Fills an empty folder, and returns where in it the commands run.
    pub(crate) fn lay_out(&self, root: &Path) -> Result<std::path::PathBuf> {
        let folder = root.join(CHECKOUT).join(&self.folder);
        std::fs::create_dir_all(&folder)?;
        self.inputs.check_out(&root.join(CHECKOUT))?;
        for (path, content) in &self.files {
            std::fs::create_dir_all(root.join(path::parent(path)))?;
            let file = root.join(path);
            if file.is_symlink() {
                std::fs::remove_file(&file)?;
            }
            match content {
                Content::Text(text) => std::fs::write(file, text)?,
                Content::File(snapshot, node) => std::fs::write(file, snapshot.read(node)?)?,
            }
        }
        Ok(folder)
    }

    /// Makes a tool's message speak of the repository's paths, and stay the same from run to run.
    pub(crate) fn relocate(root: &Path, message: &str) -> String {
        let root = root.to_string_lossy();
        message
            .replace(&format!("{root}/{CHECKOUT}/"), "")
            .replace(&format!("{root}/{CHECKOUT}"), ".")
            .replace(&*root, "")
    }
}
