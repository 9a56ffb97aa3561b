//! What the report leads with, what it advises, and when it blames putpatch.

use crate::support::*;

const WIDGETS: &str = "widgets.legacy.test";

#[track_caller]
fn assert_says(text: &str, words: &[&str]) {
    assert!(
        words.iter().all(|word| text.contains(word)),
        "wanted {words:?} in:\n{text}"
    );
}

/// The suggested rule, which has to come with its reasons.
fn suggested(proxy: &Proxy) -> Value {
    let config = proxy.report("config");
    assert_says(&config, &["Evidence:", "Risk:"]);
    assert!(putpatch::rules::config::Config::parse(&config).is_ok());
    let rules = yaml(&config)[0]["resources"].clone();
    edited(
        rules.as_array().unwrap().last().unwrap(),
        json!({"/resource": "DROP"}),
    )
}

#[test]
fn fields_taken_follow_the_verdict_and_hold_no_map_key() {
    for (mode, taken) in [("observe", 3), ("rewrite", 1)] {
        let proxy = cluster().proxy(&format!("mode: {mode}"));
        let spec = json!({"cpuLimit": "4000m", "steps": [{"cpu": 1}], "env": {"PRIVATE": "a"}});
        let (path, stored) = cluster().space().widget(spec, &[]);
        let sent = edited(
            &stored,
            json!({"/spec/cpuLimit": "4", "/spec/steps/0/cpu": "1", "/spec/env/PRIVATE": "b"}),
        );
        proxy
            .client
            .put(&format!("{path}?dryRun=All"), &sent)
            .expect_success();
        proxy.client.put(&path, &sent).expect_success();

        assert_eq!(
            proxy.metric(
                "fields_taken_total",
                &format!("resource=widgets mode={mode}")
            ),
            taken
        );
        let report = proxy.report("text");
        assert!(
            report.contains("\n\nFields taken") && !report.contains("PRIVATE"),
            "{report}"
        );
        assert_says(
            &report,
            &["took /spec/env/* from gitops: its next apply will conflict"],
        );
    }
}

#[test]
fn a_protobuf_write_shows_names_and_no_number() {
    let media = PROTOBUF;
    let proxy = cluster().proxy("");
    let (path, _) = cluster()
        .space()
        .create("v1", "ConfigMap", json!({"data": {"key": "before"}}));
    let mut sent = cluster().admin.bytes(&path, media);
    let at = sent.windows(6).position(|word| word == b"before").unwrap();
    sent[at] = b'B';
    assert_eq!(
        proxy
            .client
            .with("content-type", media)
            .with("accept", media)
            .call("PUT", &path, sent)
            .code,
        200
    );

    let report = proxy.report("text");
    assert!(
        report.contains("took /data/* from gitops") && !report.contains("/2"),
        "{report}"
    );
}

#[test]
fn conflicts_come_with_their_paths_and_the_level_that_ends_them() {
    let cases = [
        (
            "",
            json!({"/metadata/finalizers": [MINE]}),
            "/metadata/finalizers",
            "always",
        ),
        ("", json!({"/spec/replicas": 2}), "/spec/replicas", "merge"),
        ("/status", json!({"/status/phase": "x"}), "/status", "merge"),
    ];
    for (subresource, changes, named, level) in cases {
        let proxy = cluster().proxy("");
        let space = cluster().space();
        let write = |proxy: &Proxy| {
            let (path, read) = space.widget(json!({"image": "a"}), &[]);
            cluster()
                .admin
                .merge(&path, json!({"spec": {"image": "b"}}));
            proxy
                .client
                .put(
                    &format!("{path}{subresource}"),
                    &edited(&read, changes.clone()),
                )
                .code
        };
        assert_eq!([0; 3].map(|_| write(&proxy)), [409; 3]);
        assert_says(
            &proxy.report("text"),
            &[
                "Conflicts returned",
                "3 writes got 409",
                &format!("3  {named}\n"),
            ],
        );
        assert_eq!(suggested(&proxy), json!({"rebase": level}));
        assert_eq!(write(&cluster().proxy(&proxy.report("config"))), 200);
    }
}

