//! What the dashboard's routes refuse, and what they cost.

use std::time::Duration;

use argosy_testbed::Service;
use http::{Request, Response, StatusCode};

use crate::world::*;

const TIMEOUT: Duration = Duration::from_secs(90);

pub(super) fn get(coordinator: &Service, path: &str, headers: &[(&str, &str)]) -> Response<String> {
    let request = headers.iter().fold(Request::get(path), |request, (name, value)| request.header(*name, *value));
    coordinator.api.as_ref().unwrap().send(request.body(String::new()).unwrap(), TIMEOUT).unwrap()
}

#[test]
fn it_is_read_only_and_answers_only_to_its_own_names() {
    let w = World::new();
    let coordinator = w.fleet.add_coordinator(&["--api-hosts", "argosy.example.invalid"]).unwrap();
    coordinator.wait_ready().unwrap();
    for path in ["/", "/main.js", "/api/v1/fleet"] {
        let answer = get(&coordinator, path, &[("host", "argosy.example.invalid")]);
        assert!(answer.headers()["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"));
        let tag = answer.headers()["etag"].to_str().unwrap();
        assert_eq!(get(&coordinator, path, &[("if-none-match", tag)]).status(), StatusCode::NOT_MODIFIED);
        assert_eq!(get(&coordinator, path, &[("host", "other.example.invalid")]).status(), StatusCode::FORBIDDEN);
        let write = coordinator.api.as_ref().unwrap().send(Request::post(path).body(String::new()).unwrap(), TIMEOUT);
        assert_eq!(write.unwrap().status(), StatusCode::METHOD_NOT_ALLOWED);
    }
}

#[test]
fn looking_on_costs_the_control_cluster_one_read_for_each_change() {
    let w = World::new();
    let app = w.app("web");
    let coordinator = w.fleet.add_coordinator(&[]).unwrap();
    coordinator.wait_ready().unwrap();
    let path = format!("/api/v1/applications/{}/{}", w.control.name, app.name);
    let first = get(&coordinator, &path, &[]);
    let again = || get(&coordinator, &path, &[("if-none-match", first.headers()["etag"].to_str().unwrap())]);
    for _ in 0..5 {
        assert_eq!(again().status(), StatusCode::NOT_MODIFIED);
        assert_eq!(get(&coordinator, "/api/v1/fleet", &[]).status(), StatusCode::OK);
        assert_eq!(get(&coordinator, &format!("{path}-not"), &[]).status(), StatusCode::NOT_FOUND);
    }
    app.edit(json!({"metadata": {"labels": {"team": "retail"}}}));
    until("the change is shown", || again().body().contains("retail"));

    let count =
        |verb: &str| w.requests(w.started).iter().filter(|it| it.resource == "applications" && it.verb == verb).count();
    until("the audit log has both reads", || count("get") >= 2);
    assert_eq!((count("get"), count("list")), (2, 1));
}
