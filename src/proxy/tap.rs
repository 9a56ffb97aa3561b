//! Takes copies from the events of a watch, which is where controllers get their objects.
//!
//! The relay only sets events aside. They are parsed when a write could use one, or when many wait.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use hyper::header::{CONTENT_TYPE, DATE};
use hyper::http::request::Parts;
use hyper::{Response, StatusCode};
use jiff::Timestamp;
use tokio::sync::Notify;

use super::remember::asks_for_a_view;
use super::reply::MAX_COPY;
use super::{Proxy, Reply};
use crate::api::{self, Encoding, Target};
use crate::budgets;
use crate::decision::ObjectMeta;
use crate::lookup::{self, Caller, Key};
use crate::sync::lock;
use crate::update::RecentCopy;
use crate::wire::watch::{Boundaries, WatchEvent, take_event};

/// So that no write has more than this to parse.
const MANY_BYTES: usize = 64 << 10;

/// What all the events of one watch have in common.
struct Watch {
    /// With the collection as its target.
    key: Key,
    /// By the server's clock.
    opened: Option<Timestamp>,
}

pub(super) struct Tap {
    proxy: Arc<Proxy>,
    watch: Arc<Watch>,
    boundaries: Boundaries,
    /// The start of the event that is arriving. `None` if that is not being copied.
    unfinished: Option<Vec<u8>>,
}

/// Whole events.
struct Events {
    watch: Arc<Watch>,
    events: Vec<u8>,
}

#[derive(Default)]
pub(crate) struct Copier {
    waiting: Mutex<Waiting>,
    has_many: Notify,
}

#[derive(Default)]
struct Waiting {
    batches: Vec<Events>,
    bytes: usize,
}

impl Tap {
    pub(super) fn of(
        proxy: &Arc<Proxy>,
        request: &Parts,
        response: &Response<Reply>,
    ) -> Option<Self> {
        let target = Target::parse(request.uri.path())?;
        let is_worth_a_look = response.status() == StatusCode::OK
            && api::is_watch(request.uri.path(), request.uri.query().unwrap_or_default())
            && proxy.lookups.recent.keeps(&target)
            && !asks_for_a_view(request)
            && !lookup::is_compressed(response.headers());
        if !is_worth_a_look {
            return None;
        }
        let header = |name| response.headers().get(name)?.to_str().ok();
        let encoding = Encoding::of(header(CONTENT_TYPE)?.trim_end_matches(";stream=watch"))?;
        let opened = header(DATE).and_then(|date| {
            jiff::fmt::rfc2822::DateTimeParser::new()
                .parse_timestamp(date)
                .ok()
        });
        let key = Key {
            caller: Caller::of(&request.headers).identity,
            target,
            encoding,
        };
        Some(Self {
            proxy: Arc::clone(proxy),
            watch: Arc::new(Watch { key, opened }),
            boundaries: Boundaries::new(encoding),
            unfinished: Some(Vec::new()),
        })
    }

    pub(super) fn feed(&mut self, piece: &[u8]) {
        let key = &self.watch.key;
        let is_wanted = self
            .proxy
            .lookups
            .permissions
            .updates(key.caller, &key.target.resource);
        let mut rest = piece;
        if let Some((first, last)) = self.boundaries.advance(piece) {
            let start = self.unfinished.replace(Vec::new());
            if is_wanted {
                let events = match start {
                    Some(start) => [&start, &piece[..last]].concat(),
                    None => piece[first..last].to_vec(),
                };
                self.proxy.copier.offer(&self.watch, events);
            }
            rest = &piece[last..];
        }
        match &mut self.unfinished {
            _ if rest.is_empty() => {}
            Some(start) if is_wanted && start.len() + rest.len() <= MAX_COPY => {
                start.extend_from_slice(rest)
            }
            _ => self.unfinished = None,
        }
    }
}

impl Copier {
    fn offer(&self, watch: &Arc<Watch>, events: Vec<u8>) {
        let mut waiting = lock(&self.waiting);
        if !events.is_empty() && waiting.bytes + events.len() <= budgets::WAITING_EVENTS {
            waiting.bytes += events.len();
            waiting.batches.push(Events {
                watch: Arc::clone(watch),
                events,
            });
        }
        if waiting.bytes > MANY_BYTES {
            self.has_many.notify_one();
        }
    }

    pub(crate) async fn run(proxy: Arc<Proxy>) {
        loop {
            proxy.copier.has_many.notified().await;
            // Every task that is ready runs first, and among them the one that sends these events.
            tokio::task::yield_now().await;
            Self::catch_up(&proxy);
        }
    }

    /// Makes copies of the events that wait.
    pub(crate) fn catch_up(proxy: &Proxy) {
        let waiting = std::mem::take(&mut *lock(&proxy.copier.waiting));
        for batch in waiting.batches {
            let mut events = &batch.events[..];
            while let Some(event) = take_event(batch.watch.key.encoding, &mut events) {
                keep(proxy, &batch.watch, &event);
            }
        }
    }
}

fn keep(proxy: &Proxy, watch: &Watch, event: &WatchEvent<'_>) {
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
    let lookups = &proxy.lookups;
    if object.len() <= MAX_COPY && lookups.permissions.may_get(key.caller, &key.target) {
        let copy = RecentCopy {
            object: Bytes::copy_from_slice(object),
            schema: lookups.schemas.held(&key.target),
            written,
        };
        lookups.recent.insert(key, copy, meta.version.parse().ok());
    }
}
