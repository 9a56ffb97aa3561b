//! The body of a reply from the upstream.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use h2::{FlowControl, RecvStream};
use hyper::body::{Body, Frame, Incoming};

use super::backlog::Backlog;
use super::error::{Error, Fault};
use super::http2::StreamPermit;
use super::kept::KeptBody;
use super::options::Lane;
use super::windows::Window;

/// A reply's body. Dropping it frees its stream or connection.
pub(crate) struct Download {
    transport: Transport,
    _stream: Option<(StreamPermit, Window)>,
    /// How long the upstream took to send the headers.
    pub(crate) waited: Duration,
    /// Whether a part counts against the window until it is dropped. Whoever sets this, or reads a
    /// watch, must not keep the parts.
    pub(crate) is_paced: bool,
}

enum Transport {
    Http1(Incoming),
    Kept(KeptBody),
    Http2(RecvStream),
    Watch(Backlog),
}

/// A part of a paced reply.
struct Lent {
    data: Bytes,
    flow: FlowControl,
}

impl Download {
    pub(super) fn http1(body: Incoming) -> Self {
        Self::over(Transport::Http1(body))
    }

    pub(super) fn kept(body: KeptBody) -> Self {
        Self::over(Transport::Kept(body))
    }

    fn over(transport: Transport) -> Self {
        Self {
            transport,
            _stream: None,
            waited: Duration::ZERO,
            is_paced: false,
        }
    }

    pub(super) fn http2(
        stream: RecvStream,
        lane: Lane,
        permit: StreamPermit,
        window: Window,
    ) -> Self {
        let transport = match lane {
            Lane::Watch => Transport::Watch(Backlog::new(stream)),
            Lane::Request | Lane::Upgrade => Transport::Http2(stream),
        };
        Self {
            _stream: Some((permit, window)),
            ..Self::over(transport)
        }
    }
}

impl Body for Download {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let is_paced = self.is_paced;
        let frame = match &mut self.transport {
            Transport::Http1(body) => {
                return Pin::new(body)
                    .poll_frame(cx)
                    .map_err(|error| Error::from_chain(Fault::Body, &error));
            }
            Transport::Kept(body) => return body.poll_frame(cx),
            Transport::Http2(stream) => next_frame(stream, is_paced, cx),
            Transport::Watch(backlog) => backlog.poll_data(cx).map_ok(Frame::data),
        };
        frame.map_err(|error| Error::from_chain(Fault::Body, &error))
    }

    fn is_end_stream(&self) -> bool {
        match &self.transport {
            Transport::Http1(body) => body.is_end_stream(),
            Transport::Kept(body) => body.is_end_stream(),
            Transport::Http2(stream) => stream.is_end_stream(),
            Transport::Watch(_) => false,
        }
    }
}

fn next_frame(
    stream: &mut RecvStream,
    is_paced: bool,
    cx: &mut Context<'_>,
) -> Poll<Option<Result<Frame<Bytes>, h2::Error>>> {
    let Some(mut data) = ready!(stream.poll_data(cx)?) else {
        return Poll::Ready(
            ready!(stream.poll_trailers(cx)?).map(|trailers| Ok(Frame::trailers(trailers))),
        );
    };
    if is_paced && !stream.is_end_stream() {
        data = Bytes::from_owner(Lent {
            data,
            flow: stream.flow_control().clone(),
        });
    } else {
        stream.flow_control().release_capacity(data.len())?;
    }
    Poll::Ready(Some(Ok(Frame::data(data))))
}

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        self.flow.release_capacity(self.data.len()).ok();
    }
}
