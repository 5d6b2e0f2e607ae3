//! Kubernetes Events: folded, and limited for each application and for the shard.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use argosy_kubernetes::{Client, Error, ErrorKind, Resource};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use crate::allowance::Allowance;
use crate::metrics::METRICS;
use crate::pen::Pen;
use crate::shard::STATUS_WRITE;

pub(crate) const FOR_AN_APPLICATION: Allowance = Allowance::new(8, Duration::from_secs(30));
const FOR_THE_SHARD: Allowance = Allowance::new(500, Duration::from_millis(200));
/// Between two writes, so that a burst does not compete with syncs.
const PACE: Duration = Duration::from_millis(20);
const QUEUE: usize = 512;
const REMEMBERED: usize = 4096;
/// Applications meet an outage again and again. It is over once none has for this long.
const OUTAGE_OVER: Duration = Duration::from_secs(90);
const LONGEST_MESSAGE: usize = 1024;

/// The object that an Event is about.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Subject {
    pub(crate) api_version: &'static str,
    pub(crate) kind: &'static str,
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) uid: String,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Event {
    pub(crate) reason: &'static str,
    pub(crate) is_warning: bool,
    pub(crate) message: String,
}

pub(crate) struct Events {
    queue: mpsc::Sender<(Subject, Event, Weak<Pen>)>,
    allowance: Mutex<Allowance>,
    outages: Mutex<HashMap<String, Instant>>,
}

impl Events {
    pub(crate) fn start(client: Client) -> Self {
        let (queue, mut queued) = mpsc::channel::<(Subject, Event, Weak<Pen>)>(QUEUE);
        tokio::spawn(async move {
            let mut recorder = Recorder { client, counts: HashMap::new() };
            while let Some((subject, event, pen)) = queued.recv().await {
                let written = async { pen.upgrade()?.write(recorder.record(&subject, &event)).await.ok()?.ok() };
                if written.await.is_none() {
                    METRICS.dropped_events.with_label_values(&["not_written"]).inc();
                }
                sleep(PACE).await;
            }
        });
        Self { queue, allowance: Mutex::new(FOR_THE_SHARD), outages: Mutex::default() }
    }

    /// `own` is the application's allowance.
    pub(crate) fn emit(&self, subject: Subject, event: Event, own: &mut Allowance, pen: &Arc<Pen>) {
        match own.take(Instant::now()) {
            Ok(()) => self.enqueue(subject, event, pen),
            Err(_) => METRICS.dropped_events.with_label_values(&["application_limit"]).inc(),
        }
    }

    /// Call this whenever an outage is met. Only the first call with these words makes an Event.
    pub(crate) fn note_outage(&self, subject: Subject, message: String, pen: &Arc<Pen>) {
        let mut outages = self.outages.lock();
        outages.retain(|_, met| met.elapsed() < OUTAGE_OVER);
        if outages.insert(message.clone(), Instant::now()).is_none() {
            tracing::warn!(parent: None, "{message}");
            self.enqueue(subject, Event { reason: "StatusRefreshed", is_warning: true, message }, pen);
        }
    }

    fn enqueue(&self, subject: Subject, mut event: Event, pen: &Arc<Pen>) {
        event.message.truncate(event.message.floor_char_boundary(LONGEST_MESSAGE));
        if self.allowance.lock().take(Instant::now()).is_err()
            || self.queue.try_send((subject, event, Arc::downgrade(pen))).is_err()
        {
            METRICS.dropped_events.with_label_values(&["shard_limit"]).inc();
        }
    }
}

struct Recorder {
    client: Client,
    /// By name.
    counts: HashMap<String, i64>,
}

impl Recorder {
    /// The name comes from the content, so that repeats fold across shards and restarts too.
    async fn record(&mut self, subject: &Subject, event: &Event) -> Result<(), Error> {
        let Subject { api_version, kind, namespace, name, uid } = subject;
        let hash =
            blake3::hash(format!("{kind} {namespace} {name} {uid} {} {}", event.reason, event.message).as_bytes());
        let event_name =
            format!("{}.{}", name[..name.floor_char_boundary(200)].trim_end_matches(['.', '-']), &hash.to_hex()[..16]);
        let (resource, namespace) = (Resource::new("", "v1", "Event", "events", true), Some(namespace.as_str()));
        let now = format!("{:.0}", Timestamp::now());
        let repeat = async |count: i64| {
            let patch = json!({"count": count + 1, "lastTimestamp": now}).to_string();
            self.client.merge_patch(&resource, namespace, &event_name, patch, STATUS_WRITE).await.map(|_| count + 1)
        };
        let create = async || {
            let body = json!({
                "metadata": {"name": event_name},
                "involvedObject": {"apiVersion": api_version, "kind": kind, "namespace": namespace, "name": name, "uid": uid},
                "reason": event.reason,
                "type": if event.is_warning { "Warning" } else { "Normal" },
                "message": event.message,
                "source": {"component": "argosy"},
                "firstTimestamp": now,
                "lastTimestamp": now,
                "count": 1,
            });
            self.client.create(&resource, namespace, body.to_string(), STATUS_WRITE).await.map(|_| 1)
        };
        let first_try = match self.counts.get(&event_name) {
            Some(count) => repeat(*count).await,
            None => create().await,
        };
        let count = match first_try {
            Err(error) if error.kind() == ErrorKind::NotFound => create().await?,
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                let stored = self.client.get(&resource, namespace, &event_name).await?.ok_or(error)?;
                repeat(serde_json::from_slice::<Value>(&stored).unwrap_or_default()["count"].as_i64().unwrap_or(1))
                    .await?
            }
            outcome => outcome?,
        };
        if self.counts.len() >= REMEMBERED {
            self.counts.clear();
        }
        self.counts.insert(event_name, count);
        Ok(())
    }
}
