//! Paths and URLs.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::{Call, Function, Outcome, Value};
use crate::template::Fields;

pub(super) static FUNCTIONS: &[Function] = &[
    Function("base osBase", 1..=1, |a| Ok(base(a.text(0)?).into())),
    Function("dir osDir", 1..=1, |a| Ok(directory(a.text(0)?).into())),
    Function("clean osClean", 1..=1, |a| Ok(clean(a.text(0)?).into())),
    Function("isAbs osIsAbs", 1..=1, |a| Ok(a.text(0)?.starts_with('/').into())),
    Function("ext osExt", 1..=1, |a| {
        let path = a.text(0)?;
        Ok(path.rfind(['.', '/']).map(|at| &path[at..]).filter(|end| end.starts_with('.')).unwrap_or("").into())
    }),
    Function("urlParse", 1..=1, parse_url),
    Function("urlJoin", 1..=1, join_url),
];

pub(crate) fn base(path: &str) -> &str {
    path.rsplit('/').find(|name| !name.is_empty()).unwrap_or(if path.is_empty() { "." } else { "/" })
}

pub(crate) fn directory(path: &str) -> String {
    clean(path.rfind('/').map_or("", |at| &path[..=at]))
}

fn clean(path: &str) -> String {
    let (is_rooted, mut names) = (path.starts_with('/'), Vec::new());
    for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
        match (name, names.last()) {
            ("..", Some(last)) if *last != ".." => drop(names.pop()),
            ("..", None) if is_rooted => {}
            _ => names.push(name),
        }
    }
    match (is_rooted, names.is_empty()) {
        (true, _) => format!("/{}", names.join("/")),
        (false, true) => ".".to_owned(),
        (false, false) => names.join("/"),
    }
}

/// The parts as they are written: the `url` crate would normalise them, and refuses a relative URL.
fn parse_url(call: &mut Call) -> Outcome {
    let split = |text, at| str::split_once(text, at).unwrap_or((text, ""));
    let (rest, fragment) = split(call.text(0)?, '#');
    let (rest, query) = split(rest, '?');
    let is_scheme = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    let (scheme, rest) = match rest.split_once(':').filter(|(first, _)| !first.contains('/')) {
        Some((scheme, _)) if !is_scheme(scheme) => return Err("this is not a URL".to_owned()),
        parts => parts.unwrap_or(("", rest)),
    };
    let (opaque, rest) = if scheme.is_empty() || rest.starts_with('/') { ("", rest) } else { (rest, "") };
    let (authority, path) =
        rest.strip_prefix("//").map_or(("", rest), |rest| rest.split_at(rest.find('/').unwrap_or(rest.len())));
    let (userinfo, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let hostname = host.rsplit_once(':').filter(|_| !host.ends_with(']')).map_or(host, |(name, _)| name);
    let [path, fragment] = [path, fragment].map(|part| percent_decode_str(part).decode_utf8_lossy());
    let parts = [
        ("scheme", &*scheme.to_lowercase()),
        ("userinfo", userinfo),
        ("host", host),
        ("hostname", hostname.trim_matches(['[', ']'])),
        ("path", &path),
        ("query", query),
        ("opaque", opaque),
        ("fragment", &fragment),
    ];
    Ok(parts.into_iter().map(|(name, part)| (name.to_owned(), part.into())).collect::<Fields>().into())
}

fn join_url(call: &mut Call) -> Outcome {
    const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    const IN_PATH: &AsciiSet = &UNRESERVED
        .remove(b'/')
        .remove(b'$')
        .remove(b'&')
        .remove(b'+')
        .remove(b',')
        .remove(b':')
        .remove(b';')
        .remove(b'=')
        .remove(b'@');
    let parts = call.map(0)?;
    let part = |name: &str| parts.get(name).as_ref().and_then(Value::as_text).unwrap_or_default().to_owned();
    let around = |before, text: String, after| if text.is_empty() { text } else { format!("{before}{text}{after}") };
    let [path, fragment] = ["path", "fragment"].map(|name| utf8_percent_encode(&part(name), IN_PATH).to_string());
    let (scheme, authority) = (around("", part("scheme"), ":"), around("", part("userinfo"), "@") + &part("host"));
    let middle = match part("opaque") {
        opaque if !opaque.is_empty() => opaque,
        _ if authority.is_empty() && (scheme.is_empty() || path.is_empty()) => path,
        _ if authority.is_empty() || path.is_empty() || path.starts_with('/') => format!("//{authority}{path}"),
        _ => format!("//{authority}/{path}"),
    };
    Ok([scheme, middle, around("?", part("query"), ""), around("#", fragment, "")].concat().into())
}
