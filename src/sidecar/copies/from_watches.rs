//! Takes copies from the events of a watch, which is where controllers get their objects.
//!
//! The relay only sets events aside. A write parses the one that it needs, and the rest are parsed when
//! many wait.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use hyper::header::DATE;
use hyper::http::request::Parts;
use hyper::{Response, StatusCode};
use jiff::Timestamp;
use memchr::memmem;
use tokio::sync::Notify;

use super::{Copies, Key, MAX_OBJECT_BYTES, asks_for_a_view};
use crate::budgets;
use crate::kube::api::{self, Encoding, Target};
use crate::kube::object::ObjectMeta;
use crate::kube::wire::watch::{Boundaries, WatchEvent, take_frame};
use crate::rules::update::RecentCopy;
use crate::sidecar::lookup::{self, Caller};
use crate::sync::lock;

/// Once so many bytes of events wait, they are parsed. So no write has more than this to search.
const MANY_BYTES: usize = 64 << 10;

/// What all the events of one watch have in common.
struct TappedWatch {
    /// Its target is the watched collection.
    key: Key,
    /// When the watch began, by the server's clock.
    opened: Option<Timestamp>,
}

/// Listens to one watch, and sets its whole events aside.
pub(crate) struct Tap {
    copies: Arc<Copies>,
    watch: Arc<TappedWatch>,
    boundaries: Boundaries,
    /// The start of the event that is arriving. `None` if that event is not being copied.
    unfinished: Option<Vec<u8>>,
}

/// The events of all watches that have been set aside, and not yet parsed.
#[derive(Default)]
pub(super) struct WaitingEvents {
    queue: Mutex<Queue>,
    has_many: Notify,
}

#[derive(Default)]
struct Queue {
    pieces: Vec<WatchPiece>,
    bytes: usize,
}

/// One or more whole events of one watch.
struct WatchPiece {
    watch: Arc<TappedWatch>,
    /// The fingerprint of the schema that was current when they arrived.
    schema: Option<u64>,
    events: Vec<u8>,
}

impl Tap {
    /// `None` unless the reply is a watch of whole objects, of a resource that may be kept.
    pub(crate) fn of<B>(
        copies: &Arc<Copies>,
        request: &Parts,
        response: &Response<B>,
    ) -> Option<Self> {
        let target = Target::parse_read(request.uri.path())?;
        let is_worth_a_look = response.status() == StatusCode::OK
            && api::is_watch(request.uri.path(), request.uri.query().unwrap_or_default())
            && copies.store.keeps(&target)
            && !asks_for_a_view(request);
        if !is_worth_a_look {
            return None;
        }
        let encoding = lookup::stream_encoding(response.headers())?;
        let key = Key {
            caller: Caller::of(&request.headers).identity,
            target,
            encoding,
        };
        Some(Self {
            copies: Arc::clone(copies),
            watch: Arc::new(TappedWatch {
                key,
                opened: date(response),
            }),
            boundaries: Boundaries::new(encoding),
            unfinished: Some(Vec::new()),
        })
    }

    /// Takes in the watch's next piece, which may begin and end anywhere in an event.
    pub(crate) fn feed(&mut self, piece: &[u8]) {
        let key = &self.watch.key;
        let is_wanted = self
            .copies
            .access
            .may_get_somewhere(key.caller, &key.target.resource);

        let mut rest = piece;
        if let Some((first_end, last_end)) = self.boundaries.advance(piece) {
            let start = self.unfinished.replace(Vec::new());
            if is_wanted {
                let events = match start {
                    Some(start) => [&start, &piece[..last_end]].concat(),
                    None => piece[first_end..last_end].to_vec(),
                };
                self.copies.events.offer(WatchPiece {
                    watch: Arc::clone(&self.watch),
                    schema: self.copies.schemas.held(&key.target),
                    events,
                });
            }
            rest = &piece[last_end..];
        }

        match &mut self.unfinished {
            _ if rest.is_empty() => {}
            Some(start) if is_wanted && start.len() + rest.len() <= MAX_OBJECT_BYTES => {
                start.extend_from_slice(rest)
            }
            _ => self.unfinished = None,
        }
    }
}

