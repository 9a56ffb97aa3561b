//! One place in the stored object, and what a write may do there.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::Kept;
use super::domain::{OwnDomains, SHARED_NAME, is_kubernetes, prefix};
use super::owners::Owners;
use crate::kube::api::{Encoding, Resource};
use crate::kube::defaulting::lacks_defaults;
use crate::kube::go_types::Answer;
use crate::kube::go_types::GoPlace;
use crate::kube::managed_fields::Step;
use crate::kube::path::FieldPath;
use crate::kube::schema::{SchemaPlace, Shape};
use crate::kube::wire::json::Json;
use crate::rules::config::{Others, Pointer, Settings};

/// What holds for the whole write.
pub(super) struct Rules<'a> {
    pub(super) settings: &'a Settings,
    pub(super) resource: &'a Resource,
    pub(super) is_custom: bool,
    pub(super) is_being_deleted: bool,
    pub(super) domains: OwnDomains,
    /// For a caller whose field manager has the shared name: the prefixes of the keys that it has set itself.
    pub(super) own_prefixes: Option<BTreeSet<String>>,
    /// Whether the object's own finalizers are set as a whole, perhaps from a stale read.
    pub(super) sets_finalizers_blindly: bool,
}

/// How the caller came by one part of its write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Making {
    /// It is the part that was read, with changes.
    AsRead,
    /// It was built from nothing, so the caller has not seen what it lacks.
    Rebuilt,
    /// It was taken out of a part that was read, with all that is in it.
    Removed,
}

pub(super) struct OwnedPlace<'a> {
    rules: &'a Rules<'a>,
    parent: Option<&'a OwnedPlace<'a>>,
    /// A member's key, or an element's index in the stored list.
    name: Cow<'a, str>,
    /// For an element that is a string, such as a finalizer: that string.
    element_text: Option<Cow<'a, str>>,
    pub(super) owners: Owners<'a>,
    pub(super) place: SchemaPlace<'a>,
    /// Known only in a view of protobuf.
    in_go: GoPlace<'a>,
    pub(super) making: Making,
}

impl<'a> OwnedPlace<'a> {
    pub(super) fn root(
        rules: &'a Rules<'a>,
        owners: Owners<'a>,
        place: SchemaPlace<'a>,
        in_go: GoPlace<'a>,
    ) -> Self {
        Self {
            rules,
            parent: None,
            name: "".into(),
            element_text: None,
            owners,
            place,
            in_go,
            making: Making::AsRead,
        }
    }

    pub(super) fn member(&'a self, key: Cow<'a, str>) -> Self {
        Self {
            rules: self.rules,
            parent: Some(self),
            making: self.making,
            element_text: None,
            owners: self.owners.beneath(&[Step::member(&key)]),
            place: self.place.member(&key),
            in_go: self.in_go.member(&key, None),
            name: key,
        }
    }

