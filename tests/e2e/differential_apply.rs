//! `others: keep` against the server's own apply.
//!
//! Twin objects go through one story. An operator makes the object, neighbours add to it and change it,
//! and the operator then writes a new state. For one twin the operator applies, with force. For the
//! other it replaces the object through putpatch. Both must end alike.
//!
//! These differ on purpose:
//!
//! - What the caller owns together with another manager goes. An apply would leave it.
//! - A value that nobody owns goes, unless it is a label, an annotation or a finalizer.
//! - What the server's `ancient-changes` or `before-first-apply` owns may be the caller's, so it goes.
//! - A key in the caller's own domain goes, and so does a path in `mayRemove`.
//! - A map or a list that loses its last entry goes. An apply can leave it empty.
//! - If the caller also reorders a list, a kept element follows the one that it followed before.
//! - The caller comes to own only the values that it changes.
//! - An object without `managedFields` keeps only labels, annotations and finalizers.

use crate::support::*;

const GROUP: &str = "apply.test";
const WORKERS: u64 = 4;

/// An apply that takes the last entry out of a map or a list leaves a null, and is refused if that is
/// not allowed.
const SCHEMA: &str = "
text: {type: string}
entries: {type: object, nullable: true, additionalProperties: {type: string}}
nested: {type: object, nullable: true, properties: {a: {type: string}, b: {type: string}}}
whole: {type: object, x-kubernetes-map-type: atomic, additionalProperties: {type: string}}
sequence: {type: array, items: {type: string}}
members: {type: array, nullable: true, x-kubernetes-list-type: set, items: {type: string}}
parts:
  type: array
  nullable: true
  x-kubernetes-list-type: map
  x-kubernetes-list-map-keys: [name, protocol]
  items:
    type: object
    required: [name]
    properties:
      name: {type: string}
      protocol: {type: string, default: TCP}
      a: {type: string}
      b: {type: string}
";

/// Some of `keys`, each with the writer's own value. No two writers then own one value.
fn some_entries(random: &mut fastrand::Rng, keys: &[&str], value: &str) -> Value {
    keys.iter()
        .filter(|_| random.bool())
        .map(|key| (*key, value))
        .collect()
}

/// What one writer wants. The names of set members are its own, since those are their values.
fn wish(random: &mut fastrand::Rng, writer: &str) -> Value {
    let value = format!("{writer}{}", random.u8(..2));
    let mut parts = Vec::new();
    for (name, protocol) in [("x", None), ("x", Some("UDP")), ("y", None), ("z", None)] {
        let mut part = some_entries(random, &["a", "b"], &value);
        part["name"] = json!(name);
        if let Some(protocol) = protocol {
            part["protocol"] = json!(protocol);
        }
        parts.extend(random.bool().then_some(part));
    }
    let members = (0..3)
        .filter(|_| random.bool())
        .map(|n| format!("{writer}.test/{n}"));
    let members = Value::from_iter(members);

    let mut wish = json!({
    "metadata": {"labels": some_entries(random, &["a", "b", "c"], &value), "finalizers": members},
    "spec": {
    "text": value,
    "entries": some_entries(random, &["a", "b", "c"], &value),
    "nested": some_entries(random, &["a", "b"], &value),
    "whole": {writer: value},
    "sequence": [value],
    "members": members,
    "parts": parts,
    },
    });
    for section in wish.as_object_mut().unwrap().values_mut() {
        section
            .as_object_mut()
            .unwrap()
            .retain(|_, _| random.u8(..4) > 0);
    }
    without_empties(&wish)
}

/// Lays a neighbour's wish over an object, as a careful read-modify-write does.
fn overlay(object: &mut Value, wish: &Value, key: &str) {
    match (object, wish) {
        (Value::Object(members), Value::Object(wished)) if key != "whole" => {
            for (key, inner) in wished {
                overlay(members.entry(key).or_insert(Value::Null), inner, key);
            }
        }
        (Value::Array(elements), Value::Array(wished)) if key != "sequence" => {
            for inner in wished {
                match elements
                    .iter_mut()
                    .find(|element| identity(element) == identity(inner))
                {
                    Some(twin) => overlay(twin, inner, ""),
                    None => elements.push(inner.clone()),
                }
            }
        }
        (object, wish) => *object = wish.clone(),
    }
}

fn identity(element: &Value) -> Value {
    match element.get("name") {
        Some(name) => json!([name, element["protocol"].as_str().unwrap_or("TCP")]),
        None => element.clone(),
    }
}

/// An apply can leave an empty map or list behind, where putpatch removes it.
fn without_empties(value: &Value) -> Value {
    let Value::Object(members) = value else {
        return value.clone();
    };
    let inner = members
        .iter()
        .map(|(key, inner)| (key, without_empties(inner)));
    inner
        .filter(|(_, inner)| ![json!({}), json!([]), Value::Null].contains(inner))
        .collect()
}

fn content(object: &Value) -> Value {
    let metadata = &object["metadata"];
    without_empties(
        &json!({"labels": metadata["labels"], "finalizers": metadata["finalizers"], "spec": object["spec"]}),
    )
}

fn manifest(name: &str, wish: &Value) -> Value {
    let mut manifest =
        json!({"apiVersion": format!("{GROUP}/v1"), "kind": "Twin", "metadata": {"name": name}});
    json_patch::merge(&mut manifest, wish);
    manifest
}

