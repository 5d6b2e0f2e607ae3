//! Lists, page by page.

use bytes::Bytes;
use futures::{StreamExt, stream, stream::BoxStream};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

use crate::{Client, Error, Resource, Selector, client::Request};

const PAGE_SIZE: &str = "500";
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

#[derive(Clone, Debug)]
pub struct Page {
    /// Each has its `apiVersion` and `kind`, as in a watch, and memory of its own.
    pub items: Vec<Bytes>,
    /// Where a watch goes on from. All pages of a list have the same.
    pub resource_version: String,
}

#[derive(Deserialize)]
struct List<'a> {
    metadata: ListMetadata,
    /// May be null, but must be there: a reply without it is not an empty list.
    #[serde(borrow, deserialize_with = "Option::deserialize")]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListMetadata {
    resource_version: String,
    r#continue: String,
}

impl Client {
    /// Yields at least one page, and ends after the last or after an error. Only a list with no error is complete.
    pub fn list(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        selector: impl Into<Selector>,
    ) -> BoxStream<'static, Result<Page, Error>> {
        self.pages(resource, namespace, &selector.into(), "application/json")
    }

    /// As [`list`](Self::list), with items of the kind `PartialObjectMetadata` where the server can make them.
    pub fn list_metadata(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        selector: impl Into<Selector>,
    ) -> BoxStream<'static, Result<Page, Error>> {
        self.pages(resource, namespace, &selector.into(), METADATA_ONLY)
    }

    fn pages(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        selector: &Selector,
        accept: &'static str,
    ) -> BoxStream<'static, Result<Page, Error>> {
        let target = resource.collection(namespace).map(|target| target.selecting(selector).with("limit", PAGE_SIZE));
        let (client, type_fields) = (self.clone(), type_fields(resource));
        stream::try_unfold(Some(String::new()), move |position| {
            let (client, target, type_fields) = (client.clone(), target.clone(), type_fields.clone());
            async move {
                let Some(position) = position else { return Ok(None) };
                let request = Request::get(target?.with("continue", position.as_str())).accepting(accept);
                parse_page(client.fetch(request).await?.body(), &type_fields).map(Some)
            }
        })
        .boxed()
    }
}

/// The start of an object: `{"kind":"Pod","apiVersion":"v1",`.
fn type_fields(resource: &Resource) -> String {
    let [kind, api_version] = [resource.kind.clone(), resource.api_version()].map(serde_json::Value::from);
    format!(r#"{{"kind":{kind},"apiVersion":{api_version},"#)
}

/// The page, and the position of the next.
fn parse_page(body: &[u8], type_fields: &str) -> Result<(Page, Option<String>), Error> {
    let malformed = |error| Error::malformed("a list", &error);
    let List { metadata, items } = serde_json::from_slice(body).map_err(malformed)?;
    let items = items.into_iter().flatten().map(|item| typed(item.get(), type_fields));
    let page = Page {
        items: items.collect::<Result<_, _>>().map_err(malformed)?,
        resource_version: metadata.resource_version,
    };
    Ok((page, Some(metadata.r#continue).filter(|position| !position.is_empty())))
}

/// The server leaves `kind` and `apiVersion` out of the items of built-in kinds.
fn typed(item: &str, type_fields: &str) -> serde_json::Result<Bytes> {
    #[derive(Deserialize)]
    struct Head {
        kind: Option<IgnoredAny>,
        metadata: Option<IgnoredAny>,
    }
    Ok(match (serde_json::from_str(item)?, item.strip_prefix('{')) {
        (Head { kind: None, metadata: Some(_) }, Some(fields)) => [type_fields, fields].concat().into(),
        _ => Bytes::copy_from_slice(item.as_bytes()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_get_their_type() {
        let start = type_fields(&Resource::new("apps", "v1", "Deployment", "deployments", true));
        let body = br#"{"metadata":{"resourceVersion":"7","continue":"x"},"items":[{"metadata":{}},{"kind":"A"}]}"#;
        let (page, next) = parse_page(body, &start).unwrap();
        assert_eq!(page.items, [r#"{"kind":"Deployment","apiVersion":"apps/v1","metadata":{}}"#, r#"{"kind":"A"}"#]);
        assert_eq!((page.resource_version.as_str(), next.as_deref()), ("7", Some("x")));
    }

    #[test]
    fn what_is_no_list_is_not_an_empty_list() {
        assert!(parse_page(br#"{"metadata":{},"items":null}"#, "").unwrap().0.items.is_empty());
        for body in ["{}", "<html>", r#"{"metadata":{}}"#, r#"{"metadata":{},"items":[{"#] {
            assert!(parse_page(body.as_bytes(), "").is_err(), "{body}");
        }
    }
}
