//! `putpatch types`, and the files that `--types` takes.

use crate::support::*;

fn types(arguments: &[&str]) -> Ran {
    run(putpatch().arg("types").args(arguments), "")
}

#[test]
fn a_kind_is_described_alike_from_the_executable_and_from_its_saved_form() {
    let operator = tool_path("operator");
    let described = types(&[&operator, "--kind", "widget", "--verbose"]).expect_success();
    let words = described.split_whitespace().collect::<Vec<_>>().join(" ");
    for row in [
        "/spec/prune drops false",
        "/spec/retries keeps",
        "/spec/zones adds null if unset",
        "/spec/tls adds {} if unset",
        "/spec/cpuLimit keeps; respells quantities",
    ] {
        assert!(words.contains(row), "{row}");
    }

    let saved = types(&[&operator]).expect_success();
    let indented = format!("\u{feff}{:#}", yaml(&saved)[0]).replace('\n', "\r\n");
    let folder = Folder::new();
    for form in [saved, indented] {
        let file = folder.write("saved", form);
        assert_eq!(
            types(&[&file, "--kind", "Widget", "-v"]).expect_success(),
            described
        );
    }
    types(&[&operator, "--kind", "Gadget"]).fails_with(&["Gadget", "Widget"]);
}

#[test]
fn a_large_kind_is_summed_up_by_what_its_type_changes() {
    let summary = types(&[&tool_path("operator"), "--kind", "Pod"]).expect_success();
    let words = summary.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(summary.lines().count() < 50, "{summary}");
    for row in [
        "left them out /spec adds {} if unset",
        "/spec/hostNetwork drops false",
        "respells quantities",
    ] {
        assert!(words.contains(row), "{row}: {summary}");
    }
    assert!(
        !words.contains("/spec/priority "),
        "a field that is kept is no news"
    );
}

#[test]
fn a_file_that_is_cut_or_foreign_is_named_with_the_cause() {
    let executable = std::fs::read(tool_path("operator")).unwrap();
    let saved = types(&[&tool_path("operator")]).expect_success();
    let newer = saved.replacen("\"version\":1", "\"version\":2", 1);
    let dangling = saved.replacen("\"form\":", "\"form\":9999", 1);
    let cases: [(&[u8], &str); 7] = [
        (b"", "neither a Go executable"),
        (b"#!/bin/sh\n", "neither a Go executable"),
        (&executable[..executable.len() / 3], "cut short"),
        (&std::fs::read(tool_path("sh")).unwrap(), "not a Go program"),
        (&saved.as_bytes()[..saved.len() / 2], "cut or damaged"),
        (newer.as_bytes(), "version is 2"),
        (dangling.as_bytes(), "damaged"),
    ];
    let folder = Folder::new();
    for (content, cause) in cases {
        let file = folder.write("given", content);
        types(&[&file]).fails_with(&[&file, cause]);
    }
    types(&[&tool_path("typegen")]).fails_with(&["no Kubernetes kinds"]);

    let mut serve = putpatch();
    serve.args([
        "serve",
        "--upstream=https://127.0.0.1:1",
        "--listen=127.0.0.1:0",
    ]);
    serve.args([
        "--admin-listen=127.0.0.1:0",
        "--state-dir",
        &folder.path("state"),
    ]);
    run(serve.args(["--types", &folder.path("absent")]), "").fails_with(&["absent", "cannot read"]);
}

/// `data/types-v1.json` is version 1 of the saved form.
#[test]
fn explain_names_the_type_that_caused_a_difference() {
    let folder = Folder::new();
    let head =
        r#""kind":"Thing","apiVersion":"t.test/v1","metadata":{"name":"a","resourceVersion":"7"}"#;
    let stored = folder.write(
        "stored",
        format!(r#"{{{head},"spec":{{"note":"n","wipe":false}}}}"#),
    );
    let sent = folder.write("sent", format!(r#"{{{head},"spec":{{"port":0}}}}"#));
    let mut explain = putpatch();
    explain.args(["explain", &stored, &sent, "-o", "json", "--types"]);
    let shown = run(explain.arg(project("tests/data/types-v1.json")), "").expect_success();
    let shown = yaml(&shown).remove(0);

    let reasons = shown["differences"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["why"].clone());
    assert_eq!(
        Value::from_iter(reasons),
        json!([
            "the Go type t.test/v1.Thing lacks this field",
            "the Go type t.test/v1.Thing writes this zero for an unset field",
            "the Go type t.test/v1.Thing leaves this zero out",
        ])
    );
    assert_eq!(shown["reason"], "noop");
}

#[test]
fn a_program_for_macos_has_the_same_types_as_one_for_linux() {
    let folder = Folder::new();
    let mut described = Vec::new();
    for (system, architecture) in [("linux", "amd64"), ("darwin", "amd64"), ("darwin", "arm64")] {
        let mut go = tool("go");
        go.envs([("GOOS", system), ("GOARCH", architecture)])
            .current_dir(project("tests/operator"));
        run(
            go.args([
                "build",
                "-buildvcs=false",
                "-o",
                &folder.path("subject"),
                "./fuzzsubject",
            ]),
            "",
        )
        .expect_success();
        described.push(types(&[&folder.path("subject")]).expect_success());
    }
    assert!(described[0].contains(r#""kinds":[{"#));
    assert!(described.iter().all(|own| *own == described[0]));
}

/// conda-forge's build is position-independent and has been through patchelf.
#[test]
fn one_of_kubernetes_own_programs_is_read() {
    let program = tool_path("kube-controller-manager");
    let described = types(&[&program, "--kind", "Deployment"]).expect_success();
    assert!(described.contains("k8s.io/api/apps/v1.Deployment has "));
}
