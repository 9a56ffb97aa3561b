//! Stale writes.

use crate::support::*;

const THIRD: &str = "third.test/wait";
const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";

fn finalizers(space: &Space<'_>, path: &str) -> Value {
    space.get(path)["metadata"]["finalizers"].clone()
}

#[test]
fn a_stale_change_is_applied_to_the_live_list() {
    let space = cluster().space();
    let proxy = cluster().proxy("");
    for (user, label) in [
        ("operator", "action=patch"),
        ("update-only", "action=repair"),
    ] {
        let (path, read) = space.widget(json!({"image": "a"}), &[MINE, THEIRS]);
        cluster()
            .admin
            .merge(&path, json!({"metadata": {"finalizers": [MINE, THIRD]}}));
        let sent = with_finalizers(&read, &["new.test/mine", THEIRS]);
        assert_eq!(cluster().admin.put(&path, &sent).code, 409);
        proxy.client.user(user).put(&path, &sent).expect_success();
        assert_eq!(finalizers(&space, &path), json!([THIRD, "new.test/mine"]));
        assert_eq!(
            proxy.metric("updates_total", &format!("{label} reason=rebased")),
            1
        );
    }
    assert_eq!(proxy.metric("conflicts_total", "outcome=absorbed"), 2);
}

#[test]
fn protobuf_and_built_in_json_are_rebased_too() {
    let space = cluster().space();
    let proxy = cluster().proxy("");
    for (user, media) in [
        ("operator", PROTOBUF),
        ("update-only", PROTOBUF),
        ("operator", "application/json"),
    ] {
        for (label, wanted) in [(json!(null), 200), (json!({"a": "b"}), 409)] {
            let (path, _) = space.create(
                "v1",
                "ConfigMap",
                json!({"metadata": {"finalizers": ["demo.test/before"]}, "data": {"a": "1"}}),
            );
            let mut sent = cluster()
                .admin
                .with("accept", media)
                .get(&path)
                .body
                .to_vec();
            let at = sent.windows(6).position(|word| word == b"before").unwrap();
            sent[at..at + 6].copy_from_slice(b"after1");
            cluster().admin.merge(
                &path,
                json!({"metadata": {"finalizers": ["demo.test/before", THEIRS], "labels": label}}),
            );
            let reply = proxy
                .client
                .user(user)
                .with("content-type", media)
                .with("accept", media)
                .call("PUT", &path, sent);
            assert_eq!(
                (reply.code, reply.headers["content-type"].to_str().unwrap()),
                (wanted, media)
            );
            assert_eq!(
                finalizers(&space, &path),
                if wanted == 200 {
                    json!([THEIRS, "demo.test/after1"])
                } else {
                    json!(["demo.test/before", THEIRS])
                }
            );
        }
    }
}

