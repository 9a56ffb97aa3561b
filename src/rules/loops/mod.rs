//! Tells from an object's versions whether it keeps changing for nothing, and in which [`Pattern`].
//!
//! Start at [`Observer`]. The sidecar shows it the replies to its caller's writes, and `scan --watch` the
//! events of a watch. It keeps a `sketch` of the last version, `authors` says who made each change, and
//! `pattern` has the rules. [`Recreations`] is for objects that come and go.

mod authors;
mod pattern;
mod recreation;
mod sketch;
#[cfg(test)]
mod tests;

use std::time::Duration;

use quick_cache::Weighter;
use quick_cache::unsync::Cache;

use crate::kube::api::Target;
use crate::kube::managed_fields::{self, Manager};
use crate::kube::wire::json::Json;
use pattern::Round;
pub(crate) use pattern::{Loop, Pattern};
pub(crate) use recreation::Recreations;
use sketch::{PathStep, Sketch, hash};

/// An object that rests for longer than this begins afresh. So a loop that is throttled is none.
const LONGEST_GAP: Duration = Duration::from_secs(30);
/// A stamp that comes less often is a heartbeat on a timer, such as KubeFed's health check every 10 s.
const LONGEST_STAMP_GAP: Duration = Duration::from_secs(5);
/// The name for a writer who is known only not to be the sidecar's caller.
const ANOTHER: &str = "another manager";

/// What is known of who has written a version.
#[derive(Clone, Copy)]
pub(crate) enum Provenance<'a> {
    /// It is the reply to a write by this manager. Others may have written since the last version.
    Reply(&'a str),
    /// It is the version that this manager's write has met.
    Before(&'a str),
    Watch,
}

/// How a version stands to the last one that was noted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arrival {
    /// The object has been at rest, so it is not worth a look yet.
    First,
    Same,
    Next,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Sighted {
    /// It has the content of the last version. So whatever came between has been undone.
    Unchanged,
    Changed,
    Looping(Loop),
}

/// Follows the objects that have changed lately, within a number of bytes.
pub(crate) struct Observer {
    tracks: Cache<u64, Track, ByTrackSize>,
    /// How many rounds in a row make a loop.
    enough: usize,
}

#[derive(Default)]
struct Track {
    version: String,
    last_change: Duration,
    /// The time between the last two versions.
    gap: Duration,
    /// How many versions there have been since it was at rest.
    versions: u32,
    sketch: Option<Sketch>,
    rounds: Vec<Round>,
}

#[derive(Clone)]
struct ByTrackSize;

impl Weighter<u64, Track> for ByTrackSize {
    fn weight(&self, _: &u64, track: &Track) -> u64 {
        let changes = track.rounds.iter().flat_map(|round| &round.changes);
        let steps: usize = changes.map(|change| 2 + change.path.len()).sum();
        (256 + track.sketch.as_ref().map_or(0, Sketch::bytes) + 64 * steps) as u64
    }
}

fn id(object: &Target) -> u64 {
    hash((&object.resource, &object.namespace, &object.name))
}

impl Observer {
    pub(crate) fn new(bytes: usize, enough: usize) -> Self {
        Self {
            tracks: Cache::with_weighter(bytes as u64, ByTrackSize),
            enough,
        }
    }

    /// Call this for each version, before [`Self::see`].
    pub(crate) fn arrive(&mut self, object: &Target, version: &str, now: Duration) -> Arrival {
        let id = id(object);
        if let Some(mut track) = self.tracks.get_mut(&id) {
            if track.version == version {
                return Arrival::Same;
            }
            if now - track.last_change <= LONGEST_GAP {
                track.gap = now - track.last_change;
                (track.version, track.last_change) = (version.to_owned(), now);
                track.versions += 1;
                return Arrival::Next;
            }
        }
        let track = Track {
            version: version.to_owned(),
            last_change: now,
            versions: 1,
            ..Track::default()
        };
        self.tracks.insert(id, track);
        Arrival::First
    }

    /// The last version of an object, and how many it has had since it was at rest.
    pub(crate) fn last(&self, object: &Target) -> Option<(&str, u32)> {
        let track = self.tracks.peek(&id(object))?;
        Some((&track.version, track.versions))
    }

    pub(crate) fn see(
        &mut self,
        object: &Target,
        content: Json<'_>,
        source: Provenance<'_>,
    ) -> Sighted {
        let Some(mut track) = self.tracks.get_mut(&id(object)) else {
            return Sighted::Changed;
        };
        let sketch = Sketch::of(content);
        let changes = track.sketch.as_ref().map(|last| last.changes_to(&sketch));
        track.sketch = Some(sketch);
        let mut changes = match changes {
            None => return Sighted::Changed,
            Some(changes) if changes.is_empty() => return Sighted::Unchanged,
            Some(changes) => changes,
        };

        let managers = Vec::from_iter(managed_fields::entries(content).map(Manager::from));
        let authors = Vec::from_iter(
            changes
                .iter()
                .map(|change| authors::author(change, content, &managers)),
        );
        let named = authors.iter().flatten().next().copied();
        for (change, author) in changes.iter_mut().zip(authors) {
            let is_finalizers =
                change.path.last() == Some(&PathStep::Member("finalizers".to_owned()));
            let likeliest = match source {
                Provenance::Reply(caller) => Some(caller),
                Provenance::Before(_) => named.or(Some(ANOTHER)),
                Provenance::Watch => named.or(authors::maker(&managers).filter(|_| !is_finalizers)),
            };
            change.manager = author.or(likeliest).unwrap_or_default().to_owned();
        }
        let is_outside = match source {
            Provenance::Reply(caller) | Provenance::Before(caller) => {
                changes.iter().any(|change| change.manager != caller)
            }
            Provenance::Watch => false,
        };

        if track.rounds.len() == 2 * self.enough {
            track.rounds.remove(0);
        }
        track.rounds.push(Round {
            changes,
            is_outside,
        });
        Loop::in_rounds(&track.rounds, self.enough)
            .filter(|found| !found.pattern.is_cured_by_throttle() || track.gap <= LONGEST_STAMP_GAP)
            .map_or(Sighted::Changed, Sighted::Looping)
    }
}
