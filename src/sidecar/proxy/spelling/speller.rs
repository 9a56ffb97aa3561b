//! Respells the quantities in one reply.

use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;

use super::{Latest, is_shown_in};
use crate::client::upstream::Error;
use crate::kube::api::Resource;
use crate::kube::quantities::{BodyShape, Quantities, Respeller};
use crate::sidecar::live_config::LiveConfig;
use crate::sidecar::proxy::stage::{MAX_PIECE, Stage, paid_by, take_front};
use crate::sync::lock;

pub(super) struct Speller {
    respeller: Option<Respeller>,
    input: Bytes,
    watch: Option<Following>,
}

/// A watch lasts for minutes. Meanwhile its caller's types may arrive, or the mode may change.
struct Following {
    latest: Arc<Latest>,
    config: Arc<LiveConfig>,
    resource: Resource,
    is_mid_event: bool,
}

impl Speller {
    pub(super) fn of_reply(quantities: Arc<Quantities>, payload: BodyShape) -> Self {
        Self {
            respeller: Some(Respeller::new(quantities, payload)),
            input: Bytes::new(),
            watch: None,
        }
    }

    pub(super) fn of_watch(
        latest: Arc<Latest>,
        config: Arc<LiveConfig>,
        resource: Resource,
    ) -> Self {
        Self {
            respeller: None,
            input: Bytes::new(),
            watch: Some(Following {
                latest,
                config,
                resource,
                is_mid_event: false,
            }),
        }
    }

    /// Takes up a change between two events. Says how much of the input may pass before it is asked again.
    fn follow(&mut self) -> usize {
        let Some(watch) = &self.watch else {
            return MAX_PIECE;
        };
        let wanted = watch.quantities();
        let in_use = self.respeller.as_ref().map(Respeller::quantities);
        if wanted.as_ref().map(Arc::as_ptr) != in_use.map(Arc::as_ptr) {
            if watch.is_mid_event {
                return memchr::memchr(b'\n', &self.input)
                    .map_or(MAX_PIECE, |at| MAX_PIECE.min(at + 1));
            }
            self.respeller =
                wanted.map(|quantities| Respeller::new(quantities, BodyShape::WatchEvent));
        }
        if self.respeller.is_some() {
            MAX_PIECE
        } else {
            usize::MAX
        }
    }
}

impl Following {
    fn quantities(&self) -> Option<Arc<Quantities>> {
        let latest = lock(&self.latest).clone();
        latest.filter(|_| {
            !self.config.may_change || is_shown_in(&self.config.in_force().settings(&self.resource))
        })
    }
}

impl Stage for Speller {
    fn feed(&mut self, piece: Bytes) {
        self.input = piece;
    }

    fn poll_output(&mut self, _: &mut Context<'_>) -> Poll<Option<Result<Bytes, Error>>> {
        if self.input.is_empty() {
            return Poll::Ready(None);
        }
        let length = self.follow();
        let piece = take_front(&mut self.input, length);
        if let Some(watch) = &mut self.watch {
            watch.is_mid_event = !piece.ends_with(b"\n");
        }
        let respelled = self
            .respeller
            .as_mut()
            .and_then(|respeller| respeller.respell(&piece));
        Poll::Ready(Some(Ok(match respelled {
            Some(bytes) => paid_by(bytes, piece),
            None => piece,
        })))
    }
}
