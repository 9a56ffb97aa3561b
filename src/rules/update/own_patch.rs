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

use bytes::Bytes;

use super::put::Heading;
use super::send::{CONFLICT, MAX_ATTEMPTS};
use super::steps::Miss;
use crate::kube::api::Encoding;
use crate::kube::object::ObjectMeta;
use crate::kube::patch_kind::{PatchKind, patch_between};
use crate::kube::schema::Schemas;
use crate::kube::wire::json::{Document, Json};
use crate::rules::config::Mode;
use crate::rules::damage::Before;
use crate::rules::decision::others::{self, Objects};
use crate::rules::decision::{Basis, Kept, OwedWake, SentQuantities, Write};

/// One patch, as it is sent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct PatchForm {
    pub(crate) kind: PatchKind,
    pub(crate) body: Bytes,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum PatchStep {
    /// Answered by [`PatchEvent::Live`]. It is best to pause first if this follows a 409.
    ReadLive,
    /// Answered by [`PatchEvent::Tried`].
    DryRun(PatchForm),
    /// Answered by [`PatchEvent::Replied`].
    Send(PatchForm),
    /// The caller gets the reply to the last send.
    Finish,
}

pub(crate) enum PatchEvent {
    Live(Result<Bytes, Miss>, Option<Arc<Schemas>>),
    /// The dry run's result, or its status if it was refused.
    Tried(Result<Bytes, Option<u16>>),
    Replied(u16),
    /// The patch was not sent, since its wake could not be remembered.
    NoRoomForWake,
    /// The caller's own timeout is near, or putpatch has met a fault.
    GiveUp,
}

/// What became of a patch that was looked up. The manual has a line on each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub(crate) enum PatchOutcome {
    /// It would remove nothing of others'.
    Harmless,
    /// The same, and its quantities have been given their stored spelling.
    Respelled,
    Composed,
    /// It is the server's to answer: it is stale, or for an object that does not exist.
    Passed,
    Refused,
    LookupForbidden,
    Unprotected,
}

/// What was sent last.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sent {
    Nothing,
    Original,
    /// The original with the stored spellings. It needs no lock, since those are the same values.
    Respelled,
    /// The original with a version added, or a patch that was composed.
    Locked,
}

/// One PATCH, from its first lookup to its last reply.
pub(crate) struct OwnPatch {
    heading: Heading,
    original: PatchForm,
    /// The original, with the spellings of the object that was read last.
    patch: PatchForm,
    could_erase: bool,
    basis: Basis,
    /// The version that the last form was locked to.
    version: String,
    /// Whether the caller has set a version of its own.
    is_locked_by_caller: bool,
    sent: Sent,
    rounds: usize,
    pub(crate) outcome: PatchOutcome,
    /// In observe mode, what would have been kept.
    pub(crate) kept: Vec<Kept>,
}

impl OwnPatch {
    /// `None` for a patch that can go through without a lookup.
    pub(crate) fn new(heading: Heading, original: PatchForm) -> Option<Self> {
        let patch = Document::parse(&original.body).ok()?;
        let could_erase =
            heading.guards_others() && original.kind.needs_lookup(patch.root(), &heading.settings);
        let quantities = heading.sent_quantities(patch.root(), Some(original.kind));
        if !could_erase && !quantities.is_some_and(SentQuantities::has_any) {
            return None;
        }
        Some(Self {
            is_locked_by_caller: original.kind.sets_version(patch.root()),
            heading,
            original: original.clone(),
            patch: original.clone(),
            could_erase,
            basis: Basis::default(),
            version: String::new(),
            sent: Sent::Nothing,
            rounds: 0,
            outcome: PatchOutcome::Unprotected,
            kept: Vec::new(),
        })
    }

    pub(crate) fn heading(&self) -> &Heading {
        &self.heading
    }

    /// About how many bytes [`Self::handle`] has to go through for this event.
    pub(crate) fn workload(&self, event: &PatchEvent) -> usize {
        match event {
            PatchEvent::Live(Ok(object), _) | PatchEvent::Tried(Ok(object)) => {
                object.len() + self.original.body.len()
            }
            _ => 0,
        }
    }

