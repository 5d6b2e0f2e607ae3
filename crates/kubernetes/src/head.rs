//! Reads the first fields of a JSON object, and does not scan the rest.

use std::fmt;

use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{DeserializeSeed, Deserializer, MapAccess, Visitor};

/// Stops after the last of the `wanted` fields, wherever that is. The API server puts `status`, the bulk, at the end.
pub(crate) fn parse_head<'a, T: Deserialize<'a>>(json: &'a [u8], wanted: &[&str]) -> serde_json::Result<T> {
    let mut head = None;
    let outcome = serde_json::Deserializer::from_slice(json).deserialize_map(Head { wanted, head: &mut head });
    // Once the head is read, the only complaint can be that the object goes on.
    head.ok_or_else(|| outcome.expect_err("a map that was read has a head"))
}

struct Head<'h, T> {
    wanted: &'h [&'h str],
    head: &'h mut Option<T>,
}

impl<'a, T: Deserialize<'a>> Visitor<'a> for Head<'_, T> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, fields: M) -> Result<(), M::Error> {
        let fields = UntilFound { fields, wanted: self.wanted, found: 0 };
        *self.head = Some(T::deserialize(MapAccessDeserializer::new(fields))?);
        Ok(())
    }
}

struct UntilFound<'h, M> {
    fields: M,
    wanted: &'h [&'h str],
    found: usize,
}

impl<'a, M: MapAccess<'a>> MapAccess<'a> for UntilFound<'_, M> {
    type Error = M::Error;

    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Result<Option<K::Value>, M::Error> {
        if self.found == self.wanted.len() {
            return Ok(None);
        }
        let Some(name) = self.fields.next_key::<String>()? else { return Ok(None) };
        self.found += usize::from(self.wanted.contains(&name.as_str()));
        seed.deserialize(StrDeserializer::new(&name)).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value, M::Error> {
        self.fields.next_value_seed(seed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Deserialize, PartialEq)]
    struct Two {
        a: u8,
        b: Option<u8>,
    }

    #[test]
    fn the_wanted_fields_are_found_in_any_order_and_what_follows_is_not_read() {
        for (json, expected) in [
            (r#"{"a":1,"b":2}"#, Some((1, Some(2)))),
            (r#"{"x":{"a":9},"b":2,"y\n":[],"a":1,"z": not read"#, Some((1, Some(2)))),
            (r#"{"a":1,"z":3}"#, Some((1, None))),
            (r#"{"a":1,"z": broken, "b":2}"#, None),
            (r#"{"a":1"#, None),
            (r#"{"a":"text","b":2}"#, None),
            (r#"{"b":2}"#, None),
            ("[1,2]", None),
        ] {
            let head = parse_head::<Two>(json.as_bytes(), &["a", "b"]).ok();
            assert_eq!(head, expected.map(|(a, b)| Two { a, b }), "{json}");
        }
    }
}
