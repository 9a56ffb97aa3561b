//! The rule `throttle`: a write that changes nothing but its paths is stored at most once a minute.

use std::time::Duration;

use super::difference::{Cause, Class, Difference};
use super::finalizer_patch::FinalizerPatch;
use super::input::{Basis, Write};
use super::reason::Reason;
use super::verdict::{Decision, Verdict};
use crate::kube::object::ObjectMeta;
use crate::rules::config::Pointer;

pub(crate) const THROTTLE_PERIOD: Duration = Duration::from_secs(60);

/// Which of a write's changes are throttled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(crate) enum Throttled {
    #[default]
    Nothing,
    /// The other changes take those along.
    Some,
    All,
}

impl Throttled {
    pub(crate) fn among<'a>(
        changes: impl Iterator<Item = &'a Difference>,
        rules: &[Pointer],
    ) -> Self {
        let mut has_others = false;
        let mut has_any = false;
        for change in changes {
            let path = &change.path.pointer;
            has_others |= !rules.iter().any(|rule| rule.contains(path));
            // A new condition brings its time with it.
            has_any |= rules.iter().any(|rule| rule.covers(path));
        }
        match (has_any, has_others) {
            (false, _) => Self::Nothing,
            (true, true) => Self::Some,
            (true, false) => Self::All,
        }
    }

    /// For a patch. The body of `write` is the object that it would leave.
    pub(crate) fn in_result(write: Write<'_>, basis: &Basis) -> Self {
        let differences = super::differences(write, basis, &basis.stored, None).unwrap_or_default();
        let changes = differences.iter().filter(|own| {
            own.cause.class() != Class::Noise || own.cause == Cause::Rule || own.may_be_duration
        });
        Self::among(changes, &write.settings.throttle)
    }
}

impl Verdict {
    /// Makes a no-op of a write whose changes are all throttled. The server still sees it, and so checks
    /// the caller's rights and its version.
    pub(crate) fn hold_back(&mut self, write: Write<'_>, basis: &Basis) {
        for difference in &mut self.differences {
            if difference.cause.class() != Class::Noise && !difference.withheld {
                difference.cause = Cause::Throttled;
                difference.withheld = true;
            }
        }
        self.reason = Reason::Throttled;
        // A role that may update a status may often not patch it.
        self.decision = if write.target.is_status() {
            Decision::Repair(basis.stored.clone())
        } else {
            let stored = ObjectMeta::read(write.encoding, &basis.stored).unwrap_or_default();
            Decision::Patch(FinalizerPatch {
                version: stored.version,
                finalizers: None,
            })
        };
    }
}