#[test]
fn a_duration_that_the_next_write_would_respell_is_not_called_protected() {
    let proxy = cluster().proxy("mode: observe");
    let (path, stored) = cluster().space().widget(json!({"interval": "90s"}), &[]);
    let sent = edited(
        &with_finalizers(&stored, &[MINE]),
        json!({"/spec/interval": "1m30s"}),
    );
    proxy.client.put(&path, &sent).expect_success();

    let report = proxy.report_on(WIDGETS);
    assert_eq!(report["protected"], json!([]));
    assert_eq!(
        report["protectedWithFinalizers"][0]["path"],
        "/spec/interval"
    );
}

#[test]
fn an_empty_value_that_is_sent_gets_the_narrowest_rule_that_keeps_it() {
    for (finalizers, wanted) in [
        (
            &[MINE][..],
            json!({"ignoreWithFinalizers": ["/spec/paused"]}),
        ),
        (&[], json!({"empties": "drop"})),
    ] {
        let write = |proxy: &Proxy| {
            let (path, stored) = cluster().space().widget(json!({"paused": false}), &[]);
            let sent = edited(
                &with_finalizers(&stored, finalizers),
                json!({"/spec/paused": "DROP"}),
            );
            proxy.client.put(&path, &sent).expect_success()["spec"]["paused"].clone()
        };
        let proxy = cluster().proxy("");
        for _ in 0..3 {
            assert_eq!(write(&proxy), Value::Null);
        }
        assert_eq!(
            edited(&suggested(&proxy), json!({"/others": "DROP"})),
            wanted
        );
        assert_eq!(
            write(&cluster().proxy(
                &json!({"resources": [edited(&wanted, json!({"/resource": WIDGETS}))]}).to_string()
            )),
            false
        );
    }
}

#[test]
fn a_scoped_rule_holds_only_beside_a_change_of_finalizers() {
    let proxy = cluster().proxy("resources: [{resource: '*', ignoreWithFinalizers: [/spec]}]");
    let (path, stored) = cluster().space().widget(json!({"image": "a"}), &[]);
    let change = json!({"/spec/image": "b"});
    let held = proxy
        .client
        .put(
            &path,
            &edited(&with_finalizers(&stored, &[MINE]), change.clone()),
        )
        .expect_success();
    let changed = proxy
        .client
        .put(&path, &edited(&held, change))
        .expect_success();
    assert_eq!(
        json!([held["spec"]["image"], changed["spec"]["image"]]),
        json!(["a", "b"])
    );
    assert_eq!(cluster().writes(&path), ["patch 200", "update 200"]);
}

#[test]
fn a_rule_that_holds_the_controller_up_is_named() {
    let proxy = cluster().proxy("resources: [{resource: '*', ignore: [/spec/image]}]");
    let (path, stored) = cluster().space().widget(json!({"cpuLimit": "4000m"}), &[]);
    let sent = edited(
        &stored,
        json!({"/spec/image": "default", "/spec/cpuLimit": "4"}),
    );
    wait_until("the loop to be noticed", || {
        proxy.client.put(&path, &sent).expect_success();
        proxy.metric("repeated_writes_total", "") > 0
    });
    let report = proxy.report("text");
    assert!(
        report.contains("`ignore: /spec/image`") && !report.contains("spellings"),
        "{report}"
    );
    assert_says(
        &proxy.wait_for_log("may be stuck"),
        &["WARN", "ignore: /spec/image"],
    );
}

#[test]
fn a_loop_that_stamps_an_annotation_is_counted() {
    let proxy = cluster().proxy("");
    let (path, mut stored) = cluster().space().widget(json!({"cpuLimit": "4000m"}), &[]);
    wait_until("the loop to be noticed", || {
        let changes = json!({"/spec/cpuLimit": "4", "/metadata/annotations/tried": unique("")});
        stored = proxy
            .client
            .put(&path, &edited(&stored, changes))
            .expect_success();
        proxy.metric("repeated_writes_total", "") > 0
    });
}

