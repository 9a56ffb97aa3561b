//! Who made one version of an object out of the one before, as far as `managedFields` proves it.
//!
//! A version has one writer, and that writer becomes the only owner of each value that it adds or
//! changes: see `Update` in
//! <https://github.com/kubernetes-sigs/structured-merge-diff/blob/v6.3.0/merge/update.go>.
//! A removal leaves no owner, so a version that only removes has no known writer.

use std::collections::{HashMap, HashSet};

use super::entry::{entries, owned_by};
use super::set::FieldSet;
use super::step::Step;
use crate::kube::element_key::ElementKey;
use crate::kube::wire::json::{Json, Kind};

/// Whether `manager` has written `new`, the version that follows `old`. `None` if nothing proves who has.
pub(crate) fn is_written_by<'a>(manager: &str, old: Json<'a>, new: Json<'a>) -> Option<bool> {
    let writers = entries(new).filter(|entry| {
        let fields = entry.fields().unwrap_or_default();
        !fields.is_leaf() && owns_a_gain(&fields, Some(old), new)
    });
    writers.map(|entry| entry.manager == manager).min()
}

/// What one manager owns in an object, and what all others do.
pub(crate) struct Shares {
    own: FieldSet,
    others: FieldSet,
}

impl Shares {
    pub(crate) fn of(manager: &str, object: Json<'_>) -> Self {
        Self {
            own: owned_by(object, |entry| entry.manager == manager),
            others: owned_by(object, |entry| entry.manager != manager),
        }
    }

    /// Whether the manager owns anything at or beneath these keys, and whether anyone else does.
    pub(crate) fn at(&self, keys: &[String]) -> (bool, bool) {
        let path: Vec<_> = keys.iter().map(|key| Step::member(key)).collect();
        (
            self.own.at(&path).is_some(),
            self.others.at(&path).is_some(),
        )
    }
}

/// Whether any of the owned `fields` holds something in `new` that it did not hold in `old`.
fn owns_a_gain<'a>(fields: &FieldSet, old: Option<Json<'a>>, new: Json<'a>) -> bool {
    if old.is_some_and(|old| old.raw() == new.raw()) {
        return false;
    }
    if fields.is_leaf() {
        return gains(old, new);
    }
    let first = fields.elements().next().into_iter();
    let names = Vec::from_iter(
        first
            .flat_map(|(key, _)| key.fields())
            .map(|(name, _)| name),
    );
    let parts = |value: Json<'a>| {
        let members = value
            .members()
            .map(|(key, inner)| (Step::member(&key), inner));
        let keyed = |element| Some((Step::Element(ElementKey::of(element, &names)?), element));
        HashMap::<_, _>::from_iter(members.chain(value.elements().filter_map(keyed)))
    };
    let (before, now) = (old.map(parts).unwrap_or_default(), parts(new));
    fields.steps().any(|(step, inner)| {
        now.get(step)
            .is_some_and(|now| owns_a_gain(inner, before.get(step).copied(), *now))
    })
}

/// Whether `new` is more than `old` with parts taken out. The server has written both texts.
fn gains<'a>(old: Option<Json<'a>>, new: Json<'a>) -> bool {
    let Some(old) = old else {
        return true;
    };
    match (old.kind(), new.kind()) {
        (Kind::Object, Kind::Object) => old
            .join(new)
            .any(|(_, old, new)| new.is_some_and(|new| gains(old, new))),
        (Kind::Array, Kind::Array) => {
            let known = HashSet::<_>::from_iter(old.elements().map(Json::raw));
            new.elements().any(|element| !known.contains(element.raw()))
        }
        _ => !old.same(new),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kube::wire::json::Document;
    use crate::objects::{Value, json, yaml};

    /// A row is `old status | new status | what I own in the new one | what another owns | mine?`.
    #[test]
    fn only_a_value_that_was_gained_names_its_writer() {
        let rows = [
            "{a: 1} | {a: 2} | {'f:a': {}} | {} | true",
            "{} | {a: 1} | {'f:a': {}} | {} | true",
            "{a: 1, b: 1} | {a: 1, b: 2} | {'f:a': {}} | {'f:b': {}} | false",
            "{a: 1, b: 1} | {a: 1} | {'f:a': {}} | {} | false",
            "{m: {a: 1}} | {m: {}} | {'f:m': {}} | {} | false",
            "{m: {}} | {m: {a: 1}} | {'f:m': {}} | {'f:m': {'f:a': {}}} | false",
            "{l: [1]} | {l: [1, 2]} | {'f:l': {}} | {} | true",
            "{l: [1, 2]} | {l: [1]} | {'f:l': {}} | {} | false",
            "{l: [1]} | {l: [1, 2]} | {'f:l': {'v:2': {}}} | {'f:l': {'v:1': {}}} | true",
            r#"{l: [{t: a}]} | {l: [{t: a}, {t: b}]} | {'f:l': {'k:{"t":"b"}': {}}} | {} | true"#,
            r#"{l: [{t: a, s: 1}]} | {l: [{t: a, s: 2}]} | {'f:l': {'k:{"t":"a"}': {'f:s': {}}}} | {} | true"#,
            r#"{l: [{t: a, s: 1}]} | {l: [{t: a, s: 1}, {t: b, s: 2}]} | {'f:l': {'k:{"t":"a"}': {'f:s': {}}}} | {} | false"#,
        ];
        for row in rows {
            let cells: Vec<Value> = row.split('|').flat_map(yaml).collect();
            let mut entries = vec![json!({"manager": "me", "fieldsV1": {"f:status": cells[2]}})];
            if cells[3] != json!({}) {
                entries.push(json!({"manager": "other", "fieldsV1": {"f:status": cells[3]}}));
            }
            let old = json!({"status": cells[0]}).to_string();
            let new =
                json!({"metadata": {"managedFields": entries}, "status": cells[1]}).to_string();
            let old = Document::parse(old.as_bytes()).unwrap();
            let new = Document::parse(new.as_bytes()).unwrap();
            assert_eq!(
                is_written_by("me", old.root(), new.root()) == Some(true),
                cells[4],
                "{row}"
            );
        }
    }
}
