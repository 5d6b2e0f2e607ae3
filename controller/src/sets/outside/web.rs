//! HTTP for plugins and SCM providers.

use std::collections::HashMap;
use std::error::Error;

use argosy_generators::{Request, Trust};
use bytes::{Bytes, BytesMut};
use parking_lot::Mutex;
use reqwest::{Certificate, Client, redirect};

const REPLY_BYTES: usize = 32 << 20;
const MOST_CLIENTS: usize = 16;
const MOST_REDIRECTS: usize = 10;

#[derive(Default)]
pub(in crate::sets) struct Web {
    clients: Mutex<HashMap<Trust, Client>>,
}

impl Web {
    pub(in crate::sets) async fn send(&self, request: Request) -> Result<http::Response<Bytes>, String> {
        let Request { method, url, headers, body, timeout, trust } = request;
        let request = self.client(trust).await?.request(method, url).headers(headers).body(body).timeout(timeout);
        let mut response = request.send().await.map_err(cause)?;
        let mut body = BytesMut::new();
        while let Some(chunk) = response.chunk().await.map_err(cause)? {
            body.extend_from_slice(&chunk);
            if body.len() > REPLY_BYTES {
                return Err(format!("the reply is larger than {} MiB", REPLY_BYTES >> 20));
            }
        }
        Ok(http::Response::from(response).map(|_| body.freeze()))
    }

    async fn client(&self, mut trust: Trust) -> Result<Client, String> {
        if !trust.file.is_empty() {
            let pem =
                tokio::fs::read_to_string(&trust.file).await.map_err(|error| format!("{}: {error}", trust.file))?;
            trust.authorities.extend(["\n", &pem]);
        }
        if let Some(client) = self.clients.lock().get(&trust) {
            return Ok(client.clone());
        }
        let client = build(&trust).map_err(|error| format!("cannot set up TLS: {}", cause(error)))?;
        let mut clients = self.clients.lock();
        if clients.len() == MOST_CLIENTS {
            clients.clear();
        }
        Ok(clients.entry(trust).or_insert(client).clone())
    }
}

fn build(trust: &Trust) -> reqwest::Result<Client> {
    argosy_service::crypto_provider();
    // A token must not follow a redirect to another origin.
    let redirects = redirect::Policy::custom(|attempt| {
        let stays = attempt.previous().iter().all(|earlier| earlier.origin() == attempt.url().origin());
        if stays && attempt.previous().len() <= MOST_REDIRECTS { attempt.follow() } else { attempt.stop() }
    });
    Client::builder()
        .user_agent(concat!("argosy/", env!("CARGO_PKG_VERSION")))
        .redirect(redirects)
        .tls_certs_merge(Certificate::from_pem_bundle(trust.authorities.as_bytes())?)
        .tls_danger_accept_invalid_certs(trust.anything)
        .build()
}

/// The innermost cause, which has no URL. Rustls puts the time after a colon, and a message must not keep changing.
fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let innermost = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source()).last();
    let text = innermost.map(ToString::to_string).unwrap_or_default();
    text.split(": verification time").next().unwrap_or_default().to_owned()
}
