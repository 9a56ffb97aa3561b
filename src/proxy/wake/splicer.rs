//! Puts the extra event into one watch, just before the write's own and in the same piece.
//!
//! While none of the caller's writes is expected, pieces pass untouched. Otherwise an event is held
//! until its end has arrived, since it cannot be recognised sooner. An event that had begun to pass
//! before a write was registered cannot be that write's.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use hyper::header::USER_AGENT;
use hyper::http::request::Parts;
use hyper::{Response, StatusCode};
use memchr::memmem;
use tokio::sync::OwnedSemaphorePermit;

use super::{Audience, Expected, Wakes};
use crate::api::{Encoding, Target};
use crate::config::{Mode, Wake};
use crate::decision::{ObjectMeta, can_be_woken};
use crate::live_config::LiveConfig;
use crate::lookup::{self, Principal};
use crate::wire::watch::{self, Boundaries, WatchEvent};

const UID_KEY: &[u8] = b"\"uid\":\"";

/// Stands between one watch and its caller.
pub(in crate::proxy) struct Splicer {
    wakes: Arc<Wakes>,
    audience: Audience,
    encoding: Encoding,
    boundaries: Boundaries,
    unfinished: Unfinished,
}

/// The event whose end has yet to arrive.
enum Unfinished {
    /// The last piece ended between two events.
    None,
    /// Its start has been sent on, so its rest follows as it comes.
    Passing,
    HeldBack(HeldBack),
}

#[derive(Default)]
struct HeldBack {
    bytes: Vec<u8>,
    permits: Vec<OwnedSemaphorePermit>,
}

/// A piece that was put together here. It keeps the upstream's piece and the room for the held
/// bytes until it has been sent, so that a slow caller still slows the upstream.
struct Spliced {
    bytes: Vec<u8>,
    _origin: (Bytes, Vec<OwnedSemaphorePermit>),
}

impl AsRef<[u8]> for Spliced {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Splicer {
    /// `None` for a watch that can never need an extra event.
    pub(in crate::proxy) fn of<B>(
        wakes: &Arc<Wakes>,
        config: &LiveConfig,
        request: &Parts,
        response: &Response<B>,
    ) -> Option<Self> {
        let resource = Target::parse(request.uri.path())?.resource;
        let settings = config.in_force().settings(&resource);
        let is_wanted = settings.mode == Mode::Rewrite && settings.wake == Wake::Auto;
        let agent = request
            .headers
            .get(USER_AGENT)
            .map(|agent| agent.as_bytes());
        let may_need_one = resource.group.contains('.')
            && (is_wanted || config.may_change)
            && can_be_woken(agent.unwrap_or_default())
            && response.status() == StatusCode::OK;
        if !may_need_one {
            return None;
        }
        // A watch of metadata alone has all that is needed, too.
        let encoding = lookup::stream_encoding(response.headers())?;
        Some(Self {
            wakes: Arc::clone(wakes),
            audience: (Principal::of(&request.headers), resource),
            encoding,
            boundaries: Boundaries::new(encoding),
            unfinished: Unfinished::None,
        })
    }

    /// Takes in the upstream's next piece, and gives what the caller gets now. That may be nothing.
    pub(in crate::proxy) fn relay(&mut self, piece: Bytes) -> Bytes {
        let ends = self.boundaries.advance(&piece);
        let is_expecting = self.wakes.has_any(&self.audience);
        let (mut held, is_passing) = match std::mem::replace(&mut self.unfinished, Unfinished::None)
        {
            Unfinished::None => (HeldBack::default(), false),
            Unfinished::Passing => (HeldBack::default(), true),
            Unfinished::HeldBack(held) => (held, false),
        };

        let Some((first_end, last_end)) = ends else {
            if !is_passing && is_expecting && self.hold(&mut held, &piece) {
                self.unfinished = Unfinished::HeldBack(held);
                return Bytes::new();
            }
            self.unfinished = Unfinished::Passing;
            return join(held, piece.len(), piece, Vec::new());
        };

        let mut extras = Vec::new();
        if is_expecting {
            let mut start = if is_passing { first_end } else { 0 };
            if !held.bytes.is_empty() {
                let event = [&held.bytes, &piece[..first_end]].concat();
                self.find_extras(&event, 0, &mut extras);
                start = first_end;
            }
            self.find_extras(
                &piece[start..last_end],
                held.bytes.len() + start,
                &mut extras,
            );
        }

        let mut end = piece.len();
        if last_end < piece.len() {
            let mut next = HeldBack::default();
            if is_expecting && self.hold(&mut next, &piece[last_end..]) {
                self.unfinished = Unfinished::HeldBack(next);
                end = last_end;
            } else {
                self.unfinished = Unfinished::Passing;
            }
        }
        join(held, end, piece, extras)
    }

