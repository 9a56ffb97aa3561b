//! `inject -o policy` and the Helm chart, on a server that has MutatingAdmissionPolicy.

use super::deploy::{inject, with_sorted_volumes};
use crate::support::*;

const AWKWARD: &str = r#"--context=a"b\ + 'é' $(A) ${image} <&>"#;

/// With a token, as the ServiceAccount plugin gives one.
fn pod(changes: Value) -> Value {
    let mount =
        json!({"name": "kube-api-access-x", "mountPath": SERVICE_ACCOUNT, "readOnly": true});
    let containers =
        ["a", "b"].map(|name| json!({"name": name, "image": "a", "volumeMounts": [mount]}));
    let spec =
        json!({"containers": containers, "volumes": [{"name": mount["name"], "emptyDir": {}}]});
    edited(
        &json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec}),
        changes,
    )
}

/// A server with the policy's API, a namespace that asks for the sidecar, and one that does not.
struct Admission<'a> {
    labelled: Space<'a>,
    plain: Space<'a>,
}

impl<'a> Admission<'a> {
    fn on(cluster: &'a Cluster) -> Self {
        let labelled = cluster.space();
        let label = json!({"metadata": {"labels": {"putpatch/inject": "enabled"}}});
        cluster
            .admin
            .merge(&format!("/api/v1/namespaces/{}", labelled.name), label);
        Self {
            labelled,
            plain: cluster.space(),
        }
    }

    fn wait_for_sidecar_with(&self, text: &str) {
        wait_until("the policy", || {
            admitted(&self.labelled, &pod(json!({})))["spec"]["initContainers"]
                .to_string()
                .contains(text)
        });
    }

    #[track_caller]
    fn assert_same_as_inject(&self, pod: &Value, flags: &[&str], name: &str) {
        let injected = yaml(&inject(&pod.to_string(), flags)).remove(0);
        let wanted = outcome(admitted(&self.plain, &injected));
        assert_eq!(outcome(admitted(&self.labelled, pod)), wanted, "{name}");
        assert_eq!(
            outcome(admitted(&self.labelled, &injected)),
            wanted,
            "{name}, injected already"
        );
    }
}

fn admitted(space: &Space<'_>, pod: &Value) -> Value {
    let path = space.collection("v1", "pods") + "?dryRun=All";
    space.cluster.admin.post(&path, pod).expect_success()
}

/// What has to be the same in two pods: the spec, and what each says of itself.
fn outcome(pod: Value) -> Value {
    let mut spec = with_sorted_volumes(pod["spec"].clone());
    if let Some(Value::Array(mounts)) = spec.pointer_mut("/initContainers/0/volumeMounts") {
        mounts.sort_by_key(Value::to_string);
    }
    let annotations = &pod["metadata"]["annotations"];
    json!([
        spec,
        annotations["putpatch/warnings"],
        annotations["putpatch/skipped"]
    ])
}

#[test]
fn the_policy_gives_the_pod_that_inject_does_or_says_why_not() {
    let (cluster, version) = Cluster::with_policies();
    let admission = Admission::on(&cluster);
    let argument = format!("--sidecar-arg={AWKWARD}");
    let flags = [
        "--pull-secret=z,a",
        "--mode=off",
        "--config-text=send: put",
        &argument,
    ];
    let policy = inject(
        "",
        &[&flags[..], &["-o", "policy", "--policy-version", version]].concat(),
    );
    let mut kubectl = cluster.kubectl(&cluster.kubeconfig("admin"));
    run(kubectl.args(["apply", "-f", "-"]), policy).expect_success();
    admission.wait_for_sidecar_with("serve");

    let shapes = yaml(include_str!("../data/pod_shapes.yaml")).remove(0);
    for (name, changes) in shapes["same"].as_object().unwrap() {
        admission.assert_same_as_inject(&pod(changes.clone()), &flags, name);
    }
    for (group, inject_succeeds) in [("onlyInject", true), ("neither", false)] {
        for (cause, changes) in shapes[group].as_object().unwrap() {
            let pod = pod(changes.clone());
            let skipped = admitted(&admission.labelled, &pod);
            assert_eq!(
                skipped["spec"],
                admitted(&admission.plain, &pod)["spec"],
                "{cause}"
            );
            let said = skipped["metadata"]["annotations"]["putpatch/skipped"]
                .as_str()
                .unwrap_or_default();
            assert!(said.contains(cause), "{cause}: {said}");

            let by_hand = run(putpatch().args(["inject", "--image=a"]), pod.to_string());
            assert_eq!(
                by_hand.err.contains("sidecar injected"),
                inject_succeeds,
                "{cause}: {}",
                by_hand.err
            );
        }
    }

    let opted_in = pod(json!({"/metadata/annotations/putpatch~1inject": "enabled"}));
    assert_eq!(
        admitted(&admission.plain, &opted_in)["spec"],
        admitted(&admission.labelled, &opted_in)["spec"]
    );
    assert!(admitted(&admission.plain, &pod(json!({})))["spec"]["initContainers"].is_null());

    let system = Space {
        cluster: &cluster,
        name: "kube-system".to_owned(),
    };
    let label = json!({"metadata": {"labels": {"putpatch/inject": "enabled"}}});
    cluster.admin.merge("/api/v1/namespaces/kube-system", label);
    assert!(admitted(&system, &opted_in)["spec"]["initContainers"].is_null());
}

