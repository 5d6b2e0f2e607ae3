//! Stands in for the controllers and kubelets of all clusters, at less cost than real ones.

use std::{
    sync::{Arc, mpsc},
    thread,
};

use argosy_testbed::{Client, ready_status};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::workload::contains;

/// Many, so that they are not what the fleet waits for.
const WORKERS: usize = 16;

pub(crate) enum Chore {
    Report(Value),
    /// Nothing here has dependents for a foreground deletion to wait for.
    FinishDeletion,
}

impl Chore {
    pub(crate) fn of(live: &Value) -> Option<Self> {
        if !live["metadata"]["deletionTimestamp"].is_null() {
            return Some(Self::FinishDeletion);
        }
        ready_status(live).filter(|status| !contains(&live["status"], status)).map(Self::Report)
    }

    fn perform(&self, client: &Client, live: &Value) -> anyhow::Result<Value> {
        match self {
            Self::Report(status) => client.patch_status(live, status),
            Self::FinishDeletion => {
                client.patch(live, &json!({"metadata": {"uid": live["metadata"]["uid"], "finalizers": null}}))
            }
        }
    }
}

/// The workers end with the last sender.
pub(crate) fn start_workers(client: &Client) -> mpsc::Sender<(Value, Chore)> {
    let (sender, receiver) = mpsc::channel::<(Value, Chore)>();
    let receiver = Arc::new(Mutex::new(receiver));
    for _ in 0..WORKERS {
        let (client, receiver) = (client.as_manager("simulator"), receiver.clone());
        thread::spawn(move || {
            let next = || receiver.lock().recv();
            while let Ok((live, chore)) = next() {
                // It fails if the object has gone. A status that comes too late is corrected at its own event.
                chore.perform(&client, &live).ok();
            }
        });
    }
    sender
}
