//! `putpatch scan` and `putpatch reclaim`.

use crate::support::*;

fn command(space: &Space<'_>, user: &str, arguments: &[&str], input: &str) -> Ran {
    let mut command = putpatch();
    command.args(arguments).args([
        "-n",
        &space.name,
        "--kubeconfig",
        &cluster().kubeconfig(user),
    ]);
    run(&mut command, input)
}

/// The objects that a scan finds.
fn scan(space: &Space<'_>, arguments: &[&str], input: &str) -> Value {
    let arguments = [&["scan", "-o", "json"], arguments].concat();
    yaml(&command(space, "reader", &arguments, input).expect_success())[0]["objects"].clone()
}

fn classes(object: &Value) -> Value {
    let fields = object["fields"].as_array().unwrap().iter();
    fields
        .map(|field| (field["path"].as_str().unwrap(), field["class"].clone()))
        .collect()
}

/// Writes as an operator does without putpatch.
fn damage(space: &Space<'_>, path: &str, changes: Value) {
    cluster()
        .admin
        .user("operator")
        .put(path, &edited(&space.get(path), changes))
        .expect_success();
}

fn widget(spec: Value) -> Value {
    json!({"apiVersion": "legacy.test/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": spec})
}

#[test]
fn a_helm_4_release_goes_from_a_failing_upgrade_to_a_passing_one_with_no_force() {
    let space = cluster().space();
    let folder = Folder::new();
    folder.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: widget, version: 1.0.0}",
    );
    let helm = |cpu: &str, replicas: u32| {
        let steps = json!([{"version": "1", "weight": 0}]);
        let spec =
            json!({"cpuLimit": cpu, "interval": "90s", "steps": steps, "replicas": replicas});
        folder.write("chart/templates/widget.yaml", widget(spec).to_string());
        let mut helm = tool("helm");
        helm.env("HOME", folder.path("home"))
            .env("KUBECONFIG", cluster().kubeconfig("admin"));
        run(
            helm.args([
                "upgrade",
                "--install",
                "demo",
                &folder.path("chart"),
                "-n",
                &space.name,
            ]),
            "",
        )
    };
    helm("4000m", 1).expect_success();
    let path = format!("{}/w", space.widgets());
    let operator = space.operator("operator", &cluster().kubeconfig("operator"), &[]);
    space.wait(&path, "/status/phase", json!("Ready"));
    drop(operator);
    assert!(helm("5000m", 2).err.contains("conflict"));

    let found = scan(&space, &[], "");
    assert_eq!(
        found[0]["source"],
        format!("Helm release {}/demo", space.name)
    );
    assert_eq!(
        classes(&found[0]),
        json!({"/spec/cpuLimit": "noise", "/spec/interval": "noise", "/spec/steps": "unknown"})
    );
    let types = project("target/tools/operator");
    let types = types.to_str().unwrap();
    assert_eq!(
        classes(&scan(&space, &["--types", types], "")[0])["/spec/steps"],
        "noise"
    );
    let told = command(&space, "reader", &["scan"], "").expect_success();
    for words in [
        "\"legacy-operator\" owns",
        "will conflict",
        "is \"legacy-operator\"",
        "post-renderer",
        "--types",
        &format!("putpatch reclaim -n {}", space.name),
    ] {
        assert!(told.contains(words), "{told}");
    }

    let before = space.get(&path);
    let plan = command(&space, "admin", &["reclaim", "--types", types], "").expect_success();
    for words in [
        "would give 3 fields back to helm",
        "/spec/steps/0/weight  applied 0, stored nothing",
    ] {
        assert!(plan.contains(words), "{plan}");
    }
    assert_eq!(space.get(&path), before);
    command(&space, "admin", &["reclaim", "--yes", "--types", types], "").expect_success();
    let spec = space.get(&path)["spec"].clone();
    assert_eq!(
        json!([spec["cpuLimit"], spec["replicas"], spec["image"]]),
        json!(["4000m", 1, "widget:1.0"])
    );
    assert_eq!(scan(&space, &[], ""), json!([]));
    helm("5000m", 2).expect_success();
}

