//! Helm follows the references of a chart's `values.schema.json`, also to files of the machine that it runs on.

use std::collections::HashSet;

use serde_json::Value;
use url::Url;

/// Whether the text is a schema that would make Helm open a file.
pub(super) fn refers_to_disk(content: &[u8]) -> bool {
    let content = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content);
    let may_be_one = content.trim_ascii_start().starts_with(b"{");
    // Helm takes the first value, whatever follows it.
    let schema = may_be_one.then(|| {
        let text = String::from_utf8_lossy(content);
        serde_json::Deserializer::from_str(&text).into_iter::<Value>().next()
    });
    let (Some(Some(schema)), Ok(base)) = (schema, Url::parse("file:///values.schema.json")) else { return false };
    // One that cannot be read here, as for its depth, could hide anything.
    let Ok(schema) = schema else { return true };
    let (mut defined, mut wanted) = (HashSet::from([base.clone()]), Vec::new());
    let mut pending = vec![(&schema, base)];
    while let Some((value, mut base)) = pending.pop() {
        let resolve = |base: &Url, name: &str| {
            let mut url = base.join(value[name].as_str()?).ok()?;
            url.set_fragment(None);
            Some(url)
        };
        if let Some(id) = resolve(&base, "$id") {
            // Which `$id`s count depends on the draft and on the place, so only the root's is relied on.
            if std::ptr::eq(value, &schema) && value["$ref"].is_null() {
                base = id.clone();
                defined.insert(id);
            } else if id.scheme() == "file" {
                base = id;
            }
        }
        let outward = |name: &&str| !value[name].as_str().is_some_and(|target| target.starts_with('#'));
        let names = ["$ref", "$schema", "$dynamicRef", "$recursiveRef"];
        wanted.extend(names.into_iter().filter(outward).filter_map(|name| resolve(&base, name)));
        let children =
            value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|it| it.values()));
        pending.extend(children.map(|child| (child, base.clone())));
    }
    wanted.iter().any(|url| url.scheme() == "file" && !defined.contains(url))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_references_that_end_on_the_disk_count() {
        for (schema, expected) in [
            (json!({"properties": {"a": {"$id": "#/a", "$ref": "#/definitions/a"}}}), false),
            (json!({"$schema": "https://json-schema.org/schema#", "items": {"$ref": "values.schema.json#/a"}}), false),
            (json!({"$id": "https://charts.example/a.json", "items": {"$ref": "b.json"}}), false),
            (json!({"allOf": [{"$ref": "FILE:///a.json"}]}), true),
            (json!({"items": {"$ref": "../a.json"}}), true),
            (json!({"$schema": "file:///a.json"}), true),
            (json!({"default": {"$id": "file:///a.json"}, "items": {"$ref": "/a.json"}}), true),
        ] {
            assert_eq!(refers_to_disk(schema.to_string().as_bytes()), expected, "{schema}");
        }
    }
}
