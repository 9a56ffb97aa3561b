//! Bounds the reads that are open and the writes that wait, and with that their memory.
//!
//! Both draw on one pool, which has a place for each read that `--max-reads` allows. Wakes and
//! compressed replies borrow from what those leave free.

use std::sync::{Arc, Mutex, Weak};

use hyper::Version;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Refusal;
use crate::budgets::{CALLERS_WINDOW, PER_READ};
use crate::sync::lock;

/// What a write holds while it waits: over HTTP/2 its window and its headers, and over HTTP/1.1 what
/// has been read ahead of its body.
const HTTP2_WRITE_BYTES: usize = CALLERS_WINDOW + 2500;
const HTTP1_WRITE_BYTES: usize = 4 * PER_READ;
/// Waiting writes leave so many places free, so that the controller can still read.
const PLACES_FOR_READS_ONLY: usize = 64;
/// What a connection's buffers count for, in open reads. `make stress` measures both.
const HTTP1_PLACES: usize = 1;
const HTTP2_PLACES: usize = 3;

/// Clones share one pool.
#[derive(Clone)]
pub(crate) struct Capacity {
    limit: usize,
    /// In bytes.
    free: Arc<Semaphore>,
}

/// The places that a connection's buffers take, for as long as it has an open read.
#[derive(Default)]
pub(super) struct Share(Mutex<Weak<OwnedSemaphorePermit>>);

/// An open read's place, until it is dropped.
pub(super) struct Reservation {
    _own: OwnedSemaphorePermit,
    _connection: Arc<OwnedSemaphorePermit>,
}

impl Capacity {
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            limit,
            free: Arc::new(Semaphore::new(limit * PER_READ)),
        }
    }

    /// Room for an open read.
    pub(super) fn admit(&self, version: Version, share: &Share) -> Result<Reservation, Refusal> {
        self.place(PER_READ, version, share)
            .ok_or(Refusal::TooManyReads(self.limit))
    }

    /// Room for a write while it waits for its turn.
    pub(super) fn admit_waiting_write(
        &self,
        version: Version,
        share: &Share,
    ) -> Result<Reservation, Refusal> {
        if self.free.available_permits() < PLACES_FOR_READS_ONLY * PER_READ {
            return Err(Refusal::TooManyWrites);
        }
        let bytes = if version == Version::HTTP_2 {
            HTTP2_WRITE_BYTES
        } else {
            HTTP1_WRITE_BYTES
        };
        self.place(bytes, version, share)
            .ok_or(Refusal::TooManyWrites)
    }

    /// Room for what a reply needs while it passes. An eighth of the pool is left for reads.
    pub(super) fn lend_for_a_moment(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        self.lend(bytes, self.limit / 8)
    }

    /// Room for what is remembered. A quarter of the pool is left for reads and their replies.
    pub(super) fn lend_for_long(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        self.lend(bytes, self.limit / 4)
    }

    fn lend(&self, bytes: usize, places_left: usize) -> Option<OwnedSemaphorePermit> {
        let has_room = self.free.available_permits() >= bytes + places_left * PER_READ;
        has_room.then(|| self.take(bytes))?
    }

    fn place(&self, bytes: usize, version: Version, share: &Share) -> Option<Reservation> {
        let mut share = lock(&share.0);
        let connection = match share.upgrade() {
            Some(taken) => taken,
            None if version == Version::HTTP_2 => Arc::new(self.take(HTTP2_PLACES * PER_READ)?),
            None => Arc::new(self.take(HTTP1_PLACES * PER_READ)?),
        };
        *share = Arc::downgrade(&connection);
        Some(Reservation {
            _own: self.take(bytes)?,
            _connection: connection,
        })
    }

    fn take(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.free)
            .try_acquire_many_owned(bytes as u32)
            .ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_counts_once_while_it_has_open_reads() {
        let capacity = Capacity::new(24);
        let shared = Share::default();
        let fill = |admit: &dyn Fn() -> Result<Reservation, Refusal>| {
            Vec::from_iter((0..100).map_while(|_| admit().ok())).len()
        };
        assert_eq!(fill(&|| capacity.admit(Version::HTTP_2, &shared)), 21);
        assert_eq!(
            fill(&|| capacity.admit(Version::HTTP_2, &Share::default())),
            6
        );
        assert_eq!(
            fill(&|| capacity.admit(Version::HTTP_11, &Share::default())),
            12
        );
    }
}
