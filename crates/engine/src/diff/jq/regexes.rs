//! `test` and `match`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use regex::{Regex, RegexBuilder};
use serde_json::{Value, json};

use super::item::{Flow, Stop, unsupported};
use super::meter::{Meter, text_weight};

/// Limits on a compiled expression, in KiB. Compiling and matching cost in proportion to the first that it fits.
const SIZES: [usize; 3] = [4, 32, 256];
const MAX_PATTERN_BYTES: usize = 4096;
const CACHED: usize = 32;

struct Compiled {
    regex: Regex,
    size: usize,
}

thread_local! {
    static CACHE: RefCell<HashMap<String, Rc<Compiled>>> = RefCell::default();
}

pub(super) fn test(text: &str, pattern: &str, flags: &Value, meter: &mut Meter) -> Flow<Value> {
    Ok(prepare(text, pattern, flags, meter)?.regex.is_match(text).into())
}

/// The first match, as jq describes it.
pub(super) fn find(text: &str, pattern: &str, flags: &Value, meter: &mut Meter) -> Flow<Option<Value>> {
    if flags.as_str().is_some_and(|flags| flags.contains('g')) {
        return Err(unsupported("match with the flag g"));
    }
    let regex = &prepare(text, pattern, flags, meter)?.regex;
    meter.spend(regex.captures_len() * (text_weight(text) + 32))?;
    let describe = |found: Option<regex::Match>| {
        let offset = found.map_or(json!(-1), |found| text[..found.start()].chars().count().into());
        let string = found.map(|found| found.as_str());
        json!({"offset": offset, "length": string.map_or(0, |string| string.chars().count()), "string": string})
    };
    Ok(regex.captures(text).map(|groups| {
        let named = |(found, name): (_, Option<&str>)| {
            let mut group = describe(found);
            group["name"] = name.into();
            group
        };
        let mut whole = describe(groups.get(0));
        whole["captures"] = groups.iter().zip(regex.capture_names()).skip(1).map(named).collect();
        whole
    }))
}

fn prepare(text: &str, pattern: &str, flags: &Value, meter: &mut Meter) -> Flow<Rc<Compiled>> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(too_large());
    }
    let source = translate(pattern, flags)?;
    let compiled = CACHE.with_borrow_mut(|cache| {
        if let Some(compiled) = cache.get(&source) {
            return Ok(compiled.clone());
        }
        let compiled = Rc::new(compile(&source)?);
        if cache.len() == CACHED {
            cache.clear();
        }
        cache.insert(source.clone(), compiled.clone());
        Ok(compiled)
    })?;
    if meter.patterns.insert(source) {
        meter.spend(compiled.size * 50)?;
    }
    meter.spend(text_weight(pattern) + text_weight(text) * compiled.size)?;
    Ok(compiled)
}

fn compile(source: &str) -> Flow<Compiled> {
    for size in SIZES {
        match RegexBuilder::new(source).size_limit(size << 10).dfa_size_limit(256 << 10).nest_limit(32).build() {
            Ok(regex) => return Ok(Compiled { regex, size }),
            Err(regex::Error::CompiledTooBig(_)) => {}
            // Go may well accept it, so this must not pass for an error that selects nothing.
            Err(_) => return Err(Stop::Refused("has a regular expression that cannot be read".into())),
        }
    }
    Err(too_large())
}

fn too_large() -> Stop {
    Stop::Refused("has a regular expression that is too large".into())
}

/// Go's classes such as `\w` are ASCII, where Rust's cover all of Unicode and are a thousand times the size.
fn translate(pattern: &str, flags: &Value) -> Flow<String> {
    let mut source = String::new();
    for flag in if flags.is_null() { "" } else { flags.as_str().ok_or(Stop::Error)? }.chars() {
        source.push_str(match flag {
            'i' => "(?i)",
            'm' => "(?s)",
            'g' => "",
            _ => return Err(Stop::Error),
        });
    }
    let mut chars = pattern.chars();
    while let Some(next) = chars.next() {
        let escaped = if next == '\\' { chars.next() } else { None };
        match escaped {
            Some('d') => source.push_str("[[:digit:]]"),
            Some('D') => source.push_str("[[:^digit:]]"),
            Some('s') => source.push_str("[[:space:]]"),
            Some('S') => source.push_str("[[:^space:]]"),
            Some('w') => source.push_str("[[:word:]]"),
            Some('W') => source.push_str("[[:^word:]]"),
            Some(plain @ ('<' | '>')) => source.push(plain),
            _ => source.extend([Some(next), escaped].into_iter().flatten()),
        }
    }
    Ok(source)
}
