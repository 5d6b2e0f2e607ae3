//! A set's writes, each behind its fence.

use std::sync::Arc;

use argosy_kubernetes::control::{application_resource, set_resource};
use argosy_kubernetes::{DeleteOptions, Error, ErrorKind, Propagation, WriteOptions};
use argosy_model::application::AppKey;
use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{StreamExt, stream};
use serde_json::Value;

use super::child::Child;
use super::family::Family;
use crate::membership::Fenced;
use crate::pen::Pen;
use crate::shard::Shard;

const WRITE: WriteOptions = WriteOptions::new("argosy-applicationset");
const WRITES_AT_ONCE: usize = 8;

#[derive(Debug)]
pub(super) enum Setback {
    /// A race was lost, or the control cluster is away. It is no fault of the set's.
    Passing,
    Refused(String),
}

impl From<Fenced> for Setback {
    fn from(_: Fenced) -> Self {
        Self::Passing
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::Unreachable | ErrorKind::Conflict => Self::Passing,
            _ => Self::Refused(error.to_string()),
        }
    }
}

pub(super) struct Writer<'a> {
    pub(super) shard: &'a Shard,
    pub(super) pen: &'a Arc<Pen>,
    pub(super) family: Family<'a>,
    pub(super) set: &'a AppKey,
}

/// The outcomes are in the order of `writes`.
pub(super) async fn several<T>(writes: Vec<BoxFuture<'_, T>>) -> Vec<T> {
    stream::iter(writes).buffered(WRITES_AT_ONCE).collect().await
}

impl Writer<'_> {
    /// The Application as it now is, and whether this call has made it.
    pub(super) async fn create(&self, name: &str, object: &Value) -> Result<(Child, bool), Setback> {
        let (control, resource, namespace) = (&self.shard.control, application_resource(), Some(&*self.set.namespace));
        match self.pen.write(control.create(&resource, namespace, object.to_string(), WRITE)).await? {
            Ok(reply) => {
                tracing::info!(application = name, "created an Application");
                Ok((self.learn(&reply)?, true))
            }
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                Ok((self.learn(&control.get(&resource, namespace, name).await?.ok_or(Setback::Passing)?)?, false))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Fails unless the Application is still what the patch was made for.
    pub(super) async fn patch(&self, name: &str, child: &Child, mut patch: Value) -> Result<Child, Setback> {
        patch["metadata"]["resourceVersion"] = child.version.as_str().into();
        let (resource, namespace) = (application_resource(), Some(&*self.set.namespace));
        match self
            .pen
            .write(self.shard.control.merge_patch(&resource, namespace, name, patch.to_string(), WRITE))
            .await?
        {
            Ok(reply) => self.learn(&reply),
            Err(error) => Err(self.reread(name, child, error).await),
        }
    }

    /// The version proves that it is still this set's.
    pub(super) async fn delete(&self, name: &str, child: &Child) -> Result<(), Setback> {
        let options = DeleteOptions {
            uid: Some(&child.uid),
            resource_version: Some(&child.version),
            propagation: Some(Propagation::Background),
            dry_run: false,
        };
        match self
            .pen
            .write(self.shard.control.delete(&application_resource(), Some(&self.set.namespace), name, options))
            .await?
        {
            Ok(_) => {
                tracing::info!(application = name, "deleted an Application");
                self.family.note_deleting(name, &child.uid);
                Ok(())
            }
            Err(error) => Err(self.reread(name, child, error).await),
        }
    }

    pub(super) async fn read_set(&self) -> Result<Bytes, Setback> {
        let (resource, AppKey { namespace, name }) = (set_resource(), self.set);
        self.shard.control.get(&resource, Some(namespace.as_str()), name).await?.ok_or(Setback::Passing)
    }

    /// `metadata` should hold a precondition.
    pub(super) async fn patch_set(&self, patch: &Value) -> Result<Bytes, Setback> {
        let (resource, AppKey { namespace, name }) = (set_resource(), self.set);
        Ok(self
            .pen
            .write(self.shard.control.merge_patch(&resource, Some(namespace), name, patch.to_string(), WRITE))
            .await??)
    }

    pub(super) async fn patch_status(&self, patch: &Value) -> Result<Bytes, Setback> {
        let (resource, AppKey { namespace, name }) = (set_resource(), self.set);
        Ok(self
            .pen
            .write(self.shard.control.merge_patch_status(&resource, Some(namespace), name, patch.to_string(), WRITE))
            .await??)
    }

    fn learn(&self, reply: &[u8]) -> Result<Child, Setback> {
        self.family.learn(reply);
        Child::parse(reply).ok_or(Setback::Passing)
    }

    async fn reread(&self, name: &str, child: &Child, error: Error) -> Setback {
        if !matches!(error.kind(), ErrorKind::Conflict | ErrorKind::NotFound) {
            return error.into();
        }
        match self.shard.control.get(&application_resource(), Some(&self.set.namespace), name).await {
            Ok(Some(latest)) => self.family.learn(&latest),
            Ok(None) => self.family.note_absent(name, &child.uid),
            Err(error) => return error.into(),
        }
        Setback::Passing
    }
}
