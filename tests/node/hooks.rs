//! The hook that reads types, behind the entry points that real images have.

use super::site::{Site, inject};
use super::{with_types, without_types};
use crate::support::*;

/// The first write has the types, and `check` agrees.
#[track_caller]
fn assert_types_are_found(user: u32, script: &str, changes: Value) -> Site {
    let site = Site::new();
    let waiting = site.add_widget();
    site.apply(&inject(&site.scripted(user, script, changes), &[]));
    assert_eq!(site.reconciled(&waiting), with_types(), "{script}");
    let pod = site.wait_for_findings(&[]);
    assert_eq!(
        [&pod["standing"], &pod["types"]],
        [&json!("protected"), &json!(["operator"])]
    );
    assert_eq!(
        site.pod()["status"]["containerStatuses"][0]["restartCount"],
        0
    );
    site
}

#[test]
#[ignore = "needs root: make test-node"]
fn a_controller_that_starts_late() {
    assert_types_are_found(1001, "busybox sleep 8; exec RUN", json!({}));
}

#[test]
#[ignore = "needs root: make test-node"]
fn a_controller_that_follows_another_go_program_and_is_not_the_main_process() {
    // The first program waits three seconds for its kubeconfig.
    assert_types_are_found(
        1001,
        "busybox sleep 3 | KUBECONFIG=/dev/stdin rebuilder --namespace none; RUN; exit 1",
        json!({}),
    );
}

#[test]
#[ignore = "needs root: make test-node"]
fn an_entry_point_that_drops_root() {
    let script = "exec busybox nsenter -F -S 1001 -G 1001 -- RUN";
    let capabilities =
        json!({"/spec/containers/0/securityContext/capabilities/add": ["SETUID", "SETGID"]});
    let site = assert_types_are_found(0, script, capabilities);
    let status = site
        .kubectl(
            &[
                "exec",
                "deploy/operator",
                "--",
                "busybox",
                "cat",
                "/proc/1/status",
            ],
            "",
        )
        .expect_success();
    assert!(status.contains("Uid:\t1001"), "{status}");
}

#[test]
#[ignore = "needs root: make test-node"]
fn a_containers_own_hook_still_runs_and_can_still_fail() {
    let hook = json!({"/spec/containers/0/lifecycle/postStart/exec/command": ["busybox", "touch", "/dev/shm/ran"]});
    assert_types_are_found(
        1001,
        "until [ -e /dev/shm/ran ]; do busybox sleep 1; done; exec RUN",
        hook,
    );

    let site = Site::new();
    let hook = json!({"/spec/containers/0/lifecycle/postStart/exec/command": ["busybox", "false"]});
    site.apply(&inject(&site.scripted(1001, "exec RUN", hook), &[]));
    wait_until("the hook to fail", || {
        site.get("events")
            .to_string()
            .contains("FailedPostStartHook")
    });
}

#[test]
#[ignore = "needs root: make test-node"]
fn a_container_that_cannot_have_the_hook_is_seen_to_lack_types() {
    let site = Site::new();
    let hook = json!({"/spec/containers/0/lifecycle/postStart/sleep/seconds": 1});
    site.apply(&inject(&site.operator(1001, hook), &[]));
    let pod = site.wait_for_findings(&["types_missing"]);
    assert!(
        pod["notes"][0].as_str().unwrap().contains("not a command"),
        "{pod}"
    );

    let name = pod["name"].as_str().unwrap();
    let metrics = format!(
        "/api/v1/namespaces/{}/pods/{name}:9643/proxy/metrics",
        site.name
    );
    assert!(
        site.kubectl(&["get", "--raw", &metrics], "")
            .out
            .contains("putpatch_types_missing 1")
    );
    wait_until("the warning", || {
        site.kubectl(&["logs", name, "-c", "putpatch"], "")
            .out
            .contains("were asked for and are missing")
    });
    assert_eq!(site.reconciled(&site.add_widget()), without_types());
}

#[test]
#[ignore = "needs root: make test-node"]
fn a_container_without_go_runs_on_and_lacks_nothing() {
    let site = Site::new();
    site.apply(&inject(
        &site.scripted(1001, "busybox sleep 600", json!({})),
        &[],
    ));
    wait_until("the pod", || {
        site.pod()["status"]["containerStatuses"][0]["ready"] == true
    });
    site.wait_for_findings(&["no_traffic"]);
}

/// The shortest end before the hook can start, and the others while it runs or after.
#[test]
#[ignore = "needs root: make test-node"]
fn a_job_of_any_length_runs_once_and_succeeds() {
    let site = Site::new();
    let mut jobs = Vec::new();
    for policy in ["Never", "OnFailure"] {
        for seconds in ["0", "0.15", "2"] {
            let name = unique("job-");
            let container = json!({"name": "shell", "image": "example.com/pause:1", "args": ["sleep", seconds]});
            let spec = json!({"backoffLimit": 0, "template": {"spec": {"restartPolicy": policy, "containers": [container]}}});
            let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec});
            site.apply(&inject(&job, &[]));
            jobs.push(format!("job/{name}"));
        }
    }
    for job in jobs {
        let status = wait_for("the job", || {
            Some(site.get(&job)["status"].clone())
                .filter(|status| status["succeeded"].is_number() || status["failed"].is_number())
        });
        assert_eq!(
            [&status["succeeded"], &status["failed"]],
            [&json!(1), &Value::Null],
            "{job}"
        );
    }
    for pod in site.get("pods")["items"].as_array().unwrap() {
        assert_eq!(pod["status"]["containerStatuses"][0]["restartCount"], 0);
    }
    eprintln!(
        "hooks that found their container gone: {}",
        site.get("events")
            .to_string()
            .matches("FailedPostStartHook")
            .count()
    );
}
