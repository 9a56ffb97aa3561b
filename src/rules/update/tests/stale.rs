//! Writes at an old version.

use super::*;

#[test]
fn a_stale_finalizer_change_is_rebased() {
    let case = Conversation::of(addition());
    let wanted = json!({"metadata": {"resourceVersion": "8", "finalizers": [THEIRS, MINE]}});
    let bodies = case.plays(
        "live > 8, schema, version, schema, history, patch > 200",
        "patch rebased",
    );
    assert_eq!(bodies[0], wanted);
    let bodies = case.plays(
        "live > 7, schema, patch > 409, wait, history > 8, patch > 200",
        "patch rebased",
    );
    assert_eq!(bodies[1], wanted);
}

#[test]
fn a_failed_guard_leaves_the_servers_conflict() {
    let case = Conversation::of(addition());
    case.plays(
        "live > 9, schema, version, schema, original > 409",
        "forward stale",
    );
    case.plays(
        "live > 8, schema, version > forbidden, original > 409",
        "forward stale",
    );
    case.plays(
        "live > 7, schema, patch > 409, wait, history > 9",
        "patch finalizers",
    );
    case.plays(
        "live > 7, schema, patch > 409, wait, history > timeout",
        "patch finalizers",
    );
    let never = case.config("rebase: never");
    never.plays("live > 8, schema, original > 409", "forward stale");
    never.plays("live > 7, schema, patch > 409", "patch finalizers");
    Conversation::of(edit()).plays("live > 7, schema, repair > 409", "repair edit");
}

#[test]
fn no_write_takes_more_than_ten_attempts() {
    let again = |form: &str, times| format!(", wait, history > 7, {form} > 409").repeat(times);
    let case = Conversation::of(addition());
    let cold = format!("live > 7, schema, patch > 409{}", again("patch", 9));
    assert_eq!(case.plays(&cold, "patch rebased").len(), 10);
    let forbidden = format!(
        "live > 7, schema, patch > 403, stored > 409{}",
        again("stored", 8)
    );
    assert_eq!(case.plays(&forbidden, "repair rebased").len(), 10);
    let warm = format!(
        "schema, patch > 409, live > 7, schema, patch > 409{}",
        again("patch", 8)
    );
    assert_eq!(case.with_copy(true).plays(&warm, "patch rebased").len(), 10);
}

#[test]
fn a_change_that_was_made_and_undone_is_not_made_again() {
    let case = Conversation::of(addition());
    for history in ["10", "11", "10 11", "timeout", "forbidden"] {
        case.plays(
            &format!("live > 8, schema, version, schema, history > {history}, original > 409"),
            "forward stale",
        );
        let since = if history.starts_with('1') {
            format!("{history} 8")
        } else {
            history.to_owned()
        };
        case.plays(
            &format!("live > 7, schema, patch > 409, wait, history > {since}"),
            "patch finalizers",
        );
    }
}

#[test]
fn a_change_that_is_already_in_effect_passes_only_above_the_default_level() {
    Conversation::of(addition()).plays(
        &format!("live > 11, {LOOKUPS}, original > 409"),
        "forward stale",
    );
    Conversation::of(addition()).plays(
        "live > 7, schema, patch > 409, wait, history > 10",
        "patch finalizers",
    );
    Conversation::of(addition()).config("rebase: always").plays(
        &format!("live > 11, {LOOKUPS}, patch > 200"),
        "patch rebased",
    );
}

const LOOKUPS: &str = "schema, version, schema";

#[test]
fn an_addition_passes_over_status_only_above_the_default_level() {
    for config in ["", "rebase: finalizers"] {
        Conversation::of(addition()).config(config).plays(
            &format!("live > 12, {LOOKUPS}, original > 409"),
            "forward stale",
        );
    }
    Conversation::of(addition()).config("rebase: always").plays(
        &format!("live > 12, {LOOKUPS}, history, patch > 200"),
        "patch rebased",
    );
}

