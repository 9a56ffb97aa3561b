//! What `inject` and `deploy/` render, with the real tools, for the real apiserver.

use crate::support::*;

fn example() -> String {
    std::fs::read_to_string(project("deploy/example/operator.yaml")).unwrap()
}

pub(super) fn inject(input: &str, flags: &[&str]) -> String {
    run(
        putpatch()
            .arg("inject")
            .env("PUTPATCH_IMAGE", "example.com/putpatch:0.2.0")
            .args(flags),
        input,
    )
    .expect_success()
}

/// Has the server validate manifests strictly. A warning, such as Pod Security's, is a failure too.
#[track_caller]
fn accept(space: &Space<'_>, manifests: &str) {
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted", "pod-security.kubernetes.io/warn": "restricted"});
    cluster().admin.merge(
        &format!("/api/v1/namespaces/{}", space.name),
        json!({"metadata": {"labels": labels}}),
    );
    let mut kubectl = cluster().kubectl(&cluster().kubeconfig("admin"));
    kubectl.args([
        "apply",
        "--server-side",
        "--warnings-as-errors",
        "-n",
        &space.name,
        "-f",
        "-",
    ]);
    assert!(
        run(
            &mut kubectl,
            manifests.replace("widget-system", &space.name)
        )
        .expect_success()
        .contains("applied")
    );
}

fn pod_of(manifests: &str) -> Value {
    yaml(manifests)
        .into_iter()
        .find(|object| object["kind"] == "Deployment")
        .unwrap()["spec"]["template"]["spec"]
        .clone()
}

#[test]
fn every_kind_of_workload_is_accepted_as_restricted() {
    let template = yaml(&example())[1]["spec"]["template"].clone();
    let set =
        json!({"selector": {"matchLabels": template["metadata"]["labels"]}, "template": template});
    let job = json!({"template": edited(&template, json!({"/spec/restartPolicy": "Never"}))});
    let workloads = [
        ("v1", "Pod", template["spec"].clone()),
        ("apps/v1", "Deployment", set.clone()),
        ("apps/v1", "DaemonSet", set.clone()),
        (
            "apps/v1",
            "StatefulSet",
            edited(&set, json!({"/serviceName": "s"})),
        ),
        ("batch/v1", "Job", job.clone()),
        (
            "batch/v1",
            "CronJob",
            json!({"schedule": "@daily", "jobTemplate": {"spec": job}}),
        ),
    ];
    let items = workloads.map(
        |(version, kind, spec)| json!({"apiVersion": version, "kind": kind, "metadata": {"name": "w"}, "spec": spec}),
    );
    let injected = inject(
        &json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string(),
        &[],
    );
    assert_eq!(injected.matches("\"restartPolicy\": \"Always\"").count(), 6);
    accept(&cluster().space(), &injected);
}

#[test]
fn a_plain_container_is_accepted_by_any_server() {
    let injected = inject(&example(), &["--plain-container"]);
    assert_eq!(
        pod_of(&injected)["containers"][0]["lifecycle"]["postStart"]["exec"]["command"][1],
        "wait"
    );
    accept(&cluster().space(), &injected);
}

#[test]
fn the_kustomize_component_renders_what_inject_does() {
    let rendered = run(
        tool("kustomize")
            .arg("build")
            .arg(project("deploy/example")),
        "",
    )
    .expect_success();
    accept(&cluster().space(), &rendered);
    let pod = pod_of(&rendered);
    assert!(
        putpatch::rules::config::Config::parse(
            pod["initContainers"][0]["env"][0]["value"]
                .as_str()
                .unwrap()
        )
        .is_ok()
    );

    // The component cannot see the pod's user, so it is what suits one that runs as root.
    let root =
        json!({"/spec/template/spec/securityContext/runAsUser": 0, "/metadata": {"name": "any"}});
    let as_root = edited(&yaml(&example())[1], root).to_string();
    assert_eq!(
        edited(
            &pod,
            json!({"/initContainers/0/env": "DROP", "/securityContext/runAsUser": 0})
        ),
        pod_of(&inject(&as_root, &[]))
    );
    let component = std::fs::read_to_string(project("deploy/kustomize/sidecar.yaml")).unwrap();
    assert_eq!(
        yaml(&component),
        yaml(&inject(&as_root, &["-o", "patch", "--image=putpatch"]))
    );
}

