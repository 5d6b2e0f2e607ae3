//! Plain HTTP to a process's port.

use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper_util::{client::legacy::Client, rt::TokioExecutor};

use crate::{Port, background::block_on};

impl Port {
    /// The request's URI is a path.
    pub fn send(&self, request: Request<String>, timeout: Duration) -> anyhow::Result<Response<String>> {
        let url = format!("http://{self}{}", request.uri());
        let mut request = request.map(Full::<Bytes>::from);
        *request.uri_mut() = url.parse()?;
        let exchange = async {
            let (head, body) = Client::builder(TokioExecutor::new()).build_http().request(request).await?.into_parts();
            Ok(Response::from_parts(head, String::from_utf8(body.collect().await?.to_bytes().into())?))
        };
        let answer: anyhow::Result<_> = block_on(async move { tokio::time::timeout(timeout, exchange).await? });
        answer.with_context(|| format!("no answer from {url}"))
    }
}
