//! The versions of one object, from a watch that stays open between a write's attempts.

use bytes::Bytes;
use tokio::time::Instant;

use super::budget::Held;
use super::subject::{MAX_OBJECT, Subject};
use crate::client::upstream::Download;
use crate::kube::api::Encoding;
use crate::kube::object::ObjectMeta;
use crate::kube::wire::watch::{WatchEvent, take_event};
use crate::rules::update::{Miss, Span};

/// An open watch of one object.
pub(crate) struct History {
    events: Download,
    /// The last version that was given out.
    at: String,
    /// The start of an event whose rest has yet to come.
    unfinished: Vec<u8>,
}

/// How far a read has come through the span that it was asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum HistoryProgress {
    /// The span's last version has not come yet.
    BeforeItsEnd,
    /// It has, and one more version is needed.
    AtItsEnd,
    /// Only what has arrived already is taken from here on.
    Enough,
}

impl HistoryProgress {
    fn after(self, version: &str, span: &Span) -> Self {
        match self {
            Self::BeforeItsEnd if version != span.until => Self::BeforeItsEnd,
            Self::BeforeItsEnd if span.is_outdated => Self::AtItsEnd,
            Self::BeforeItsEnd | Self::AtItsEnd | Self::Enough => Self::Enough,
        }
    }
}

impl History {
    /// `events` is a watch that begins after the version `after`.
    pub(super) fn new(events: Download, after: &str) -> Self {
        Self {
            events,
            at: after.to_owned(),
            unfinished: Vec::new(),
        }
    }

    /// Whether the next read goes on from this version.
    pub(crate) fn is_at(&self, version: &str) -> bool {
        self.at == version
    }

    /// Waits for the versions in `span`, and adds those that have come meanwhile. Oldest first.
    pub(crate) async fn read(
        &mut self,
        subject: Subject<'_>,
        span: &Span,
        deadline: Instant,
    ) -> Result<Vec<Bytes>, Miss> {
        let mut held = Held::from(std::mem::take(&mut self.unfinished));
        // How many of the held bytes are whole events that have been looked at.
        let mut seen = 0;
        let mut progress = if self.at == span.until {
            HistoryProgress::AtItsEnd
        } else {
            HistoryProgress::BeforeItsEnd
        };

        while self
            .read_more(subject, &mut held, progress, deadline)
            .await?
        {
            let mut rest = &held.as_ref()[seen..];
            while let Some(event) = take_event(subject.encoding, &mut rest) {
                self.at = version_of(subject.encoding, &event)?;
                progress = progress.after(&self.at, span);
            }
            seen = held.as_ref().len() - rest.len();
        }

        self.unfinished = held.as_ref()[seen..].to_vec();
        Ok(objects_in(
            subject.encoding,
            &Bytes::from_owner(held).slice(..seen),
        ))
    }

    /// Adds the watch's next piece to `held`. `false` once there is enough and no more is ready.
    async fn read_more(
        &mut self,
        subject: Subject<'_>,
        held: &mut Held,
        progress: HistoryProgress,
        deadline: Instant,
    ) -> Result<bool, Miss> {
        let has_enough = progress == HistoryProgress::Enough;
        let deadline = if has_enough { Instant::now() } else { deadline };
        match subject
            .allowance
            .read_more(&mut self.events, held, MAX_OBJECT, deadline)
            .await
        {
            Ok(true) => Ok(true),
            _ if has_enough => Ok(false),
            // The watch has ended too soon.
            Ok(false) => Err(Miss::Failed),
            Err(cut) => Err(cut.into()),
        }
    }
}

/// Any event but a change means that the object, or the version to start from, is gone.
fn version_of(encoding: Encoding, event: &WatchEvent<'_>) -> Result<String, Miss> {
    let WatchEvent::Modified(object) = event else {
        return Err(Miss::Gone);
    };
    let meta = ObjectMeta::read(encoding, object).map_err(|_| Miss::Failed)?;
    Ok(meta.version)
}

/// The objects of whole events. They share the events' memory, and with it their place in the budget.
fn objects_in(encoding: Encoding, events: &Bytes) -> Vec<Bytes> {
    let mut objects = Vec::new();
    let mut rest = &events[..];
    while let Some(WatchEvent::Modified(object)) = take_event(encoding, &mut rest) {
        objects.push(events.slice_ref(object));
    }
    objects
}
