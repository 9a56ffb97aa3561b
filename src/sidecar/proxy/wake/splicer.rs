//! Puts the extra event into one watch, just before the write's own and in the same piece.
//!
//! While none of the caller's writes is expected, pieces pass untouched. Otherwise an event is held
//! until its end has arrived, since it cannot be recognised sooner. An event that had begun to pass
//! before a write was registered cannot be that write's.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use hyper::header::ACCEPT;
use hyper::http::request::Parts;
use hyper::{Response, StatusCode};
use memchr::memmem;
use tokio::sync::OwnedSemaphorePermit;

use super::catch_up::CatchUp;
use super::expected::{AwaitedEvent, Informer};
use super::{Audience, Wakes};
use crate::client::upstream::Error;
use crate::kube::api::{self, Encoding, Target};
use crate::kube::object::ObjectMeta;
use crate::kube::wire::watch::{self, Boundaries, WatchEvent};
use crate::rules::config::{Mode, Wake};
use crate::sidecar::lookup::{self, Principal};
use crate::sidecar::proxy::Proxy;
use crate::sidecar::proxy::stage::{Stage, paid_by, take_front};

const UID_KEY: &[u8] = b"\"uid\":\"";

/// Stands between one watch and its caller.
pub(in crate::sidecar::proxy) struct Splicer {
    watch: Watch,
    boundaries: Boundaries,
    input: Bytes,
    unfinished: Unfinished,
    phase: SplicePhase,
}

/// One open watch, as the wakes know it.
pub(super) struct Watch {
    pub(super) wakes: Arc<Wakes>,
    pub(super) audience: Audience,
    pub(super) informer: Informer,
    pub(super) encoding: Encoding,
}

/// The event whose end has yet to arrive.
#[derive(Default)]
enum Unfinished {
    /// The last piece ended between two events.
    #[default]
    None,
    /// Its start has been sent on, so its rest follows as it comes.
    Passing,
    HeldBack(Vec<u8>, Vec<OwnedSemaphorePermit>),
}

enum SplicePhase {
    /// The watch begins with the objects that exist. Wakes that are overdue follow those.
    Listing(Box<CatchUp>),
    CatchingUp(BoxStream<'static, Bytes>),
    Following,
}

impl Splicer {
    /// `None` for a watch that can never need an extra event.
    pub(in crate::sidecar::proxy) fn of<B>(
        proxy: &Arc<Proxy>,
        request: &Parts,
        response: &Response<B>,
    ) -> Option<Self> {
        let target = Target::parse_read(request.uri.path())?;
        let settings = proxy.config.in_force().settings(&target.resource);
        let is_wanted = settings.mode == Mode::Rewrite && settings.wake == Wake::Auto;
        if !target.resource.may_be_custom()
            || !(is_wanted || proxy.config.may_change)
            || response.status() != StatusCode::OK
        {
            return None;
        }
        let query = request.uri.query().unwrap_or_default();
        let selectors = ["labelSelector", "fieldSelector"].map(|name| api::parameter(query, name));
        let mut splicer = Self::new(Watch {
            wakes: Arc::clone(&proxy.wakes),
            audience: (Principal::of(&request.headers), target.resource.clone()),
            informer: Informer(proxy.wakes.hasher.hash_one((
                &target,
                selectors,
                request.headers.get(ACCEPT),
            ))),
            // A watch of metadata alone has all that is needed, too.
            encoding: lookup::stream_encoding(response.headers())?,
        });
        let start =
            api::parameter(query, "resourceVersion").and_then(|version| version.parse().ok());
        splicer.phase = match (CatchUp::of(proxy, &splicer.watch, request, target), start) {
            (Some(catch_up), _) if api::is_watch_list(query) => {
                SplicePhase::Listing(Box::new(catch_up))
            }
            (Some(catch_up), Some(start @ 1..)) => SplicePhase::CatchingUp(catch_up.at(start)),
            _ => SplicePhase::Following,
        };
        Some(splicer)
    }

    pub(super) fn new(watch: Watch) -> Self {
        watch.wakes.count_watch(&watch.audience, 1);
        Self {
            boundaries: Boundaries::new(watch.encoding),
            watch,
            input: Bytes::new(),
            unfinished: Unfinished::None,
            phase: SplicePhase::Following,
        }
    }

