//! Real pods, on a real kubelet and containerd. Run them with `make test-node`.

mod fleet;
mod hooks;
mod platform;
mod site;

use crate::support::*;
use site::{Site, inject, node_command, on_node};

fn without_types() -> Value {
    json!(["4000m", true])
}

fn with_types() -> Value {
    json!(["4000m", false])
}

#[test]
#[ignore = "needs root: make test-node"]
fn an_injected_operator_is_redirected_whatever_its_user() {
    let site = Site::new();
    let operator = site.operator(0, json!({"/spec/securityContext/runAsUser": 0}));
    site.apply(&inject(&operator, &[]));
    assert_eq!(site.reconciled(&site.add_widget()), with_types());

    // Vault Agent mounts this folder alone, as a user of its own.
    let uid = site.pod()["metadata"]["uid"].as_str().unwrap().to_owned();
    let folder =
        format!("/var/lib/kubelet/pods/{uid}/volumes/kubernetes.io~empty-dir/putpatch-redirect");
    let token = on_node(&format!(
        "stat -f -c %T {folder}; stat -c '%F %a' {folder}/token"
    ));
    assert_eq!(token, "tmpfs\nregular file 644\n");

    let drain = [
        "drain",
        "node",
        "--dry-run=server",
        "--pod-selector=app=operator",
    ];
    assert!(
        site.kubectl(&drain, "")
            .err
            .contains("--delete-emptydir-data")
    );
}

#[test]
#[ignore = "needs root: make test-node"]
fn a_patch_gives_a_working_pod() {
    let site = Site::new();
    let operator = site.operator(1001, json!({"/spec/containers/0/name": "unusual"}));
    let patch = inject(&operator, &["-o", "patch"]);
    let patched = site.kubectl(
        &["patch", "--local", "-f", "-", "-o", "json", "-p", &patch],
        &operator.to_string(),
    );
    site.apply(&patched.expect_success());
    assert_eq!(site.reconciled(&site.add_widget()), with_types());
}

#[test]
#[ignore = "needs root: make test-node"]
fn the_policy_gives_a_working_pod() {
    let site = Site::new();
    site.apply(&inject(&Value::Null, &["-o", "policy"]));
    let annotations = json!({"putpatch/inject": "enabled", "putpatch/read-types": "true"});
    let operator = site.operator(1001, json!({"/metadata/annotations": annotations}));
    let trial = edited(
        &operator["spec"]["template"],
        json!({"/apiVersion": "v1", "/kind": "Pod", "/metadata/name": "p"}),
    );
    wait_until("the policy to take effect", || {
        let created = site.kubectl(
            &["create", "--dry-run=server", "-o", "json", "-f", "-"],
            &trial.to_string(),
        );
        created.out.contains("putpatch-redirect")
    });
    site.apply(&operator.to_string());
    assert_eq!(site.reconciled(&site.add_widget()), with_types());
}

#[test]
#[ignore = "needs root: make test-node"]
fn types_are_read_under_three_users_before_the_first_write() {
    for user in [0, 1001, 65532] {
        let site = Site::new();
        let waiting = site.add_widget();
        site.apply(&inject(&site.operator(user, json!({})), &[]));
        assert_eq!(site.reconciled(&waiting), with_types(), "user {user}");
    }
}

#[test]
#[ignore = "needs root: make test-node"]
fn a_guaranteed_pod_passes_a_quota_and_a_limit_range() {
    let site = Site::new();
    site.kubectl(
        &[
            "create",
            "quota",
            "all",
            "--hard=limits.cpu=1,limits.memory=1Gi",
        ],
        "",
    )
    .expect_success();
    let range = json!({"type": "Container", "min": {"cpu": "50m", "memory": "64Mi"}, "maxLimitRequestRatio": {"cpu": 1, "memory": 1}});
    site.apply(&json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "all"}, "spec": {"limits": [range]}}).to_string());
    let size = json!({"cpu": "200m", "memory": "256Mi"});
    let resources = json!({"/spec/containers/0/resources": {"requests": size, "limits": size}});
    site.apply(&inject(&site.operator(1001, resources), &[]));

    assert_eq!(site.reconciled(&site.add_widget()), with_types());
    assert_eq!(site.pod()["status"]["qosClass"], "Guaranteed");
}

#[test]
#[ignore = "needs root: make test-node"]
fn the_sidecar_fits_under_a_limit_ranges_maximum_and_shrinks_its_budgets() {
    let site = Site::new();
    let range = json!({"type": "Container", "max": {"memory": "100Mi"}});
    site.apply(&json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "all"}, "spec": {"limits": [range]}}).to_string());
    let resources = json!({"/spec/containers/0/resources": {"limits": {"memory": "100Mi"}}});
    // The hook's copy of putpatch would count too, and its size varies.
    site.apply(&inject(
        &site.operator(1001, resources),
        &["--no-read-types"],
    ));
    assert_eq!(site.reconciled(&site.add_widget()), without_types());

    let log = site
        .kubectl(&["logs", "deploy/operator", "-c", "putpatch"], "")
        .expect_success();
    assert!(log.contains("max_reads=1452"), "{log}");
}

#[test]
#[ignore = "needs root: make test-node"]
fn the_operator_outlives_one_killed_sidecar_and_recovers_from_more() {
    let site = Site::new();
    site.apply(&inject(&site.operator(1001, json!({})), &[]));
    site.reconciled(&site.add_widget());
    let status = |list: &str| site.pod()["status"][list][0].clone();
    let mut operator_restarts = Vec::new();
    for kills in 1..=3 {
        let id = status("initContainerStatuses")["containerID"]
            .as_str()
            .unwrap()
            .replace("containerd://", "");
        on_node(&format!(
            "ctr --namespace k8s.io tasks kill --signal KILL {id}"
        ));
        wait_until("the sidecar", || {
            let sidecar = status("initContainerStatuses");
            sidecar["restartCount"] == kills && sidecar["started"] == true
        });
        assert_eq!(site.reconciled(&site.add_widget()), with_types());
        operator_restarts.push(
            status("containerStatuses")["restartCount"]
                .as_u64()
                .unwrap(),
        );
    }
    println!("the operator's restarts after each kill: {operator_restarts:?}");
    assert!(operator_restarts[0] == 0 && operator_restarts[2] > 0);
}

/// Their commands with `-A` would meet the other tests' pods, so this runs by itself.
#[test]
#[ignore = "needs root: make test-node"]
fn the_guides_work_with_real_pods() {
    for version in ["0.1.0", "0.2.0"] {
        on_node(&format!(
            "ctr --namespace k8s.io images tag example.com/putpatch:1 example.com/putpatch:{version}"
        ));
    }
    for page in crate::manual::PAGES {
        let mut bash = node_command("bash");
        bash.env("HAS_KUBELET", "yes");
        crate::manual::follow(bash, page);
    }
}
