//! Writes at the live version.

use super::*;
use crate::rules::decision::Cause;

#[test]
fn the_first_form_follows_the_verdict_and_the_settings() {
    let cases = [
        (addition(), "", "patch", "patch finalizers"),
        (sent(json!({})), "", "patch", "patch noop"),
        (edit(), "", "repair", "repair edit"),
        (edit(), "edits: forward", "original", "forward edit"),
        (addition(), "send: put", "stored", "repair configured"),
        (addition(), "mode: observe", "original", "patch finalizers"),
        (
            addition(),
            "{mode: observe, send: put}",
            "original",
            "repair configured",
        ),
    ];
    for (body, config, form, outcome) in cases {
        Conversation::of(body)
            .config(config)
            .plays(&format!("live > 7, schema, {form} > 200"), outcome);
    }
}

#[test]
fn a_failed_lookup_forwards_the_original() {
    let case = Conversation::of(addition());
    case.plays("live > timeout, original > 200", "forward lookup_timeout");
    case.plays(
        "live > forbidden, original > 200",
        "forward lookup_forbidden",
    );
    case.plays("live > absent, original > 404", "forward not_found");
    case.plays("live > 7, schema > timeout, original > 200", "forward edit");
}

#[test]
fn a_write_that_may_have_been_applied_is_never_followed_by_another() {
    for reply in ["200", "201", "500", "503", "504", "no reply", "panic"] {
        Conversation::of(addition()).plays(
            &format!("live > 7, schema, patch > {reply}"),
            "patch finalizers",
        );
        Conversation::of(addition())
            .with_copy(true)
            .plays(&format!("schema, patch > {reply}"), "patch finalizers");
        Conversation::of(edit()).plays(
            &format!("live > 7, schema, repair > {reply}"),
            "repair edit",
        );
        Conversation::of(addition()).plays(
            &format!("live > 7, schema, patch > 403, stored > {reply}"),
            "repair patch_forbidden",
        );
    }
}

#[test]
fn a_forbidden_patch_gives_way_to_the_stored_object() {
    for status in [403, 405, 415] {
        let bodies = Conversation::of(addition()).plays(
            &format!("live > 7, schema, patch > {status}, stored > 200"),
            "repair patch_forbidden",
        );
        assert_eq!(bodies[1]["spec"], object("7")["spec"]);
        assert_eq!(bodies[1]["metadata"]["finalizers"], json!([MINE]));
    }
    let mut remembered = Conversation::of(addition());
    remembered.known.may_not_patch = true;
    remembered.plays("live > 7, schema, stored > 200", "repair patch_forbidden");
}

#[test]
fn an_unknown_field_asks_for_a_newer_schema_once() {
    Conversation::of(sent(json!({"spec": {"novel": 1}}))).plays(
        "live > 7, schema, newer schema > 2, repair > 200",
        "repair edit",
    );
}

#[test]
fn a_copy_saves_the_lookup_only_under_its_own_schema() {
    let written = Conversation::of(addition()).with_copy(true);
    written.plays("schema, patch > 200", "patch finalizers");
    written.plays(
        "schema > 2, live > 7, schema > 2, patch > 200",
        "patch finalizers",
    );
    let read = Conversation::of(addition()).with_copy(false);
    read.plays("schema, current schema, patch > 200", "patch finalizers");
    for doubt in ["2", "timeout"] {
        read.plays(
            &format!("schema, current schema > {doubt}, live > 7, schema, patch > 200"),
            "patch finalizers",
        );
    }
}

#[test]
fn a_newer_schema_decides_again_and_a_missing_one_changes_nothing() {
    let case = Conversation::of(sent(json!({"spec": {"novel": 1, "wipe": null}})));
    for (newer, wanted) in [("2", Cause::Removed), ("timeout", Cause::Default)] {
        let (update, _) = case.after(&format!(
            "live > 7, schema, newer schema > {newer}, repair > 200"
        ));
        assert!(
            update
                .summary()
                .inspected
                .unwrap()
                .verdict
                .has_cause(wanted),
            "{newer}"
        );
    }
}

