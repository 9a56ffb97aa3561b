//! One step of a path in a field set: see
//! <https://github.com/kubernetes-sigs/structured-merge-diff/blob/v6.3.0/fieldpath/serialize-pe.go>.

use std::collections::BTreeMap;

use crate::kube::schema::SchemaPlace;
use crate::kube::wire::json::{Document, Json, quote};

/// Values are held as compact JSON, so that equal ones have equal texts.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Step {
    /// `f:NAME`: a struct's field or a map's entry.
    Member(String),
    /// `k:{"port":80}`: the element of a keyed list that has these keys.
    Keyed(BTreeMap<String, String>),
    /// `v:"a"`: the element of a set that is this value.
    Valued(String),
}

impl Step {
    /// `None` for the `.` that stands for a node itself, and for anything unknown.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (kind, rest) = text.split_once(':')?;
        if kind == "f" {
            return Some(Self::member(rest));
        }
        let document = Document::parse(rest.as_bytes()).ok()?;
        match kind {
            "k" => {
                let keys = document.root().members();
                Some(Self::Keyed(
                    keys.map(|(name, value)| (name.into_owned(), compact(value)))
                        .collect(),
                ))
            }
            "v" => Some(Self::valued(document.root())),
            _ => None,
        }
    }

    pub(crate) fn member(name: &str) -> Self {
        Self::Member(name.to_owned())
    }

    /// The step to `element` in a list with these keys. `None` if it lacks one of them.
    pub(crate) fn keyed(element: Json<'_>, names: &[impl AsRef<str>]) -> Option<Self> {
        let mut keys = BTreeMap::new();
        for name in names {
            keys.insert(
                name.as_ref().to_owned(),
                compact(element.get(name.as_ref())?),
            );
        }
        Some(Self::Keyed(keys))
    }

    pub(crate) fn valued(element: Json<'_>) -> Self {
        Self::Valued(compact(element))
    }

    /// The member's name, if this is a step to a member.
    pub(crate) fn name(&self) -> Option<&str> {
        match self {
            Self::Member(name) => Some(name),
            Self::Keyed(_) | Self::Valued(_) => None,
        }
    }

    /// The member's name, or the string that is the element of a set.
    pub(crate) fn text(&self) -> Option<String> {
        match self {
            Self::Member(name) => Some(name.clone()),
            Self::Valued(value) => serde_json::from_str(value).ok(),
            Self::Keyed(_) => None,
        }
    }

    /// A key's value as a step holds it.
    pub(crate) fn compact(value: Json<'_>) -> String {
        compact(value)
    }

    /// The part of `value` that this step leads to.
    pub(crate) fn follow<'a>(&self, value: Json<'a>) -> Option<Json<'a>> {
        match self {
            Self::Member(name) => value.get(name),
            Self::Keyed(keys) => value.elements().find(|element| has_keys(*element, keys)),
            Self::Valued(wanted) => value
                .elements()
                .find(|element| compact(*element) == *wanted),
        }
    }

    /// The place in the schema that this step leads to.
    pub(crate) fn beneath<'a>(&self, place: SchemaPlace<'a>) -> SchemaPlace<'a> {
        match self.name() {
            Some(name) => place.member(name),
            None => place.element(),
        }
    }
}

fn has_keys(element: Json<'_>, keys: &BTreeMap<String, String>) -> bool {
    keys.iter()
        .all(|(name, wanted)| element.get(name).is_some_and(|own| compact(own) == *wanted))
}

/// Go escapes `<` in a string, and other writers do not.
fn compact(value: Json<'_>) -> String {
    match value.str() {
        Some(text) => quote(&text),
        None => value.raw().to_owned(),
    }
}
