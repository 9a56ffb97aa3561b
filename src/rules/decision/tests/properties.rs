//! Seeded. `PROPTEST_CASES` sets the number of cases, and `PROPTEST_RNG_SEED` another seed.

use std::collections::BTreeSet;

use crate::rules::decision::rebase::rebase;
use crate::rules::decision::{Class, FinalizerPatch};
use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use proptest::test_runner::RngSeed;

use super::*;

/// A value as a user wrote it, and as a Go client sends it back.
type Both = BoxedStrategy<(Value, Value)>;

fn same(values: Value) -> Both {
    select(values.as_array().unwrap().clone())
        .prop_map(|value| (value.clone(), value))
        .boxed()
}

fn respelled(pairs: Value) -> Both {
    select(pairs.as_array().unwrap().clone())
        .prop_map(|pair| (pair[0].clone(), pair[1].clone()))
        .boxed()
}

fn object(fields: Vec<(&'static str, Both)>) -> Both {
    let members: Vec<_> = fields
        .into_iter()
        .map(|(key, value)| {
            proptest::option::weighted(0.7, value.prop_map(move |both| (key, both)))
        })
        .collect();
    let halves = |members: Vec<Option<(&str, (Value, Value))>>| {
        let (stored, sent): (Vec<_>, Vec<_>) = members
            .into_iter()
            .flatten()
            .map(|(key, (a, b))| ((key, a), (key, b)))
            .unzip();
        (Value::from_iter(stored), Value::from_iter(sent))
    };
    members.prop_map(halves).boxed()
}

fn list(element: Both, named: bool) -> Both {
    let halves = move |elements: Vec<(Value, Value)>| {
        let name = |value: Value, at: usize| {
            if named {
                edited(&value, json!({"/name": format!("n{at}")}))
            } else {
                value
            }
        };
        let (stored, sent): (Vec<_>, Vec<_>) = elements
            .into_iter()
            .enumerate()
            .map(|(at, (a, b))| (name(a, at), name(b, at)))
            .unzip();
        (stored.into(), sent.into())
    };
    proptest::collection::vec(element, 1..4)
        .prop_map(halves)
        .boxed()
}

/// No scalar is empty, zero or a default, so every change to one is an edit.
fn spec() -> Both {
    let quantity = || {
        respelled(json!([
            ["4000m", "4"],
            [1, "1"],
            ["8192Mi", "8Gi"],
            ["0.5", "500m"],
            ["3", "3"]
        ]))
    };
    let text = || same(json!(["a", "1.10", "1h", "4000m", "é\"\n"]));
    let resources = || {
        object(vec![(
            "limits",
            object(vec![("cpu", quantity()), ("a/b~c", quantity())]),
        )])
    };
    let part = || {
        object(vec![
            ("version", text()),
            ("cpu", quantity()),
            ("weight", same(json!([1, 2]))),
            ("tls", object(vec![("secret", text())])),
        ])
    };
    object(vec![
        ("image", text()),
        ("cpuLimit", quantity()),
        ("resources", resources()),
        (
            "interval",
            respelled(json!([["90s", "1m30s"], ["1h", "1h0m0s"]])),
        ),
        (
            "since",
            respelled(json!([[
                "2026-01-01T02:00:00+02:00",
                "2026-01-01T00:00:00Z"
            ]])),
        ),
        ("port", same(json!([80, "80"]))),
        ("replicas", same(json!([1, 1_i64 << 53]))),
        ("paused", same(json!([true]))),
        ("args", list(text(), false)),
        ("env", object(vec![("A", text()), ("B", text())])),
        ("packages", object(vec![("p", part()), ("q", part())])),
        ("tiers", list(part(), true)),
        ("steps", list(part(), false)),
        (
            "template",
            object(vec![(
                "spec",
                object(vec![(
                    "containers",
                    list(
                        object(vec![("resources", resources()), ("image", text())]),
                        true,
                    ),
                )]),
            )]),
        ),
    ])
}

fn scalars(value: &Value, pointer: String, found: &mut Vec<String>) {
    match value {
        Value::Object(members) => members.iter().for_each(|(key, inner)| {
            scalars(
                inner,
                format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")),
                found,
            )
        }),
        Value::Array(elements) => elements
            .iter()
            .enumerate()
            .for_each(|(at, inner)| scalars(inner, format!("{pointer}/{at}"), found)),
        _ => found.push(pointer),
    }
}

fn any_scalar(object: &Value, index: Index) -> Option<String> {
    let mut found = Vec::new();
    scalars(&object["spec"], "/spec".into(), &mut found);
    (!found.is_empty()).then(|| index.get(&found).clone())
}

/// The `fieldsV1` of a manager that owns all of a value. Named elements are owned one by one.
fn all_fields(value: &Value) -> Value {
    let mut fields = json!({});
    for (key, inner) in value.as_object().into_iter().flatten() {
        fields[format!("f:{key}")] = all_fields(inner);
    }
    for element in value
        .as_array()
        .into_iter()
        .flatten()
        .filter(|own| own["name"].is_string())
    {
        fields[format!("k:{}", json!({"name": element["name"]}))] = all_fields(element);
    }
    fields
}

/// A value that is close to this one, and is not it.
fn nudged(value: &Value) -> Value {
    match value {
        Value::Bool(flag) => json!(!flag),
        Value::Number(number) => json!(number.as_i64().unwrap() + 1),
        other => json!(format!("1{}", other.as_str().unwrap())),
    }
}

fn settings() -> impl Strategy<Value = &'static str> {
    select(vec!["empties: auto", "empties: keep", "empties: drop"])
}

