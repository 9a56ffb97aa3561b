//! One resource's running totals, bounded whatever callers send.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};

use super::others::Encounters;
use crate::kube::api::Resource;
use crate::report::{
    Blocking, Conflicts, Obstacle, PathCount, Protected, ResourceReport, Taken, Typed, Writes,
};
use crate::report::{HeldDeletion, Looping};
use crate::rules::config::{Mode, Rebase};
use crate::rules::damage::{Loss, NextApply};
use crate::rules::decision::{Action, Cause, Class, Difference, Reason, Typing, Verdict};
use crate::rules::loops::Pattern;
use crate::rules::update::{Inspected, Summary};

const MAX_PATHS: usize = 100;
pub(super) const MAX_PATH_BYTES: usize = 256;
/// Distinct objects are counted this far.
pub(super) const MAX_OBJECTS: usize = 16;

/// Writes, by something that they had in common.
pub(super) struct Counts<K>(BTreeMap<K, u64>);

/// What the report will say of one resource.
#[derive(Default)]
pub(super) struct Page {
    /// The plain numbers. Its rows are made from the fields below.
    pub(super) totals: ResourceReport,
    pub(super) writes: BTreeMap<(Action, Reason, Mode), u64>,
    pub(super) others: Encounters,
    /// With the path and the other manager.
    pub(super) loops: Counts<(Pattern, String, String)>,
    /// By the finalizer.
    pub(super) held_deletions: Counts<String>,
    /// Whether it is a known operator's resource, and the caller watches it.
    pub(super) is_watched: bool,
    managers: Counts<String>,
    contested_paths: Counts<String>,
    /// By the name of the type that fitted, if any.
    typed: Counts<(Typing, Option<String>)>,
    taken: Counts<Loss>,
    conflict_paths: Counts<String>,
    refused_paths: Counts<String>,
    obstacles: Counts<String>,
    protected: Counts<Noise>,
    /// What would be protected, but only in a write that changes finalizers.
    protected_with_finalizers: Counts<Noise>,
    /// What would have been protected, had the server not refused that.
    unprotected: Counts<Noise>,
    sent_empties: Counts<String>,
    read_differently: Counts<String>,
    blocking: BTreeMap<(String, Class), BlockingTotal>,
    hasher: RandomState,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Noise {
    path: String,
    cause: Cause,
    /// The Go type's name, if that type is the cause.
    go_type: Option<String>,
}

/// How often a path kept writes from being patches, from which a rule for it may be suggested.
#[derive(Default)]
struct BlockingTotal {
    writes: u64,
    with_finalizers: u64,
    /// A hash of each object that those writes with finalizers went to.
    objects: BTreeSet<u64>,
}

impl Page {
    pub(super) fn add_comparison(&mut self, write: &Inspected<'_>) {
        let verdict = write.verdict;
        self.totals.child_writes += u64::from(write.is_child);
        if write.manager.len() <= MAX_PATH_BYTES {
            self.managers.add([write.manager.to_owned()]);
        }
        self.totals.wanted_types += u64::from(verdict.wants_types);
        let is_untyped = matches!(verdict.typing, Typing::None | Typing::Unfitted);
        self.totals.untyped_go_writes += u64::from(write.is_from_go_struct && is_untyped);
        self.typed.add([(verdict.typing, verdict.go_type.clone())]);
    }

    pub(super) fn add_losses(&mut self, losses: Vec<Loss>) {
        self.taken.add(
            losses
                .into_iter()
                .filter(|loss| loss.path.len() <= MAX_PATH_BYTES),
        );
    }

    /// Adds a write whose caller got a 409.
    pub(super) fn add_conflict(&mut self, summary: &Summary<'_>) {
        let write = summary.inspected.as_ref();
        let refused_rebase = write.and_then(|write| write.refused_rebase);
        self.totals.conflicts.returned += 1;
        match refused_rebase.and_then(|refused_rebase| refused_rebase.passes_with) {
            Some(Rebase::Always) => self.totals.conflicts.passing_with_always += 1,
            Some(_) => self.totals.conflicts.passing_with_merge += 1,
            None => self.totals.conflicts.in_status += u64::from(summary.is_status),
        }
        match (refused_rebase, write) {
            (Some(refused), _) => {
                let short = |paths: &[String]| {
                    Vec::from_iter(
                        paths
                            .iter()
                            .filter(|path| path.len() <= MAX_PATH_BYTES)
                            .cloned(),
                    )
                };
                self.conflict_paths.add(short(&refused.paths));
                self.contested_paths.add(short(&refused.contested));
            }
            _ if summary.is_status => self.conflict_paths.add(["/status".to_owned()]),
            (None, Some(write)) => self.conflict_paths.add(paths(write.verdict.meant())),
            (None, None) => {}
        }
    }

