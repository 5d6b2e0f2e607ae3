//! The repository that the fleet follows, and its webhook.

use std::{path::Path, process::Command, time::Duration};

use anyhow::{Context, ensure};
use argosy_testbed::{Content, GitServer, Repo, output_of};
use http::Request;
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use serde_json::json;
use url::Url;

const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) struct Origin {
    repo: Repo,
    branch: String,
    /// Where the branch is pushed, if the fleet cannot reach our server.
    remote: Option<String>,
    head: String,
    _server: GitServer,
}

/// A commit that the fleet can fetch.
pub(crate) struct Push {
    before: String,
    pub(crate) after: String,
    paths: Vec<String>,
}

impl Origin {
    pub(crate) fn new(branch: &str, remote: Option<String>) -> anyhow::Result<Self> {
        let server = GitServer::start()?;
        let repo = server.create("team/config")?;
        repo.git(&["switch", "--create", branch])?;
        Ok(Self { repo, branch: branch.into(), remote, head: String::new(), _server: server })
    }

    pub(crate) fn url(&self) -> &str {
        self.remote.as_deref().unwrap_or(&self.repo.url)
    }

    /// The head's files.
    pub(crate) fn checkout(&self) -> &Path {
        &self.repo.folder
    }

    pub(crate) fn push(&mut self, files: Vec<(String, Content)>) -> anyhow::Result<Push> {
        let paths = files.iter().map(|(path, _)| path.clone()).collect();
        let after = self.repo.commit(files)?;
        if self.head.is_empty() {
            // As a git host would. Loose objects make the first fetch slow.
            self.repo.git(&["repack", "-adq"])?;
        }
        self.send("HEAD")?;
        Ok(Push { before: std::mem::replace(&mut self.head, after.clone()), after, paths })
    }

    /// Sends the event that GitHub would.
    pub(crate) fn announce(&self, push: &Push, webhook_url: &str) -> anyhow::Result<()> {
        let event = json!({
            "ref": format!("refs/heads/{}", self.branch),
            "before": push.before,
            "after": push.after,
            "commits": [{"id": push.after, "modified": push.paths}],
            "repository": {"html_url": web_address(self.url()), "clone_url": self.url(), "default_branch": "main"},
        });
        let request = Request::post(webhook_url).header("content-type", "application/json");
        let request = request.header("x-github-event", "push").body(event.to_string())?;
        let answer = tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let exchange = Client::builder(TokioExecutor::new()).build_http().request(request);
            anyhow::Ok(tokio::time::timeout(WEBHOOK_TIMEOUT, exchange).await??.status())
        });
        let status = answer.context("the webhook got no answer")?;
        ensure!(status.is_success(), "the webhook was answered with {status}");
        Ok(())
    }

    /// Uses the user's own git settings, for their credentials. An empty `commit` deletes the branch.
    fn send(&self, commit: &str) -> anyhow::Result<()> {
        let Some(remote) = &self.remote else { return Ok(()) };
        let mut git = Command::new("git");
        git.arg("--git-dir").arg(self.repo.folder.join(".git"));
        output_of(git.args(["push", "--", remote, &format!("{commit}:refs/heads/{}", self.branch)])).map(drop)
    }
}

impl Drop for Origin {
    fn drop(&mut self) {
        if !self.head.is_empty()
            && let Err(error) = self.send("")
        {
            eprintln!("cannot delete the branch {}: {error:#}", self.branch);
        }
    }
}

/// The repository's page, by which Argo CD matches a webhook.
fn web_address(url: &str) -> String {
    let url = url.trim_end_matches(".git");
    if Url::parse(url).is_ok() {
        return url.into();
    }
    format!("https://{}", url.rsplit('@').next().unwrap_or(url).replacen(':', "/", 1))
}
