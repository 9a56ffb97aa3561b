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

pub(crate) struct WriteQueue(Arc<Semaphore>);

impl Default for WriteQueue {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(budgets::WRITE_TURNS)))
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
        let permit = Arc::clone(&self.0)
            .try_acquire_many_owned(turns_for(request))
            .ok()?;
        Some(Turn(Some(permit)))
    }

    /// Waits for a write's turn, if there is room for it to wait.
    pub(in crate::sidecar::proxy) async fn wait_for_turn(
        &self,
        request: &Request<Incoming>,
        room: &Capacity,
        share: &Share,
    ) -> Result<Turn, Refusal> {
        let _waiting = room.admit_waiting_write(request.version(), share)?;
        let permit = Arc::clone(&self.0)
            .acquire_many_owned(turns_for(request))
            .await;
        Ok(Turn(permit.ok()))
    }
}

fn turns_for(request: &Request<Incoming>) -> u32 {
    let length = lookup::length(request.headers(), request.body());
    let turns = length.map_or(MOST_TURNS, |length| 1 + length / budgets::PER_WRITE_TURN);
    turns.min(MOST_TURNS) as u32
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
