//! `explain` takes the schema from a cluster.

use crate::support::*;

fn explain(stored: &Value, kubeconfig: &str, flags: &[&str]) -> Ran {
    let folder = Folder::new();
    let stored_file = folder.write("stored.json", stored.to_string());
    let sent = edited(stored, json!({"/spec/cpuLimit": "4"}));
    let mut command = putpatch();
    command.env("KUBECONFIG", kubeconfig);
    run(
        command
            .args(["explain", &stored_file, "-", "-o", "json"])
            .args(flags),
        sent.to_string(),
    )
}

/// The class of the one difference, and the notes.
fn outcome(ran: Ran) -> (Value, String) {
    let shown = &yaml(&ran.expect_success())[0];
    (
        shown["differences"][0]["class"].clone(),
        shown["notes"].to_string(),
    )
}

#[test]
fn with_a_kubeconfig_a_respelling_is_noise() {
    let (_, stored) = cluster().space().widget(json!({"cpuLimit": "4000m"}), &[]);
    let (class, notes) = outcome(explain(&stored, &cluster().kubeconfig("reader"), &[]));
    assert_eq!(class, "noise");
    assert!(notes.contains(&cluster().url()), "{notes}");
}

#[test]
fn a_cluster_that_gives_no_schema_is_an_error_only_if_it_was_named() {
    let (_, widget) = cluster().space().widget(json!({"cpuLimit": "4000m"}), &[]);
    let gadget = edited(&widget, json!({"/kind": "Gadget"}));
    let folder = Folder::new();
    let reader = cluster().kubeconfig("reader");
    let nowhere = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": format!("https://127.0.0.1:{}", free_port()), "certificate-authority": cluster().ca_file()}}],
    });
    for (stored, kubeconfig, cause) in [
        (&widget, folder.path("missing"), "kubeconfig"),
        (
            &widget,
            folder.write("nowhere", nowhere.to_string()),
            "no reply",
        ),
        (&gadget, reader, "Gadget in legacy.test/v1"),
    ] {
        let (class, notes) = outcome(explain(stored, &kubeconfig, &[]));
        assert_eq!(class, "edit");
        assert!(notes.contains(cause) && notes.contains("--crd"), "{notes}");
        explain(stored, "", &["--kubeconfig", &kubeconfig]).fails_with(&[cause]);
    }
}
