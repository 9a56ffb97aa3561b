//! Tells the elements of a keyed list or a set apart, as the server does.

use std::collections::{BTreeMap, BTreeSet};

use super::place::OwnedPlace;
use crate::kube::managed_fields::Step;
use crate::kube::schema::SchemaPlace;
use crate::kube::wire::json::Json;

/// How one list's elements are named.
pub(super) struct Naming<'a> {
    /// Empty for a set, whose elements are named by their values.
    keys: BTreeSet<&'a str>,
    element: SchemaPlace<'a>,
}

impl<'a> Naming<'a> {
    /// `None` for a list that is owned as a whole.
    pub(super) fn of(list: &OwnedPlace<'a>) -> Option<Self> {
        let mut is_granular = list.holds_marks();
        let mut keys = BTreeSet::new();
        for step in list.owners.steps() {
            is_granular = true;
            if let Step::Keyed(own) = step {
                keys.extend(own.keys().map(String::as_str));
            }
        }
        is_granular.then_some(Self {
            keys,
            element: list.place.element(),
        })
    }

    pub(super) fn is_key(&self, name: &str) -> bool {
        self.keys.contains(name)
    }

    /// What is equal in a stored element and in the sent one that stands for it.
    pub(super) fn identity(&self, element: Json<'_>) -> Step {
        if self.keys.is_empty() {
            return Step::valued(element);
        }
        let mut values = BTreeMap::new();
        for key in &self.keys {
            let given = element
                .get(key)
                .filter(|value| !value.is_null() && !value.is_blank());
            let value = match given {
                Some(value) => Some(Step::compact(value)),
                None => self.default_of(key).map(str::to_owned),
            };
            values.extend(value.map(|value| ((*key).to_owned(), value)));
        }
        Step::Keyed(values)
    }

    /// The names that `managedFields` may have for a stored element. An empty key may be spelled out.
    pub(super) fn steps(&self, stored: Json<'_>) -> Vec<Step> {
        let mut steps = vec![self.identity(stored)];
        if !self.keys.is_empty() {
            steps.extend(Step::keyed(stored, &Vec::from_iter(&self.keys)));
        }
        steps
    }

    /// Among the keys of built-in lists, only a port's protocol has a default: see
    /// <https://github.com/kubernetes/api/blob/v0.34.3/core/v1/types.go>.
    fn default_of(&self, key: &str) -> Option<&'a str> {
        match self.element.member(key).field() {
            Some(field) if field.is_custom() => {
                field.default().filter(|default| *default != "\"\"")
            }
            _ => (key == "protocol").then_some("\"TCP\""),
        }
    }
}
