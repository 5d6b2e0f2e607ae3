//! The connection to Redis: made on demand, and left alone for a while after a failure.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{Cmd, FromRedisValue, Value};
use tokio::time::{Instant, timeout};

use super::Endpoint;

pub(super) const PAUSE: Duration = Duration::from_secs(5);
const CONNECT_DEADLINE: Duration = Duration::from_secs(4);
const TOO_SLOW: &str = "no answer in time";

/// Made by a task of its own, since connecting may take longer than a read can wait.
type Connection = Shared<BoxFuture<'static, Result<MultiplexedConnection, String>>>;

pub(super) struct Link {
    endpoint: Arc<Endpoint>,
    connection: Mutex<Option<Connection>>,
    /// Set until Redis answers again.
    failed_at: Mutex<Option<Instant>>,
}

impl Link {
    pub(super) fn new(endpoint: Endpoint) -> Self {
        Self { endpoint: endpoint.into(), connection: Mutex::default(), failed_at: Mutex::default() }
    }

    /// The error is the metric's label.
    pub(super) async fn query<T: FromRedisValue>(&self, command: &Cmd, deadline: Duration) -> Result<T, &'static str> {
        if self.failed_at.lock().is_some_and(|time| time.elapsed() < PAUSE) {
            return Err("skipped");
        }
        let cause = match timeout(deadline, self.send(command)).await.unwrap_or(Err(TOO_SLOW.into())) {
            Ok(reply) => {
                if self.failed_at.lock().take().is_some() {
                    tracing::info!("Redis is back");
                }
                return reply.extract_error().ok().and_then(|reply| T::from_redis_value(reply).ok()).ok_or("refused");
            }
            Err(cause) => cause,
        };
        if self.failed_at.lock().replace(Instant::now()).is_none() {
            tracing::warn!(cause, "Redis is away; renders are not shared until it is back");
        }
        self.connection.lock().take_if(|connection| connection.peek().is_some());
        Err("error")
    }

    /// An error that Redis replies with, such as for a full memory, is a value here: the connection is good.
    async fn send(&self, command: &Cmd) -> Result<Value, String> {
        let connection = self.connection.lock().get_or_insert_with(|| self.connect()).clone();
        match connection.await?.send_packed_command(command).await.map_err(|error| error.to_string())? {
            Value::ServerError(error) if error.code() == "READONLY" => Err("the server is no longer the master".into()),
            reply => Ok(reply),
        }
    }

    fn connect(&self) -> Connection {
        let endpoint = self.endpoint.clone();
        let task = tokio::spawn(timeout(CONNECT_DEADLINE, async move { endpoint.connect().await }));
        let outcome = async {
            let Ok(Ok(connected)) = task.await else { return Err(TOO_SLOW.into()) };
            connected.map_err(|error| error.to_string())
        };
        outcome.boxed().shared()
    }
}
