//! Counts what writes do to the entries that others have put on an object.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};

use super::Telemetry;
use super::page::{MAX_OBJECTS, MAX_PATH_BYTES, Page, entry};
use crate::kube::api::Target;
use crate::report::OthersEntry;
use crate::rules::config::Mode;
use crate::rules::damage::{Encounter, Fate};
use crate::rules::decision::Kept;
use crate::rules::update::{Heading, PatchOutcome};
use crate::sync::lock;

/// One resource's totals, bounded whatever callers send.
#[derive(Default)]
pub(super) struct Encounters {
    totals: BTreeMap<(Encounter, Mode), Total>,
    hasher: RandomState,
}

#[derive(Default)]
struct Total {
    writes: u64,
    /// How many of those went to an object that had had one before.
    repeats: u64,
    objects: BTreeSet<u64>,
}

impl Encounters {
    /// Adds those of one write.
    fn add(&mut self, object: &Target, mode: Mode, encounters: Vec<Encounter>) {
        // A write counts once for each path, by the first of its entries there.
        let mut firsts = BTreeMap::new();
        for encounter in encounters
            .into_iter()
            .filter(|own| own.path.len() <= MAX_PATH_BYTES)
        {
            let entry = encounter.entry;
            firsts
                .entry(Encounter {
                    entry: 0,
                    ..encounter
                })
                .or_insert(entry);
        }
        for (encounter, first) in firsts {
            let Some(total) = entry(&mut self.totals, (encounter, mode)) else {
                continue;
            };
            let seen = self
                .hasher
                .hash_one((&object.namespace, &object.name, first));
            total.writes += 1;
            total.repeats += u64::from(total.objects.contains(&seen));
            if total.objects.len() < MAX_OBJECTS {
                total.objects.insert(seen);
            }
        }
    }

    pub(super) fn rows(&self) -> Vec<OthersEntry> {
        let mut rows = Vec::new();
        for ((encounter, mode), total) in &self.totals {
            rows.push(OthersEntry {
                path: encounter.path.clone(),
                owner: encounter.owner.clone(),
                fate: encounter.fate,
                mode: *mode,
                writes: total.writes,
                repeats: total.repeats,
            });
        }
        rows
    }
}

impl Telemetry {
    /// Counts what an accepted write has erased or overwritten.
    pub(crate) fn met_others(&self, object: &Target, mode: Mode, encounters: Vec<Encounter>) {
        if !encounters.is_empty()
            && let Some(page) = lock(&self.ledger).page(&object.resource, false)
        {
            self.count_encounters(page, object, mode, encounters);
        }
    }

    /// Counts what was kept from an accepted write.
    pub(super) fn count_kept(&self, page: &mut Page, object: &Target, mode: Mode, kept: &[Kept]) {
        let held = kept.iter().filter_map(|kept| kept.holds_deletion.clone());
        page.held_deletions
            .add(held.filter(|_| mode == Mode::Rewrite));
        let encounters = kept.iter().map(|kept| Encounter {
            path: kept.path.masked.clone(),
            owner: kept.owner.clone(),
            fate: Fate::Kept,
            entry: 0,
        });
        self.count_encounters(page, object, mode, encounters.collect());
    }

    fn count_encounters(
        &self,
        page: &mut Page,
        object: &Target,
        mode: Mode,
        encounters: Vec<Encounter>,
    ) {
        for encounter in &encounters {
            let labels = [encounter.fate.into_str(), mode.into_str()];
            self.metrics.others.inc(&object.resource, &labels);
        }
        page.others.add(object, mode, encounters);
    }

    /// Counts a caller's own PATCH that could have erased something.
    pub(crate) fn patched(
        &self,
        heading: &Heading,
        outcome: PatchOutcome,
        kept: &[Kept],
        is_accepted: bool,
    ) {
        let object = &heading.target;
        let resource = &object.resource;
        let mode = heading.settings.mode;
        let mut ledger = lock(&self.ledger);
        let Some(page) = ledger.page(resource, is_accepted) else {
            return;
        };

        let labels = [outcome.into_str(), mode.into_str()];
        self.metrics.patches.inc(resource, &labels);
        if !is_accepted || heading.query.dry_run {
            return;
        }
        self.count_kept(page, object, mode, kept);

        let namespace = &object.namespace;
        let name = &object.name;
        let mode = mode.into_str();
        match outcome {
            PatchOutcome::Composed => {
                tracing::info!(%resource, namespace, name, mode, kept = kept.len(), "kept others' entries from a patch");
            }
            PatchOutcome::Refused => {
                tracing::warn!(%resource, namespace, name, "the server refused the composed patch, and took the original");
            }
            _ => {}
        }
    }
}
