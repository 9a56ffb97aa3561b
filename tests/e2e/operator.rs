//! The Go operator, each time first without putpatch, to show the harm.

use crate::support::*;

/// Runs a story directly and then through a proxy, and returns both results. It gets a namespace
/// and a kubeconfig.
fn both_ways<T>(user: &str, story: impl Fn(&Space<'_>, &str) -> T) -> (T, T, Proxy) {
    let proxy = cluster().proxy_as(user, &[]);
    (
        story(&cluster().space(), &cluster().kubeconfig(user)),
        story(&cluster().space(), &proxy.kubeconfig()),
        proxy,
    )
}

fn accepted(path: &str) -> Vec<String> {
    cluster()
        .writes(path)
        .into_iter()
        .filter_map(|write| Some(write.strip_suffix(" 200")?.to_owned()))
        .collect()
}

#[test]
fn a_finalizer_leaves_quantities_as_they_were_applied() {
    let (direct, proxied, proxy) = both_ways("operator", |space, kubeconfig| {
        let _operator = space.operator("operator", kubeconfig, &[]);
        let (path, _) = space.widget(
            json!({"image": "a", "cpuLimit": "4000m", "memoryLimit": "8192Mi"}),
            &[],
        );
        let ready = space.wait(&path, "/status/phase", json!("Ready"));
        assert_eq!(ready["metadata"]["finalizers"], json!([MINE]));
        space.delete_and_wait(&path);
        wait_until("the removal's audit entry", || {
            accepted(&path)
                .last()
                .is_some_and(|last| last != "update/status")
        });
        (
            json!([ready["spec"]["cpuLimit"], ready["spec"]["memoryLimit"]]),
            path,
        )
    });
    assert_eq!(direct.0, json!(["4", "8Gi"]));
    assert!(!accepted(&direct.1).contains(&"patch".to_owned()));

    assert_eq!(proxied.0, json!(["4000m", "8192Mi"]));
    let writes = accepted(&proxied.1);
    assert_eq!(writes[0], "patch");
    assert_eq!(
        writes[writes.len() - 2..],
        ["update/status", "patch"],
        "the status write precedes the removal"
    );
    let patches: Vec<_> = cluster()
        .audit(&proxied.1)
        .into_iter()
        // A reconcile from the operator's cache can repeat the removal, and gets a 404.
        .filter(|event| event["verb"] == "patch" && event["responseStatus"]["code"] == 200)
        .map(|event| event["requestObject"].clone())
        .collect();
    for patch in &patches {
        assert!(patch["metadata"]["resourceVersion"].is_string());
        assert_eq!(
            edited(
                patch,
                json!({"/metadata/finalizers": "DROP", "/metadata/resourceVersion": "DROP"})
            ),
            json!({"metadata": {}})
        );
    }
    let lists: Vec<_> = patches
        .iter()
        .filter_map(|patch| patch["metadata"].get("finalizers"))
        .collect();
    assert_eq!(lists, [&json!([MINE]), &json!([])]);
    assert!(
        proxy
            .process
            .log()
            .lines()
            .any(|line| line.contains("rewrote a write") && line.contains("/spec/cpuLimit"))
    );
}

#[test]
fn a_helm_release_upgrades_cleanly_under_a_role_without_patch() {
    let chart = Folder::new();
    chart.write(
        "Chart.yaml",
        "{apiVersion: v2, name: widget, version: 1.0.0}",
    );
    chart.write(
        "templates/widget.yaml",
        "apiVersion: legacy.test/v1\nkind: Widget\nmetadata: {name: w}\nspec:\n  replicas: {{ .Values.replicas }}\n  resources: {limits: {cpu: 1}}\n",
    );
    let (direct, proxied, proxy) = both_ways("update-only", |space, kubeconfig| {
        let helm = |verb: &str, replicas: &str| {
            let mut helm = tool("helm");
            helm.env("KUBECONFIG", cluster().kubeconfig("admin"))
                .env("HOME", chart.path("home"));
            run(
                helm.args([
                    verb,
                    "release",
                    &chart.path(""),
                    "-n",
                    &space.name,
                    "--set",
                    replicas,
                ]),
                "",
            )
        };
        let _operator = space.operator("operator", kubeconfig, &[]);
        let path = format!("{}/w", space.widgets());
        helm("install", "replicas=1").expect_success();
        assert_eq!(
            space.wait(&path, "/status/phase", json!("Ready"))["spec"]["image"],
            "widget:1.0"
        );
        wait_until("a no-op Update", || {
            accepted(&path)
                .iter()
                .filter(|write| *write == "update")
                .count()
                >= 3
        });
        (
            helm("upgrade", "replicas=2"),
            space.get(&path)["spec"].clone(),
        )
    });
    assert!(
        direct.0.code != Some(0) && direct.0.err.contains("conflict"),
        "{}",
        direct.0.err
    );
    proxied.0.expect_success();
    assert_eq!(
        (&proxied.1["resources"], &proxied.1["replicas"]),
        (&json!({"limits": {"cpu": 1}}), &json!(2))
    );
    assert!(proxy.metric("updates_total", "action=repair reason=patch_forbidden") >= 2);
}

/// The 409s that an operator got for an object before it had stored its finalizer there. `None` until it has.
fn conflicts_before_success(log: &str, path: &str) -> Option<usize> {
    let name = format!("name=\"{}\"", path.rsplit('/').next()?);
    let mut conflicts = 0;
    for line in log.lines().filter(|line| line.contains(&name)) {
        if line.contains("stored the finalizers") {
            return Some(conflicts);
        }
        conflicts += usize::from(line.contains("has been modified"));
    }
    None
}

/// A controller whose cache lags may then make its change again. That write is meant to conflict.
#[test]
fn racing_controllers_store_their_finalizers_at_the_first_try() {
    let names = ["a", "b", "c", "d"];
    let (direct, proxied, _) = both_ways("operator", |space, kubeconfig| {
        let operators = names.map(|name| {
            space.operator(
                "operator",
                kubeconfig,
                &["--name", name, "--finalizer-only", "--think", "300ms"],
            )
        });
        wait_until("the operators", || {
            operators
                .iter()
                .all(|operator| operator.log().contains("Starting workers"))
        });
        let paths = [0; 3].map(|_| space.widget(json!({"image": "a"}), &[]).0);
        let mut conflicts = 0;
        for path in &paths {
            for operator in &operators {
                conflicts += wait_for("the operator's finalizer", || {
                    conflicts_before_success(&operator.log(), path)
                });
            }
            let finalizers = &space.get(path)["metadata"]["finalizers"];
            assert_eq!(finalizers.as_array().map(Vec::len), Some(4), "{finalizers}");
        }
        for path in &paths {
            space.delete_and_wait(path);
        }
        conflicts
    });
    assert!(direct >= 3, "only {direct} conflicts without putpatch");
    assert_eq!(proxied, 0);
}

/// Returns the verbs with which a finalizer was added to and removed from each built-in kind.
fn hold_built_in_kinds(program: &str, space: &Space<'_>, kubeconfig: &str) -> Vec<String> {
    let _operator = space.operator(
        program,
        kubeconfig,
        &["--hold", "Secret,Service,PersistentVolumeClaim,Pod"],
    );
    let objects = [
        ("Secret", json!({"data": {"key": "AAEC"}})),
        ("Service", json!({"spec": {"ports": [{"port": 80}]}})),
        (
            "PersistentVolumeClaim",
            json!({"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}),
        ),
        (
            "Pod",
            json!({"spec": {"containers": [{"name": "main", "image": "main:1"}]}}),
        ),
    ];
    let hold = |(kind, manifest): (&str, Value)| {
        let (path, stored) = space.create("v1", kind, manifest);
        let has_mine = |object: &Value| {
            object["metadata"]["finalizers"]
                .as_array()
                .is_some_and(|all| all.contains(&json!(MINE)))
        };
        let held = wait_for("the finalizer", || Some(space.get(&path)).filter(has_mine));
        assert_eq!(
            (&held["spec"], &held["data"]),
            (&stored["spec"], &stored["data"])
        );
        cluster().admin.call("DELETE", &path, "").expect_success();
        wait_until("its removal", || {
            !has_mine(&cluster().admin.get(&path).json())
        });
        // The server logs a write a moment after others can see it.
        wait_until("the removal's audit entry", || accepted(&path).len() >= 2);
        format!("{kind}: {}", accepted(&path).join(" "))
    };
    objects.into_iter().map(hold).collect()
}

#[test]
fn protobuf_finalizers_become_patches() {
    let (direct, proxied, _) = both_ways("operator", |space, kubeconfig| {
        hold_built_in_kinds("operator", space, kubeconfig)
    });
    assert!(
        direct
            .iter()
            .all(|writes| writes.ends_with(": update update")),
        "{direct:?}"
    );
    // The client writes a Pod's status.observedGeneration, which servers before 1.33 do not know.
    let comparable = if cluster().minor_version() >= 33 {
        4
    } else {
        3
    };
    assert!(
        proxied[..comparable]
            .iter()
            .all(|writes| writes.ends_with(": patch patch")),
        "{proxied:?}"
    );
}

#[test]
fn without_types_protobuf_from_an_old_client_is_patched_on_request() {
    let proxy = cluster().proxy_without_types("operator", &["--config-text=empties: drop"]);
    let writes = hold_built_in_kinds("old-operator", &cluster().space(), &proxy.kubeconfig());
    let pod = if cluster().minor_version() == 29 {
        "Pod: patch patch"
    } else {
        // The removal deletes the Pod, so what else differs is moot.
        "Pod: update patch"
    };
    assert_eq!(
        writes,
        [
            "Secret: patch patch",
            "Service: patch patch",
            "PersistentVolumeClaim: patch patch",
            pod
        ]
    );
}

#[test]
fn the_operator_carries_on_after_putpatch_is_killed() {
    let space = cluster().space();
    let mut proxy = cluster().proxy_as("operator", &[]);
    let mut operator = space.operator("operator", &proxy.kubeconfig(), &[]);
    let files =
        |proxy: &Proxy| ["state/ca.crt", "state/kubeconfig"].map(|file| proxy.folder.read(file));
    let before = files(&proxy);
    for _ in 0..2 {
        let (path, _) = space.widget(json!({"cpuLimit": "4000m"}), &[]);
        assert_eq!(
            space.wait(&path, "/status/phase", json!("Ready"))["spec"]["cpuLimit"],
            "4000m"
        );
        proxy.kill_and_restart();
    }
    assert!(operator.is_running());
    assert_eq!(files(&proxy), before);
}