#[test]
fn a_bypassed_proxy_an_idle_controller_and_a_standby_are_told_apart() {
    let space = cluster().space();
    let proxy = cluster().proxy("");
    assert_says(&proxy.report("text"), &["bypasses"]);
    assert_says(
        &proxy.report("config"),
        &["Warning: putpatch has seen no write"],
    );
    proxy.client.get(&space.widgets()).expect_success();
    assert_says(&proxy.report("text"), &["idle"]);

    let (lease, stored) = space.create("coordination.k8s.io/v1", "Lease", json!({}));
    proxy.client.get(&lease).expect_success();
    assert_says(&proxy.report("text"), &["standby"]);
    proxy.client.put(&lease, &stored).expect_success();
    assert_says(&proxy.report("text"), &["idle"]);
}

#[test]
fn children_are_folded_and_refusals_are_not() {
    let space = cluster().space();
    let proxy = cluster().proxy("");
    let (path, parent) = space.widget(json!({}), &[]);
    let owner = json!({"apiVersion": "legacy.test/v1", "kind": "Widget", "name": "w", "uid": parent["metadata"]["uid"], "controller": true});
    let (child, stored) = space.create(
        "v1",
        "ConfigMap",
        json!({"metadata": {"ownerReferences": [owner]}}),
    );
    proxy.client.put(&child, &stored).expect_success();
    assert_eq!(
        proxy
            .client
            .put(&path, &edited(&parent, json!({"/spec/replicas": -1})))
            .code,
        422
    );

    let report = proxy.report("text");
    assert_says(
        &report,
        &[
            "Writes refused",
            "1  /spec/replicas",
            "(see -o json): configmaps (1)",
        ],
    );
    assert!(!report.contains("\nconfigmaps\n"), "{report}");
}

#[test]
fn no_permission_is_asked_for_that_would_not_be_used() {
    let proxy = cluster().proxy("{mode: observe, send: put}");
    let (path, stored) = cluster().space().widget(json!({}), &[]);
    for user in ["update-only", "no-list"] {
        proxy.client.user(user).put(&path, &stored).expect_success();
        wait_until("the reviews", || {
            let reviews = cluster().audit("selfsubjectaccessreviews");
            reviews
                .iter()
                .filter(|event| event["user"]["username"] == user)
                .count()
                >= 3
        });
        assert_eq!(proxy.report_on(WIDGETS)["missingPermissions"], json!([]));
    }
}

#[test]
fn observe_mode_lists_what_the_controller_will_read_differently() {
    let space = cluster().space();
    let proxy = cluster().proxy("{mode: observe, empties: drop}");
    let (path, read) = space.widget(json!({"args": [], "cpuLimit": "4000m"}), &[]);
    let changes =
        json!({"/metadata/finalizers": [MINE], "/spec/args": "DROP", "/spec/cpuLimit": "4"});
    proxy
        .client
        .put(&path, &edited(&read, changes))
        .expect_success();

    let rows = &proxy.report_on("widgets.legacy.test")["readDifferently"];
    assert_eq!(*rows, json!([{"path": "/spec/args", "writes": 1}]));
    assert!(
        proxy
            .report("text")
            .contains("the controller will read differently")
    );
}

