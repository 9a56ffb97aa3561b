//! What `inject` makes of its flags, and of what stands around a workload.

use super::inject::{DEPLOYMENT, inject, injected, pod};
use crate::support::*;

#[test]
fn the_sidecar_follows_the_controllers_requests_and_limits() {
    let cases: [(&str, &[&str], &str); 7] = [
        ("{}", &[], "~"),
        (
            "{requests: {cpu: 2, memory: 64Mi}}",
            &[],
            "{requests: {cpu: 100m, memory: 64Mi}}",
        ),
        (
            "{limits: {cpu: 2, memory: 1Gi}}",
            &[],
            "{requests: {cpu: 500m, memory: 128Mi}, limits: {cpu: 500m, memory: 128Mi}}",
        ),
        (
            "{requests: {cpu: 10m, memory: 20Mi}, limits: {cpu: 0.2, memory: 30Mi}}",
            &[],
            "{requests: {cpu: 10m, memory: 20Mi}, limits: {cpu: 200m, memory: 30Mi}}",
        ),
        (
            "{limits: {cpu: 2}}",
            &["--limits=cpu=1"],
            "{requests: {cpu: 1000m}, limits: {cpu: '1'}}",
        ),
        (
            "{limits: {memory: 1Gi}}",
            &["--requests=memory=256Mi"],
            "{requests: {memory: 256Mi}, limits: {memory: 256Mi}}",
        ),
        (
            "{}",
            &["--requests", "cpu=50m,memory=32Mi"],
            "{requests: {cpu: 50m, memory: 32Mi}}",
        ),
    ];
    for (own, flags, wanted) in cases {
        let spec = injected(
            &pod(json!({"/spec/containers/0/resources": yaml(own)[0]})),
            flags,
        );
        assert_eq!(
            spec["initContainers"][0]["resources"],
            yaml(wanted).pop().unwrap_or_default(),
            "{own}"
        );
    }
}

#[test]
fn a_wrong_setting_for_the_sidecar_is_refused() {
    let cases: [(&[&str], &str); 10] = [
        (&["--config-map=My Rules"], "lower-case"),
        (
            &["--config-map=a", "--sidecar-arg=--config=/b"],
            "sets --config itself",
        ),
        (&["--requests=gpu=1"], "cpu=50m,memory=32Mi"),
        (&["--limits=memory=128m"], "memory=32Mi"),
        (&["--requests=cpu=2", "--limits=cpu=1"], "more cpu"),
        (&["--sidecar-arg=--lookup-timout=1s"], "--lookup-timout"),
        (&["--sidecar-arg", "--lookup-timeout=soon"], "soon"),
        (&["--sidecar-arg=--listen=:1"], "sets --listen itself"),
        (&["--preset=unknown"], "rabbitmq"),
        (&["-o", "policy", "--workload=a"], "label or annotation"),
    ];
    for (flags, cause) in cases {
        inject(DEPLOYMENT, flags).fails_with(&[cause]);
    }
}

#[test]
fn arguments_presets_and_pull_secrets_reach_the_pod() {
    let flags = [
        "--preset=rabbitmq",
        "--sidecar-arg=--context=$(A)",
        "--pull-secret=own,new",
        "--no-read-types",
    ];
    let spec = injected(
        &pod(json!({"/spec/imagePullSecrets": [{"name": "own"}]})),
        &flags,
    );
    let arguments = spec["initContainers"][0]["args"].as_array().unwrap();
    assert_eq!(
        arguments[arguments.len() - 2..],
        ["--preset=rabbitmq", "--context=$$(A)"]
    );
    assert_eq!(
        spec["imagePullSecrets"],
        json!([{"name": "own"}, {"name": "new"}])
    );
}

