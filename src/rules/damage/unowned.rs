//! Finds the damage that `managedFields` does not point to, by walking the manifest.
//!
//! A field that was erased has no owner. And an owner that wrote in another API version has paths
//! that do not exist in this one.

use serde_json::Value;

use super::changes::{self, is_within, joined};
use super::findings::{Grounds, TakenField};
use crate::kube::element_key::ElementKey;
use crate::kube::managed_fields::FieldSet;
use crate::kube::schema::{SchemaPlace, Shape};

/// The parts of a manifest's metadata that are stored as they are written.
const STORED_METADATA: [&str; 3] = ["annotations", "finalizers", "labels"];

/// One search through one object.
pub(super) struct UnownedSearch<'a> {
    /// The fields that have been found by their owners.
    pub(super) taken: &'a [TakenField],
    /// Whether an absent empty value says nothing. The server leaves many out of its own kinds, and
    /// only a server-side apply records that they were sent.
    pub(super) skips_empties: bool,
    /// A controller that wrote in another API version, if there is one.
    pub(super) foreign_owner: Option<&'a str>,
    pub(super) found: Vec<TakenField>,
}

/// One place in the manifest.
struct ManifestPlace<'a> {
    pointer: String,
    applied: &'a Value,
    stored: Option<&'a Value>,
    place: SchemaPlace<'a>,
    /// What the user's tool owns here.
    own: Option<&'a FieldSet>,
}

impl UnownedSearch<'_> {
    pub(super) fn run(
        mut self,
        manifest: &Value,
        object: &Value,
        root: SchemaPlace<'_>,
        own: Option<&FieldSet>,
    ) -> Vec<TakenField> {
        let whole = ManifestPlace {
            pointer: String::new(),
            applied: manifest,
            stored: Some(object),
            place: root,
            own,
        };
        for (key, _) in manifest.as_object().into_iter().flatten() {
            match key.as_str() {
                // The server moves a Secret's `stringData` into `data`.
                "apiVersion" | "kind" | "status" | "stringData" => {}
                "metadata" => {
                    for key in STORED_METADATA {
                        self.visit(&whole.member("metadata").member(key));
                    }
                }
                key => self.visit(&whole.member(key)),
            }
        }
        self.found
    }

    fn visit(&mut self, here: &ManifestPlace<'_>) {
        let is_known = self
            .taken
            .iter()
            .any(|field| is_within(&here.pointer, &field.pointer));
        let is_pruned = here.applied.is_null() || matches!(here.place, SchemaPlace::Undeclared);
        if is_known || is_pruned || here.stored == Some(here.applied) {
            return;
        }

        let is_atomic = here.place.field().is_some_and(|field| field.is_atomic());
        match here.applied {
            Value::Object(members) if !members.is_empty() && !is_atomic => {
                for key in members.keys() {
                    self.visit(&here.member(key));
                }
            }
            Value::Array(elements) if here.has_single_elements() => {
                for element in elements {
                    let element = here.element(element);
                    match element.stored {
                        Some(_) => self.visit(&element),
                        None => self.note(&element),
                    }
                }
            }
            _ => self.note(here),
        }
    }

    /// Notes a value that differs. If the tool still owns it, the difference is a change in the
    /// manifest that has not been applied yet, or one that the server has made.
    fn note(&mut self, here: &ManifestPlace<'_>) {
        if here.own.is_some() {
            return;
        }
        let is_filled_map =
            here.stored.is_some_and(Value::is_object) && changes::is_empty(here.applied);
        let (grounds, owner) = match (here.stored, self.foreign_owner) {
            (None, _) if self.skips_empties && changes::is_empty(here.applied) => return,
            (None, _) => (Grounds::Erased, ""),
            (Some(_), Some(owner)) if !is_filled_map => (Grounds::OtherVersion, owner),
            (Some(_), _) => return,
        };
        self.found.push(TakenField {
            pointer: here.pointer.clone(),
            owner: owner.to_owned(),
            grounds,
            applied: Some(here.applied.clone()),
            changes: changes::between(&here.pointer, Some(here.applied), here.stored),
            path: Vec::new(),
        });
    }
}

impl<'a> ManifestPlace<'a> {
    fn member(&self, key: &str) -> Self {
        Self {
            pointer: joined(&self.pointer, key),
            applied: &self.applied[key],
            stored: self.stored.and_then(|stored| stored.get(key)),
            place: self.place.member(key),
            own: self.own.and_then(|own| own.member(key)),
        }
    }

    /// Whether this is a stored list whose elements each have their own owners.
    fn has_single_elements(&self) -> bool {
        let is_list = self
            .place
            .field()
            .is_some_and(|field| field.shape() == Shape::List);
        let is_merged =
            !self.place.list_keys().is_empty() || self.pointer == "/metadata/finalizers";
        is_list && is_merged && self.stored.is_some()
    }

    /// An element of the manifest, with the stored one that has its keys. One that is not stored has
    /// the index `-`.
    fn element(&self, applied: &'a Value) -> Self {
        let keys = self.place.list_keys();
        let stored = self
            .stored
            .and_then(Value::as_array)
            .map_or(&[][..], Vec::as_slice);
        let twin = ElementKey::in_manifest(applied, keys).position(stored);
        let mut own_elements = self.own.into_iter().flat_map(FieldSet::elements);
        let own =
            own_elements.find(|(key, _)| key.position(std::slice::from_ref(applied)).is_some());
        Self {
            pointer: joined(
                &self.pointer,
                &twin.map_or("-".to_owned(), |twin| twin.to_string()),
            ),
            applied,
            stored: twin.map(|twin| &stored[twin]),
            place: self.place.element(),
            own: own.map(|(_, own)| own),
        }
    }
}
