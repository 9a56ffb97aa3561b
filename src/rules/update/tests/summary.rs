//! What an update tells of itself once it has finished.

use std::sync::OnceLock;

use super::*;
use crate::rules::config::Rebase;

const FRESH: &str = "live > 7, schema";
const STALE: &str = "schema, version, schema";

#[test]
fn only_an_accepted_write_shows_whether_the_caller_may_patch() {
    for (sends, wanted) in [
        ("patch > 200", Some(true)),
        ("patch > 403, stored > 200", Some(false)),
        ("patch > 403, stored > 403, original > 403", None),
        ("patch > 500", None),
    ] {
        let (update, _) = Conversation::of(addition()).after(&format!("{FRESH}, {sends}"));
        let summary = update.summary();
        assert_eq!(summary.is_accepted(), wanted.is_some(), "{sends}");
        assert_eq!(summary.inspected.unwrap().may_patch, wanted, "{sends}");
    }
    let (update, _) = Conversation::of(addition())
        .config("send: put")
        .after(&format!("{FRESH}, stored > 200"));
    assert_eq!(update.summary().inspected.unwrap().may_patch, None);
}

#[test]
fn a_rule_is_bypassed_only_by_a_write_that_was_not_compared() {
    let rule = "resources: [{resource: '*', ignore: [/spec/image]}]";
    let with_finalizers = "resources: [{resource: '*', ignoreWithFinalizers: [/spec/image]}]";
    for (config, conversation, wanted) in [
        (rule, "live > forbidden, original > 200", true),
        (rule, "live > 7, schema, patch > 200", false),
        (with_finalizers, "live > 7, schema, patch > 200", false),
        ("", "live > forbidden, original > 200", false),
    ] {
        let (update, _) = Conversation::of(addition())
            .config(config)
            .after(conversation);
        assert_eq!(
            update.summary().bypasses_ignore,
            wanted,
            "{config} {conversation}"
        );
    }
    let only_an_edit = sent(json!({"spec": {"wait": "1s"}}));
    let (update, _) = Conversation::of(only_an_edit)
        .config(rule)
        .after("live > 7, schema, original > 200");
    assert!(!update.summary().bypasses_ignore);
}

#[test]
fn the_reply_is_looked_at_only_for_what_the_write_has_done() {
    let kept = vec![("/spec/wait".to_owned(), Bytes::from("\"90s\""))];
    let cases = [
        (edit(), format!("{FRESH}, repair > 200"), kept.clone(), true),
        (edit(), format!("{FRESH}, repair > 500"), vec![], false),
        (
            edit(),
            format!("{FRESH}, repair > 422, original > 200"),
            vec![],
            true,
        ),
        (addition(), format!("{FRESH}, patch > 200"), kept, false),
        (
            addition(),
            format!("live > 8, {STALE}, history, patch > 200"),
            vec![],
            false,
        ),
    ];
    for (body, conversation, spellings, may_take) in cases {
        let (update, _) = Conversation::of(body).after(&conversation);
        assert_eq!(update.kept_spellings(), spellings, "{conversation}");
        assert_eq!(update.before_write().is_some(), may_take, "{conversation}");
    }
}

#[test]
fn a_write_without_its_schema_says_so() {
    for (conversation, wanted) in [
        ("live > 7, schema, patch > 200", false),
        ("live > 7, schema > timeout, original > 200", true),
        ("live > timeout, original > 200", false),
    ] {
        let (update, _) = Conversation::of(addition()).after(conversation);
        assert_eq!(
            update.summary().inspected.unwrap().lacked_schema,
            wanted,
            "{conversation}"
        );
    }
}

#[test]
fn a_stranded_write_names_the_level_that_would_have_carried_it() {
    for (body, config, live, wanted) in [
        (addition(), "", "12", Some(Rebase::Always)),
        (addition(), "", "9", Some(Rebase::Always)),
        (edit(), "", "8", Some(Rebase::Merge)),
        (edit(), "", "9", None),
    ] {
        let (update, _) = Conversation::of(body)
            .config(config)
            .after(&format!("live > {live}, {STALE}, original > 409"));
        assert_eq!(
            update
                .summary()
                .inspected
                .unwrap()
                .refused_rebase
                .unwrap()
                .passes_with,
            wanted
        );
    }
}

