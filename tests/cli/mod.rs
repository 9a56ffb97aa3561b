//! The subcommands that need no cluster.

mod explain;
mod inject;
mod inject_options;
mod released;
mod startup;
mod types;

use crate::support::*;

#[test]
fn every_subcommand_has_examples_and_every_flag_is_in_the_manual() {
    let manual = std::fs::read_to_string(project("docs/commands.md")).unwrap()
        + &std::fs::read_to_string(project("docs/limits.md")).unwrap();
    for command in [
        "scan",
        "reclaim",
        "check",
        "serve",
        "run",
        "inject",
        "explain",
        "report",
        "wait",
        "types",
        "hook",
        "completions",
    ] {
        let help = run(putpatch().args([command, "-h"]), "").expect_success();
        assert!(help.contains("Example"), "{command}");
        let options = help
            .split_once("Example")
            .unwrap()
            .0
            .lines()
            .filter(|line| line.trim_start().starts_with('-'));
        for flag in
            options.filter_map(|line| line.split_whitespace().find(|word| word.starts_with("--")))
        {
            assert!(
                flag == "--help" || manual.contains(&format!("`{flag}")),
                "{command} {flag}"
            );
        }
    }
}

#[test]
fn help_has_the_everyday_flags_first_and_the_sidecars_last() {
    let help = run(putpatch().args(["serve", "-h"]), "").expect_success();
    let order = [
        "Options:",
        "--config ",
        "--kubeconfig",
        "For special cases:",
        "--max-reads",
        "Only for an injected sidecar:",
        "--pod-dir",
    ];
    let places = order.map(|text| help.find(text).unwrap());
    assert!(places.is_sorted(), "{help}");
}

#[test]
fn there_is_a_version_and_there_are_completions() {
    assert_eq!(
        run(putpatch().arg("--version"), "").expect_success(),
        format!(
            "putpatch {} ({})\n",
            env!("CARGO_PKG_VERSION"),
            env!("PUTPATCH_COMMIT")
        )
    );
    let script = run(putpatch().args(["completions", "bash"]), "").expect_success();
    let complete = format!(
        "{script}\nCOMP_WORDS=(putpatch inj); COMP_CWORD=1; _putpatch putpatch inj putpatch; echo $COMPREPLY"
    );
    assert_eq!(
        run(&mut tool("bash"), complete).expect_success(),
        "inject\n"
    );
}
