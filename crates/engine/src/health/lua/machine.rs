//! A Lua interpreter, and the scripts that it has compiled.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::LazyLock;
use std::time::Duration;

use argosy_model::settings::HealthScript;
use mlua::chunk::ChunkMode;
use mlua::{Error, Function, HookTriggers, Lua, LuaOptions, LuaString, MultiValue, Result, StdLib, Value, VmState};
use regex::{Captures, Regex};

use super::clock::Clock;
use super::pattern::{self, Capture};

pub(super) const SCRIPT_NAME: &str = "health.lua";

const TIME_LIMIT: Duration = Duration::from_millis(250);
/// For a script that has run away before: it may be about to do so on a thousand more objects.
/// An ordinary run takes a hundredth of this, so objects that do not set it off keep their health.
const SHORT_TIME_LIMIT: Duration = Duration::from_millis(5);
const MEMORY_LIMIT: usize = 16 << 20;
const GARBAGE_LIMIT: usize = 1 << 20;
const MAX_SCRIPTS: usize = 512;
/// A check before each call too, since one call into a library can take long.
const CHECKS: HookTriggers = HookTriggers::new().on_calls().every_nth_instruction(100);

pub(super) struct Machine {
    pub(super) lua: Lua,
    clock: Rc<Clock>,
    new_globals: Function,
    /// By their source.
    scripts: HashMap<String, Compiled>,
    /// The bytes in use after the last collection.
    kept: usize,
}

struct Compiled {
    function: Result<Function>,
    time_limit: Duration,
}

impl Machine {
    pub(super) fn new() -> Result<Self> {
        let lua = Lua::new_with(StdLib::TABLE | StdLib::STRING | StdLib::MATH | StdLib::OS, LuaOptions::new())?;
        let clock = Rc::new(Clock::default());
        let (for_search, for_hook) = (clock.clone(), clock.clone());
        let search = lua.create_function(move |lua, arguments| find(lua, arguments, &for_search))?;
        let new_globals = lua.load(include_str!("environment.lua")).set_name("=library").call(search)?;
        lua.set_global_hook(CHECKS, move |_, _| for_hook.check().map(|()| VmState::Continue))?;
        Ok(Self { kept: lua.used_memory(), lua, clock, new_globals, scripts: HashMap::new() })
    }

    /// Gives the last value that the script returns.
    pub(super) fn run(&mut self, script: &HealthScript, object: Value) -> Result<Value> {
        if !self.scripts.contains_key(&script.lua) {
            if self.scripts.len() == MAX_SCRIPTS {
                self.scripts.clear();
            }
            self.scripts
                .insert(script.lua.clone(), Compiled { function: self.compile(&script.lua), time_limit: TIME_LIMIT });
        }
        let compiled = self.scripts.get_mut(&script.lua).expect("it was just compiled");
        let function = compiled.function.clone()?;
        let globals: Value = self.new_globals.call((object, script.use_open_libs))?;

        self.lua.set_memory_limit(self.lua.used_memory() + MEMORY_LIMIT)?;
        self.clock.start(compiled.time_limit);
        let returned = function.call::<MultiValue>(globals);
        let used = self.clock.stop();
        self.lua.set_memory_limit(0)?;

        let is_late = used > compiled.time_limit;
        if is_late || matches!(returned, Err(Error::MemoryError(_))) {
            compiled.time_limit = SHORT_TIME_LIMIT;
        }
        if is_late {
            return Err(Error::external("ran out of time"));
        }
        Ok(returned?.pop_back().unwrap_or(Value::Nil))
    }

    /// Lua collects only as it allocates, so an idle thread would keep what its last run left.
    pub(super) fn tidy(&mut self) -> Result<()> {
        if self.lua.used_memory() > self.kept + GARBAGE_LIMIT {
            self.lua.gc_collect()?;
            self.kept = self.lua.used_memory();
        }
        Ok(())
    }

    /// The function takes its globals as an argument, so that one compilation serves every run.
    fn compile(&self, source: &str) -> Result<Function> {
        let source = format!("local _ENV = ...; {}", without_needless_escapes(source.trim_start_matches('\u{feff}')));
        self.lua.load(source).set_name(format!("={SCRIPT_NAME}")).set_mode(ChunkMode::Text).into_function()
    }
}

/// Lua 5.1 reads `"\."` as `"."`, where 5.2 refuses it.
fn without_needless_escapes(source: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)\[\[.*?\]\]|\\[abfnrtv0-9\\"'\r\n]|\\(.)"#).expect("the expression is valid")
    });
    ESCAPE
        .replace_all(source, |found: &Captures| found.get(1).map_or(&found[0], |plain| plain.as_str()).to_owned())
        .into()
}

/// `string.find`.
fn find(lua: &Lua, arguments: (LuaString, LuaString, Option<i64>, bool), clock: &Clock) -> Result<MultiValue> {
    let (text, pattern, first, plain) = arguments;
    let (text, pattern) = (text.as_bytes(), pattern.as_bytes());
    let from = match first.unwrap_or(1) {
        back @ ..0 => text.len().saturating_sub(back.unsigned_abs() as usize),
        first => (first as usize).saturating_sub(1),
    };
    let found = match text.get(from..) {
        None => None,
        Some(rest) if plain => {
            memchr::memmem::find(rest, &pattern).map(|at| (from + at..from + at + pattern.len(), Vec::new()))
        }
        Some(_) => pattern::search(&text, &pattern, from, clock)?,
    };
    let Some((whole, captures)) = found else { return lua.pack_multi(Value::Nil) };
    let captures = captures.into_iter().map(|capture| match capture {
        Capture::Text(span) => lua.create_string(&text[span]).map(Value::String),
        Capture::Position(at) => lua.pack(at + 1),
    });
    [lua.pack(whole.start + 1), lua.pack(whole.end)].into_iter().chain(captures).collect()
}