#[test]
fn a_containers_own_hook_runs_after_putpatchs_or_the_pod_says_that_it_has_no_types() {
    let command = json!({"postStart": {"exec": {"command": ["own", "--", "x"]}}});
    let request = json!({"postStart": {"httpGet": {"port": 80}}});
    let containers =
        json!([{"name": "a", "lifecycle": command}, {"name": "b", "lifecycle": request}]);
    let pod = pod(json!({"/spec/containers": containers}));
    let ran = inject(pod.to_string(), &["--read-types"]);
    let result = yaml(&ran.out).remove(0);

    let spec = &result["spec"];
    let words = spec["containers"][0]["lifecycle"]["postStart"]["exec"]["command"]
        .as_array()
        .unwrap();
    assert_eq!(
        words[1..],
        [
            "hook",
            "/var/run/putpatch/types/a.json",
            "--",
            "own",
            "--",
            "x"
        ]
    );
    assert_eq!(spec["containers"][1]["lifecycle"], request);
    let arguments = spec["initContainers"][0]["args"].as_array().unwrap();
    assert!(arguments.contains(&json!("--unhooked=b")), "{arguments:?}");
    let warning = result["metadata"]["annotations"]["putpatch/warnings"]
        .as_str()
        .unwrap();
    assert!(ran.err.contains(warning) && warning.contains("container b has a postStart"));

    assert_eq!(
        yaml(&inject(&ran.out, &["--remove"]).expect_success()),
        [pod]
    );
}

#[test]
fn types_are_read_unless_that_is_declined() {
    let pod = pod(json!({}));
    let usual = injected(&pod, &[]);
    assert!(usual["containers"][0]["lifecycle"]["postStart"].is_object());
    assert_eq!(injected(&pod, &["--read-types"]), usual);
    let declined = injected(&pod, &["--read-types", "--no-read-types"]);
    assert!(declined["containers"][0]["lifecycle"].is_null());
}

#[test]
fn a_proxy_is_inherited_only_if_every_redirected_container_has_it() {
    let proxy = json!([{"name": "HTTPS_PROXY", "value": "http://gate"}]);
    let helper = json!({"name": "helper", "env": proxy});
    let mixed = pod(json!({"/spec/containers": [helper, {"name": "operator"}]}));
    assert!(injected(&mixed, &[])["initContainers"][0]["env"].is_null());
    assert!(
        inject(mixed.to_string(), &[])
            .err
            .contains("differ in HTTPS_PROXY")
    );
    assert_eq!(
        injected(&mixed, &["--container=helper"])["initContainers"][0]["env"],
        proxy
    );

    let alike = pod(json!({"/spec/containers": [helper, {"name": "operator", "env": proxy}]}));
    assert_eq!(injected(&alike, &[])["initContainers"][0]["env"], proxy);

    let servers = ["a", "b"].map(
        |name| json!({"name": name, "env": [{"name": "KUBERNETES_SERVICE_HOST", "value": name}]}),
    );
    inject(pod(json!({"/spec/containers": servers})).to_string(), &[])
        .fails_with(&["one upstream", "--container"]);
}

#[test]
fn a_pods_annotations_overrule_the_flags() {
    let wishes = json!({"putpatch/mode": "observe", "putpatch/read-types": "false", "putpatch/config-map": "rules"});
    let spec = injected(
        &pod(json!({"/metadata/annotations": wishes})),
        &["--mode=off", "--read-types", "--config-text=send: put"],
    );
    assert_eq!(
        spec,
        injected(
            &pod(json!({})),
            &[
                "--config-map=rules",
                "--sidecar-arg=--mode=observe",
                "--no-read-types"
            ]
        )
    );

    let with_sidecar = yaml(&inject(pod(json!({})).to_string(), &[]).out).remove(0);
    let opted_out = edited(
        &with_sidecar,
        json!({"/metadata/annotations/putpatch~1inject": "disabled"}),
    );
    assert_eq!(
        yaml(&inject(opted_out.to_string(), &[]).out)[0]["spec"],
        pod(json!({}))["spec"]
    );

    let wrong = pod(json!({"/metadata/annotations/putpatch~1preset": "rabbit"}));
    inject(wrong.to_string(), &[])
        .fails_with(&["putpatch/preset", "one of kubefed, rabbitmq, skyhook"]);
}

