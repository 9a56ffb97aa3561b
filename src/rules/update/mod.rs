//! The policy for one PUT, as a state machine with no sockets and no clock.
//!
//! An [`Update`] is handed an [`Event`] and the time, and says what comes [`Next`]. The proxy does
//! that, and hands back the result. At any moment [`Update::summary`] says what has been done.
//!
//! ```text
//! Begin -> gather: a copy or the live object, and its schema -> decide
//!       -> conflict: for a write at an old version, that version and those since, for `stale` to rebase
//!       -> send:   one form of the write, and another only after a definite refusal
//! ```
//!
//! A caller's own PATCH has a smaller machine of the same kind, [`OwnPatch`].

mod attempts;
mod conflict;
mod gather;
pub(super) mod own_patch;
mod plan;
mod put;
mod replay;
mod send;
mod stale;
mod steps;
mod summary;
#[cfg(test)]
mod tests;
mod unseen;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use crate::kube::go_types::Programs;
use crate::rules::decision::{Awareness, Basis, Throttled};
use attempts::{Attempt, Attempts};
use gather::Purpose;
pub(crate) use own_patch::{OwnPatch, PatchOutcome};
use plan::Plan;
pub(crate) use put::{Heading, Put};
use stale::Rebasing;
pub(crate) use steps::{Event, Form, FormKind, Freshness, Miss, Next, Policy, RecentCopy, Span};
pub(crate) use summary::{Inspected, RefusedRebase, Summary};

pub(crate) use unseen::{GuardChange, UnseenGuard};

/// What the proxy knows before it has asked the server anything.
#[derive(Debug, Clone, Default)]
pub(crate) struct Circumstances {
    pub(crate) lookup_timeout: Duration,
    /// The object as it was just relayed to this caller.
    pub(crate) copy: Option<RecentCopy>,
    /// Whether this caller lists or watches the resource. The server's watch cache then most often
    /// has the very version that it sends.
    pub(crate) is_listening: bool,
    /// Whether this caller was lately refused a patch.
    pub(crate) may_not_patch: bool,
    /// The programs that the caller may be.
    pub(crate) types: Programs,
    /// See [`Basis::keys_beyond_type`].
    pub(crate) keys_beyond_type: BTreeSet<String>,
    /// See [`Basis::own_prefixes`].
    pub(crate) own_prefixes: BTreeSet<String>,
    /// What this caller's last write to the object was carried over.
    pub(crate) unseen: Option<Arc<UnseenGuard>>,
    /// Whether a throttled path of the object has been stored within the last minute.
    pub(crate) is_throttled: bool,
    /// For the pauses between attempts.
    pub(crate) seed: u64,
}

/// One PUT, from its first lookup to its last reply.
pub(crate) struct Update {
    put: Put,
    known: Circumstances,
    awaiting: Awaiting,
    /// Absent until the first decision.
    plan: Option<Plan>,
    /// Set from the plan's first try at a rebase.
    rebasing: Option<Rebasing>,
    /// Whether a merge patch could damage the object that the plan is locked to.
    has_raw_bytes: bool,
    /// Every form that has been sent, in order.
    attempts: Attempts,
    /// Whether a wake has turned out to have no room.
    forgoes_wake: bool,
    copy_use: CopyUse,
    throttled: Throttled,
    /// Set if the write has the version from a rebased write's reply.
    awareness: Option<Awareness>,
    /// Set if the write was compared with the version that it read, and could not be carried on.
    refused_rebase: Option<RefusedRebase>,
    /// Times count from the request's arrival.
    now: Duration,
    /// When the present round of lookups must end.
    deadline: Duration,
}

/// The event that was asked for, with what is needed to go on from it.
enum Awaiting {
    Begin,
    /// The schema, to see whether it is the one that this copy was made under.
    SchemaForCopy(RecentCopy),
    /// The very newest schema, for a plan from a copy that a changed CRD could overturn.
    SchemaCheck(Plan),
    /// The object as the server's watch cache has it.
    Cached,
    /// The object as it is now.
    Live,
    /// The object as the caller read it, since `live` is newer.
    Version {
        live: Bytes,
    },
    /// The schema, which is all that `basis` lacks.
    Schema {
        basis: Basis,
        purpose: Purpose,
    },
    /// A schema that may know a field which the first did not.
    NewerSchema {
        plan: Plan,
        purpose: Purpose,
    },
    /// The very newest schema, to see whether the defaults that the plan rests on still hold.
    CurrentDefaults {
        plan: Plan,
        purpose: Purpose,
    },
    /// The object through its status subresource, to see whether there still is one.
    Subresource {
        plan: Plan,
        purpose: Purpose,
    },
    /// The versions that the write has to be carried over.
    History,
    Reply,
    EndOfPause,
    Nothing,
}

