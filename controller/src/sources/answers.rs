//! What one target revision resolves to, and what each of its followers has been told. No clock and no I/O.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use super::precedence::{Footprint, Move};
use super::remote::Answer;
use super::{Change, Wake};

#[derive(Default)]
pub(super) struct Answers {
    /// The latest answer, and a time at or after which its listing began.
    latest: Option<(Answer, Instant)>,
    /// When the outage that `latest` reports began.
    away_since: Option<Instant>,
    /// Someone waits for a listing that began at or after this.
    wanted: Option<Instant>,
    followers: HashMap<u64, Follower>,
}

struct Follower {
    wake: Wake,
    told: Option<Answer>,
    footprint: Option<Footprint>,
}

/// Whom to wake after a listing.
#[derive(Default)]
pub(super) struct News {
    pub moves: Vec<Move>,
    pub others: Vec<(Wake, Change)>,
}

impl News {
    fn add_move(&mut self, from: &str, to: &str, follower: (Wake, Option<Footprint>)) {
        match self.moves.iter_mut().find(|known| known.from == from && known.to == to) {
            Some(known) => known.followers.push(follower),
            None => self.moves.push(Move { from: from.to_owned(), to: to.to_owned(), followers: vec![follower] }),
        }
    }
}

impl Answers {
    pub(super) fn add_follower(&mut self, id: u64, wake: Wake) {
        self.followers.insert(id, Follower { wake, told: None, footprint: None });
    }

    pub(super) fn remove_follower(&mut self, id: u64) {
        self.followers.remove(&id);
    }

    pub(super) fn set_footprint(&mut self, id: u64, footprint: Option<&Footprint>) {
        self.followers.entry(id).and_modify(|follower| follower.footprint = footprint.cloned());
    }

    pub(super) fn is_followed(&self) -> bool {
        !self.followers.is_empty()
    }

    pub(super) fn told(&self, id: u64) -> Option<Answer> {
        self.followers.get(&id)?.told.clone()
    }

    /// Gives a follower the latest answer, even an outage that others are spared.
    pub(super) fn tell(&mut self, id: u64) -> Option<Answer> {
        let answer = self.latest.as_ref().map(|(answer, _)| answer.clone());
        self.followers.get_mut(&id)?.told.clone_from(&answer);
        answer
    }

    pub(super) fn is_listed_since(&self, time: Instant) -> bool {
        self.latest.as_ref().is_some_and(|(_, listed)| *listed >= time)
    }

    pub(super) fn is_failing(&self) -> bool {
        matches!(self.latest, Some((Err(_), _)))
    }

    pub(super) fn away_since(&self) -> Option<Instant> {
        self.away_since
    }

    pub(super) fn want_listing_since(&mut self, time: Instant) {
        self.wanted = self.wanted.max(Some(time));
    }

    pub(super) fn unmet_want(&self) -> Option<Instant> {
        self.wanted.filter(|&wanted| !self.is_listed_since(wanted))
    }

    /// Takes in the answer of a listing, and adds whom to wake to `news`.
    pub(super) fn record(&mut self, answer: Answer, listed: Instant, now: Instant, grace: Duration, news: &mut News) {
        let away = answer.as_ref().is_err_and(|error| error.outage);
        let answer = match self.latest.take() {
            // One outage has one message, however its symptoms vary.
            Some((first, _)) if away && self.away_since.is_some() => first,
            _ => answer,
        };
        self.away_since = away.then(|| self.away_since.unwrap_or(now));
        let spared = self.away_since.is_some_and(|since| now - since < grace);

        for follower in self.followers.values_mut().filter(|_| !spared) {
            let Some(told) = follower.told.as_mut().filter(|told| **told != answer) else { continue };
            let wake = follower.wake.clone();
            match (&*told, &answer) {
                (_, Err(_)) => news.others.push((wake, Change::Failed)),
                (Err(_), Ok(_)) => news.others.push((wake, Change::Recovered)),
                (Ok(from), Ok(to)) => news.add_move(from, to, (wake, follower.footprint.clone())),
            }
            told.clone_from(&answer);
        }
        self.latest = Some((answer, listed));
    }
}
