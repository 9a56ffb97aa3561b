//! The sidecar's side of `inject --read-types`: the files that the hooks write.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, OnceCell};
use tokio::time::{Instant, sleep};

use super::load::{self, Stamp};
use crate::go_types::Programs;

const POLL: Duration = Duration::from_millis(20);

pub(super) struct HookFiles {
    files: Vec<PathBuf>,
    waited: OnceCell<()>,
    /// With the stamp of each file. A container that restarts writes its file again.
    read: Mutex<(Vec<Option<Stamp>>, Programs)>,
}

impl HookFiles {
    pub(super) fn new(files: Vec<PathBuf>) -> Self {
        Self {
            files,
            waited: OnceCell::new(),
            read: Mutex::default(),
        }
    }

    pub(super) async fn programs(&self, deadline: Instant) -> Programs {
        // A hook starts after its controller, whose first writes matter most.
        let waiting = self.waited.get_or_init(|| self.wait_for_all(deadline));
        tokio::time::timeout_at(deadline + POLL, waiting).await.ok();

        let stamps: Vec<_> = self.files.iter().map(|file| Stamp::of(file)).collect();
        let mut read = self.read.lock().await;
        if read.0 != stamps {
            let files = self.files.clone();
            let programs = tokio::task::spawn_blocking(move || read_all(&files)).await;
            *read = (stamps, programs.unwrap_or_default());
        }
        read.1.clone()
    }

    async fn wait_for_all(&self, deadline: Instant) {
        while let Some(missing) = self.files.iter().find(|file| !file.exists()) {
            if Instant::now() + POLL >= deadline {
                let file = missing.display().to_string();
                return tracing::warn!(file, "a hook has not run yet; going on without its types");
            }
            sleep(POLL).await;
        }
    }
}

fn read_all(files: &[PathBuf]) -> Programs {
    let mut programs = Vec::new();
    for path in files.iter().filter(|path| path.exists()) {
        match load::file(path) {
            Ok(found) => {
                let names: Vec<_> = found.iter().map(|program| program.name.as_str()).collect();
                tracing::info!(file = %path.display(), programs = names.join(" "), "a hook has run");
                programs.extend(found);
            }
            Err(error) => tracing::warn!(%error, "taking no types from this hook"),
        }
    }
    programs.into_iter().map(Arc::new).collect()
}
