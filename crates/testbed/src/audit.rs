//! What an API server was asked, by its own account.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{Read, Seek, SeekFrom},
    path::PathBuf,
};

use anyhow::Context;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::User;

pub struct AuditLog {
    pub(crate) file: PathBuf,
}

/// A point in the log. The default is its start.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mark(u64);

#[derive(Clone, Debug)]
pub struct Request {
    pub user: String,
    pub verb: String,
    pub group: String,
    pub resource: String,
    pub namespace: String,
    pub name: String,
    pub uri: String,
    pub code: u16,
    /// The answer has begun and not ended.
    pub open: bool,
}

impl Request {
    /// Whether it asked for a change, granted or not. A dry-run does not.
    pub fn is_write(&self) -> bool {
        ["create", "update", "patch", "delete", "deletecollection"].contains(&self.verb.as_str())
            && !self.uri.contains("dryRun=")
    }

    pub fn is_open_watch(&self) -> bool {
        self.verb == "watch" && self.open
    }

    pub fn is_by(&self, user: User) -> bool {
        self.user == user.to_string()
    }
}

impl AuditLog {
    /// Only products, tenants and ServiceAccounts are recorded.
    pub(crate) fn policy() -> Value {
        let users: Vec<_> = User::audited().map(|user| user.to_string()).collect();
        json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["RequestReceived"],
            "rules": [{"level": "Metadata", "users": users}, {"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
        })
    }

    pub fn mark(&self) -> Mark {
        Mark(fs::metadata(&self.file).map_or(0, |file| file.len()))
    }

    /// The requests since `mark`, oldest first, each in its latest state. One is logged just after it is answered.
    pub fn requests(&self, Mark(offset): Mark) -> anyhow::Result<Vec<Request>> {
        let mut file = File::open(&self.file).context("cannot open the audit log")?;
        file.seek(SeekFrom::Start(offset))?;
        let mut log = Vec::new();
        file.read_to_end(&mut log)?;
        Ok(parse(&log))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    #[serde(rename = "auditID")]
    id: String,
    #[serde(rename = "requestURI")]
    uri: String,
    stage: String,
    verb: String,
    user: Value,
    #[serde(default)]
    object_ref: Value,
    #[serde(default)]
    response_status: Value,
}

fn parse(log: &[u8]) -> Vec<Request> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let (mut requests, mut positions) = (Vec::new(), HashMap::new());
    // The first and the last line may be partial.
    for event in log.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Event>(line).ok()) {
        let request = Request {
            user: text(&event.user["username"]),
            verb: event.verb,
            group: text(&event.object_ref["apiGroup"]),
            resource: text(&event.object_ref["resource"]),
            namespace: text(&event.object_ref["namespace"]),
            name: text(&event.object_ref["name"]),
            uri: event.uri,
            code: u16::deserialize(&event.response_status["code"]).unwrap_or_default(),
            open: event.stage == "ResponseStarted",
        };
        let position = *positions.entry(event.id).or_insert(requests.len());
        match requests.get_mut(position) {
            Some(earlier) => *earlier = request,
            None => requests.push(request),
        }
    }
    requests
}
