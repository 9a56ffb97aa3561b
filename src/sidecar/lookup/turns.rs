//! Queues lookups here, so that a burst of writes does not overflow the server's queues.
//!
//! By default the server lets one user have 300 requests waiting (six queues of 50), and refuses
//! the rest. While that lasts its `Retry-After` doubles, up to 32 s, which no lookup can wait out:
//! <https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/apis/flowcontrol/bootstrap/default.go>,
//! <https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/util/flowcontrol/dropped_requests_tracker.go>.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::kube::api::Resource;
use crate::sync::lock;

/// Each lookup is followed by a write that waits about as long, so this fills about 200 places.
const SHARED: usize = 100;

pub(super) struct Turns {
    shared: Arc<Semaphore>,
    /// One more for each resource, so that one whose reads hang holds up no other.
    own: Mutex<HashMap<Resource, Weak<Semaphore>>>,
}

impl Turns {
    pub(super) fn new() -> Self {
        Self {
            shared: Arc::new(Semaphore::new(SHARED)),
            own: Mutex::default(),
        }
    }

    /// The turn lasts until the permit is dropped.
    pub(super) async fn take(&self, resource: &Resource) -> Option<OwnedSemaphorePermit> {
        tokio::select! {
            biased;
            turn = Arc::clone(&self.shared).acquire_owned() => turn.ok(),
            turn = async { self.own(resource).acquire_owned().await } => turn.ok(),
        }
    }

    fn own(&self, resource: &Resource) -> Arc<Semaphore> {
        let mut own = lock(&self.own);
        if let Some(in_use) = own.get(resource).and_then(Weak::upgrade) {
            return in_use;
        }
        own.retain(|_, turn| turn.strong_count() > 0);
        let turn = Arc::new(Semaphore::new(1));
        own.insert(resource.clone(), Arc::downgrade(&turn));
        turn
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::time::timeout;

    use super::*;

    async fn take(turns: &Turns, plural: &str) -> Option<OwnedSemaphorePermit> {
        let resource = Resource {
            plural: plural.to_owned(),
            ..Resource::default()
        };
        let turn = timeout(Duration::from_secs(1), turns.take(&resource));
        turn.await.ok().flatten()
    }

    #[tokio::test(start_paused = true)]
    async fn a_resource_that_holds_every_turn_stops_only_itself() {
        let turns = Turns::new();
        let mut held = Vec::new();
        for _ in 0..=SHARED {
            held.push(take(&turns, "widgets").await.unwrap());
        }
        assert!(take(&turns, "widgets").await.is_none());
        assert!(take(&turns, "pods").await.is_some());

        drop(held.swap_remove(0));
        assert!(take(&turns, "widgets").await.is_some());
    }
}