    /// Adds to `held`, if there is room.
    fn hold(&self, held: &mut HeldBack, more: &[u8]) -> bool {
        let room = Arc::clone(&self.wakes.held_bytes);
        let Ok(permit) = room.try_acquire_many_owned(more.len() as u32) else {
            return false;
        };
        held.permits.push(permit);
        held.bytes.extend_from_slice(more);
        true
    }

    /// Adds the extra events for these whole `events`, which stand at `offset` in what is sent.
    fn find_extras(&self, events: &[u8], offset: usize, extras: &mut Vec<Extra>) {
        let mut rest = events;
        let mut at = offset;
        while let Some(frame) = watch::take_frame(self.encoding, &mut rest) {
            if let Some(frame) = self.extra_before(frame) {
                extras.push(Extra { at, frame });
            }
            at += frame.len();
        }
    }

    fn extra_before(&self, frame: &[u8]) -> Option<Vec<u8>> {
        if self.encoding == Encoding::Json && !self.may_be_expected(frame) {
            return None;
        }
        let (WatchEvent::Modified(object), meta) = ObjectMeta::of_event(self.encoding, frame)?
        else {
            return None;
        };
        let of_object = self.wakes.of_object(&self.audience, &meta.uid);
        let expected = of_object.iter().find(|expected| expected.claim(&meta))?;
        let forerunner = expected.write.forerunner(self.encoding, object)?;
        if !expected.is_delivered.swap(true, Relaxed) {
            self.wakes.telemetry.woke(&self.audience.1);
        }
        Some(watch::modified(self.encoding, &forerunner))
    }

    /// A search in a JSON event's text, which spares nearly all events the parser.
    fn may_be_expected(&self, frame: &[u8]) -> bool {
        for at in memmem::find_iter(frame, UID_KEY) {
            let uid = frame[at + UID_KEY.len()..]
                .split(|byte| *byte == b'"')
                .next();
            let uid = str::from_utf8(uid.unwrap_or_default()).unwrap_or_default();
            let of_object = self.wakes.of_object(&self.audience, uid);
            if of_object
                .iter()
                .any(|expected| may_have_version(frame, expected))
            {
                return true;
            }
        }
        false
    }
}

fn may_have_version(frame: &[u8], expected: &Expected) -> bool {
    let version = expected.version.get();
    version.is_none_or(|version| memmem::find(frame, version.as_bytes()).is_some())
}

/// An extra event, and the offset at which it goes.
struct Extra {
    at: usize,
    frame: Vec<u8>,
}

/// The held bytes and the piece up to `end`, with the extra events in their places.
fn join(held: HeldBack, end: usize, piece: Bytes, extras: Vec<Extra>) -> Bytes {
    if held.bytes.is_empty() && extras.is_empty() {
        return piece.slice(..end);
    }
    let mut bytes = held.bytes;
    bytes.extend_from_slice(&piece[..end]);
    for extra in extras.into_iter().rev() {
        bytes.splice(extra.at..extra.at, extra.frame);
    }
    Bytes::from_owner(Spliced {
        bytes,
        _origin: (piece, held.permits),
    })
}
