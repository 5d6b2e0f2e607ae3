//! The handle on one API server, and the layers that each request passes.

use std::{
    fmt,
    sync::{Arc, LazyLock},
    time::Duration,
};

use bytes::Bytes;
use futures::{FutureExt, future::BoxFuture};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Response, StatusCode, header};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use prometheus::{IntCounterVec, register_int_counter_vec};
use tower::{BoxError, ServiceBuilder, ServiceExt, limit::GlobalConcurrencyLimitLayer};

use crate::{
    Error,
    credentials::{Credential, Credentials, Sources},
    resource::Target,
    retry,
    transport::{Body, Failure, Lane, Pool, Route},
};

/// For each lane; a watch counts only until it is established.
const MOST_IN_FLIGHT: usize = 32;
/// For one try. Longer than the 30 s that an admission webhook may take, so that its failure gets through.
const TIMEOUT: Duration = Duration::from_secs(40);
const USER_AGENT: &str = concat!("argosy/", env!("CARGO_PKG_VERSION"));

static REQUESTS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help = "Requests to API servers, by method and status code (\"none\" without an answer)";
    register_int_counter_vec!("argosy_kubernetes_requests_total", help, &["method", "code"]).expect("a valid metric")
});

/// A connection to one API server. Clones share connections and limits. Dropping a request's future cancels it.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    impersonated: Option<Arc<str>>,
}

struct Shared {
    pool: Pool,
    credentials: Arc<Credentials>,
    /// A kubeconfig's own impersonation.
    acting_as: HeaderMap,
    limits: [GlobalConcurrencyLimitLayer; 2],
}

#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) method: Method,
    target: Target,
    headers: HeaderMap,
    body: Bytes,
}

impl Request {
    pub(crate) fn get(target: Target) -> Self {
        Self { method: Method::GET, target, headers: HeaderMap::new(), body: Bytes::new() }
            .accepting("application/json")
    }

    pub(crate) fn write(method: Method, target: Target, content_type: &'static str, body: Bytes) -> Self {
        Self { method, body, ..Self::get(target) }.with(header::CONTENT_TYPE, HeaderValue::from_static(content_type))
    }

    pub(crate) fn accepting(self, types: &'static str) -> Self {
        self.with(header::ACCEPT, HeaderValue::from_static(types))
    }

    pub(crate) fn with(mut self, name: HeaderName, value: HeaderValue) -> Self {
        self.headers.insert(name, value);
        self
    }
}

impl Client {
    pub(crate) fn new(route: Route, sources: Sources, acting_as: HeaderMap) -> Self {
        let shared = Shared::new(Arc::new(route), Credentials::shared(sources), acting_as);
        Self { shared, impersonated: None }
    }

    /// The same server and credentials with connections and limits of its own, for requests that must not queue.
    pub fn separate(&self) -> Self {
        let Shared { pool, credentials, acting_as, .. } = &*self.shared;
        Self { shared: Shared::new(pool.route().clone(), credentials.clone(), acting_as.clone()), ..self.clone() }
    }

    pub(crate) fn with_sources(&self, sources: Sources) -> Self {
        let route = self.shared.pool.route().clone();
        Self { shared: Shared::new(route, Credentials::shared(sources), HeaderMap::new()), impersonated: None }
    }

    /// Acts as `user`, on the same connections and within the same limits.
    pub fn impersonating(&self, user: &str) -> Self {
        Self { shared: self.shared.clone(), impersonated: Some(user.into()) }
    }

    /// The server's URL.
    pub fn server(&self) -> &str {
        self.shared.pool.route().base()
    }

    pub(crate) fn has_pings(&self) -> bool {
        self.shared.pool.has_pings()
    }

    /// The whole reply, if it is a success or "not modified".
    pub(crate) async fn fetch(&self, request: Request) -> Result<Response<Bytes>, Error> {
        let response = self.call(Lane::Requests, request, |_, body| body.collect().boxed()).await?;
        match response.status() {
            code if code.is_success() || code == StatusCode::NOT_MODIFIED => Ok(response),
            code => Err(Error::from_reply(code, response.body())),
        }
    }

    /// The body of a watch, as soon as the server has accepted it.
    pub(crate) async fn open(&self, request: Request) -> Result<Body, Error> {
        let read = |code: StatusCode, body: Body| {
            async move { Ok(if code.is_success() { Ok(body) } else { Err(body.collect().await?) }) }.boxed()
        };
        let (head, body) = self.call(Lane::Watches, request, read).await?.into_parts();
        body.map_err(|refusal| Error::from_reply(head.status, &refusal))
    }

