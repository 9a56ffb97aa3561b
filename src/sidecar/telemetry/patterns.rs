//! Counts what writes of any verb have turned out to do.

use std::collections::BTreeSet;

use strum::VariantArray;

use super::Telemetry;
use super::page::MAX_PATH_BYTES;
use crate::kube::api::{Resource, Target};
use crate::rules::config::Preset;
use crate::rules::loops::Pattern;
use crate::sync::lock;

impl Telemetry {
    /// Counts an accepted PUT or PATCH, whose reply has this version.
    pub(crate) fn wrote(&self, object: &Target, is_patch: bool, is_no_op: bool, version: &str) {
        self.repeats.note_reply(object, version);
        let resource = &object.resource;
        if let Some(page) = lock(&self.ledger).page(resource, true) {
            if page.totals.patches + page.totals.stored_writes == 0 {
                for pattern in Pattern::VARIANTS {
                    self.metrics
                        .patterns
                        .add(resource, &[pattern.into_str()], false);
                }
            }
            page.totals.patches += u64::from(is_patch);
            page.totals.noop_writes += u64::from(is_no_op);
            page.totals.stored_writes += u64::from(!is_no_op);
            self.metrics.patterns.add(resource, &["noop"], is_no_op);
        }
    }

    /// Counts a write that goes on a loop. `other` is the manager that the caller fights with, if any.
    pub(crate) fn looped(
        &self,
        resource: &Resource,
        pattern: Pattern,
        paths: BTreeSet<String>,
        other: &str,
    ) {
        if let Some(page) = lock(&self.ledger).page(resource, true) {
            self.metrics.patterns.inc(resource, &[pattern.into_str()]);
            let short = paths
                .into_iter()
                .filter(|path| path.len() <= MAX_PATH_BYTES);
            page.loops
                .add(short.map(|path| (pattern, path, other.to_owned())));
        }
    }

    pub(crate) fn recreated(&self, resource: &Resource) {
        self.looped(resource, Pattern::Recreation, [String::new()].into(), "");
    }

    /// Counts a status write that got its 409 because the caller had written the object itself since its read.
    pub(crate) fn behind_own_status(&self, object: &Target) {
        if let Some(page) = lock(&self.ledger).page(&object.resource, false) {
            page.totals.conflicts.behind_own_status += 1;
        }
    }

    /// A known operator shows who it is by its watches, before its first write.
    pub(crate) fn watched(&self, resource: &Resource) {
        if Preset::for_resource(resource).is_some()
            && let Some(page) = lock(&self.ledger).page(resource, true)
        {
            page.is_watched = true;
        }
    }
}
