//! `rebase: merge`.

use proptest::prelude::*;

use super::*;
use crate::rules::decision::merge::Merge;

/// No one of these lies beneath another.
const LEAVES: [&str; 7] = [
    "/spec/image",
    "/spec/args",
    "/spec/tls/secret",
    "/spec/env/a",
    "/spec/env/b",
    "/spec/packages/p/version",
    "/metadata/labels/team",
];

fn merged(read: &Value, mine: &Value, theirs: &Value) -> Option<Value> {
    merged_under("", read, mine, theirs)
}

fn merged_under(rule: &str, read: &Value, mine: &Value, theirs: &Value) -> Option<Value> {
    let live = edited(theirs, json!({"/metadata/resourceVersion": "9"})).to_string();
    let texts = [read, mine].map(Value::to_string);
    let body = with_write(
        WIDGET,
        Encoding::Json,
        (texts[0].as_bytes(), texts[1].as_bytes()),
        &format!("rebase: merge, {rule}"),
        |write, basis| {
            let verdict = &decide(write, basis);
            match (Merge {
                write,
                basis,
                verdict,
            })
            .onto(live.as_bytes())?
            {
                Decision::Patch(patch) => patch.applied_to(Encoding::Json, live.as_bytes()),
                Decision::Repair(body) => Some(body.to_vec()),
                Decision::Forward => unreachable!(),
            }
        },
    )?;
    let merged: Value = serde_json::from_slice(&body).unwrap();
    assert_eq!(merged["metadata"]["resourceVersion"], "9");
    Some(edited(&merged, json!({"/metadata/resourceVersion": "7"})))
}

/// For each leaf: leave it, remove it, or set it to one of three values.
fn changes() -> impl Strategy<Value = [Option<u8>; 7]> {
    proptest::array::uniform7(proptest::option::weighted(0.3, 0..4u8))
}

fn with(object: &Value, changes: [Option<u8>; 7]) -> Value {
    let mut object = object.clone();
    for (leaf, change) in LEAVES.into_iter().zip(changes) {
        let value = match change {
            None => continue,
            Some(0) if object.pointer(leaf).is_none() => continue,
            Some(0) => json!("DROP"),
            Some(n) if leaf.ends_with("args") => json!(vec!["x"; n.into()]),
            Some(n) => json!(format!("v{n}")),
        };
        object = edited(&object, json!({ leaf: value }));
    }
    object
}

proptest! {
    #[test]
    fn both_sides_changes_survive_unless_they_overlap(start in changes(), mine in changes(), theirs in changes()) {
        let read = with(&widget(json!({"cpuLimit": "4000m", "interval": "90s"})), start);
        let mine = edited(&with(&read, mine), json!({"/spec/cpuLimit": "4", "/spec/interval": "1m30s"}));
        let theirs = edited(&with(&read, theirs), json!({"/spec/cpuLimit": "5000m"}));
        let changed = |side: &Value, leaf| side.pointer(leaf) != read.pointer(leaf);
        let overlaps = LEAVES.iter().any(|leaf| changed(&mine, leaf) && changed(&theirs, leaf));

        let result = merged(&read, &mine, &theirs);
        prop_assert_eq!(result.is_none(), overlaps);
        let Some(result) = result else { return Ok(()) };
        for leaf in LEAVES.into_iter().chain(["/spec/cpuLimit", "/spec/interval"]) {
            let side = if LEAVES.contains(&leaf) && changed(&mine, leaf) { &mine } else { &theirs };
            prop_assert_eq!(result.pointer(leaf), side.pointer(leaf), "{}", leaf);
        }
    }
}

#[test]
fn lists_removals_and_lives_are_conflicts() {
    let spec =
        json!({"tls": {"secret": "a"}, "tiers": [{"name": "a", "cpu": "2000m"}, {"name": "b"}]});
    let read = with_finalizers(&widget(spec), &[MINE, THEIRS]);
    for (mine, theirs, passes) in [
        (
            json!({"/spec/tiers/0/weight": 1}),
            json!({"/spec/tiers/1/weight": 1}),
            false,
        ),
        (
            json!({"/spec/tiers/1/weight": 1}),
            json!({"/spec/tiers/0/cpu": "2"}),
            true,
        ),
        (
            json!({"/spec/tls/secret": "b"}),
            json!({"/spec/tls": "DROP"}),
            false,
        ),
        (
            json!({"/spec/tls/new": "b"}),
            json!({"/spec/tls": "DROP"}),
            false,
        ),
        (
            json!({"/spec/tls": "DROP"}),
            json!({"/spec/tls/secret": "b"}),
            false,
        ),
        (
            json!({"/spec/image": "b"}),
            json!({"/metadata/uid": "other"}),
            false,
        ),
        (
            json!({"/spec/image": "b"}),
            json!({"/metadata/deletionTimestamp": "2026-01-01T00:00:00Z"}),
            false,
        ),
        (
            json!({"/metadata/finalizers": [THEIRS, MINE]}),
            json!({"/metadata/finalizers": [MINE]}),
            false,
        ),
    ] {
        let result = merged(&read, &edited(&read, mine.clone()), &edited(&read, theirs));
        assert_eq!(result.is_some(), passes, "{mine}");
    }

    let mine = edited(
        &with_finalizers(&read, &[THEIRS]),
        json!({"/spec/image": "b"}),
    );
    let result = merged(&read, &mine, &with_finalizers(&read, &[MINE, "new"]));
    assert_eq!(result, Some(with_finalizers(&mine, &["new"])));
}

