//! A span on each side of a gRPC call, joined by the W3C header `traceparent`.

use std::task::{self, Poll};

use futures::future::{BoxFuture, Either};
use http::{HeaderMap, HeaderName, Request, Response};
use opentelemetry::{
    Context, KeyValue,
    context::FutureExt,
    propagation::{Extractor, Injector, TextMapPropagator},
    trace::{SpanBuilder, SpanKind, Status, TraceContextExt, Tracer},
};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tonic::Code;
use tower::Service;

use super::export;

/// A channel or a server whose calls are traced. A stream's span ends when its answer begins.
#[derive(Clone, Debug)]
pub struct Traced<S> {
    inner: S,
    kind: SpanKind,
}

impl<S> Traced<S> {
    pub(crate) fn client(inner: S) -> Self {
        Self { inner, kind: SpanKind::Client }
    }

    pub(crate) fn server(inner: S) -> Self {
        Self { inner, kind: SpanKind::Server }
    }

    fn open<B>(&self, request: &mut Request<B>) -> Option<Context> {
        let tracer = export::tracer()?;
        // Health checks and reflection are left out.
        let method = request.uri().path().strip_prefix('/').filter(|method| method.starts_with("argosy."))?;
        let span = SpanBuilder::from_name(method.to_owned())
            .with_kind(self.kind.clone())
            .with_attributes([KeyValue::new("rpc.system", "grpc")]);
        let (propagator, mut headers) = (TraceContextPropagator::new(), Headers(request.headers_mut()));
        let is_client = self.kind == SpanKind::Client;
        let parent =
            if is_client { Context::current() } else { propagator.extract_with_context(&Context::new(), &headers) };
        let context = parent.with_span(tracer.build_with_context(span, &parent));
        if is_client {
            propagator.inject_context(&context, &mut headers);
        }
        Some(context)
    }
}

impl<S, In, Out> Service<Request<In>> for Traced<S>
where
    S: Service<Request<In>, Response = Response<Out>, Future: Send + 'static>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = Either<S::Future, BoxFuture<'static, Result<S::Response, S::Error>>>;

    fn poll_ready(&mut self, task: &mut task::Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(task)
    }

    fn call(&mut self, mut request: Request<In>) -> Self::Future {
        let Some(context) = self.open(&mut request) else { return Either::Left(self.inner.call(request)) };
        let answer = self.inner.call(request).with_context(context.clone());
        Either::Right(Box::pin(async move {
            let answer = answer.await;
            // Only the code: a message may quote what the call carried.
            let code = answer.as_ref().map_or(Code::Unavailable, |answer| {
                answer.headers().get("grpc-status").map_or(Code::Ok, |code| Code::from_bytes(code.as_bytes()))
            });
            if code != Code::Ok {
                context.span().set_status(Status::error(format!("{code:?}")));
            }
            answer
        }))
    }
}

struct Headers<'a>(&'a mut HeaderMap);

impl Injector for Headers<'_> {
    fn set(&mut self, key: &str, value: String) {
        if let (Ok(key), Ok(value)) = (HeaderName::try_from(key), value.try_into()) {
            self.0.insert(key, value);
        }
    }
}

impl Extractor for Headers<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.to_str().ok()
    }

    fn keys(&self) -> Vec<&str> {
        self.0.keys().map(HeaderName::as_str).collect()
    }
}
