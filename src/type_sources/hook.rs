//! The controller's side of `inject --read-types`: a postStart hook that saves its own container's
//! types. Only a process of the same user may read another's executable, so the sidecar cannot.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::load::{self, Stamp};
use crate::defaults::HOOK_PROGRAM;
use crate::files::{FileError, replace};
use crate::go_types::{Program, saved};

/// For a shell script to start the controller.
const SEARCH: Duration = Duration::from_secs(3);
/// The kubelet starts no further container until the hook has ended.
const LIMIT: Duration = Duration::from_secs(6);
const POLL: Duration = Duration::from_millis(50);

/// Copies this program to where the other containers can run it.
pub(super) fn install(folder: &Path) -> Result<(), FileError> {
    let copy = folder.join(HOOK_PROGRAM);
    let own = std::env::current_exe().and_then(File::open);
    own.and_then(|own| replace(&copy, own, 0o755))
        .map_err(|error| FileError::write(&copy, error))
}

/// Writes `output` also if there is no Go program, since the sidecar waits for it.
pub(crate) fn save_own_container(output: &Path) -> Result<(), FileError> {
    // After a restart these may be the types of another image.
    std::fs::remove_file(output).ok();

    let (sender, result) = mpsc::channel();
    std::thread::Builder::new()
        .spawn(move || sender.send(search()))
        .ok();
    let programs = result.recv_timeout(LIMIT).unwrap_or_default();
    let text = saved::write(programs.iter()).map_err(|error| FileError::content(output, error))?;
    replace(output, text.as_bytes(), 0o644).map_err(|error| FileError::write(output, error))
}

/// A pod may share its processes, but each container has a mount namespace of its own.
fn mounts(process: &Path) -> Option<PathBuf> {
    process.join("ns/mnt").read_link().ok()
}

/// The types of this container's Go programs, as soon as there is one.
fn search() -> Vec<Program> {
    let own_mounts = mounts(Path::new("/proc/self"));
    let mut seen: HashSet<_> = Stamp::of(Path::new("/proc/self/exe")).into_iter().collect();
    let started = Instant::now();
    loop {
        let neighbours = load::processes().filter(|process| mounts(process) == own_mounts);
        let programs: Vec<_> = neighbours
            .map(|process| process.join("exe"))
            .filter(|executable| Stamp::of(executable).is_some_and(|stamp| seen.insert(stamp)))
            .flat_map(|executable| load::file(&executable).unwrap_or_default())
            .collect();
        if !programs.is_empty() || started.elapsed() > SEARCH {
            return programs;
        }
        std::thread::sleep(POLL);
    }
}