#[test]
fn edits_stay_and_pending_changes_wait_however_the_file_was_saved() {
    let space = cluster().space();
    let tiers = json!([{"name": "a", "cpu": "2000m"}, {"name": "b", "version": "1"}]);
    let manifest = widget(json!({"image": "mine", "tiers": tiers, "replicas": 1}));
    let (path, _) = space.create("legacy.test/v1", "Widget", manifest.clone());
    damage(
        &space,
        &path,
        json!({"/spec/image": "theirs", "/spec/tiers/0/cpu": "2", "/spec/paused": true}),
    );

    let unknown = json!({"/spec/image": "unknown", "/spec/paused": "unknown", "/spec/tiers/0/cpu": "unknown"});
    assert_eq!(classes(&scan(&space, &["widget"], "")[0]), unknown);
    let pending = edited(
        &manifest,
        json!({"/spec/replicas": 2, "/spec/tiers/1/version": "2"}),
    );
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [pending]});
    for saved in [
        list.to_string(),
        list.to_string()
            .replace("\"image\":", "\"image\":\"overridden\",\"image\":"),
        format!("# twice\n{pending}").replace("\"image\":", "\"image\":\"theirs\",\"image\":"),
        format!("\u{feff}# mine\r\n---\r\n{pending}\r\n---\r\n"),
    ] {
        let found = scan(&space, &["-f", "-"], &saved);
        assert_eq!(
            classes(&found[0]),
            json!({"/spec/image": "edit", "/spec/tiers/0/cpu": "noise"})
        );
    }

    let before = space.get(&path);
    let refused = command(
        &space,
        "reader",
        &["reclaim", "--yes", "-f", "-"],
        &pending.to_string(),
    );
    assert!(
        refused.code == Some(1) && refused.out.contains("403"),
        "{}",
        refused.out
    );
    command(
        &space,
        "admin",
        &["reclaim", "--yes", "-f", "-"],
        &pending.to_string(),
    )
    .expect_success();
    assert_eq!(
        space.get(&path)["spec"],
        edited(&before["spec"], json!({"/tiers/0/cpu": "2000m"}))
    );
    let conflicts = space.apply(&path, &pending).json()["details"]["causes"].clone();
    assert_eq!(
        Value::from_iter(
            conflicts
                .as_array()
                .unwrap()
                .iter()
                .map(|cause| cause["field"].clone())
        ),
        json!([".spec.image"])
    );
}

#[test]
fn kubectls_annotation_is_a_manifest_and_survives() {
    for (applies, conflicts) in [(&[&[][..]][..], false), (&[&[], &["--server-side"]], true)] {
        let space = cluster().space();
        let manifest = widget(json!({"cpuLimit": "4000m", "image": "mine"})).to_string();
        for flags in applies {
            let mut kubectl = cluster().kubectl(&cluster().kubeconfig("admin"));
            run(
                kubectl
                    .args(["apply", "-n", &space.name, "-f", "-"])
                    .args(*flags),
                &manifest,
            )
            .expect_success();
        }
        let path = format!("{}/w", space.widgets());
        damage(
            &space,
            &path,
            json!({"/spec/cpuLimit": "4", "/spec/image": "theirs"}),
        );
        let found = scan(&space, &["widgets.legacy.test/w"], "");
        assert_eq!(
            (&found[0]["source"], &found[0]["conflicts"]),
            (&json!("kubectl apply"), &json!(conflicts))
        );

        let before = space.get(&path);
        command(&space, "admin", &["reclaim", "widgets", "--yes"], "").expect_success();
        let after = space.get(&path);
        assert_eq!(
            after["spec"],
            edited(&before["spec"], json!({"/cpuLimit": "4000m"}))
        );
        assert_eq!(
            after["metadata"]["annotations"],
            before["metadata"]["annotations"]
        );
    }
}

