//! The patterns of a loop, and which one an object's last changes show.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use super::sketch::{Became, MAX_CHANGES, PathStep, ValueChange};
use crate::kube::path::FieldPath;
use crate::kube::schema::SchemaPlace;
use crate::rules::decision::others::is_a_map_of_marks;

/// So many changes that each undo an earlier one make a fight.
const ENOUGH_RETURNS: usize = 3;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub(crate) enum Pattern {
    Timestamp,
    Stamp,
    Fight,
    Flip,
    Growth,
    Recreation,
}

impl Pattern {
    pub(crate) fn is_cured_by_throttle(self) -> bool {
        matches!(self, Self::Timestamp | Self::Stamp)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Loop {
    pub(crate) pattern: Pattern,
    pub(crate) paths: BTreeSet<Vec<PathStep>>,
    pub(crate) managers: BTreeSet<String>,
    /// Whether one side takes the value away, as opposed to setting another.
    pub(crate) removes: bool,
}

/// From one version of an object to the next.
#[derive(Debug, Clone)]
pub(super) struct Round {
    pub(super) changes: Vec<ValueChange>,
    /// Whether someone else than the sidecar's caller had a part in it.
    pub(super) is_outside: bool,
}

impl Loop {
    /// What the last of `rounds` continues. `enough` rounds in a row make a loop.
    pub(super) fn in_rounds(rounds: &[Round], enough: usize) -> Option<Self> {
        let last = &rounds.last()?.changes;
        // A write for each outside event is no loop.
        let own = rounds.rsplit(|round| round.is_outside).next()?;
        let recent = &own[own.len().saturating_sub(enough)..];
        let is_flip = |all: &[&ValueChange]| all.len() >= enough && returns(all) + 2 >= all.len();
        let is_growth = |all: &[&ValueChange]| {
            all.len() == enough && all.iter().all(|one| one.became == Became::Longer)
        };

        Self::at_paths(Pattern::Fight, last, rounds, is_fight)
            .or_else(|| Self::at_paths(Pattern::Flip, last, own, is_flip))
            .or_else(|| Self::at_paths(Pattern::Growth, last, recent, is_growth))
            .or_else(|| Self::of_stamps(own, enough))
    }

    /// A loop at each of the `last` paths whose changes pass the test, if any do.
    fn at_paths(
        pattern: Pattern,
        last: &[ValueChange],
        rounds: &[Round],
        test: impl Fn(&[&ValueChange]) -> bool,
    ) -> Option<Self> {
        let histories = last.iter().map(|change| history(rounds, &change.path));
        Self::of(pattern, histories.filter(|all| test(all)).flatten())
    }

    /// Rounds that change nothing but stamps. A lone counter may also be progress, so it takes twice as many.
    fn of_stamps(rounds: &[Round], enough: usize) -> Option<Self> {
        let last = &rounds.last()?.changes;
        let counter = last
            .iter()
            .find(|change| change.became == Became::Number && !is_stamp(change));
        let needed = if counter.is_some() {
            2 * enough
        } else {
            enough
        };
        let is_idle = |change: &ValueChange| {
            is_stamp(change) || counter.is_some_and(|own| own.path == change.path)
        };
        let idle = rounds
            .rsplit(|round| round.changes.len() > MAX_CHANGES || !round.changes.iter().all(is_idle))
            .next()?;
        let is_ever_new = |all: &[&ValueChange]| all.len() >= needed && returns(all) == 0;
        last.iter()
            .any(|change| is_ever_new(&history(idle, &change.path)))
            .then_some(())?;

        let changes = idle.iter().flat_map(|round| &round.changes);
        // A mark that changed once is no part of the loop, and a cure must not hold it back.
        let changes = changes.filter(|change| history(idle, &change.path).len() > 2);
        let has_only_times = changes.clone().all(|change| change.became == Became::Time);
        Self::of(
            if has_only_times {
                Pattern::Timestamp
            } else {
                Pattern::Stamp
            },
            changes,
        )
    }

    fn of<'a>(pattern: Pattern, changes: impl Iterator<Item = &'a ValueChange>) -> Option<Self> {
        let changes = Vec::from_iter(changes);
        let managers = changes.iter().map(|change| change.manager.clone());
        (!changes.is_empty()).then(|| Self {
            pattern,
            paths: changes.iter().map(|change| change.path.clone()).collect(),
            managers: managers.filter(|name| !name.is_empty()).collect(),
            removes: changes.iter().any(|change| change.became == Became::Less),
        })
    }

    /// The paths as a rule names them: with their keys, and `*` for a list's index.
    pub(crate) fn pointers(&self) -> BTreeSet<String> {
        let paths = self.paths.iter();
        paths
            .map(|path| field_path(path, SchemaPlace::Unknown, false).pointer)
            .collect()
    }

    /// The same with `*` for a map's keys too. That of a stamp is shown in a label, an annotation or a status
    /// without a schema. It is the controller's own, and a rule for all keys would hold real changes back.
    pub(crate) fn masked(&self, root: SchemaPlace<'_>) -> BTreeSet<String> {
        let shows_stamps = self.pattern.is_cured_by_throttle();
        let paths = self.paths.iter();
        paths
            .map(|path| field_path(path, root, shows_stamps).masked)
            .collect()
    }
}

fn field_path(steps: &[PathStep], mut place: SchemaPlace<'_>, shows_stamps: bool) -> FieldPath {
    let mut path = FieldPath::default();
    for (at, step) in steps.iter().enumerate() {
        let PathStep::Member(key) = step else {
            place = place.element();
            path.push_masked("*");
            continue;
        };
        place = place.member(key);
        let is_in_loose_status = at + 1 == steps.len()
            && path.masked.starts_with("/status")
            && matches!(place, SchemaPlace::Schemaless | SchemaPlace::Unknown);
        if shows_stamps && (is_mark(&steps[..=at]) || is_in_loose_status) {
            path.push_field(key);
        } else {
            path.push_key(key, place);
        }
    }
    path
}

fn history<'a>(rounds: &'a [Round], path: &[PathStep]) -> Vec<&'a ValueChange> {
    let changes = rounds.iter().flat_map(|round| &round.changes);
    changes.filter(|change| change.path == path).collect()
}

/// How many of these go back to a value that the path has had.
fn returns(changes: &[&ValueChange]) -> usize {
    let goes_back = |at: &usize| {
        changes[..*at]
            .iter()
            .any(|earlier| earlier.from == changes[*at].to)
    };
    (0..changes.len()).filter(goes_back).count()
}

fn is_fight(changes: &[&ValueChange]) -> bool {
    let named = Vec::from_iter(changes.iter().filter(|change| !change.manager.is_empty()));
    let handovers = named
        .windows(2)
        .filter(|pair| pair[0].manager != pair[1].manager);
    handovers.count().min(returns(changes)) >= ENOUGH_RETURNS
}

fn is_mark(path: &[PathStep]) -> bool {
    matches!(path, [.., PathStep::Member(map), _] if is_a_map_of_marks(map))
}

fn is_stamp(change: &ValueChange) -> bool {
    matches!(change.became, Became::Time | Became::Random)
        || is_mark(&change.path) && change.became != Became::Less
}
