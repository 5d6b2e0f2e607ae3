//! Takes out of a manifest what client-side apply would have dropped and server-side apply refuses.

use serde_json::Value;

use crate::fields::items;
use crate::json::{self, Path, Step, fields};

/// Removes the nulls among the fields that the server objected to. Others may mean something, as in Helm values.
pub fn drop_refused_nulls<'a>(body: &mut Value, refused: impl IntoIterator<Item = &'a str>) -> bool {
    let is_null = |path: &Path| json::get(body, path).is_some_and(Value::is_null);
    let paths: Vec<_> = refused.into_iter().filter_map(|field| locate(body, field)).filter(is_null).collect();
    remove(body, paths)
}

/// Removes the fields that the server does not know.
pub fn drop_unknown_fields<'a>(body: &mut Value, unknown: impl IntoIterator<Item = &'a str>) -> bool {
    let paths: Vec<_> = unknown.into_iter().filter_map(|field| locate(body, field)).collect();
    remove(body, paths)
}

fn remove(body: &mut Value, paths: Vec<Path>) -> bool {
    let any = paths.iter().any(|path| !path.is_empty());
    json::remove_all(body, paths);
    any
}

/// Follows a path as the server prints it: `spec.ports[0].x` or `.spec.containers[name="a"].x`.
/// Names may hold dots, so only the object can tell where one ends.
fn locate(value: &Value, path: &str) -> Option<Path> {
    if path.is_empty() {
        return Some(Vec::new());
    }
    let descend = |step: Step, child: &Value, rest: &str| Some([vec![step], locate(child, rest)?].concat());
    if let Some((selector, rest)) = path.strip_prefix('[').and_then(|path| path.split_once(']')) {
        let selects = |item: &Value| {
            let mut keys = selector.split(',').filter_map(|key| key.split_once('='));
            keys.all(|(name, expected)| {
                item.get(name).is_none_or(|own| serde_json::from_str(expected).ok().as_ref() == Some(own))
            })
        };
        let index = selector.parse().ok().or_else(|| items(value).iter().position(selects))?;
        return descend(Step::Index(index), value.get(index)?, rest);
    }
    let path = path.strip_prefix('.').unwrap_or(path);
    fields(value).find_map(|(name, child)| {
        let rest = path.strip_prefix(name.as_str()).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))?;
        descend(Step::Field(name.clone()), child, rest)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_refused_nulls_go() {
        let mut body = json!({"spec": {"a": null, "b": 1, "values": {"c": null}, "list": [{"d.e": null}]}});
        assert!(drop_refused_nulls(&mut body, ["spec.a", "spec.b", "spec.list[0].d.e", "spec.absent"]));
        assert_eq!(body, json!({"spec": {"b": 1, "values": {"c": null}, "list": [{}]}}));
        assert!(!drop_refused_nulls(&mut body, ["spec.b", ""]));
    }

    #[test]
    fn unknown_fields_are_found_by_list_keys() {
        let mut body = json!({"ports": [{"port": 1, "x": 1}, {"port": 2, "x": 2}]});
        assert!(drop_unknown_fields(&mut body, [r#".ports[port=2,protocol="TCP"].x"#]));
        assert_eq!(body, json!({"ports": [{"port": 1, "x": 1}, {"port": 2}]}));
    }
}