#[test]
fn a_known_operators_preset_is_named_until_it_is_given() {
    let by_image =
        pod(json!({"/spec/containers/0/image": "example.com/nvidia/skyhook/operator:v1"}))
            .to_string();
    let role = "{kind: ClusterRole, rules: [{apiGroups: [skyhook.nvidia.com], resources: [skyhooks], verbs: [VERB]}]}";
    let by_role = format!("{DEPLOYMENT}---\n{role}\n");
    for input in [by_image, by_role.replace("VERB", "update")] {
        assert!(inject(&input, &[]).err.contains("--preset skyhook"));
        assert!(
            !inject(&input, &["--preset=skyhook"])
                .err
                .contains("known operator")
        );
    }
    assert!(
        !inject(by_role.replace("VERB", "get"), &[])
            .err
            .contains("known operator")
    );
}

#[test]
fn seccomp_is_set_only_beside_a_profile() {
    let profile = json!({"type": "RuntimeDefault"});
    for (changes, wanted) in [
        (json!({}), Value::Null),
        (
            json!({"/spec/securityContext/seccompProfile": profile}),
            profile.clone(),
        ),
        (
            json!({"/spec/containers/0/securityContext/seccompProfile": profile}),
            profile.clone(),
        ),
    ] {
        let spec = injected(&pod(changes), &[]);
        assert_eq!(
            spec["initContainers"][0]["securityContext"]["seccompProfile"],
            wanted
        );
    }
}

#[test]
fn an_account_without_a_token_and_a_helm_hook_are_left_alone_unless_named() {
    let account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, automountServiceAccountToken: false}";
    let input = format!("{DEPLOYMENT}---\n{account}\n");
    let ran = inject(&input, &[]);
    assert!(ran.out == input && ran.err.contains("automountServiceAccountToken"));
    inject(&input, &["deploy/operator"])
        .fails_with(&["Deployment/operator", "automountServiceAccountToken"]);
    let insisting = pod(json!({"/spec/automountServiceAccountToken": true}));
    assert!(
        inject(format!("{insisting}\n---\n{account}\n"), &[])
            .err
            .contains("Pod/p: sidecar injected")
    );

    let hook = DEPLOYMENT.replace("plain: 1e3", "helm.sh/hook: pre-install");
    assert_eq!(inject(&hook, &[]).expect_success(), hook);
    assert!(
        inject(&hook, &["--workload=deployment.apps/operator"])
            .expect_success()
            .contains("putpatch:1")
    );
}

#[test]
fn files_and_folders_are_one_input() {
    let folder = Folder::new();
    let account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, imagePullSecrets: [{name: theirs}]}";
    folder.write("all/a.yml", account);
    folder.write("all/b.json", format!("\u{feff}{}", pod(json!({}))));
    folder.write("all/notes.txt", "not a manifest");
    let other = folder.write("other.yaml", DEPLOYMENT);

    let ran = inject(
        "",
        &["-f", &folder.path("all"), &other, "--pull-secret=mine"],
    );
    assert_eq!(
        ran.err,
        "putpatch: Pod/p: sidecar injected\nputpatch: Deployment/operator: sidecar injected\n"
    );
    assert_eq!(
        yaml(&ran.out)[1]["spec"]["imagePullSecrets"],
        json!([{"name": "mine"}, {"name": "theirs"}])
    );
    inject("", &[&other, &folder.write("bad.yaml", "a: [")]).fails_with(&["bad.yaml", "line 1"]);
}

#[test]
fn an_olm_bundles_deployments_are_injected() {
    let template = json!({"spec": pod(json!({}))["spec"]});
    let install = json!({"spec": {"deployments": [{"name": "a", "spec": {"template": template}}]}});
    let bundle = json!({"apiVersion": "operators.coreos.com/v1alpha1", "kind": "ClusterServiceVersion", "spec": {"install": install}});
    assert_eq!(
        injected(&bundle, &["deploy/a"])["install"]["spec"]["deployments"][0]["spec"]["template"]["spec"],
        injected(&pod(json!({})), &[])
    );
    inject(bundle.to_string(), &["-o", "patch"])
        .fails_with(&["ClusterServiceVersion", "-o policy"]);
}

#[test]
fn no_break_spaces_are_refused_as_indentation_and_kept_in_a_value() {
    inject(DEPLOYMENT.replace("\n  ", "\n\u{a0}\u{a0}"), &[]).fails_with(&["no-break space"]);
    let prose = DEPLOYMENT.replace("plain: 1e3", "plain: 5\u{a0}min");
    assert!(inject(prose, &[]).expect_success().contains("5\u{a0}min"));
}