    /// Adds a write that validation, admission or authorization has refused.
    pub(super) fn add_refusal(&mut self, summary: &Summary<'_>) {
        self.totals.refused += 1;
        if let Some(write) = &summary.inspected {
            self.refused_paths.add(paths(write.verdict.meant()));
        }
    }

    /// Adds a write that a rule keeps from ever succeeding. Says whether that is news.
    pub(super) fn add_obstacle(&mut self, rule: &str) -> bool {
        let is_news = !self.obstacles.0.contains_key(rule);
        self.obstacles.add([rule.to_owned()]);
        is_news && self.obstacles.0.contains_key(rule)
    }

    /// Adds a write that the server accepted.
    pub(super) fn add(&mut self, write: &Inspected<'_>, reason: Reason) {
        let verdict = write.verdict;
        let finalizers = verdict.has(Class::Finalizers);
        self.totals.finalizer_writes += u64::from(finalizers);
        self.totals.without_schema += u64::from(write.lacked_schema);

        let (passing, lasting): (Vec<_>, Vec<_>) = short(verdict.withheld())
            .partition(|difference| is_protected_in_passing(write, difference));
        let noise = |difference| Noise::of(difference, verdict);
        self.protected_with_finalizers
            .add(passing.into_iter().map(noise));
        if reason == Reason::Refused {
            self.unprotected.add(lasting.into_iter().map(noise));
        } else {
            self.protected.add(lasting.into_iter().map(noise));
            let changed = verdict
                .withheld()
                .filter(|difference| difference.changes_reading);
            self.read_differently.add(paths(changed));
        }
        self.sent_empties.add(paths(
            verdict
                .meant()
                .filter(|difference| difference.cause.class() == Class::Empty),
        ));

        let blocking: BTreeSet<_> = short(verdict.blocking())
            .map(|difference| (difference.path.masked.clone(), difference.cause.class()))
            .collect();
        let object = self
            .hasher
            .hash_one((&write.object.namespace, &write.object.name));
        for key in blocking {
            let Some(evidence) = entry(&mut self.blocking, key) else {
                continue;
            };
            evidence.writes += 1;
            evidence.with_finalizers += u64::from(finalizers);
            if finalizers && evidence.objects.len() < MAX_OBJECTS {
                evidence.objects.insert(object);
            }
        }
    }

    /// Whether the report has anything to say of it.
    pub(super) fn is_in_use(&self) -> bool {
        let has_other_writes =
            self.totals.patches + self.totals.conflicts.returned > 0 || !self.loops.0.is_empty();
        !self.writes.is_empty() || has_other_writes || self.is_watched
    }

    pub(super) fn has_writes(&self, is_wanted: impl Fn(Action, Reason) -> bool) -> bool {
        self.writes
            .keys()
            .any(|(action, reason, _)| is_wanted(*action, *reason))
    }

