//! Every link between the pages leads to a file, and to a heading in it.

use std::path::{Path, PathBuf};

use crate::support::*;

fn pages() -> Vec<PathBuf> {
    let mut pages = Vec::from(
        [
            "README.md",
            "CHANGELOG.md",
            "CONTRIBUTING.md",
            "SECURITY.md",
        ]
        .map(project),
    );
    for folder in ["docs", "docs/guides"] {
        let entries = std::fs::read_dir(project(folder)).unwrap();
        pages.extend(
            entries
                .map(|entry| entry.unwrap().path())
                .filter(|path| path.is_file()),
        );
    }
    pages
}

fn is_internal(page: &Path) -> bool {
    page.ends_with("architecture.md") || page.ends_with("development.md")
}

fn has_heading(page: &Path, anchor: &str) -> bool {
    let text = std::fs::read_to_string(page).unwrap();
    let mut headings = text.lines().filter(|line| line.starts_with('#'));
    headings.any(|heading| {
        let words = heading.replace(
            |c: char| !c.is_alphanumeric() && !matches!(c, ' ' | '-'),
            "",
        );
        words.trim().to_lowercase().replace(' ', "-") == anchor
    })
}

#[test]
fn every_link_leads_somewhere_and_none_from_a_users_page_to_the_internals() {
    let mut broken = Vec::new();
    for page in pages() {
        let text = std::fs::read_to_string(&page).unwrap();
        let links = text
            .split("](")
            .skip(1)
            .map(|rest| rest.split_once(')').unwrap().0);
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let leads_somewhere =
                target.exists() && (anchor.is_empty() || has_heading(&target, anchor));
            let leaves_the_manual =
                is_internal(&target) && !is_internal(&page) && page.starts_with(project("docs"));
            if !leads_somewhere || leaves_the_manual {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn each_promise_names_a_test_that_exists() {
    let listed = run(
        std::process::Command::new(std::env::current_exe().unwrap()).arg("--list"),
        "",
    )
    .expect_success();
    let page = std::fs::read_to_string(project("docs/rewriting.md")).unwrap();
    let named: Vec<_> = page.split("Test: `").skip(1).collect();
    assert_eq!(named.len(), 7);
    for rest in named {
        let name = rest.split_once('`').unwrap().0;
        assert!(listed.contains(name), "{name}");
    }
}
