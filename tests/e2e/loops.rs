//! Loops, fights and erasures by any verb: each is named, and its suggested cure ends it.

use super::others::{MERGE, admins_proxy, meshed, patch};
use crate::support::*;

/// Runs a workload for 14 passes, and then again with the suggested file. It gives the version after each pass.
fn is_named_and_cured(
    words: &str,
    prepare: impl Fn(&Space<'_>) -> String,
    pass: impl Fn(&Client, &str, u32) -> Value,
) {
    let mut config = String::new();
    for is_cured in [false, true] {
        let (proxy, client) = admins_proxy(&config);
        let space = cluster().space();
        let path = prepare(&space);
        let versions: Vec<_> = (0..14)
            .map(|n| pass(&client, &path, n)["metadata"]["resourceVersion"].clone())
            .collect();
        let report = proxy.brief_report();
        assert_eq!(
            report.starts_with("Protected"),
            is_cured,
            "{config}{report}"
        );
        assert!(is_cured || report.contains(words), "{report}");
        assert_eq!(versions[3] == versions[13], is_cured, "{config}");
        config = proxy.report("config");
    }
}

fn widget(space: &Space<'_>) -> String {
    space.widget(json!({"image": "a"}), &[]).0
}

fn condition(turn: u32) -> Value {
    json!([{"type": "Ready", "lastProbeTime": format!("2026-01-01T00:00:{turn:02}Z")}])
}

#[test]
fn a_timestamp_in_a_status() {
    is_named_and_cured(
        "a new time at /status/conditions/*/lastProbeTime",
        widget,
        |client, path, turn| {
            let sent = edited(
                &client.get(path).json(),
                json!({"/status/conditions": condition(turn)}),
            );
            client
                .put(&format!("{path}/status"), &sent)
                .expect_success()
        },
    );
}

#[test]
fn a_stamp_by_a_patch_in_a_large_object_that_comes_compressed() {
    let large = |space: &Space<'_>| {
        space
            .create(
                "v1",
                "ConfigMap",
                json!({"data": {"k": "x".repeat(200_000)}}),
            )
            .0
    };
    is_named_and_cured(
        "a new value at /metadata/annotations/a.test~1pass",
        large,
        |client, path, turn| {
            let stamp = json!({"metadata": {"annotations": {"a.test/pass": turn.to_string()}}});
            assert_eq!(
                patch(&client.with("accept-encoding", "gzip"), MERGE, path, &stamp).code,
                200
            );
            cluster().admin.get(path).json()
        },
    );
}

#[test]
fn a_fight_and_an_erasure_by_patches() {
    for (words, theirs, mine) in [
        (
            "overwrote /spec/replicas of mesh",
            json!({"spec": {"replicas": 3}}),
            json!({"spec": {"replicas": 1}}),
        ),
        (
            "erased /metadata/labels/* of mesh",
            json!({"metadata": {"labels": {"a": "b"}}}),
            json!({"metadata": {"labels": null}}),
        ),
    ] {
        is_named_and_cured(
            words,
            |space| meshed(space).0,
            |client, path, _| {
                cluster()
                    .admin
                    .merge(&format!("{path}?fieldManager=mesh"), theirs.clone());
                patch(client, MERGE, path, &mine).expect_success()
            },
        );
    }
}

#[test]
fn a_finalizer_that_holds_a_deletion_is_named_and_released() {
    let mut config = "others: keep".to_owned();
    for code in [200, 404] {
        let (proxy, client) = admins_proxy(&config);
        let (path, made) = cluster().space().create(
            "v1",
            "ConfigMap",
            json!({"metadata": {"finalizers": [MINE]}}),
        );
        cluster().admin.call("DELETE", &path, "").expect_success();
        client
            .put(
                &path,
                &json!({"metadata": {"name": made["metadata"]["name"]}}),
            )
            .expect_success();
        assert_eq!(cluster().admin.get(&path).code, code);
        assert_eq!(
            proxy.brief_report().contains("that are being deleted"),
            code == 200
        );
        config = proxy.report("config");
    }
}

