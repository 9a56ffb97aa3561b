//! Lookups that are saved, and the replies that must not save one.

use http_body_util::BodyExt;
use hyper::body::Incoming;

use crate::support::*;

/// A proxy that has seen the user `operator` update widgets in this namespace.
fn warmed(space: &Space<'_>) -> Proxy {
    let proxy = cluster().proxy("");
    let (path, stored) = space.widget(json!({}), &[]);
    proxy.client.put(&path, &stored).expect_success();
    proxy
}

#[test]
fn a_version_that_was_just_relayed_is_not_looked_up() {
    let space = cluster().space();
    let proxy = warmed(&space);
    let manifest = json!({"apiVersion": "legacy.test/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": {"cpuLimit": "4000m"}});
    let path = format!("{}/w", space.widgets());
    let client = &proxy.client;
    let respell = |object: &Value, finalizers: &[&str]| {
        client
            .put(
                &path,
                &edited(
                    &with_finalizers(object, finalizers),
                    json!({"/spec/cpuLimit": "4"}),
                ),
            )
            .expect_success()
    };
    let object = respell(
        &client.post(&space.widgets(), &manifest).expect_success(),
        &[MINE],
    );
    let object = client
        .put(
            &format!("{path}/status"),
            &edited(&object, json!({"/status/phase": "x"})),
        )
        .expect_success();
    respell(&respell(&object, &[]), &[MINE]);
    cluster()
        .admin
        .merge(&path, json!({"spec": {"image": "a"}}));
    assert_eq!(
        respell(&client.get(&path).expect_success(), &[])["spec"]["cpuLimit"],
        "4000m"
    );
    assert_eq!(
        cluster().requests(&path),
        [
            "create 201",
            "patch 200",
            "update/status 200",
            "patch 200",
            "patch 200",
            "get 200",
            "patch 200"
        ]
    );
}

#[test]
fn the_reply_to_a_dry_run_is_not_the_stored_object() {
    let space = cluster().space();
    let proxy = warmed(&space);
    let (path, stored) = space.widget(json!({"image": "a", "cpuLimit": "4000m"}), &[]);
    let sent = edited(&stored, json!({"/spec/image": "b", "/spec/cpuLimit": "4"}));
    proxy
        .client
        .put(&format!("{path}?dryRun=All"), &sent)
        .expect_success();
    assert_eq!(
        proxy.client.put(&path, &sent).expect_success()["spec"],
        edited(&stored["spec"], json!({"/image": "b"}))
    );
}

/// A view that was kept would push out the good copy, or be compared in its place.
#[test]
fn a_view_leaves_the_copy_of_the_object_in_place() {
    let space = cluster().space();
    let proxy = warmed(&space);
    for kind in ["Table", "PartialObjectMetadata"] {
        let (path, stored) = space.widget(json!({"cpuLimit": "4000m"}), &[]);
        proxy.client.get(&path).expect_success();
        let accept = format!("application/json;as={kind};g=meta.k8s.io;v=v1");
        assert_eq!(
            proxy
                .client
                .with("accept", &accept)
                .get(&path)
                .expect_success()["kind"],
            kind
        );
        proxy
            .client
            .put(&path, &edited(&stored, json!({"/spec/cpuLimit": "4"})))
            .expect_success();
        assert_eq!(
            cluster().requests(&path),
            ["get 200", "get 200", "patch 200"],
            "{kind}"
        );
    }
}

#[test]
fn a_copy_serves_only_its_caller_and_secrets_leave_none() {
    let space = cluster().space();
    let proxy = warmed(&space);
    let (path, stored) = space.widget(json!({}), &[]);
    let mut object = proxy.client.put(&path, &stored).expect_success();
    for finalizer in [MINE, THEIRS] {
        object = proxy
            .client
            .user("write-only")
            .put(&path, &with_finalizers(&object, &[finalizer]))
            .expect_success();
    }
    let mut requests = cluster().requests(&path);
    // A write that could not be compared is sampled afterwards, at any time.
    requests.retain(|request| request != "list 403");
    assert_eq!(
        requests,
        [
            "get 200",
            "patch 200",
            "get 403",
            "update 200",
            "get 403",
            "update 200"
        ]
    );

    for (kind, lookups) in [("Secret", 2), ("ConfigMap", 1)] {
        let (path, stored) = space.create("v1", kind, json!({}));
        proxy
            .client
            .put(&path, &proxy.client.put(&path, &stored).expect_success())
            .expect_success();
        assert_eq!(
            cluster()
                .requests(&path)
                .iter()
                .filter(|request| *request == "get 200")
                .count(),
            lookups,
            "{kind}"
        );
    }
}

#[test]
fn a_copy_that_is_behind_changes_no_answer() {
    let space = cluster().space();
    let proxy = cluster().proxy("");
    let race = |path: &str| {
        drop(
            cluster()
                .admin
                .merge(path, json!({"metadata": {"finalizers": [THEIRS]}})),
        )
    };
    let delete = |path: &str| space.delete_and_wait(path);
    let cases: [(&str, &dyn Fn(&str)); 3] = [
        ("operator", &race),
        ("no-list", &race),
        ("operator", &delete),
    ];
    for (user, interfere) in cases {
        let [cold, warm] = [false, true].map(|warm| {
            let client = proxy.client.user(user);
            let (path, stored) = space.widget(json!({}), &[]);
            let read = if warm {
                client.put(&path, &stored).expect_success()
            } else {
                stored
            };
            interfere(&path);
            let reply = client.put(&path, &with_finalizers(&read, &[MINE]));
            (
                reply.code,
                reply.json()["reason"].clone(),
                reply.json()["metadata"]["finalizers"].clone(),
            )
        });
        assert_eq!(warm, cold, "{user}");
    }
    assert_eq!(proxy.metric("lookups_total", "result=cached"), 3);
}

