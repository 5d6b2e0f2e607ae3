//! When a request is sent again. An outage is not ridden out here: callers have their own back-off.

use std::time::Duration;

use http::{Method, Response, StatusCode, header::RETRY_AFTER};
use tokio::time::{Sleep, sleep};

use crate::{client::Request, transport::Failure};

const MOST_RETRIES: u32 = 4;
/// A server that asks for a longer wait counts as unreachable.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const DEFAULT_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub(crate) struct Policy {
    retries: u32,
}

impl Policy {
    fn delay<B>(&self, method: &Method, outcome: &Result<Response<B>, Failure>) -> Option<Duration> {
        match outcome {
            _ if self.retries >= MOST_RETRIES => None,
            Ok(response) if response.status() == StatusCode::TOO_MANY_REQUESTS => {
                let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
                Some(seconds.map_or(DEFAULT_WAIT, Duration::from_secs)).filter(|wait| *wait <= LONGEST_WAIT)
            }
            Err(Failure::NotSent(_)) => Some(Duration::ZERO),
            Err(Failure::Interrupted(_)) if method == Method::GET && self.retries == 0 => Some(Duration::ZERO),
            _ => None,
        }
    }
}

impl<B> tower::retry::Policy<Request, Response<B>, Failure> for Policy {
    type Future = Sleep;

    fn retry(&mut self, request: &mut Request, outcome: &mut Result<Response<B>, Failure>) -> Option<Sleep> {
        let delay = self.delay(&request.method, outcome)?;
        self.retries += 1;
        Some(sleep(delay.mul_f64(1.0 + fastrand::f64() / 4.0)))
    }

    fn clone_request(&mut self, request: &Request) -> Option<Request> {
        Some(request.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    fn reply(code: u16, retry_after: &str) -> Result<Response<()>, Failure> {
        Ok(Response::builder().status(code).header(RETRY_AFTER, retry_after).body(()).unwrap())
    }

    #[test]
    fn a_write_is_repeated_only_if_the_server_did_not_act() {
        let lost = || Error::unreachable("lost");
        for (method, retries, outcome, seconds) in [
            (Method::POST, 0, reply(429, "3"), Some(3)),
            (Method::POST, 0, reply(429, "soon"), Some(1)),
            (Method::POST, 0, reply(429, "3600"), None),
            (Method::POST, MOST_RETRIES, reply(429, "1"), None),
            (Method::POST, 0, reply(504, "1"), None),
            (Method::POST, 0, Err(Failure::NotSent(lost())), Some(0)),
            (Method::POST, 0, Err(Failure::Interrupted(lost())), None),
            (Method::GET, 0, Err(Failure::Interrupted(lost())), Some(0)),
            (Method::GET, 1, Err(Failure::Interrupted(lost())), None),
            (Method::GET, 0, Err(Failure::Final(lost())), None),
        ] {
            assert_eq!(Policy { retries }.delay(&method, &outcome), seconds.map(Duration::from_secs));
        }
    }
}