#[test]
fn a_merge_needs_every_version_to_leave_its_paths_alone() {
    let case = Conversation::of(edit()).config("rebase: merge");
    let bodies = case.plays(
        &format!("live > 8, {LOOKUPS}, history, repair > 200"),
        "repair rebased",
    );
    assert_eq!(bodies[0]["metadata"], object("8")["metadata"]);
    assert_eq!(
        bodies[0]["spec"],
        json!({"wait": "90s", "image": "b", "wipe": true})
    );
    case.plays(
        "live > 7, schema, repair > 409, wait, history > 8, repair > 200",
        "repair rebased",
    );

    case.plays(
        &format!("live > 9, {LOOKUPS}, original > 409"),
        "forward stale",
    );
    case.plays(
        &format!("live > 8, {LOOKUPS}, history > 9, original > 409"),
        "forward stale",
    );
    case.plays(
        &format!("live > 8, {LOOKUPS}, history, repair > 422, original > 409"),
        "forward refused",
    );
    Conversation::of(sent(json!({})))
        .config("rebase: merge")
        .plays(
            &format!("live > 9, {LOOKUPS}, patch > 200"),
            "patch rebased",
        );
}

#[test]
fn a_status_write_is_looked_up_only_after_a_conflict() {
    let mut case =
        Conversation::of(sent(json!({"status": {"phase": "mine"}}))).config("rebase: merge");
    case.path += "/status";
    for reply in ["200", "422", "500", "no reply"] {
        case.plays(&format!("original > {reply}"), "forward subresource");
    }
    let start = format!("original > 409, live > 9, {LOOKUPS}, newer schema, history, repair");
    let bodies = case.plays(&format!("{start} > 200"), "repair rebased");
    assert_eq!(bodies[1]["spec"], object("9")["spec"]);
    assert_eq!(bodies[1]["status"]["phase"], "mine");
    case.plays(
        &format!("{start} > 409, wait, history > 8, repair > 200"),
        "repair rebased",
    );
    case.plays(
        &format!("original > 409, live > 12, {LOOKUPS}, newer schema"),
        "forward stale",
    );
    case.plays(
        "original > 409, live > 7, schema, newer schema",
        "forward subresource",
    );
    case.plays(
        "original > 409, live > forbidden",
        "forward lookup_forbidden",
    );
}

#[test]
fn a_status_write_that_overwrites_its_own_changes_stops_at_anothers() {
    let mut case = Conversation::of(sent(json!({"status": {"phase": "mine"}})))
        .config("resources: [{resource: '*', rebase: merge, ownStatus: overwrite}]");
    case.path += "/status";
    let until_history =
        |live: &str| format!("original > 409, live > {live}, {LOOKUPS}, newer schema, history");
    case.plays(&(until_history("9") + ", repair > 200"), "repair rebased");
    case.plays(&until_history("12"), "forward stale");
}

#[test]
fn the_version_behind_a_conflict_is_awaited_for_a_second() {
    let mut update = Conversation::of(addition()).start();
    let mut next = update.handle(Event::Begin, Duration::ZERO);
    for answer in ["7", "", "409", ""] {
        next = update.handle(event(&next, answer), Duration::from_secs(5));
    }
    let Next::ReadHistory { deadline, .. } = next else {
        panic!("{next:?}")
    };
    assert_eq!(deadline, Duration::from_secs(6));
}

/// A built-in kind's status write can change finalizers, but a patch would not be for its status.
#[test]
fn a_stale_status_write_never_becomes_a_patch() {
    let at =
        |version: &str| json!({"metadata": {"name": "a", "uid": "u", "resourceVersion": version}});
    let body = crate::objects::with_finalizers(&at("7"), &[MINE]);
    let mut case = Conversation::of(body.to_string().into()).config("rebase: merge");
    case.path = "/api/v1/nodes/a/status".to_owned();

    let mut update = case.start();
    let steps = [
        Event::Begin,
        Event::Replied(409),
        Event::Live(Ok(at("8").to_string().into())),
        Event::Schema(None),
        Event::Version(Ok(json!({"items": [at("7")]}).to_string().into())),
        Event::Schema(None),
        Event::History(Ok(vec![at("8").to_string().into()])),
    ]
    .map(|event| name(&update.handle(event, Duration::ZERO)));
    assert_eq!(
        steps.join(" "),
        "original live schema version schema history repair"
    );
}
