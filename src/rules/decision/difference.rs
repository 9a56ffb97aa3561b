//! One difference between a stored object and a sent one.

use crate::kube::path::FieldPath;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

/// Bounds the memory that one write's differences take.
pub const MAX_DIFFERENCE_BYTES: usize = 4 << 20;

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
    Display,
    IntoStaticStr,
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
    Throttled,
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

/// What sort of difference a cause makes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sort {
    /// The two values are equal, and differ only in how they are written.
    Spelling,
    /// A field that only one side has, because of the caller's Go type.
    ByType,
    /// Any other field that only one side has.
    Presence,
    Other,
}

/// Whether the server would store something else, were such a difference sent.
const STORED: bool = true;
const UNDONE: bool = false;

impl Cause {
    /// All that is true of each cause.
    #[rustfmt::skip]
    const fn facts(self) -> (Class, Sort, bool, &'static str) {
        use {Class::*, Sort::*};
        match self {
            Self::Finalizers    => (Finalizers, Other,    STORED, "the finalizers change"),
            Self::Quantity      => (Noise,      Spelling, STORED, "the same quantity, respelled"),
            Self::Duration      => (Noise,      Spelling, STORED, "the same duration, as Go prints it"),
            Self::Time          => (Noise,      Spelling, STORED, "the same instant, respelled"),
            Self::Number        => (Noise,      Spelling, UNDONE, "the same number, respelled"),
            Self::Default       => (Noise,      Other,    UNDONE, "the default, which the server puts back"),
            Self::Null          => (Noise,      Other,    UNDONE, "a null, which the server prunes"),
            Self::Server        => (Noise,      Other,    UNDONE, "the server ignores this"),
            Self::Moot          => (Noise,      Other,    UNDONE, "the write deletes the object, so the server stores none of it"),
            Self::Managers      => (Noise,      Other,    STORED, "managedFields, from a client too old to know subresources"),
            Self::Rule          => (Noise,      Other,    STORED, "ignored by rule"),
            Self::Throttled     => (Noise,      Other,    STORED, "throttled by rule"),
            Self::TypeLacks     => (Noise,      ByType,   STORED, "the Go type lacks this field"),
            Self::TypeOmits     => (Noise,      ByType,   STORED, "the Go type leaves this zero out"),
            Self::TypeAdds      => (Noise,      ByType,   STORED, "the Go type writes this zero for an unset field"),
            Self::EmptyAppears  => (Empty,      Presence, STORED, "an empty value appears"),
            Self::EmptyVanishes => (Empty,      Presence, STORED, "an empty value vanishes"),
            Self::Changed       => (Edit,       Other,    STORED, "the value changes"),
            Self::Added         => (Edit,       Presence, STORED, "added"),
            Self::Removed       => (Edit,       Presence, STORED, "removed"),
            Self::Reordered     => (Edit,       Other,    STORED, "the list's order changes"),
            Self::Withdrawn     => (Edit,       Presence, STORED, "the caller wrote this value, and now leaves it out"),
            Self::Undeclared    => (Edit,       Presence, STORED, "the schema does not know this field"),
            Self::FillsDefaults => (Edit,       Presence, STORED, "an empty struct appears, in which the server fills in defaults"),
        }
    }

    pub fn class(self) -> Class {
        self.facts().0
    }

    pub fn is_respelling(self) -> bool {
        self.facts().1 == Sort::Spelling
    }

    pub fn is_by_type(self) -> bool {
        self.facts().1 == Sort::ByType
    }

    /// Whether a difference of this cause is a field that only one side has.
    pub fn comes_or_goes(self) -> bool {
        matches!(self.facts().1, Sort::ByType | Sort::Presence)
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
        self.facts().3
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
    /// Whether it is noise only for as long as the CRD has its status subresource.
    pub(super) rests_on_subresource: bool,
    /// Whether a field that the caller's type knows had a value, and now has none.
    pub(super) loses_field: bool,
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
        Self {
            path,
            cause,
            stored: None,
            sent: None,
            changes_stored: cause.facts().2,
            withheld: false,
            changes_reading: false,
            raises_generation: false,
            rests_on_default: false,
            rests_on_subresource: false,
            loses_field: false,
            may_be_duration: false,
            fix: None,
        }
    }
}
