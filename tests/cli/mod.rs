//! The subcommands that need no cluster.

mod explain;
mod inject;
mod startup;

use crate::support::*;

#[test]
fn every_subcommand_has_examples_and_every_flag_is_in_the_manual() {
    let manual = std::fs::read_to_string(project("docs/commands.md")).unwrap()
        + &std::fs::read_to_string(project("docs/limits.md")).unwrap();
    for command in ["serve", "run", "inject", "explain", "report", "wait", "completions"] {
        let help = run(putpatch().args([command, "-h"]), "").ok();
        assert!(help.contains("Example"), "{command}");
        for flag in help.split_whitespace().filter(|word| word.starts_with("--") && word.len() > 2 && *word != "--help")
        {
            let known = manual.contains(&format!("`{}", flag.trim_end_matches(|c: char| !c.is_alphabetic())));
            assert!(
                known || help.split_once("Example").unwrap().1.contains(flag) && !help.contains(&format!("  {flag} ")),
                "{command} {flag}"
            );
        }
    }
}

#[test]
fn there_is_a_version_and_there_are_completions() {
    assert_eq!(run(putpatch().arg("--version"), "").ok(), format!("putpatch {}\n", env!("CARGO_PKG_VERSION")));
    let script = run(putpatch().args(["completions", "bash"]), "").ok();
    let complete =
        format!("{script}\nCOMP_WORDS=(putpatch inj); COMP_CWORD=1; _putpatch putpatch inj putpatch; echo $COMPREPLY");
    assert_eq!(run(&mut tool("bash"), complete).ok(), "inject\n");
}
