//! The Go operator, with and without its types.

use crate::support::*;

const WIDGETS: &str = "widgets.legacy.test";

/// Its type leaves a false `prune` out, which the CRD defaults to true, and has no `note`.
fn reconciled(space: &Space<'_>) -> Value {
    let (path, _) = space.widget(json!({"prune": false, "note": "newer"}), &[]);
    space.wait(&path, "/status/phase", json!("Ready"))["spec"].clone()
}

fn whole() -> Value {
    json!({"image": "widget:1.0", "prune": false, "note": "newer", "serial": false})
}

#[test]
fn a_false_and_a_newer_field_survive_and_the_report_names_the_type() {
    let folder = Folder::new();
    let saved = run(putpatch().args(["types", &tool_path("operator")]), "").expect_success();
    folder.write("types/operator.json", saved);
    let space = cluster().space();
    let proxy = cluster().proxy_as("operator", &["--types", &folder.path("types")]);
    let _operator = space.operator("operator", &proxy.kubeconfig(), &[]);

    assert_eq!(reconciled(&space), whole());
    let report = proxy.report("text");
    let cause = "/spec/note  (the Go type putpatch.test/operator/api.Widget lacks this field)";
    assert!(report.contains(cause), "{report}");
    assert_eq!(proxy.metric("compared_writes_total", "types=none"), 0);
}

#[test]
fn without_types_both_are_lost_and_the_report_says_what_would_help() {
    let operator = tool_path("operator");
    for (flags, label) in [
        (vec![], "types=none"),
        (
            vec!["--types", &operator, "--config-text", "types: ignore"],
            "types=ignored",
        ),
    ] {
        let space = cluster().space();
        let proxy = cluster().proxy_without_types("operator", &flags);
        let _operator = space.operator("operator", &proxy.kubeconfig(), &[]);
        let spec = reconciled(&space);
        assert_eq!(
            (&spec["prune"], &spec["note"]),
            (&json!(true), &Value::Null)
        );
        assert_ne!(proxy.metric("compared_writes_total", label), 0);
        assert_eq!(
            proxy.report("text").contains("--no-read-types"),
            flags.is_empty()
        );
    }
}

#[test]
fn run_finds_the_executable_behind_a_script() {
    let space = cluster().space();
    let script = format!(
        "trap 'kill $!' TERM; {} --namespace {} & wait",
        tool_path("operator"),
        space.name
    );
    let mut command = putpatch();
    command.args(["run", "--kubeconfig", &cluster().kubeconfig("operator")]);
    let mut process = Process::start(command.args(["--", "sh", "-c", &script]));
    let spec = reconciled(&space);
    process.signal(Signal::TERM);
    process.exit_status();
    assert_eq!(spec, whole());
}

#[test]
fn an_unstructured_write_fits_no_type_and_may_remove_what_it_lacks() {
    let proxy = cluster().proxy_with(&["--types", &tool_path("operator")]);
    let (path, stored) = cluster().space().widget(json!({"note": "newer"}), &[]);
    let body = format!("{}\n", edited(&stored, json!({"/spec/note": "DROP"})));
    assert!(proxy.client.call("PUT", &path, body).expect_success()["spec"]["note"].is_null());
    assert_eq!(
        proxy.report_on(WIDGETS)["types"],
        json!([{"types": "unfitted", "writes": 1}])
    );
}