    /// The first step is always [`PatchStep::ReadLive`].
    pub(crate) fn handle(&mut self, event: PatchEvent) -> PatchStep {
        match event {
            PatchEvent::Live(Ok(stored), schemas) => self.on_live(stored, schemas),
            PatchEvent::Live(Err(Miss::NotFound), _) => self.send_original(PatchOutcome::Passed),
            PatchEvent::Live(Err(Miss::Forbidden), _) => {
                self.send_original(PatchOutcome::LookupForbidden)
            }
            PatchEvent::Tried(Ok(result)) => self.on_result(&result, true),
            PatchEvent::Tried(Err(Some(CONFLICT))) => self.on_conflict(),
            PatchEvent::Tried(Err(Some(400..500))) => self.send_original(PatchOutcome::Refused),
            PatchEvent::Replied(status) => self.on_reply(status),
            PatchEvent::NoRoomForWake => self.give_up_spelling(PatchOutcome::Unprotected),
            PatchEvent::Live(Err(_), _) | PatchEvent::Tried(Err(_)) | PatchEvent::GiveUp => {
                self.send_original(PatchOutcome::Unprotected)
            }
        }
    }

    fn on_live(&mut self, stored: Bytes, schemas: Option<Arc<Schemas>>) -> PatchStep {
        let meta = ObjectMeta::read(Encoding::Json, &stored);
        let Ok(meta) = meta else {
            return self.send_original(PatchOutcome::Unprotected);
        };
        // If the object has not changed, the 409 was not for the lock.
        if meta.is_leader_lock || meta.is_unlocked() || meta.version == self.version {
            return self.send_original(PatchOutcome::Passed);
        }
        self.version = meta.version;
        self.basis = Basis {
            stored,
            schemas,
            ..Basis::default()
        };

        let kind = self.original.kind;
        let respelled =
            self.heading
                .with_stored_spelling(&self.original.body, Some(kind), &self.basis);
        self.patch.body = respelled.unwrap_or(self.original.body.clone());
        if !self.could_erase {
            let is_respelled = self.patch != self.original;
            return self.send_original(if is_respelled {
                PatchOutcome::Respelled
            } else {
                PatchOutcome::Harmless
            });
        }
        if kind == PatchKind::Strategic
            && self
                .basis
                .schema(&self.heading.target)
                .is_some_and(|schema| schema.root.is_custom())
        {
            // The server refuses this, and a composed patch would hide that.
            return self.send_original(PatchOutcome::Passed);
        }
        let result = Document::parse(&self.patch.body)
            .ok()
            .and_then(|patch| kind.result(patch.root(), &self.basis.stored));
        if let Some(result) = result {
            return self.on_result(result.as_bytes(), false);
        }
        match self.locked_original() {
            Some(form) => PatchStep::DryRun(form),
            None => self.send_original(PatchOutcome::Passed),
        }
    }

    fn locked_original(&self) -> Option<PatchForm> {
        if self.is_locked_by_caller {
            return Some(self.patch.clone());
        }
        let patch = Document::parse(&self.patch.body).ok()?;
        let body = self.original.kind.locked(patch.root(), &self.version)?;
        Some(PatchForm {
            kind: self.original.kind,
            body: body.into(),
        })
    }

    /// Goes on from what the patch would make of the object.
    fn on_result(&mut self, result: &[u8], is_from_server: bool) -> PatchStep {
        match self.compose(result, is_from_server) {
            Ok(form) if self.heading.settings.mode != Mode::Observe => {
                self.sent = if form == self.original {
                    Sent::Original
                } else {
                    Sent::Locked
                };
                PatchStep::Send(form)
            }
            Ok(_) => {
                self.sent = Sent::Original;
                PatchStep::Send(self.original.clone())
            }
            Err(outcome) => self.send_original(outcome),
        }
    }

    /// The form to send. Even a harmless patch is locked, or it could erase what is added meanwhile.
    fn compose(&mut self, result: &[u8], is_from_server: bool) -> Result<PatchForm, PatchOutcome> {
        let unreadable = PatchOutcome::Unprotected;
        let basis = self.basis.clone();
        let stored = Document::parse(&basis.stored).or(Err(unreadable))?;
        let stored_meta = ObjectMeta::read(Encoding::Json, &basis.stored).or(Err(unreadable))?;

        // A dry run shows the managers as they would be. A patch that edits them is left to the server.
        let result = Document::parse(result).or(Err(unreadable))?;
        let edits_managers = !is_from_server && !same_managers(stored.root(), result.root());
        let version = result
            .root()
            .pointer("/metadata/resourceVersion")
            .map(Json::text);
        if edits_managers || self.is_locked_by_caller && version.as_deref() != Some(&self.version) {
            return Err(PatchOutcome::Passed);
        }
        let result = as_write(result.root(), stored.root());
        let result = Document::parse(result.as_bytes()).or(Err(unreadable))?;

        let objects = Objects {
            stored: stored.root(),
            sent: result.root(),
            viewed_as: None,
            is_unlocked: !self.is_locked_by_caller,
        };
        let keeping =
            others::keep(self.write(), &basis, &stored_meta, objects).or(Err(unreadable))?;
        self.kept = keeping.kept;
        let Some(wanted) = keeping.object else {
            self.outcome = PatchOutcome::Harmless;
            return self.locked_original().ok_or(PatchOutcome::Passed);
        };
        self.outcome = PatchOutcome::Composed;
        let body = patch_between(stored.root(), &wanted).ok_or(unreadable)?;
        Ok(PatchForm {
            kind: PatchKind::Json,
            body: body.into(),
        })
    }