#[test]
fn only_a_real_change_of_finalizers_whose_noise_is_withheld_wakes() {
    let quiet = sent(json!({"metadata": {"finalizers": [MINE]}, "spec": {"wait": "90s"}}));
    let dry = Conversation {
        query: "dryRun=All",
        ..Conversation::of(addition())
    };
    let cases = [
        (Conversation::of(addition()), "patch", true),
        (
            Conversation::of(addition()).config("send: put"),
            "stored",
            true,
        ),
        (
            Conversation::of(addition()).config("wake: never"),
            "patch",
            false,
        ),
        (
            Conversation::of(addition()).config("mode: observe"),
            "original",
            false,
        ),
        (dry, "patch", false),
        (Conversation::of(quiet), "patch", false),
        (Conversation::of(sent(json!({}))), "patch", false),
    ];
    for (at, (case, form, wanted)) in cases.into_iter().enumerate() {
        let (_, forms) = case.after(&format!("{FRESH}, {form} > 200"));
        assert_eq!(forms[0].wake.is_some(), wanted, "case {at}");
    }
}

/// What is remembered of an addition that was rebased over another's.
fn unseen(reply_version: OnceLock<String>) -> Arc<UnseenGuard> {
    let rebased = format!("live > 8, {STALE}, history, patch > 200");
    let (by_default, _) = Conversation::of(addition()).after(&rebased);
    assert!(matches!(by_default.guard_change(), GuardChange::Unchanged));
    let GuardChange::Set {
        changes,
        read_version,
    } = Conversation::of(addition())
        .config("rebase: always")
        .after(&rebased)
        .0
        .guard_change()
    else {
        panic!("nothing is remembered")
    };
    Arc::new(UnseenGuard {
        changes,
        read_version,
        reply_version,
    })
}

#[test]
fn after_a_reply_that_was_not_read_any_newer_version_may_be_from_it() {
    for (version, wanted) in [("11", "outdated"), ("7", "live")] {
        let mut case = Conversation::of(sent(json!({"metadata": {"resourceVersion": version}})));
        case.known.unseen = Some(unseen(OnceLock::new()));
        assert_eq!(
            name(&case.start().handle(Event::Begin, Duration::ZERO)),
            wanted
        );
    }
}

#[test]
fn the_write_after_a_rebase_gets_the_conflict_that_was_owed_once() {
    let unseen = unseen(OnceLock::from("11".to_owned()));
    let next = |version: &str, finalizers: Value| {
        let mut case = Conversation::of(sent(
            json!({"metadata": {"resourceVersion": version, "finalizers": finalizers}}),
        ));
        case.known.unseen = Some(Arc::clone(&unseen));
        case
    };

    let (refused, forms) = next("11", json!([MINE])).after("outdated > 409");
    assert!(String::from_utf8_lossy(&forms[0].body).contains(r#""resourceVersion":"7""#));
    assert!(matches!(refused.guard_change(), GuardChange::Lift));
    let (failed, _) = next("11", json!([MINE])).after("outdated > 500");
    assert!(matches!(failed.guard_change(), GuardChange::Unchanged));

    for aware in [
        next("11", json!([THEIRS, MINE])).after("live > 11, schema, patch > 200"),
        next("10", json!([MINE])).after("live > 10, schema, patch > 200"),
    ] {
        assert!(matches!(aware.0.guard_change(), GuardChange::Lift));
    }
    let (plain, _) = Conversation::of(addition()).after(&format!("{FRESH}, patch > 200"));
    assert!(matches!(plain.guard_change(), GuardChange::Unchanged));
}

#[test]
fn a_lookups_status_has_its_own_reason() {
    for (status, wanted) in [
        (403, Miss::Forbidden),
        (404, Miss::NotFound),
        (410, Miss::Gone),
        (500, Miss::Failed),
    ] {
        assert_eq!(Miss::of_status(status), wanted);
    }
}
