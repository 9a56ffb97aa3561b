//! `rebase: auto` and `rebase: merge`.

use std::sync::Mutex;
use std::time::Duration;

use putpatch::kube::api::Encoding;
use putpatch::kube::object::ObjectMeta;
use putpatch::rules::decision::FinalizerPatch;

use crate::support::*;

#[test]
fn by_default_a_change_of_finalizers_passes_only_another() {
    let space = cluster().space();
    let proxy = cluster().proxy("");
    let cases: [(&str, Value, &[&str], u16); 6] = [
        (
            "/status",
            json!({"status": {"phase": "x"}}),
            &[THEIRS, MINE],
            409,
        ),
        ("/status", json!({"status": {"phase": "x"}}), &[], 409),
        (
            "",
            json!({"metadata": {"finalizers": []}}),
            &[THEIRS, MINE],
            200,
        ),
        (
            "",
            json!({"metadata": {"finalizers": [THEIRS, MINE]}}),
            &[THEIRS, MINE],
            409,
        ),
        ("", json!({"spec": {"image": "b"}}), &[THEIRS, MINE], 409),
        (
            "",
            json!({"metadata": {"labels": {"a": "b"}}}),
            &[THEIRS, MINE],
            409,
        ),
    ];
    for (subresource, change, finalizers, wanted) in cases {
        let (path, read) = space.widget(json!({"image": "a"}), &[THEIRS]);
        cluster()
            .admin
            .merge(&format!("{path}{subresource}"), change.clone());
        let reply = proxy.client.put(&path, &with_finalizers(&read, finalizers));
        assert_eq!(reply.code, wanted, "{change} {finalizers:?}");
    }
}

#[test]
fn a_status_write_is_looked_up_only_after_a_conflict() {
    let space = cluster().space();
    let proxy = cluster().proxy("rebase: merge");
    let (path, read) = space.widget(json!({"image": "a"}), &[]);
    let write_phase = |read: &Value, phase: &str| {
        let sent = edited(read, json!({"/status/phase": phase}));
        proxy.client.put(&format!("{path}/status"), &sent)
    };
    let read = write_phase(&read, "first").expect_success();
    assert_eq!(cluster().requests(&path), ["update/status 200"]);

    cluster()
        .admin
        .merge(&path, json!({"spec": {"image": "b"}}));
    let merged = write_phase(&read, "second").expect_success();
    assert_eq!(
        (&merged["spec"]["image"], &merged["status"]["phase"]),
        (&json!("b"), &json!("second"))
    );
    assert_eq!(
        write_phase(&read, "third").code,
        409,
        "both have changed the phase"
    );
}

#[test]
fn a_status_write_passes_over_its_own_managers_changes_only_on_request() {
    let space = cluster().space();
    let overwrite = "{rebase: merge, ownStatus: overwrite}";
    let mine = ("operator", json!({"phase": "One"}));
    let cases = [
        ("rebase: merge", vec![mine.clone()], 409),
        (overwrite, vec![mine.clone()], 200),
        (
            overwrite,
            vec![mine.clone(), ("admin", json!({"observedGeneration": 5}))],
            200,
        ),
        (overwrite, vec![("admin", json!({"phase": "Theirs"}))], 409),
        (
            overwrite,
            vec![("admin", json!({"phase": "Theirs"})), mine.clone()],
            409,
        ),
        (
            overwrite,
            vec![mine.clone(), ("admin", json!({"phase": null}))],
            409,
        ),
    ];
    for (config, between, wanted) in cases {
        let proxy = cluster().proxy(config);
        let (path, read) = space.widget(json!({}), &[]);
        let path = format!("{path}/status");
        for (user, status) in &between {
            cluster()
                .admin
                .user(user)
                .merge(&path, json!({"status": status}));
        }
        let mut status = space.get(&path)["status"].clone();
        let reply = proxy
            .client
            .put(&path, &edited(&read, json!({"/status/phase": "Two"})));
        assert_eq!(reply.code, wanted, "{config} {between:?}");
        if wanted == 200 {
            status["phase"] = json!("Two");
            let next = edited(&reply.json(), json!({"/status/phase": "Three"}));
            assert_eq!(space.get(&path)["status"], status);
            proxy.client.put(&path, &next).expect_success();
        }
    }
}

/// The controller takes only the version from each reply, and keeps the status that it first read.
#[test]
fn a_rebase_arms_no_stale_write_however_many_harmless_ones_come_between() {
    let space = cluster().space();
    let proxy = cluster().proxy("rebase: always");
    for labels in 0..3 {
        let (path, read) = space.widget(json!({}), &[]);
        let status = format!("{path}/status");
        cluster()
            .admin
            .merge(&status, json!({"status": {"observedGeneration": 5}}));

        let mut held = with_finalizers(&read, &[MINE]);
        for label in 0..=labels {
            let reply = proxy.client.put(&path, &held).expect_success();
            held["metadata"]["resourceVersion"] = reply["metadata"]["resourceVersion"].clone();
            held["metadata"]["labels"] = json!({"step": label.to_string()});
        }
        held["status"] = json!({"phase": "Mine"});
        assert_eq!(
            proxy
                .client
                .put(&format!("{status}?dryRun=All"), &held)
                .code,
            409
        );
        assert_eq!(
            proxy.client.put(&status, &held).json()["reason"],
            "Conflict"
        );
        assert_eq!(space.get(&path)["status"], json!({"observedGeneration": 5}));
        assert_eq!(
            proxy.client.put(&status, &held).code,
            200,
            "there is only one"
        );
    }
}

