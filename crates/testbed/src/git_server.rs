//! Serves repositories by git's smart HTTP protocol, through `git http-backend`.

use std::{
    path::PathBuf,
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use anyhow::Context;
use axum::{
    Router,
    extract::State,
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http::{
    StatusCode,
    header::{AUTHORIZATION, WWW_AUTHENTICATE},
    request::Parts,
};
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;

use crate::{
    Repo, Scratch,
    background::{self, Task},
    repo::git,
};

pub struct GitServer {
    port: u16,
    shared: Arc<Shared>,
    _server: Task,
    _scratch: Scratch,
}

struct Shared {
    root: PathBuf,
    authorization: Mutex<Option<String>>,
    calls: AtomicUsize,
}

impl GitServer {
    pub fn start() -> anyhow::Result<Self> {
        let scratch = Scratch::new()?;
        let shared = Arc::new(Shared { root: scratch.path().into(), authorization: Mutex::default(), calls: 0.into() });
        let (listener, port) = background::listen()?;
        let routes = Router::new().fallback(answer).with_state(shared.clone());
        let server = background::spawn(async { axum::serve(listener, routes).await.unwrap_or_default() });
        Ok(Self { port, shared, _server: server, _scratch: scratch })
    }

    /// A new repository with no commits, whose `HEAD` is the branch `main`.
    pub fn create(&self, name: &str) -> anyhow::Result<Repo> {
        Repo::init(self.shared.root.join(format!("{name}.git")), format!("http://127.0.0.1:{}/{name}.git", self.port))
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// From now on, refuses requests that don't carry these credentials.
    pub fn require_password(&self, user: &str, password: &str) {
        *self.shared.authorization.lock() =
            Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))));
    }

    /// HTTP requests so far, refused ones included.
    pub fn calls(&self) -> usize {
        self.shared.calls.load(Ordering::Relaxed)
    }
}

async fn answer(State(shared): State<Arc<Shared>>, request: Parts, body: Bytes) -> Response {
    shared.calls.fetch_add(1, Ordering::Relaxed);
    let required = shared.authorization.lock().clone();
    if required.is_some_and(|required| request.headers.get(AUTHORIZATION).is_none_or(|given| *given != required)) {
        return (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, r#"Basic realm="git""#)]).into_response();
    }
    let answered = run_backend(&shared, &request, &body).await.and_then(from_cgi);
    answered.unwrap_or_else(|error| (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}")).into_response())
}

async fn run_backend(shared: &Shared, request: &Parts, body: &[u8]) -> anyhow::Result<Bytes> {
    let header = |name| request.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let mut backend = tokio::process::Command::from(git(&shared.root));
    backend.arg("http-backend").env("GIT_PROJECT_ROOT", &shared.root).envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REQUEST_METHOD", request.method.as_str()),
        ("PATH_INFO", request.uri.path()),
        ("QUERY_STRING", request.uri.query().unwrap_or_default()),
        ("CONTENT_LENGTH", &body.len().to_string()),
        ("CONTENT_TYPE", header("content-type")),
        ("HTTP_CONTENT_ENCODING", header("content-encoding")),
        ("GIT_PROTOCOL", header("git-protocol")),
    ]);
    let mut child =
        backend.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true).spawn()?;
    let mut stdin = child.stdin.take().context("git has no standard input")?;
    // A backend that refuses the request does not read it, and says why in its output.
    let (_, output) = tokio::join!(async move { stdin.write_all(body).await }, child.wait_with_output());
    Ok(output?.stdout.into())
}

fn from_cgi(output: Bytes) -> anyhow::Result<Response> {
    let end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").context("git http-backend sent no headers")?;
    let mut response = Response::builder();
    for (name, value) in str::from_utf8(&output[..end])?.lines().filter_map(|line| line.split_once(": ")) {
        response = match name {
            "Status" => response.status(value.split(' ').next().unwrap_or_default()),
            _ => response.header(name, value),
        };
    }
    Ok(response.body(output.slice(end + 4..).into())?)
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    use serde_json::json;

    use super::*;
    use crate::{Content, files, process::output_of};

    fn clone(url: &str, branch: &str) -> anyhow::Result<Scratch> {
        let scratch = Scratch::new()?;
        output_of(git(scratch.path()).args(["clone", "--branch", branch, url, "."]))?;
        Ok(scratch)
    }

    #[test]
    fn a_clone_has_what_was_committed() {
        let server = GitServer::start().unwrap();
        let repo = server.create("config").unwrap();
        repo.commit(files! {"gone" => "text", "deep/list.yaml" => [json!({"a": 1}), json!({"b": "yes"})]}).unwrap();
        let head = repo.commit(files! {"gone" => Content::Deleted, "link" => Content::Symlink("deep".into())}).unwrap();
        repo.branch("next").unwrap().commit(files! {"next.json" => json!({"c": 3})}).unwrap();

        let main = clone(&repo.url, "main").unwrap();
        assert_eq!(output_of(git(main.path()).args(["rev-parse", "origin/HEAD"])).unwrap().trim(), head);
        assert_eq!(fs::read_to_string(main.path().join("deep/list.yaml")).unwrap(), "a: 1\n---\nb: \"yes\"\n");
        assert_eq!(fs::read_link(main.path().join("link")).unwrap(), Path::new("deep"));
        assert!(!main.path().join("gone").exists() && !main.path().join("next.json").exists());
        let next = clone(&repo.url, "next").unwrap();
        assert_eq!(fs::read_to_string(next.path().join("next.json")).unwrap(), r#"{"c":3}"#);
        assert!(clone(&repo.url.replace("config", "other"), "main").is_err());
    }

    #[test]
    fn a_password_is_demanded_and_calls_are_counted() {
        let server = GitServer::start().unwrap();
        let repo = server.create("config").unwrap();
        repo.commit(files! {"a" => "text"}).unwrap();
        server.require_password("reader", "right");
        assert!(clone(&repo.url, "main").is_err());
        assert_eq!(server.calls(), 1);
        assert!(clone(&repo.url.replace("//", "//reader:wrong@"), "main").is_err());
        clone(&repo.url.replace("//", "//reader:right@"), "main").unwrap();
    }
}
