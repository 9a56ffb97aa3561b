//! Which runs of versions are loops.

use super::*;
use crate::kube::wire::json::Document;
use crate::objects::{Value, edited, json};

const ENOUGH: usize = 5;

/// The last verdict on 12 versions. `version` gives each one's writer, and its changes to an empty object.
fn watched(source: Provenance<'_>, version: impl Fn(usize) -> (&'static str, Value)) -> String {
    let mut observer = Observer::new(1 << 20, ENOUGH);
    let mut sighted = Sighted::Changed;
    for turn in 0..12 {
        let (writer, changes) = version(turn);
        let mut object = edited(&json!({"metadata": {}}), changes);
        let owned = json!({"f:metadata": {"f:annotations": {}}, "f:status": {}, "f:data": {}});
        object["metadata"]["managedFields"] = json!([{"manager": writer, "fieldsV1": owned}]);
        let text = object.to_string();
        let target = Target::default();
        observer.arrive(&target, &turn.to_string(), Duration::from_secs(turn as u64));
        sighted = observer.see(
            &target,
            Document::parse(text.as_bytes()).unwrap().root(),
            source,
        );
    }
    let Sighted::Looping(found) = sighted else {
        return String::new();
    };
    let words = found.pointers().into_iter().chain(found.managers.clone());
    format!("{} {}", found.pattern, Vec::from_iter(words).join(" "))
}

fn time(turn: usize) -> String {
    format!("2026-01-01T00:00:{turn:02}Z")
}

#[test]
fn each_pattern_is_named_and_progress_is_not() {
    type Changes = fn(usize) -> Value;
    let cases: [(Changes, &str); 10] = [
        (
            |n| json!({"/status/conditions": [{"at": time(n)}]}),
            "timestamp /status/conditions/*/at me",
        ),
        (
            |n| json!({"/metadata/annotations/a~1b": n.to_string()}),
            "stamp /metadata/annotations/a~1b me",
        ),
        (
            |n| json!({"/data/password": format!("cGFzc3dvcmQ{n:04}")}),
            "stamp /data/password me",
        ),
        (|n| json!({"/status/passes": n}), "stamp /status/passes me"),
        (
            |n| json!({"/status/ready": n % 2 == 0, "/status/at": time(n)}),
            "flip /status/ready me",
        ),
        (
            |n| json!({"/status/order": [n % 2, 1 - n % 2]}),
            "flip /status/order me",
        ),
        (
            |n| json!({"/status/log": vec!["x"; n]}),
            "growth /status/log me",
        ),
        (
            |n| json!({"/status/ready": n, "/status/missing": 99 - n}),
            "",
        ),
        (
            |n| json!({"/status/message": format!("{n} of 99"), "/status/at": time(n)}),
            "",
        ),
        (
            |n| json!({"/data/image": format!("example.com/app:{n}")}),
            "",
        ),
    ];
    for (changes, wanted) in cases {
        for source in [Provenance::Watch, Provenance::Reply("me")] {
            assert_eq!(watched(source, |n| ("me", changes(n))), wanted);
        }
    }
}

#[test]
fn two_managers_that_undo_each_other_fight() {
    let version = |n: usize| (["left", "right"][n % 2], json!({"/data/k": n % 2}));
    assert_eq!(
        watched(Provenance::Watch, version),
        "fight /data/k left right"
    );
}

#[test]
fn a_write_for_each_outside_event_is_no_loop() {
    let version = |n: usize| (["other", "me"][n % 2], json!({"/status/at": time(n)}));
    assert_eq!(watched(Provenance::Reply("me"), version), "");
}

#[test]
fn only_objects_that_are_deleted_young_are_recreated() {
    for (lifetime, is_loop) in [(1, true), (60, false)] {
        let mut recreations = Recreations::default();
        let mut cycles = None;
        for turn in 0..5 {
            let pod = Target {
                name: format!("pod-{turn}"),
                ..Target::default()
            };
            cycles = recreations.created(&pod, "pod-", Duration::from_secs(turn * lifetime));
            recreations.deleted(&pod, Duration::from_secs((turn + 1) * lifetime));
        }
        assert_eq!(cycles.is_some(), is_loop);
    }
}

#[test]
fn a_heartbeat_on_a_slow_timer_is_no_loop() {
    for (seconds, is_loop) in [(2, true), (10, false)] {
        let (mut observer, target) = (Observer::new(1 << 20, ENOUGH), Target::default());
        let mut last = Sighted::Changed;
        for turn in 0..12 {
            let text = json!({"status": {"at": time(turn)}}).to_string();
            observer.arrive(&target, &text, Duration::from_secs(seconds * turn as u64));
            last = observer.see(
                &target,
                Document::parse(text.as_bytes()).unwrap().root(),
                Provenance::Watch,
            );
        }
        assert_eq!(matches!(last, Sighted::Looping(_)), is_loop, "{seconds}");
    }
}
