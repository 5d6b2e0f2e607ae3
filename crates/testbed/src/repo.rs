//! A repository to commit to, which a [`GitServer`](crate::GitServer) serves.

use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Context;
use serde_json::Value;

use crate::process::output_of;

/// The files of a commit, each anything that converts to [`Content`]: `files! {"a.yaml" => manifest, "b" => "text"}`.
#[macro_export]
macro_rules! files {
    ($($path:expr => $content:expr),* $(,)?) => {
        vec![$((String::from($path), $crate::Content::from($content))),*]
    };
}

/// What a commit does to a path.
#[derive(Clone, Debug)]
pub enum Content {
    Bytes(Vec<u8>),
    /// Written as YAML, or as JSON to a `.json` file.
    Documents(Vec<Value>),
    Symlink(PathBuf),
    /// Removes a file, or a folder with all in it.
    Deleted,
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        Self::Bytes(text.into())
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self::Bytes(text.into())
    }
}

impl From<Value> for Content {
    fn from(document: Value) -> Self {
        Self::Documents(vec![document])
    }
}

impl From<&Value> for Content {
    fn from(document: &Value) -> Self {
        document.clone().into()
    }
}

impl<const N: usize> From<[Value; N]> for Content {
    fn from(documents: [Value; N]) -> Self {
        Self::Documents(documents.into())
    }
}

impl<const N: usize> From<[&Value; N]> for Content {
    fn from(documents: [&Value; N]) -> Self {
        documents.map(Value::clone).into()
    }
}

impl Content {
    fn write(self, path: &Path) -> anyhow::Result<()> {
        match path.symlink_metadata() {
            Ok(old) if old.is_dir() => fs::remove_dir_all(path)?,
            Ok(_) => fs::remove_file(path)?,
            Err(_) => fs::create_dir_all(path.parent().context("it has no folder")?)?,
        }
        match self {
            Self::Bytes(bytes) => fs::write(path, bytes)?,
            Self::Documents(documents) if path.extension().is_some_and(|extension| extension == "json") => {
                fs::write(path, documents.iter().map(Value::to_string).collect::<String>())?;
            }
            Self::Documents(documents) => fs::write(path, serde_saphyr::to_string_multiple(&documents)?)?,
            Self::Symlink(target) => symlink(target, path)?,
            Self::Deleted => {}
        }
        Ok(())
    }
}

#[derive(Clone, Debug)]
pub struct Repo {
    pub url: String,
    /// The work tree. A commit made in it is served at once.
    pub folder: PathBuf,
}

impl Repo {
    pub(crate) fn init(folder: PathBuf, url: String) -> anyhow::Result<Self> {
        fs::create_dir_all(&folder)?;
        let repo = Self { url, folder };
        repo.git(&["init", "--initial-branch=main"])?;
        Ok(repo)
    }

    /// Commits [`files!`](crate::files), with whatever else has changed in the work tree, and returns the commit's id.
    pub fn commit(&self, files: impl IntoIterator<Item = (String, Content)>) -> anyhow::Result<String> {
        for (path, content) in files {
            content.write(&self.folder.join(&path)).with_context(|| format!("cannot write {path}"))?;
        }
        self.git(&["add", "--all", "--force"])?;
        self.git(&["commit", "--allow-empty", "--message=Change manifests"])?;
        self.git(&["rev-parse", "HEAD"])
    }

    /// A new branch in a work tree of its own, so that the served `HEAD` stays where it is.
    pub fn branch(&self, name: &str) -> anyhow::Result<Self> {
        let folder = self.folder.with_extension("branches").join(name);
        output_of(git(&self.folder).args(["worktree", "add", "-b", name]).arg(&folder))?;
        Ok(Self { url: self.url.clone(), folder })
    }

    /// Runs git in the work tree, and returns what it printed.
    pub fn git(&self, arguments: &[&str]) -> anyhow::Result<String> {
        Ok(output_of(git(&self.folder).args(arguments))?.trim().to_owned())
    }
}

/// Git, free of the developer's settings, and of the variables that would point it at their own repository.
pub(crate) fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
    git.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_TERMINAL_PROMPT", "0")]);
    git.args(["-c", "user.name=Testbed", "-c", "user.email=testbed@example.invalid", "-c", "maintenance.auto=false"]);
    git
}