#[test]
fn no_secrets_value_is_printed() {
    let space = cluster().space();
    let manifest = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"key": "bWluZQ=="}});
    let (path, _) = space.create("v1", "Secret", manifest.clone());
    damage(&space, &path, json!({"/data/key": "dGhlaXJz"}));
    for arguments in [&["scan"][..], &["scan", "-o", "json"], &["reclaim"]] {
        let ran = command(
            &space,
            "admin",
            &[arguments, &["-f", "-"]].concat(),
            &manifest.to_string(),
        );
        let all = ran.err.clone() + &ran.expect_success();
        assert!(
            all.contains("/data/key") && !all.contains("bWluZQ") && !all.contains("dGhlaXJz"),
            "{all}"
        );
    }
}

#[test]
fn it_pages_only_reads_and_goes_on_past_what_it_may_not_read() {
    let space = cluster().space();
    for _ in 0..210 {
        space.create("v1", "ConfigMap", json!({}));
    }
    let (path, _) = space.create(
        "v1",
        "ConfigMap",
        json!({"metadata": {"name": "z", "labels": {"a": "b"}}, "data": {"a": "1"}}),
    );
    damage(&space, &path, json!({"/data/a": "2"}));
    assert_eq!(scan(&space, &["cm"], "")[0]["name"], "z");
    let events = cluster().audit(&space.collection("v1", "configmaps"));
    let own = events
        .iter()
        .filter(|event| event["user"]["username"] == "reader");
    assert_eq!(
        Value::from_iter(own.map(|event| event["verb"].clone())),
        json!(["list", "list"])
    );

    let ran = command(&space, "no-list", &["scan", "widgets,cm/z"], "");
    assert!(
        ran.err.contains("could not read widgets.legacy.test"),
        "{}",
        ran.err
    );
    assert!(ran.expect_success().contains("/data/a"));
    let partial = command(&space, "no-list", &["reclaim", "widgets"], "");
    assert!(
        partial.code == Some(1) && partial.out.contains("Not every object was reached"),
        "{}",
        partial.out
    );
    // Without a manifest, it is not known that a field was taken.
    for (resource, wanted) in [("cm/z", 0), ("widgets", 1), ("cm/absent", 0)] {
        let gate = command(&space, "no-list", &["scan", resource, "--exit-code"], "");
        assert_eq!(gate.code, Some(wanted), "{resource}");
    }
    command(&space, "reader", &["scan", "gadgets"], "").fails_with(&["gadgets"]);
    command(&space, "reader", &["scan", "-f", "-"], "a: b")
        .fails_with(&["standard input", "not a Kubernetes object"]);
}

#[test]
fn an_empty_value_in_a_built_in_kind_is_an_edit() {
    let space = cluster().space();
    let peer = json!({"namespaceSelector": {}, "podSelector": {"matchLabels": {"app": "web"}}});
    let policy = json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "p"}, "spec": {"podSelector": {}, "ingress": [{"from": [peer]}]}});
    let path = format!(
        "{}/p",
        space.collection("networking.k8s.io/v1", "networkpolicies")
    );
    space.apply(&path, &policy).expect_success();
    damage(
        &space,
        &path,
        json!({"/spec/ingress/0/from/0/namespaceSelector": "DROP"}),
    );

    let before = space.get(&path);
    let arguments = ["reclaim", "--yes", "--empties", "-f", "-"];
    let told = command(&space, "admin", &arguments, &policy.to_string()).expect_success();
    assert!(told.contains("edit     /spec/ingress"), "{told}");
    assert_eq!(space.get(&path), before);
}

#[test]
fn an_erased_field_is_drift_and_a_zero_that_the_server_drops_is_not() {
    let space = cluster().space();
    let ports = json!([{"name": "a", "port": 1}, {"name": "b", "port": 2}]);
    let spec = json!({"ports": ports, "publishNotReadyAddresses": false, "selector": {"a": "1", "b": "2"}});
    let manifest =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "s"}, "spec": spec});
    let (path, stored) = space.create("v1", "Service", manifest.clone());
    assert_eq!(scan(&space, &["-f", "-"], &manifest.to_string()), json!([]));

    damage(
        &space,
        &path,
        json!({"/spec/selector/b": "DROP", "/spec/ports": [stored["spec"]["ports"][0]]}),
    );
    let found = &scan(&space, &["-f", "-"], &manifest.to_string())[0];
    assert_eq!(classes(found)["/spec/ports/-"], "edit");
    assert_eq!(found["drifts"], true);
    assert_eq!(
        found["conflicts"],
        space.apply(&path, &manifest).code == 409
    );
}

