//! Shares HTTP/2's windows out of a fixed total.
//!
//! A stream's window is what its reply may hold in memory while the caller reads nothing. h2 sets
//! it for a whole connection, so each size has connections of its own. The first streams get wide
//! windows. The narrowest never runs out, so no request waits for another's reader.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::options::Lane;
use crate::budgets::{NARROWEST_WINDOW, REQUEST_WINDOWS, WATCH_WINDOWS};

pub(super) const WIDEST: usize = REQUEST_WINDOWS[0].1;

pub(super) struct Windows([(Arc<Semaphore>, u32); 2]);

/// One stream's share, until it is dropped.
pub(super) struct Window {
    pub(super) bytes: u32,
    _share: Option<OwnedSemaphorePermit>,
}

impl Windows {
    pub(super) fn of(lane: Lane) -> Self {
        let sizes = if lane == Lane::Watch {
            WATCH_WINDOWS
        } else {
            REQUEST_WINDOWS
        };
        Self(sizes.map(|(streams, bytes)| (Arc::new(Semaphore::new(streams)), bytes as u32)))
    }

    pub(super) fn take(&self) -> Window {
        for (streams, bytes) in &self.0 {
            if let Ok(share) = Arc::clone(streams).try_acquire_owned() {
                return Window {
                    bytes: *bytes,
                    _share: Some(share),
                };
            }
        }
        Window {
            bytes: NARROWEST_WINDOW as u32,
            _share: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thousand_streams_share_32_mib_and_give_it_back() {
        let windows = Windows::of(Lane::Request);
        let taken = Vec::from_iter((0..1000).map(|_| windows.take()));
        assert!(taken.iter().map(|window| window.bytes).sum::<u32>() < 32 << 20);
        drop(taken);
        assert_eq!(windows.take().bytes as usize, WIDEST);
    }
}
