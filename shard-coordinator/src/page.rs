//! The dashboard's files, which are part of the binary.

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::IntoResponse;
use axum::routing::get;

macro_rules! embed {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../page/", $name)))),*] };
}

const FILES: &[(&str, &str)] = embed![
    "application/causes.js",
    "application/diff-lines.js",
    "application/diff.js",
    "application/facts.js",
    "application/history.js",
    "application/panel.js",
    "application/resources.js",
    "application/sync.js",
    "columns.js",
    "dom.js",
    "filters.js",
    "fleet.js",
    "format.js",
    "icon.svg",
    "index.html",
    "keys.js",
    "main.js",
    "poll.js",
    "route.js",
    "status.js",
    "styles/application.css",
    "styles/frame.css",
    "styles/status.css",
    "styles/table.css",
    "styles/theme.css",
    "table.js",
    "theme.js",
    "toolbar.js",
    "views/applications.js",
    "views/groups.js",
    "views/noise.js",
    "views/polled.js",
    "views/shards.js",
    "views/watches.js",
];

/// Only these files run and load. With trusted types and no policy for them, the browser refuses to turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

pub(crate) fn routes() -> Router {
    FILES.iter().fold(Router::new(), |router, &(name, content)| {
        let path = format!("/{}", name.trim_end_matches("index.html"));
        router.route(&path, get(async move || ([(CONTENT_TYPE, media_type(name))], content)))
    })
}

/// What a browser is told with every answer.
pub(crate) async fn confine(response: axum::response::Response) -> impl IntoResponse {
    ([(CONTENT_SECURITY_POLICY, POLICY), (X_CONTENT_TYPE_OPTIONS, "nosniff"), (CACHE_CONTROL, "no-cache")], response)
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    }
}
