//! Who made one version of an object out of the one before, as far as `managedFields` proves it.
//!
//! A version has one writer, and that writer becomes the only owner of each value that it adds or
//! changes: see `Update` in
//! <https://github.com/kubernetes-sigs/structured-merge-diff/blob/v6.3.0/merge/update.go>.
//! A removal leaves no owner, so a version that only removes has no known writer.

use super::entry::entries;
use super::set::FieldSet;
use super::step::Step;
use crate::kube::wire::json::{Json, Kind};

/// Whether `manager` is proven to have written `new`, the version that follows `old`.
pub(crate) fn is_written_by<'a>(manager: &str, old: Json<'a>, new: Json<'a>) -> bool {
    let mut is_proven = false;
    for entry in entries(new) {
        let fields = entry.fields().unwrap_or_default();
        if fields.is_leaf() || !owns_a_gain(&fields, Some(old), new) {
            continue;
        }
        if entry.manager != manager {
            return false;
        }
        is_proven = true;
    }
    is_proven
}

/// Whether `manager` is the only one that owns anything at or beneath these keys.
pub(crate) fn is_sole_owner(manager: &str, object: Json<'_>, keys: &[String]) -> bool {
    let path: Vec<_> = keys.iter().map(|key| Step::member(key)).collect();
    let mut has_owner = false;
    for entry in entries(object) {
        if entry
            .fields()
            .is_some_and(|fields| fields.at(&path).is_some())
        {
            if entry.manager != manager {
                return false;
            }
            has_owner = true;
        }
    }
    has_owner
}

/// Whether any of the owned `fields` holds something in `new` that it did not hold in `old`.
fn owns_a_gain<'a>(fields: &FieldSet, old: Option<Json<'a>>, new: Json<'a>) -> bool {
    if fields.is_leaf() {
        return gains(old, new);
    }
    for (step, inner) in fields.steps() {
        let before = old.and_then(|old| step.follow(old));
        if step
            .follow(new)
            .is_some_and(|now| owns_a_gain(inner, before, now))
        {
            return true;
        }
    }
    false
}

/// Whether `new` is more than `old` with parts taken out.
fn gains<'a>(old: Option<Json<'a>>, new: Json<'a>) -> bool {
    let Some(old) = old else {
        return true;
    };
    match (old.kind(), new.kind()) {
        (Kind::Object, Kind::Object) => new
            .members()
            .any(|(key, inner)| gains(old.get(&key), inner)),
        (Kind::Array, Kind::Array) => new
            .elements()
            .any(|element| !old.elements().any(|known| known.same(element))),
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
                is_written_by("me", old.root(), new.root()),
                cells[4],
                "{row}"
            );
        }
    }
}
