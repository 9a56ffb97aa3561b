//! What one write has done to the entries of other managers, by `managedFields` before and after it.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::taken::Before;
use crate::kube::managed_fields::Manager;
use crate::kube::managed_fields::{FieldSet, Step};
use crate::kube::object::ObjectMeta;
use crate::rules::decision::others::{OwnDomains, may_be_the_caller};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub(crate) enum Fate {
    /// putpatch kept it from the write.
    Kept,
    Erased,
    /// The write set another value. For a user's tool, that is a [`Loss`](super::Loss) instead.
    Overwritten,
}

/// One entry of another manager's that a write has met.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Encounter {
    /// With `*` for map keys and list elements, which can be data.
    pub(crate) path: String,
    /// Empty if nobody owned the entry.
    pub(crate) owner: String,
    pub(crate) fate: Fate,
}

impl Before {
    /// `was` and `now` are the object's managers before the write and in its reply.
    pub(super) fn encounters(&self, was: &[Manager], now: &[Manager]) -> Vec<Encounter> {
        let mut encounters = Vec::new();
        let domains = LazyCell::new(|| {
            let meta = ObjectMeta::read(self.encoding, &self.object).unwrap_or_default();
            OwnDomains::of(&self.target, &meta)
        });
        for other in was
            .iter()
            .filter(|manager| !may_be_the_caller(&manager.name, &self.writer))
        {
            if now
                .iter()
                .any(|after| after.name == other.name && after.fields == other.fields)
            {
                continue;
            }
            // An element that has gone is counted once, and not value by value.
            let leaves = other.fields.leaves();
            let paths: BTreeSet<_> = leaves
                .iter()
                .map(|path| up_to_removed_element(path, now))
                .collect();

            for path in paths {
                let owners_now: Vec<_> = now
                    .iter()
                    .filter(|after| after.fields.at(path).is_some())
                    .collect();
                let fate = match owners_now[..] {
                    [] if !self.was_free_to_remove(path, was, &domains) => Fate::Erased,
                    [only] if only.name == self.writer && !other.may_be_a_tool() => {
                        Fate::Overwritten
                    }
                    _ => continue,
                };
                encounters.push(Encounter {
                    path: self.masked(path),
                    owner: other.name.clone(),
                    fate,
                });
            }
        }
        encounters
    }

    /// Whether `others: keep` would have let this removal pass too.
    fn was_free_to_remove(&self, path: &[Step], was: &[Manager], domains: &OwnDomains) -> bool {
        let own = was
            .iter()
            .filter(|manager| may_be_the_caller(&manager.name, &self.writer));
        if own
            .filter_map(|manager| manager.fields.at(path))
            .any(FieldSet::owns_itself)
        {
            return true;
        }

        let names: Vec<_> = path.iter().map(Step::text).collect();
        if let [.., Some(holder), Some(key)] = &names[..]
            && matches!(holder.as_str(), "labels" | "annotations" | "finalizers")
            && domains.contain(key)
        {
            return true;
        }
        let mut rules = self.may_remove.iter();
        rules.any(|rule| {
            rule.0.depth() <= path.len() && rule.0.agrees(names.iter().map(Option::as_ref))
        })
    }
}

/// The start of a path, as far as the first list element that nobody owns any more.
fn up_to_removed_element<'a>(path: &'a [Step], now: &[Manager]) -> &'a [Step] {
    for (at, step) in path.iter().enumerate() {
        let start = &path[..=at];
        if step.name().is_none() && now.iter().all(|manager| manager.fields.at(start).is_none()) {
            return start;
        }
    }
    path
}
