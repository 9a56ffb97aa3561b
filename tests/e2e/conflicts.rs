//! Stale writes.

use crate::support::*;

const THIRD: &str = "third.test/wait";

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
            let mut sent = cluster().admin.bytes(&path, media);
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
            default.client.clone(),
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

/// Controllers that race for one object, each behind a putpatch of its own. Every other one may not patch.
struct Racers {
    proxies: Vec<Proxy>,
    callers: Vec<Client>,
}

impl Racers {
    fn new(count: usize, config: &str) -> Self {
        let proxies: Vec<_> = (0..count).map(|_| cluster().proxy(config)).collect();
        let users = ["operator", "update-only"].into_iter().cycle();
        let callers = proxies
            .iter()
            .zip(users)
            .map(|(proxy, user)| proxy.client.user(user))
            .collect();
        Self { proxies, callers }
    }

    /// Runs one race. By the server's audit log, each write that got a 409 must have used up its attempts.
    fn race(&self, churn: Option<Pace>) {
        let absorbed_before = self.absorbed();
        let result = race(&cluster().space(), &self.callers, 25, churn);
        assert_eq!(result.wrong, 0, "{result:?}");
        assert!(self.absorbed() > absorbed_before, "nothing collided");
        for id in &result.conflicts {
            assert_eq!(cluster().attempts(id), MAX_ATTEMPTS, "{id}");
        }
    }

    fn absorbed(&self) -> u64 {
        self.proxies
            .iter()
            .map(|proxy| proxy.metric("conflicts_total", "outcome=absorbed"))
            .sum()
    }
}

/// All write at once from the same read. Each can lose to each of the others only once, so none may get a 409.
#[test]
fn writers_that_collide_get_no_conflict_and_keep_their_finalizers_right() {
    for (count, config, status_writes) in [(4, "", 0), (4, "rebase: always", 3)] {
        let racers = Racers::new(count, config);
        let space = cluster().space();
        let (path, _) = space.widget(json!({"image": "a"}), &[]);
        let names: Vec<_> = (0..count).map(|n| format!("c{n}.test/hold")).collect();
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        for round in 0..10 {
            let read = space.get(&path);
            for n in 0..status_writes {
                let status = json!({"status": {"phase": format!("{round}.{n}")}});
                cluster().admin.merge(&format!("{path}/status"), status);
            }
            let (before, after) = if round % 2 == 0 {
                (&[][..], count)
            } else {
                (&names[..], 0)
            };
            std::thread::scope(|scope| {
                for (caller, own) in racers.callers.iter().zip(&names) {
                    let mut list: Vec<_> =
                        before.iter().copied().filter(|name| name != own).collect();
                    list.extend(before.is_empty().then_some(own));
                    let (path, sent) = (&path, with_finalizers(&read, &list));
                    scope.spawn(move || caller.put(path, &sent).expect_success());
                }
            });
            let left = finalizers(&space, &path).as_array().map_or(0, Vec::len);
            assert_eq!(left, after, "round {round} with {config:?}");
        }
        let stale_in_a_round = count - usize::from(status_writes == 0);
        assert_eq!(
            racers.absorbed(),
            10 * stale_in_a_round as u64,
            "{config:?}"
        );
    }
}

/// A race that never pauses can use up a write's attempts. With five writers, about 2 writes in 100 do.
#[test]
fn in_a_free_race_a_write_gets_a_conflict_only_after_its_last_attempt() {
    Racers::new(4, "").race(None);
    Racers::new(4, "rebase: always").race(Some(Pace::Yielding));
}

#[test]
fn under_always_a_removal_passes_over_the_start_of_a_deletion() {
    let space = cluster().space();
    let (path, read) = space.widget(json!({}), &[MINE, THEIRS]);
    cluster().admin.call("DELETE", &path, "").expect_success();
    let proxy = cluster().proxy("rebase: always");
    let added = with_finalizers(&read, &[THEIRS, THIRD]);
    assert_eq!(proxy.client.put(&path, &added).code, 409);
    proxy
        .client
        .put(&path, &with_finalizers(&read, &[THEIRS]))
        .expect_success();
    assert_eq!(finalizers(&space, &path), json!([THEIRS]));
}

#[test]
fn a_locked_patch_of_finalizers_is_rebased_like_a_put() {
    let space = cluster().space();
    let proxy = cluster().proxy("");
    let client = proxy
        .client
        .with("content-type", "application/merge-patch+json");
    for (meanwhile, wanted, code) in [
        (json!({}), json!([MINE]), 200),
        (json!({"finalizers": [THEIRS]}), json!([THEIRS, MINE]), 200),
        (json!({"finalizers": [MINE]}), json!([MINE]), 409),
        (json!({"labels": {"a": "b"}}), Value::Null, 409),
    ] {
        let (path, read) = space.widget(json!({}), &[]);
        cluster().admin.merge(&path, json!({"metadata": meanwhile}));
        let patch = json!({"metadata": {"finalizers": [MINE], "resourceVersion": read["metadata"]["resourceVersion"]}});
        assert_eq!(
            client.call("PATCH", &path, patch.to_string()).code,
            code,
            "{meanwhile}"
        );
        assert_eq!(finalizers(&space, &path), wanted, "{meanwhile}");
    }
    assert_eq!(proxy.metric("guarded_patches_total", "outcome=rebased"), 1);
    assert_eq!(proxy.metric("updates_total", ""), 0);
}
