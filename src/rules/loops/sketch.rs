//! What is kept of one version of an object: its shape, with a hash in place of each value. So its size
//! does not depend on the values, and it holds no Secret's.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use crate::kube::object::BOOKKEEPING;
use crate::kube::scalar::time;
use crate::kube::wire::json::{Document, Json, Kind, array, object};

/// A shorter text is not taken for a random one.
const RANDOM_LENGTH: usize = 12;
/// The changes of one step that are looked at.
pub(super) const MAX_CHANGES: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Sketch(Box<str>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PathStep {
    Member(String),
    Index(usize),
}

/// What a value has become.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Became {
    Time,
    /// A word of letters and digits, such as a hash or a password.
    Random,
    Number,
    Longer,
    /// It is gone, or a list has lost an element.
    Less,
    Other,
}

#[derive(Debug, Clone)]
pub(super) struct ValueChange {
    pub(super) path: Vec<PathStep>,
    pub(super) became: Became,
    /// Hashes of the two values.
    pub(super) from: u64,
    pub(super) to: u64,
    /// Empty if it is not known.
    pub(super) manager: String,
}

pub(super) fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

impl Sketch {
    pub(super) fn of(whole: Json<'_>) -> Self {
        // A built-in kind's list items have no type.
        let members = whole
            .members()
            .filter(|(key, _)| key != "apiVersion" && key != "kind");
        let members = members.map(|(key, value)| {
            let left_out: &[_] = if key == "metadata" { &BOOKKEEPING } else { &[] };
            (key, sketch(value, left_out))
        });
        Self(object(members).into())
    }

    pub(super) fn bytes(&self) -> usize {
        self.0.len()
    }

    /// At most one more than [`MAX_CHANGES`].
    pub(super) fn changes_to(&self, later: &Self) -> Vec<ValueChange> {
        let mut changes = Vec::new();
        if let (Ok(old), Ok(new)) = (
            Document::parse(self.0.as_bytes()),
            Document::parse(later.0.as_bytes()),
        ) {
            compare(
                Some(old.root()),
                Some(new.root()),
                &mut Vec::new(),
                &mut changes,
            );
        }
        changes
    }
}

fn sketch(value: Json<'_>, left_out: &[&str]) -> String {
    let class = match value.kind() {
        Kind::Object => {
            let members = value
                .members()
                .filter(|(key, _)| !left_out.contains(&&**key));
            return object(members.map(|(key, inner)| (key, sketch(inner, &[]))));
        }
        Kind::Array => {
            return array(&Vec::from_iter(
                value.elements().map(|inner| sketch(inner, &[])),
            ));
        }
        Kind::Number => 'n',
        _ if time::parse(&value.text()).is_some() => 't',
        _ if looks_random(&value.text()) => 'r',
        _ => 'o',
    };
    format!("\"{class}{:x}\"", hash(value.raw()) >> 24)
}

fn looks_random(text: &str) -> bool {
    let is_of_an_alphabet = text
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"+/=-_".contains(&byte));
    text.len() >= RANDOM_LENGTH
        && is_of_an_alphabet
        && text.bytes().any(|byte| byte.is_ascii_digit())
}

fn compare<'a>(
    old: Option<Json<'a>>,
    new: Option<Json<'a>>,
    path: &mut Vec<PathStep>,
    changes: &mut Vec<ValueChange>,
) {
    if old.map(Json::raw) == new.map(Json::raw) || changes.len() > MAX_CHANGES {
        return;
    }
    let Some(parts) = parts(old, new) else {
        return changes.push(ValueChange {
            path: path.clone(),
            became: became(old, new),
            from: hash(old.map(Json::raw)),
            to: hash(new.map(Json::raw)),
            manager: String::new(),
        });
    };
    for (step, old, new) in parts {
        path.push(step);
        compare(old, new, path, changes);
        path.pop();
    }
}

type Part<'a> = (PathStep, Option<Json<'a>>, Option<Json<'a>>);

/// `None` for a change of the value as a whole, which a new length or a new order is for a list.
fn parts<'a>(old: Option<Json<'a>>, new: Option<Json<'a>>) -> Option<Vec<Part<'a>>> {
    let member = |key: &str| PathStep::Member(key.to_owned());
    let sorted = |list: Json<'a>| {
        let mut texts = Vec::from_iter(list.elements().map(Json::raw));
        texts.sort_unstable();
        texts
    };
    let parts: Vec<_> = match (old, new) {
        (Some(old), Some(new)) if old.kind() != new.kind() => return None,
        (Some(old), Some(new)) if old.kind() == Kind::Array => {
            let (before, after) = (sorted(old), sorted(new));
            (before.len() == after.len() && before != after).then_some(())?;
            let pairs = old.elements().zip(new.elements()).enumerate();
            pairs
                .map(|(at, (old, new))| (PathStep::Index(at), Some(old), Some(new)))
                .collect()
        }
        (Some(old), Some(new)) => old
            .join(new)
            .map(|(key, old, new)| (member(&key), old, new))
            .collect(),
        _ => {
            let members = old.or(new)?.members();
            members
                .map(|(key, inner)| (member(&key), old.and(Some(inner)), new.and(Some(inner))))
                .collect()
        }
    };
    (!parts.is_empty()).then_some(parts)
}

fn became(old: Option<Json<'_>>, new: Option<Json<'_>>) -> Became {
    let length = |list: Option<Json<'_>>| list.map_or(0, |list| list.elements().count());
    match new.map(|new| new.raw().as_bytes()) {
        _ if length(new) > length(old) => Became::Longer,
        _ if length(new) < length(old) => Became::Less,
        None => Became::Less,
        Some([b'"', b't', ..]) => Became::Time,
        Some([b'"', b'r', ..]) => Became::Random,
        Some([b'"', b'n', ..]) => Became::Number,
        Some(_) => Became::Other,
    }
}