#[test]
fn a_changed_default_does_not_turn_an_edit_into_a_no_op() {
    // A GET leaves a copy. After a list, the server's cache is asked.
    for is_listed in [false, true] {
        let space = cluster().space();
        let proxy = cluster().proxy("");
        let group = unique("g") + ".test";
        let crd = cluster().install(&group, "Disk", json!({"policy": {"type": "string"}}));
        let [(other, warm_up), (path, _)] =
            [0; 2].map(|_| space.create(&format!("{group}/v1"), "Disk", json!({"spec": {}})));
        let set_default = |value: &str| {
            let pointer =
                "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/policy/default";
            cluster()
                .admin
                .put(&crd, &edited(&space.get(&crd), json!({pointer: value})))
                .expect_success();
            cluster().wait_for_schema(&group, value);
            space.wait(&path, "/spec/policy", json!(value));
        };
        proxy.client.put(&other, &warm_up).expect_success();
        set_default("retain-it");
        let read = if is_listed {
            listed(&proxy, &path)
        } else {
            proxy.client.get(&path).expect_success()
        };
        set_default("wipe-it");
        assert_eq!(
            proxy.client.put(&path, &read).expect_success()["spec"]["policy"],
            "retain-it"
        );
    }
}

/// An object as an informer first gets it: in a list from the server's watch cache.
fn listed(proxy: &Proxy, path: &str) -> Value {
    let (collection, name) = path.rsplit_once('/').unwrap();
    let list = format!("{collection}?resourceVersion=0&fieldSelector=metadata.name%3D{name}");
    wait_for("the watch cache", || {
        proxy.client.get(&list).json().pointer("/items/0").cloned()
    })
}

#[test]
fn an_object_from_a_list_is_looked_up_in_the_servers_cache() {
    let space = cluster().space();
    let proxy = cluster().proxy("");
    let (path, _) = space.widget(json!({"cpuLimit": "4000m"}), &[]);
    let read = with_finalizers(&listed(&proxy, &path), &[MINE]);
    let sent = edited(&read, json!({"/spec/cpuLimit": "4"}));
    proxy.client.put(&path, &sent).expect_success();

    let stored = space.get(&path);
    assert_eq!(stored["spec"]["cpuLimit"], "4000m");
    assert_eq!(stored["metadata"]["finalizers"], json!([MINE]));
    let requests = cluster().audit(&path);
    assert_eq!(
        Vec::from_iter(requests.iter().map(|event| &event["verb"])),
        ["get", "patch"]
    );
    assert_eq!(requests[0]["requestURI"], path + "?resourceVersion=0");
}

#[test]
fn a_version_that_a_watch_has_shown_is_not_looked_up() {
    const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
    let cases = [
        (
            "legacy.test/v1",
            "Widget",
            "application/json",
            "operator",
            true,
        ),
        ("v1", "ConfigMap", PROTOBUF, "operator", true),
        ("v1", "ConfigMap", METADATA, "operator", false),
        ("v1", "ConfigMap", "application/json", "reader", false),
        ("v1", "Secret", "application/json", "operator", false),
    ];
    for (api_version, kind, accept, watcher, is_copied) in cases {
        let space = cluster().space();
        let proxy = cluster().proxy("");
        let collection = space.collection(api_version, &format!("{}s", kind.to_lowercase()));
        let watcher = proxy.client.user(watcher).with("accept", accept);
        let mut watch =
            block_on(watcher.streams(&format!("{collection}?watch=1&resourceVersion=0"), 1))
                .remove(0);

        let media = if accept == PROTOBUF {
            PROTOBUF
        } else {
            "application/json"
        };
        let lookups = [0; 2].map(|_| {
            let (path, stored) = space.create(api_version, kind, json!({}));
            read_until(&mut watch, stored["metadata"]["name"].as_str().unwrap());
            let body = cluster().admin.with("accept", media).get(&path).body;
            assert_eq!(
                proxy
                    .client
                    .with("content-type", media)
                    .call("PUT", &path, body)
                    .code,
                200
            );
            cluster()
                .requests(&path)
                .iter()
                .filter(|request| *request == "get 200")
                .count()
        });
        assert_eq!(lookups, [1, usize::from(!is_copied)], "{kind} {accept}");
    }
}

fn read_until(watch: &mut Incoming, text: &str) {
    let mut seen = Vec::new();
    while !String::from_utf8_lossy(&seen).contains(text) {
        seen.extend(
            block_on(watch.frame())
                .unwrap()
                .unwrap()
                .into_data()
                .unwrap(),
        );
    }
}

#[test]
fn a_copy_from_a_read_costs_a_schema_check_only_if_it_may_show_a_default() {
    let space = cluster().space();
    let proxy = warmed(&space);
    let mut checks = Vec::new();
    for spec in [
        json!({"prune": false, "serial": true}),
        json!({"image": "a"}),
    ] {
        let (path, _) = space.widget(spec, &[]);
        let before = proxy.metric("lookups_total", "lookup=schema");
        let read = proxy.client.get(&path).expect_success();
        proxy
            .client
            .put(&path, &with_finalizers(&read, &[MINE]))
            .expect_success();
        checks.push(proxy.metric("lookups_total", "lookup=schema") - before);
    }
    assert_eq!(checks, [0, 1]);
}