#[test]
fn conflicts_behind_the_callers_own_status_get_own_status() {
    let mut config = String::new();
    for code in [409, 200] {
        let (proxy, client) = admins_proxy(&config);
        for _ in 0..3 {
            let (path, read) = cluster().space().widget(json!({}), &[]);
            let put = |phase| {
                client
                    .put(
                        &format!("{path}/status"),
                        &edited(&read, json!({"/status/phase": phase})),
                    )
                    .code
            };
            assert_eq!([put("One"), put("Two")], [200, code]);
        }
        config = proxy.report("config");
        assert!(
            config.contains("    ownStatus: overwrite") && !config.contains("rebase: merge"),
            "{config}"
        );
    }
}

#[test]
fn a_flip_growth_and_recreation_are_named_and_an_answer_to_each_event_is_not() {
    let (proxy, client) = admins_proxy("");
    let space = cluster().space();
    let (path, _) = space.widget(json!({"cpuLimit": "4000m"}), &[]);
    for turn in 0..14 {
        let read = cluster().admin.merge(
            &path,
            json!({"metadata": {"labels": {"event": turn.to_string()}}}),
        );
        client
            .put(&path, &edited(&read, json!({"/spec/cpuLimit": "4"})))
            .expect_success();
        client.merge(
            &format!("{path}/status"),
            json!({"status": {"conditions": condition(turn)}}),
        );
    }
    assert!(
        proxy.brief_report().starts_with("Protected"),
        "{}",
        proxy.brief_report()
    );
    assert_eq!(proxy.metric("write_patterns_total", "pattern=noop"), 14);

    let [flipping, growing] = [(); 2].map(|()| space.widget(json!({}), &[]).0);
    let maps = space.collection("v1", "configmaps");
    for turn in 0..14 {
        client.merge(&flipping, json!({"spec": {"paused": turn % 2 == 0}}));
        client.merge(&growing, json!({"spec": {"args": vec!["a"; turn]}}));
        client
            .post(&maps, &json!({"metadata": {"name": "child"}}))
            .expect_success();
        client
            .call("DELETE", &format!("{maps}/child"), "")
            .expect_success();
    }
    let report = proxy.brief_report();
    for words in [
        "/spec/paused of widgets.legacy.test back and forth",
        "adds to /spec/args",
        "deletes the same configmaps",
    ] {
        assert!(report.contains(words), "{report}");
    }
}

#[test]
fn scan_finds_a_loop_with_no_sidecar_and_shows_no_secret() {
    let space = cluster().space();
    widget(&space);
    let (secret, _) = space.create("v1", "Secret", json!({"stringData": {"user": "a"}}));
    let _controller = space.operator("stamper", &cluster().kubeconfig("operator"), &[]);
    let password = |n| json!({"stringData": {"key": format!("password-{n:09}")}});
    let churner = churn(
        &cluster().admin,
        format!("{secret}?fieldManager=rotor"),
        password,
        Pace::Yielding,
    );

    let mut scan = putpatch();
    scan.args([
        "scan",
        "widgets,secrets",
        "--watch=5s",
        "--exit-code",
        "-o",
        "json",
        "-n",
        &space.name,
    ]);
    let ran = run(
        scan.args(["--kubeconfig", &cluster().kubeconfig("admin")]),
        "",
    );
    churner.abort();
    assert_eq!(ran.code, Some(3), "{}", ran.err);
    let rows = yaml(&ran.out)[0]["changing"].as_array().unwrap().clone();
    let mut found = Vec::from_iter(
        rows.iter()
            .map(|row| json!([row["pattern"], row["managers"], row["paths"]])),
    );
    found.sort_by_key(Value::to_string);
    assert_eq!(
        found,
        [
            json!(["stamp", ["rotor"], ["/data/key"]]),
            json!([
                "timestamp",
                ["stamper"],
                ["/status/conditions/*/lastProbeTime"]
            ])
        ]
    );
    assert!(!ran.out.contains("cGFzc3dvcm"), "{}", ran.out);
}
