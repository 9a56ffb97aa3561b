//! The policy for a caller's own PATCH that could erase what others have put on an object, or that has
//! quantities which its caller was shown respelled.
//!
//! Like an `Update`, it has no sockets and no clock.
//!
//! ```text
//! read the object -> put the stored spellings back, which is all that most patches need
//!                 -> work out the patch's result, here or by a dry run -> keep others' entries
//!                 -> send, locked to the version that was read -> after a 409, begin again
//! ```
//!
//! Wherever a step fails, the caller's patch goes as it came.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::Circumstances;
use super::attempts::{Attempts, CONFLICT, MAX_ATTEMPTS};
use super::put::Heading;
use super::steps::{Event, Form, FormKind, Freshness, Miss, Next, Policy};
use crate::kube::api::Encoding;
use crate::kube::object::ObjectMeta;
use crate::kube::patch_kind::{PatchKind, patch_between};
use crate::kube::schema::Schemas;
use crate::kube::wire::json::{Document, Json};
use crate::rules::config::{Mode, Others, Settings};
use crate::rules::damage::Before;
use crate::rules::decision::FinalizerPatch;
use crate::rules::decision::others::{Unkept, keep_from_patch, throttled_in_patch};
use crate::rules::decision::{Basis, Kept, OwedWake, Throttled};

/// What became of a patch that was looked up. The manual has a line on each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub(crate) enum PatchOutcome {
    /// It would remove nothing of others'.
    Harmless,
    /// The same, and its quantities have been given their stored spelling.
    Respelled,
    Composed,
    /// It had only finalizers and a version, and was carried to a newer one.
    Rebased,
    /// It changed only what is throttled, and stored nothing.
    Throttled,
    /// It is the server's to answer: it is stale, or for an object that does not exist.
    Passed,
    Refused,
    LookupForbidden,
    Unprotected,
}

/// One PATCH, from its first lookup to its last reply.
pub(crate) struct OwnPatch {
    pub(crate) heading: Arc<Heading>,
    kind: PatchKind,
    original: Bytes,
    /// The original, with the spellings of the object that was read last. It needs no lock, since
    /// those are the same values.
    patch: Bytes,
    could_erase: bool,
    /// See [`Circumstances::is_throttled`].
    is_throttled: bool,
    throttled: Throttled,
    basis: Basis,
    /// The version that the last form was locked to.
    version: String,
    /// Whether the caller has set a version of its own.
    is_locked_by_caller: bool,
    /// Whether the last form has a version that putpatch added.
    is_locked_by_putpatch: bool,
    attempts: Attempts,
    rounds: usize,
    /// When all of its lookups must have ended.
    deadline: Duration,
    pub(crate) outcome: PatchOutcome,
    /// In observe mode, what would have been kept.
    pub(crate) kept: Vec<Kept>,
}

impl Policy for OwnPatch {
    fn handle(&mut self, event: Event, now: Duration) -> Next {
        let deadline = self.deadline;
        match event {
            Event::Begin | Event::Waited if now < deadline => Next::ReadLive { deadline },
            Event::Live(Ok(stored)) => {
                self.basis.stored = stored;
                Next::GetSchema {
                    freshness: Freshness::Recent,
                    deadline,
                }
            }
            Event::Live(Err(Miss::NotFound)) => self.send_original(PatchOutcome::Passed),
            Event::Live(Err(Miss::Forbidden)) => self.send_original(PatchOutcome::LookupForbidden),
            Event::Schema(schemas) => self.on_live(schemas),
            Event::Tried(Ok(result)) => self.on_result(Some(&result)),
            Event::Tried(Err(Some(CONFLICT))) => self.on_conflict(),
            Event::Tried(Err(Some(400..500))) => self.send_original(PatchOutcome::Refused),
            Event::Replied(status) => self.on_reply(status),
            Event::Unanswered => Next::Finish,
            Event::NoRoomForWake => {
                self.attempts.take_back();
                self.give_up_spelling(PatchOutcome::Unprotected)
            }
            // A lookup has failed, the caller's own timeout is near, or putpatch has met a fault.
            _ => self.send_original(PatchOutcome::Unprotected),
        }
    }

    fn workload(&self, event: &Event) -> usize {
        match event {
            Event::Schema(_) | Event::Tried(Ok(_)) => self.basis.stored.len() + self.original.len(),
            _ => 0,
        }
    }
}

