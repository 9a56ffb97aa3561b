//! The write that gives an object's `noise` fields back to the user's tool.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::LAST_APPLIED;
use super::assess::Case;
use super::changes::{self, is_within};
use super::findings::{Assessment, restored};
use crate::kube::managed_fields::{FieldSet, Step};
use crate::kube::object::BOOKKEEPING;

const ANNOTATIONS: &str = "/metadata/annotations";

/// One write, made under the name of the user's tool.
pub(crate) struct Reclamation {
    pub(crate) manager: String,
    /// Whether `body` is for a forced apply. Otherwise it is for a PUT.
    pub(crate) is_apply: bool,
    /// It carries the version that was read.
    pub(crate) body: Value,
    /// The paths of the values that the plan shows.
    planned: Vec<String>,
}

impl Reclamation {
    /// `None` if it is not known whom to give them to.
    pub(crate) fn new(
        case: &Case<'_>,
        assessment: &Assessment,
        with_empties: bool,
    ) -> Option<Self> {
        let applier = assessment.applier.as_ref()?;
        let fields = assessment.fields.iter();
        let noise: Vec<_> = fields
            .filter(|field| field.is_reclaimed(with_empties))
            .collect();
        let mut body = restored(case.object, noise.iter().copied());
        if applier.is_server_side {
            // An apply gives up whatever it leaves out, so it has all that the tool owns now.
            let mut own = case
                .entry_of(applier)
                .map(|entry| entry.fields.clone())
                .unwrap_or_default();
            for field in &noise {
                own.insert(&field.path);
            }
            own.insert(&[Step::member("apiVersion")]);
            own.insert(&[Step::member("kind")]);
            for key in ["name", "namespace", "uid", "resourceVersion"] {
                own.insert(&[Step::member("metadata"), Step::member(key)]);
            }
            let mut everyones = own.clone();
            for manager in &case.managers {
                everyones.add(manager.fields.clone());
            }
            body = owned_part(&body, &own, &everyones);
        }
        let planned = noise.iter().flat_map(|field| &field.changes);
        Some(Self {
            manager: applier.name.clone(),
            is_apply: applier.is_server_side,
            body,
            planned: planned.map(|change| change.path.clone()).collect(),
        })
    }

    /// Whether the result of a dry run differs from the object only where the plan says so. `idle` is the
    /// result of one that changes nothing, which shows the annotations that a webhook stamps any write with.
    pub(crate) fn changes_nothing_else(
        &self,
        object: &Value,
        result: &Value,
        idle: &Value,
    ) -> bool {
        let mut allowed = self.planned.clone();
        allowed.extend(BOOKKEEPING.map(|key| changes::joined("/metadata", key)));
        // The server sets this one, and it is put back afterwards.
        allowed.push(changes::joined(ANNOTATIONS, LAST_APPLIED));
        let stamps = changes::between(
            ANNOTATIONS,
            idle.pointer(ANNOTATIONS),
            object.pointer(ANNOTATIONS),
        );
        allowed.extend(stamps.into_iter().map(|stamp| stamp.path));
        let changes = changes::between("", Some(result), Some(object));
        changes.iter().all(|change| {
            let is_new_annotation = is_within(&change.path, ANNOTATIONS) && change.stored.is_none();
            is_new_annotation || allowed.iter().any(|path| is_within(&change.path, path))
        })
    }
}

/// The part of `value` that is in `own`, as `ExtractItems` gives it in
/// <https://github.com/kubernetes-sigs/structured-merge-diff/blob/v6.3.0/typed/typed.go>.
///
/// `everyones` is what anyone owns, `own` included. A value is atomic unless that has a part of it.
fn owned_part(value: &Value, own: &FieldSet, everyones: &FieldSet) -> Value {
    if everyones.is_leaf() {
        return value.clone();
    }
    match value {
        Value::Object(members) => {
            let mut part = Map::new();
            for (key, inner) in members {
                if let Some((own, everyones)) = own.member(key).zip(everyones.member(key)) {
                    part.insert(key.clone(), owned_part(inner, own, everyones));
                }
            }
            part.into()
        }
        Value::Array(elements) => owned_elements(elements, own, everyones).into(),
        scalar => scalar.clone(),
    }
}

/// The owned part of each owned element, in their order, and each with its keys.
fn owned_elements(elements: &[Value], own: &FieldSet, everyones: &FieldSet) -> Vec<Value> {
    let mut parts = BTreeMap::new();
    for (key, own) in own.elements() {
        let everyones = everyones.get(&Step::Element(key.clone()));
        let Some((at, everyones)) = key.position(elements).zip(everyones) else {
            continue;
        };
        let mut part = owned_part(&elements[at], own, everyones);
        for (name, text) in key.fields() {
            part[name] = serde_json::from_str(text).unwrap_or_default();
        }
        parts.insert(at, part);
    }
    parts.into_values().collect()
}