/// The result of a stale status write, at `later`.
fn merged_status(read: &Value, status: Value, later: &Value, rule: &str) -> Option<Value> {
    let [old, sent, later] =
        [read, &edited(read, json!({"/status": status})), later].map(Value::to_string);
    with_write(
        &format!("{WIDGET}/status"),
        Encoding::Json,
        (old.as_bytes(), sent.as_bytes()),
        rule,
        |write, basis| {
            let merge = Merge {
                write,
                basis,
                verdict: &decide(write, basis),
            };
            let mut since = Default::default();
            if write.overwrites_own_status() {
                merge.see(&mut since, old.as_bytes(), later.as_bytes())?;
            }
            let Decision::Repair(body) = merge.over(&since, later.as_bytes())? else {
                panic!("a status is PUT")
            };
            Some(serde_json::from_slice::<Value>(&body).unwrap()["status"].take())
        },
    )
}

#[test]
fn a_status_write_overwrites_only_its_own_managers_changes_and_only_on_request() {
    let read = widget(json!({}));
    let both = json!({"phase": "mine", "observedGeneration": 5});
    let cases = [
        ("me", json!({"phase": "one"}), "", None),
        (
            "me",
            json!({"phase": "one"}),
            "ownStatus: overwrite",
            Some(json!({"phase": "mine"})),
        ),
        (
            "other",
            json!({"phase": "one"}),
            "ownStatus: overwrite",
            None,
        ),
        (
            "me",
            json!({"observedGeneration": 5}),
            "ownStatus: overwrite",
            Some(json!({"phase": "mine"})),
        ),
        (
            "other",
            json!({"observedGeneration": 5}),
            "ownStatus: overwrite",
            Some(both.clone()),
        ),
        ("other", json!({"observedGeneration": 5}), "", Some(both)),
    ];
    for (manager, status, rule, wanted) in cases {
        let owned: Value = status
            .as_object()
            .unwrap()
            .keys()
            .map(|key| (format!("f:{key}"), json!({})))
            .collect();
        let entry =
            json!({"manager": manager, "subresource": "status", "fieldsV1": {"f:status": owned}});
        let later = edited(
            &read,
            json!({"/status": status, "/metadata/resourceVersion": "9", "/metadata/managedFields": [entry]}),
        );
        let found = merged_status(
            &read,
            json!({"phase": "mine"}),
            &later,
            &format!("rebase: merge, {rule}"),
        );
        assert_eq!(found, wanted, "{manager} {status} {rule}");
    }
}

#[test]
fn an_overwriting_status_write_takes_back_what_its_manager_has_changed_since() {
    let at = |version: &str, status: Value| {
        let own = json!({"f:status": {"f:phase": {}, "f:error": {"f:code": {}}}});
        let managers = json!([{"manager": "me", "fieldsV1": own}, {"manager": "other", "fieldsV1": {"f:status": {"f:theirs": {}}}}]);
        edited(
            &widget(json!({})),
            json!({"/status": status, "/metadata/resourceVersion": version, "/metadata/managedFields": managers}),
        )
    };
    let sent = json!({"phase": "Ready", "theirs": 1});
    for (later, wanted) in [
        (
            json!({"phase": "Failed", "error": {"code": 1}, "theirs": 1}),
            Some(sent.clone()),
        ),
        (json!({"theirs": 1}), None),
        (json!({"phase": "Ready"}), Some(json!({"phase": "Ready"}))),
    ] {
        let found = merged_status(
            &at("7", sent.clone()),
            sent.clone(),
            &at("9", later.clone()),
            "ownStatus: overwrite",
        );
        assert_eq!(found, wanted, "{later}");
    }
}

#[test]
fn an_empty_value_is_merged_where_the_same_write_would_have_sent_it() {
    let read = widget(json!({"paused": false}));
    let theirs = edited(&read, json!({"/spec/image": "b"}));
    let mine = edited(&read, json!({"/spec/paused": "DROP"}));
    assert_eq!(
        merged(&read, &mine, &theirs).unwrap()["spec"],
        json!({"image": "b"})
    );
    let with_finalizer = merged(&read, &with_finalizers(&mine, &[MINE]), &theirs);
    assert_eq!(with_finalizer.unwrap()["spec"], json!({"image": "b"}));
}

#[test]
fn an_empty_value_that_is_to_be_dropped_is_not_merged_even_where_edits_are_forwarded() {
    let read = widget(json!({"paused": false}));
    let mine = widget(json!({"image": "b"}));
    let result = merged_under("empties: drop, edits: forward", &read, &mine, &read);
    assert_eq!(
        result.unwrap()["spec"],
        json!({"image": "b", "paused": false})
    );
}

#[test]
fn a_list_that_is_merged_whole_keeps_its_spellings() {
    let read = widget(json!({"tiers": [{"name": "a", "cpu": "2000m"}]}));
    let mine = widget(json!({"tiers": [{"name": "a", "cpu": "2"}, {"name": "b"}]}));
    assert_eq!(
        merged(&read, &mine, &read).unwrap()["spec"]["tiers"],
        json!([{"name": "a", "cpu": "2000m"}, {"name": "b"}])
    );
}

#[test]
fn an_edit_beside_the_last_removal_is_merged_if_the_object_lives_on() {
    let deletion = json!({
        "/metadata/deletionTimestamp": "2026-01-01T00:00:00Z",
        "/metadata/deletionGracePeriodSeconds": 0,
        "/metadata/finalizers": [MINE],
    });
    let read = edited(&widget(json!({"image": "a"})), deletion);
    let mine = edited(&with_finalizers(&read, &[]), json!({"/spec/image": "b"}));
    let result = merged(&read, &mine, &with_finalizers(&read, &[MINE, THEIRS]));
    assert_eq!(result, Some(with_finalizers(&mine, &[THEIRS])));
}