/// Replaces the object by one of the three verbs. Each shows that it was built from nothing.
fn replace(client: &Client, path: &str, live: &Value, mut wanted: Value, verb: u64) -> Value {
    let url = format!("{path}?fieldManager=operator");
    let (media_type, body) = match verb {
        0 => {
            wanted["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
            return client.put(&url, &wanted).expect_success();
        }
        1 => {
            let parts = [
                "/spec",
                "/metadata/labels",
                "/metadata/finalizers",
                "/metadata/creationTimestamp",
            ];
            let operations =
                parts.map(|part| json!({"op": "add", "path": part, "value": wanted.pointer(part)}));
            ("application/json-patch+json", json!(operations))
        }
        _ => {
            let mut patch = json!({"metadata": {"finalizers": wanted["metadata"]["finalizers"], "creationTimestamp": null}});
            patch["metadata"]["labels"] =
                merge_patch(&live["metadata"]["labels"], &wanted["metadata"]["labels"]);
            patch["spec"] = merge_patch(&live["spec"], &wanted["spec"]);
            ("application/merge-patch+json", patch)
        }
    };
    client
        .with("content-type", media_type)
        .call("PATCH", &url, body.to_string())
        .expect_success()
}

/// `new`, with a null for each member that only `old` has.
fn merge_patch(old: &Value, new: &Value) -> Value {
    let mut patch = new.clone();
    if let Some(members) = old.as_object().filter(|_| new.is_object()) {
        for (key, inner) in members {
            patch[key] = merge_patch(inner, &new[key]);
        }
    }
    patch
}

/// Whether two lists have their common elements in different orders.
fn reorders(live: &Value, wanted: &Value) -> bool {
    let [live, wanted] = [live, wanted]
        .map(|list| Vec::from_iter(list.as_array().into_iter().flatten().map(identity)));
    let common = wanted
        .iter()
        .filter_map(|element| live.iter().position(|own| own == element));
    !common.is_sorted()
}

/// Says whether a direct write would have ended otherwise.
fn story(collection: &str, proxied: &Client, case: u64) -> bool {
    let admin = &cluster().admin;
    let mut random = fastrand::Rng::with_seed(case);
    let [first, second, mesh, backup] =
        ["operator", "operator", "mesh", "backup"].map(|writer| wish(&mut random, writer));
    let [applied, replaced] = ["applied", "replaced"].map(|twin| format!("{twin}-{case}"));
    let applier = admin.with("content-type", "application/apply-patch+yaml");
    let apply = |wish: &Value| {
        let url = format!("{collection}/{applied}?fieldManager=operator&force=true");
        applier
            .call("PATCH", &url, manifest(&applied, wish).to_string())
            .expect_success()
    };

    let made = admin.post(
        &format!("{collection}?fieldManager=operator"),
        &manifest(&replaced, &first),
    );
    let [_, live] = [
        (&applied, apply(&first)),
        (&replaced, made.expect_success()),
    ]
    .map(|(name, mut live)| {
        for (manager, wish) in [("mesh", &mesh), ("backup", &backup)] {
            overlay(&mut live, wish, "");
            live = admin
                .put(
                    &format!("{collection}/{name}?fieldManager={manager}"),
                    &live,
                )
                .expect_success();
        }
        live
    });

    let mut oracle = content(&apply(&second));
    let wanted = manifest(&replaced, &second);
    let found = replace(
        proxied,
        &format!("{collection}/{replaced}"),
        &live,
        wanted.clone(),
        case % 3,
    );
    let mut found = content(&found);
    // The server records no owners in an object that was made with no field, as in case 47003.
    // Then only its labels and finalizers are kept.
    if live["metadata"]["managedFields"].is_null() {
        assert_eq!(first, json!({}), "case {case}");
        assert_eq!(found["spec"], content(&wanted)["spec"], "case {case}");
        return false;
    }
    if reorders(&live["spec"]["parts"], &second["spec"]["parts"]) {
        for result in [&mut found, &mut oracle] {
            result["spec"]["parts"]
                .as_array_mut()
                .unwrap()
                .sort_by_key(Value::to_string);
        }
    }
    assert_eq!(
        found,
        oracle,
        "case {case}\nlive {}\nwanted {second}",
        content(&live)
    );
    content(&wanted)["labels"] != oracle["labels"]
}

#[test]
fn the_result_equals_that_of_a_forced_apply() {
    let cases = std::env::var("APPLY_CASES").map_or(500, |count| count.parse().unwrap());
    let first: u64 = std::env::var("DIFFERENTIAL_SEED").map_or(0, |seed| seed.parse().unwrap());
    let space = cluster().space();
    cluster().install(GROUP, "Twin", yaml(SCHEMA).remove(0));
    let collection = space.collection(&format!("{GROUP}/v1"), "twins");
    let proxy = cluster().proxy("others: keep");
    let proxied = proxy.client.user("admin");

    let telling: usize = std::thread::scope(|scope| {
        let (collection, proxied) = (&collection, &proxied);
        let workers = Vec::from_iter((0..WORKERS).map(|worker| {
            let own = (first + worker..first + cases).step_by(WORKERS as usize);
            scope.spawn(move || own.filter(|case| story(collection, proxied, *case)).count())
        }));
        workers
            .into_iter()
            .map(|worker| worker.join().unwrap())
            .sum()
    });
    assert!(
        telling as u64 > cases / 4,
        "{telling} cases had a label to keep"
    );
}
