//! Writes that must fare no worse through putpatch than directly, and must stay protected.

use crate::support::*;

/// A PUT of the stored protobuf, with some bytes replaced by as many others.
fn put_replaced(client: &Client, path: &str, old: &[u8], new: &[u8]) -> u16 {
    let mut body = cluster()
        .admin
        .with("accept", PROTOBUF)
        .get(path)
        .body
        .to_vec();
    let at = body
        .windows(old.len())
        .position(|word| word == old)
        .unwrap();
    body[at..at + old.len()].copy_from_slice(new);
    client
        .with("content-type", PROTOBUF)
        .call("PUT", path, body)
        .code
}

#[test]
fn a_replay_does_not_repeat_what_was_undone_even_after_a_restart() {
    let space = cluster().space();
    let mut proxy = cluster().proxy("rebase: always");
    let cases: [(&[&str], &[&str], &[&str]); 3] = [
        (&[MINE], &[], &[MINE]),
        (&[MINE], &[], &[THEIRS, MINE]),
        (&[], &[MINE], &[THEIRS]),
    ];
    for (read, sent, afterwards) in cases {
        let (path, stored) = space.widget(json!({}), read);
        let write = with_finalizers(&stored, sent);
        proxy.client.put(&path, &write).expect_success();
        // While the change is in effect, a duplicate does nothing.
        proxy.client.put(&path, &write).expect_success();
        let live = cluster()
            .admin
            .merge(&path, json!({"metadata": {"finalizers": afterwards}}));
        assert_eq!(proxy.client.put(&path, &write).code, 409);
        proxy.kill_and_restart();
        assert_eq!(proxy.client.put(&path, &write).code, 409);
        assert_eq!(space.get(&path), live);
    }
}

#[test]
fn a_repair_that_a_rule_refuses_gives_way_to_the_original() {
    let amount = json!({"x-kubernetes-int-or-string": true, "pattern": "^[0-9]+([KMGTPE]i)?$", "maxLength": 20});
    let sizes = json!({
        "type": "object",
        "properties": {"least": amount, "most": amount},
        "x-kubernetes-validations": [{"rule": "!has(self.most) || self.most == self.least"}],
    });
    cluster().install("refusing.test", "Disk", json!({"sizes": sizes}));
    let space = cluster().space();
    let create = || {
        space.create(
            "refusing.test/v1",
            "Disk",
            json!({"spec": {"sizes": {"least": "2048Mi"}}}),
        )
    };
    let edit = json!({"/spec/sizes": {"least": "2Gi", "most": "2Gi"}});

    let proxy = cluster().proxy("");
    let (path, stored) = create();
    let sent = edited(&stored, edit.clone());
    assert_eq!(
        proxy.client.put(&path, &sent).expect_success()["spec"],
        sent["spec"]
    );
    assert_eq!(cluster().writes(&path), ["update 422", "update 200"]);
    assert_eq!(proxy.metric("updates_total", "reason=refused"), 1);
    assert_eq!(
        proxy.report_on("disks.refusing.test")["unprotected"][0]["path"],
        "/spec/sizes/least"
    );

    let ignoring = cluster().proxy("resources: [{resource: '*', ignore: [/spec/sizes/least]}]");
    let (path, stored) = create();
    assert_eq!(ignoring.client.put(&path, &edited(&stored, edit)).code, 422);
}

#[test]
fn a_latin_1_byte_survives_a_finalizer_write() {
    let proxy = cluster().proxy("");
    let manifest =
        json!({"metadata": {"finalizers": ["demo.test/before"]}, "data": {"word": "cafe-1"}});
    let (path, _) = cluster().space().create("v1", "ConfigMap", manifest);
    assert_eq!(
        put_replaced(&cluster().admin, &path, b"cafe-1", b"caf\xe9-1"),
        200
    );
    assert_eq!(
        put_replaced(&proxy.client, &path, b"before", b"after1"),
        200
    );
    let stored = cluster().admin.with("accept", PROTOBUF).get(&path).body;
    assert!(stored.windows(6).any(|word| word == b"caf\xe9-1"));
    assert_eq!(proxy.metric("updates_total", "reason=raw_bytes"), 1);
}

#[test]
fn an_immutable_raw_part_does_not_block_a_finalizer_write() {
    let space = cluster().space();
    let proxy = cluster().proxy("");
    let revisions = space.collection("apps/v1", "controllerrevisions");
    // Its keys are not in the order in which a patch would leave them.
    let manifest = r#"{"metadata":{"name":"r","finalizers":["demo.test/before"]},"revision":1,"data":{"b":1,"a":2}}"#;
    cluster()
        .admin
        .call("POST", &revisions, manifest)
        .expect_success();
    let path = format!("{revisions}/r");
    assert_eq!(
        put_replaced(&proxy.client, &path, b"before", b"after1"),
        200
    );
    assert_eq!(cluster().writes(&path), ["update 200"]);
}

