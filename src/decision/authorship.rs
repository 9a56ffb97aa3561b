//! Who made one version of an object out of the one before, as far as `managedFields` proves it.
//!
//! A version has one writer, and that writer becomes the only owner of each value that it adds or
//! changes: see `Update` in
//! <https://github.com/kubernetes-sigs/structured-merge-diff/blob/v6.3.0/merge/update.go>.
//! A removal leaves no owner, so a version that only removes has no known writer.

use crate::wire::json::{Document, Json, Kind};

/// Whether `manager` is proven to have written `new`, the version that follows `old`.
pub(super) fn is_written_by<'a>(manager: &str, old: Json<'a>, new: Json<'a>) -> bool {
    let mut is_proven = false;
    for entry in entries(new) {
        let Some(fields) = entry.get("fieldsV1") else {
            continue;
        };
        if !owns_a_gain(fields, Some(old), new) {
            continue;
        }
        if entry.text_at("manager") != manager {
            return false;
        }
        is_proven = true;
    }
    is_proven
}

/// Whether `manager` is the only one that owns anything at or beneath these keys.
pub(super) fn is_sole_owner(manager: &str, object: Json<'_>, keys: &[String]) -> bool {
    let mut has_owner = false;
    for entry in entries(object) {
        let mut fields = entry.get("fieldsV1");
        for key in keys {
            fields = fields.and_then(|fields| fields.get(&format!("f:{key}")));
        }
        if fields.is_some() && entry.text_at("manager") != manager {
            return false;
        }
        has_owner |= fields.is_some();
    }
    has_owner
}

fn entries(object: Json<'_>) -> impl Iterator<Item = Json<'_>> {
    object
        .pointer("/metadata/managedFields")
        .into_iter()
        .flat_map(Json::elements)
}

/// Whether any of the owned `fields` holds something in `new` that it did not hold in `old`.
fn owns_a_gain<'a>(fields: Json<'a>, old: Option<Json<'a>>, new: Json<'a>) -> bool {
    if fields.is_blank() {
        return gains(old, new);
    }
    for (step, inner) in fields.members() {
        if let Some(now) = follow(new, &step) {
            let before = old.and_then(|old| follow(old, &step));
            if owns_a_gain(inner, before, now) {
                return true;
            }
        }
    }
    false
}

/// The value that one step of a field set names: `f:` a member, `k:` an element by its keys, and
/// `v:` an element by its value.
fn follow<'a>(value: Json<'a>, step: &str) -> Option<Json<'a>> {
    let (kind, name) = step.split_once(':')?;
    if kind == "f" {
        return value.get(name);
    }
    let wanted = Document::parse(name.as_bytes()).ok()?;
    value.elements().find(|element| match kind {
        "k" => wanted.root().members().all(|(key, wanted)| {
            element
                .get(&key)
                .is_some_and(|own| own.text() == wanted.text())
        }),
        "v" => element.text() == wanted.root().text(),
        _ => false,
    })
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
