//! Runs health scripts in a sandbox. Each thread has its own interpreter, so no run waits for another.

mod clock;
mod machine;
mod pattern;
mod report;
#[cfg(test)]
mod tests;

use std::cell::RefCell;

use argosy_model::settings::HealthScript;
use argosy_model::status::Health;
use machine::Machine;
use mlua::Lua;
use serde_json::Value;

use super::Subject;

thread_local! {
    static MACHINE: RefCell<Option<Machine>> = const { RefCell::new(None) };
}

/// `None` if the script returns nothing. A script that fails gives Unknown.
pub(super) fn assess(script: &HealthScript, subject: Subject) -> Option<Health> {
    let result = MACHINE.with_borrow_mut(|slot| {
        let machine = match slot {
            Some(machine) => machine,
            None => slot.insert(Machine::new()?),
        };
        let health =
            object(&machine.lua, script, subject).and_then(|object| machine.run(script, object)).map(report::read);
        machine.tidy()?;
        health
    });
    report::conclude(result, subject)
}

fn object(lua: &Lua, script: &HealthScript, subject: Subject) -> mlua::Result<mlua::Value> {
    // They are half of most objects, and hardly any script looks at them.
    let skipped = (!script.lua.contains("managedFields")).then(|| &subject.object["metadata"]["managedFields"]);
    let object = convert(lua, subject.object, skipped)?;
    // The items of a list of a built-in kind lack these.
    if let Some(object) = object.as_table().filter(|_| subject.object["kind"].is_null()) {
        object.raw_set("kind", subject.kind)?;
        object.raw_set("apiVersion", subject.api_version())?;
    }
    Ok(object)
}

fn convert(lua: &Lua, value: &Value, skipped: Option<&Value>) -> mlua::Result<mlua::Value> {
    match value {
        _ if skipped.is_some_and(|skipped| std::ptr::eq(skipped, value)) => Ok(mlua::Nil),
        Value::Null => Ok(mlua::Nil),
        Value::Bool(flag) => lua.pack(*flag),
        Value::Number(number) => lua.pack(number.as_f64()),
        Value::String(text) => lua.pack(text.as_str()),
        Value::Array(items) => {
            let list = lua.create_table_with_capacity(items.len(), 0)?;
            for item in items.iter().filter(|item| !item.is_null()) {
                list.raw_push(convert(lua, item, skipped)?)?;
            }
            lua.pack(list)
        }
        Value::Object(fields) => {
            let map = lua.create_table_with_capacity(0, fields.len())?;
            for (name, field) in fields {
                map.raw_set(name.as_str(), convert(lua, field, skipped)?)?;
            }
            lua.pack(map)
        }
    }
}