#[test]
fn a_missing_zero_is_no_edit_and_the_types_settle_it() {
    let space = cluster().space();
    let manifest = widget(json!({"image": "a", "steps": []}));
    let (path, _) = space.create("legacy.test/v1", "Widget", manifest.clone());
    damage(&space, &path, json!({"/spec/steps": "DROP"}));
    let types = format!("--types={}", tool_path("operator"));
    for (flags, class) in [
        (&["-f", "-"][..], "unknown"),
        (&["-f", "-", &types], "noise"),
    ] {
        assert_eq!(
            classes(&scan(&space, flags, &manifest.to_string())[0])["/spec/steps"],
            class
        );
    }
    let gate = command(
        &space,
        "admin",
        &["scan", "-f", "-", "--exit-code"],
        &manifest.to_string(),
    );
    assert_eq!(gate.code, Some(3));
}

#[test]
fn reclaim_writes_no_erased_field_beside_the_noise_that_it_gives_back() {
    let space = cluster().space();
    let manifest = widget(json!({"image": "a", "cpuLimit": "4000m", "note": "mine"}));
    let (path, _) = space.create("legacy.test/v1", "Widget", manifest.clone());
    damage(
        &space,
        &path,
        json!({"/spec/cpuLimit": "4", "/spec/note": "DROP"}),
    );

    let arguments = ["reclaim", "--yes", "--empties", "-f", "-"];
    command(&space, "admin", &arguments, &manifest.to_string()).expect_success();
    let spec = &space.get(&path)["spec"];
    assert_eq!(spec["cpuLimit"], "4000m");
    assert_eq!(spec.get("note"), None);
}

#[test]
fn an_owner_in_another_api_version_never_gives_a_pass() {
    let space = cluster().space();
    let cpu = json!({"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 50}}});
    let spec = json!({"maxReplicas": 3, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "d"}, "metrics": [cpu]});
    let manifest = json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "h"}, "spec": spec});
    let (path, _) = space.create(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        manifest.clone(),
    );
    damage(
        &space,
        &path.replace("/v2/", "/v1/"),
        json!({"/spec/targetCPUUtilizationPercentage": 80}),
    );

    let found = &scan(&space, &["-f", "-"], &manifest.to_string())[0];
    assert_eq!(classes(found), json!({"/spec/metrics": "unknown"}));
    assert_eq!(
        (&found["conflicts"], &found["drifts"]),
        (&Value::Null, &json!(true))
    );
    assert_eq!(scan(&space, &["hpa"], "")[0]["conflicts"], Value::Null);
    assert_eq!(space.apply(&path, &manifest).code, 409);
}

#[test]
fn an_object_that_flux_has_moved_is_found_and_drifts() {
    let space = cluster().space();
    let path = format!("{}/w", space.widgets());
    let mut manifest = widget(json!({"cpuLimit": "4000m"}));
    let labelled = edited(
        &manifest,
        json!({"/metadata/labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}}),
    );
    let flux = cluster()
        .admin
        .with("content-type", "application/apply-patch+yaml");
    flux.call(
        "PATCH",
        &format!("{path}?fieldManager=kustomize-controller"),
        labelled.to_string(),
    )
    .expect_success();
    damage(&space, &path, json!({"/spec/cpuLimit": "4"}));

    manifest["metadata"]["namespace"] = json!("as-written");
    let found = &scan(&space, &["-f", "-"], &manifest.to_string())[0];
    assert_eq!(found["namespace"], space.name);
    assert_eq!(
        (&found["conflicts"], &found["drifts"]),
        (&json!(false), &json!(true))
    );
}
