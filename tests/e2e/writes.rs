//! Single writes, judged by the audit log and by what the server then stores.

use super::has_schemas;
use crate::support::*;

#[test]
fn what_is_protected_depends_on_the_server_publishing_schemas() {
    let space = cluster().space();
    let proxy = cluster().proxy("");
    let (path, stored) = space.widget(json!({"cpuLimit": "4000m"}), &[]);
    let held = proxy
        .client
        .put(&path, &with_finalizers(&stored, &[MINE]))
        .expect_success();
    let after = proxy
        .client
        .put(
            &path,
            &edited(
                &held,
                json!({"/metadata/finalizers": [], "/spec/cpuLimit": "4"}),
            ),
        )
        .expect_success();
    if has_schemas() {
        assert_eq!(
            (cluster().writes(&path), &after["spec"]["cpuLimit"]),
            (vec!["patch 200".to_owned(); 2], &json!("4000m"))
        );
    } else {
        assert_eq!(cluster().writes(&path), ["patch 200", "update 200"]);
        assert_eq!(after["spec"]["cpuLimit"], "4");
        assert!(
            proxy.process.log().contains("no OpenAPI v3 schema")
                && proxy.report("text").contains("had no schema")
        );
    }
}

#[test]
fn built_in_kinds_use_their_published_schema_but_not_its_defaults() {
    let space = cluster().space();
    let proxy = cluster().proxy("");
    let container = json!({"name": "main", "image": "a", "resources": {"limits": {"cpu": "2"}}, "env": [{"name": "WAIT", "value": "1h"}]});
    let template =
        json!({"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [container]}});
    let main = "/spec/template/spec/containers/0";
    let cases = [
        (
            json!({format!("{main}/resources/limits/cpu"): "2000m", "/status": {"replicas": 3}, "/kind": "DROP"}),
            "patch 200",
        ),
        (
            json!({format!("{main}/args"): null, format!("{main}/workingDir"): ""}),
            "update 200",
        ),
        (
            json!({format!("{main}/env/0/value"): "1h0m0s"}),
            "update 200",
        ),
        (
            json!({"/spec/template/metadata/labels/new": null}),
            "update 200",
        ),
        (json!({"/spec/replicas": "DROP"}), "update 200"),
    ];
    for (changes, wanted) in cases {
        let (path, stored) = space.create(
            "apps/v1",
            "Deployment",
            json!({"spec": {"selector": {"matchLabels": {"app": "a"}}, "template": template}}),
        );
        proxy
            .client
            .put(
                &path,
                &edited(&with_finalizers(&stored, &[MINE]), changes.clone()),
            )
            .expect_success();
        assert_eq!(cluster().writes(&path), [wanted], "{changes}");
    }
}

#[test]
fn cluster_scoped_kinds_are_patched() {
    let proxy = cluster().proxy("");
    for (collection, name) in [
        ("/api/v1/namespaces", unique("n-")),
        (
            "/apis/rbac.authorization.k8s.io/v1/clusterroles",
            unique("a:b,c="),
        ),
    ] {
        let stored = cluster()
            .admin
            .post(collection, &json!({"metadata": {"name": name}}))
            .expect_success();
        let path = format!("{collection}/{name}");
        cluster()
            .admin
            .merge(&path, json!({"metadata": {"finalizers": [THEIRS]}}));
        let after = proxy
            .client
            .put(&path, &with_finalizers(&stored, &[MINE]))
            .expect_success();
        assert_eq!(
            (cluster().writes(&path), &after["metadata"]["finalizers"]),
            (vec!["patch 200".to_owned()], &json!([THEIRS, MINE]))
        );
    }
}

#[test]
fn a_role_without_patch_is_tried_once_and_remembered_per_caller() {
    let space = cluster().space();
    let proxy = cluster().proxy("");
    let (path, mut object) = space.widget(json!({"image": "a"}), &[]);
    for (user, finalizers) in [
        ("update-only", [MINE]),
        ("update-only", [THEIRS]),
        ("operator", [MINE]),
    ] {
        object = proxy
            .client
            .user(user)
            .put(&path, &with_finalizers(&object, &finalizers))
            .expect_success();
        assert_eq!(object["metadata"]["finalizers"], json!(finalizers));
    }
    assert_eq!(
        cluster().writes(&path),
        ["patch 403", "update 200", "update 200", "patch 200"]
    );
    assert_eq!(
        proxy.metric("updates_total", "action=repair reason=patch_forbidden"),
        2
    );

    let configured = cluster().proxy("send: put");
    configured
        .client
        .put(&path, &with_finalizers(&object, &[]))
        .expect_success();
    assert_eq!(cluster().writes(&path)[4..], ["update 200"]);
    assert_eq!(
        configured.metric("updates_total", "action=repair reason=configured"),
        1
    );
}

#[test]
fn every_request_is_made_as_the_caller() {
    let space = cluster().space();
    let proxy = cluster().proxy("");
    let (path, stored) = space.widget(json!({"image": "a"}), &[]);
    let caller = proxy
        .client
        .user("admin")
        .with("impersonate-user", "write-only");
    caller
        .put(&path, &with_finalizers(&stored, &[MINE]))
        .expect_success();
    assert_eq!(
        proxy.metric("updates_total", "action=forward reason=lookup_forbidden"),
        1
    );
}

#[test]
fn doubtful_writes_get_the_servers_own_answer_and_a_named_reason() {
    let space = cluster().space();
    let proxy = cluster().proxy("");
    let (path, stored) = space.widget(json!({"image": "a"}), &[]);
    let changed = |changes| edited(&with_finalizers(&stored, &[MINE]), changes).to_string();
    let body = changed(json!({}));
    let json = ("content-type", "application/json");
    let cases = [
        (
            "no_version",
            "?dryRun=All",
            json,
            changed(json!({"/metadata/resourceVersion": "DROP"})),
        ),
        (
            "mismatch",
            "?dryRun=All",
            json,
            changed(json!({"/metadata/name": "x"})),
        ),
        (
            "malformed",
            "?dryRun=All",
            json,
            body[..body.len() - 9].to_owned(),
        ),
        (
            "duplicate_key",
            "?dryRun=All",
            json,
            body.replace(r#""image":"a""#, r#""image":"a","image":"a""#),
        ),
        ("too_complex", "?dryRun=All", json, "[".repeat(100_000)),
        (
            "too_large",
            "?dryRun=All",
            json,
            format!("{body}{}", " ".repeat(3 << 20)),
        ),
        ("query", "?dryRun=All&force=1", json, body.clone()),
        (
            "media_type",
            "?dryRun=All",
            ("content-type", "application/yaml"),
            body.clone(),
        ),
        (
            "compressed",
            "?dryRun=All",
            ("content-encoding", "gzip"),
            body.clone(),
        ),
        ("subresource", "/status?dryRun=All", json, body.clone()),
        ("not_an_object", "/?dryRun=All", json, body.clone()),
    ];
    for (reason, suffix, (name, value), body) in cases {
        let url = format!("{path}{suffix}");
        let [direct, proxied] = [cluster().admin.user("operator"), proxy.client.clone()]
            .map(|client| client.with(name, value).call("PUT", &url, body.clone()));
        assert_eq!(
            (proxied.code, &proxied.json()["message"]),
            (direct.code, &direct.json()["message"]),
            "{reason}"
        );
        assert_eq!(
            proxy.metric("updates_total", &format!("action=forward reason={reason}")),
            1,
            "{reason}"
        );
    }
    assert!(
        cluster()
            .requests(&path)
            .iter()
            .all(|request| request.starts_with("update")),
        "none is worth a lookup"
    );
    assert_eq!(space.get(&path), stored);
}

#[test]
fn leader_election_never_waits_for_a_lookup() {
    let space = cluster().space();
    let proxy = cluster().proxy("");
    let lock =
        json!({"metadata": {"annotations": {"control-plane.alpha.kubernetes.io/leader": "{}"}}});
    for (path, stored) in [
        space.create("coordination.k8s.io/v1", "Lease", json!({})),
        space.create("v1", "ConfigMap", lock),
    ] {
        proxy.client.put(&path, &stored).expect_success();
        assert_eq!(cluster().requests(&path), ["update 200"]);
    }
}

#[test]
fn a_new_kind_or_field_is_learned_at_once_and_fetched_once() {
    let space = cluster().space();
    let proxy = cluster().proxy("empties: drop");
    let group = unique("g") + ".test";
    let text = json!({"type": "string"});
    cluster().install(&group, "First", json!({"wait": text}));
    let objects = [0; 8].map(|_| {
        space.create(
            &format!("{group}/v1"),
            "First",
            json!({"spec": {"wait": "90s"}}),
        )
    });
    let respell = |(path, stored): &(String, Value), field: &str| {
        let after = proxy
            .client
            .put(
                path,
                &edited(
                    &with_finalizers(stored, &[MINE]),
                    json!({"/spec/wait": "1m30s", field: ""}),
                ),
            )
            .expect_success();
        assert_eq!(after["spec"], stored["spec"]);
    };
    std::thread::scope(|scope| {
        for object in &objects {
            scope.spawn(|| respell(object, "/metadata/generateName"));
        }
    });
    assert_eq!(proxy.metric("lookups_total", "lookup=schema"), 1);

    let crd = cluster().install(&group, "Second", json!({"wait": text}));
    let create = || {
        space.create(
            &format!("{group}/v1"),
            "Second",
            json!({"spec": {"wait": "90s"}}),
        )
    };
    respell(&create(), "/metadata/generateName");
    let added =
        json!({"/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/novelty": text});
    cluster()
        .admin
        .put(&crd, &edited(&space.get(&crd), added))
        .expect_success();
    cluster().wait_for_schema(&group, "novelty");
    respell(&create(), "/spec/novelty");
}

#[test]
fn made_up_paths_get_no_labels_of_their_own() {
    let proxy = cluster().proxy("");
    for n in 0..20 {
        let object = json!({"metadata": {"name": "x", "resourceVersion": "1"}});
        assert!(
            proxy
                .client
                .user(["operator", "nobody"][n % 2])
                .put(&format!("/apis/g{n}.test/v1/r{n}/x"), &object)
                .code
                >= 400
        );
    }
    assert_eq!(
        [
            proxy.metric("updates_total", ""),
            proxy.metric("updates_total", "group=other resource=other")
        ],
        [20, 20]
    );
}

#[test]
fn no_token_or_value_is_logged_at_any_level() {
    let space = cluster().space();
    let proxy = cluster().proxy_as(
        "update-only",
        &["--log-level", "trace", "--log-format", "json"],
    );
    let (secret, stored) =
        space.create("v1", "Secret", json!({"data": {"hidden-key": "aGlkZGVu"}}));
    let held = proxy
        .client
        .put(&secret, &with_finalizers(&stored, &[MINE]))
        .expect_success();
    proxy
        .client
        .put(
            &secret,
            &edited(&held, json!({"/data/hidden-key": "aGlkZGVuMg=="})),
        )
        .expect_success();
    let (widget, stored) = space.widget(
        json!({"packages": {"hidden-key": {"cpu": "7000m"}}, "template": {"hidden-key": 1}}),
        &[],
    );
    proxy
        .client
        .put(
            &widget,
            &edited(&stored, json!({"/spec/packages/hidden-key/cpu": "7", "/spec/template/hidden-key": "hidden"})),
        )
        .expect_success();
    proxy.client.call("PUT", &secret, "{\"hidden");

    let log = proxy.process.log();
    assert!(
        log.lines()
            .all(|line| serde_json::from_str::<Value>(line).is_ok())
            && log.contains("secrets"),
        "{log}"
    );
    let shown = [log, proxy.admin("/metrics").1, proxy.admin("/report").1].concat();
    for word in [
        "hidden",
        "aGlkZGVu",
        "7000m",
        "update-only",
        &proxy.folder.read("state/caller.token"),
    ] {
        assert!(!shown.contains(word), "{word} is in: {shown}");
    }
}

#[test]
fn a_status_is_stored_from_the_moment_that_its_crd_drops_the_subresource() {
    let space = cluster().space();
    let proxy = cluster().proxy("");
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": open}, "subresources": {"status": {}}});
    let spec = json!({"group": "dropping.test", "scope": "Namespaced", "names": {"kind": "Drop", "plural": "drops"}, "versions": [version]});
    cluster().install_crd(&json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "drops.dropping.test"}, "spec": spec}));
    let (path, stored) = space.create("dropping.test/v1", "Drop", json!({"spec": {}}));
    let client = proxy.client.user("admin");
    let sent = edited(&stored, json!({"/status/phase": "Ready"}));
    assert_eq!(client.put(&path, &sent).expect_success(), stored);
    assert_eq!(proxy.metric("updates_total", "action=patch"), 1);

    let crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/drops.dropping.test";
    let versions = [edited(&version, json!({"/subresources": "DROP"}))];
    cluster()
        .admin
        .merge(crd, json!({"spec": {"versions": versions}}));
    wait_until("the subresource to go", || {
        cluster().admin.get(&format!("{path}/status")).code == 404
    });
    assert_eq!(
        client.put(&path, &sent).expect_success()["status"],
        sent["status"]
    );
}