#[test]
fn a_copy_needs_the_current_schema_for_a_field_that_comes_or_goes() {
    for (note, config, steps, outcome) in [
        (
            "new",
            "",
            "schema, current schema, repair > 200",
            "repair edit",
        ),
        (
            "",
            "edits: forward",
            "schema, current schema, original > 200",
            "forward empties",
        ),
        // Under any CRD, this stores the note as the caller's own write would.
        ("", "", "schema, repair > 200", "repair empties"),
    ] {
        Conversation::of(sent(json!({"spec": {"note": note}})))
            .config(config)
            .with_copy(true)
            .plays(steps, outcome);
    }
}

#[test]
fn an_outdated_copy_changes_no_answer() {
    Conversation::of(addition()).with_copy(true).plays(
        "schema, patch > 404, live > absent, original > 404",
        "forward not_found",
    );
    Conversation::of(edit()).with_copy(true).plays(
        "schema, repair > 409, live > 8, schema, version, schema, original > 409",
        "forward stale",
    );
    Conversation::of(edit())
        .config("edits: forward")
        .with_copy(true)
        .plays(
            "schema, original > 409, live > 8, schema, version, schema",
            "forward stale",
        );
}

#[test]
fn the_servers_cache_counts_only_at_the_version_that_was_sent() {
    let case = Conversation::of(addition()).listening();
    case.plays("cached > 7, schema, patch > 200", "patch finalizers");
    for useless in ["8", "absent", "failed"] {
        case.plays(
            &format!("cached > {useless}, live > 7, schema, patch > 200"),
            "patch finalizers",
        );
    }
    case.plays(
        "cached > forbidden, original > 200",
        "forward lookup_forbidden",
    );
    case.plays("cached > timeout, original > 200", "forward lookup_timeout");
    case.with_copy(true)
        .plays("schema, patch > 200", "patch finalizers");
}

#[test]
fn a_servers_cache_that_lags_changes_no_answer() {
    let case = Conversation::of(addition()).listening();
    case.plays(
        "cached > 7, schema, patch > 404, live > absent, original > 404",
        "forward not_found",
    );
    case.plays(
        "cached > 7, schema, patch > 409, live > 8, schema, version, schema, history, patch > 200",
        "patch rebased",
    );
    // It starts over only once.
    case.plays(
        "cached > 7, schema, patch > 409, live > 7, schema, patch > 409, wait, history > 8, patch > 200",
        "patch rebased",
    );
}

#[test]
fn the_callers_timeout_bounds_lookups_and_attempts() {
    let mut case = Conversation::of(addition());
    case.query = "timeout=3s";
    let first = case.start().handle(Event::Begin, Duration::from_millis(5));
    assert_eq!(
        first,
        Next::ReadLive {
            deadline: Duration::from_millis(1005)
        }
    );
    case.plays("live > 7, schema, patch > 409", "patch finalizers");

    // The 409 comes after 3 s. Another round needs 2 s for lookups, and as much for the write.
    case.query = "timeout=7s";
    case.plays("live > 7, schema, patch > 409", "patch finalizers");
    case.query = "timeout=8s";
    case.plays(
        "live > 7, schema, patch > 409, wait, history > 8, patch > 200",
        "patch rebased",
    );
}

#[test]
fn a_caller_that_leaves_is_counted_with_what_was_done() {
    let mut update = Conversation::of(addition()).with_copy(true).start();
    update.handle(Event::Begin, Duration::ZERO);
    assert_eq!(
        update.summary().reason,
        crate::rules::decision::Reason::Incomplete
    );
    update.handle(Event::Schema(Some(schemas(1))), Duration::ZERO);
    assert_eq!(
        update.summary().reason,
        crate::rules::decision::Reason::Finalizers
    );
    assert_eq!(update.summary().status, None);
}

