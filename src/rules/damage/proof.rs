//! Looks for proof that a taken field differs from its manifest only by noise.
//!
//! The values that differ are listed first, by a plain comparison that knows no rules. The proxy's
//! own comparison is then asked about each, as if the controller had just made that write. A value
//! that it does not explain is an edit, so whatever it cannot see is left alone.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use serde_json::Value;

use super::changes::{self, Change, is_within};
use super::findings::{Grounds, TakenField, restored};
use super::managers::is_controller;
use crate::kube::api::{Encoding, Query, Target};
use crate::kube::go_types::{GoKind, Programs};
use crate::kube::wire::json::{Document, unescape};
use crate::rules::config::Settings;
use crate::rules::decision::{self, Basis, Cause, Class, Difference, Write};

/// Sets the grounds of each field. The types in `basis` may be any owner's, and those in
/// `owners_types` are each one's own.
pub(super) fn weigh(
    taken: &mut [TakenField],
    object: &Value,
    target: &Target,
    basis: &Basis,
    owners_types: &BTreeMap<String, Programs>,
) {
    if basis.schema(target).is_none() {
        for field in taken {
            field.grounds = Grounds::NoSchema;
        }
        return;
    }

    let texts = Texts {
        applied: restored(object, taken.iter()).to_string(),
        stored: object.to_string(),
    };
    let types = types_of(object, target, basis, owners_types);

    let servers_doing = ServersDoing::gather(taken, &texts, target, basis);
    let untyped = OnceCell::new();
    let typed: Vec<_> = types
        .iter()
        .map(|(kind, _)| Evidence::gather(&texts, target, basis, Some(*kind)))
        .collect();

    for field in taken {
        // Several types can have the kind's name. Each that may have written the field must agree.
        let mut witnesses = Vec::new();
        for ((kind, owner), evidence) in types.iter().zip(&typed) {
            if owner.is_none_or(|owner| *owner == field.owner)
                && may_have_written(*kind, field, object)
            {
                witnesses.push(evidence);
            }
        }
        if witnesses.is_empty() {
            witnesses.push(untyped.get_or_init(|| Evidence::gather(&texts, target, basis, None)));
        }

        field.grounds = Grounds::Same;
        for change in &field.changes {
            // Metadata has no spellings.
            if is_within(&change.path, "/metadata") {
                field.grounds = Grounds::Changed;
            } else if !servers_doing.explains(change) {
                for evidence in &witnesses {
                    field.grounds = field.grounds.max(evidence.grounds(change));
                }
            }
        }
    }
}

/// Sets the grounds of each empty value that is missing from a custom resource, as the proxy would
/// judge a write that leaves it out.
pub(super) fn weigh_missing_empties(
    unowned: &mut [TakenField],
    object: &Value,
    target: &Target,
    basis: &Basis,
    owners_types: &BTreeMap<String, Programs>,
) {
    let types = types_of(object, target, basis, owners_types);
    let mut witnesses = Vec::from_iter(types.iter().map(|(kind, _)| Some(*kind)));
    if witnesses.is_empty() {
        witnesses.push(None);
    }
    for field in unowned {
        let Some((change, applied)) = field.changes.first().zip(with_missing_empty(object, field))
        else {
            continue;
        };
        let texts = Texts {
            applied: applied.to_string(),
            stored: object.to_string(),
        };
        let each = witnesses
            .iter()
            .map(|kind| Evidence::gather(&texts, target, basis, *kind).grounds(change));
        field.grounds = each
            .max()
            .filter(|grounds| *grounds != Grounds::Changed)
            .unwrap_or(field.grounds);
    }
}

/// The object with the field put back, if that is an erased empty value in a struct that is still there.
fn with_missing_empty(object: &Value, field: &TakenField) -> Option<Value> {
    let empty = field
        .applied
        .as_ref()
        .filter(|value| changes::is_empty(value))?;
    let (parent, key) = field.pointer.rsplit_once('/')?;
    (field.grounds == Grounds::Erased && !is_within(parent, "/metadata")).then_some(())?;
    let mut whole = object.clone();
    whole
        .pointer_mut(parent)?
        .as_object_mut()?
        .insert(unescape(key), empty.clone());
    Some(whole)
}

