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
    // Which `$id`s count depends on the draft and on the place, so only those that surely do are relied on.
    let draft = schema["$schema"].as_str().unwrap_or("https://json-schema.org/");
    let is_known = ["http://json-schema.org/", "https://json-schema.org/"].iter().any(|site| draft.starts_with(site));
    let is_modern = is_known && !draft.contains("draft-0");
    let counts = |value: &Value| is_modern || is_known && !draft.contains("draft-04") && value["$ref"].is_null();
    let base = resolve(&base, &schema["$id"]).filter(|_| counts(&schema)).unwrap_or(base);
    let holders = ["definitions"].into_iter().chain(is_modern.then_some("$defs"));
    let bundled = holders.flat_map(|name| children(&schema[name])).filter(|value| counts(value));
    let mut defined: HashSet<_> = bundled.filter_map(|value| resolve(&base, &value["$id"])).collect();
    defined.insert(base.clone());

    let mut pending = vec![(&schema, base)];
    while let Some((value, base)) = pending.pop() {
        let mut ids = ["$id", "id"].into_iter().filter_map(|name| resolve(&base, &value[name]));
        let base = ids.find(|id| id.scheme() == "file" && !std::ptr::eq(value, &schema)).unwrap_or(base);
        let references = ["$ref", "$schema", "$dynamicRef", "$recursiveRef"].map(|name| &value[name]);
        let outward = references.into_iter().filter(|it| !it.as_str().is_some_and(|target| target.starts_with('#')));
        if outward.filter_map(|it| resolve(&base, it)).any(|url| url.scheme() == "file" && !defined.contains(&url)) {
            return true;
        }
        pending.extend(children(value).map(|child| (child, base.clone())));
    }
    false
}

fn resolve(base: &Url, reference: &Value) -> Option<Url> {
    let mut url = base.join(reference.as_str()?).ok()?;
    url.set_fragment(None);
    Some(url)
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|fields| fields.values()))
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
            (json!({"items": {"$ref": "a.json"}, "$defs": {"a": {"$id": "./a.json"}}}), false),
            (
                json!({"$schema": "http://json-schema.org/draft-04/schema", "$id": "https://a.example", "not": {"$ref": "/a"}}),
                true,
            ),
            (json!({"allOf": [{"$ref": "FILE:///a.json"}]}), true),
            (json!({"items": {"$ref": "../a.json"}}), true),
            (json!({"$schema": "file:///a.json"}), true),
            (json!({"default": {"$id": "file:///a.json"}, "items": {"$ref": "/a.json"}}), true),
        ] {
            assert_eq!(refers_to_disk(schema.to_string().as_bytes()), expected, "{schema}");
        }
    }
}