/// What became of the copy in [`Circumstances`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CopyUse {
    Unused,
    /// There was none, and the server's watch cache stands in for one.
    FromServer,
    /// It saved the lookup.
    Used,
    /// It was used, and the server then showed that the object had changed or gone.
    Outdated,
}

impl Update {
    pub(crate) fn new(put: Put, known: Circumstances) -> Self {
        Self {
            put,
            attempts: Attempts::new(known.seed),
            known,
            awaiting: Awaiting::Begin,
            plan: None,
            rebasing: None,
            has_raw_bytes: false,
            forgoes_wake: false,
            copy_use: CopyUse::Unused,
            throttled: Throttled::Nothing,
            awareness: None,
            refused_rebase: None,
            now: Duration::ZERO,
            deadline: Duration::ZERO,
        }
    }

    /// Notes what the answer to `next` will be needed for.
    fn ask(&mut self, next: Next, awaiting: Awaiting) -> Next {
        self.awaiting = awaiting;
        next
    }

    /// How long one round of lookups may take.
    fn patience(&self) -> Duration {
        self.put.heading.patience(self.known.lookup_timeout)
    }

    fn start_lookups(&mut self) {
        self.deadline = self.now + self.patience();
    }
}

impl Policy for Update {
    fn handle(&mut self, event: Event, now: Duration) -> Next {
        self.now = now;
        let awaiting = std::mem::replace(&mut self.awaiting, Awaiting::Nothing);
        match (awaiting, event) {
            (Awaiting::Begin, Event::Begin) => self.begin(),
            (Awaiting::SchemaForCopy(copy), Event::Schema(schemas)) => {
                self.on_schema_for_copy(copy, schemas)
            }
            (Awaiting::SchemaCheck(plan), Event::Schema(schemas)) => {
                self.on_schema_check(plan, schemas)
            }
            (Awaiting::Cached, Event::Live(result)) => self.on_cached(result),
            (Awaiting::Live, Event::Live(result)) => self.on_live(result),
            (Awaiting::Version { live }, Event::Version(result)) => self.on_version(result, live),
            (Awaiting::Schema { basis, purpose }, Event::Schema(schemas)) => {
                self.on_schema(Basis { schemas, ..basis }, purpose)
            }
            (Awaiting::NewerSchema { plan, purpose }, Event::Schema(schemas)) => {
                self.on_newer_schema(plan, schemas, purpose)
            }
            (Awaiting::CurrentDefaults { plan, purpose }, Event::Schema(schemas)) => {
                self.on_current_defaults(plan, schemas, purpose)
            }
            (Awaiting::Subresource { plan, purpose }, Event::Live(result)) => {
                self.on_subresource(plan, result.is_ok(), purpose)
            }
            (Awaiting::History, Event::History(result)) => self.on_history(result),
            (Awaiting::Reply, Event::Replied(status)) => self.on_reply(status),
            (Awaiting::Reply, Event::Unanswered) => Next::Finish,
            (Awaiting::Reply, Event::NoRoomForWake) => self.send_without_wake(),
            (Awaiting::EndOfPause, Event::Waited) if self.put.sent.is_unlocked() => {
                self.start_lookups();
                self.read_live()
            }
            (Awaiting::EndOfPause, Event::Waited) => self.follow_after_conflict(),
            // A panic, or an event that nobody asked for.
            _ => self.abandon(),
        }
    }

    fn workload(&self, event: &Event) -> usize {
        let arriving = match event {
            Event::Replied(200..300) | Event::Unanswered | Event::Waited => return 0,
            Event::Live(Ok(object)) | Event::Version(Ok(object)) => object.len(),
            Event::History(Ok(versions)) => versions.iter().map(Bytes::len).sum(),
            _ => 0,
        };
        let held = match (&self.awaiting, &self.plan) {
            (Awaiting::Schema { basis, .. }, _) => basis.stored.len(),
            (Awaiting::NewerSchema { plan, .. } | Awaiting::CurrentDefaults { plan, .. }, _)
            | (_, Some(plan)) => plan.basis.stored.len(),
            _ => 0,
        };
        self.put.body.len().max(arriving).max(held)
    }
}
