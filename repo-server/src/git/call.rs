//! A git command with an environment of its own. Secrets travel in that and in private files, never as arguments.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};

use tempfile::TempPath;
use tokio::process::Command;

use super::Host;
use crate::failure::Result;
use crate::process;

const NETWORK_VARIABLES: &[&str] = &[
    "http_proxy",
    "https_proxy",
    "HTTPS_PROXY",
    "all_proxy",
    "ALL_PROXY",
    "no_proxy",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "GIT_SSL_CAINFO",
];

/// One git command, and the files that must live as long as it runs.
pub(super) struct Call<'a> {
    pub(super) command: Command,
    host: &'a Host,
    settings: usize,
    files: Vec<TempPath>,
}

impl<'a> Call<'a> {
    pub(super) fn new(host: &'a Host, git_dir: &Path) -> Self {
        let mut command = if host.settings.ambient_credentials {
            Command::new("git")
        } else {
            let mut command = process::isolated("git");
            process::inherit(&mut command, NETWORK_VARIABLES);
            command.env("HOME", &host.blank).env("GIT_CONFIG_NOSYSTEM", "1");
            command
        };
        let local = if host.settings.local_repositories { ":file" } else { "" };
        command.current_dir(&host.scratch).env("GIT_DIR", git_dir).env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C");
        command.env("GIT_ALLOW_PROTOCOL", format!("https:http:ssh:git{local}"));
        let mut call = Self { command, host, settings: 0, files: Vec::new() };
        // A pack appears whole, so a reader that finds a commit also finds its trees.
        call.set("fetch.unpackLimit", "1");
        call.set("gc.autoDetach", "false");
        call.set("maintenance.autoDetach", "false");
        call.set("http.lowSpeedLimit", "1");
        call.set("http.lowSpeedTime", "30");
        call
    }

    pub(super) fn set(&mut self, key: &str, value: impl AsRef<OsStr>) {
        let index = self.settings;
        self.settings += 1;
        self.command.env(format!("GIT_CONFIG_KEY_{index}"), key).env(format!("GIT_CONFIG_VALUE_{index}"), value);
        self.command.env("GIT_CONFIG_COUNT", self.settings.to_string());
    }

    /// Writes a file that only we can read.
    pub(super) fn file(&mut self, content: &str) -> Result<PathBuf> {
        let mut file = tempfile::NamedTempFile::new_in(&self.host.scratch)?;
        // OpenSSH refuses a key with CRLF or with no final line break.
        writeln!(file, "{}", content.trim().replace("\r\n", "\n"))?;
        let path = file.path().to_owned();
        self.files.push(file.into_temp_path());
        Ok(path)
    }
}
