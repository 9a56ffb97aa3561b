//! What one write has done to the entries of other managers, by `managedFields` before and after it.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::{Deserialize, Serialize};

use super::taken::Before;
use crate::kube::api::Encoding;
use crate::kube::managed_fields::Manager;
use crate::kube::managed_fields::{FieldSet, Step};
use crate::kube::object::ObjectMeta;
use crate::rules::config::{Others, Settings};
use crate::rules::decision::others::{
    self, OwnDomains, SHARED_NAME, is_a_map_of_marks, may_be_the_caller, prefix,
};
use crate::rules::decision::{Typing, Write, decide};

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
    /// The write removed a key that is recorded under the caller's name, which another operator may share.
    Doubted,
}

/// One entry of another manager's that a write has met.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Encounter {
    /// With `*` for map keys and list elements, which can be data.
    pub(crate) path: String,
    /// Empty if nobody owned the entry.
    pub(crate) owner: String,
    pub(crate) fate: Fate,
    /// Tells the entry from others whose masked paths are the same.
    pub(crate) entry: u64,
}

impl Before {
    /// `was` and `now` are the object's managers before the write and in its reply.
    pub(super) fn encounters(
        &self,
        was: &[Manager],
        now: &[Manager],
        reply: &[u8],
    ) -> Vec<Encounter> {
        let mut encounters = Vec::new();
        let domains = LazyCell::new(|| {
            let meta =
                ObjectMeta::read(self.heading.encoding, &self.basis.stored).unwrap_or_default();
            OwnDomains::of(&self.heading.target, &meta)
        });
        let blind = LazyCell::new(|| self.blind_removals(reply));
        let writer = &self.heading.manager;
        for other in was {
            let is_namesake = other.name == SHARED_NAME && other.name == *writer;
            if may_be_the_caller(&other.name, writer) && !is_namesake {
                continue;
            }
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
                    [] if is_namesake && self.may_be_namesakes(path, &domains) => Fate::Doubted,
                    _ if is_namesake => continue,
                    [] if !self.was_free_to_remove(path, was, &domains)
                        && self.was_blind(path, &blind) =>
                    {
                        Fate::Erased
                    }
                    [only] if only.name == self.heading.manager && !other.may_be_a_tool() => {
                        Fate::Overwritten
                    }
                    _ => continue,
                };
                encounters.push(Encounter {
                    path: self.masked(path),
                    owner: other.name.clone(),
                    fate,
                    entry: BuildHasherDefault::<DefaultHasher>::default().hash_one(path),
                });
            }
        }
        encounters
    }

    /// The masked paths that `others: keep` would have kept. `None` for a write that it cannot read.
    fn blind_removals(&self, reply: &[u8]) -> Option<Vec<String>> {
        let settings = &Settings {
            others: Others::Keep,
            ..self.heading.settings.clone()
        };
        let write = Write {
            settings,
            ..self.heading.write(&self.body)
        };
        let kept = match self.patch {
            Some(kind) => {
                others::keep_from_patch(write, kind, &self.basis, Some(reply))
                    .ok()?
                    .kept
            }
            None => {
                let verdict = decide(write, &self.basis);
                let has_names =
                    write.encoding == Encoding::Json || verdict.typing == Typing::Fitted;
                (verdict.is_compared() && has_names).then_some(verdict.kept)?
            }
        };
        Some(kept.into_iter().map(|kept| kept.path.masked).collect())
    }

    /// Any other removal was meant, and is no erasure.
    fn was_blind(&self, path: &[Step], blind: &Option<Vec<String>>) -> bool {
        let Some(blind) = blind else {
            let sent = ObjectMeta::read(self.heading.encoding, &self.body);
            return self.string_key(path).is_some() || sent.is_ok_and(|sent| sent.uid.is_empty());
        };
        // A Go type can name a step that is masked here.
        let own = self.masked(path);
        blind.iter().any(|kept| {
            let mut steps = kept.split('/').zip(own.split('/'));
            steps.all(|(one, other)| one == other || one == "*" || other == "*")
        })
    }

    /// The last step, if that is the key of a label, an annotation or a piece of data.
    fn string_key<'a>(&self, path: &'a [Step]) -> Option<&'a str> {
        let [.., map, key] = path else {
            return None;
        };
        let map = map.name()?;
        key.name()
            .filter(|_| is_a_map_of_marks(map) || self.heading.target.resource.has_string_map(map))
    }

    fn may_be_namesakes(&self, path: &[Step], domains: &OwnDomains) -> bool {
        let is_own = |key| domains.contain(key) || self.basis.own_prefixes.contains(prefix(key));
        self.string_key(path).is_some_and(|key| !is_own(key))
    }

    /// Whether `others: keep` would have let this removal pass too.
    fn was_free_to_remove(&self, path: &[Step], was: &[Manager], domains: &OwnDomains) -> bool {
        let own = was
            .iter()
            .filter(|manager| may_be_the_caller(&manager.name, &self.heading.manager));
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
        let mut rules = self.heading.settings.may_remove.iter();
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
