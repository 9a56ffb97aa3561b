//! Gives the program the commit that it is built from, as `PUTPATCH_COMMIT`.

use std::process::Command;

fn main() {
    println!("cargo::rerun-if-env-changed=PUTPATCH_COMMIT");
    // The image is built without the repository, so its build is told.
    let given = std::env::var("PUTPATCH_COMMIT")
        .ok()
        .filter(|commit| !commit.is_empty());
    let commit = given.or_else(from_git).unwrap_or("unknown".to_owned());
    println!("cargo::rustc-env=PUTPATCH_COMMIT={commit:.7}");
}

fn from_git() -> Option<String> {
    // A package that is unpacked inside another repository must not take that one's commit.
    git(&["ls-files", "--error-unmatch", "build.rs"])?;
    println!(
        "cargo::rerun-if-changed={}",
        git(&["rev-parse", "--git-path", "logs/HEAD"])?
    );
    git(&["rev-parse", "HEAD"])
}

fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).output().ok()?;
    output
        .status
        .success()
        .then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
