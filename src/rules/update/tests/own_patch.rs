//! Conversations about a caller's own PATCH.

use std::time::Duration;

use bytes::Bytes;

use crate::kube::api::Target;
use crate::kube::patch_kind::PatchKind;
use crate::objects::*;
use crate::rules::config::Config;
use crate::rules::update::*;

const CONFIG_MAP: &str = "/api/v1/namespaces/n/configmaps/c";

fn start(url: &str, config: &str, kind: PatchKind, patch: &Value) -> OwnPatch {
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    let target = Target::parse(path).unwrap();
    let settings = Config::parse(config).unwrap().settings(&target.resource);
    let heading = Heading::of_patch(target, settings, query, "me", None).unwrap();
    let known = Circumstances {
        lookup_timeout: Duration::from_secs(2),
        ..Circumstances::default()
    };
    OwnPatch::new(heading.into(), kind, text(patch), &known).unwrap()
}

/// What follows once the object and its schema have been read.
fn after_reading(own_patch: &mut OwnPatch, object: &Value, has_schema: bool) -> Next {
    own_patch.handle(Event::Live(Ok(text(object))), Duration::ZERO);
    own_patch.handle(
        Event::Schema(has_schema.then(|| super::schemas(1))),
        Duration::ZERO,
    )
}

/// An object in which `mesh` owns one key.
fn live(version: u32) -> Value {
    let managers = json!([{"manager": "mesh", "fieldsV1": {"f:data": {"f:theirs": {}}}}]);
    let metadata =
        json!({"name": "c", "resourceVersion": version.to_string(), "managedFields": managers});
    json!({"metadata": metadata, "data": {"theirs": "1", "mine": "1"}})
}

fn text(object: &Value) -> Bytes {
    object.to_string().into()
}

/// `replies` are the statuses of the sends, in order. With `moves`, each read finds a new version.
fn converse(config: &str, patch: Value, replies: &[u16], moves: bool) -> String {
    let mut own_patch = start(CONFIG_MAP, config, PatchKind::Merge, &patch);
    let mut replies = replies.iter();
    let mut version = 7;
    let mut said = Vec::new();
    let mut event = Event::Begin;
    loop {
        event = match own_patch.handle(event, Duration::ZERO) {
            Next::ReadLive { .. } if patch.get("forbidden").is_some() => {
                Event::Live(Err(Miss::Forbidden))
            }
            Next::ReadLive { .. } => {
                version += u32::from(moves);
                Event::Live(Ok(text(&live(version - u32::from(moves)))))
            }
            Next::GetSchema { .. } => Event::Schema(None),
            Next::Wait(_) => Event::Waited,
            Next::Send(form) => {
                said.push(match form.kind {
                    FormKind::Original => "original",
                    FormKind::JsonPatch => "composed",
                    _ => "locked",
                });
                // Without a reply, a fault meets a patch that may have been applied.
                replies
                    .next()
                    .map_or(Event::Panicked, |status| Event::Replied(*status))
            }
            Next::Finish => return format!("{}: {}", said.join(" "), own_patch.outcome.into_str()),
            other => panic!("a merge patch needs no {other:?}"),
        };
    }
}

#[test]
fn a_patch_is_locked_repeated_and_given_up_only_where_that_is_safe() {
    let erasing = json!({"data": null});
    let harmless = json!({"data": {"mine": null}});
    let at = |version: &str| json!({"data": null, "metadata": {"resourceVersion": version}});
    let cases: [(&Value, &[u16], &str); 11] = [
        (&harmless, &[200], "locked: harmless"),
        (&harmless, &[422], "locked: harmless"),
        (&erasing, &[200], "composed: composed"),
        (&erasing, &[], "composed: unprotected"),
        (&erasing, &[500], "composed: composed"),
        (&erasing, &[429], "composed: composed"),
        (&erasing, &[409, 200], "composed composed: composed"),
        (&erasing, &[422, 200], "composed original: refused"),
        (&at("7"), &[409], "composed: composed"),
        (&at("6"), &[409], "original: passed"),
        (
            &json!({"forbidden": null}),
            &[200],
            "original: lookup_forbidden",
        ),
    ];
    for (patch, replies, wanted) in cases {
        assert_eq!(
            converse("others: keep", patch.clone(), replies, true),
            wanted,
            "{patch} {replies:?}"
        );
    }

    let observed = converse(
        "{others: keep, mode: observe}",
        erasing.clone(),
        &[409],
        true,
    );
    assert_eq!(observed, "original: composed");
    let not_for_the_lock = converse("others: keep", erasing.clone(), &[409, 409], false);
    assert_eq!(not_for_the_lock, "composed original: passed");
    let crowded = converse("others: keep", erasing, &[409; 10], true);
    assert_eq!(crowded, "composed ".repeat(9) + "original: unprotected");
}

