use argosy_model::status::HealthCode::{self, Degraded, Healthy, Unknown};
use fastrand::Rng;
use serde_json::json;

use super::*;

fn run_on(kind: &str, object: &Value, lua: &str, use_open_libs: bool) -> Option<(HealthCode, String)> {
    let subject = Subject { group: "", version: Some("v1"), kind, object };
    assess(&HealthScript { lua: lua.into(), use_open_libs }, subject).map(|health| (health.status, health.message))
}

fn run(lua: &str) -> Option<(HealthCode, String)> {
    let metadata = json!({"name": "web", "managedFields": [{"manager": "helm"}]});
    let spec = json!({"size": 3, "none": null, "list": ["a", null, "b"], "map": {"z": 1, "a": 2, "m": 3}});
    run_on("Pod", &json!({"metadata": metadata, "spec": spec}), lua, true)
}

fn saying(expression: &str) -> String {
    format!("return {{status = 'Healthy', message = tostring({expression})}}")
}

fn failure(lua: &str) -> String {
    let (status, message) = run(lua).unwrap();
    assert_eq!(status, Unknown, "{lua}");
    message
}

#[test]
fn what_a_script_may_return() {
    assert_eq!(run("hs = {}; hs.status = 'Degraded'; hs.message = 'no'; return hs"), Some((Degraded, "no".into())));
    assert_eq!(run("return {Status = 'Healthy'}"), Some((Healthy, String::new())));
    assert_eq!((run("return {}"), run("-- nothing")), (None, None));
    assert!(failure("return {status = 'Fine'}").contains("invalid status"));
    assert!(failure("return 'Healthy'").contains("did not return a table"));
    assert!(run(&saying("string.rep('é', 9999)")).unwrap().1.len() < 1100);
}

