//! The unread part of a watch.
//!
//! Each frame that h2 holds keeps alive the whole buffer that it was read into, so a stalled watch
//! of small events would hold many times its window. A task therefore takes the frames as they
//! come, and copies them into one piece.

use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use h2::{FlowControl, RecvStream};
use tokio_util::task::AbortOnDropHandle;

use crate::sync::lock;

pub(super) struct Backlog {
    shared: Arc<Mutex<Shared>>,
    _filler: AbortOnDropHandle<()>,
}

struct Shared {
    bytes: Vec<u8>,
    /// Set once the stream has ended.
    end: Option<Result<(), h2::Error>>,
    /// One piece at a time is on its way to the caller, and the rest gathers here meanwhile.
    is_lent: bool,
    reader: Option<Waker>,
    flow: FlowControl,
}

/// Its bytes count against the window until they have been sent on.
struct Piece {
    bytes: Vec<u8>,
    shared: Arc<Mutex<Shared>>,
}

impl Backlog {
    pub(super) fn new(mut stream: RecvStream) -> Self {
        let shared = Arc::new(Mutex::new(Shared {
            bytes: Vec::new(),
            end: None,
            is_lent: false,
            reader: None,
            flow: stream.flow_control().clone(),
        }));
        let filler = tokio::spawn(fill(stream, Arc::clone(&shared)));
        Self {
            shared,
            _filler: AbortOnDropHandle::new(filler),
        }
    }

    pub(super) fn poll_data(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Bytes, h2::Error>>> {
        let mut shared = lock(&self.shared);
        if !shared.is_ready() {
            shared.reader = Some(cx.waker().clone());
            return Poll::Pending;
        }
        if shared.bytes.is_empty() {
            return Poll::Ready(shared.end.replace(Ok(())).and_then(Result::err).map(Err));
        }
        shared.is_lent = true;
        let piece = Piece {
            bytes: std::mem::take(&mut shared.bytes),
            shared: Arc::clone(&self.shared),
        };
        Poll::Ready(Some(Ok(Bytes::from_owner(piece))))
    }
}

async fn fill(mut stream: RecvStream, shared: Arc<Mutex<Shared>>) {
    loop {
        let next = stream.data().await;
        let mut shared = lock(&shared);
        match next {
            Some(Ok(data)) => shared.bytes.extend_from_slice(&data),
            Some(Err(error)) => shared.end = Some(Err(error)),
            None => shared.end = Some(Ok(())),
        }
        shared.wake_if_ready();
        if shared.end.is_some() {
            return;
        }
    }
}

impl Shared {
    fn is_ready(&self) -> bool {
        if self.bytes.is_empty() {
            self.end.is_some()
        } else {
            !self.is_lent
        }
    }

    fn wake_if_ready(&mut self) {
        if self.is_ready()
            && let Some(reader) = self.reader.take()
        {
            reader.wake();
        }
    }
}

impl AsRef<[u8]> for Piece {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        let mut shared = lock(&self.shared);
        shared.is_lent = false;
        shared.flow.release_capacity(self.bytes.len()).ok();
        shared.wake_if_ready();
    }
}
