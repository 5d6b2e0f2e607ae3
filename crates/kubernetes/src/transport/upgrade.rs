//! A connection outside the pool, for a request that turns it over to another protocol. HTTP/2 cannot do that.

use std::sync::Arc;

use bytes::Bytes;
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use hyper::{client::conn::http1, upgrade::Upgraded};
use hyper_util::rt::TokioIo;
use rustls::sign::CertifiedKey;

use super::{
    Route,
    connection::{in_origin_form, lost},
};
use crate::Error;

const REFUSAL_LIMIT: usize = 64 << 10;

impl Route {
    /// Takes a request with an absolute URI.
    pub(crate) async fn upgrade(
        &self,
        identity: Option<Arc<CertifiedKey>>,
        request: Request<Bytes>,
    ) -> Result<TokioIo<Upgraded>, Error> {
        let (io, _) = self.connect_offering(identity, &["http/1.1"]).await?;
        let (mut sender, driver) = http1::handshake(TokioIo::new(io)).await.map_err(|error| lost(&error))?;
        tokio::spawn(driver.with_upgrades());
        let response =
            sender.send_request(in_origin_form(request).map(Full::new)).await.map_err(|error| lost(&error))?;
        let code = response.status();
        if code != StatusCode::SWITCHING_PROTOCOLS {
            let body = Limited::new(response.into_body(), REFUSAL_LIMIT).collect().await;
            return Err(Error::from_reply(code, &body.map(|body| body.to_bytes()).unwrap_or_default()));
        }
        Ok(TokioIo::new(hyper::upgrade::on(response).await.map_err(|error| lost(&error))?))
    }
}
