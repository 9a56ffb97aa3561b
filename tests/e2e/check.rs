//! `putpatch check`, as far as it needs no kubelet. `make test-node` has it meet real sidecars.

use crate::support::*;

fn check(user: &str, space: &Space<'_>, flags: &[&str]) -> Ran {
    let mut command = putpatch();
    command.args([
        "check",
        "-n",
        &space.name,
        "--kubeconfig",
        &cluster().kubeconfig(user),
    ]);
    run(command.args(flags), "")
}

fn add_pod(space: &Space<'_>, name: &str, annotations: Value) {
    let spec = json!({"containers": [{"name": "a", "image": "a"}]});
    space.create(
        "v1",
        "Pod",
        json!({"metadata": {"name": name, "annotations": annotations}, "spec": spec}),
    );
}

#[test]
fn a_pod_that_was_meant_to_have_a_sidecar_is_a_finding_with_its_cause() {
    let space = cluster().space();
    add_pod(&space, "older", json!({}));
    add_pod(&space, "opted-out", json!({"putpatch/inject": "disabled"}));
    let none = check("reader", &space, &["-o", "json"]);
    assert_eq!(
        json!([none.code, yaml(&none.out)[0]["findings"][0]["code"]]),
        json!([3, "no_sidecars"])
    );

    let label = json!({"metadata": {"labels": {"putpatch/inject": "enabled"}}});
    cluster()
        .admin
        .merge(&format!("/api/v1/namespaces/{}", space.name), label);
    add_pod(
        &space,
        "skipped",
        json!({"putpatch/skipped": "it has \u{1b}hostNetwork"}),
    );
    let ran = check("reader", &space, &[]);
    assert_eq!(ran.code, Some(3));
    for words in [
        "/older",
        "restart its workload",
        "no sidecar: it has  hostNetwork",
        "Checked 2 pods: 0 protected, 2 with findings",
    ] {
        assert!(ran.out.contains(words), "{words}: {}", ran.out);
    }
    let pod = &yaml(&check("reader", &space, &["-o", "json"]).out)[0]["pods"][0];
    assert_eq!(
        [&pod["name"], &pod["standing"], &pod["findings"][0]["code"]],
        ["older", "not_protected", "sidecar_missing"]
    );
}

#[test]
fn what_cannot_be_read_is_an_error_and_never_a_pass() {
    let space = cluster().space();
    check("no-list", &space, &[])
        .fails_with(&["lack the permission to list pods in the namespace"]);
    let misspelled = Space {
        cluster: cluster(),
        name: "no-such-space".to_owned(),
    };
    check("reader", &misspelled, &[]).fails_with(&["no-such-space", "not found"]);
}
