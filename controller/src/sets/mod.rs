//! ApplicationSets. Each that is this shard's has a `worker`, which takes two separate steps: it generates from the
//! answers in its `memory`, and it makes the Applications in its `family` match, as `plan` decides.

mod child;
mod family;
mod farewell;
mod forecast;
mod memory;
mod metrics;
mod once;
mod outside;
mod pass;
mod plan;
mod roster;
mod version_label;
mod worker;
mod writer;

use std::sync::Arc;

use argosy_kubernetes::control::AppEvent;
use family::Families;
pub(crate) use forecast::{Fate, Forecast, Inventory, Reading};
pub use once::generate_once;
pub use outside::Git;
use outside::{Referents, Web};
use tokio::sync::Semaphore;

use crate::shard::Shard;

const GENERATING_AT_ONCE: usize = 4;

/// What all sets of a shard share.
pub(crate) struct Sets {
    generating: Semaphore,
    families: Families,
    referents: Referents,
    web: Web,
}

impl Default for Sets {
    fn default() -> Self {
        let (families, referents, web) = Default::default();
        Self { generating: Semaphore::new(GENERATING_AT_ONCE), families, referents, web }
    }
}

impl Sets {
    /// Must see every event of every Application.
    pub(crate) fn observe(&self, event: &AppEvent) {
        self.families.observe(event);
    }
}

/// Never returns. Dropping it ends every task.
pub(crate) async fn keep(shard: Arc<Shard>) {
    tokio::join!(roster::keep(&shard), version_label::keep(&shard), shard.sets.families.load(&shard.control));
}
