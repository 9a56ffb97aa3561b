//! The body of a request to the upstream.

use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};

/// A request body: what has been read of it, then what has not.
#[derive(Debug, Default)]
pub(crate) struct Payload {
    pub(crate) read: Bytes,
    pub(crate) unread: Option<Incoming>,
}

impl<T: Into<Bytes>> From<T> for Payload {
    fn from(whole: T) -> Self {
        Self {
            read: whole.into(),
            unread: None,
        }
    }
}

impl Payload {
    pub(crate) fn unread(body: Incoming) -> Self {
        Self {
            read: Bytes::new(),
            unread: Some(body).filter(|body| !body.is_end_stream()),
        }
    }

    pub(super) fn try_clone(&self) -> Option<Self> {
        self.unread.is_none().then(|| self.read.clone().into())
    }
}

impl Body for Payload {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        if !self.read.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.read)))));
        }
        self.unread
            .as_mut()
            .map_or(Poll::Ready(None), |unread| Pin::new(unread).poll_frame(cx))
    }

    fn is_end_stream(&self) -> bool {
        self.read.is_empty() && self.unread.as_ref().is_none_or(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        let unread = self
            .unread
            .as_ref()
            .map_or(Some(0), |unread| unread.size_hint().exact());
        unread
            .map(|unread| SizeHint::with_exact(unread + self.read.len() as u64))
            .unwrap_or_default()
    }
}