fn config() -> ProptestConfig {
    let config = ProptestConfig {
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    if config.rng_seed == RngSeed::Random {
        ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            ..config
        }
    } else {
        config
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_round_trip_is_a_patch((stored, sent) in spec(), rule in settings()) {
        let verdict = judge(&widget(stored), &with_finalizers(&widget(sent), &[MINE]), rule);
        prop_assert_eq!(outcome(&verdict), "patch finalizers");
    }

    #[test]
    fn no_single_edit_is_noise((stored, sent) in spec(), place: Index, how in 0..4, rule in settings()) {
        let mut sent = with_finalizers(&widget(sent), &[MINE]);
        let Some(pointer) = any_scalar(&sent, place) else { return Ok(()) };
        let (parent, last) = pointer.rsplit_once('/').unwrap();
        let value = sent.pointer(&pointer).unwrap().clone();
        match (how, sent.pointer_mut(parent).unwrap()) {
            (0, Value::Array(elements)) => drop(elements.remove(last.parse().unwrap())),
            (0, Value::Object(members)) => drop(members.remove(&crate::kube::wire::json::unescape(last))),
            (1, Value::Array(elements)) => elements.push(json!("")),
            (1, Value::Object(members)) => drop(members.insert("new".into(), json!(""))),
            (2, _) => sent = edited(&sent, json!({&pointer: null})),
            _ => sent = edited(&sent, json!({&pointer: nudged(&value)})),
        }
        let verdict = judge(&widget(stored), &sent, rule);
        prop_assert!(verdict.has(Class::Edit), "{pointer} {how}");
        let delivered = match &verdict.decision {
            Decision::Patch(_) => return Err(TestCaseError::fail("an edit became a patch")),
            _ => repaired(&verdict).unwrap_or(sent.clone()),
        };
        let edit = if how == 1 && sent.pointer(parent).unwrap().is_object() { format!("{parent}/new") } else { pointer.clone() };
        prop_assert_eq!(delivered.pointer(&edit), sent.pointer(&edit));
    }

    #[test]
    fn under_keep_a_single_change_arrives_unless_it_removes_a_maps_key((spec, _) in spec(), place: Index, up in 0..4_usize, removes: bool) {
        let owner = json!([{"manager": "mesh", "fieldsV1": {"f:spec": all_fields(&spec)}}]);
        let stored = edited(&widget(spec), json!({"/metadata/managedFields": owner}));
        let Some(scalar) = any_scalar(&stored, place) else { return Ok(()) };
        let steps: Vec<_> = scalar.split('/').collect();
        let pointer = steps[..steps.len().saturating_sub(up).max(3)].join("/");
        let (parent, last) = pointer.rsplit_once('/').unwrap();
        let mut sent = stored.clone();
        match sent.pointer_mut(parent).unwrap() {
            _ if !removes => sent = edited(&sent, json!({&scalar: nudged(stored.pointer(&scalar).unwrap())})),
            Value::Array(elements) => drop(elements.remove(last.parse().unwrap())),
            _ => sent = edited(&sent, json!({&pointer: "DROP"})),
        }

        let verdict = judge(&stored, &sent, "others: keep");
        let delivered = if verdict.decision == Decision::Forward { Some(sent.clone()) } else { repaired(&verdict) };
        let removes_a_key = removes && pointer.starts_with("/spec/env");
        prop_assert_eq!(delivered == Some(sent), !removes_a_key, "{}", pointer);
    }

    #[test]
    fn repair_is_the_edit_applied_to_the_stored_spelling((stored, sent) in spec(), place: Index, rule in settings()) {
        let stored = widget(stored);
        let sent = widget(sent);
        // A renamed element is a new one, which has no stored spelling.
        let Some(pointer) = any_scalar(&sent, place).filter(|pointer| !pointer.ends_with("/name")) else { return Ok(()) };
        let edit = json!({&pointer: nudged(sent.pointer(&pointer).unwrap())});
        let sent = edited(&sent, edit.clone());
        prop_assert_eq!(repaired(&judge(&stored, &sent, rule)).unwrap_or(sent), edited(&stored, edit));
    }

    #[test]
    fn rebase_changes_only_the_callers_own_finalizers(lists in proptest::array::uniform3(subsequence(vec!["a", "b", "c", "d", "e"], 0..=5).prop_shuffle())) {
        let [read, sent, live] = &lists;
        let at = |version: &str, list: &[&str]| edited(&with_finalizers(&widget(json!({})), list), json!({"/metadata/resourceVersion": version})).to_string();
        let patch = FinalizerPatch { version: "7".into(), finalizers: Some(sent.iter().map(|name| name.to_string()).collect()) };
        let texts = [at("7", read), at("7", sent), at("9", live)];
        let result = with_write(WIDGET, Encoding::Json, (texts[0].as_bytes(), texts[1].as_bytes()), "rebase: always", |write, basis| {
            rebase(write, basis, &decide(write, basis), &patch, texts[2].as_bytes())
        });
        prop_assert_eq!(result.is_some(), BTreeSet::from_iter(read) != BTreeSet::from_iter(sent));
        let Some(FinalizerPatch { version, finalizers: Some(result) }) = result else { return Ok(()) };
        prop_assert_eq!(version, "9");
        for name in ["a", "b", "c", "d", "e"] {
            let wanted = if read.contains(&name) == sent.contains(&name) { live } else { sent }.contains(&name);
            prop_assert_eq!(result.iter().filter(|held| *held == name).count(), usize::from(wanted), "{}", name);
        }
        let survivors = live.iter().filter(|name| result.iter().any(|held| held == *name));
        prop_assert!(survivors.zip(&result).all(|(a, b)| a == b), "the live order is kept");
    }
}
