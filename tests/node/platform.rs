//! What a platform's team goes through, from finding an operator to rolling out a change.

use super::site::{Site, node_command, on_node};
use crate::support::*;

/// A Deployment whose program is called `manager`, and whose role lets it write one custom API group.
fn operator(site: &Site, name: &str, group: &str, script: &str) {
    let rule = json!({"apiGroups": [group, "", "apps", "coordination.k8s.io"], "resources": ["*"], "verbs": ["*"]});
    let rbac = "rbac.authorization.k8s.io/v1";
    let metadata = json!({"name": name});
    site.apply(
        &json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}).to_string(),
    );
    site.apply(
        &json!({"apiVersion": rbac, "kind": "Role", "metadata": metadata, "rules": [rule]})
            .to_string(),
    );
    let (role, account) = (
        format!("--role={name}"),
        format!("--serviceaccount={}:{name}", site.name),
    );
    site.kubectl(&["create", "rolebinding", name, &role, &account], "")
        .expect_success();

    let changes = json!({
        "/metadata/labels/app": name,
        "/spec/serviceAccountName": name,
        "/spec/terminationGracePeriodSeconds": 1,
        "/spec/volumes": [{"name": "bin", "emptyDir": {}}],
        "/spec/containers/0/volumeMounts": [{"name": "bin", "mountPath": "/app"}],
    });
    let script = format!("cp /usr/local/bin/operator /app/manager; {script}");
    let named = json!({"/metadata/name": name, "/spec/selector/matchLabels/app": name});
    site.apply(&edited(&site.scripted(1001, &script, changes), named).to_string());
}

fn helm(site: &Site, values: &str) -> Ran {
    let mut helm = node_command("helm");
    helm.args([
        "upgrade",
        "--install",
        "putpatch",
        "-n",
        &site.name,
        "-f",
        "-",
    ]);
    run(helm.arg(project("deploy/chart")), values)
}

/// The chart's policy is one for the whole cluster, so this runs by itself.
#[test]
#[ignore = "needs root: make test-node"]
fn the_chart_protects_the_operator_that_scan_names() {
    let site = Site::new();
    let start = format!(
        "exec /app/manager --user-agent= --in-cluster --namespace {}",
        site.name
    );
    operator(&site, "widgets", "legacy.test", &start);
    operator(&site, "queues", "queues.test", "exec sleep 3600");
    operator(&site, "vaults", "vaults.test", "exec sleep 3600");
    assert_eq!(site.reconciled(&site.add_widget())[0], "4");
    assert_eq!(site.putpatch(&["check"]).code, Some(3));

    let values = "{image: 'example.com/putpatch:1', policy: {config: {resources: [{resource: widgets.legacy.test, rebase: always}]}}}";
    helm(&site, values).expect_success();
    let scanned = site
        .putpatch(&["scan", "widgets", "-o", "json"])
        .expect_success();
    let operators = yaml(&scanned)[0]["operators"].clone();
    let row = &operators[0];
    assert_eq!(
        json!([
            row["manager"],
            row["workload"]["name"],
            row["isGuess"],
            row["hasSidecar"],
            operators[1]
        ]),
        json!(["manager", "widgets", false, false, null])
    );

    let trial = [
        "run",
        "p",
        "--image=a",
        "--labels=putpatch/inject=enabled",
        "--dry-run=server",
        "-o",
        "json",
    ];
    wait_until("the policy", || {
        site.kubectl(&trial, "").out.contains("putpatch-redirect")
    });
    on_node(row["command"].as_str().unwrap());
    assert_eq!(site.wait_for_findings(&[])["standing"], "protected");
    wait_until("the old pod to go", || {
        site.get("pods")["items"].as_array().unwrap().len() == 3
    });
    assert_eq!(site.reconciled(&site.add_widget())[0], "4000m");
    let config = site.putpatch(&["report", "-o", "config"]).expect_success();
    assert!(config.contains("rebase: always"), "{config}");

    helm(
        &site,
        &values.replace("policy: {", "policy: {sidecarArgs: [--log-fromat=json], "),
    )
    .fails_with_error("sidecarArgs");
    let old = site.wait_for_findings(&[]);
    helm(&site, &values.replace("putpatch:1", "putpatch:2")).expect_success();
    let named = site.wait_for_findings(&["sidecar_outdated"]);
    assert_eq!(
        json!([named["name"], named["image"]]),
        json!([old["name"], "example.com/putpatch:1"])
    );
}
