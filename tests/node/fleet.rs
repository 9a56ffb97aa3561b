//! `check`, `report` and `scan` with real sidecars, and a ConfigMap that a real kubelet swaps.

use super::site::{Site, inject};
use super::with_types;
use crate::support::*;

/// The operator, and beside it a helper that reaches the internet through a proxy.
fn with_proxied_helper(site: &Site) -> Value {
    // Nothing listens there.
    let proxy = json!([{"name": "HTTPS_PROXY", "value": "http://127.0.0.1:1"}]);
    let helper = json!({"name": "helper", "image": "example.com/pause:1", "env": proxy});
    let mut operator = site.operator(1001, json!({}));
    let containers = operator
        .pointer_mut("/spec/template/spec/containers")
        .unwrap();
    containers.as_array_mut().unwrap().insert(0, helper);
    operator
}

#[test]
#[ignore = "needs root: make test-node"]
fn a_helpers_proxy_does_not_cut_the_operator_off() {
    let site = Site::new();
    site.apply(&inject(&with_proxied_helper(&site), &[]));
    assert_eq!(site.reconciled(&site.add_widget()), with_types());
    let pod = site.wait_for_findings(&[]);
    assert!(
        pod["notes"][0]
            .as_str()
            .unwrap()
            .contains("differ in HTTPS_PROXY"),
        "{pod}"
    );
}

#[test]
#[ignore = "needs root: make test-node"]
fn an_upstream_that_cannot_be_reached_is_not_taken_for_standby() {
    let site = Site::new();
    let proxy =
        json!({"/spec/containers/0/env": [{"name": "HTTPS_PROXY", "value": "http://127.0.0.1:1"}]});
    site.apply(&inject(&site.operator(1001, proxy), &[]));
    assert_eq!(
        site.wait_for_findings(&["upstream_unreachable"])["standing"],
        "not_protected"
    );
    let report = site.putpatch(&["report"]).expect_success();
    assert!(
        report.contains("Not protected. putpatch cannot reach the apiserver")
            && !report.contains("standby"),
        "{report}"
    );
}

#[test]
#[ignore = "needs root: make test-node"]
fn a_sidecar_that_cannot_start_is_a_finding() {
    let site = Site::new();
    let injected = inject(&site.operator(1001, json!({})), &[]);
    site.apply(&injected.replace("example.com/putpatch:1", "Not An Image"));
    wait_until("the cause", || {
        site.wait_for_findings(&["sidecar_not_ready"])
            .to_string()
            .contains("InvalidImageName")
    });
}

fn set_config(site: &Site, text: &str) {
    let config = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "rules"}, "data": {"config.yaml": text}});
    site.apply(&config.to_string());
    // The kubelet looks at a pod's volumes once a minute, and whenever the pod changes.
    site.kubectl(
        &[
            "annotate",
            "pods",
            "--all",
            "--overwrite",
            &unique("nudge="),
        ],
        "",
    )
    .expect_success();
}

#[test]
#[ignore = "needs root: make test-node"]
fn from_observing_to_rewriting_and_mending_restarts_nothing() {
    let site = Site::new();
    site.apply(&inject(
        &site.operator(1001, json!({})),
        &["--config-map=rules"],
    ));
    assert_eq!(
        site.wait_for_findings(&["config_refused"])["mode"],
        "observe"
    );
    let uid = site.pod()["metadata"]["uid"].clone();

    set_config(&site, "mode: observe");
    assert_eq!(site.wait_for_findings(&[])["standing"], "not_protected");
    let spec = json!({"cpuLimit": "4000m", "image": "a", "steps": [{"name": "a", "weight": 0}]});
    let manifest = json!({"apiVersion": "legacy.test/v1", "kind": "Widget", "metadata": {"name": "damaged"}, "spec": spec});
    site.apply(&manifest.to_string());
    assert_eq!(site.reconciled("widget/damaged")[0], "4");
    site.wait_for_findings(&["fields_taken"]);

    let folder = Folder::new();
    let file = folder.write("widget.json", manifest.to_string());
    assert!(
        site.putpatch(&["reclaim", "-f", &file])
            .err
            .contains("Deployment/operator to rewrite mode")
    );

    set_config(
        &site,
        &site
            .putpatch(&["report", "deploy/operator", "-o", "config"])
            .expect_success(),
    );
    wait_until("rewrite mode", || {
        site.wait_for_findings(&["fields_taken"])["mode"] == "rewrite"
    });
    assert_eq!(site.reconciled(&site.add_widget()), with_types());

    // Only the types in the sidecar can show that the zero in `steps` vanished by noise.
    let reclaimed = site.putpatch(&["reclaim", "-f", &file, "--yes"]);
    assert!(!reclaimed.err.contains("warning"), "{}", reclaimed.err);
    assert_eq!(
        site.get("widget/damaged")["spec"]["steps"],
        spec["steps"],
        "{}",
        reclaimed.out
    );

    set_config(&site, "mode: sideways");
    assert_eq!(
        site.wait_for_findings(&["config_refused", "fields_taken"])["mode"],
        "rewrite"
    );
    assert_eq!(site.reconciled(&site.add_widget()), with_types());

    let pod = site.pod();
    assert_eq!(pod["metadata"]["uid"], uid);
    for list in ["initContainerStatuses", "containerStatuses"] {
        assert_eq!(pod["status"][list][0]["restartCount"], 0);
    }
}