#[test]
fn a_patch_that_is_the_servers_to_answer_goes_as_it_came() {
    let erasing = json!({"metadata": {"finalizers": null}});
    let leader = json!({"/metadata/annotations/control-plane.alpha.kubernetes.io~1leader": "x"});
    let edits_managers = json!({"data": null, "metadata": {"managedFields": [{}]}});
    let cases = [
        (
            PatchKind::Merge,
            &erasing,
            json!({}),
            PatchOutcome::Composed,
        ),
        (PatchKind::Merge, &erasing, leader, PatchOutcome::Passed),
        (
            PatchKind::Merge,
            &edits_managers,
            json!({}),
            PatchOutcome::Passed,
        ),
        // A custom resource takes no strategic patch.
        (
            PatchKind::Strategic,
            &erasing,
            json!({}),
            PatchOutcome::Passed,
        ),
    ];
    for (kind, patch, changes, wanted) in cases {
        let mut own_patch = start(super::PATH, "others: keep", kind, patch);
        let next = after_reading(
            &mut own_patch,
            &edited(&with_finalizers(&live(7), &[THEIRS]), changes.clone()),
            true,
        );
        assert_eq!(own_patch.outcome, wanted, "{kind:?} {patch} {changes}");
        assert_eq!(
            matches!(next, Next::Send(form) if form.kind == FormKind::Original),
            wanted == PatchOutcome::Passed
        );
    }
}

#[test]
fn a_dry_runs_result_is_composed_with_the_stored_managers() {
    let patch = json!({"data": {"$patch": "replace", "mine": "2"}});
    let mut own_patch = start(CONFIG_MAP, "others: keep", PatchKind::Strategic, &patch);
    let next = after_reading(&mut own_patch, &live(7), false);
    assert!(matches!(next, Next::DryRun { .. }));
    let size = text(&live(7)).len() + text(&patch).len();
    assert_eq!(own_patch.workload(&Event::Schema(None)), size);
    let changes =
        json!({"/data": {"mine": "2"}, "/metadata/managedFields": [], "/metadata/labels/a": "b"});
    let tried = Event::Tried(Ok(text(&edited(&live(7), changes))));
    let Next::Send(form) = own_patch.handle(tried, Duration::ZERO) else {
        panic!("nothing is sent")
    };
    let mut result = live(7);
    let operations: json_patch::Patch = serde_json::from_slice(&form.body).unwrap();
    json_patch::patch(&mut result, &operations).unwrap();
    assert_eq!(
        result,
        edited(
            &live(7),
            json!({"/data/mine": "2", "/metadata/labels/a": "b"})
        )
    );
}

#[test]
fn only_a_real_write_to_an_object_that_was_read_has_a_state_before() {
    for (query, wanted) in [("", true), ("?dryRun=All", false)] {
        let url = format!("{CONFIG_MAP}{query}");
        let mut own_patch = start(
            &url,
            "others: keep",
            PatchKind::Merge,
            &json!({"data": null}),
        );
        assert!(own_patch.before_write().is_none());
        after_reading(&mut own_patch, &live(7), false);
        assert_eq!(own_patch.before_write().is_some(), wanted, "{query}");
    }
}

#[test]
fn only_a_whole_list_of_finalizers_without_a_guard_is_blind() {
    let set = json!({"op": "replace", "path": "/metadata/finalizers", "value": []});
    let guard = json!({"op": "test", "path": "/metadata/resourceVersion", "value": "7"});
    for (kind, patch, is_kept) in [
        (
            PatchKind::Merge,
            json!({"metadata": {"finalizers": null}}),
            true,
        ),
        (
            PatchKind::Merge,
            json!({"metadata": {"finalizers": [], "resourceVersion": "7"}}),
            false,
        ),
        (PatchKind::Json, json!([set]), true),
        (PatchKind::Json, json!([guard, set]), false),
        (
            PatchKind::Json,
            json!([{"op": "remove", "path": "/metadata/finalizers/0"}]),
            false,
        ),
    ] {
        let mut own_patch = start(CONFIG_MAP, "others: keep", kind, &patch);
        after_reading(&mut own_patch, &with_finalizers(&live(7), &[THEIRS]), false);
        assert_eq!(
            own_patch.outcome == PatchOutcome::Composed,
            is_kept,
            "{patch}"
        );
    }
}