impl OwnPatch {
    /// `None` for a patch that can go through without a lookup.
    pub(crate) fn new(
        heading: Arc<Heading>,
        kind: PatchKind,
        body: Bytes,
        known: &Circumstances,
    ) -> Option<Self> {
        // An apply in YAML is read only for its quantities. A dry run can still show what it changes.
        let text = Document::parse(&body).ok();
        let patch = text.or_else(|| Document::parse(b"null").ok())?;
        let could_erase =
            heading.guards_others() && needs_lookup(kind, patch.root(), &heading.settings);
        if !could_erase && !heading.throttles() && !heading.has_quantities_in(&body, Some(kind)) {
            return None;
        }
        Some(Self {
            is_locked_by_caller: kind.sets_version(patch.root()),
            deadline: heading.patience(known.lookup_timeout),
            heading,
            kind,
            original: body.clone(),
            patch: body.clone(),
            could_erase,
            is_throttled: known.is_throttled,
            throttled: Throttled::Nothing,
            basis: Basis {
                own_prefixes: known.own_prefixes.clone(),
                ..Basis::default()
            },
            version: String::new(),
            is_locked_by_putpatch: false,
            attempts: Attempts::new(known.seed),
            rounds: 0,
            outcome: PatchOutcome::Unprotected,
            kept: Vec::new(),
        })
    }

    fn on_live(&mut self, schemas: Option<Arc<Schemas>>) -> Next {
        let meta = ObjectMeta::read(Encoding::Json, &self.basis.stored);
        let Ok(meta) = meta else {
            return self.send_original(PatchOutcome::Unprotected);
        };
        // If the object has not changed, the 409 was not for the lock.
        if meta.is_leader_lock || meta.is_unlocked() || meta.version == self.version {
            return self.send_original(PatchOutcome::Passed);
        }
        self.version = meta.version;
        self.basis.schemas = schemas;
        let kind = self.kind;
        let respelled = self
            .heading
            .with_stored_spelling(&self.original, Some(kind), &self.basis);
        self.patch = respelled.unwrap_or(self.original.clone());
        if kind == PatchKind::Strategic
            && self
                .basis
                .schema(&self.heading.target)
                .is_some_and(|schema| schema.root.is_custom())
        {
            // The server refuses this, and a composed patch would hide that.
            return self.send_original(PatchOutcome::Passed);
        }
        self.on_result(None)
    }

    fn locked_original(&self) -> Option<Bytes> {
        if self.is_locked_by_caller {
            return Some(self.patch.clone());
        }
        let patch = Document::parse(&self.patch).ok()?;
        Some(self.kind.locked(patch.root(), &self.version)?.into())
    }

    /// Goes on from what the patch would make of the object. `from_server` is the result of a dry run.
    fn on_result(&mut self, from_server: Option<&[u8]>) -> Next {
        let write = self.heading.write(&self.patch);
        let (kind, deadline) = (self.kind, self.deadline);
        if self.heading.throttles() {
            self.throttled = match throttled_in_patch(write, kind, &self.basis, from_server) {
                Ok(throttled) => throttled,
                Err(Unkept::NeedsResult) => {
                    let body = self.locked_original().unwrap_or(self.patch.clone());
                    return Next::DryRun {
                        kind,
                        body,
                        deadline,
                    };
                }
                Err(_) => Throttled::Nothing,
            };
        }
        if self.is_held() && write.settings.mode == Mode::Rewrite {
            self.outcome = PatchOutcome::Throttled;
            let no_op = FinalizerPatch {
                version: self.version.clone(),
                finalizers: None,
            };
            return self.send(no_op.body().into(), !self.is_locked_by_caller);
        }
        if !self.could_erase {
            let is_respelled = self.patch != self.original;
            return self.send_original(if is_respelled {
                PatchOutcome::Respelled
            } else {
                PatchOutcome::Harmless
            });
        }
        let keeping = match keep_from_patch(write, kind, &self.basis, from_server) {
            Ok(keeping) => keeping,
            Err(Unkept::NeedsResult) if let Some(body) = self.locked_original() => {
                return Next::DryRun {
                    kind,
                    body,
                    deadline,
                };
            }
            Err(Unkept::NeedsResult | Unkept::Passed) => {
                return self.send_original(PatchOutcome::Passed);
            }
            Err(Unkept::Unreadable) => return self.send_original(PatchOutcome::Unprotected),
        };
        self.kept = keeping.kept;
        // Even a harmless patch is locked, or it could erase what is added meanwhile.
        let (outcome, body) = match keeping.object {
            None => (PatchOutcome::Harmless, self.locked_original()),
            Some(wanted) => (PatchOutcome::Composed, self.composed(&wanted)),
        };
        self.outcome = outcome;
        match body {
            None => self.send_original(PatchOutcome::Passed),
            Some(_) if self.heading.settings.mode == Mode::Observe => {
                self.send(self.original.clone(), false)
            }
            Some(body) => self.send(body, !self.is_locked_by_caller),
        }
    }

