use crate::support::*;

const OTHER: &str =
    "# a comment\nkind:   ConfigMap\napiVersion: v1\ndata: {a: 'x',   b: 0644}  # kept\n";

/// In the layout that `inject` writes, so that undoing it gives these very bytes.
pub(super) const DEPLOYMENT: &str = r#"--- # Source: chart/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: operator
  creationTimestamp: null
  annotations:
    plain: 1e3
    bool: on
    quoted: "on"
    single: 'it''s'
    date: 2026-01-01
    tagged: !!str 0123
    empty:
    escapes: "a\tb\u0085\u2028é"
    script: |
      first
        ---
      # no comment

      last
spec:
  template:
    spec:
      initContainers: []
      containers:
        - name: manager
          args:
            - -v=2
            - 0x1F
          env:
            - name: KUBERNETES_SERVICE_HOST
              value: 'api.internal'
          volumeMounts:
          resources:
            limits:
              cpu: 1.50
      volumes:
        - name: certs
          secret:
            defaultMode: 0644
"#;

pub(super) fn inject(input: impl AsRef<[u8]>, flags: &[&str]) -> Ran {
    run(
        putpatch()
            .args(["inject", "--image", "putpatch:1"])
            .args(flags),
        input,
    )
}

pub(super) fn pod(changes: Value) -> Value {
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": [{"name": "manager"}]}});
    edited(&pod, changes)
}

/// Also checks that injecting again changes nothing, and that `--remove` undoes it.
#[track_caller]
pub(super) fn injected(pod: &Value, flags: &[&str]) -> Value {
    let once = inject(pod.to_string(), flags).expect_success();
    assert_eq!(inject(&once, flags).expect_success(), once);
    assert_eq!(
        &serde_json::from_str::<Value>(&inject(&once, &["--remove"]).expect_success()).unwrap(),
        pod
    );
    serde_json::from_str::<Value>(&once).unwrap()["spec"].clone()
}

fn variables(container: &Value) -> Vec<String> {
    let one = |entry: &Value| {
        format!(
            "{}={}",
            entry["name"].as_str().unwrap(),
            entry["value"].as_str().unwrap_or("?")
        )
    };
    container["env"]
        .as_array()
        .into_iter()
        .flatten()
        .map(one)
        .collect()
}