    fn write(&self) -> Write<'_> {
        Write {
            target: &self.heading.target,
            query: &self.heading.query,
            manager: &self.heading.manager,
            encoding: Encoding::Json,
            body: &self.original.body,
            settings: &self.heading.settings,
        }
    }

    /// Another form follows only a definite refusal.
    fn on_reply(&mut self, status: u16) -> PatchStep {
        match status {
            _ if matches!(self.sent, Sent::Nothing | Sent::Original) => PatchStep::Finish,
            CONFLICT if self.is_locked_by_caller || self.sent == Sent::Respelled => {
                PatchStep::Finish
            }
            CONFLICT => self.on_conflict(),
            401 | 404 | 408 | 429 => PatchStep::Finish,
            400..500 if self.outcome == PatchOutcome::Composed => {
                self.send_original(PatchOutcome::Refused)
            }
            // A validation rule may compare two spellings.
            400..500 if self.patch != self.original => self.give_up_spelling(PatchOutcome::Refused),
            _ => PatchStep::Finish,
        }
    }

    fn on_conflict(&mut self) -> PatchStep {
        self.rounds += 1;
        if self.is_locked_by_caller {
            return self.send_original(PatchOutcome::Passed);
        }
        // A caller that has set no version does not expect a 409.
        if self.rounds + 1 >= MAX_ATTEMPTS {
            return self.send_original(PatchOutcome::Unprotected);
        }
        PatchStep::ReadLive
    }

    /// Sends the caller's own patch, with no change but for the spellings.
    fn send_original(&mut self, outcome: PatchOutcome) -> PatchStep {
        self.outcome = outcome;
        self.kept.clear();
        self.sent = if self.patch == self.original {
            Sent::Original
        } else {
            Sent::Respelled
        };
        PatchStep::Send(self.patch.clone())
    }

    fn give_up_spelling(&mut self, outcome: PatchOutcome) -> PatchStep {
        self.patch = self.original.clone();
        self.send_original(outcome)
    }

    /// The wake for the form that is to be sent, if the caller's own spelling would have raised the generation.
    pub(crate) fn owed_wake(&self) -> Option<OwedWake> {
        let is_owed = self.heading.may_wake()
            && self.patch != self.original
            && self.outcome != PatchOutcome::Composed;
        is_owed.then(|| OwedWake::new(&self.basis.stored))?
    }

    /// The object before the write, if it was read.
    pub(crate) fn before_write(&self) -> Option<Before> {
        let is_real =
            self.could_erase && !self.basis.stored.is_empty() && !self.heading.query.dry_run;
        is_real.then(|| {
            self.heading
                .before(self.basis.stored.clone(), self.basis.schemas.clone())
        })
    }
}

fn same_managers<'a>(stored: Json<'a>, result: Json<'a>) -> bool {
    let [old, new] = [stored, result].map(|object| object.pointer("/metadata/managedFields"));
    old.zip(new).is_none_or(|(old, new)| old.same(new))
}

/// A patch's result with the stored object's version and managers, which is what a PUT would have.
fn as_write(result: Json<'_>, stored: Json<'_>) -> String {
    let mut metadata = serde_json::json!({});
    for (source, is_servers) in [(result, false), (stored, true)] {
        for (key, value) in source.get("metadata").into_iter().flat_map(Json::members) {
            if matches!(&*key, "managedFields" | "resourceVersion") == is_servers {
                metadata[&*key] = serde_json::from_str(value.raw()).unwrap_or_default();
            }
        }
    }
    crate::kube::wire::json::with_member(Some(result), "metadata", &metadata.to_string())
}