#[test]
fn the_object_and_the_libraries_are_as_in_argo_cd() {
    for (expression, expected) in [
        ("obj.apiVersion .. obj.kind .. obj.spec.size", "v1Pod3"),
        ("obj.spec.none", "nil"),
        ("table.concat(obj.spec.list, ',') .. table.getn(obj.spec.list)", "a,b2"),
        ("obj.metadata.managedFields[1].manager", "helm"),
        ("(function(s) for k in pairs(obj.spec.map) do s = s .. k end return s end)('')", "amz"),
        (
            "(function(t) table.insert(t, 1, 3); table.insert(t, 0); table.sort(t); return table.remove(t, 2) .. #t end){2}",
            "22",
        ),
        ("require('os').date('!%Y', 0) .. type(os.time())", "1970number"),
        ("string.format('%v %d%%v %s', true, 2, 'x')", "true 2%v x"),
        (r#"'a\.b\\.' .. [[\.]]"#, r"a.b\.\."),
        ("select(2, xpcall(function() error('a', 0) end, string.upper))", "A"),
        ("io or load or loadstring or dofile or debug or package or os.getenv or os.execute or string.dump", "nil"),
    ] {
        assert_eq!(run(&saying(expression)), Some((Healthy, expected.into())), "{expression}");
    }
    let closed = |expression| run_on("Pod", &json!({}), &saying(expression), false).unwrap();
    assert_eq!(closed("string or math or table.concat{1, 2}"), (Healthy, "12".into()));
    assert_eq!(closed("('a'):upper()").0, Unknown);
}

#[test]
fn a_run_leaves_nothing_for_the_next() {
    let meddling = "count = (count or 0) + 1; function string.upper() return 'own' end; table.concat = print; pairs = 1
        pcall(function() getmetatable(_G).__index.type = nil end); pcall(function() getmetatable('').__add = print end)
        return {status = 'Healthy', message = count .. ('a'):upper()}";
    for _ in 0..2 {
        assert_eq!(run(meddling).unwrap().1, "1own");
    }
    assert_eq!(run(&saying("table.concat{('a'):upper(), type(count), type(pairs)}")).unwrap().1, "Anilfunction");
}

#[test]
fn a_failure_names_its_line_and_cause() {
    for (lua, expected) in [
        ("\nreturn obj.status.phase", "failed at line 2: attempt to index field 'status'"),
        ("\n\nlocal x = string.find(obj.absent, 'a')", "failed at line 3: bad argument #1"),
        ("local x = ('a'):match('(')", "malformed pattern"),
        ("error({})", "failed at line 1: the error is not a text"),
        ("\nif then", "not valid Lua: health.lua:2:"),
        ("\x1bLua", "not valid Lua"),
        ("require('io')", "module 'io' not found"),
    ] {
        let message = failure(lua);
        assert!(message.contains(expected) && !message.contains('\n'), "{lua}: {message}");
    }
}

#[test]
fn no_message_holds_a_secrets_values() {
    let secret = json!({"data": {"password": "aHVudGVyMg=="}});
    let message = |lua: &str| run_on("Secret", &secret, lua, true).unwrap().1;
    for lua in [
        "error(obj.data.password:sub(1, 8))",
        "assert(false, obj.data.password)",
        &saying("obj.data.password"),
        &saying("'hunter2'"),
    ] {
        let message = message(lua);
        assert!(message.contains("withheld") && !message.contains("aHVu") && !message.contains("hunter"), "{message}");
    }
    assert_eq!(message(&saying("'issued'")), "issued");
}

#[test]
fn a_runaway_ends_and_leaves_the_interpreter_sound() {
    let (time, memory) = ("ran out of time", "ran out of memory");
    for (lua, expected) in [
        ("while true do end", time),
        ("local function f() return f() end f()", time),
        ("while true do pcall(function() while true do pcall(function() while true do end end) end end) end", time),
        ("local function spin() while true do end end xpcall(spin, spin) return {status = 'Healthy'}", time),
        ("error(setmetatable({}, {__tostring = function() while true do end end}))", time),
        ("setmetatable({}, {__gc = function() while true do end end})", "__gc is not supported"),
        ("string.rep('a', 200):find(string.rep('.*', 20) .. 'b')", time),
        ("string.rep('a', 1e6):gsub('.-b', '')", time),
        ("while true do string.rep('', 2e9) end", time),
        ("table.insert(setmetatable({}, {__len = function() return 2e9 end}), 1, 1)", time),
        ("local s, t = string.rep('a', 4e6), {} for i = 1, 1e4 do t[i] = s end table.sort(t)", time),
        ("string.rep('a', 1e9)", memory),
        ("local s = 'a' while true do s = s .. s end", memory),
        ("while true do pcall(string.rep, 'a', 1e9) end", time),
        ("local t = {} while true do t = {t} end", "ran out of"),
        ("local function f() return 1 + f() end f()", "ran out of"),
        (
            "tostring(setmetatable({}, {__tostring = function(t) return (string.format('%s', t)) end}))",
            "stack overflow",
        ),
    ] {
        let message = failure(lua);
        assert!(message.contains(expected), "{lua}: {message}");
        assert_eq!(run(&saying("obj.metadata.name")).unwrap().1, "web");
        assert!(MACHINE.with_borrow(|machine| machine.as_ref().unwrap().lua.used_memory()) < 2 << 20, "{lua}");
    }
}

#[test]
fn a_script_that_ran_away_on_one_object_still_judges_others() {
    let lua = "while obj.endless do end return {status = 'Healthy'}";
    let status = |endless: bool| run_on("Pod", &json!({"endless": endless}), lua, false).unwrap().0;
    assert_eq!([true, false, true, false].map(status), [Unknown, Healthy, Unknown, Healthy]);
}

#[test]
fn patterns_agree_with_luas_own_matcher() {
    let atoms = ["a", "b", ".", "%d", "%A", "%.", "[ab]", "[^a]", "[a-b%d]", "[]-]", "%s"];
    let others = ["()", "%b()", "%f[%w]", "(a*)", "(.-)%1", "(a(.)?)"];
    let real = Lua::new();
    let rng = &mut Rng::with_seed(1);
    for _ in 0..1500 {
        let mut pattern = String::new();
        for position in 0..rng.usize(..4) {
            pattern += &match rng.u8(..4) {
                0 if position == 0 => rng.choice(others).unwrap().to_owned(),
                1 => format!("({})", rng.choice(atoms).unwrap()),
                _ => format!("{}{}", rng.choice(atoms).unwrap(), rng.choice(["", "*", "+", "-", "?"]).unwrap()),
            };
        }
        pattern += rng.choice(["", "", "$"]).unwrap();
        let anchored = format!("{}{pattern}", rng.choice(["", "", "^"]).unwrap());
        let text: String = (0..rng.usize(..8))
            .map(|_| rng.choice("aab1.() -".as_bytes()).map(|byte| *byte as char).unwrap())
            .collect();
        let lua = format!(
            "local s, p, at, all = '{text}', '{anchored}', {}, {{}}
            local function note(...) all[#all + 1] = table.concat({{...}}, ',') end
            note(s:find(p, at)); note(s:find(p, at, true)); note(s:match(p)); note(s:gsub(p, '<%0|%1%%>'))
            note(s:gsub(p, note, 2)); note(s:gsub(p, {{a = 'x'}}))
            for a, b in s:gmatch('{pattern}') do note(a, b) end
            return {{status = 'Healthy', message = table.concat(all, ';')}}",
            rng.i32(-3..5),
        );
        let expected: String = real.load(&lua).eval::<mlua::Table>().unwrap().get("message").unwrap();
        assert_eq!(run(&lua).unwrap().1, expected, "{lua}");
    }
}