fn helm(program: &str, cluster: &Cluster, arguments: &[&str]) -> Ran {
    let mut helm = tool(program);
    helm.env("HOME", cluster.file(program))
        .env("KUBECONFIG", cluster.kubeconfig("admin"));
    run(helm.current_dir(project("")).args(arguments), "")
}

#[test]
fn the_chart_installs_with_helm_3_and_4_and_gives_the_pod_that_inject_does() {
    let (cluster, version) = Cluster::with_policies();
    let admission = Admission::on(&cluster);
    let any = json!({"x-kubernetes-preserve-unknown-fields": true});
    cluster.install(
        "monitoring.coreos.com",
        "PrometheusRule",
        json!({"groups": any}),
    );
    cluster.install(
        "monitoring.coreos.com",
        "PodMonitor",
        json!({"selector": any, "namespaceSelector": any, "podMetricsEndpoints": any}),
    );
    let folder = Folder::new();

    for program in ["helm3", "helm"] {
        let home = cluster.space();
        let install = [
            "upgrade",
            "--install",
            "putpatch",
            "deploy/chart",
            "-n",
            &home.name,
        ];
        helm(program, &cluster, &install).fails_with_error("set image");

        let image = format!("--set=image=example.com/{program}:1");
        helm(program, &cluster, &[&install[..], &[&image]].concat()).expect_success();
        admission.wait_for_sidecar_with(&format!("{program}:1"));
        let image_flag = image.replace("--set=", "--");
        admission.assert_same_as_inject(&pod(json!({})), &[&image_flag], program);
        let manifest = helm(
            program,
            &cluster,
            &["get", "manifest", "putpatch", "-n", &home.name],
        )
        .expect_success();
        assert!(
            manifest.contains(&format!("admissionregistration.k8s.io/{version}\n"))
                && !manifest.contains("runbook_url")
        );

        let policy = json!({"readTypes": false, "mode": "observe", "configMap": "rules", "containers": ["b"], "pullSecrets": ["s"], "sidecarArgs": [AWKWARD]});
        let values = json!({"policy": policy, "alerts": {"runbookBaseUrl": "https://example.com/putpatch/"}});
        let values = folder.write("values.json", values.to_string());
        helm(
            program,
            &cluster,
            &[&install[..], &[&image, "-f", &values]].concat(),
        )
        .expect_success();
        admission.wait_for_sidecar_with("observe");
        let argument = format!("--sidecar-arg={AWKWARD}");
        let flags = [
            &image_flag,
            "--mode=observe",
            "--config-map=rules",
            "--container=b",
            "--pull-secret=s",
            "--no-read-types",
            &argument,
        ];
        admission.assert_same_as_inject(&pod(json!({})), &flags, program);

        assert_monitoring_is_installed(&home, &folder);
        helm(
            program,
            &cluster,
            &["uninstall", "putpatch", "-n", &home.name],
        )
        .expect_success();
        wait_until("the policy to go", || {
            admitted(&admission.labelled, &pod(json!({})))["spec"]["initContainers"].is_null()
        });
    }
}