    /// Takes the input up to the end of the next event, and gives what the caller gets for it now.
    fn relay_next(&mut self) -> Bytes {
        let end = self.boundaries.next_end(&self.input);
        let part = take_front(&mut self.input, end.unwrap_or(usize::MAX));
        let (mut held, mut room) = match std::mem::take(&mut self.unfinished) {
            Unfinished::Passing => return self.pass(part, end.is_some()),
            Unfinished::None if end.is_some() => {
                return match self.look_at(&part) {
                    Some(extra) => paid_by([&extra[..], &part].concat(), part),
                    None => part,
                };
            }
            Unfinished::None => Default::default(),
            Unfinished::HeldBack(held, room) => (held, room),
        };
        // Each byte may be sent twice. Without room, the wake is left for the object's next event, or
        // for the next watch.
        let more_room = self.watch.wakes.room.lend_for_a_moment(2 * part.len());
        held.extend_from_slice(&part);
        let Some(more_room) = more_room else {
            return self.pass(paid_by(held, (room, part)), end.is_some());
        };
        room.push(more_room);
        if end.is_none() {
            self.unfinished = Unfinished::HeldBack(held, room);
            return Bytes::new();
        }
        match self.look_at(&held) {
            Some(extra) => paid_by([extra, held].concat(), (room, part)),
            None => paid_by(held, (room, part)),
        }
    }

    fn pass(&mut self, bytes: Bytes, ends_an_event: bool) -> Bytes {
        self.unfinished = if ends_an_event {
            Unfinished::None
        } else {
            Unfinished::Passing
        };
        bytes
    }

    /// Looks at one whole event, and gives the extra one that is to go before it.
    fn look_at(&mut self, frame: &[u8]) -> Option<Vec<u8>> {
        let encoding = self.watch.encoding;
        if matches!(self.phase, SplicePhase::Listing(_))
            && let Some(version) = end_of_initial_events(encoding, frame)
            && let SplicePhase::Listing(catch_up) =
                std::mem::replace(&mut self.phase, SplicePhase::Following)
        {
            self.phase = SplicePhase::CatchingUp(catch_up.at(version));
        }
        if encoding == Encoding::Json && !self.watch.may_be_expected(frame) {
            return None;
        }
        let (WatchEvent::Modified(object), meta) = ObjectMeta::of_event(encoding, frame)? else {
            return None;
        };
        let expected = self.watch.expected(&meta.uid)?;
        let forerunner = expected.claim(self.watch.informer, encoding, (object, &meta), true)?;
        self.watch
            .wakes
            .note_delivery(&self.watch.audience, &expected);
        Some(watch::frame(encoding, "MODIFIED", &forerunner))
    }

    fn has_to_look(&self) -> bool {
        let has_any = self
            .watch
            .wakes
            .with_expected(&self.watch.audience, |expected| !expected.is_empty());
        has_any == Some(true) || matches!(self.unfinished, Unfinished::HeldBack(..))
    }
}

impl Stage for Splicer {
    fn feed(&mut self, piece: Bytes) {
        self.input = piece;
    }

    fn poll_output(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Bytes, Error>>> {
        if let SplicePhase::CatchingUp(events) = &mut self.phase {
            match ready!(events.poll_next_unpin(cx)) {
                Some(events) => return Poll::Ready(Some(Ok(events))),
                None => self.phase = SplicePhase::Following,
            }
        }
        if self.input.is_empty() {
            return Poll::Ready(None);
        }
        if self.has_to_look() {
            return Poll::Ready(Some(Ok(self.relay_next())));
        }
        let piece = std::mem::take(&mut self.input);
        let ends_an_event = self
            .boundaries
            .advance(&piece)
            .is_some_and(|(_, last)| last == piece.len());
        Poll::Ready(Some(Ok(self.pass(piece, ends_an_event))))
    }
}

impl Drop for Splicer {
    fn drop(&mut self) {
        self.watch.wakes.count_watch(&self.watch.audience, -1);
    }
}

impl Watch {
    fn expected(&self, uid: &str) -> Option<Arc<AwaitedEvent>> {
        self.wakes
            .with_expected(&self.audience, |expected| expected.get(uid).cloned())?
    }

    /// A search in a JSON event's text, which spares nearly all events the parser.
    fn may_be_expected(&self, frame: &[u8]) -> bool {
        for at in memmem::find_iter(frame, UID_KEY) {
            let uid = frame[at + UID_KEY.len()..]
                .split(|byte| *byte == b'"')
                .next();
            let Some(expected) =
                self.expected(str::from_utf8(uid.unwrap_or_default()).unwrap_or_default())
            else {
                continue;
            };
            let own = expected.version().unwrap_or_default().to_string();
            if expected.is_overdue_for(self.informer)
                || memmem::find(frame, own.as_bytes()).is_some()
            {
                return true;
            }
        }
        false
    }
}

/// The version of the bookmark that ends a watch's initial events, if this is that bookmark:
/// <https://github.com/kubernetes/apimachinery/blob/v0.34.3/pkg/apis/meta/v1/types.go>.
fn end_of_initial_events(encoding: Encoding, frame: &[u8]) -> Option<u64> {
    memmem::find(frame, b"k8s.io/initial-events-end")?;
    let WatchEvent::Bookmark(object) = WatchEvent::read(encoding, frame) else {
        return None;
    };
    ObjectMeta::read(encoding, object)
        .ok()?
        .version
        .parse()
        .ok()
}
