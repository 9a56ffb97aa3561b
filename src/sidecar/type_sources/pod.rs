//! The sidecar's side of reading types in a pod: the files that the hooks write.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use super::hook::problem_file;
use super::load::{self, Stamp};
use crate::kube::go_types::Programs;

const POLL: Duration = Duration::from_millis(20);

pub(super) struct HookFiles {
    files: Vec<PathBuf>,
    /// Whether a write has waited in vain. The next ones then do not wait, until every file is there.
    has_given_up: AtomicBool,
    /// With the stamp of each file. A hook writes its file again for each program that starts.
    read: Mutex<(Vec<Option<Stamp>>, HookOutput)>,
}

/// What the hooks have saved.
#[derive(Clone, Default)]
pub(super) struct HookOutput {
    pub(super) programs: Programs,
    /// A sentence for each container that should have given types, and has not.
    pub(super) missing: Vec<String>,
}

impl HookFiles {
    pub(super) fn new(files: Vec<PathBuf>) -> Self {
        Self {
            files,
            has_given_up: AtomicBool::new(false),
            read: Mutex::default(),
        }
    }

    /// The types for a write. A hook starts after its controller, whose first writes matter most. So
    /// this waits while a file is absent.
    pub(super) async fn programs(&self, deadline: Instant) -> Programs {
        let mut stamps = self.stamps();
        while stamps.contains(&None) && !self.has_given_up.load(Relaxed) {
            if Instant::now() + POLL >= deadline {
                self.has_given_up.store(true, Relaxed);
                tracing::warn!("a hook has not saved its types in time; going on without them");
                break;
            }
            sleep(POLL).await;
            stamps = self.stamps();
        }
        self.saved_at(stamps).await.programs
    }

    /// What there is now, without waiting.
    pub(super) async fn saved(&self) -> HookOutput {
        self.saved_at(self.stamps()).await
    }

    fn stamps(&self) -> Vec<Option<Stamp>> {
        self.files.iter().map(|file| Stamp::of(file)).collect()
    }

    async fn saved_at(&self, stamps: Vec<Option<Stamp>>) -> HookOutput {
        if !stamps.contains(&None) {
            self.has_given_up.store(false, Relaxed);
        }
        let mut read = self.read.lock().await;
        if read.0 != stamps {
            let files = self.files.clone();
            let saved = tokio::task::spawn_blocking(move || read_all(&files)).await;
            *read = (stamps, saved.unwrap_or_default());
        }
        read.1.clone()
    }
}

fn read_all(files: &[PathBuf]) -> HookOutput {
    let mut programs = Vec::new();
    let mut missing = Vec::new();

    for path in files {
        if !path.exists() {
            missing.push(about(path, "its hook has not run"));
            continue;
        }
        match (
            load::file(path),
            std::fs::read_to_string(problem_file(path)),
        ) {
            (Err(error), _) => missing.push(about(path, &error.to_string())),
            (Ok(found), Ok(problem)) if found.is_empty() => missing.push(about(path, &problem)),
            // It is a helper, or a controller in another language.
            (Ok(found), _) if found.is_empty() => {}
            (Ok(found), _) => {
                let names: Vec<_> = found.iter().map(|program| program.name.as_str()).collect();
                tracing::info!(file = %path.display(), programs = names.join(" "), "a hook has run");
                programs.extend(found);
            }
        }
    }
    HookOutput {
        programs: programs.into_iter().map(Arc::new).collect(),
        missing,
    }
}

/// A hook's file is named for its container.
fn about(file: &Path, cause: &str) -> String {
    format!(
        "container {}: {cause}",
        file.file_stem().unwrap_or_default().display()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const TYPES: &str = include_str!("../../../tests/data/types-v1.json");
    const NONE: &str = r#"{"format": "putpatch-types", "version": 1, "programs": []}"#;

    /// What is missing if the hooks of the containers `a` and `b` have written these files.
    fn missing(written: &[(&str, &str)]) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in written {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        read_all(&["a.json", "b.json"].map(|name| folder.path().join(name))).missing
    }

    #[test]
    fn a_container_without_go_is_no_lack_but_a_program_that_was_not_read_is() {
        assert!(missing(&[("a.json", TYPES), ("b.json", NONE)]).is_empty());
        assert_eq!(
            missing(&[("a.json", TYPES)]),
            ["container b: its hook has not run"]
        );
        assert_eq!(
            missing(&[
                ("a.json", TYPES),
                ("b.json", NONE),
                ("b.problem", "too new")
            ]),
            ["container b: too new"]
        );
        assert!(missing(&[("a.json", NONE), ("b.json", NONE)]).is_empty());
    }
}