fn date<B>(response: &Response<B>) -> Option<Timestamp> {
    let text = response.headers().get(DATE)?.to_str().ok()?;
    jiff::fmt::rfc2822::DateTimeParser::new()
        .parse_timestamp(text)
        .ok()
}

impl WaitingEvents {
    /// Sets events aside, if there is room.
    fn offer(&self, piece: WatchPiece) {
        let mut queue = lock(&self.queue);
        let bytes = piece.events.len();
        if bytes > 0 && queue.bytes + bytes <= budgets::WAITING_EVENTS {
            queue.bytes += bytes;
            queue.pieces.push(piece);
        }
        if queue.bytes > MANY_BYTES {
            self.has_many.notify_one();
        }
    }
}

impl Copies {
    /// A task that copies the waiting events whenever there are many. It never ends.
    pub(crate) async fn copy_in_background(self: Arc<Self>) {
        loop {
            self.events.has_many.notified().await;
            // Every task that is ready runs first, and among them the one that sends these events.
            tokio::task::yield_now().await;
            self.copy_waiting_events();
        }
    }

    pub(super) fn copy_waiting_events(&self) {
        let queue = std::mem::take(&mut *lock(&self.events.queue));
        for piece in queue.pieces {
            for frame in piece.frames() {
                if let Some(event) = piece.read(frame) {
                    self.keep(event);
                }
            }
        }
    }

    /// Copies the newest waiting event of one object, and parses no other's.
    pub(super) fn copy_waiting_event_of(&self, key: &Key) {
        let name = name_in_event(key);
        let name = memmem::Finder::new(&name);
        let queue = lock(&self.events.queue);
        for piece in queue
            .pieces
            .iter()
            .rev()
            .filter(|piece| piece.watch.may_show(key))
        {
            let candidates: Vec<_> = piece
                .frames()
                .filter(|frame| name.find(frame).is_some())
                .collect();
            let mut events = candidates
                .into_iter()
                .rev()
                .filter_map(|frame| piece.read(frame));
            if let Some(event) = events.find(|event| event.key == *key) {
                return self.keep(event);
            }
        }
    }

    fn keep(&self, event: ReadEvent<'_>) {
        if event.object.len() <= MAX_OBJECT_BYTES
            && self.access.may_get(event.key.caller, &event.key.target)
        {
            let copy = RecentCopy {
                object: Bytes::copy_from_slice(event.object),
                schema: event.schema,
                written: event.is_of_a_write,
            };
            self.store.insert(event.key, copy, event.version);
        }
    }
}

/// Bytes that each event of this object holds. A name that JSON has to escape is not found, and its
/// write then makes a lookup.
fn name_in_event(key: &Key) -> Vec<u8> {
    match key.encoding {
        Encoding::Json => format!("\"name\":\"{}\"", key.target.name).into(),
        Encoding::Protobuf => key.target.name.clone().into(),
    }
}

/// An addition or a change, with what a copy of its object needs.
struct ReadEvent<'a> {
    key: Key,
    object: &'a [u8],
    version: Option<u64>,
    schema: Option<u64>,
    is_of_a_write: bool,
}

impl TappedWatch {
    fn may_show(&self, object: &Key) -> bool {
        self.key.caller == object.caller
            && self.key.encoding == object.encoding
            && self.key.target.resource == object.target.resource
    }
}

impl WatchPiece {
    fn frames(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = &self.events[..];
        std::iter::from_fn(move || take_frame(self.watch.key.encoding, &mut rest))
    }

    fn read<'a>(&self, frame: &'a [u8]) -> Option<ReadEvent<'a>> {
        let (event, meta) = ObjectMeta::of_event(self.watch.key.encoding, frame)?;
        // A watch may begin with the objects that exist, and those are reads like any other.
        let is_new = meta
            .created
            .zip(self.watch.opened)
            .is_some_and(|(created, opened)| created >= opened);
        let mut key = self.watch.key.clone();
        key.target.namespace = meta.namespace;
        key.target.name = meta.name;
        Some(ReadEvent {
            key,
            object: event.object()?,
            version: meta.version.parse().ok(),
            schema: self.schema,
            is_of_a_write: is_new || matches!(event, WatchEvent::Modified(_)),
        })
    }
}
