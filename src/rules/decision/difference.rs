//! One difference between a stored object and a sent one.

use crate::kube::path::FieldPath;
use std::ops::Range;

use serde::{Deserialize, Serialize};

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
    strum::Display,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Class {
    Finalizers,
    /// Changes nothing that anyone meant.
    Noise,
    /// Looks the same whether the serializer or the controller made it.
    Empty,
    Edit,
}

/// Why a difference has its class.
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
    strum::Display,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Cause {
    Finalizers,
    Quantity,
    Duration,
    Time,
    Number,
    Default,
    Null,
    Server,
    Moot,
    Managers,
    Rule,
    TypeLacks,
    TypeOmits,
    TypeAdds,
    EmptyAppears,
    EmptyVanishes,
    Changed,
    Added,
    Removed,
    Reordered,
    Withdrawn,
    Undeclared,
    /// An empty struct appears, and the server fills in a default beneath it.
    FillsDefaults,
}

impl Cause {
    pub fn class(self) -> Class {
        match self {
            Self::Finalizers => Class::Finalizers,
            Self::Quantity | Self::Duration | Self::Time | Self::Number => Class::Noise,
            Self::Default | Self::Null | Self::Server | Self::Rule => Class::Noise,
            Self::Moot | Self::Managers => Class::Noise,
            Self::TypeLacks | Self::TypeOmits | Self::TypeAdds => Class::Noise,
            Self::EmptyAppears | Self::EmptyVanishes => Class::Empty,
            Self::Changed
            | Self::Added
            | Self::Removed
            | Self::Reordered
            | Self::Withdrawn
            | Self::Undeclared
            | Self::FillsDefaults => Class::Edit,
        }
    }

    /// Whether the two values are equal, and differ only in how they are written.
    pub fn is_respelling(self) -> bool {
        matches!(
            self,
            Self::Quantity | Self::Duration | Self::Time | Self::Number
        )
    }

    pub fn is_by_type(self) -> bool {
        matches!(self, Self::TypeLacks | Self::TypeOmits | Self::TypeAdds)
    }

    /// The description, with the name of the Go type if that is the cause.
    pub fn explain(self, go_type: Option<&str>) -> String {
        match go_type {
            Some(name) if self.is_by_type() => {
                self.describe()
                    .replacen("Go type", &format!("Go type {name}"), 1)
            }
            _ => self.describe().to_owned(),
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Finalizers => "the finalizers change",
            Self::Quantity => "the same quantity, respelled",
            Self::Duration => "the same duration, as Go prints it",
            Self::Time => "the same instant, respelled",
            Self::Number => "the same number, respelled",
            Self::Default => "the default, which the server puts back",
            Self::Null => "a null, which the server prunes",
            Self::Server => "the server ignores this",
            Self::Moot => "the write deletes the object, so the server stores none of it",
            Self::Managers => "managedFields, from a client too old to know subresources",
            Self::Rule => "ignored by rule",
            Self::TypeLacks => "the Go type lacks this field",
            Self::TypeOmits => "the Go type leaves this zero out",
            Self::TypeAdds => "the Go type writes this zero for an unset field",
            Self::EmptyAppears => "an empty value appears",
            Self::EmptyVanishes => "an empty value vanishes",
            Self::Changed => "the value changes",
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Reordered => "the list's order changes",
            Self::Withdrawn => "the caller wrote this value, and now leaves it out",
            Self::Undeclared => "the schema does not know this field",
            Self::FillsDefaults => "an empty struct appears, in which the server fills in defaults",
        }
    }
}

/// One place at which the sent object differs from the stored one.
#[derive(Debug, Clone)]
pub struct Difference {
    pub path: FieldPath,
    pub cause: Cause,
    /// Where the two values stand in their JSON texts.
    pub stored: Option<Range<usize>>,
    pub sent: Option<Range<usize>>,
    /// Whether the server would store something else, were this sent.
    pub changes_stored: bool,
    /// Whether the decision keeps it from the stored object.
    pub withheld: bool,
    /// Whether the controller reads something else once this is withheld than it would directly.
    pub changes_reading: bool,
    /// Whether the server would raise a custom resource's generation, were this sent.
    pub(super) raises_generation: bool,
    /// Whether it is noise only for as long as the CRD's default stays as it is.
    pub(super) rests_on_default: bool,
    /// Whether it looks like a respelled duration, at a string that nothing marks as one.
    pub may_be_duration: bool,
    pub(super) fix: Option<Fix>,
}

/// How to put the stored value back in the sent text.
#[derive(Debug, Clone)]
pub(super) enum Fix {
    /// Replace the sent value, or drop its member if nothing is stored.
    Restore,
    /// Add the stored value to the sent object that starts at `object`, inside a new map `within`
    /// if that is given.
    Insert {
        object: usize,
        within: Option<String>,
        key: String,
    },
}

impl Difference {
    /// Whether nobody meant this, and the server would store it all the same.
    pub(super) fn is_harmful_noise(&self, empties_are_noise: bool) -> bool {
        let is_noise = match self.cause.class() {
            Class::Noise => true,
            Class::Empty => empties_are_noise,
            Class::Finalizers | Class::Edit => false,
        };
        is_noise && self.changes_stored
    }

    pub(super) fn can_be_restored(&self) -> bool {
        self.fix.is_some()
    }

    pub fn new(path: FieldPath, cause: Cause) -> Self {
        let changes_stored = !matches!(
            cause,
            Cause::Number | Cause::Default | Cause::Null | Cause::Server
        );
        Self {
            path,
            cause,
            stored: None,
            sent: None,
            changes_stored,
            withheld: false,
            changes_reading: false,
            raises_generation: false,
            rests_on_default: false,
            may_be_duration: false,
            fix: None,
        }
    }
}
