//! Which fields the caller's own field manager owns, from the stored object's `managedFields`.
//!
//! In FieldsV1, `f:name` is a member, `k:{...}` is the list element with those keys, and an atomic
//! list or struct is a leaf.

use std::collections::HashSet;

use super::trail::{Name, Trail};
use crate::go_types::Type;
use crate::schema::Place;
use crate::wire::json::{Document, Json};

#[derive(Debug, Default)]
pub(super) struct Owned {
    /// Every owned path with its prefixes, as [`extend`] writes them.
    paths: HashSet<String>,
    /// Top-level fields in which something was written through another API version, whose paths may
    /// differ.
    elsewhere: HashSet<String>,
}

impl Owned {
    pub(super) fn by(manager: &str, stored: Json<'_>, api_version: &str) -> Self {
        let mut owned = Self::default();
        let entries = stored
            .pointer("/metadata/managedFields")
            .into_iter()
            .flat_map(Json::elements);
        for entry in entries.filter(|entry| entry.text_at("manager") == manager) {
            let Some(fields) = entry.get("fieldsV1") else {
                continue;
            };
            owned.add(fields, &mut String::new());
            if entry.text_at("apiVersion") != api_version {
                owned.elsewhere.extend(
                    fields
                        .members()
                        .filter_map(|(key, _)| key.strip_prefix("f:").map(str::to_owned)),
                );
            }
        }
        owned
    }

    fn add(&mut self, fields: Json<'_>, path: &mut String) {
        let length = path.len();
        for (key, inner) in fields.members() {
            match key
                .strip_prefix("k:")
                .and_then(|keys| Document::parse(keys.as_bytes()).ok())
            {
                Some(keys) => extend_by_keys(
                    path,
                    keys.root()
                        .members()
                        .map(|(name, value)| (name.into_owned(), value)),
                ),
                None => extend(path, key.strip_prefix("f:").unwrap_or(&key)),
            }
            self.paths.insert(path.clone());
            self.add(inner, path);
            path.truncate(length);
        }
    }

    /// Whether the manager owns the stored value at the trail's end, or something atomic around it.
    pub(super) fn covers(&self, trail: &Trail<'_>) -> bool {
        if trail
            .0
            .first()
            .and_then(|step| step.key())
            .is_some_and(|top| self.elsewhere.contains(top))
        {
            return true;
        }
        let mut path = String::new();
        let mut parent = Place::Unknown;
        for step in &trail.0 {
            match &step.name {
                _ if parent.field().is_some_and(|field| field.is_atomic()) => return true,
                Name::Key(key) => extend(&mut path, key),
                Name::Index { .. } => {
                    let key = |name: &str| Some((name.to_owned(), step.stored?.get(name)?));
                    let keys: Option<Vec<_>> =
                        parent.list_keys().iter().map(|name| key(name)).collect();
                    // The list is atomic, or the element cannot be told from the others.
                    let Some(keys) = keys.filter(|keys| !keys.is_empty()) else {
                        return true;
                    };
                    extend_by_keys(&mut path, keys.into_iter());
                }
            }
            if !self.paths.contains(&path) {
                return false;
            }
            parent = step.place;
        }
        true
    }
}

/// Whether `manager` owns any path that the type lacks.
pub(super) fn exceeds(of_type: Type<'_>, manager: &str, stored: Json<'_>) -> bool {
    let mut entries = stored
        .pointer("/metadata/managedFields")
        .into_iter()
        .flat_map(Json::elements);
    entries.any(|entry| {
        entry.text_at("manager") == manager
            && entry
                .get("fieldsV1")
                .is_some_and(|fields| lacks_any(of_type, fields))
    })
}

fn lacks_any(of_type: Type<'_>, fields: Json<'_>) -> bool {
    let of_type = of_type.pointee();
    fields
        .members()
        .filter(|(key, _)| key != ".")
        .any(|(key, inner)| match key.strip_prefix("f:") {
            Some(name) if of_type.is_struct() => of_type
                .member(name)
                .is_none_or(|member| lacks_any(member.of_type, inner)),
            _ => of_type
                .entries()
                .is_some_and(|entries| lacks_any(entries, inner)),
        })
}

fn extend(path: &mut String, step: &str) {
    path.push('\0');
    path.push_str(step);
}

fn extend_by_keys<'a>(path: &mut String, keys: impl Iterator<Item = (String, Json<'a>)>) {
    let mut keys: Vec<_> = keys
        .map(|(name, value)| format!("{name}={}", value.text()))
        .collect();
    keys.sort_unstable();
    extend(path, &keys.join("\0"));
}