    /// `steps` are the names that `managedFields` may have for the element.
    pub(super) fn element(&'a self, at: usize, element: Json<'a>, steps: &[Step]) -> Self {
        Self {
            rules: self.rules,
            parent: Some(self),
            making: self.making,
            name: at.to_string().into(),
            element_text: element.str(),
            owners: self.owners.beneath(steps),
            place: self.place.element(),
            in_go: self.in_go.entries(),
        }
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// The places from the top-level field down to this one.
    fn trail(&self) -> Vec<&Self> {
        let upwards = std::iter::successors(Some(self), |here| here.parent);
        let mut trail: Vec<_> = upwards.filter(|here| here.parent.is_some()).collect();
        trail.reverse();
        trail
    }

    /// Whether this is the place that these keys lead to from the top.
    pub(super) fn is_at(&self, keys: &[&str]) -> bool {
        match (keys.split_last(), self.parent) {
            (Some((last, rest)), Some(parent)) => self.name == *last && parent.is_at(rest),
            (None, None) => true,
            _ => false,
        }
    }

    fn is_beneath(&self, key: &str) -> bool {
        self.parent.is_some_and(|parent| parent.name == key)
    }

    /// Whether this holds labels, annotations or finalizers: the object's own, or a template's.
    pub(super) fn holds_marks(&self) -> bool {
        matches!(self.name(), "labels" | "annotations" | "finalizers")
            && self.is_beneath("metadata")
    }

    /// Whether this is one label, annotation or finalizer.
    pub(super) fn is_mark(&self) -> bool {
        self.parent.is_some_and(Self::holds_marks)
    }

    /// Notes if the sent part lacks the defaults that the server has filled in.
    pub(super) fn note_making(&mut self, stored: Json<'_>, sent: Json<'_>) {
        if !self.rules.is_custom && lacks_defaults(stored, sent) {
            self.making = Making::Rebuilt;
        }
    }

    /// Operators assign such a map whole, without a look at what it held.
    fn is_string_map(&self) -> bool {
        let is_top = self.parent.is_some_and(|parent| parent.parent.is_none());
        let is_map = self.place.field().is_some_and(|field| field.is_map());
        let values = self.place.entries().field();
        self.holds_marks() && self.name != "finalizers"
            || is_top && self.rules.resource.has_string_map(&self.name)
            || is_map && values.is_some_and(|values| values.shape() == Shape::String)
    }

    /// Whether there is reason to think that the caller has not seen what it removes beneath this.
    pub(super) fn hides_entries(&self) -> bool {
        self.is_string_map()
            || self.rules.sets_finalizers_blindly && self.is_at(&["metadata", "finalizers"])
    }

    /// Whether there is reason to think that the caller has not seen this, which it removes.
    pub(super) fn is_removed_blindly(&self) -> bool {
        match self.making {
            Making::AsRead => self.parent.is_some_and(Self::hides_entries),
            Making::Rebuilt => true,
            Making::Removed => false,
        }
    }

    /// Whether this mark is recorded under the caller's name, and its domain shows it to be from another
    /// operator of that name.
    pub(super) fn is_namesakes(&self) -> bool {
        let key = self.element_text.as_ref().unwrap_or(&self.name);
        let own = self.rules.own_prefixes.as_ref();
        let is_unclaimed = own.is_some_and(|own| !own.contains(prefix(key)));
        is_unclaimed
            && self.owners.has_caller()
            && self.is_mark()
            && self.rules.domains.exclude(key)
    }

    /// Whether a struct or a map has one owner as a whole, so that a write replaces it.
    pub(super) fn is_atomic(&self) -> bool {
        if self.owners.steps().next().is_some() || self.holds_marks() || self.name == "metadata" {
            return false;
        }
        match self.place.field() {
            Some(field) => field.is_atomic(),
            None => self.owners.has_caller() || self.owners.other().is_some(),
        }
    }

    /// Whether the server takes a sent value for an absent one.
    pub(super) fn is_unset(&self, sent: Json<'_>) -> bool {
        // Protobuf has a zero wherever the JSON would have nothing.
        if let GoPlace::Field { member, .. } = self.in_go {
            let is_scalar = !member.of_type.pointee().is_container();
            return is_scalar && member.omits(sent, Encoding::Json) == Answer::Yes;
        }
        let is_custom = self.place.field().is_some_and(|field| field.is_custom());
        let keeps_null =
            matches!(self.place, SchemaPlace::Schemaless) || is_custom && !self.place.prunes_null();
        sent.is_null() && !keeps_null
    }

    pub(super) fn keeps_others(&self) -> bool {
        self.rules.settings.others == Others::Keep
    }

    /// Whether `ignoreIfOwnedByOthers` holds the stored value here.
    pub(super) fn is_held(&self) -> bool {
        let mut rules = self.rules.settings.ignore_if_owned_by_others.iter();
        self.owners.other().is_some() && rules.any(|rule| self.is_within(rule))
    }

    /// Whether the caller may remove this whoever owns it.
    pub(super) fn is_free(&self) -> bool {
        let key = self.element_text.as_ref().unwrap_or(&self.name);
        let mut rules = self.rules.settings.may_remove.iter();
        !self.keeps_others()
            || self.is_mark() && self.rules.domains.contain(key)
            || rules.any(|rule| self.is_within(&rule.0))
    }

    /// Whether a rule names this place or one above it. It can name an element of a set by its value.
    fn is_within(&self, rule: &Pointer) -> bool {
        let trail = self.trail();
        let by_index = trail.iter().map(|here| Some(&here.name));
        let by_value = trail
            .iter()
            .map(|here| here.element_text.as_ref().or(Some(&here.name)));
        rule.depth() <= trail.len() && (rule.agrees(by_index) || rule.agrees(by_value))
    }

    /// The note that `stored` stays here.
    pub(super) fn kept(&self, stored: Json<'_>) -> Kept {
        let mut path = FieldPath::default();
        for here in self.trail() {
            path.push_key(&here.name, here.place);
        }
        let is_own_finalizer = self
            .parent
            .is_some_and(|list| list.is_at(&["metadata", "finalizers"]));
        let (finalizer, is_held_up) = (
            self.element_text.as_ref(),
            is_own_finalizer && self.rules.is_being_deleted,
        );
        let namesake = self.is_namesakes().then_some(SHARED_NAME);
        Kept {
            path,
            owner: self
                .owners
                .other()
                .or(namesake)
                .unwrap_or_default()
                .to_owned(),
            holds_deletion: finalizer
                .filter(|name| is_held_up && !is_kubernetes(prefix(name)))
                .map(|name| name.to_string()),
            is_by_rule: self.is_held(),
            stored: stored.span(),
        }
    }
}