#[test]
fn a_rebase_in_protobuf_arms_no_write_that_drops_anothers_finalizer() {
    let space = cluster().space();
    let proxy = cluster().proxy("rebase: always");
    let media = Encoding::Protobuf.media_type();
    let client = proxy
        .client
        .with("content-type", media)
        .with("accept", media);
    for (builds_on_reply, wanted) in [(false, 409), (true, 200)] {
        let (path, _) = space.create("v1", "ConfigMap", json!({}));
        let addition = FinalizerPatch {
            version: String::new(),
            finalizers: Some(vec![MINE.to_owned()]),
        };
        let sent = addition
            .applied_to(Encoding::Protobuf, &client.get(&path).body)
            .unwrap();
        cluster()
            .admin
            .merge(&path, json!({"metadata": {"finalizers": [THEIRS]}}));

        let reply = client.call("PUT", &path, sent.clone()).body;
        let version = ObjectMeta::read(Encoding::Protobuf, &reply)
            .unwrap()
            .version;
        let held = if builds_on_reply { &reply[..] } else { &sent };
        let next = Encoding::Protobuf
            .codec()
            .with_version(held, &version)
            .unwrap();
        assert_eq!(client.call("PUT", &path, next).code, wanted);
        assert_eq!(
            space.get(&path)["metadata"]["finalizers"],
            json!([THEIRS, MINE])
        );
    }
}

#[test]
fn a_protobuf_edit_is_merged_where_types_are_known() {
    let space = cluster().space();
    let media = PROTOBUF;
    let types = tool_path("operator");
    for (flags, wanted) in [(vec!["--types", &types], 200), (vec![], 409)] {
        let proxy =
            cluster().proxy_with(&[&flags[..], &["--config-text", "rebase: merge"]].concat());
        let (path, _) = space.create(
            "v1",
            "ConfigMap",
            json!({"data": {"mine": "before", "theirs": "1"}}),
        );
        let mut sent = cluster().admin.bytes(&path, media);
        let at = sent.windows(6).position(|word| word == b"before").unwrap();
        sent[at..at + 6].copy_from_slice(b"after1");
        cluster()
            .admin
            .merge(&path, json!({"data": {"theirs": "2"}}));

        assert_eq!(
            proxy
                .client
                .with("content-type", media)
                .call("PUT", &path, sent)
                .code,
            wanted
        );
        let mine = if wanted == 200 { "after1" } else { "before" };
        assert_eq!(
            space.get(&path)["data"],
            json!({"mine": mine, "theirs": "2"})
        );
    }
}

/// Each write adds one to a random counter, so a lost or repeated write shows in the sum.
#[test]
fn writers_with_stale_reads_lose_no_acknowledged_change() {
    const COUNTERS: [&str; 5] = [
        "/spec/replicas",
        "/spec/retries",
        "/spec/packages/a/weight",
        "/spec/packages/b/weight",
        "/status/observedGeneration",
    ];
    let space = cluster().space();
    let proxy = cluster().proxy("rebase: merge");
    let (path, _) = space.widget(json!({"cpuLimit": "4000m"}), &[]);
    let value =
        |object: &Value, counter| object.pointer(counter).and_then(Value::as_u64).unwrap_or(0);
    // The audit IDs of writes that got a 409 though nobody else had changed their counter.
    let without_overlap = Mutex::new(Vec::new());
    let increment = |user: &str| {
        let counter = COUNTERS[fastrand::usize(..COUNTERS.len())];
        let read = space.get(&path);
        std::thread::sleep(Duration::from_millis(20));
        let sent = edited(
            &read,
            json!({counter: value(&read, counter) + 1, "/spec/cpuLimit": "4"}),
        );
        let subresource = if counter.starts_with("/status") {
            "/status"
        } else {
            ""
        };
        let id = unique("write-");
        let reply = proxy
            .client
            .user(user)
            .with("audit-id", &id)
            .put(&format!("{path}{subresource}"), &sent);
        if reply.code == 200 {
            return Some(counter);
        }
        assert_eq!(reply.code, 409, "{reply:?}");
        let is_overlap = value(&space.get(&path), counter) > value(&read, counter);
        if !is_overlap {
            without_overlap.lock().unwrap().push(id);
        }
        None
    };
    let acknowledged: Vec<&str> = std::thread::scope(|scope| {
        let users = ["operator", "update-only", "operator", "update-only"];
        let writers = users
            .map(|user| scope.spawn(|| Vec::from_iter((0..40).filter_map(|_| increment(user)))));
        writers
            .into_iter()
            .flat_map(|writer| writer.join().unwrap())
            .collect()
    });

    let stored = space.get(&path);
    for counter in COUNTERS {
        let count = acknowledged.iter().filter(|name| **name == counter).count();
        assert_eq!(value(&stored, counter), count as u64, "{counter}");
    }
    assert_eq!(stored["spec"]["cpuLimit"], "4000m");
    assert!(proxy.metric("conflicts_total", "outcome=absorbed") > 10);
    // Such a write has used up its attempts, or it follows a rebase and gets the 409 that was owed.
    let mut early = without_overlap.into_inner().unwrap();
    early.retain(|id| cluster().attempts(id) < MAX_ATTEMPTS);
    let owed = proxy.metric("updates_total", "reason=unseen");
    assert!(early.len() as u64 <= owed, "{early:?} {owed}");
}
