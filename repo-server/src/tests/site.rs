//! A web server that answers what it is told to, and notes what it is asked.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;

use super::*;

/// The login `robot:hunter2`.
pub(super) const BASIC: &str = "Basic cm9ib3Q6aHVudGVyMg==";

type Route = Box<dyn Fn(&Parts) -> Response + Send>;

#[derive(Default)]
struct State {
    routes: HashMap<String, Route>,
    /// Paths, each with a `+` if the request had credentials.
    calls: Vec<String>,
}

pub(super) struct Site {
    pub(super) port: u16,
    pub(super) url: String,
    state: Arc<Mutex<State>>,
}

impl Site {
    pub(super) async fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        let answer = move |request: Parts| async move {
            let (mut state, path) = (shared.lock(), request.uri.path());
            let mark = if request.headers.contains_key(header::AUTHORIZATION) { "+" } else { "" };
            state.calls.push(format!("{path}{mark}"));
            state.routes.get(path).map_or_else(|| StatusCode::NOT_FOUND.into_response(), |route| route(&request))
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        Self { port, url: format!("http://127.0.0.1:{port}"), state }
    }

    pub(super) fn route(&self, path: &str, route: impl Fn(&Parts) -> Response + Send + 'static) {
        self.state.lock().routes.insert(path.to_owned(), Box::new(route));
    }

    pub(super) fn put(&self, path: &str, answer: impl IntoResponse + Clone + Send + 'static) {
        self.route(path, move |_| answer.clone().into_response());
    }

    /// Since the last time that this was asked.
    pub(super) fn calls(&self) -> String {
        std::mem::take(&mut self.state.lock().calls).join(" ")
    }

    /// Makes it a Helm repository with these versions of the chart `shop`, whose output is its version.
    pub(super) fn publish(&self, versions: &[&str]) {
        let mut releases = Vec::new();
        for version in versions {
            self.put(&format!("/shop-{version}.tgz"), archive(shop(version)));
            releases.push(json!({"version": version, "urls": [format!("shop-{version}.tgz")]}));
        }
        self.put("/index.yaml", json!({"entries": {"shop": releases}}).to_string());
    }

    pub(super) fn repository(&self) -> Repository {
        Repository { url: self.url.clone(), r#type: RepositoryType::Helm.into(), ..Repository::default() }
    }
}

pub(super) fn authorization(request: &Parts) -> &str {
    request.headers.get(header::AUTHORIZATION).map_or("", |value| value.to_str().unwrap())
}

pub(super) fn shop(version: &str) -> Files {
    let metadata = json!({"apiVersion": "v2", "name": "shop", "version": version});
    let own = files! {"shop/Chart.yaml" => metadata, "shop/values.yaml" => "{}"};
    [chart("shop", ".Values.out | default .Chart.Version"), own].concat()
}

/// Gzipped.
pub(super) fn archive(files: Files) -> Vec<u8> {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (name, content) in files {
        let content = match content {
            Content::Bytes(bytes) => bytes,
            Content::Documents(documents) => documents[0].to_string().into(),
            other => panic!("{other:?} is no file"),
        };
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, name, &content[..]).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

/// The chart `app`, with nothing but dependencies.
pub(super) fn umbrella(dependencies: Value) -> Files {
    files! {"app/Chart.yaml" => json!({"apiVersion": "v2", "name": "app", "version": "1.0.0", "dependencies": dependencies})}
}

/// The output of each object.
pub(super) fn outputs(answer: &Answer) -> String {
    answer.objects().iter().map(|object| object["data"]["out"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}
