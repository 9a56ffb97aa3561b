//! Makes writes take turns, so that a burst of them cannot fill the memory.
//!
//! A write that waits has not been read. Over HTTP/2 its caller can then send no more than the
//! stream's window, so thousands can wait. Each takes a part of a place among the open reads. When
//! those run out, it gets a 429, as it would from a server with so many waiting.

use std::sync::Arc;

use hyper::body::{Body, Incoming};
use hyper::header::{CONNECTION, HeaderValue};
use hyper::{Request, Response, Version};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::budgets;
use crate::kube::api;
use crate::sidecar::lookup;
use crate::sidecar::proxy::capacity::Share;
use crate::sidecar::proxy::{Capacity, Refusal};

/// So that a few huge writes which hang do not hold up all others.
const MOST_TURNS: usize = 8;

/// Small writes have turns of their own. Large ones may be waiting in the operator's own webhook, for a
/// small write that this makes.
pub(crate) struct WriteQueue {
    small: Arc<Semaphore>,
    large: Arc<Semaphore>,
}

impl Default for WriteQueue {
    fn default() -> Self {
        Self {
            small: Arc::new(Semaphore::new(budgets::WRITE_TURNS)),
            large: Arc::new(Semaphore::new(budgets::LARGE_WRITE_TURNS)),
        }
    }
}

/// The right to be under way, until it is dropped. A request that needs none has an empty one.
pub(in crate::sidecar::proxy) struct Turn(Option<OwnedSemaphorePermit>);

impl WriteQueue {
    /// A request's turn, if it need not wait. One without a body never does, nor leader election.
    pub(in crate::sidecar::proxy) fn turn_at_once(
        &self,
        request: &Request<Incoming>,
    ) -> Option<Turn> {
        if request.body().is_end_stream() || api::is_lease(request.uri().path()) {
            return Some(Turn(None));
        }
        let (turns, count) = self.turns_for(request);
        Some(Turn(Some(turns.try_acquire_many_owned(count).ok()?)))
    }

    /// Waits for a write's turn, if there is room for it to wait.
    pub(in crate::sidecar::proxy) async fn wait_for_turn(
        &self,
        request: &Request<Incoming>,
        room: &Capacity,
        share: &Share,
    ) -> Result<Turn, Refusal> {
        let _waiting = room.admit_waiting_write(request.version(), share)?;
        let (turns, count) = self.turns_for(request);
        Ok(Turn(turns.acquire_many_owned(count).await.ok()))
    }

    /// Which turns a write takes, and how many.
    fn turns_for(&self, request: &Request<Incoming>) -> (Arc<Semaphore>, u32) {
        let length = lookup::length(request.headers(), request.body());
        let count = length.map_or(MOST_TURNS, |length| 1 + length / budgets::PER_WRITE_TURN);
        let turns = if count == 1 { &self.small } else { &self.large };
        (Arc::clone(turns), count.min(MOST_TURNS) as u32)
    }
}

impl Turn {
    /// Ends the turn with the reply's headers. While others wait, an HTTP/1.1 connection is closed
    /// after that reply, since the idle ones would add up.
    pub(in crate::sidecar::proxy) fn end<B>(
        self,
        mut response: Response<B>,
        version: Version,
    ) -> Response<B> {
        let is_crowded = self
            .0
            .is_some_and(|permit| permit.semaphore().available_permits() < MOST_TURNS);
        if is_crowded && version != Version::HTTP_2 {
            response
                .headers_mut()
                .insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }
}
