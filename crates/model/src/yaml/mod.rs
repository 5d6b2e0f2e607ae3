//! YAML and JSON, read as kubectl reads them.
//!
//! That is YAML 1.1: `yes` is true, `0644` is 420, `<<` merges, and the last of two equal keys wins.

mod respell;
mod scalar;
#[cfg(test)]
mod tests;
mod tree;

use serde::de::DeserializeOwned;
use serde_json::Value;

/// The largest input, in bytes.
pub const MAX_SIZE: usize = 64 << 20;
/// The deepest nesting. It leaves room for a list around an object within the 128 levels that serde_json reads.
const MAX_DEPTH: usize = 120;

/// One document that is not empty.
#[derive(Clone, PartialEq)]
pub struct Document {
    /// Where its content starts, from 1.
    pub line: usize,
    pub value: Value,
}

/// Documents can be Secrets.
impl std::fmt::Debug for Document {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Document").field("line", &self.line).finish_non_exhaustive()
    }
}

/// Why the input was refused. It never quotes a value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct Error {
    /// From 1.
    pub line: usize,
    pub cause: String,
}

impl Error {
    fn new(line: usize, cause: impl Into<String>) -> Self {
        Self { line, cause: cause.into() }
    }

    fn too_deep(line: usize) -> Self {
        Self::new(line, format!("nested more than {MAX_DEPTH} levels deep"))
    }
}

/// Reads a file of YAML documents or JSON objects, in UTF-8 or, with a byte-order mark, UTF-16.
/// Empty and null documents are left out.
pub fn documents(bytes: &[u8]) -> Result<Vec<Document>, Error> {
    check_size(bytes)?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    // NUL is no more legal than a broken character, and is what UTF-16 looks like with no mark.
    if let Some(at) = text.find('\0').or_else(|| text.find(char::REPLACEMENT_CHARACTER).filter(|_| malformed)) {
        let line = 1 + line_breaks(&text[..at]);
        return Err(Error::new(line, "the text is neither UTF-8 nor UTF-16 with a byte-order mark"));
    }
    // Files that were joined keep their marks.
    let mut text = text.replace("\n\u{feff}", "\n");
    // kubectl ends the last line, which shows in a block scalar.
    if !text.ends_with('\n') {
        text.push('\n');
    }
    read(&text)
}

/// Reads one document, such as the value of a setting. Empty text is null: ask for an `Option` to allow it.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    check_size(text.as_bytes())?;
    let mut documents = read(text)?.into_iter();
    let Document { line, value } = documents.next().unwrap_or(Document { line: 1, value: Value::Null });
    if let Some(second) = documents.next() {
        return Err(Error::new(second.line, "expected one document, found a second"));
    }
    serde_path_to_error::deserialize(value).map_err(|error| {
        let cause = without_values(&error.inner().to_string());
        let at_root = error.path().iter().next().is_none();
        Error::new(line, if at_root { cause } else { format!("{}: {cause}", error.path()) })
    })
}

fn check_size(input: &[u8]) -> Result<(), Error> {
    if input.len() > MAX_SIZE {
        return Err(Error::new(1, format!("larger than the limit of {} MiB", MAX_SIZE >> 20)));
    }
    Ok(())
}

fn read(text: &str) -> Result<Vec<Document>, Error> {
    // JSON is not quite YAML: it has surrogate pairs and keys of any length, and objects need no `---` between them.
    if text.trim_start().starts_with('{')
        && let Some(documents) = json_stream(text)
    {
        return documents;
    }
    tree::read(text).or_else(|error| tree::read(&respell::respell(text).ok_or(error)?))
}

/// `None` if the text is not JSON.
fn json_stream(text: &str) -> Option<Result<Vec<Document>, Error>> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let mut documents = Vec::new();
    let (mut line, mut counted) = (1, 0);
    loop {
        let start = text.len() - text[stream.byte_offset()..].trim_start().len();
        line += line_breaks(&text[counted..start]);
        counted = start;
        let Some(value) = stream.next() else { return Some(Ok(documents)) };
        let mut value = value.ok()?;
        if settle_numbers(&mut value) > MAX_DEPTH {
            return Some(Err(Error::too_deep(line)));
        }
        if !value.is_null() {
            documents.push(Document { line, value });
        }
    }
}

/// Makes `1.0` the integer that the API server will see. Returns the value's depth.
fn settle_numbers(value: &mut Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter_mut().map(settle_numbers).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values_mut().map(settle_numbers).max().unwrap_or(0),
        Value::Number(number) if !number.is_i64() => {
            if let Some(settled) = number.as_f64().and_then(scalar::json_number) {
                *number = settled;
            }
            0
        }
        _ => 0,
    }
}

fn line_breaks(text: &str) -> usize {
    text.bytes().filter(|&byte| byte == b'\n').count()
}

/// serde quotes what it found. Keeps only the parts of its messages that come from the type or name a field.
fn without_values(message: &str) -> String {
    let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|prefix| message.starts_with(prefix));
    if starts_with_any(&["missing field", "unknown field", "duplicate field"]) {
        return message.to_owned();
    }
    match message.rsplit_once(", expected ") {
        Some((_, expected))
            if starts_with_any(&["invalid type", "invalid value", "invalid length", "unknown variant"]) =>
        {
            format!("expected {expected}")
        }
        _ => "not a valid value".to_owned(),
    }
}
