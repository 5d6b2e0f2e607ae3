//! Reading and writing single objects. Bodies and replies are JSON.

use std::fmt::Write;

use bytes::Bytes;
use http::Method;
use serde_json::json;

use crate::{Client, Error, Resource, client::Request, resource::Target};

const JSON: &str = "application/json";

#[derive(Clone, Copy, Debug, Default)]
pub struct WriteOptions<'a> {
    pub field_manager: &'a str,
    pub dry_run: bool,
    /// Takes fields from other managers. Only `apply` has conflicts to force.
    pub force: bool,
    /// The server's default is to warn.
    pub validation: Option<FieldValidation>,
}

impl<'a> WriteOptions<'a> {
    pub const fn new(field_manager: &'a str) -> Self {
        Self { field_manager, dry_run: false, force: false, validation: None }
    }

    pub const fn forced(self) -> Self {
        Self { force: true, ..self }
    }

    pub const fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    pub const fn validation(self, validation: FieldValidation) -> Self {
        Self { validation: Some(validation), ..self }
    }

    fn add_to(self, target: Target) -> Target {
        let validation = self.validation.map(|validation| match validation {
            FieldValidation::Ignore => "Ignore",
            FieldValidation::Warn => "Warn",
            FieldValidation::Strict => "Strict",
        });
        target
            .with("fieldManager", self.field_manager)
            .with("dryRun", self.dry_run.then_some("All"))
            .with("fieldValidation", validation)
    }
}

/// What the server does with unknown and repeated fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldValidation {
    Ignore,
    Warn,
    Strict,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct DeleteOptions<'a> {
    /// Fails with a conflict if the object has another UID.
    pub uid: Option<&'a str>,
    /// Fails with a conflict if the object has changed.
    pub resource_version: Option<&'a str>,
    pub propagation: Option<Propagation>,
    pub dry_run: bool,
}

/// What becomes of a deleted object's dependents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Propagation {
    Foreground,
    Background,
    Orphan,
}

impl Client {
    /// `None` only if the server says that this object does not exist. A kind that is not served is an error.
    pub async fn get(&self, resource: &Resource, namespace: Option<&str>, name: &str) -> Result<Option<Bytes>, Error> {
        match self.exchange(resource, Request::get(resource.object(namespace, name)?)).await {
            Err(error) if error.is_missing(resource, name) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// Server-side apply.
    pub async fn apply(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        name: &str,
        object: impl Into<Bytes>,
        options: WriteOptions<'_>,
    ) -> Result<Bytes, Error> {
        let target = options.add_to(resource.object(namespace, name)?).with("force", options.force.then_some("true"));
        let body = safe_as_yaml(object.into());
        self.exchange(resource, Request::write(Method::PATCH, target, "application/apply-patch+yaml", body)).await
    }

    pub async fn create(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        object: impl Into<Bytes>,
        options: WriteOptions<'_>,
    ) -> Result<Bytes, Error> {
        let target = options.add_to(resource.parent(namespace)?);
        self.exchange(resource, Request::write(Method::POST, target, JSON, object.into())).await
    }

    /// A `resourceVersion` in the object is a precondition.
    pub async fn replace(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        name: &str,
        object: impl Into<Bytes>,
        options: WriteOptions<'_>,
    ) -> Result<Bytes, Error> {
        let target = options.add_to(resource.object(namespace, name)?);
        self.exchange(resource, Request::write(Method::PUT, target, JSON, object.into())).await
    }

    /// RFC 7386. A `resourceVersion` in the patch is a precondition.
    pub async fn merge_patch(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        name: &str,
        patch: impl Into<Bytes>,
        options: WriteOptions<'_>,
    ) -> Result<Bytes, Error> {
        let target = options.add_to(resource.object(namespace, name)?);
        self.exchange(resource, Request::write(Method::PATCH, target, "application/merge-patch+json", patch.into()))
            .await
    }

    /// As [`Self::merge_patch`], on the `status` subresource.
    pub async fn merge_patch_status(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        name: &str,
        patch: impl Into<Bytes>,
        options: WriteOptions<'_>,
    ) -> Result<Bytes, Error> {
        let target = options.add_to(resource.object(namespace, name)?.segment("status")?);
        self.exchange(resource, Request::write(Method::PATCH, target, "application/merge-patch+json", patch.into()))
            .await
    }

    /// RFC 6902. A `test` that fails is reported as invalid, not as a conflict.
    pub async fn json_patch(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        name: &str,
        patch: impl Into<Bytes>,
        options: WriteOptions<'_>,
    ) -> Result<Bytes, Error> {
        let target = options.add_to(resource.object(namespace, name)?);
        self.exchange(resource, Request::write(Method::PATCH, target, "application/json-patch+json", patch.into()))
            .await
    }

    /// Returns the object or a `Status`, as the server chooses. If it was gone already, the error
    /// [`is_missing`](Error::is_missing).
    pub async fn delete(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        name: &str,
        options: DeleteOptions<'_>,
    ) -> Result<Bytes, Error> {
        let body = json!({
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            "preconditions": {"uid": options.uid, "resourceVersion": options.resource_version},
            "propagationPolicy": options.propagation,
            "dryRun": options.dry_run.then_some(["All"]),
        });
        let target = resource.object(namespace, name)?;
        self.exchange(resource, Request::write(Method::DELETE, target, JSON, body.to_string().into())).await
    }

    async fn exchange(&self, resource: &Resource, request: Request) -> Result<Bytes, Error> {
        match self.fetch(request).await {
            Ok(response) if response.body().trim_ascii_start().starts_with(b"{") => Ok(response.into_body()),
            Ok(_) => Err(Error::unreachable("the answer is not JSON: something else stands in for the API server")),
            Err(error) if resource.group.is_empty() && resource.kind == "Secret" => Err(error.without_values()),
            Err(error) => Err(error),
        }
    }
}

/// The server reads an apply's body as YAML, which refuses or folds some characters that JSON leaves bare.
fn safe_as_yaml(json: Bytes) -> Bytes {
    let is_special =
        |c| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    let Some(text) = str::from_utf8(&json).ok().filter(|text| text.contains(is_special)) else { return json };
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_special(c) {
            write!(escaped, "\\u{:04x}", u32::from(c)).ok();
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}
