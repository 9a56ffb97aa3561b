//! Whether the caller's own field manager owns a value that its write leaves out.
//!
//! A client that once wrote a value can write it again. So where it owns what it leaves out, it may
//! mean to remove that, and the omission is no noise.

use super::trail::{Name, Trail};
use crate::kube::element_key::ElementKey;
use crate::kube::go_types::Type;
use crate::kube::managed_fields::{self, FieldSet, Step};
use crate::kube::schema::SchemaPlace;
use crate::kube::wire::json::Json;

/// What one manager owns in the stored object.
#[derive(Debug)]
pub(super) struct Owned {
    fields: FieldSet,
    /// What it wrote through another API version, in which the paths may differ.
    in_other_versions: FieldSet,
}

impl Owned {
    pub(super) fn by(manager: &str, stored: Json<'_>, api_version: &str) -> Self {
        Self {
            fields: managed_fields::owned_by(stored, |entry| entry.manager == manager),
            in_other_versions: managed_fields::owned_by(stored, |entry| {
                entry.manager == manager && entry.api_version != api_version
            }),
        }
    }

    /// Whether the manager owns the stored value at the trail's end, or something atomic around it.
    /// In doubt it does.
    pub(super) fn covers(&self, trail: &Trail<'_>) -> bool {
        let top = trail.0.first().and_then(|step| step.key());
        if top.is_some_and(|top| self.in_other_versions.member(top).is_some()) {
            return true;
        }

        let mut owned = &self.fields;
        let mut parent = SchemaPlace::Unknown;
        for step in &trail.0 {
            if parent.field().is_some_and(|field| field.is_atomic()) {
                return true;
            }
            let next = match (&step.name, step.stored) {
                (Name::Key(key), _) => Some(Step::member(key)),
                (Name::Index { .. }, Some(element)) if !parent.list_keys().is_empty() => {
                    ElementKey::of(element, parent.list_keys()).map(Step::Element)
                }
                (Name::Index { .. }, _) => None,
            };
            // The list is atomic, or the element cannot be told from the others.
            let Some(next) = next else {
                return true;
            };
            let Some(inner) = owned.get(&next) else {
                return false;
            };
            owned = inner;
            parent = step.place;
        }
        true
    }

    /// Whether the manager owns any path that this type lacks.
    pub(super) fn exceeds(&self, of_type: Type<'_>) -> bool {
        lacks_any(of_type, &self.fields)
    }
}

fn lacks_any(of_type: Type<'_>, fields: &FieldSet) -> bool {
    let of_type = of_type.pointee();
    fields.steps().any(|(step, inner)| match step.name() {
        Some(name) if of_type.is_struct() => of_type
            .member(name)
            .is_none_or(|member| lacks_any(member.of_type, inner)),
        _ => of_type
            .entries()
            .is_some_and(|entries| lacks_any(entries, inner)),
    })
}
