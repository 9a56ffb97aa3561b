//! The versions of one object, from a watch that stays open between a write's attempts.

use bytes::Bytes;
use tokio::time::Instant;

use super::budget::Held;
use super::subject::{MAX_OBJECT, Subject};
use crate::api::Encoding;
use crate::decision::ObjectMeta;
use crate::update::{Miss, Span};
use crate::upstream::Download;
use crate::wire::watch::{WatchEvent, take_event};

pub(crate) struct History {
    events: Download,
    /// The last version that was given out.
    at: String,
    /// The start of an event whose rest has yet to come.
    unfinished: Vec<u8>,
}

impl History {
    pub(super) fn new(events: Download, after: &str) -> Self {
        Self {
            events,
            at: after.to_owned(),
            unfinished: Vec::new(),
        }
    }

    pub(crate) fn is_at(&self, version: &str) -> bool {
        self.at == version
    }

    /// Waits for the versions in `span`, and adds those that have come meanwhile.
    pub(crate) async fn read(
        &mut self,
        subject: Subject<'_>,
        span: &Span,
        deadline: Instant,
    ) -> Result<Vec<Bytes>, Miss> {
        let mut held = Held::from(std::mem::take(&mut self.unfinished));
        let mut taken = 0;
        let mut has_reached = self.at == span.until;
        let mut is_enough = false;
        loop {
            // Once there is enough, only what is ready is taken.
            let deadline = if is_enough { Instant::now() } else { deadline };
            match subject
                .allowance
                .read_more(&mut self.events, &mut held, MAX_OBJECT, deadline)
                .await
            {
                Ok(true) => {}
                _ if is_enough => break,
                Ok(false) => return Err(Miss::Failed),
                Err(cut) => return Err(cut.into()),
            }
            let mut rest = &held.as_ref()[taken..];
            while let Some(event) = take_event(subject.encoding, &mut rest) {
                let WatchEvent::Modified(object) = event else {
                    return Err(Miss::Gone);
                };
                let meta = ObjectMeta::read(subject.encoding, object).map_err(|_| Miss::Failed)?;
                taken = held.as_ref().len() - rest.len();
                is_enough = has_reached || meta.version == span.until && !span.is_outdated;
                has_reached |= meta.version == span.until;
                self.at = meta.version;
            }
        }
        self.unfinished = held.as_ref()[taken..].to_vec();
        Ok(objects_in(
            subject.encoding,
            &Bytes::from_owner(held).slice(..taken),
        ))
    }
}

fn objects_in(encoding: Encoding, events: &Bytes) -> Vec<Bytes> {
    let mut objects = Vec::new();
    let mut rest = &events[..];
    while let Some(WatchEvent::Modified(object)) = take_event(encoding, &mut rest) {
        objects.push(events.slice_ref(object));
    }
    objects
}