    fn composed(&self, wanted: &str) -> Option<Bytes> {
        let stored = Document::parse(&self.basis.stored).ok()?;
        Some(patch_between(stored.root(), wanted)?.into())
    }

    fn on_reply(&mut self, status: u16) -> Next {
        let refused = self.attempts.note_reply(status);
        let Some(attempt) = refused.filter(|attempt| attempt.form != FormKind::Original) else {
            return Next::Finish;
        };
        match attempt.form {
            _ if status == CONFLICT && self.is_locked_by_putpatch => self.on_conflict(),
            _ if !attempt.is_invalid() => Next::Finish,
            FormKind::JsonPatch | FormKind::Patch => self.send_original(PatchOutcome::Refused),
            // A validation rule may compare two spellings.
            _ if self.patch != self.original => self.give_up_spelling(PatchOutcome::Refused),
            _ => Next::Finish,
        }
    }

    fn on_conflict(&mut self) -> Next {
        self.rounds += 1;
        if self.is_locked_by_caller {
            return self.send_original(PatchOutcome::Passed);
        }
        // A caller that has set no version does not expect a 409.
        if self.rounds + 1 >= MAX_ATTEMPTS {
            return self.send_original(PatchOutcome::Unprotected);
        }
        self.attempts.pause()
    }

    /// Sends the caller's own patch, with no change but for the spellings.
    fn send_original(&mut self, outcome: PatchOutcome) -> Next {
        self.outcome = outcome;
        self.kept.clear();
        self.send(self.patch.clone(), false)
    }

    fn send(&mut self, body: Bytes, is_locked_by_putpatch: bool) -> Next {
        self.is_locked_by_putpatch = is_locked_by_putpatch;
        let kind = match self.outcome {
            _ if body == self.original => FormKind::Original,
            PatchOutcome::Composed => FormKind::JsonPatch,
            PatchOutcome::Throttled => FormKind::Patch,
            _ => FormKind::Repair,
        };
        let wake = self.owed_wake();
        self.attempts.send(Form { kind, body, wake })
    }

    fn give_up_spelling(&mut self, outcome: PatchOutcome) -> Next {
        self.patch = self.original.clone();
        self.send_original(outcome)
    }

    /// The wake for the form that is to be sent, if the caller's own spelling would have raised the generation.
    fn owed_wake(&self) -> Option<OwedWake> {
        let is_owed = self.heading.may_wake()
            && self.patch != self.original
            && !matches!(
                self.outcome,
                PatchOutcome::Composed | PatchOutcome::Throttled
            );
        is_owed.then(|| OwedWake::new(&self.basis.stored))?
    }

    fn is_held(&self) -> bool {
        self.throttled == Throttled::All && self.is_throttled
    }

    /// Whether the patch, once accepted, has stored a throttled path, so that a new minute begins.
    pub(crate) fn stores_throttled(&self) -> bool {
        self.throttled != Throttled::Nothing && !self.is_held() && !self.heading.query.dry_run
    }

    /// The object before the write, if it was read.
    pub(crate) fn before_write(&self) -> Option<Before> {
        let is_real =
            self.could_erase && !self.basis.stored.is_empty() && !self.heading.query.dry_run;
        is_real.then(|| Before {
            heading: Arc::clone(&self.heading),
            basis: self.basis.clone(),
            body: self.original.clone(),
            patch: Some(self.kind),
        })
    }
}

/// Whether a patch could remove anything, or reaches a path in `ignoreIfOwnedByOthers`.
pub(crate) fn needs_lookup(kind: PatchKind, patch: Json<'_>, settings: &Settings) -> bool {
    let rules = &settings.ignore_if_owned_by_others;
    let is_covered = |path: &String| rules.iter().any(|rule| rule.covers(path));
    let may_be_held = kind != PatchKind::Apply && !rules.is_empty();
    settings.others == Others::Keep && kind.could_remove(patch)
        || may_be_held && kind.paths(patch).iter().any(is_covered)
}
