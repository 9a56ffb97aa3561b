//! Tells the elements of a keyed list or a set apart, as the server does.

use std::collections::BTreeSet;

use super::place::OwnedPlace;
use crate::kube::element_key::ElementKey;
use crate::kube::managed_fields::Step;
use crate::kube::schema::SchemaPlace;
use crate::kube::wire::json::Json;

/// How one list's elements are named.
pub(super) struct Naming<'a> {
    /// Empty for a set, whose elements are named by their values.
    keys: Vec<&'a str>,
    element: SchemaPlace<'a>,
}

impl<'a> Naming<'a> {
    /// `None` for a list that is owned as a whole.
    pub(super) fn of(list: &OwnedPlace<'a>) -> Option<Self> {
        let mut is_granular = list.holds_marks();
        let mut keys = BTreeSet::new();
        for step in list.owners.steps() {
            is_granular = true;
            if let Step::Element(own) = step {
                keys.extend(own.fields().map(|(name, _)| name.as_str()));
            }
        }
        is_granular.then_some(Self {
            keys: keys.into_iter().collect(),
            element: list.place.element(),
        })
    }

    pub(super) fn is_key(&self, name: &str) -> bool {
        self.keys.contains(&name)
    }

    /// What is equal in a stored element and in the sent one that stands for it.
    pub(super) fn identity(&self, element: Json<'_>) -> Step {
        Step::Element(ElementKey::defaulted(element, &self.keys, self.element))
    }

    /// The names that `managedFields` may have for a stored element. An empty key may be spelled out.
    pub(super) fn steps(&self, stored: Json<'_>) -> Vec<Step> {
        let spelled = ElementKey::of(stored, &self.keys).map(Step::Element);
        [self.identity(stored)].into_iter().chain(spelled).collect()
    }
}
