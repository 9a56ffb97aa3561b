//! What tells an element from the others in a list whose elements are owned one by one: see
//! <https://github.com/kubernetes-sigs/structured-merge-diff/blob/v6.3.0/typed/helpers.go>.

use std::collections::BTreeMap;

use serde_json::Value;

use super::schema::SchemaPlace;
use super::wire::json::{Json, quote};

/// Values are held as compact JSON, so that equal ones have equal texts.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum ElementKey {
    /// In a keyed list: the values of the list's keys, such as `{"port":80}`.
    Fields(BTreeMap<String, String>),
    /// In a set: the element itself.
    Whole(String),
}

impl ElementKey {
    /// The key as `element` spells it in a list with these keys. `None` if it lacks one of them.
    pub(crate) fn of(element: Json<'_>, names: &[impl AsRef<str>]) -> Option<Self> {
        if names.is_empty() {
            return Some(Self::Whole(compact(element)));
        }
        let names = names.iter().map(AsRef::as_ref);
        let fields = names.map(|name| Some((name.to_owned(), compact(element.get(name)?))));
        fields.collect::<Option<_>>().map(Self::Fields)
    }

    /// The key once the server has filled in its defaults. An empty value is an unset one.
    pub(crate) fn defaulted(element: Json<'_>, names: &[&str], place: SchemaPlace<'_>) -> Self {
        if names.is_empty() {
            return Self::Whole(compact(element));
        }
        let fields = names.iter().filter_map(|name| {
            let given = element.get(name).filter(|value| !value.is_blank());
            let value = given.map(compact).or_else(|| default_of(name, place))?;
            Some(((*name).to_owned(), value))
        });
        Self::Fields(fields.collect())
    }

    /// As much of the key as a manifest's element gives. It may leave out a part that has a default.
    pub(crate) fn in_manifest(element: &Value, names: &[Box<str>]) -> Self {
        if names.is_empty() {
            return Self::Whole(element.to_string());
        }
        let given = |name: &str| Some((name.to_owned(), element.get(name)?.to_string()));
        Self::Fields(names.iter().filter_map(|name| given(name)).collect())
    }

    /// The list's keys, each with the text of its value here.
    pub(crate) fn fields(&self) -> impl Iterator<Item = (&String, &String)> {
        match self {
            Self::Fields(fields) => Some(fields),
            Self::Whole(_) => None,
        }
        .into_iter()
        .flatten()
    }

    /// The index of this element in a live object's or a manifest's list.
    pub(crate) fn position(&self, list: &[Value]) -> Option<usize> {
        let is = |value: &Value, text: &str| {
            serde_json::from_str(text).is_ok_and(|own: Value| own == *value)
        };
        let fits = |at: usize, if_absent: bool| match self {
            Self::Whole(text) => is(&list[at], text),
            Self::Fields(fields) => fields
                .iter()
                .all(|(name, text)| list[at].get(name).map_or(if_absent, |own| is(own, text))),
        };
        // A manifest may leave out a key that has a default.
        (0..list.len()).find(|at| fits(*at, false)).or_else(|| {
            let mut fitting = (0..list.len()).filter(|at| fits(*at, true));
            fitting.next().filter(|_| fitting.next().is_none())
        })
    }
}

/// Among the keys of built-in lists, only a port's protocol has a default: see
/// <https://github.com/kubernetes/api/blob/v0.34.3/core/v1/types.go>.
fn default_of(name: &str, element: SchemaPlace<'_>) -> Option<String> {
    let default = match element.member(name).field() {
        Some(field) if field.is_custom() => field.default().filter(|default| *default != "\"\""),
        _ => (name == "protocol").then_some("\"TCP\""),
    };
    default.map(str::to_owned)
}

/// Go escapes `<` in a string, and other writers do not.
fn compact(value: Json<'_>) -> String {
    value
        .str()
        .map_or_else(|| value.raw().to_owned(), |text| quote(&text))
}
