//! Builds JSON values from the parser's events, within limits on nesting and on what aliases may copy.

use std::collections::HashMap;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput, Tag};
use serde_json::{Map, Value};

use super::scalar::Scalar;
use super::{Document, Error, MAX_DEPTH};

/// Anchors and aliases may copy this many bytes of memory, and [`COPIES_PER_BYTE`] more for each byte of input.
const COPY_ALLOWANCE: usize = 32 << 20;
const COPIES_PER_BYTE: usize = 16;
/// Roughly what a value and a mapping take in memory, apart from their text.
const NODE_SIZE: usize = 64;
const MAPPING_SIZE: usize = 512;

pub(super) fn read(text: &str) -> Result<Vec<Document>, Error> {
    let options = granit_parser::options! { emit_comments: false, block_scalar_eof_without_line_feed: true };
    let mut reader = Reader {
        parser: Parser::new_from_str_with_options(text, options),
        line: 1,
        anchors: HashMap::new(),
        copy_budget: COPY_ALLOWANCE + COPIES_PER_BYTE * text.len(),
    };
    let mut documents = Vec::new();
    while let Some(event) = reader.next_event()? {
        if event.is_node() {
            let line = reader.line;
            let node = reader.node(event, 0)?;
            let value = reader.value(node.content)?;
            if !value.is_null() {
                documents.push(Document { line, value });
            }
            reader.anchors.clear();
        }
    }
    Ok(documents)
}

#[derive(Clone)]
struct Node {
    content: Content,
    size: usize,
    depth: usize,
}

#[derive(Clone)]
enum Content {
    Scalar(Scalar),
    /// `<<`, which is text anywhere but in a key.
    Merge,
    Collection(Value),
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// Of the latest event.
    line: usize,
    anchors: HashMap<usize, Node>,
    copy_budget: usize,
}

impl<'a> Reader<'a> {
    fn next_event(&mut self) -> Result<Option<Event<'a>>, Error> {
        let Some((event, span)) = self.parser.next().transpose().map_err(syntax_error)? else { return Ok(None) };
        self.line = span.start.line();
        Ok(Some(event))
    }

    /// The next node of a collection, or `None` at its end.
    fn child(&mut self, level: usize) -> Result<Option<Node>, Error> {
        self.next_event()?.filter(Event::is_node).map(|event| self.node(event, level + 1)).transpose()
    }

    /// Reads the node that starts with `event`, inside `level` collections.
    fn node(&mut self, event: Event<'a>, level: usize) -> Result<Node, Error> {
        let anchor = event.anchor_id();
        let node = match event {
            Event::Scalar { value, style, tag, .. } => {
                let content = scalar(&value, style, tag.as_deref()).map_err(|cause| self.error(cause))?;
                Node { content, size: NODE_SIZE + value.len(), depth: 0 }
            }
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, level)?,
            _ if level == MAX_DEPTH => return Err(Error::too_deep(self.line)),
            Event::SequenceStart { .. } => self.sequence(level)?,
            _ => self.mapping(level)?,
        };
        if let Some(anchor) = anchor {
            self.spend(node.size)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, level: usize) -> Result<Node, Error> {
        let Some(&Node { size, depth, .. }) = self.anchors.get(&anchor) else {
            return Err(self.error("an alias refers to a value that contains it"));
        };
        if level + depth > MAX_DEPTH {
            return Err(Error::too_deep(self.line));
        }
        self.spend(size)?;
        Ok(self.anchors[&anchor].clone())
    }

    fn sequence(&mut self, level: usize) -> Result<Node, Error> {
        let (mut items, mut size, mut depth) = (Vec::new(), NODE_SIZE, 0);
        while let Some(item) = self.child(level)? {
            size += item.size;
            depth = depth.max(item.depth);
            items.push(self.value(item.content)?);
        }
        Ok(Node { content: Content::Collection(items.into()), size, depth: depth + 1 })
    }

    fn mapping(&mut self, level: usize) -> Result<Node, Error> {
        let (mut fields, mut size, mut depth) = (Map::new(), MAPPING_SIZE, 0);
        while let Some(key) = self.child(level)? {
            let line = self.line;
            let name = match key.content {
                Content::Scalar(name) => Some(name.into_key().map_err(|cause| self.error(cause))?),
                Content::Merge => None,
                Content::Collection(_) => {
                    return Err(self.error("a key is a mapping or a list; is this a template that was not rendered?"));
                }
            };
            let Some(child) = self.child(level)? else { break };
            size += key.size + child.size;
            depth = depth.max(child.depth);
            let value = self.value(child.content)?;
            match name {
                Some(name) => drop(fields.insert(name, value)),
                None => merge(&mut fields, value).map_err(|cause| Error::new(line, cause))?,
            }
        }
        Ok(Node { content: Content::Collection(fields.into()), size, depth: depth + 1 })
    }

    fn value(&self, content: Content) -> Result<Value, Error> {
        match content {
            Content::Scalar(scalar) => scalar.into_value().map_err(|cause| self.error(cause)),
            Content::Merge => Ok("<<".into()),
            Content::Collection(value) => Ok(value),
        }
    }

    fn spend(&mut self, size: usize) -> Result<(), Error> {
        let left = self.copy_budget.checked_sub(size);
        self.copy_budget = left.ok_or_else(|| self.error("aliases expand to more than the limit"))?;
        Ok(())
    }

    fn error(&self, cause: impl Into<String>) -> Error {
        Error::new(self.line, cause)
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Content, String> {
    let name = tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:").unwrap_or_default());
    Ok(match name.as_deref() {
        None if !style.is_plain() => Content::Scalar(Scalar::Text(text.to_owned())),
        None | Some("merge") if text == "<<" => Content::Merge,
        None => Content::Scalar(Scalar::plain(text)),
        Some(name) => Content::Scalar(Scalar::tagged(name, text)?),
    })
}

/// Unlike the YAML specification, kubectl lets merged fields replace those written before the `<<`.
/// Within a list, the first mapping wins.
fn merge(fields: &mut Map<String, Value>, merged: Value) -> Result<(), &'static str> {
    let mappings = match merged {
        Value::Array(mappings) => mappings,
        mapping => vec![mapping],
    };
    for mapping in mappings.into_iter().rev() {
        let Value::Object(mapping) = mapping else { return Err("`<<` needs a mapping or a list of mappings") };
        fields.extend(mapping);
    }
    Ok(())
}

fn syntax_error(error: ScanError) -> Error {
    let line = error.marker().line();
    match error.kind() {
        ErrorKind::RecursionLimitExceeded => Error::too_deep(line),
        // The parser would quote it, and it may be the start of a password.
        ErrorKind::UnexpectedCharacter { .. } => Error::new(line, "a character that cannot start a value; quote it"),
        kind => Error::new(line, kind.to_string()),
    }
}