#[test]
fn a_patch_gives_the_same_pod_through_kustomize_and_kubectl() {
    let second = json!({
        "name": "second",
        "image": "b",
        "env": [{"name": "A", "value": "1"}, {"name": "HTTPS_PROXY", "value": "$(A)"}, {"name": "KUBERNETES_SERVICE_HOST", "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}}],
        "volumeMounts": [{"name": "own", "mountPath": SERVICE_ACCOUNT, "subPath": "inner"}],
    });
    let spec = json!({
        "initContainers": [{"name": "setup", "image": "a"}],
        "containers": [{"name": "first", "image": "a"}, second],
        "volumes": [{"name": "own", "emptyDir": {}}],
    });
    let operator = edited(&yaml(&example())[1], json!({"/spec/template/spec": spec})).to_string();
    let flags = [
        "--container=second",
        "--pull-secret=a",
        "--config-text=send: put",
    ];
    let folder = Folder::new();
    let patch = folder.write(
        "patch.yaml",
        inject(&operator, &[&flags[..], &["-o", "patch"]].concat()),
    );
    let file = folder.write("operator.json", &operator);
    folder.write(
        "kustomization.yaml",
        "{resources: [operator.json], patches: [{path: patch.yaml}]}",
    );

    let mut kustomize = tool("kustomize");
    kustomize.args(["build", &folder.path("")]);
    let mut kubectl = cluster().kubectl(&cluster().kubeconfig("admin"));
    kubectl.args([
        "patch",
        "--local",
        "-o",
        "yaml",
        "-f",
        &file,
        "--patch-file",
        &patch,
    ]);
    for mut command in [kustomize, kubectl] {
        let patched = pod_of(&run(&mut command, "").expect_success());
        assert_eq!(
            with_sorted_volumes(patched),
            with_sorted_volumes(pod_of(&inject(&operator, &flags))),
            "{command:?}"
        );
    }
}

/// Their order has no meaning.
pub(super) fn with_sorted_volumes(mut pod: Value) -> Value {
    let sort = |list: Option<&mut Value>| {
        if let Some(Value::Array(items)) = list {
            items.sort_by_key(Value::to_string);
        }
    };
    sort(pod.get_mut("volumes"));
    for container in pod["containers"].as_array_mut().unwrap() {
        sort(container.get_mut("volumeMounts"));
    }
    pod
}

#[test]
fn replace_is_the_way_back_from_a_client_side_apply() {
    let space = cluster().space();
    let kubectl = |arguments: &[&str], input: &str| {
        let mut kubectl = cluster().kubectl(&cluster().kubeconfig("admin"));
        run(kubectl.args(["-n", &space.name]).args(arguments), input).expect_success()
    };
    let operator = edited(&yaml(&example())[1], json!({"/metadata/namespace": "DROP"})).to_string();
    let original = kubectl(&["apply", "-o", "yaml", "-f", "-"], &operator);
    kubectl(
        &["replace", "-f", "-"],
        &inject(&original, &["--plain-container"]),
    );

    let live = kubectl(&["get", "deploy/widget-operator", "-o", "yaml"], "");
    let restored = kubectl(
        &["replace", "-o", "yaml", "-f", "-"],
        &inject(&live, &["--remove"]),
    );
    assert_eq!(pod_of(&restored), pod_of(&original));
}

#[test]
fn helm_3_and_4_post_render() {
    let folder = Folder::new();
    let script = project("deploy/helm/post-render.sh");
    folder.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: operator, version: 1.0.0}",
    );
    folder.write("chart/templates/operator.yaml", example());
    let programs = std::path::Path::new(env!("CARGO_BIN_EXE_putpatch"))
        .parent()
        .unwrap();
    let helm = |program: &str| {
        let mut helm = tool(program);
        helm.env_clear()
            .env("HOME", folder.path(program))
            .env("PATH", format!("{}:/usr/bin:/bin", programs.display()));
        helm
    };
    run(
        helm("helm")
            .args(["plugin", "install"])
            .arg(project("deploy/helm")),
        "",
    )
    .expect_success();
    for (program, renderer) in [("helm", "putpatch"), ("helm3", script.to_str().unwrap())] {
        let arguments = [
            "--post-renderer",
            renderer,
            "--post-renderer-args",
            "--image=example.com/putpatch:0.2.0",
        ];
        let rendered = run(
            helm(program)
                .args(["template", "release", &folder.path("chart")])
                .args(arguments),
            "",
        )
        .expect_success();
        assert_eq!(
            pod_of(&rendered),
            pod_of(&inject(&example(), &[])),
            "{program}"
        );
        accept(&cluster().space(), &rendered);
    }
}

#[test]
fn the_pod_monitor_names_the_sidecars_port() {
    let endpoint = json!({"type": "object", "properties": {"port": {"type": "string"}, "path": {"type": "string"}}});
    cluster().install(
        "monitoring.coreos.com",
        "PodMonitor",
        json!({"selector": {"type": "object"}, "podMetricsEndpoints": {"type": "array", "items": endpoint}}),
    );
    let monitor = std::fs::read_to_string(project("deploy/monitoring/podmonitor.yaml")).unwrap();
    accept(&cluster().space(), &monitor);
    assert_eq!(
        yaml(&monitor)[0]["spec"]["podMetricsEndpoints"][0]["port"],
        pod_of(&inject(&example(), &[]))["initContainers"][0]["ports"][0]["name"]
    );
}
