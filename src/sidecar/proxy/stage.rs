//! The steps that change a reply's body on its way to the caller.

use std::task::{Context, Poll, ready};

use bytes::Bytes;
use hyper::body::Frame;

use crate::client::upstream::Error;

/// The most that a stage works on at once.
pub(super) const MAX_PIECE: usize = 64 << 10;

pub(super) type Polled = Poll<Option<Result<Frame<Bytes>, Error>>>;

/// One such step. It is fed only when it has nothing more to give, so a slow caller slows the upstream.
pub(super) trait Stage: Send {
    fn feed(&mut self, piece: Bytes);

    /// The next piece of output, which may be empty. `None` once the stage needs to be fed.
    fn poll_output(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Bytes, Error>>>;
}

/// The next piece of `source`, as it comes out of the last of the stages.
pub(super) fn poll_through(
    stages: &mut [Box<dyn Stage>],
    source: &mut impl FnMut(&mut Context<'_>) -> Polled,
    cx: &mut Context<'_>,
) -> Polled {
    let Some((last, earlier)) = stages.split_last_mut() else {
        return source(cx);
    };
    loop {
        match ready!(last.poll_output(cx)?) {
            Some(piece) if piece.is_empty() => {}
            Some(piece) => return Poll::Ready(Some(Ok(Frame::data(piece)))),
            None => match ready!(poll_through(earlier, source, cx)?) {
                Some(frame) => last.feed(frame.into_data().unwrap_or_default()),
                None => return Poll::Ready(None),
            },
        }
    }
}

/// Bytes that were put together here. They keep what pays for them, such as the upstream's piece,
/// until they have been sent.
pub(super) fn paid_by(bytes: Vec<u8>, payment: impl Send + 'static) -> Bytes {
    struct Paid<T> {
        bytes: Vec<u8>,
        _payment: T,
    }
    impl<T> AsRef<[u8]> for Paid<T> {
        fn as_ref(&self) -> &[u8] {
            &self.bytes
        }
    }
    Bytes::from_owner(Paid {
        bytes,
        _payment: payment,
    })
}

/// Takes the first bytes off `input`. With the last ones it lets go of the upstream's piece, without
/// which no other comes.
pub(super) fn take_front(input: &mut Bytes, length: usize) -> Bytes {
    if length >= input.len() {
        return std::mem::take(input);
    }
    input.split_to(length)
}