/// The types that have the object's kind, each with its owner if that is known.
fn types_of<'a>(
    object: &'a Value,
    target: &Target,
    basis: &'a Basis,
    owners_types: &'a BTreeMap<String, Programs>,
) -> Vec<(GoKind<'a>, Option<&'a String>)> {
    let kind = object["kind"].as_str().unwrap_or_default();
    let mut types: Vec<_> = basis.types.kinds(kind).map(|kind| (kind, None)).collect();
    for (owner, programs) in owners_types {
        types.extend(programs.kinds(kind).map(|kind| (kind, Some(owner))));
    }
    types.retain(|(kind, _)| kind.root.is_struct() && !kind.is_of_another_version(&target.version));
    types
}

/// A type says nothing of what a person wrote. Nor did it write a value with fields that it lacks.
fn may_have_written(kind: GoKind<'_>, field: &TakenField, object: &Value) -> bool {
    let mut of_type = Some(kind.root);
    for step in &field.path {
        let parent = of_type.map(|parent| parent.pointee());
        of_type = parent.and_then(|parent| match step.name() {
            Some(name) if parent.is_struct() => Some(parent.member(name)?.of_type),
            _ => parent.entries(),
        });
    }

    let stored = object
        .pointer(&field.pointer)
        .map(Value::to_string)
        .unwrap_or_default();
    let Some((of_type, stored)) = of_type.zip(Document::parse(stored.as_bytes()).ok()) else {
        return false;
    };
    is_controller(&field.owner) && of_type.has_every_key_of(stored.root())
}

/// The object as the tool would have it, and as it is.
struct Texts {
    applied: String,
    stored: String,
}

/// The paths at which the server has filled in a default, or pruned a null.
#[derive(Default)]
struct ServersDoing {
    paths: Vec<String>,
}

impl ServersDoing {
    /// These show only in a comparison the other way round, from the stored object to the applied one.
    fn gather(taken: &[TakenField], texts: &Texts, target: &Target, basis: &Basis) -> Self {
        let mut changes = taken.iter().flat_map(|field| &field.changes);
        if changes.all(Change::is_between_values) {
            return Self::default();
        }

        let mut paths = Vec::new();
        for difference in differences(&texts.stored, &texts.applied, target, basis, None) {
            if matches!(difference.cause, Cause::Default | Cause::Null) {
                paths.push(difference.path.pointer);
            }
        }
        Self { paths }
    }

    fn explains(&self, change: &Change) -> bool {
        self.paths.contains(&change.path)
    }
}

/// What the proxy's comparison says of the two, with one Go type or with none.
struct Evidence {
    /// From the applied object to the stored one.
    damage: Vec<Difference>,
    is_custom: bool,
    is_typed: bool,
}

impl Evidence {
    fn gather(texts: &Texts, target: &Target, basis: &Basis, kind: Option<GoKind<'_>>) -> Self {
        Self {
            damage: differences(&texts.applied, &texts.stored, target, basis, kind),
            is_custom: basis.is_custom(target),
            is_typed: kind.is_some(),
        }
    }

    fn grounds(&self, change: &Change) -> Grounds {
        // A difference above the change is a list that was reordered, or could not be paired.
        let touching = self.damage.iter().filter(|difference| {
            is_within(&difference.path.pointer, &change.path)
                || is_within(&change.path, &difference.path.pointer)
        });
        let each = touching.map(|difference| self.grounds_of(difference, change));
        each.max().unwrap_or(Grounds::Changed)
    }

    fn grounds_of(&self, difference: &Difference, change: &Change) -> Grounds {
        let cause = difference.cause;
        if cause.is_respelling() || cause.is_by_type() {
            return Grounds::Proven;
        }

        // A field without `omitempty` appears as 0 or false. A map's entry never does.
        let is_new_zero = cause == Cause::Added
            && !self.is_typed
            && !difference.path.masked.ends_with("/*")
            && change.stored.as_ref().is_some_and(changes::is_empty);
        // In a built-in kind, an empty value often has a meaning: `namespaceSelector: {}` selects all.
        if self.is_custom && (cause.class() == Class::Empty || is_new_zero) {
            return Grounds::EmptyValue;
        }
        Grounds::Changed
    }
}

/// Empty if the two cannot be compared, which then proves nothing.
fn differences(
    old: &str,
    new: &str,
    target: &Target,
    basis: &Basis,
    kind: Option<GoKind<'_>>,
) -> Vec<Difference> {
    let write = Write {
        target,
        query: &Query::default(),
        manager: "",
        encoding: Encoding::Json,
        body: new.as_bytes(),
        settings: &Settings::default(),
    };
    decision::differences(write, basis, old.as_bytes(), kind).unwrap_or_default()
}
