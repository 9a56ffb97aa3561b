use crate::support::*;

const STORED: &str = "apiVersion: legacy.test/v1
kind: Widget
metadata:
  creationTimestamp: \"2026-01-01T00:00:00Z\"
  managedFields:
  - {manager: mine, apiVersion: legacy.test/v1, fieldsV1: {\"f:spec\": {\"f:retries\": {}}}}
  name: w
  namespace: default
  resourceVersion: \"7\"
spec:
  cpuLimit: 4000m
  env:
    a/b: \"on\"
  retries: 0
";

fn explain(stored: &str, changes: Value, flags: &[&str]) -> Ran {
    let folder = Folder::new();
    let sent = edited(&with_finalizers(&yaml(STORED)[0], &[MINE]), changes);
    let mut command = putpatch();
    command
        .args([
            "explain",
            &folder.write("stored.yaml", stored),
            "-",
            "--crd",
        ])
        .arg(project("tests/operator/crd.yaml"));
    run(command.args(flags), sent.to_string())
}

fn as_json(changes: Value, flags: &[&str]) -> Value {
    serde_json::from_str(
        &explain(STORED, changes, &[&["-o", "json"], flags].concat()).expect_success(),
    )
    .unwrap()
}

#[test]
fn the_table_shows_each_difference_and_the_request() {
    let wanted = r#"PATH                  STORED   SENT                     CLASS       WHY
/metadata/finalizers  -        ["legacy.test/cleanup"]  finalizers  the finalizers change
/spec/cpuLimit        "4000m"  "4"                      noise       the same quantity, respelled; left as stored
/spec/tls             -        {}                       empty       an empty value appears; left as stored

Action: patch (reason: finalizers)

PATCH /apis/legacy.test/v1/namespaces/default/widgets/w
Content-Type: application/merge-patch+json

{"metadata":{"finalizers":["legacy.test/cleanup"],"resourceVersion":"7"}}
"#;
    let list = json!({"kind": "List", "items": yaml(STORED)}).to_string();
    for stored in [
        STORED,
        &format!(
            "\u{feff}---\r\n# saved on Windows\r\n{}---\r\n",
            STORED.replace('\n', "\r\n")
        ),
        &list,
    ] {
        assert_eq!(
            explain(
                stored,
                json!({"/spec/cpuLimit": "4", "/spec/tls": {}}),
                &["--config-text=empties: drop"]
            )
            .expect_success(),
            wanted
        );
    }
}

#[test]
fn json_has_pointers_classes_and_the_body() {
    let result = as_json(json!({"/spec/cpuLimit": "4", "/spec/env/a~1b": "off"}), &[]);
    let classes: Vec<_> = result["differences"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["path"], row["class"]]))
        .collect();
    assert_eq!(
        json!(classes),
        json!([
            ["/metadata/finalizers", "finalizers"],
            ["/spec/cpuLimit", "noise"],
            ["/spec/env/a~1b", "edit"]
        ])
    );
    assert_eq!(
        (
            &result["action"],
            &result["reason"],
            &result["request"]["body"]["spec"]["cpuLimit"]
        ),
        (&json!("repair"), &json!("edit"), &json!("4000m"))
    );
}

#[test]
fn the_config_and_the_field_manager_count() {
    let cases: [(Value, &[&str], &str); 6] = [
        (json!({"/spec/retries": "DROP"}), &[], "forward empties PUT"),
        (
            json!({"/spec/retries": "DROP"}),
            &["--field-manager", "mine"],
            "forward edit PUT",
        ),
        (
            json!({"/spec/image": "b"}),
            &[
                "--config-text",
                "resources: [{resource: widgets.legacy.test, ignore: [/spec/image]}]",
            ],
            "patch finalizers PATCH",
        ),
        (
            json!({}),
            &["--config-text", "send: put"],
            "repair configured PUT",
        ),
        (
            json!({}),
            &["--config-text", "mode: observe"],
            "patch finalizers PUT",
        ),
        (
            json!({"/metadata/resourceVersion": "6"}),
            &[],
            "forward stale PUT",
        ),
    ];
    for (changes, flags, wanted) in cases {
        let result = as_json(changes, flags);
        assert_eq!(
            [
                &result["action"],
                &result["reason"],
                &result["request"]["method"]
            ]
            .map(|word| word.as_str().unwrap())
            .join(" "),
            wanted
        );
    }
}

#[test]
fn a_file_that_does_not_fit_is_named() {
    explain("spec: {}", json!({}), &[]).fails_with(&["stored.yaml", "not a Kubernetes object"]);
    explain("{\n// note\n\"a\": 1}", json!({}), &[])
        .fails_with(&["stored.yaml", "line 2 has a // comment"]);
    explain("a: [", json!({}), &[]).fails_with(&["stored.yaml", "line 1"]);
    explain(&format!("{STORED}---\n{STORED}"), json!({}), &[])
        .fails_with(&["stored.yaml", "2 objects"]);
    explain(&STORED.replace("Widget", "Gadget"), json!({}), &[])
        .fails_with(&["crd.yaml", "Gadget"]);
}
