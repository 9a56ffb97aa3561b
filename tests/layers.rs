//! The rules by which `src/` is laid out: see `docs/architecture.md`.

use std::collections::BTreeMap;
use std::path::Path;

use crate::support::project;

/// The files beside the parts, which any part but a pure one may use.
const SHARED: &str = "budgets defaults files spare sync";

/// Each part, whether it is pure, and the parts that it may import.
const PARTS: [(&str, bool, &str); 7] = [
    ("kube", true, ""),
    ("rules", true, "kube"),
    ("report", true, "kube rules"),
    ("client", false, "kube"),
    ("sidecar", false, "kube rules report client"),
    ("tools", false, "kube rules report client"),
    ("cli", false, "kube rules report client sidecar tools"),
];

/// The words by which code gets at a socket, a file, a clock or the process.
const IMPURE: &str = "fs File net TcpStream tokio hyper h2 tempfile Instant SystemTime \
    thread process tracing stdin stdout println eprintln";
const IMPURE_CALLS: [&str; 3] = ["::now(", "env::", "fastrand::u64"];

/// Each file beneath a folder, with its code and without its comments.
fn sources(folder: &Path) -> Vec<(String, String)> {
    let mut all = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            all.extend(sources(&path));
        } else if path.extension().is_some_and(|ending| ending == "rs") {
            let text = std::fs::read_to_string(&path).unwrap();
            let code = text.lines().filter(|line| !line.trim().starts_with("//"));
            all.push((path.display().to_string(), Vec::from_iter(code).join("\n")));
        }
    }
    all
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}

/// What is wrong with one file of a part. `depth` is how many modules lie above it.
fn faults(part: &str, code: &str, depth: usize) -> Vec<String> {
    let (_, is_pure, imports) = PARTS.iter().find(|own| own.0 == part).unwrap();
    // `objects` has the helpers of unit tests.
    let allowed = format!(
        "{part} {imports} objects {}",
        if *is_pure { "" } else { SHARED }
    );
    let mut faults = Vec::new();
    for path in code.split("crate::").skip(1) {
        let used = words(path).next().unwrap();
        if !allowed.split_whitespace().any(|own| own == used) {
            faults.push(format!("it imports crate::{used}"));
        }
    }
    if code.contains(&"super::".repeat(depth)) {
        faults.push("it leaves its part by super::".to_owned());
    }
    if *is_pure {
        // Every other piece between quotes is a string.
        let code: String = code.split('"').step_by(2).collect();
        let named = words(&code).filter(|word| IMPURE.split_whitespace().any(|own| own == *word));
        let called = IMPURE_CALLS.into_iter().filter(|call| code.contains(call));
        faults.extend(named.chain(called).map(|word| format!("it uses {word}")));
    }
    faults
}

#[test]
fn imports_point_one_way_and_the_first_three_parts_are_pure() {
    for entry in std::fs::read_dir(project("src")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        if !path.is_dir() {
            assert!(
                words(SHARED).chain(["lib", "main"]).any(|own| own == name),
                "{name} is in no part"
            );
            continue;
        }
        for (file, code) in sources(&path) {
            let steps = file.rsplit_once("/src/").unwrap().1.split('/');
            let depth = steps.filter(|step| *step != "mod.rs").count();
            let depth = depth + usize::from(code.contains("mod tests {"));
            assert_eq!(faults(name, &code, depth), [""; 0], "{file}");
        }
    }
}

#[test]
fn each_kind_of_fault_is_found() {
    for (part, code) in [
        ("kube", "use crate::rules::config::Mode;"),
        ("tools", "crate::sidecar::app::run()"),
        ("client", "use crate::{kube, rules};"),
        ("rules", "use crate::files::read_text;"),
        ("rules", "use super::super::sidecar;"),
        ("report", "jiff::Timestamp::now()"),
        ("kube", "use std::{fmt, fs};"),
    ] {
        assert_eq!(faults(part, code, 2).len(), 1, "{code}");
    }
}

#[test]
fn no_two_types_have_one_name() {
    let mut homes = BTreeMap::new();
    for (file, code) in sources(&project("src")) {
        for line in code.lines().filter(|line| !line.starts_with(' ')) {
            let mut rest = line
                .split(' ')
                .skip_while(|word| word.starts_with("pub") || word.ends_with(')'));
            if let (Some("struct" | "enum" | "trait" | "type"), Some(name)) =
                (rest.next(), rest.next())
            {
                let name = words(name).next().unwrap().to_owned();
                assert_eq!(
                    homes.insert(name.clone(), file.clone()),
                    None,
                    "{name} is also in {file}"
                );
            }
        }
    }
    assert!(homes.contains_key("Verdict"));
}
