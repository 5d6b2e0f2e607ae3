//! One request through the proxy.

use std::sync::Arc;

use bytes::Bytes;
use http::{
    Method, Request, Response, StatusCode, Version,
    header::{ACCEPT_ENCODING, AUTHORIZATION, CONNECTION, CONTENT_TYPE, HOST, RETRY_AFTER, TRANSFER_ENCODING},
};
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use hyper::body::Incoming;
use kube::client::Body;
use serde_json::json;

use super::{
    Fault, Site,
    scope::Target,
    tally::{CallerTally, OpenWatch},
};

pub(super) async fn answer(
    site: Arc<Site>,
    caller: Arc<CallerTally>,
    request: Request<Incoming>,
) -> Response<UnsyncBoxBody<Bytes, kube::Error>> {
    let uri = request.uri().clone();
    let target = Target::of(&uri);
    let is_write = ![Method::GET, Method::HEAD].contains(request.method()) && !target.is_dry_run();
    let is_lease = target.group == "coordination.k8s.io";
    caller.count_request();
    site.tally.count(|traffic| {
        traffic.requests += 1;
        traffic.writes += u64::from(is_write && !is_lease);
        traffic.lease_writes += u64::from(is_write && is_lease);
    });
    let response = forward(&site, &target, request)
        .await
        .unwrap_or_else(|error| refusal(StatusCode::BAD_GATEWAY, "InternalError", &format!("{error:#}")));
    let watch = (target.is_watch() && response.status().is_success())
        .then(|| OpenWatch::new(site.clone(), caller, target.group));
    response.map(|body| {
        let counted = body.map_frame(move |frame| {
            let data = frame.data_ref().map_or(&[][..], |data| &data[..]);
            let events = watch.as_ref().map_or(0, |_| data.iter().filter(|&&byte| byte == b'\n').count());
            site.tally.count(|traffic| {
                traffic.bytes += data.len() as u64;
                traffic.watch_events += events as u64;
            });
            frame
        });
        counted.boxed_unsync()
    })
}

async fn forward(site: &Site, target: &Target<'_>, request: Request<Incoming>) -> anyhow::Result<Response<Body>> {
    let (upstream, (mut head, body)) = (&site.upstream, request.into_parts());
    let body = body.collect().await?.to_bytes();
    site.tally.count(|traffic| traffic.bytes += body.len() as u64);
    site.travel(1).await;
    if head.headers.get(AUTHORIZATION).is_none_or(|given| *given != upstream.authorization) {
        return Ok(refusal(StatusCode::UNAUTHORIZED, "Unauthorized", "the token is wrong"));
    }
    if *site.fault.borrow() == Some(Fault::Throttle) {
        let mut response = refusal(StatusCode::TOO_MANY_REQUESTS, "TooManyRequests", "try again later");
        response.headers_mut().insert(RETRY_AFTER, 1.into());
        return Ok(response);
    }
    head.uri = match &site.namespace {
        None => head.uri.path_and_query().map_or("/", |path| path.as_str()).parse()?,
        Some(namespace) => {
            let is_namespaced = upstream.kinds.is_namespaced_collection(&upstream.kube, target).await?;
            match target.within(namespace, is_namespaced) {
                Some(path) => path.trim_end_matches('?').parse()?,
                None => return Ok(refusal(StatusCode::NOT_FOUND, "NotFound", "this cluster has no such namespace")),
            }
        }
    };
    head.version = Version::HTTP_11;
    for header in [ACCEPT_ENCODING, AUTHORIZATION, CONNECTION, HOST, TRANSFER_ENCODING] {
        head.headers.remove(header);
    }
    let mut response = upstream.kube.send(Request::from_parts(head, body.into())).await?;
    for header in [CONNECTION, TRANSFER_ENCODING] {
        response.headers_mut().remove(header);
    }
    Ok(response)
}

fn refusal(code: StatusCode, reason: &str, message: &str) -> Response<Body> {
    let status = json!({
        "kind": "Status", "apiVersion": "v1", "status": "Failure",
        "code": code.as_u16(), "reason": reason, "message": message,
    });
    let mut response = Response::new(status.to_string().into_bytes().into());
    *response.status_mut() = code;
    response.headers_mut().insert(CONTENT_TYPE, http::HeaderValue::from_static("application/json"));
    response
}
