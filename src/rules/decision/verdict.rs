//! What a write's differences add up to, under its settings.

use std::collections::BTreeSet;

use bytes::Bytes;

use super::difference::{Cause, Class, Difference};
use super::finalizer_patch::FinalizerPatch;
use super::input::{Basis, Write};
use super::others::Kept;
use super::reason::{Action, Reason};
use super::typing::Typing;
use crate::kube::go_types::{GoKind, Type};
use crate::kube::object::ObjectMeta;
use crate::rules::config::{Edits, Empties};

/// What is to be sent for a write.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Decision {
    /// The write has no edit.
    Patch(FinalizerPatch),
    /// Send this body in place of the caller's.
    Repair(Bytes),
    /// Send the caller's bytes.
    Forward,
}

impl Decision {
    pub fn action(&self) -> Action {
        match self {
            Self::Patch(_) => Action::Patch,
            Self::Repair(_) => Action::Repair,
            Self::Forward => Action::Forward,
        }
    }
}

/// A decision, with all that led to it.
#[derive(Debug, Clone)]
pub struct Verdict {
    pub decision: Decision,
    pub reason: Reason,
    pub differences: Vec<Difference>,
    pub typing: Typing,
    /// The full name of the Go type that wrote the body.
    pub go_type: Option<String>,
    /// Whether a Go type wrote it, and knowing that type could have turned a difference into noise.
    pub wants_types: bool,
    /// The keys that a Go struct wrote, and that the known types of that kind lack.
    pub keys_beyond_type: BTreeSet<String>,
    /// The entries of others that the write would have removed or changed.
    pub kept: Vec<Kept>,
    /// What the write adds to [`Basis::own_prefixes`].
    pub claimed: BTreeSet<String>,
    /// The write as JSON with those put back, if it has been changed. The differences are then of this.
    pub composed: Option<String>,
    /// The finalizers that the write leaves the object with.
    pub finalizers: Vec<String>,
    /// Whether it lacks one that is stored.
    pub removes_finalizer: bool,
    /// Whether the caller has set no version, so that the one in the decision is putpatch's.
    pub(super) is_unlocked: bool,
}

impl Verdict {
    pub fn forward(reason: Reason) -> Self {
        Self {
            decision: Decision::Forward,
            reason,
            differences: Vec::new(),
            typing: Typing::None,
            go_type: None,
            wants_types: false,
            keys_beyond_type: BTreeSet::new(),
            kept: Vec::new(),
            claimed: BTreeSet::new(),
            composed: None,
            finalizers: Vec::new(),
            removes_finalizer: false,
            is_unlocked: false,
        }
    }

    /// Adds the differences up, and marks those that are withheld. The decision is a patch or a
    /// forward: it is for the caller to build the repair, if [`Self::needs_repair`].
    pub(super) fn conclude(
        write: Write<'_>,
        stored: &ObjectMeta,
        sent: ObjectMeta,
        mut differences: Vec<Difference>,
        written_by: Option<GoKind<'_>>,
    ) -> Self {
        if sent.deletes(stored, write.target) {
            make_moot(&mut differences);
        }
        let settings = write.settings;
        let mut verdict = Self::forward(Reason::Edit);
        verdict.differences = differences;
        verdict.finalizers.clone_from(&sent.finalizers);
        let remaining: BTreeSet<_> = sent.finalizers.iter().collect();
        verdict.removes_finalizer = stored.finalizers.iter().any(|own| !remaining.contains(own));
        if let Some(kind) = written_by {
            verdict.typing = Typing::Fitted;
            verdict.go_type = Some(kind.full_name());
        }
        let changes_finalizers = verdict.has(Class::Finalizers);
        let has_edit = verdict.edits().next().is_some();
        let empties_are_noise = match settings.empties {
            Empties::Auto | Empties::Keep => false,
            Empties::Drop => true,
            Empties::DropUntyped => written_by.is_none(),
        };

        verdict.reason = if has_edit {
            Reason::Edit
        } else if verdict.has(Class::Empty) && !empties_are_noise {
            Reason::Empties
        } else if verdict.has_cause(Cause::FillsDefaults) {
            Reason::Defaults
        } else if changes_finalizers {
            Reason::Finalizers
        } else {
            Reason::Noop
        };
        let action = match verdict.reason {
            Reason::Finalizers | Reason::Noop => Action::Patch,
            Reason::Defaults => Action::Repair,
            _ if settings.edits == Edits::Repair => Action::Repair,
            _ => Action::Forward,
        };

        for difference in &mut verdict.differences {
            let is_harmful = difference.is_harmful_noise(empties_are_noise);
            difference.withheld = match action {
                Action::Patch => is_harmful,
                Action::Repair => is_harmful && difference.can_be_restored(),
                // `edits: forward` sends the noise, but an `ignore` rule is a promise.
                Action::Forward => {
                    is_harmful && difference.cause == Cause::Rule && difference.can_be_restored()
                }
            };
        }
        if action == Action::Patch {
            verdict.decision = Decision::Patch(FinalizerPatch {
                version: sent.version,
                finalizers: changes_finalizers.then_some(sent.finalizers),
            });
        }
        verdict
    }