    /// A connection of its own, on which the server has switched to the protocol that `request` asks for.
    pub(crate) async fn upgrade(&self, request: &Request) -> Result<TokioIo<Upgraded>, Error> {
        let credential = self.shared.credentials.current().await?;
        let upgrade =
            self.shared.pool.route().upgrade(credential.identity.clone(), self.to_wire(request, &credential)?);
        tokio::time::timeout(TIMEOUT, upgrade).await.map_err(|_| timed_out())?
    }

    /// `read` runs within the limit and the timeout.
    fn call<B: Send + 'static>(
        &self,
        lane: Lane,
        request: Request,
        read: fn(StatusCode, Body) -> BoxFuture<'static, Result<B, Failure>>,
    ) -> BoxFuture<'static, Result<Response<B>, Failure>> {
        let client = self.clone();
        let exchange = move |request: Request| {
            let client = client.clone();
            async move {
                let (head, body) = client.send_authenticated(lane, &request).await?.into_parts();
                let body = read(head.status, body).await?;
                Ok::<_, Failure>(Response::from_parts(head, body))
            }
            .boxed()
        };
        ServiceBuilder::new()
            .retry(retry::Policy::default())
            .layer(self.shared.limits[lane as usize].clone())
            .map_err(failure_or_timeout as fn(BoxError) -> Failure)
            .timeout(TIMEOUT)
            .service_fn(exchange)
            .oneshot(request)
            .boxed()
    }

    async fn send_authenticated(&self, lane: Lane, request: &Request) -> Result<Response<Body>, Failure> {
        let credentials = &self.shared.credentials;
        let credential = credentials.current().await.map_err(Failure::Final)?;
        let response = self.send(lane, request, &credential).await?;
        if response.status() != StatusCode::UNAUTHORIZED || !credentials.replace(&credential) {
            return Ok(response);
        }
        drop(response);
        self.send(lane, request, &*credentials.current().await.map_err(Failure::Final)?).await
    }

    async fn send(&self, lane: Lane, request: &Request, credential: &Credential) -> Result<Response<Body>, Failure> {
        let wire = self.to_wire(request, credential).map_err(Failure::Final)?;
        let outcome = self.shared.pool.send(lane, credential.identity.as_ref(), wire).await;
        let code = outcome.as_ref().ok().map(Response::status);
        let method = if lane == Lane::Watches { "WATCH" } else { request.method.as_str() };
        REQUESTS.with_label_values(&[method, code.as_ref().map_or("none", StatusCode::as_str)]).inc();
        tracing::trace!(server = self.server(), method, target = request.target.as_str(), ?code, "request");
        outcome
    }

    fn to_wire(&self, request: &Request, credential: &Credential) -> Result<http::Request<Bytes>, Error> {
        let mut wire = http::Request::new(request.body.clone());
        *wire.method_mut() = request.method.clone();
        *wire.uri_mut() = [self.server(), request.target.as_str()]
            .concat()
            .try_into()
            .map_err(|error| Error::invalid(format!("cannot form the request: {error}")))?;
        let headers = wire.headers_mut();
        headers.clone_from(&request.headers);
        headers.insert(header::USER_AGENT, HeaderValue::from_static(USER_AGENT));
        headers.extend(credential.authorization.clone().map(|value| (header::AUTHORIZATION, value)));
        match self.impersonated.as_deref() {
            // The server takes an empty name as no impersonation, which would grant our own rights.
            Some(user) => {
                let name = HeaderValue::from_str(user).ok().filter(|_| !user.trim().is_empty());
                let name = name.ok_or_else(|| Error::invalid(format!("cannot impersonate {user:?}")))?;
                headers.insert("impersonate-user", name);
            }
            None => headers.extend(self.shared.acting_as.clone()),
        }
        Ok(wire)
    }
}

impl Shared {
    fn new(route: Arc<Route>, credentials: Arc<Credentials>, acting_as: HeaderMap) -> Arc<Self> {
        let limits = [MOST_IN_FLIGHT; 2].map(GlobalConcurrencyLimitLayer::new);
        Arc::new(Self { pool: Pool::new(route), credentials, acting_as, limits })
    }
}

/// The timeout layer boxes its own error and ours alike.
fn failure_or_timeout(error: BoxError) -> Failure {
    error.downcast().map_or_else(|_| Failure::Final(timed_out()), |failure| *failure)
}

fn timed_out() -> Error {
    Error::unreachable(format!("the server did not answer within {TIMEOUT:?}"))
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Client").field("server", &self.server()).finish_non_exhaustive()
    }
}
