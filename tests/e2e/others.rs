//! Writes that would erase what others have put on an object.

use crate::support::*;

const KEEP: &str = "others: keep";
pub(super) const MERGE: &str = "application/merge-patch+json";
const JSON_PATCH: &str = "application/json-patch+json";
const STRATEGIC: &str = "application/strategic-merge-patch+json";
const CONTAINERS: &str = "/spec/template/spec/containers";

pub(super) fn patch(client: &Client, media_type: &str, path: &str, body: &Value) -> Reply {
    client
        .with("content-type", media_type)
        .call("PATCH", path, body.to_string())
}

/// A proxy whose caller may write anything. It writes as the manager `me`.
pub(super) fn admins_proxy(config: &str) -> (Proxy, Client) {
    let proxy = cluster().proxy(config);
    let client = proxy.client.user("admin").with("user-agent", "me");
    (proxy, client)
}

fn deployment() -> Value {
    let main = json!({"name": "main", "image": "a:1", "ports": [{"containerPort": 80}]});
    let template = json!({"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [main]}});
    let spec =
        json!({"replicas": 1, "selector": {"matchLabels": {"app": "a"}}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "d"}, "spec": spec})
}

/// The operator's Deployment, with a mesh's additions. Gives its path and its stored form.
pub(super) fn meshed(space: &Space<'_>) -> (String, Value) {
    let collection = space.collection("apps/v1", "deployments");
    let admin = &space.cluster.admin;
    admin
        .post(&format!("{collection}?fieldManager=me"), &deployment())
        .expect_success();

    let containers = json!([{"name": "main", "ports": [{"containerPort": 80, "name": "web"}]}, {"name": "proxy", "image": "p:1"}]);
    let metadata = json!({"annotations": {"mesh.test/note": "n"}, "finalizers": [THEIRS]});
    let added =
        json!({"metadata": metadata, "spec": {"template": {"spec": {"containers": containers}}}});
    let stored = patch(
        admin,
        STRATEGIC,
        &format!("{collection}/d?fieldManager=mesh"),
        &added,
    );
    (format!("{collection}/d"), stored.expect_success())
}

#[test]
fn every_verb_keeps_the_meshs_entries_and_delivers_the_edit() {
    let (proxy, client) = admins_proxy(KEEP);
    let wanted = edited(
        &deployment(),
        json!({"/spec/template/spec/containers/0/image": "a:2"}),
    );
    let pod = &wanted["spec"]["template"]["spec"];
    let replacing = edited(pod, json!({"/$patch": "replace"}));
    let bare = json!({"annotations": null, "finalizers": null});
    let writes = [
        ("PUT", "application/json", wanted.clone()),
        (
            "PATCH",
            MERGE,
            json!({"metadata": bare, "spec": wanted["spec"]}),
        ),
        (
            "PATCH",
            STRATEGIC,
            json!({"metadata": bare, "spec": {"template": {"spec": replacing}}}),
        ),
        (
            "PATCH",
            JSON_PATCH,
            json!([{"op": "remove", "path": "/metadata/annotations"}, {"op": "replace", "path": "/spec", "value": wanted["spec"]}]),
        ),
    ];
    for (method, media_type, body) in writes {
        let space = cluster().space();
        let (path, before) = meshed(&space);
        let client = client.with("content-type", media_type);
        let trial = client
            .call(method, &format!("{path}?dryRun=All"), body.to_string())
            .expect_success();
        assert_eq!(space.get(&path), before, "{media_type}");

        let reply = client
            .call(method, &path, body.to_string())
            .expect_success();
        assert_eq!(reply, space.get(&path), "{media_type}");
        assert_eq!(reply["spec"], trial["spec"], "{media_type}");
        assert_eq!(
            reply["spec"],
            edited(
                &before["spec"],
                json!({"/template/spec/containers/0/image": "a:2"})
            ),
            "{media_type}"
        );
        for key in ["annotations", "finalizers"] {
            assert_eq!(
                reply["metadata"][key], before["metadata"][key],
                "{media_type}"
            );
        }
        assert_eq!(
            entry_of(&reply, "mesh"),
            entry_of(&before, "mesh"),
            "{media_type}"
        );

        let idle = client
            .call(method, &path, body.to_string())
            .expect_success();
        assert_eq!(idle, reply, "{media_type}: a second pass stores nothing");
    }
    assert_eq!(proxy.metric("others_entries_total", "fate=erased"), 0);
    assert!(
        proxy
            .report("text")
            .contains("kept /spec/template/spec/containers/* of mesh")
    );
}

fn entry_of(object: &Value, manager: &str) -> Value {
    let mut entries = object["metadata"]["managedFields"]
        .as_array()
        .unwrap()
        .iter();
    entries.find(|entry| entry["manager"] == manager).unwrap()["fieldsV1"].clone()
}

#[test]
fn the_callers_own_preconditions_fail_as_they_do_directly() {
    let space = cluster().space();
    let (_proxy, client) = admins_proxy(KEEP);
    let (path, before) = meshed(&space);
    let erase = json!({"op": "remove", "path": "/metadata/annotations"});
    let cases = [
        (
            MERGE,
            "",
            json!({"metadata": {"annotations": null, "resourceVersion": "1"}}),
        ),
        (
            MERGE,
            "",
            json!({"metadata": {"annotations": null, "uid": "other"}}),
        ),
        (
            MERGE,
            "",
            json!({"metadata": {"annotations": null}, "spec": {"replicas": -1}}),
        ),
        (
            MERGE,
            "?fieldValidation=Strict",
            json!({"metadata": {"annotations": null}, "spec": {"unknown": 1}}),
        ),
        (
            STRATEGIC,
            "?fieldValidation=Strict",
            json!({"metadata": {"annotations": null}, "spec": {"unknown": [1]}}),
        ),
        (
            JSON_PATCH,
            "",
            json!([{"op": "test", "path": "/spec/replicas", "value": 9}, erase]),
        ),
        (JSON_PATCH, "", json!([erase, erase])),
        (
            JSON_PATCH,
            "",
            json!([erase, {"op": "replace", "path": "/metadata/resourceVersion", "value": "1"}]),
        ),
    ];
    for (media_type, query, body) in cases {
        let [direct, proxied] = [&cluster().admin, &client]
            .map(|via| patch(via, media_type, &format!("{path}{query}"), &body).code);
        assert!(
            direct >= 400 && direct == proxied,
            "{body}: {direct} {proxied}"
        );
    }
    assert_eq!(space.get(&path), before);
}

#[test]
fn a_composed_write_that_is_refused_gives_way_to_the_original() {
    let (proxy, client) = admins_proxy(KEEP);
    let recreate = edited(
        &deployment(),
        json!({"/spec/strategy": {"type": "Recreate"}}),
    );
    for is_put in [true, false] {
        let space = cluster().space();
        let (path, _) = meshed(&space);
        let surge = json!({"spec": {"strategy": {"rollingUpdate": {"maxSurge": 3}}}});
        cluster()
            .admin
            .merge(&format!("{path}?fieldManager=tuner"), surge);

        let reply = if is_put {
            client.put(&path, &recreate)
        } else {
            patch(
                &client,
                MERGE,
                &path,
                &json!({"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}, "revisionHistoryLimit": null, "progressDeadlineSeconds": null}}),
            )
        };
        assert_eq!(
            reply.expect_success()["spec"]["strategy"],
            json!({"type": "Recreate"})
        );
    }
    assert_eq!(proxy.metric("updates_total", "reason=refused"), 1);
    assert_eq!(proxy.metric("guarded_patches_total", "outcome=refused"), 1);
}

#[test]
fn blind_finalizer_lists_lose_nothing_in_a_race() {
    let space = cluster().space();
    let proxy = cluster().proxy(KEEP);
    let (path, _) = space.widget(json!({}), &[]);
    let set = |manager: &str, list: Value| {
        let body = json!({"metadata": {"finalizers": list}});
        patch(
            &proxy.client,
            MERGE,
            &format!("{path}?fieldManager={manager}"),
            &body,
        )
    };
    std::thread::scope(|scope| {
        for name in ["a", "b", "c", "d"] {
            scope.spawn(move || set(name, json!([format!("{name}.test/hold")])).expect_success());
        }
    });
    assert_eq!(
        space.get(&path)["metadata"]["finalizers"]
            .as_array()
            .unwrap()
            .len(),
        4
    );

    cluster().admin.call("DELETE", &path, "").expect_success();
    set("b", json!([])).expect_success();
    assert_eq!(
        cluster().admin.get(&path).code,
        404,
        "during a deletion, the list is meant"
    );
}

#[test]
fn a_put_without_a_version_gets_no_conflict() {
    let space = cluster().space();
    let (_proxy, client) = admins_proxy(KEEP);
    let (path, _) = meshed(&space);
    for round in 0..5 {
        client.get(&path);
        let label = json!({"metadata": {"labels": {round.to_string(): "x"}}});
        cluster()
            .admin
            .merge(&format!("{path}?fieldManager=mesh"), label);
        let reply = client.put(&path, &deployment()).expect_success();
        assert_eq!(
            reply["metadata"]["labels"].as_object().unwrap().len(),
            round + 1
        );
    }
}

#[test]
fn the_report_names_a_fight_and_its_own_suggestion_ends_it() {
    let space = cluster().space();
    let (path, _) = meshed(&space);
    let round = |client: &Client| {
        let admin = &cluster().admin;
        admin.merge(
            &format!("{path}/scale?fieldManager=autoscaler"),
            json!({"spec": {"replicas": 3}}),
        );
        let read = admin.merge(
            &format!("{path}?fieldManager=mesh"),
            json!({"metadata": {"annotations": {"a": "b"}}}),
        );
        let version = json!({"/metadata/resourceVersion": read["metadata"]["resourceVersion"]});
        let after = client
            .put(&path, &edited(&deployment(), version))
            .expect_success();
        json!([
            after["spec"]["replicas"],
            after["metadata"]["annotations"]["a"]
        ])
    };

    let (proxy, client) = admins_proxy("");
    for _ in 0..3 {
        assert_eq!(round(&client), json!([1, null]));
    }
    let report = proxy.report("text");
    for words in [
        "erased /metadata/annotations/* of mesh (3 writes)",
        "overwrote /spec/replicas of autoscaler (3 writes)",
        "others: keep",
        "ignoreIfOwnedByOthers: /spec/replicas",
    ] {
        assert!(report.contains(words), "{report}");
    }

    let suggested = proxy.report("config");
    assert!(suggested.contains("others: keep"), "{suggested}");
    let (observer, client) = admins_proxy(&suggested.replace("mode: rewrite", "mode: observe"));
    assert_eq!(round(&client), json!([1, null]));
    assert!(
        observer
            .report("text")
            .contains("would keep /spec/replicas of autoscaler")
    );
    let (_fixed, client) = admins_proxy(&suggested);
    assert_eq!(round(&client), json!([3, "b"]));
}

/// The operator speaks protobuf, and rebuilds its Deployment whenever that changes.
#[test]
fn an_operator_stops_fighting_the_deployment_controller_and_a_restart_sticks() {
    let own = Cluster::start(&[]);
    let kubeconfig = own.kubeconfig("admin");
    let flags = [
        "--secure-port=0",
        "--leader-elect=false",
        "--controllers=deployment",
        "--kubeconfig",
        &kubeconfig,
    ];
    let _manager = Process::start(tool("kube-controller-manager").args(flags));
    let types = project("target/tools/rebuilder");
    let proxy = own.proxy_as(
        "admin",
        &["--config-text", KEEP, "--types", types.to_str().unwrap()],
    );
    let revision = "/metadata/annotations/deployment.kubernetes.io~1revision";

    let direct = own.space();
    let path = format!("{}/child", direct.collection("apps/v1", "deployments"));
    let operator = direct.operator("rebuilder", &kubeconfig, &[]);
    wait_until("a fight, in which each round raises the generation", || {
        own.admin.get(&path).json()["metadata"]["generation"].as_u64() > Some(5)
    });
    drop(operator);

    let proxied = own.space();
    let path = format!("{}/child", proxied.collection("apps/v1", "deployments"));
    let operator = proxied.operator("rebuilder", &proxy.kubeconfig(), &[]);
    wait_until("the first revision", || {
        own.admin.get(&path).json().pointer(revision).is_some()
    });
    let mut restart = own.kubectl(&kubeconfig);
    run(
        restart.args(["rollout", "restart", "deploy/child", "-n", &proxied.name]),
        "",
    )
    .expect_success();
    proxied.wait(&path, revision, json!("2"));

    wait_until("a pass of the operator's that has stored nothing", || {
        let version = proxied.get(&path)["metadata"]["resourceVersion"].to_string();
        operator.log().contains(&format!("at rest at {version}"))
    });
    let stored = proxied.get(&path);
    assert_eq!(stored["metadata"]["generation"], 2);
    assert!(
        stored["spec"]["template"]["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"]
            .is_string()
    );
    assert_eq!(
        stored.pointer(CONTAINERS).unwrap()[0]["image"],
        "example.invalid/app:1"
    );
    assert!(proxy.metric("compared_writes_total", "types=fitted") > 0);
}

#[test]
fn explain_names_the_owner() {
    let space = cluster().space();
    let (_, stored) = meshed(&space);
    let folder = Folder::new();
    let mut explain = putpatch();
    explain.args(["explain", "--config-text", KEEP, "--field-manager", "me"]);
    explain.args([
        folder.write("stored", stored.to_string()),
        folder.write("sent", deployment().to_string()),
    ]);
    let shown = run(&mut explain, "").expect_success();
    let row = shown
        .lines()
        .find(|row| row.starts_with("/metadata/annotations/mesh.test~1note"));
    assert!(
        row.is_some_and(|row| row.contains("mesh owns it")),
        "{shown}"
    );
}

#[test]
fn a_removal_from_the_object_as_it_was_read_arrives_and_is_no_erasure() {
    for config in [KEEP, ""] {
        let (proxy, client) = admins_proxy(config);
        let space = cluster().space();
        let (path, _) = meshed(&space);
        let read = cluster().admin.merge(
            &format!("{path}?fieldManager=kubectl-rollout"),
            json!({"spec": {"paused": true}}),
        );
        let main = &read.pointer(CONTAINERS).unwrap()[0];
        let sent = edited(
            &read,
            json!({"/spec/paused": "DROP", "/metadata/finalizers": "DROP", CONTAINERS: [main]}),
        );
        let after = client.put(&path, &sent).expect_success();
        assert_eq!(
            (&after["spec"], &after["metadata"]["finalizers"]),
            (&sent["spec"], &Value::Null),
            "{config}"
        );
        assert!(proxy.brief_report().starts_with("Protected"), "{config}");
    }
}

#[test]
fn a_dry_runs_placeholder_port_is_not_sent() {
    let (proxy, client) = admins_proxy(KEEP);
    let space = cluster().space();
    let ports = json!([{"name": "a", "port": 1}]);
    let paths = [(); 2].map(|()| {
        space
            .create(
                "v1",
                "Service",
                json!({"metadata": {"annotations": {"a": "b"}}, "spec": {"ports": ports}}),
            )
            .0
    });
    // The second would be given the same placeholder as the first.
    for path in paths {
        let body = json!({"metadata": {"annotations": null}, "spec": {"type": "NodePort", "ports": ports}});
        let after = patch(&client, STRATEGIC, &path, &body).expect_success();
        assert_eq!(after["metadata"]["annotations"], json!({"a": "b"}));
        assert!(after["spec"]["ports"][0]["nodePort"].is_number());
    }
    assert_eq!(proxy.metric("guarded_patches_total", "outcome=composed"), 2);
}

#[test]
fn a_key_that_another_has_applied_as_string_data_stays() {
    let (_proxy, client) = admins_proxy(KEEP);
    let space = cluster().space();
    let (path, stored) = space.create("v1", "Secret", json!({"stringData": {"theirs": "v"}}));
    let sent = edited(&stored, json!({"/data": {"mine": "dg=="}}));
    let after = client.put(&path, &sent).expect_success();
    assert_eq!(after["data"], json!({"mine": "dg==", "theirs": "dg=="}));
}

#[test]
fn two_operators_called_manager_are_told_apart_by_domain_or_else_reported() {
    let (proxy, client) = admins_proxy(KEEP);
    let client = client.with("user-agent", "manager");
    let collection = cluster().space().collection("v1", "configmaps");
    let owner = json!({"apiVersion": "own.test/v1", "kind": "Parent", "name": "p", "uid": "1", "controller": true});
    let bare = json!({"metadata": {"name": "c", "ownerReferences": [owner]}});
    let own = json!({"/metadata/annotations": {"prometheus.io/scrape": "true", "own.test/a": "b"}});
    client
        .post(&collection, &edited(&bare, own))
        .expect_success();
    let path = format!("{collection}/c");
    for _ in 0..2 {
        assert!(proxy.brief_report().starts_with("Protected"));
        let theirs = json!({"metadata": {"annotations": {"mesh.test/note": "n", "plain": "n"}}});
        cluster()
            .admin
            .merge(&format!("{path}?fieldManager=manager"), theirs);
        let after = client.put(&path, &bare).expect_success();
        assert_eq!(
            after["metadata"]["annotations"],
            json!({"mesh.test/note": "n"})
        );
    }
    wait_until("the finding", || {
        proxy.brief_report().contains("Both operators write as")
    });
}
