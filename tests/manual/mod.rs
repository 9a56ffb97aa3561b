//! The manual: its commands run as printed, and its links lead somewhere.
//!
//! Each page has a scene in `data/guides/`, which sets up what the page takes for granted and checks the outcome.
//!
//! Flux, Argo CD and OLM are played by a few lines of shell. Only `make test-node` runs pods, so in `make test`
//! `check` and `report` just have to accept their arguments.

mod links;

use std::process::Command;

use crate::support::*;

/// Each page that has commands, with its scene.
pub(crate) const PAGES: [(&str, &str); 11] = [
    ("README.md", "readme"),
    ("docs/guides/argo-cd.md", "argo-cd"),
    ("docs/guides/cluster.md", "cluster"),
    ("docs/guides/flux.md", "flux"),
    ("docs/guides/helm.md", "helm"),
    ("docs/guides/laptop.md", "laptop"),
    ("docs/guides/loop.md", "loop"),
    ("docs/guides/observing.md", "observing"),
    ("docs/guides/olm.md", "olm"),
    ("docs/guides/upgrading.md", "upgrading"),
    (
        "docs/guides/vanishing-annotation.md",
        "vanishing-annotation",
    ),
];

fn commands(page: &str) -> Vec<String> {
    let text = std::fs::read_to_string(project(page)).unwrap();
    let starts = text.split("\n```sh\n").skip(1);
    starts
        .map(|rest| rest.split_once("\n```").unwrap().0.to_owned())
        .collect()
}

/// Runs a page's commands in `bash`, whose `KUBECONFIG` has to be an admin's.
pub(crate) fn follow(mut bash: Command, (page, scene): (&str, &str)) {
    let scenes = project("tests/data/guides").display().to_string();
    let mut script = format!("source '{scenes}/common.sh'\nsource '{scenes}/{scene}.sh'\nset_up\n");
    for (block, commands) in (1..).zip(commands(page)) {
        script += &format!("{commands}\nafter_block {block}\n");
    }
    script += "verify\ntear_down\n";

    let folder = Folder::new();
    let programs = std::path::Path::new(env!("CARGO_BIN_EXE_putpatch"))
        .parent()
        .unwrap();
    let assets = std::env::var("KUBEBUILDER_ASSETS").unwrap();
    bash.env(
        "PATH",
        format!(
            "{}:{}:{assets}",
            programs.display(),
            std::env::var("PATH").unwrap()
        ),
    )
    .env("HOME", folder.path(""))
    .env("PROJECT", project(""))
    .env("PUTPATCH_LOOKUP_TIMEOUT", "30s")
    .env("FREE_PORT", free_port().to_string());
    let ran = run(bash.arg(folder.write("script.sh", script)), "");
    assert_eq!(ran.code, Some(0), "{page}\n{}\n{}", ran.out, ran.err);
    println!("{page}\n{}", ran.out);
}

fn follow_without_a_kubelet(pages: &[(&str, &str)]) {
    for page in pages {
        let (cluster, _) = Cluster::with_policies();
        let mut bash = Command::new("bash");
        bash.env("KUBECONFIG", cluster.kubeconfig("admin"));
        follow(bash, *page);
    }
}

#[test]
fn the_guides_run_as_printed_first_half() {
    follow_without_a_kubelet(&PAGES[..5]);
}

#[test]
fn the_guides_run_as_printed_second_half() {
    follow_without_a_kubelet(&PAGES[5..]);
}

#[test]
fn no_guide_with_commands_is_left_out_and_each_config_in_one_parses() {
    for guide in std::fs::read_dir(project("docs/guides")).unwrap() {
        let page = format!("docs/guides/{}", guide.unwrap().file_name().display());
        let is_run = PAGES.iter().any(|(known, _)| *known == page);
        assert_eq!(is_run, !commands(&page).is_empty(), "{page}");

        let text = std::fs::read_to_string(project(&page)).unwrap();
        for rest in text.split("\n```yaml\n").skip(1) {
            putpatch::rules::config::Config::parse(rest.split_once("```").unwrap().0).unwrap();
        }
    }
}
