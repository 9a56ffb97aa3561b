//! Takes copies from the events of a watch, which is where controllers get their objects.
//!
//! The relay only sets events aside. They are parsed when a write could use one, or when many wait.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use hyper::header::DATE;
use hyper::http::request::Parts;
use hyper::{Response, StatusCode};
use jiff::Timestamp;
use tokio::sync::Notify;

use super::{Copies, Key, MAX_OBJECT_BYTES, asks_for_a_view};
use crate::api::{self, Target};
use crate::budgets;
use crate::decision::ObjectMeta;
use crate::lookup::{self, Caller};
use crate::sync::lock;
use crate::update::RecentCopy;
use crate::wire::watch::{Boundaries, WatchEvent, take_event};

/// Once so many bytes of events wait, they are parsed. So no write has more than this to parse.
const MANY_BYTES: usize = 64 << 10;

/// What all the events of one watch have in common.
struct Watch {
    /// Its target is the watched collection.
    key: Key,
    /// When the watch began, by the server's clock.
    opened: Option<Timestamp>,
}

/// Listens to one watch, and sets its whole events aside.
pub(crate) struct Tap {
    copies: Arc<Copies>,
    watch: Arc<Watch>,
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
    /// Each has one or more whole events.
    pieces: Vec<(Arc<Watch>, Vec<u8>)>,
    bytes: usize,
}

impl Tap {
    /// `None` unless the reply is a watch of whole objects, of a resource that may be kept.
    pub(crate) fn of<B>(
        copies: &Arc<Copies>,
        request: &Parts,
        response: &Response<B>,
    ) -> Option<Self> {
        let target = Target::parse(request.uri.path())?;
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
            watch: Arc::new(Watch {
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
                self.copies.events.offer(&self.watch, events);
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
    fn offer(&self, watch: &Arc<Watch>, events: Vec<u8>) {
        let mut queue = lock(&self.queue);
        if !events.is_empty() && queue.bytes + events.len() <= budgets::WAITING_EVENTS {
            queue.bytes += events.len();
            queue.pieces.push((Arc::clone(watch), events));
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
        for (watch, events) in queue.pieces {
            let mut rest = &events[..];
            while let Some(event) = take_event(watch.key.encoding, &mut rest) {
                keep(self, &watch, &event);
            }
        }
    }
}

fn keep(copies: &Copies, watch: &Watch, event: &WatchEvent<'_>) {
    let (WatchEvent::Added(object) | WatchEvent::Modified(object)) = *event else {
        return;
    };
    let Ok(meta) = ObjectMeta::read(watch.key.encoding, object) else {
        return;
    };
    // A watch may begin with the objects that exist, and those are reads like any other.
    let is_new = meta
        .created
        .zip(watch.opened)
        .is_some_and(|(created, opened)| created >= opened);
    let written = is_new || matches!(event, WatchEvent::Modified(_));

    let mut key = watch.key.clone();
    key.target.namespace = meta.namespace;
    key.target.name = meta.name;
    if object.len() <= MAX_OBJECT_BYTES && copies.access.may_get(key.caller, &key.target) {
        let copy = RecentCopy {
            object: Bytes::copy_from_slice(object),
            schema: copies.schemas.held(&key.target),
            written,
        };
        copies.store.insert(key, copy, meta.version.parse().ok());
    }
}