#[test]
fn a_refused_form_gives_way_to_the_original() {
    for status in [400, 403, 422] {
        let bodies = Conversation::of(edit()).plays(
            &format!("live > 7, schema, repair > {status}, original > 200"),
            "forward refused",
        );
        assert_eq!(bodies[1]["spec"]["wait"], "1m30s");
    }
    let case = Conversation::of(addition());
    case.plays(
        "live > 7, schema, patch > 422, original > 422",
        "forward refused",
    );
    case.plays(
        "live > 7, schema, patch > 403, stored > 403, original > 200",
        "forward refused",
    );
    for status in [401, 404, 429] {
        case.plays(
            &format!("live > 7, schema, patch > {status}"),
            "patch finalizers",
        );
    }
    Conversation::of(edit())
        .config("resources: [{resource: '*', ignore: [/spec/image]}]")
        .plays("live > 7, schema, patch > 422", "patch noop");
}

#[test]
fn a_verdict_that_rests_on_a_default_checks_it_first() {
    let case = Conversation::of(sent(json!({"spec": {"wipe": null}})));
    case.plays(
        "live > 7, schema, current schema, patch > 200",
        "patch noop",
    );
    for doubt in ["2", "timeout"] {
        let bodies = case.plays(
            &format!("live > 7, schema, current schema > {doubt}, repair > 200"),
            "repair edit",
        );
        assert_eq!(bodies[0]["spec"].get("wipe"), None);
    }
}

#[test]
fn a_panic_before_the_send_forwards_the_original() {
    for start in ["live > panic", "live > 7, schema > panic"] {
        Conversation::of(addition()).plays(
            &format!("{start}, original > 200"),
            "forward internal_error",
        );
    }
}

/// A ConfigMap's PUT without a version, which putpatch locks to keep another's key.
#[test]
fn a_write_that_putpatch_has_locked_is_read_again_after_each_conflict_and_at_last_sent_as_it_came()
{
    let managers = json!([{"manager": "mesh", "fieldsV1": {"f:data": {"f:theirs": {}}}}]);
    let body = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"mine": "1"}});
    let live = crate::objects::edited(
        &body,
        json!({"/metadata/resourceVersion": "7", "/metadata/managedFields": managers, "/data": {"theirs": "1"}}),
    );
    let mut case = Conversation::of(body.to_string().into()).config("others: keep");
    case.path = "/api/v1/namespaces/n/configmaps/a".to_owned();

    let mut update = case.start();
    let mut next = update.handle(Event::Begin, Duration::ZERO);
    let mut steps = Vec::new();
    while name(&next) != "finish" {
        let answer = match &next {
            Next::ReadLive { .. } => Event::Live(Ok(live.to_string().into())),
            Next::GetSchema { .. } => Event::Schema(None),
            other => event(other, "409"),
        };
        steps.push(name(&next));
        next = update.handle(answer, Duration::ZERO);
    }
    steps.retain(|step| !step.contains("schema"));
    assert_eq!(
        steps.join(" "),
        "live repair wait ".repeat(8) + "live repair original"
    );
}

#[test]
fn a_steps_workload_is_the_largest_text_that_it_reads() {
    let mut live = object("7");
    live["spec"]["image"] = json!("x".repeat(10_000));
    let live = Bytes::from(live.to_string());
    let mut update = Conversation::of(addition()).start();
    assert_eq!(update.workload(&Event::Begin), addition().len());
    let history = Event::History(Ok(vec![live.clone(); 2]));
    assert_eq!(update.workload(&history), 2 * live.len());

    update.handle(Event::Begin, Duration::ZERO);
    for event in [
        Event::Live(Ok(live.clone())),
        Event::Schema(Some(schemas(1))),
    ] {
        assert_eq!(update.workload(&event), live.len());
        update.handle(event, Duration::ZERO);
    }
    assert_eq!(update.workload(&Event::Replied(409)), live.len());
    assert_eq!(update.workload(&Event::Replied(200)), 0);
}
