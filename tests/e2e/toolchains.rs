//! The reader on what other releases of Go build. `GO_TOOLCHAINS` and `OLD_KUBECTLS` list programs.

use std::process::Command;

use crate::support::*;

fn listed(variable: &str) -> Vec<String> {
    let list = std::env::var(variable).expect("run this with `make test-toolchains`");
    list.split_whitespace().map(str::to_owned).collect()
}

fn saved(program: &str) -> String {
    run(putpatch().args(["types", program]), "").expect_success()
}

#[test]
#[ignore = "slow: make test-toolchains"]
fn each_toolchains_programs_are_read_rightly() {
    for toolchain in listed("GO_TOOLCHAINS") {
        let build = |architecture: &str, flags: &[&str]| {
            let mut go = Command::new(&toolchain);
            go.env("GOARCH", architecture);
            // These may be meant for a newer Go.
            go.env_remove("GOROOT").env_remove("GOFLAGS");
            go.env("GOENV", "off");
            Generated::build(3, go, flags)
        };
        let plain = build("amd64", &[]);
        let proxy = cluster().proxy_with(&["--types", &plain.program]);
        let (seen, log) = plain.write_through(cluster(), &proxy, 500, &[]);
        assert_eq!(seen["Mismatches"], 0, "{toolchain}: {log}");

        let mut variants = vec![("amd64", "-ldflags=-s -w"), ("arm64", "-ldflags=-s -w")];
        // Up to 1.14, a position-independent program needs a C linker.
        if !toolchain.contains("1.13") {
            variants.extend([("amd64", "-buildmode=pie"), ("arm64", "-buildmode=pie")]);
        }
        for (architecture, flag) in &variants {
            let variant = build(architecture, &[flag]);
            assert!(
                saved(&variant.program) == saved(&plain.program),
                "{toolchain} {architecture} {flag}"
            );
        }
        println!(
            "{toolchain}: {seen}, and {} variants with the same types",
            variants.len()
        );
    }
}

#[test]
#[ignore = "slow: make test-toolchains"]
fn real_old_executables_show_a_pod() {
    for kubectl in listed("OLD_KUBECTLS") {
        let shown = run(
            putpatch().args(["types", &kubectl, "--kind", "Pod", "-v"]),
            "",
        )
        .expect_success();
        let shown = shown.split_whitespace().collect::<Vec<_>>().join(" ");
        for row in [
            "k8s.io/api/core/v1.Pod ",
            "/spec/hostNetwork drops false",
            "/spec/containers/*/resources adds {} if unset",
            "/spec/containers/*/resources/limits drops {}; respells quantities",
        ] {
            assert!(shown.contains(row), "{kubectl}: {row}");
        }
        assert!(!shown.contains("appArmorProfile"), "{kubectl}");
    }
}

#[test]
#[ignore = "slow: make test-toolchains"]
fn the_embed_option_counts_only_where_the_encoder_knows_it() {
    const SOURCE: &str = r#"package main
import ("encoding/json"; "os")
type ObjectMeta struct{ Name, Namespace string }
type Inner struct{ Flat bool `json:"flat"` }
type Open struct{ Rest map[string]int `json:",embed"` }
type Thing struct {
    ObjectMeta `json:"metadata"`
    Nested Inner `json:",embed"`
    Number int `json:",embed,omitempty"`
    Open Open `json:"open"`
}
func main() { json.NewEncoder(os.Stdout).Encode(&Thing{}) }"#;
    let folder = Folder::new();
    let source = folder.write("main.go", SOURCE);
    let program = folder.path("program");
    let newest = listed("GO_TOOLCHAINS").pop().unwrap();
    for (experiment, embeds) in [("", true), ("nojsonv2", false)] {
        let mut go = Command::new(&newest);
        go.env_remove("GOROOT").env("GOEXPERIMENT", experiment);
        run(go.args(["build", "-o", &program, &source]), "").expect_success();

        let written = yaml(&run(&mut Command::new(&program), "").expect_success()).remove(0);
        assert_eq!(
            [
                written.get("flat").is_some(),
                written.get("Number").is_some()
            ],
            [embeds; 2]
        );
        let shown = run(
            putpatch().args(["types", &program, "--kind", "Thing", "-v"]),
            "",
        )
        .expect_success();
        let shown = shown.split_whitespace().collect::<Vec<_>>().join(" ");
        for row in [
            " /flat adds false",
            "/Number adds 0",
            "/open adds a value if unset; its own code",
        ] {
            assert_eq!(shown.contains(row), embeds, "{row}: {shown}");
        }
    }
}
