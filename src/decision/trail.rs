//! The way from an object's root to the value being compared.

use std::borrow::Cow;

use super::slot::Slot;
use crate::config::Pointer;
use crate::go_types::protobuf::is_unnamed;
use crate::schema::Place;
use crate::wire::json::{Json, push_step};

#[derive(Debug, Clone)]
pub(super) enum Name<'a> {
    Key(Cow<'a, str>),
    /// The index in the sent list, or in the stored one for an element that is removed.
    Index {
        at: usize,
        moved: bool,
    },
}

/// One step, and what it leads to.
#[derive(Debug, Clone)]
pub(super) struct Step<'a> {
    pub(super) name: Name<'a>,
    pub(super) place: Place<'a>,
    pub(super) slot: Slot<'a>,
    pub(super) stored: Option<Json<'a>>,
    pub(super) sent: Option<Json<'a>>,
}

impl Step<'_> {
    pub(super) fn key(&self) -> Option<&str> {
        match &self.name {
            Name::Key(key) => Some(key),
            Name::Index { .. } => None,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Trail<'a>(pub(super) Vec<Step<'a>>);

impl Trail<'_> {
    /// The key of the step that is `back` steps before the last.
    pub(super) fn key(&self, back: usize) -> Option<&str> {
        self.0.iter().nth_back(back)?.key()
    }

    /// Whether a rule reaches `below` steps further down, for every key or index there.
    pub(super) fn is_ignored(&self, rules: &[Pointer], below: usize) -> bool {
        let anything = || std::iter::repeat_n(None, below);
        rules.iter().any(|rule| {
            rule.depth() == self.0.len() + below && rule.agrees(self.names().chain(anything()))
        })
    }

    pub(super) fn has_rule_beneath(&self, rules: &[Pointer]) -> bool {
        rules
            .iter()
            .any(|rule| rule.depth() > self.0.len() && rule.agrees(self.names()))
    }

    /// For a trail that ends at a list: the paths that rules cover within its elements.
    pub(super) fn rules_within_elements<'r>(&self, rules: &'r [Pointer]) -> Vec<&'r [String]> {
        let reaching = rules
            .iter()
            .filter(|rule| rule.depth() > self.0.len() && rule.agrees(self.names()));
        reaching
            .map(|rule| rule.steps_after(self.0.len() + 1))
            .collect()
    }

    /// An element that has moved has no one index for a rule to name.
    fn names(&self) -> impl Iterator<Item = Option<Cow<'_, str>>> {
        self.0.iter().map(|step| match &step.name {
            Name::Key(key) => Some(Cow::Borrowed(&**key)),
            Name::Index { at, moved } => (!moved).then(|| at.to_string().into()),
        })
    }

    /// The JSON pointer, and its folded form.
    pub(super) fn pointers(&self) -> (String, String) {
        let mut path = String::with_capacity(64);
        let mut folded = String::with_capacity(64);
        for (depth, step) in self.0.iter().enumerate() {
            match &step.name {
                Name::Index { at, .. } => push_step(&mut path, &at.to_string()),
                Name::Key(key) => push_step(&mut path, key),
            }
            // Where no schema says so, a key may be a map's, unless every object has it.
            let is_field = |key: &&str| match step.place {
                _ if matches!(step.slot, Slot::Field { .. }) => true,
                _ if is_unnamed(key) => false,
                Place::Property(_) | Place::Undeclared => true,
                Place::Entry(_) => false,
                Place::Schemaless | Place::Unknown => {
                    depth == 0
                        || depth == 1 && self.0[0].key() == Some("metadata")
                        || is_common(key)
                }
            };
            push_step(&mut folded, step.key().filter(is_field).unwrap_or("*"));
        }
        (path, folded)
    }
}

fn is_common(key: &str) -> bool {
    matches!(
        key,
        "metadata"
            | "creationTimestamp"
            | "spec"
            | "containers"
            | "resources"
            | "limits"
            | "requests"
    )
}
