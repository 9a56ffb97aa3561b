//! The body that a caller receives.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use hyper::Response;
use hyper::body::{Body, Frame};
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::WaitForCancellationFutureOwned;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::Proxy;
use super::capacity::Reservation;
use super::stage::{Polled, Stage, poll_through};
use crate::client::upstream::{Download, Error};
use crate::kube::api::Encoding;
use crate::sidecar::copies::{MAX_OBJECT_BYTES, Tap};
use crate::sidecar::lookup::Budget;
use crate::sidecar::telemetry::{OpenWatch, Telemetry};

/// A reply's body, with all that looks at it or lasts as long as it does.
pub(super) struct Reply {
    source: Source,
    stages: Vec<Box<dyn Stage>>,
    endless: Option<Endless>,
    /// A read's place among those that may be open.
    pub(super) reservation: Option<Reservation>,
    _in_flight: Option<TaskTrackerToken>,
}

/// The body as it comes, with those who look at it that way.
struct Source {
    content: Content,
    copy: Option<Box<PartialCopy>>,
    tap: Option<Box<Tap>>,
}

enum Content {
    Local(Option<Bytes>),
    Upstream(Download, Arc<Telemetry>),
}

type CopyReader = Box<dyn FnOnce(Bytes) + Send>;

/// A copy of the body in the making, and those who wait for it.
#[derive(Default)]
struct PartialCopy {
    bytes: Vec<u8>,
    length: Option<usize>,
    readers: Vec<CopyReader>,
    /// One who also takes a large body, and the memory for that.
    any_size: Option<(CopyReader, Budget)>,
    loans: Vec<OwnedSemaphorePermit>,
}

/// A watch or a followed log, which a shutdown has to end.
struct Endless {
    stopping: Pin<Box<WaitForCancellationFutureOwned>>,
    /// In a JSON watch each line is an event, and it is only ended between two.
    by_line: bool,
    mid_line: bool,
    watch: Option<OpenWatch>,
}

impl Reply {
    fn new(content: Content) -> Self {
        Self {
            source: Source {
                content,
                copy: None,
                tap: None,
            },
            stages: Vec::new(),
            endless: None,
            reservation: None,
            _in_flight: None,
        }
    }

    pub(super) fn local(body: Bytes) -> Self {
        Self::new(Content::Local(Some(body)))
    }

    pub(super) fn upstream(download: Download, telemetry: Arc<Telemetry>) -> Self {
        Self::new(Content::Upstream(download, telemetry))
    }

    pub(super) fn upstream_time(&self) -> Option<Duration> {
        match &self.source.content {
            Content::Local(_) => None,
            Content::Upstream(download, _) => Some(download.waited),
        }
    }

    pub(super) fn set_tap(&mut self, tap: Option<Tap>) {
        self.source.tap = tap.map(Box::new);
    }

    /// Has the body changed by one more stage, after those that it has.
    pub(super) fn add_stage(&mut self, stage: impl Stage + 'static) {
        self.stages.reserve_exact(1);
        self.stages.push(Box::new(stage));
    }

    /// Makes a shutdown wait for this body.
    pub(super) fn hold(&mut self, token: TaskTrackerToken) {
        self._in_flight = Some(token);
    }

    pub(super) fn make_endless(response: &mut Response<Self>, proxy: &Proxy, watch: bool) {
        if response.status().is_success() {
            response.body_mut().endless = Some(Endless {
                stopping: Box::pin(proxy.stopping.clone().cancelled_owned()),
                by_line: watch
                    && crate::sidecar::lookup::encoding(response.headers()) == Some(Encoding::Json),
                mid_line: false,
                watch: watch.then(|| proxy.telemetry.metrics.open_watch()),
            });
        }
    }

