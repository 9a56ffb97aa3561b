//! Takes the gzip off a reply whose quantities are to be respelled. The caller is on the same host, so
//! it is not put on again.

use std::io::Write;
use std::task::{Context, Poll};

use bytes::Bytes;
use flate2::write::GzDecoder;
use tokio::sync::OwnedSemaphorePermit;

use crate::client::upstream::{Error, Fault};
use crate::sidecar::proxy::stage::{Stage, take_front};

/// The decoder's window and buffers, and the piece that it gives.
pub(super) const MEMORY: usize = 256 << 10;

pub(super) struct Inflater {
    decoder: GzDecoder<Vec<u8>>,
    input: Bytes,
    _room: Option<OwnedSemaphorePermit>,
}

impl Inflater {
    pub(super) fn new(room: Option<OwnedSemaphorePermit>) -> Self {
        Self {
            decoder: GzDecoder::new(Vec::new()),
            input: Bytes::new(),
            _room: room,
        }
    }

    /// One `write` fills the decoder's buffer at most once, however much the input holds.
    fn inflate_some(&mut self) -> std::io::Result<Bytes> {
        let taken = self.decoder.write(&self.input)?;
        self.decoder.flush()?;
        let output = std::mem::take(self.decoder.get_mut());
        if taken == 0 && output.is_empty() {
            return Err(std::io::Error::other(
                "the gzip stream goes on after its end",
            ));
        }
        take_front(&mut self.input, taken);
        Ok(output.into())
    }
}

impl Stage for Inflater {
    fn feed(&mut self, piece: Bytes) {
        self.input = piece;
    }

    fn poll_output(&mut self, _: &mut Context<'_>) -> Poll<Option<Result<Bytes, Error>>> {
        if self.input.is_empty() {
            return Poll::Ready(None);
        }
        Poll::Ready(Some(
            self.inflate_some()
                .map_err(|error| Error::new(Fault::Body, error)),
        ))
    }
}
