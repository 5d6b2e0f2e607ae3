//! Splits a watch's bytes into events, decoding no more than their type and version.

use bytes::{Buf, Bytes, BytesMut};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::WatchEvent;
use crate::{Error, ErrorKind, head::parse_head};

/// Far above what etcd stores.
const EVENT_LIMIT: usize = 64 << 20;

#[derive(Debug, PartialEq)]
pub(super) struct Decoded {
    /// `None` for a bookmark.
    pub(super) event: Option<WatchEvent>,
    pub(super) resource_version: String,
}

#[derive(Default)]
pub(super) struct Decoder {
    unread: Bytes,
    /// The start of a line that spans chunks. It is given up with the line, so an idle watch holds no buffer.
    partial: BytesMut,
}

impl Decoder {
    /// To be called once [`next`](Self::next) has returned `None`.
    pub(super) fn feed(&mut self, chunk: Bytes) {
        self.unread = chunk;
    }

    pub(super) fn is_mid_event(&self) -> bool {
        !self.partial.is_empty()
    }

    pub(super) fn next(&mut self) -> Result<Option<Decoded>, Error> {
        while let Some(end) = memchr::memchr(b'\n', &self.unread) {
            let mut line = self.unread.split_to(end);
            self.unread.advance(1);
            if self.is_mid_event() {
                self.partial.extend_from_slice(&line);
                line = std::mem::take(&mut self.partial).freeze();
            }
            if !line.trim_ascii().is_empty() {
                return decode(&line).map(Some);
            }
        }
        self.partial.extend_from_slice(&std::mem::take(&mut self.unread));
        if self.partial.len() > EVENT_LIMIT {
            return Err(Error::new(ErrorKind::Internal, "the server sent an event of over 64 MiB"));
        }
        Ok(None)
    }
}

#[derive(Deserialize)]
struct Line<'a> {
    r#type: Type,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Type {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

#[derive(Deserialize)]
struct Object {
    metadata: Metadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    resource_version: String,
}

fn decode(line: &[u8]) -> Result<Decoded, Error> {
    let malformed = |error| Error::malformed("an event", &error);
    let line: Line = serde_json::from_slice(line).map_err(malformed)?;
    let object = line.object.get();
    // A copy, so that a kept object does not keep the connection's buffer.
    let bytes = || Bytes::copy_from_slice(object.as_bytes());
    let event = match line.r#type {
        Type::Added | Type::Modified => Some(WatchEvent::Applied(bytes())),
        Type::Deleted => Some(WatchEvent::Deleted(bytes())),
        Type::Bookmark => None,
        Type::Error => return Err(Error::from_event(object)),
    };
    let Object { metadata } = parse_head(object.as_bytes(), &["metadata"]).map_err(malformed)?;
    Ok(Decoded { event, resource_version: metadata.resource_version })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunk_boundaries_do_not_matter() {
        let object = |version| format!(r#"{{"metadata":{{"resourceVersion":"{version}"}},"data":"é\n"}}"#);
        let line = |kind, version| format!("{{\"type\":\"{kind}\",\"object\":{}}}\n", object(version));
        let text = [line("ADDED", 1), "\n".into(), line("BOOKMARK", 2), line("DELETED", 3)].concat();
        let expected = [
            Decoded { event: Some(WatchEvent::Applied(object(1).into())), resource_version: "1".into() },
            Decoded { event: None, resource_version: "2".into() },
            Decoded { event: Some(WatchEvent::Deleted(object(3).into())), resource_version: "3".into() },
        ];
        for size in 1..=text.len() {
            let (mut decoder, mut seen) = (Decoder::default(), Vec::new());
            for chunk in text.as_bytes().chunks(size) {
                decoder.feed(Bytes::copy_from_slice(chunk));
                seen.extend(std::iter::from_fn(|| decoder.next().unwrap()));
            }
            assert_eq!(seen, expected, "chunks of {size}");
            assert!(!decoder.is_mid_event());
        }
    }

    #[test]
    fn an_error_event_has_its_kind() {
        let line = br#"{"type":"ERROR","object":{"kind":"Status","code":410,"message":"too old"}}"#;
        assert_eq!(decode(line).unwrap_err().kind(), ErrorKind::Gone);
    }
}