#[test]
#[ignore = "needs root: make test-node"]
fn the_reports_of_replicas_are_put_together() {
    let site = Site::new();
    let operator = edited(
        &site.operator(1001, json!({})),
        json!({"/spec/replicas": 2}),
    );
    site.apply(&inject(&operator, &[]));
    site.reconciled(&site.add_widget());
    let workload = wait_for("both replicas", || {
        let all = yaml(&site.putpatch(&["report", "-o", "json"]).out).pop()?;
        Some(all["workloads"][0].clone()).filter(|workload| workload["pods"][1].is_string())
    });
    assert_eq!(workload["workload"], "Deployment/operator");
    assert!(
        workload["report"]["resources"]
            .to_string()
            .contains("/spec/cpuLimit"),
        "{workload}"
    );

    let text = site.putpatch(&["report"]).expect_success();
    assert!(
        text.contains("(2 pods)\nProtected.") && text.lines().count() < 24,
        "{text}"
    );
    site.putpatch(&["report", "deploy/other"])
        .fails_with(&["no such pod"]);
}

#[test]
#[ignore = "needs root: make test-node"]
fn a_user_who_may_only_view_is_told_which_permission_is_lacking() {
    let site = Site::new();
    site.apply(&inject(&site.operator(1001, json!({})), &[]));
    site.wait_for_findings(&[]);
    let account = format!("--serviceaccount={}:viewer", site.name);
    site.kubectl(&["create", "serviceaccount", "viewer"], "")
        .expect_success();
    site.kubectl(
        &[
            "create",
            "rolebinding",
            "viewer",
            "--clusterrole=view",
            &account,
        ],
        "",
    )
    .expect_success();
    let token = site
        .kubectl(&["create", "token", "viewer"], "")
        .expect_success();
    let admins = site
        .kubectl(&["config", "view", "--flatten", "-o", "json"], "")
        .expect_success();
    let viewers = edited(
        &yaml(&admins)[0],
        json!({"/users/0/user/token": token.trim()}),
    );

    let folder = Folder::new();
    let kubeconfig = folder.write("kubeconfig", viewers.to_string());
    for command in ["check", "report"] {
        let ran = site.putpatch(&[command, "--kubeconfig", &kubeconfig]);
        assert!(
            ran.code == Some(1) && ran.err.contains("get pods/proxy"),
            "{}",
            ran.err
        );
    }

    // Where the pod proxy refuses, a port-forward will do.
    let role = [
        "create",
        "role",
        "forward",
        "--verb=get,create",
        "--resource=pods/portforward",
    ];
    site.kubectl(&role, "").expect_success();
    site.kubectl(
        &[
            "create",
            "rolebinding",
            "forward",
            "--role=forward",
            &account,
        ],
        "",
    )
    .expect_success();
    let checked = wait_for("the role", || {
        Some(site.putpatch(&["check", "--kubeconfig", &kubeconfig]))
            .filter(|ran| ran.code == Some(0))
    });
    assert!(checked.out.starts_with("Protected"), "{}", checked.out);
}
