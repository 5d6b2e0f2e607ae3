//! Lets a client that polls skip an answer which it already has.

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{ETAG, IF_NONE_MATCH};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

/// Tags an answer by its content, unless its route has a tag of its own.
pub(super) async fn answer(request: Request, next: Next) -> Result<Response, StatusCode> {
    let known = request.headers().get(IF_NONE_MATCH).cloned();
    let response = next.run(request).await;
    if response.status() != StatusCode::OK || response.headers().contains_key(ETAG) {
        return Ok(response);
    }
    let (head, body) = response.into_parts();
    let body = to_bytes(body, usize::MAX).await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    let tag = format!("\"{}\"", &blake3::hash(&body).to_hex()[..32]);
    Ok(match known.is_some_and(|known| known == tag) {
        true => (StatusCode::NOT_MODIFIED, [(ETAG, tag)]).into_response(),
        false => (head, [(ETAG, tag)], Body::from(body)).into_response(),
    })
}