#[test]
fn an_edit_beside_the_last_removal_matters_only_if_the_object_lives_on() {
    let space = cluster().space();
    let proxy = cluster().proxy("");
    let release = |path: &str, edit: Value| {
        let deleting = cluster().admin.call("DELETE", path, "").expect_success();
        let sent = edited(&with_finalizers(&deleting, &[]), edit);
        proxy.client.put(path, &sent).expect_success();
        cluster().admin.get(path)
    };
    let (widget, _) = space.widget(json!({}), &[MINE]);
    assert_eq!(release(&widget, json!({"/spec/replicas": -1})).code, 404);

    let spec = json!({"nodeName": "n", "containers": [{"name": "c", "image": "i"}]});
    let (pod, _) = space.create(
        "v1",
        "Pod",
        json!({"metadata": {"finalizers": [MINE]}, "spec": spec}),
    );
    let namespace = format!("/api/v1/namespaces/{}", space.name);
    cluster()
        .admin
        .merge(&namespace, json!({"metadata": {"finalizers": [MINE]}}));
    for path in [pod, namespace] {
        let after = release(&path, json!({"/metadata/labels/left": "yes"})).expect_success();
        assert_eq!(after["metadata"]["labels"]["left"], "yes");
    }
}

#[test]
fn a_changed_default_is_seen_by_the_next_write() {
    let flag = |default: bool| json!({"type": "boolean", "default": default});
    let crd = cluster().install("defaults.test", "Thing", json!({"wipe": flag(true)}));
    let space = cluster().space();
    let proxy = cluster().proxy("");
    let create = |spec: Value| space.create("defaults.test/v1", "Thing", json!({"spec": spec}));
    let (path, stored) = create(json!({"wipe": true}));
    let omitting = edited(&stored, json!({"/spec/wipe": "DROP"}));
    assert_eq!(proxy.client.put(&path, &omitting).expect_success(), stored);

    let pointer = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/wipe";
    cluster()
        .admin
        .put(
            &crd,
            &edited(&space.get(&crd), json!({pointer: flag(false)})),
        )
        .expect_success();
    cluster().wait_for_schema("defaults.test", "\"default\":false");
    wait_until("the new default", || {
        create(json!({})).1["spec"]["wipe"] == false
    });
    assert_eq!(
        proxy.client.put(&path, &omitting).expect_success()["spec"]["wipe"],
        false
    );
}

#[test]
fn a_service_cidrs_main_put_stores_its_status() {
    let all = "/apis/networking.k8s.io/v1/servicecidrs";
    let manifest = json!({"metadata": {"name": "extra"}, "spec": {"cidrs": ["10.9.0.0/24"]}});
    let stored = cluster().admin.post(all, &manifest).expect_success();
    let condition = json!({"type": "Ready", "status": "True", "reason": "Up", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    let sent = edited(&stored, json!({"/status/conditions": [condition]}));
    let path = format!("{all}/extra");
    let direct = cluster()
        .admin
        .put(&format!("{path}?dryRun=All"), &sent)
        .expect_success();
    let proxied = cluster()
        .proxy("")
        .client
        .put(&path, &sent)
        .expect_success();
    assert_eq!(proxied["status"], direct["status"]);
}

#[test]
fn a_burst_larger_than_the_memory_budget_queues_and_stays_protected() {
    let space = cluster().space();
    let proxy = cluster().proxy_as("operator", &["--inspect-bytes", "4Mi"]);
    let spec = json!({"cpuLimit": "4000m", "image": "x".repeat(300_000)});
    let objects: Vec<_> = (0..16).map(|_| space.widget(spec.clone(), &[])).collect();
    std::thread::scope(|scope| {
        for (path, stored) in &objects {
            let sent = edited(
                &with_finalizers(stored, &[MINE]),
                json!({"/spec/cpuLimit": "4"}),
            );
            let client = &proxy.client;
            scope.spawn(move || client.put(path, &sent).expect_success());
        }
    });
    assert_eq!(proxy.metric("updates_total", "action=patch"), 16);
}

#[test]
fn a_small_memory_limit_lowers_the_default_budget_and_not_one_that_is_given() {
    let space = cluster().space();
    let spec = json!({"cpuLimit": "4000m", "image": "x".repeat(1_200_000)});
    let cases = [
        (&["--memory-limit=32Mi"][..], "4"),
        (&["--memory-limit=32Mi", "--inspect-bytes=16Mi"], "4000m"),
    ];
    for (flags, wanted) in cases {
        let proxy = cluster().proxy_as("operator", flags);
        let (path, stored) = space.widget(spec.clone(), &[]);
        let sent = edited(
            &with_finalizers(&stored, &[MINE]),
            json!({"/spec/cpuLimit": "4"}),
        );
        let reply = proxy.client.put(&path, &sent).expect_success();
        assert_eq!(reply["spec"]["cpuLimit"], wanted, "{flags:?}");
    }
}

#[test]
fn a_rule_that_just_misses_and_a_missing_permission_are_logged_once() {
    let space = cluster().space();
    let proxy = cluster().proxy("resources: [{resource: widgets, mode: 'off'}]");
    for user in ["write-only", "write-only", "operator"] {
        let (path, stored) = space.widget(json!({}), &[]);
        proxy.client.user(user).put(&path, &stored).expect_success();
    }
    let log = proxy.wait_for_log("rewrote a write");
    for warning in ["may not get this resource", "plural but not its group"] {
        assert_eq!(log.matches(warning).count(), 1, "{log}");
    }
}
