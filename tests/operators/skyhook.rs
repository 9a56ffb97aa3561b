//! NVIDIA's Skyhook. It compares a package's quantities with its pod's by `reflect.DeepEqual`.

use super::*;

const SKYHOOKS: &str = "/apis/skyhook.nvidia.com/v1alpha1/skyhooks";
const PODS: &str = "/api/v1/namespaces/skyhook/pods";
/// How long a package's pod works. Skyhook looks at it again in that time.
const WORK_SECONDS: i64 = 5;

fn statuses(containers: &Value, state: &Value) -> Value {
    let containers = containers.as_array().unwrap().iter();
    Value::from_iter(containers.map(|own| json!({"name": own["name"], "image": own["image"], "imageID": "i", "ready": true, "restartCount": 0, "state": state})))
}

fn play_kubelet(cluster: &Cluster) {
    for pod in items(cluster, PODS) {
        let path = path_of(PODS, &pod);
        let created: jiff::Timestamp = pod["metadata"]["creationTimestamp"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap();
        if pod["metadata"]["deletionTimestamp"].is_string() {
            cluster
                .admin
                .call("DELETE", &format!("{path}?gracePeriodSeconds=0"), "");
        } else if pod["status"]["phase"] == "Pending"
            && jiff::Timestamp::now().as_second() - created.as_second() > WORK_SECONDS
        {
            let done = statuses(
                &pod["spec"]["initContainers"],
                &json!({"terminated": {"exitCode": 0, "reason": "Completed"}}),
            );
            let running = statuses(&pod["spec"]["containers"], &json!({"running": {}}));
            let status = json!({"status": {"phase": "Running", "initContainerStatuses": done, "containerStatuses": running}});
            let client = cluster
                .admin
                .with("content-type", "application/merge-patch+json");
            client.call("PATCH", &format!("{path}/status"), status.to_string());
        }
    }
}

fn story(cluster: &Cluster, kubeconfig: &str) -> Outcome {
    let (source, mut manager) = built("SKYHOOK");
    let admin = &cluster.admin;
    install_crds(cluster, &[source.join("config/crd/bases")]);
    admin
        .post(
            "/api/v1/namespaces",
            &json!({"metadata": {"name": "skyhook"}}),
        )
        .expect_success();
    admin
        .post(
            "/api/v1/nodes",
            &json!({"metadata": {"name": "n", "labels": {"pool": "a"}}}),
        )
        .expect_success();
    admin.merge("/api/v1/nodes/n", json!({"spec": {"taints": null}}));
    let resources = json!({"cpuRequest": "2000m", "cpuLimit": "4000m", "memoryRequest": "4096Mi", "memoryLimit": "8192Mi"});
    let package =
        json!({"version": "1.0.0", "image": "example.invalid/tuning", "resources": resources});
    let spec =
        json!({"nodeSelectors": {"matchLabels": {"pool": "a"}}, "packages": {"tuning": package}});
    let skyhook = json!({"apiVersion": "skyhook.nvidia.com/v1alpha1", "kind": "Skyhook", "metadata": {"name": "s"}, "spec": spec});
    admin.post(SKYHOOKS, &skyhook).expect_success();

    // With these it opens no port.
    let settings = [
        ("ENABLE_WEBHOOKS", "false"),
        ("METRICS_PORT", "0"),
        ("PROBE_PORT", "0"),
        ("KUBECONFIG", kubeconfig),
    ];
    let _operator = Process::start(manager.envs(settings));
    Outcome {
        ready: count_when_all(
            cluster,
            SKYHOOKS,
            |own| own["status"]["status"] == "complete",
            || play_kubelet(cluster),
        ),
        altered: count_altered(
            cluster,
            SKYHOOKS,
            "/spec/packages/tuning/resources",
            &resources,
        ),
        cleaned_up: clean_up(cluster, SKYHOOKS, || play_kubelet(cluster)),
        children_created: count_created(cluster, &["pods"]),
    }
}

#[test]
#[ignore = "needs the operator: make test-operators"]
fn it_completes_with_as_many_pods_as_directly() {
    let direct = compare(
        "Skyhook",
        &["--allow-privileged"],
        &story,
        &[&[], &["--preset=skyhook"]],
    );
    assert_eq!((direct.ready, direct.cleaned_up, direct.altered), (1, 1, 1));
}