    /// Calls `reader` with the whole body, if it is small, before the caller has received its last
    /// byte.
    pub(super) fn copy_to(
        response: &mut Response<Self>,
        reader: impl FnOnce(Bytes) + Send + 'static,
    ) {
        let length = crate::sidecar::lookup::length(response.headers(), response.body());
        if length.is_none_or(|length| length <= MAX_OBJECT_BYTES) {
            let copy = response.body_mut().source.copy.get_or_insert_default();
            copy.length = length;
            copy.readers.push(Box::new(reader));
        }
    }

    /// The same for a body of any size, for as long as `budget` can lend the memory.
    pub(super) fn copy_any_to(
        response: &mut Response<Self>,
        budget: &Budget,
        reader: impl FnOnce(Bytes) + Send + 'static,
    ) {
        let length = crate::sidecar::lookup::length(response.headers(), response.body());
        let copy = response.body_mut().source.copy.get_or_insert_default();
        copy.length = length;
        copy.any_size = Some((Box::new(reader), budget.clone()));
    }
}

impl Source {
    /// The next piece, which all who look at the body are shown.
    fn poll(&mut self, cx: &mut Context<'_>) -> Polled {
        let (download, telemetry) = match &mut self.content {
            Content::Local(body) => {
                return Poll::Ready(body.take().map(|body| Ok(Frame::data(body))));
            }
            Content::Upstream(download, telemetry) => (download, telemetry),
        };
        let next = ready!(Pin::new(download).poll_frame(cx));
        match &next {
            Some(Ok(frame)) => {
                let data = frame.data_ref().map_or(&[][..], |data| data);
                if let Some(tap) = &mut self.tap {
                    tap.feed(data);
                }
                self.feed_copy(data, self.has_ended());
            }
            Some(Err(error)) => telemetry.upstream_error(error),
            None => self.feed_copy(&[], true),
        }
        Poll::Ready(next)
    }

    fn has_ended(&self) -> bool {
        match &self.content {
            Content::Local(body) => body.is_none(),
            Content::Upstream(download, _) => download.is_end_stream(),
        }
    }

    fn feed_copy(&mut self, data: &[u8], ended: bool) {
        let Some(mut copy) = self.copy.take() else {
            return;
        };
        if copy.bytes.len() + data.len() > MAX_OBJECT_BYTES {
            let budget = copy.any_size.as_ref().map(|(_, budget)| budget);
            let Some(loan) = budget.and_then(|budget| budget.lend(data.len())) else {
                return;
            };
            copy.loans.push(loan);
            copy.readers.clear();
        }
        copy.bytes.extend_from_slice(data);
        if ended || copy.length == Some(copy.bytes.len()) {
            let whole = Bytes::from(copy.bytes.into_boxed_slice());
            drop(copy.loans);
            let any_size = copy.any_size.map(|(reader, _)| reader);
            for reader in copy.readers.into_iter().chain(any_size) {
                reader(whole.clone());
            }
        } else {
            self.copy = Some(copy);
        }
    }
}

impl Body for Reply {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let this = self.get_mut();
        if this.endless.as_mut().is_some_and(|endless| {
            !endless.mid_line && endless.stopping.as_mut().poll(cx).is_ready()
        }) {
            return Poll::Ready(None);
        }
        let next = ready!(poll_through(
            &mut this.stages,
            &mut |cx| this.source.poll(cx),
            cx
        ));
        match (&next, &mut this.endless) {
            (Some(Ok(frame)), Some(endless)) => {
                if let Some(last) = frame.data_ref().and_then(|data| data.last()) {
                    endless.mid_line = endless.by_line && *last != b'\n';
                }
            }
            // client-go resumes a watch after an end of file, also within an event, which is
            // what it sees of a lost connection. After a reset it lists everything again: see
            // `receive` in
            // <https://github.com/kubernetes/apimachinery/blob/v0.34.3/pkg/watch/streamwatcher.go>.
            (Some(Err(_)), Some(endless)) if endless.watch.is_some() => return Poll::Ready(None),
            _ => {}
        }
        Poll::Ready(next)
    }

    fn is_end_stream(&self) -> bool {
        self.stages.is_empty() && self.source.has_ended()
    }
}
