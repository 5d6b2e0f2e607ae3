//! What a script returned, or why it failed, as a health.

use argosy_model::status::Health;
use argosy_model::status::HealthCode::{Degraded, Healthy, Missing, Progressing, Suspended, Unknown};
use base64::prelude::{BASE64_STANDARD, Engine};
use mlua::{Error, Result, Value};

use super::machine::SCRIPT_NAME;
use crate::fields::text;
use crate::health::{Subject, health};
use crate::json::fields;
use crate::problem::clipped;

const MESSAGE_BYTES: usize = 1024;
const TRACEBACK: &str = "\nstack traceback:";
const WITHHELD: &str = "the text is withheld, as it may quote the Secret";

pub(super) fn read(returned: Value) -> Option<Health> {
    let table = match returned {
        Value::Nil => return None,
        Value::Table(table) if table.is_empty() => return None,
        Value::Table(table) => table,
        _ => return Some(health(Unknown, "The health script did not return a table")),
    };
    // Argo CD reads the table as Go reads JSON, where the case of a name does not matter.
    let field = |names: [&str; 2]| {
        let found = names.into_iter().find_map(|name| table.raw_get::<Option<mlua::LuaString>>(name).ok().flatten());
        found.map(|text| text.to_string_lossy()).unwrap_or_default()
    };
    let status = field(["status", "Status"]);
    let known = [Healthy, Suspended, Progressing, Missing, Degraded, Unknown];
    Some(match known.into_iter().find(|code| format!("{code:?}") == status) {
        Some(code) => health(code, field(["message", "Message"])),
        None => health(Unknown, "The health script returned an invalid status"),
    })
}

pub(super) fn conclude(result: Result<Option<Health>>, subject: Subject) -> Option<Health> {
    let is_secret = (subject.group, subject.kind) == ("", "Secret");
    let Health { status, message } = match result {
        Ok(found) => found?,
        Err(error) => health(Unknown, describe(&error, is_secret)),
    };
    let is_revealing = is_secret && quotes_data(&message, subject.object);
    Some(health(status, if is_revealing { WITHHELD.to_owned() } else { clipped(&message, MESSAGE_BYTES) }))
}

fn describe(error: &Error, is_secret: bool) -> String {
    let (cause, traceback) = match error {
        Error::SyntaxError { message, .. } => return format!("The health script is not valid Lua: {message}"),
        Error::MemoryError(_) => return "The health script ran out of memory".to_owned(),
        Error::ExternalError(limit) => return format!("The health script {limit}"),
        Error::RuntimeError(whole) => {
            let (cause, traceback) = whole.rsplit_once(TRACEBACK).unwrap_or((whole, ""));
            (cause.to_owned(), traceback)
        }
        Error::CallbackError { traceback, cause } => (cause.to_string(), traceback.as_str()),
        other => (other.to_string(), ""),
    };
    let line = traceback.split_once(&format!("\t{SCRIPT_NAME}:")).and_then(|(_, rest)| rest.split_once(':'));
    let place = line.map(|(line, _)| format!(" at line {line}")).unwrap_or_default();
    let cause = match cause.split_once(": ") {
        _ if is_secret => WITHHELD,
        // Its address would differ in each run.
        Some(("table" | "function", address)) if address.starts_with("0x") => "the error is not a text",
        Some((origin, rest)) if origin.starts_with(SCRIPT_NAME) || origin.starts_with("library:") => rest,
        _ => &cause,
    };
    format!("The health script failed{place}: {cause}")
}

fn quotes_data(message: &str, secret: &serde_json::Value) -> bool {
    fields(&secret["data"]).map(|(_, value)| text(value)).filter(|encoded| !encoded.is_empty()).any(|encoded| {
        let decoded = BASE64_STANDARD.decode(encoded).unwrap_or_default();
        let decoded = String::from_utf8_lossy(&decoded);
        message.contains(encoded) || !decoded.trim().is_empty() && message.contains(decoded.trim())
    })
}
