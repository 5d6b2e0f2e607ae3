use http::StatusCode;
use serde_json::json;

use super::{Error, ErrorKind, ErrorKind::*};
use crate::Resource;

fn refusal(code: u16, reason: &str, message: &str) -> Error {
    let body = json!({"kind": "Status", "reason": reason, "message": message}).to_string();
    Error::from_reply(StatusCode::from_u16(code).unwrap(), body.as_bytes())
}

#[test]
fn kinds() {
    let cases: &[(u16, &str, &str, ErrorKind)] = &[
        (401, "Unauthorized", "Unauthorized", Unauthorized),
        (403, "Forbidden", r#"User "a" cannot list resource "pods""#, Forbidden),
        (403, "", r#"admission webhook "a.b" denied the request: no"#, Invalid),
        (404, "", r#"admission webhook "a.b" denied the request: no"#, Invalid),
        (403, "Forbidden", "ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no", Invalid),
        (409, "AlreadyExists", "", AlreadyExists),
        (409, "Conflict", "", Conflict),
        (410, "Expired", "too old resource version", Gone),
        (413, "RequestEntityTooLarge", "", Invalid),
        (429, "TooManyRequests", "", Unreachable),
        (503, "ServiceUnavailable", "", Unreachable),
        (500, "", "etcdserver: request is too large", Invalid),
        (500, "", "etcdserver: leader changed", Unreachable),
        (500, "InternalError", r#"failed calling webhook "a.b": connection refused"#, Internal),
    ];
    for &(code, reason, message, kind) in cases {
        assert_eq!(refusal(code, reason, message).kind(), kind, "{code} {message}");
    }
}

#[test]
fn only_a_status_about_the_object_proves_it_missing() {
    let maps = Resource::new("", "v1", "ConfigMap", "configmaps", true);
    let reply = |body: &str| Error::from_reply(StatusCode::NOT_FOUND, body.as_bytes());
    assert!(reply(r#"{"kind":"Status","details":{"name":"a","kind":"configmaps"}}"#).is_missing(&maps, "a"));
    for (body, kind) in [
        (r#"{"kind":"Status","details":{"name":"a","kind":"namespaces"}}"#, NotFound),
        (r#"{"kind":"Status","details":{}}"#, NotFound),
        ("404 page not found\n", NotFound),
        ("<html>default backend</html>", Unreachable),
    ] {
        assert!(!reply(body).is_missing(&maps, "a"), "{body}");
        assert_eq!(reply(body).kind(), kind, "{body}");
    }
}

#[test]
fn the_text_has_no_ephemeral_port() {
    let error = refusal(500, "", "read tcp 10.0.0.1:53122->10.0.0.2:443: reset; v1->v2");
    assert_eq!(error.to_string(), "read tcp 10.0.0.1->10.0.0.2:443: reset; v1->v2");
}

#[test]
fn quoted_values_can_be_withheld() {
    for (code, message, expected) in [
        (422, r#"patch: Invalid value: "{\"data\":\"hunter2\"}": bad"#, "patch: Invalid value (withheld)"),
        (422, r#"type: Invalid value: "a": field is immutable"#, "type: Invalid value (withheld): field is immutable"),
        (400, ".data.pin: expected string, got &{1234}", ".data.pin: expected string, got (withheld)"),
    ] {
        assert_eq!(refusal(code, "", message).without_values().to_string(), expected);
    }
}
