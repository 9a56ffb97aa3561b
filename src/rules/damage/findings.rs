//! What is found in one object, and what follows from that for the next apply.

use serde::Serialize;
use serde_json::Value;

use super::changes::Change;
use super::style::{Applier, NextApply};
use crate::kube::managed_fields::Step;

/// The classes that users see.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum FieldClass {
    Noise,
    Edit,
    Unknown,
}

/// What is known of why a field differs from its manifest. A field with several differences has the
/// last of their grounds in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Grounds {
    /// It does not differ, or only by what the server itself fills in and prunes.
    Same,
    /// Each difference is a respelling, or is explained by the controller's Go type.
    Proven,
    /// An empty value came or went in a custom resource, and no type says why.
    EmptyValue,
    NoSchema,
    /// Its owner or its manifest uses another API version, in which the paths may differ.
    OtherVersion,
    NoManifest,
    /// The manifest has a value, and the object has none. Nobody owns what is not there.
    Erased,
    Changed,
}

impl Grounds {
    /// Otherwise the field may be one that no manifest has ever set.
    pub(crate) fn is_known_to_be_taken(self) -> bool {
        !matches!(self, Self::NoManifest | Self::OtherVersion)
    }
    pub(crate) fn class(self) -> FieldClass {
        match self {
            Self::Same | Self::Proven => FieldClass::Noise,
            Self::EmptyValue | Self::NoSchema | Self::OtherVersion | Self::NoManifest => {
                FieldClass::Unknown
            }
            Self::Erased | Self::Changed => FieldClass::Edit,
        }
    }
}

/// One field that the user's tool applies, and no longer has to itself.
#[derive(Debug)]
pub(crate) struct TakenField {
    pub(crate) pointer: String,
    /// Empty for an erased field.
    pub(crate) owner: String,
    pub(crate) grounds: Grounds,
    /// The manifest's value.
    pub(super) applied: Option<Value>,
    /// Each value in the field that differs from the manifest.
    pub(crate) changes: Vec<Change>,
    /// The field's path in `managedFields`. Empty if its owner has none in this API version.
    pub(super) path: Vec<Step>,
}

impl TakenField {
    /// Whether `reclaim` gives this field back. `with_empties` is the user's word that empty values
    /// are noise.
    pub(crate) fn is_reclaimed(&self, with_empties: bool) -> bool {
        let is_noise = self.grounds.class() == FieldClass::Noise
            || with_empties && self.grounds == Grounds::EmptyValue;
        is_noise && !self.is_erased()
    }

    fn is_erased(&self) -> bool {
        self.owner.is_empty()
    }

    /// Whether a server-side apply would certainly meet its owner here, with another value.
    fn is_contested(&self) -> bool {
        !self.path.is_empty() && !self.changes.is_empty()
    }
}

/// All that is found in one object.
#[derive(Debug)]
pub(crate) struct Assessment {
    pub(crate) applier: Option<Applier>,
    /// Whether the object is a custom resource.
    pub(super) is_custom: bool,
    pub(crate) fields: Vec<TakenField>,
}

impl Assessment {
    pub(super) fn count(&self, class: FieldClass) -> usize {
        self.fields
            .iter()
            .filter(|field| field.grounds.class() == class)
            .count()
    }

    fn has(&self, grounds: Grounds) -> bool {
        self.fields.iter().any(|field| field.grounds == grounds)
    }

    /// Sets aside what a manifest has changed since the tool last applied it. `records` are the
    /// assessments by the tool's own records, of which there are two after a failed upgrade.
    ///
    /// Without a record, a value that is still to come looks like one that a controller has removed.
    pub(crate) fn discount_pending(&mut self, records: &[Self]) {
        if records.is_empty() {
            return;
        }
        self.fields.retain_mut(|field| {
            let mut recorded = records.iter().flat_map(|record| &record.fields);
            let is_pending = !recorded
                .any(|other| other.pointer == field.pointer && other.applied == field.applied);
            if is_pending && field.is_erased() {
                return false;
            }
            if is_pending && !field.changes.is_empty() {
                field.grounds = Grounds::Changed;
            }
            true
        });
    }

    /// A tool that is not known is taken to be one that can conflict.
    pub(crate) fn next_apply(&self) -> NextApply {
        match &self.applier {
            Some(applier) => applier.next_apply(self.is_custom),
            None => NextApply::Conflicts,
        }
    }

    /// Whether the server will refuse the next apply. `None` if that cannot be known.
    pub(crate) fn will_conflict(&self) -> Option<bool> {
        if self.next_apply() != NextApply::Conflicts {
            return Some(false);
        }
        if self.fields.iter().any(TakenField::is_contested) {
            return Some(true);
        }
        let is_open = self.has(Grounds::NoManifest) || self.has(Grounds::OtherVersion);
        (!is_open).then_some(false)
    }

    /// Whether applying the manifest would change what is stored. `None` if that cannot be known.
    pub(crate) fn drifts(&self) -> Option<bool> {
        let mut differing = self.fields.iter().filter(|field| !field.changes.is_empty());
        if differing.any(|field| field.grounds != Grounds::Same) {
            return Some(true);
        }
        let is_open = self.has(Grounds::NoManifest) || self.has(Grounds::OtherVersion);
        (!is_open).then_some(false)
    }
}

/// The object with these fields as the manifest has them.
pub(super) fn restored<'a>(object: &Value, taken: impl Iterator<Item = &'a TakenField>) -> Value {
    let mut restored = object.clone();
    for field in taken {
        if let Some((place, applied)) = restored
            .pointer_mut(&field.pointer)
            .zip(field.applied.as_ref())
        {
            place.clone_from(applied);
        }
    }
    restored
}
