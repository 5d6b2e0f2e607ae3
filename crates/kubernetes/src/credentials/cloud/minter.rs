//! The parent's side: starts the child, and turns its answer into a credential.

use std::{io, process::Stdio, time::Duration};

use argosy_model::cluster::CloudIdentity;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{self, ChildStdin, ChildStdout, Command},
    sync::{Mutex, Semaphore},
    time::{Instant, timeout},
};

use super::{Answer, Token};
use crate::{
    Error,
    credentials::{Credential, time_until, unusable},
};

const TIMEOUT: Duration = Duration::from_secs(30);
/// Wide enough for a clock that is somewhat off.
const MARGIN: Duration = Duration::from_secs(120);
const SHORTEST_USE: Duration = Duration::from_secs(1);
/// Less than the 10 s before its end at which Google's crate has renewed a token at the latest.
const ASK_AGAIN: Duration = Duration::from_secs(5);

/// Hundreds of clusters connect at once when a shard starts.
static STARTS: Semaphore = Semaphore::const_new(8);
/// A provider that hangs must not keep other clusters from theirs.
const LONGEST_TURN: Duration = Duration::from_secs(1);

pub(crate) struct Minter {
    pub(in crate::credentials) identity: CloudIdentity,
    kept: Mutex<Option<Child>>,
}

struct Child {
    questions: ChildStdin,
    answers: Lines<BufReader<ChildStdout>>,
    _process: process::Child,
}

impl Minter {
    pub(crate) fn new(identity: CloudIdentity) -> Self {
        Self { identity, kept: Mutex::default() }
    }

    pub(in crate::credentials) async fn mint(
        &self,
        base: Credential,
        after_refusal: bool,
    ) -> Result<Credential, Error> {
        let (cloud, mut kept) = (&self.identity.cloud, self.kept.lock().await);
        let old = kept.take().filter(|_| !after_refusal);
        let turn = if old.is_none() { STARTS.acquire().await.ok() } else { None };
        let mut asking = std::pin::pin!(timeout(TIMEOUT, async {
            let mut child = old.map_or_else(|| self.start(), Ok)?;
            io::Result::Ok((child.ask().await?, child))
        }));
        let early = timeout(LONGEST_TURN, &mut asking).await;
        drop(turn);
        let (answer, child) = match early {
            Ok(asked) => asked,
            Err(_) => asking.await,
        }
        .map_err(|_| Error::unreachable(format!("{cloud} gave no token within {TIMEOUT:?}")))?
        .map_err(|error| Error::unreachable(format!("the process that asks {cloud} failed: {}", error.kind())))?;

        let Token { text, expiry } = answer.map_err(|cause| unusable(format!("no token from {cloud}: {cause}")))?;
        let left = expiry.map(time_until);
        *kept = left.is_none().then_some(child);
        let expires_at = left.and_then(|left| Instant::now().checked_add(left));
        Ok(Credential {
            renew_at: Instant::now().checked_add(time_of_use(left)),
            expires_at,
            ..base.with_token(&text)?
        })
    }

    fn start(&self) -> io::Result<Child> {
        let mut process = Command::new(std::env::current_exe()?)
            .args(["cloud-token", &serde_json::to_string(&self.identity.cloud)?])
            .envs(&self.identity.env)
            .env("TOKIO_WORKER_THREADS", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        let (questions, answers) = process.stdin.take().zip(process.stdout.take()).expect("both are piped");
        Ok(Child { questions, answers: BufReader::new(answers).lines(), _process: process })
    }
}

impl Child {
    async fn ask(&mut self) -> io::Result<Answer> {
        self.questions.write_all(b"\n").await?;
        Ok(serde_json::from_str(&self.answers.next_line().await?.ok_or(io::ErrorKind::UnexpectedEof)?)?)
    }
}

fn time_of_use(left: Option<Duration>) -> Duration {
    left.map_or(ASK_AGAIN, |left| (left - MARGIN.min(left / 2)).max(SHORTEST_USE))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_given_up_before_its_end_but_not_in_a_loop() {
        for (left, used) in [(Some(3600), 3480), (Some(900), 780), (Some(60), 30), (Some(0), 1), (None, 5)] {
            assert_eq!(time_of_use(left.map(Duration::from_secs)), Duration::from_secs(used));
        }
    }
}
