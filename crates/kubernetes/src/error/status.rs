//! Turns the server's refusals into errors. This is the only place that looks at their text.

use std::sync::Arc;

use http::StatusCode;
use serde::Deserialize;

use super::{Error, ErrorKind, Inner};

/// Refusals that the API server reports as 500, though no retry can help.
const PERMANENT_FAILURES: [&str; 7] = [
    "failed to create typed patch object",
    "unable to convert unstructured object",
    "field not declared in schema",
    "duplicate entries for key",
    "request is too large",
    "trying to send message larger than max",
    "received message larger than max",
];

/// How the API server passes on that its etcd is away.
const STORAGE_FAILURES: [&str; 2] = ["etcdserver: ", "rpc error: "];

const MESSAGE_LIMIT: usize = 4096;

/// One reason for a refusal.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Cause {
    /// Such as `FieldValueInvalid` or `FieldManagerConflict`.
    pub reason: String,
    pub message: String,
    /// A path such as `spec.strategy.rollingUpdate`.
    pub field: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub(super) struct Details {
    pub(super) name: String,
    pub(super) kind: String,
    pub(super) causes: Vec<Cause>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    kind: String,
    code: u16,
    reason: String,
    message: String,
    details: Details,
}

impl Error {
    /// From a reply that is no success.
    pub(crate) fn from_reply(code: StatusCode, body: &[u8]) -> Self {
        match serde_json::from_slice::<Status>(body) {
            Ok(status) if status.kind == "Status" => Status { code: code.as_u16(), ..status }.into_error(),
            // The page of something in front of the server: it may hold anything, and says nothing about objects.
            _ => {
                let mut status = Status { code: code.as_u16(), ..Status::default() };
                status.message = format!("the server answered {code}");
                let mut error = status.into_error();
                if code == StatusCode::NOT_FOUND && body.trim_ascii() != b"404 page not found" {
                    Arc::make_mut(&mut error.0).kind = ErrorKind::Unreachable;
                }
                error
            }
        }
    }

    /// From the object of a watch's `ERROR` event.
    pub(crate) fn from_event(object: &str) -> Self {
        serde_json::from_str(object).map_or_else(|error| Self::malformed("an error", &error), Status::into_error)
    }

    /// Takes out the values that the server quotes back, for a write to a Secret.
    pub(crate) fn without_values(mut self) -> Self {
        if matches!(self.kind(), ErrorKind::Invalid | ErrorKind::Internal) {
            let inner = Arc::make_mut(&mut self.0);
            inner.message = withhold_values(&inner.message);
            for cause in &mut inner.details.causes {
                cause.message = withhold_values(&cause.message);
            }
        }
        self
    }
}

impl Status {
    fn into_error(self) -> Error {
        let kind = self.classify();
        let mut message = match kind {
            _ if self.message.is_empty() => format!("the server answered {} {}", self.code, self.reason),
            ErrorKind::Unauthorized => format!("the server refused the credentials: {}", self.message),
            _ => without_ephemeral_ports(&self.message),
        };
        message.truncate(message.floor_char_boundary(MESSAGE_LIMIT));
        Error(Arc::new(Inner { kind, message, code: Some(self.code), details: self.details }))
    }

    fn classify(&self) -> ErrorKind {
        let says = |text: &str| self.message.contains(text);
        // Admission chooses its own code.
        let denied = (says("admission webhook ") && says(" denied the request"))
            || (says("ValidatingAdmissionPolicy ") && says(" denied request"))
            || says("violates PodSecurity");
        // The server's storage was restored from a backup, and is behind the version that we have.
        let from_the_future = self.details.causes.iter().any(|cause| cause.reason == "ResourceVersionTooLarge");
        match self.code {
            _ if denied => ErrorKind::Invalid,
            _ if from_the_future => ErrorKind::Gone,
            401 => ErrorKind::Unauthorized,
            403 => ErrorKind::Forbidden,
            404 => ErrorKind::NotFound,
            409 if self.reason == "AlreadyExists" => ErrorKind::AlreadyExists,
            409 => ErrorKind::Conflict,
            410 => ErrorKind::Gone,
            300..=399 | 407 | 408 | 421 | 429 | 502..=599 => ErrorKind::Unreachable,
            400..=499 => ErrorKind::Invalid,
            500 if self.reason == "ServerTimeout" => ErrorKind::Unreachable,
            500 if PERMANENT_FAILURES.into_iter().any(says) => ErrorKind::Invalid,
            500 if STORAGE_FAILURES.into_iter().any(|start| self.message.starts_with(start)) => ErrorKind::Unreachable,
            _ => ErrorKind::Internal,
        }
    }
}

/// Go writes a broken connection as `10.0.0.1:53122->10.0.0.2:443`.
fn without_ephemeral_ports(message: &str) -> String {
    let mut parts: Vec<&str> = message.split("->").collect();
    for part in parts.iter_mut().rev().skip(1) {
        *part = part.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix(':').unwrap_or(part);
    }
    parts.join("->")
}

/// Cuts the message where the first quoted value starts.
fn withhold_values(message: &str) -> String {
    let markers = ["Invalid value", "Unsupported value", "Duplicate value", ", got ", "invalid map key"];
    let immutable = if message.ends_with("field is immutable") { ": field is immutable" } else { "" };
    match markers.into_iter().filter_map(|marker| Some(message.find(marker)? + marker.trim_end().len())).min() {
        Some(end) => format!("{} (withheld){immutable}", &message[..end]),
        None => message.to_owned(),
    }
}