#[test]
fn the_charts_values_reach_the_chosen_pods_and_a_slip_is_refused() {
    let (cluster, _) = Cluster::with_policies();
    let admission = Admission::on(&cluster);
    let folder = Folder::new();
    let install = |program: &str, values: &str| {
        let values = folder.write("values.yaml", values);
        let home = &admission.plain.name;
        helm(
            program,
            &cluster,
            &[
                "upgrade",
                "--install",
                "putpatch",
                "deploy/chart",
                "-n",
                home,
                "-f",
                &values,
            ],
        )
    };
    let slips = [
        "sidecarArgs: [--log-fromat=json]",
        "sidecarArgs: [--log-format=jsno]",
        "sidecarArgs: [--lookup-timeout=10]",
        "sidecarArgs: [--config-text=x]",
        "sidecarArgs: [--max-reads=1]",
        "mode: on",
        "presets: [rabitmq]",
        "config: {emptys: drop}",
        "config: {resources: [{resource: Widgets}]}",
        "config: {resources: [{resource: a, ignore: [spec.a]}]}",
        "config: {resources: [{resource: a, ignore: [/metadata/*]}]}",
        "resources: {limits: {memory: 64m}}",
    ];
    for program in ["helm3", "helm"] {
        for slip in slips {
            install(program, &format!("{{image: a, policy: {{{slip}}}}}"))
                .fails_with_error("schema");
        }
    }

    let nulls =
        "config: null, presets: null, resources: null, namespaceSelector: null, podSelector: null";
    install(
        "helm",
        &format!("{{image: a, commonLabels: null, policy: {{{nulls}}}}}"),
    )
    .expect_success();

    let digest = format!("sha256:{}", "a".repeat(64));
    let values = format!(
        "image: {{registry: example.com, repository: putpatch, digest: '{digest}'}}
commonLabels: {{team: a}}
policy:
  mode: off
  presets: [rabbitmq, skyhook]
  config: {{resources: [{{resource: secrets, mode: off, ignore: [/metadata/labels/a, /*/name/$(A)]}}]}}
  resources: {{requests: {{cpu: 0.2, memory: 1Gi}}, limits: {{memory: 96Mi}}}}
  podSelector: {{matchLabels: {{role: operator}}}}"
    );
    install("helm", &values).expect_success();
    let sidecar =
        |changes| admitted(&admission.plain, &pod(changes))["spec"]["initContainers"][0].clone();
    let chosen = wait_for("the policy", || {
        Some(sidecar(json!({"/metadata/labels": {"role": "operator"}}))).filter(Value::is_object)
    });
    assert_eq!(chosen["image"], format!("example.com/putpatch@{digest}"));
    assert_eq!(
        chosen["resources"],
        json!({"requests": {"cpu": "200m", "memory": "96Mi"}, "limits": {"memory": "96Mi"}})
    );
    let arguments = Vec::from_iter(
        chosen["args"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(Value::as_str),
    );
    assert!(arguments.contains(&"--mode=off"), "{arguments:?}");
    let text = arguments
        .iter()
        .find_map(|own| own.strip_prefix("--config-text="))
        .unwrap();
    let config = ::putpatch::rules::config::Config::parse(text).unwrap();
    assert_eq!(
        json!(config.resources.last()),
        json!({"resource": "secrets", "mode": "off", "ignore": ["/metadata/labels/a", "/*/name/$$(A)"]})
    );
    assert!(
        text.contains("rabbitmqclusters") && text.contains("skyhooks"),
        "{text}"
    );
    for labels in [
        json!({}),
        json!({"role": "operator", "putpatch/inject": "disabled"}),
    ] {
        assert!(sidecar(json!({"/metadata/labels": labels})).is_null());
    }
}

#[test]
fn the_chart_has_the_programs_schema_and_presets() {
    for (name, file) in [
        ("schema", "values.schema.json"),
        ("presets", "files/presets.json"),
    ] {
        let printed = run(putpatch().args(["chart", name]), "").expect_success();
        let stored = std::fs::read_to_string(project(&format!("deploy/chart/{file}"))).unwrap();
        assert!(printed == stored, "run `make generated`");
    }
}

fn assert_monitoring_is_installed(home: &Space<'_>, folder: &Folder) {
    let rules = home.get(&(home.collection("monitoring.coreos.com/v1", "prometheusrules") + "/putpatch"))["spec"].clone();
    assert_eq!(
        rules["groups"][0]["rules"][0]["annotations"]["runbook_url"],
        "https://example.com/putpatch/docs/alerts.md#putpatchupstreamerrors"
    );
    run(
        tool("promtool").args([
            "check",
            "rules",
            &folder.write("rules.json", rules.to_string()),
        ]),
        "",
    )
    .expect_success();

    let monitor =
        home.get(&(home.collection("monitoring.coreos.com/v1", "podmonitors") + "/putpatch"));
    assert_eq!(monitor["spec"]["namespaceSelector"]["any"], true);
    let dashboard = home.get(&(home.collection("v1", "configmaps") + "/putpatch-dashboard"));
    assert_eq!(
        dashboard["data"]["putpatch.json"],
        include_str!("../../deploy/chart/files/dashboard.json")
    );
}

#[test]
fn the_chart_has_the_programs_policy_and_names_a_server_that_cannot_take_it() {
    let printed = inject(
        "",
        &["--image=putpatch", "-o", "policy", "--policy-version=v1"],
    );
    assert!(
        printed == include_str!("../../deploy/chart/files/policy.yaml"),
        "run `make generated`"
    );

    let render = ["template", "deploy/chart", "--set=image=a"];
    for (flag, cause) in [
        ("--api-versions=v1/Pod", "no MutatingAdmissionPolicy"),
        ("--set=policy.mode=sideways", "mode"),
    ] {
        helm("helm", cluster(), &[&render[..], &[flag]].concat()).fails_with_error(cause);
    }
}