    /// The Go type that wrote the body, among those of the `basis` that this verdict was made on.
    pub(super) fn written_by<'a>(&self, basis: &'a Basis) -> Option<Type<'a>> {
        let full_name = self.go_type.as_deref()?;
        let mut kinds = basis.types.kinds(full_name.rsplit('.').next()?);
        kinds
            .find(|kind| kind.full_name() == full_name)
            .map(|kind| kind.root)
    }

    /// Whether something is to be withheld from a write that cannot be a patch.
    pub(super) fn needs_repair(&self) -> bool {
        self.decision == Decision::Forward && self.withheld().next().is_some()
    }

    /// Whether the write was compared to its end, and not given up on.
    pub fn is_compared(&self) -> bool {
        matches!(
            self.reason,
            Reason::Noop
                | Reason::Finalizers
                | Reason::Edit
                | Reason::Empties
                | Reason::Defaults
                | Reason::Throttled
        )
    }

    pub fn has(&self, class: Class) -> bool {
        self.differences
            .iter()
            .any(|difference| difference.cause.class() == class)
    }

    pub fn has_cause(&self, cause: Cause) -> bool {
        self.differences
            .iter()
            .any(|difference| difference.cause == cause)
    }

    /// The changes that the controller itself made. A struct that is sent only for the sake of its
    /// defaults is not among them.
    fn edits(&self) -> impl Iterator<Item = &Difference> {
        self.differences.iter().filter(|difference| {
            difference.cause.class() == Class::Edit && difference.cause != Cause::FillsDefaults
        })
    }

    /// Whether the write is a patch only because of a default that Go would not have left out.
    pub fn rests_on_default(&self) -> bool {
        let mut differences = self.differences.iter();
        matches!(self.decision, Decision::Patch(_))
            && differences.any(|difference| difference.rests_on_default)
    }

    /// Whether the write is a patch only because the server ignores its status.
    pub fn rests_on_subresource(&self) -> bool {
        let mut differences = self.differences.iter();
        matches!(self.decision, Decision::Patch(_))
            && differences.any(|difference| difference.rests_on_subresource)
    }

    /// Whether the original would change a path that an `ignore` rule covers.
    pub fn has_ignored_change(&self) -> bool {
        self.withheld()
            .any(|difference| difference.cause == Cause::Rule)
    }

    /// Whether the write stores something, and leaves a custom resource's generation as it is only because
    /// a part of it is not sent.
    pub fn withholds_new_generation(&self) -> bool {
        let is_patch = matches!(self.decision, Decision::Patch(_));
        let raising = self
            .differences
            .iter()
            .filter(|difference| difference.raises_generation);
        let (withheld, sent): (Vec<_>, Vec<_>) =
            raising.partition(|difference| is_patch || difference.withheld);
        let keeps_content = self
            .kept
            .iter()
            .any(|kept| !kept.path.pointer.starts_with("/metadata/"));
        let stores_something = self.meant().any(|difference| difference.changes_stored);
        stores_something && sent.is_empty() && (keeps_content || !withheld.is_empty())
    }

    /// Whether the write changes a path that an `ignore` rule covers, and that cannot be put back.
    pub fn sends_ignored_change(&self) -> bool {
        self.differences.iter().any(|difference| {
            difference.cause == Cause::Rule && difference.changes_stored && !difference.withheld
        })
    }

    /// The differences that would have changed the stored object, and that are kept from it.
    pub fn withheld(&self) -> impl Iterator<Item = &Difference> {
        self.differences
            .iter()
            .filter(|difference| difference.withheld)
    }

    /// The differences that are meant to be stored.
    pub fn meant(&self) -> impl Iterator<Item = &Difference> {
        self.differences
            .iter()
            .filter(|difference| difference.cause.class() != Class::Noise && !difference.withheld)
    }

    /// The differences that kept the write from being a patch.
    pub fn blocking(&self) -> impl Iterator<Item = &Difference> {
        self.meant().filter(|difference| {
            !matches!(difference.cause, Cause::Finalizers | Cause::FillsDefaults)
        })
    }
}

/// For a write that deletes its object: none of its differences is stored, so none is an edit.
fn make_moot(differences: &mut [Difference]) {
    for difference in differences {
        difference.changes_stored = false;
        difference.rests_on_default = false;
        difference.rests_on_subresource = false;
        difference.raises_generation = false;
        if matches!(difference.cause.class(), Class::Edit | Class::Empty) {
            difference.cause = Cause::Moot;
        }
    }
}
