//! What is to be sent, what that rests on, and how far it has come.

use bytes::Bytes;

use super::put::Put;
use crate::kube::object::ObjectMeta;
use crate::rules::decision::{Basis, Decision, Reason, Verdict, decide};

/// A verdict on the write, on its way to the server. Only the methods here change its phase.
pub(super) struct Plan {
    /// What the write was compared with: the object at the version that the caller read.
    pub(super) basis: Basis,
    pub(super) verdict: Verdict,
    phase: Phase,
}

/// ```text
/// Planned -> Sent -> Rebased (any number of times) -> FellBackToOriginal
/// ```
///
/// A write that is stale from the start skips `Sent`.
enum Phase {
    /// Nothing has been sent for it yet.
    Planned,
    /// The verdict's own decision is the one that goes, or has gone.
    Sent,
    /// The write has been carried to a newer version.
    Rebased(Box<Rebased>),
    /// The server refused what was composed, so the caller's bytes go in its place.
    FellBackToOriginal,
}

/// The write as it is to be made at a newer version.
pub(super) struct Rebased {
    /// The object at that version.
    pub(super) onto: Bytes,
    pub(super) meta: ObjectMeta,
    pub(super) decision: Decision,
}

impl Plan {
    pub(super) fn decide(put: &Put, basis: Basis) -> Self {
        let verdict = decide(put.write(), &basis);
        Self {
            basis,
            verdict,
            phase: Phase::Planned,
        }
    }

    /// The plan to send the caller's bytes, without a comparison.
    pub(super) fn forward(reason: Reason) -> Self {
        Self {
            basis: Basis::default(),
            verdict: Verdict::forward(reason),
            phase: Phase::Planned,
        }
    }

    pub(super) fn into_sent(self) -> Self {
        Self {
            phase: Phase::Sent,
            ..self
        }
    }

    pub(super) fn into_rebased(self, rebased: Rebased) -> Self {
        Self {
            phase: Phase::Rebased(Box::new(rebased)),
            ..self
        }
    }

    pub(super) fn fall_back_to_original(&mut self) {
        self.phase = Phase::FellBackToOriginal;
    }

    /// Whether any form of it has gone to the server.
    pub(super) fn has_been_sent(&self) -> bool {
        !matches!(self.phase, Phase::Planned)
    }

    pub(super) fn has_fallen_back(&self) -> bool {
        matches!(self.phase, Phase::FellBackToOriginal)
    }

    pub(super) fn rebased(&self) -> Option<&Rebased> {
        match &self.phase {
            Phase::Rebased(rebased) => Some(rebased),
            Phase::Planned | Phase::Sent | Phase::FellBackToOriginal => None,
        }
    }

    /// What is to be sent in the present phase.
    pub(super) fn decision(&self) -> &Decision {
        match &self.phase {
            Phase::Planned | Phase::Sent => &self.verdict.decision,
            Phase::Rebased(rebased) => &rebased.decision,
            Phase::FellBackToOriginal => &Decision::Forward,
        }
    }

    pub(super) fn reason(&self) -> Reason {
        match self.phase {
            Phase::Planned | Phase::Sent => self.verdict.reason,
            Phase::Rebased(_) => Reason::Rebased,
            Phase::FellBackToOriginal => Reason::Refused,
        }
    }

    /// The object at the version that the decision is locked to.
    pub(super) fn locked_to(&self) -> &Bytes {
        self.rebased()
            .map_or(&self.basis.stored, |rebased| &rebased.onto)
    }
}