#[test]
fn other_documents_keep_their_bytes_and_values_their_spelling() {
    let clean = format!(
        "{OTHER}---\n---\n# nothing\n{DEPLOYMENT}...\n---\n{}",
        OTHER.trim_end()
    );
    for input in [
        clean.clone(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
    ] {
        let once = inject(&input, &[]).expect_success();
        let before = input.split_once("apiVersion: apps").unwrap().0;
        let after = input.split_once("...").unwrap().1;
        assert!(once.starts_with(before) && once.ends_with(after) && once.contains("putpatch:1"));
        assert_eq!(inject(&once, &[]).expect_success(), once);
        assert_eq!(inject(&once, &["--remove"]).expect_success(), input);
        assert_eq!(inject(&input, &["--remove"]).expect_success(), input);
    }
}

#[test]
fn a_manifest_gives_the_same_however_it_was_saved() {
    let json = pod(json!({"/spec/containers/0/args": ["😀", " a\n\n"]}));
    let block = "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  containers:\n  - name: manager # ours\n    args:\n    - 😀\n    - >2+\n       a\n\n";
    let forms = [
        block.as_bytes().to_vec(),
        format!("%YAML 1.1\n---\n{block}").into(),
        format!("--- {json}\n").into(),
        format!("\u{feff}{json:#}")
            .replace("  ", "\t")
            .replace('😀', "\\ud83d\\ude00")
            .into(),
        format!("\u{feff}{block}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
        block
            .replace(
                "metadata: {name: p}",
                "metadata: {<<: [{name: p}, {name: q}]}",
            )
            .into(),
    ];
    for form in forms {
        assert_eq!(
            yaml(&inject(&form, &[]).expect_success())[0]["spec"],
            injected(&json, &[]),
            "{}",
            String::from_utf8_lossy(&form)
        );
    }
    let stream = inject(format!("{json}\n{json}\n"), &[]).expect_success();
    assert_eq!(
        serde_json::Deserializer::from_str(&stream)
            .into_iter::<Value>()
            .flatten()
            .filter(|pod| pod["spec"] == injected(&json, &[]))
            .count(),
        2
    );
}

#[test]
fn a_change_does_not_follow_an_anchor_into_another_container() {
    let input = "{apiVersion: v1, kind: Pod, spec: {containers: [&one {name: a, env: [{name: A, value: x}]}, {<<: *one, name: b}]}}";
    let containers =
        yaml(&inject(input, &["--container", "a"]).expect_success())[0]["spec"]["containers"]
            .clone();
    assert_eq!(
        variables(&containers[0]),
        [
            "KUBERNETES_SERVICE_HOST=127.0.0.1",
            "KUBERNETES_SERVICE_PORT=7643",
            "KUBERNETES_SERVICE_PORT_HTTPS=7643",
            "A=x"
        ]
    );
    assert_eq!(
        containers[1],
        json!({"name": "b", "env": [{"name": "A", "value": "x"}]})
    );
}

#[test]
fn the_sidecar_takes_over_the_controllers_way_to_the_apiserver() {
    let env = json!([
        {"name": "GATE", "value": "gate:3128"}, {"name": "UNRELATED", "value": "x"}, {"name": "HTTPS_PROXY", "value": "http://$(GATE)"},
        {"name": "no_proxy", "valueFrom": {"configMapKeyRef": {"name": "c", "key": "k"}}}, {"name": "KUBERNETES_SERVICE_PORT", "value": "6443"},
    ]);
    let spec = injected(&pod(json!({"/spec/containers/0/env": env})), &[]);
    assert_eq!(
        variables(&spec["initContainers"][0]),
        [
            "GATE=gate:3128",
            "HTTPS_PROXY=http://$(GATE)",
            "no_proxy=?",
            "KUBERNETES_SERVICE_PORT=6443"
        ]
    );
    assert_eq!(
        variables(&spec["containers"][0])[5..],
        [
            "no_proxy_BEFORE_PUTPATCH=?",
            "no_proxy=$(no_proxy_BEFORE_PUTPATCH),127.0.0.1",
            "KUBERNETES_SERVICE_PORT=7643"
        ]
    );
}

#[test]
fn the_sidecar_fits_into_the_pod() {
    let changes = json!({
        "/spec/initContainers": [{"name": "setup"}], "/spec/securityContext/runAsUser": 0, "/spec/automountServiceAccountToken": false,
        "/spec/containers/0/ports": [{"containerPort": 9643}], "/spec/containers/0/volumeMounts": [{"name": "own", "mountPath": format!("{SERVICE_ACCOUNT}/")}],
    });
    let spec = injected(
        &pod(changes),
        &[
            "--mode",
            "observe",
            "--config-text",
            "resources: [{resource: pods, ignore: [/spec/$ref]}] # mine",
        ],
    );
    let sidecar = &spec["initContainers"][0];
    assert_eq!(
        (
            &spec["initContainers"][1],
            &sidecar["ports"][0]["containerPort"]
        ),
        (&json!({"name": "setup"}), &json!(9644))
    );
    assert_eq!(
        (
            &sidecar["securityContext"]["runAsUser"],
            &sidecar["volumeMounts"][2]["name"]
        ),
        (&json!(65532), &json!("own"))
    );
    assert!(
        sidecar["args"].to_string().contains("--mode=observe")
            && variables(sidecar)[1].contains("/spec/$$ref")
    );
    assert!(
        !spec["volumes"].to_string().contains("serviceAccountToken"),
        "no second token is projected"
    );
}

#[test]
fn injecting_again_replaces_the_sidecar() {
    let old = inject(DEPLOYMENT, &["--mode", "observe", "--plain-container"]).expect_success();
    assert_eq!(
        inject(&old, &[]).expect_success(),
        inject(DEPLOYMENT, &[]).expect_success()
    );
}

#[test]
fn only_the_chosen_workloads_change() {
    let custom = DEPLOYMENT.replace("apps/v1", "example.com/v1");
    let ran = inject(&custom, &[]);
    assert!(ran.err.contains("no workload") && ran.expect_success() == custom);
    let other = DEPLOYMENT.replace("name: operator", "name: webhook");
    for name in ["operator", "deployment/operator"] {
        assert_eq!(
            inject(format!("{other}{DEPLOYMENT}"), &["--workload", name]).expect_success(),
            format!("{other}{}", inject(DEPLOYMENT, &[]).expect_success())
        );
    }
}

#[test]
fn where_it_cannot_work_it_says_why_and_writes_nothing() {
    let manager = |key: &str, value: Value| json!({format!("/spec/containers/0/{key}"): value});
    let cases: [(Value, &[&str], &str); 12] = [
        (json!({"/spec/hostNetwork": true}), &[], "hostNetwork"),
        (json!({"/spec/os/name": "windows"}), &[], "Windows"),
        (
            json!({"/spec/automountServiceAccountToken": false}),
            &[],
            "automountServiceAccountToken",
        ),
        (
            json!({"/spec/restartPolicy": "Never"}),
            &["--plain-container"],
            "has to finish",
        ),
        (
            json!({"/spec/initContainers": [{"name": "putpatch"}]}),
            &[],
            "did not add",
        ),
        (
            json!({"/spec/volumes": "none"}),
            &[],
            "volumes is not a list",
        ),
        (
            manager("args", json!(["--kubeconfig=/x"])),
            &[],
            "--kubeconfig flag",
        ),
        (
            manager("env", json!([{"name": "KUBECONFIG", "valueFrom": {}}])),
            &[],
            "KUBECONFIG",
        ),
        (
            manager(
                "volumeMounts",
                json!([{"name": "t", "mountPath": format!("{SERVICE_ACCOUNT}/token"), "subPath": "token"}]),
            ),
            &[],
            "overlaps",
        ),
        (
            manager(
                "volumeMounts",
                json!([{"name": "t", "mountPath": "/run/secrets"}]),
            ),
            &[],
            "overlaps",
        ),
        (json!({}), &["--container", "main"], "only manager"),
        (json!({}), &["--workload", "q"], "--workload q"),
    ];
    for (changes, flags, why) in cases {
        inject(format!("{OTHER}---\n{}", pod(changes)), flags).fails_with(&["Pod/p", why]);
    }
    inject(format!("{OTHER}---\na: b\n  c: d\n"), &[]).fails_with(&[
        "standard input",
        "line 7",
        "not valid YAML",
    ]);
    inject(format!("{DEPLOYMENT}---\n{OTHER}").replace('\n', "\r"), &[])
        .fails_with(&["carriage return"]);
    inject("a:\u{a0}b\nc: d\n", &[]).fails_with(&["line 1", "no-break space"]);
    inject("---\n{\n// note\n\"kind\": \"Pod\"}", &[]).fails_with(&["line 3 has a // comment"]);
    inject("name: {{ .Release.Name }}\n", &[]).fails_with(&["line 1", "template"]);
    inject(
        "Error: chart not found in repository\n---\nplain text\n",
        &[],
    )
    .fails_with(&["line 3", "not a Kubernetes object"]);
}