#[test]
fn a_write_that_gets_past_an_ignore_rule_is_counted_with_one_warning() {
    let space = cluster().space();
    let proxy = cluster().proxy("resources: [{resource: configmaps, ignore: [/data/a]}]");
    let (path, read) = space.create("v1", "ConfigMap", json!({"data": {"a": "before"}}));
    proxy
        .client
        .put(
            &path,
            &edited(&read, json!({"/data/a": "b", "/data/c": "d"})),
        )
        .expect_success();
    assert_eq!(proxy.metric("ignore_bypassed_total", ""), 0);

    let media = PROTOBUF;
    let mut sent = cluster().admin.bytes(&path, media);
    let at = sent.windows(6).position(|word| word == b"before").unwrap();
    sent[at] = b'B';
    proxy
        .client
        .with("content-type", media)
        .call("PUT", &path, sent)
        .expect_success();
    let unversioned = edited(&read, json!({"/metadata/resourceVersion": "DROP"}));
    proxy.client.put(&path, &unversioned).expect_success();

    assert_eq!(proxy.metric("ignore_bypassed_total", ""), 2);
    let warning = "an ignore rule could not be applied";
    assert_eq!(proxy.wait_for_log(warning).matches(warning).count(), 1);
    assert!(
        proxy
            .report("text")
            .contains("2 writes may have changed a path that a rule ignores")
    );
}

/// A body as a Go struct writes it, which starts with its kind.
fn as_go_struct(object: &Value) -> String {
    let rest = edited(object, json!({"/kind": "DROP"})).to_string();
    format!("{{\"kind\":{},{}\n", object["kind"], &rest[1..])
}

#[test]
fn the_report_opens_with_a_verdict_and_fits_a_screen() {
    let space = cluster().space();
    let proxy = cluster().proxy("");
    assert!(
        proxy
            .brief_report()
            .starts_with("Not protected. No request has reached")
    );

    let tiers: Vec<_> = (0..30)
        .map(|n| json!({"name": format!("t{n}"), "cpu": "4000m"}))
        .collect();
    let (path, stored) = space.widget(json!({"cpuLimit": "4000m", "tiers": tiers}), &[]);
    let sent = with_finalizers(&stored, &[MINE])
        .to_string()
        .replace("4000m", "4");
    proxy.client.call("PUT", &path, sent).expect_success();
    let report = proxy.brief_report();
    let lines: Vec<_> = report.lines().collect();
    assert!(
        lines[0].starts_with("Protected. In ") && lines[0].ends_with("has rewritten 1 of 1 PUT."),
        "{report}"
    );
    assert_eq!(lines[1], "Next: Nothing.");
    assert!(
        lines.len() < 12 && report.contains("Paths protected: /spec/cpuLimit, /spec/tiers/*/cpu"),
        "{report}"
    );
}

#[test]
fn a_go_controller_is_told_of_types_and_any_other_of_empties() {
    let space = cluster().space();
    for is_go in [true, false] {
        let proxy = cluster().proxy("");
        let (path, stored) = space.widget(json!({"image": "a"}), &[]);
        let sent = edited(&stored, json!({"/spec/tls": {}}));
        let body = if is_go {
            as_go_struct(&sent)
        } else {
            sent.to_string()
        };
        proxy.client.call("PUT", &path, body).expect_success();

        let config = proxy.report("config");
        assert_eq!(
            proxy
                .brief_report()
                .contains("\nNext: Inject without --no-read-types"),
            is_go
        );
        assert_eq!(
            config.contains("an empty value.\n    empties: drop\n"),
            !is_go,
            "{config}"
        );
        assert_eq!(
            config.contains("    # Evidence: empty values"),
            !is_go,
            "{config}"
        );
    }
}

#[test]
fn an_upstream_that_refuses_connections_is_not_taken_for_standby() {
    let proxy = Proxy::start(&["--upstream", &format!("https://127.0.0.1:{}", free_port())]);
    proxy
        .client
        .get("/apis/coordination.k8s.io/v1/namespaces/n/leases/leader");
    let report = proxy.brief_report();
    assert!(
        report.starts_with("Not protected. putpatch cannot reach the apiserver")
            && !report.contains("standby"),
        "{report}"
    );
}

#[test]
fn switching_types_off_by_way_of_empties_is_said_at_the_start() {
    let proxy = cluster().proxy_with(&[
        "--config-text",
        "empties: keep",
        "--types",
        &tool_path("operator"),
    ]);
    proxy.wait_for_log("leaves the controller's Go types unused");
}