    pub(super) fn report(&self, resource: &Resource) -> ResourceReport {
        let blocking = self
            .blocking
            .iter()
            .map(|((path, class), evidence)| Blocking {
                path: path.clone(),
                class: *class,
                writes: evidence.writes,
                with_finalizers: evidence.with_finalizers,
                objects: evidence.objects.len(),
            });
        let blocking: Vec<_> = blocking.collect();
        let suggested = blocking.iter().filter(|path| path.suggests_ignore());
        let writes = self
            .writes
            .iter()
            .map(|(&(action, reason, mode), &count)| Writes {
                action,
                reason,
                mode,
                count,
            });
        ResourceReport {
            resource: resource.to_string(),
            writes: writes.collect(),
            managers: self.managers.rows(|name, _| name.clone()),
            taken: self.taken.rows(|loss, writes| Taken {
                path: loss.path.clone(),
                from: loss.from.clone(),
                conflicts: loss.next_apply == NextApply::Conflicts,
                next_apply: loss.next_apply,
                writes,
            }),
            conflicts: Conflicts {
                paths: self.conflict_paths.path_rows(),
                contested: self.contested_paths.path_rows(),
                ..self.totals.conflicts
            },
            refused_paths: self.refused_paths.path_rows(),
            obstacles: self.obstacles.rows(|rule, writes| Obstacle {
                rule: rule.clone(),
                writes,
            }),
            protected: self.protected.rows(Noise::row),
            protected_with_finalizers: self.protected_with_finalizers.rows(Noise::row),
            unprotected: self.unprotected.rows(Noise::row),
            sent_empties: self.sent_empties.path_rows(),
            read_differently: self.read_differently.path_rows(),
            suggested_ignore: suggested.map(|path| path.path.clone()).collect(),
            blocking,
            types: self.typed.rows(|(types, go_type), writes| Typed {
                types: *types,
                go_type: go_type.clone(),
                opaque: Vec::new(),
                writes,
            }),
            others: self.others.rows(),
            loops: self.loops.rows(|(pattern, path, with), writes| Looping {
                pattern: *pattern,
                path: path.clone(),
                with: with.clone(),
                writes,
            }),
            held_deletions: self.held_deletions.rows(|finalizer, writes| HeldDeletion {
                finalizer: finalizer.clone(),
                writes,
            }),
            ..self.totals.clone()
        }
    }
}

/// Whether, in observe mode, a value is protected only because this write changes finalizers. The
/// original stores the noise, so no later write can show that it would have lost the value.
fn is_protected_in_passing(write: &Inspected<'_>, difference: &Difference) -> bool {
    let settings = write.settings;
    let holds_in_every_write = match difference.cause {
        Cause::Rule => settings
            .ignore
            .iter()
            .any(|rule| rule.covers(&difference.path.pointer)),
        _ => !difference.may_be_duration,
    };
    settings.mode == Mode::Observe && !holds_in_every_write
}

impl Counts<String> {
    fn path_rows(&self) -> Vec<PathCount> {
        self.rows(|path, writes| PathCount {
            path: path.clone(),
            writes,
        })
    }
}

impl Noise {
    fn of(difference: &Difference, verdict: &Verdict) -> Self {
        Self {
            path: difference.path.masked.clone(),
            cause: difference.cause,
            go_type: verdict
                .go_type
                .clone()
                .filter(|_| difference.cause.is_by_type()),
        }
    }
    fn row(&self, writes: u64) -> Protected {
        Protected {
            path: self.path.clone(),
            noise: self.cause,
            go_type: self.go_type.clone(),
            writes,
        }
    }
}

impl<K> Default for Counts<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord> Counts<K> {
    /// Counts one write under each distinct key.
    pub(super) fn add(&mut self, keys: impl IntoIterator<Item = K>) {
        for key in BTreeSet::from_iter(keys) {
            if let Some(writes) = entry(&mut self.0, key) {
                *writes += 1;
            }
        }
    }

    fn rows<R>(&self, row: impl Fn(&K, u64) -> R) -> Vec<R> {
        self.0
            .iter()
            .map(|(key, writes)| row(key, *writes))
            .collect()
    }
}

fn short<'a>(
    differences: impl Iterator<Item = &'a Difference>,
) -> impl Iterator<Item = &'a Difference> {
    differences.filter(|difference| difference.path.masked.len() <= MAX_PATH_BYTES)
}

fn paths<'a>(differences: impl Iterator<Item = &'a Difference>) -> impl Iterator<Item = String> {
    short(differences).map(|difference| difference.path.masked.clone())
}

/// The entry for a key. A new key gets none once the map is full.
pub(super) fn entry<K: Ord, V: Default>(paths: &mut BTreeMap<K, V>, key: K) -> Option<&mut V> {
    if paths.len() < MAX_PATHS {
        Some(paths.entry(key).or_default())
    } else {
        paths.get_mut(&key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kube::api::Target;
    use crate::kube::path::FieldPath;
    use crate::rules::config::Settings;

    /// Adds a write of a finalizer to the named object, with an edit at `path`.
    fn add_edit(page: &mut Page, name: &str, path: &str) {
        let mut verdict = Verdict::forward(Reason::Edit);
        for (path, cause) in [
            ("/metadata/finalizers", Cause::Finalizers),
            (path, Cause::Added),
        ] {
            verdict.differences.push(Difference::new(
                FieldPath {
                    pointer: path.to_owned(),
                    masked: path.to_owned(),
                },
                cause,
            ));
        }
        let object = Target {
            name: name.to_owned(),
            ..Target::default()
        };
        page.add(
            &Inspected::of(&object, &verdict, &Settings::default()),
            Reason::Edit,
        );
    }

    #[test]
    fn paths_are_bounded_in_number_and_length() {
        let mut page = Page::default();
        add_edit(&mut page, "a", &"/x".repeat(MAX_PATH_BYTES));
        assert!(page.blocking.is_empty());
        for number in 0..2 * MAX_PATHS {
            add_edit(&mut page, "a", &format!("/spec/field{number}"));
        }
        assert_eq!(page.blocking.len(), MAX_PATHS);
    }

    #[test]
    fn a_rule_is_suggested_from_the_third_object() {
        let mut page = Page::default();
        for (name, suggestions) in [("a", 0), ("a", 0), ("b", 0), ("c", 1)] {
            add_edit(&mut page, name, "/spec/name");
            assert_eq!(
                page.report(&Resource::default()).suggested_ignore.len(),
                suggestions
            );
        }
    }
}