#[test]
fn each_guard_leaves_the_caller_with_the_servers_own_conflict() {
    let space = cluster().space();
    let admin = &cluster().admin;
    let [never, default, always] =
        ["never", "finalizers", "always"].map(|level| cluster().proxy(&format!("rebase: {level}")));
    let race = |path: &str| {
        drop(admin.merge(
            path,
            json!({"metadata": {"finalizers": [THEIRS, THIRD, "late.test/x"]}}),
        ))
    };
    let churn = |path: &str| {
        drop(admin.merge(&format!("{path}/status"), json!({"status": {"phase": "x"}})))
    };
    let delete = |path: &str| drop(admin.call("DELETE", path, "").expect_success());
    let recreate = |path: &str| {
        let old = admin.merge(path, json!({"metadata": {"finalizers": []}}));
        delete(path);
        admin
            .post(
                &space.widgets(),
                &edited(&old, json!({"/metadata": {"name": old["metadata"]["name"], "finalizers": [THEIRS, THIRD]}})),
            )
            .expect_success();
    };
    let add = json!({"/metadata/finalizers": [THEIRS, THIRD, MINE]});
    let cases: [(&str, Client, &dyn Fn(&str), Value); 9] = [
        ("rebase: never", never.client.clone(), &race, add.clone()),
        (
            "status changed",
            default.client.clone(),
            &churn,
            add.clone(),
        ),
        (
            "deletion began",
            always.client.clone(),
            &delete,
            json!({"/metadata/finalizers": [THEIRS]}),
        ),
        ("recreated", always.client.clone(), &recreate, add.clone()),
        (
            "recreated, sent without a uid",
            always.client.clone(),
            &recreate,
            json!({"/metadata/finalizers": [THEIRS], "/metadata/uid": null}),
        ),
        (
            "no list verb",
            always.client.user("no-list"),
            &race,
            add.clone(),
        ),
        ("stale no-op", always.client.clone(), &race, json!({})),
        (
            "stale reordering",
            always.client.clone(),
            &race,
            json!({"/metadata/finalizers": [THIRD, THEIRS]}),
        ),
        (
            "stale edit",
            always.client.clone(),
            &race,
            json!({"/metadata/finalizers": [THEIRS], "/spec/image": "b"}),
        ),
    ];
    for (what, client, interfere, changes) in cases {
        let (path, read) = space.widget(json!({"image": "a"}), &[THEIRS, THIRD]);
        interfere(&path);
        let live = space.get(&path);
        let sent = edited(&read, changes);
        let proxied = client.put(&path, &sent);
        let direct = admin.put(&path, &sent);
        assert_eq!(
            (proxied.code, proxied.json()),
            (409, direct.json()),
            "{what}"
        );
        assert_eq!(space.get(&path), live, "{what}");
    }
    let (path, read) = space.widget(json!({"image": "a"}), &[THEIRS, THIRD]);
    churn(&path);
    assert_eq!(
        always
            .client
            .put(&path, &edited(&read, add))
            .expect_success()["status"]["phase"],
        "x"
    );
}

#[test]
fn a_compacted_version_is_not_guessed_at() {
    let cluster = Cluster::start(&["--etcd-compaction-interval=1s", "--watch-cache=false"]);
    let space = cluster.space();
    let proxy = cluster.proxy("rebase: always");
    let (path, read) = space.widget(json!({"image": "a"}), &[]);
    cluster
        .admin
        .merge(&path, json!({"metadata": {"finalizers": [THEIRS]}}));
    let old = format!(
        "{}?resourceVersion={}&resourceVersionMatch=Exact",
        space.widgets(),
        read["metadata"]["resourceVersion"].as_str().unwrap()
    );
    wait_until("the compaction", || cluster.admin.get(&old).code == 410);
    assert_eq!(
        proxy
            .client
            .put(&path, &with_finalizers(&read, &[MINE]))
            .code,
        409
    );
    // Kubernetes 1.23 answers 500 where the list names one object.
    let result = if cluster.minor_version() == 23 {
        "failed"
    } else {
        "gone"
    };
    let lookups = proxy.metric("lookups_total", &format!("lookup=version result={result}"));
    assert_eq!((lookups, finalizers(&space, &path)), (1, json!([THEIRS])));
}

#[test]
fn racing_writers_lose_no_finalizer_and_bring_none_back() {
    let space = cluster().space();
    for (config, churn) in [("", None), ("rebase: always", Some(Pace::Yielding))] {
        let proxies = [0; 4].map(|_| cluster().proxy(config));
        let callers =
            [0, 1, 2, 3].map(|n| proxies[n].client.user(["operator", "update-only"][n % 2]));
        // Directly, three in four get a 409, and here none must. A busy machine can use up a write's
        // attempts, so a race with a 409 is run again. A wrong list fails at once.
        let has_clean_race = (0..5).any(|_| {
            let result = race(&space, &callers, 25, churn);
            assert_eq!(result.wrong, 0, "{config}: {result:?}");
            result.conflicts == 0
        });
        assert!(has_clean_race, "{config}");
        assert!(
            proxies
                .iter()
                .any(|proxy| proxy.metric("conflicts_total", "outcome=absorbed") > 0)
        );
    }
}
