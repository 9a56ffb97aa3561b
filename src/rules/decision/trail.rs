//! The way from an object's root to the value being compared.

use std::borrow::Cow;

use crate::kube::go_types::GoPlace;
use crate::kube::path::FieldPath;
use crate::kube::schema::SchemaPlace;
use crate::kube::wire::json::{Json, Kind};
use crate::rules::config::Pointer;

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
pub(super) struct TrailStep<'a> {
    pub(super) name: Name<'a>,
    pub(super) place: SchemaPlace<'a>,
    pub(super) in_go: GoPlace<'a>,
    pub(super) stored: Option<Json<'a>>,
    pub(super) sent: Option<Json<'a>>,
}

impl TrailStep<'_> {
    /// A step that leads to nothing, for asking which rules would reach there.
    pub(super) fn bare(name: Name<'_>) -> TrailStep<'_> {
        TrailStep {
            name,
            place: SchemaPlace::Unknown,
            in_go: GoPlace::Unknown,
            stored: None,
            sent: None,
        }
    }

    /// Whether the two values differ by more than key order, white space and escapes.
    pub(super) fn differs(&self) -> bool {
        match (self.stored, self.sent) {
            (Some(stored), Some(sent)) => !stored.same(sent),
            _ => true,
        }
    }

    pub(super) fn has_only_lists(&self) -> bool {
        let mut values = self.stored.iter().chain(&self.sent);
        values.all(|value| value.kind() == Kind::Array)
    }
    pub(super) fn key(&self) -> Option<&str> {
        match &self.name {
            Name::Key(key) => Some(key),
            Name::Index { .. } => None,
        }
    }
}

/// The steps from the root, outermost first.
#[derive(Debug, Default)]
pub(super) struct Trail<'a>(pub(super) Vec<TrailStep<'a>>);

impl Trail<'_> {
    /// The key of the step that is `back` steps before the last.
    pub(super) fn key(&self, back: usize) -> Option<&str> {
        self.0.iter().nth_back(back)?.key()
    }

    /// Whether a rule reaches `below` steps further down, for every key or index there.
    pub(super) fn is_ignored(&self, rules: &[Pointer], below: usize) -> bool {
        rules.iter().any(|rule| {
            let path = self.names().chain(std::iter::repeat_n(None, below));
            rule.depth() == self.0.len() + below && rule.agrees(path)
        })
    }

    /// Whether a rule covers some path inside the value at the trail's end.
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

    /// Each step as a rule would name it. An element that has moved has no one index for a rule to name.
    fn names(&self) -> impl Iterator<Item = Option<Cow<'_, str>>> {
        self.0.iter().map(|step| match &step.name {
            Name::Key(key) => Some(Cow::Borrowed(&**key)),
            Name::Index { at, moved } => (!moved).then(|| at.to_string().into()),
        })
    }

    pub(super) fn path(&self) -> FieldPath {
        let mut path = FieldPath::default();
        for step in &self.0 {
            match &step.name {
                Name::Index { at, .. } => path.push_masked(&at.to_string()),
                Name::Key(key) if matches!(step.in_go, GoPlace::Field { .. }) => {
                    path.push_field(key)
                }
                Name::Key(key) => path.push_key(key, step.place),
            }
        }
        path
    }
}
