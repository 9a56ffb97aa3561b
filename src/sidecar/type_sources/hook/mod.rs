//! The controller's side of reading types in a pod: a postStart hook that saves its own container's
//! types. Only a process of the same user may read another's executable, so the sidecar cannot.
//!
//! Start at [`run`]. In most containers the main process is the controller, and the hook is done at
//! once. In any other, a script may start the controller much later. The kubelet holds up the pod for
//! as long as a hook runs, so the hook then leaves a process behind that goes on looking.
//!
//! The output file always has the types of the programs that are running now. It is absent while a
//! new one is being read, and the sidecar then holds its writes.

mod process;
mod search;

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use crate::defaults::HOOK_PROGRAM;
use crate::files::{FileError, replace};
use search::Search;

pub(crate) use process::read_for_parent;

/// The hook can start a moment before the container's own command does.
const FIRST_SEARCH: Duration = Duration::from_millis(200);
/// Reading an executable takes a fraction of this, unless the container's CPU limit is tiny.
const HOOK_LIMIT: Duration = Duration::from_secs(6);
/// How long an entry script may take to start the controller.
const LONG_SEARCH: Duration = Duration::from_secs(600);

/// Copies this program to where the other containers can run it.
pub(super) fn install(folder: &Path) -> Result<(), FileError> {
    let copy = folder.join(HOOK_PROGRAM);
    let own = std::env::current_exe().and_then(File::open);
    own.and_then(|own| replace(&copy, own, 0o755))
        .map_err(|error| FileError::write(&copy, error))
}

/// The size of the copy that [`install`] makes.
pub(crate) fn program_bytes() -> usize {
    let own = std::env::current_exe().and_then(std::fs::metadata);
    own.map_or(0, |own| own.len() as usize)
}

/// The file beside a hook's output that says why it has no types. It exists only if a program could
/// not be read.
pub(super) fn problem_file(output: &Path) -> PathBuf {
    output.with_extension("problem")
}

/// Saves the types of the container's main process, or else starts [`keep_looking`] and returns.
pub(crate) fn run(output: &Path) -> Result<(), FileError> {
    let (sender, result) = mpsc::channel();
    let search = Search::new(output);
    std::thread::Builder::new()
        .spawn(move || sender.send(search.go_on_for(FIRST_SEARCH)))
        .ok();
    let is_settled = result.recv_timeout(HOOK_LIMIT).unwrap_or(Ok(false))?;
    if is_settled {
        return Ok(());
    }
    leave_a_search_behind(output).map_err(|error| FileError::write(output, error))
}

/// Follows the container's programs until its main process is the controller, or time is up.
pub(crate) fn keep_looking(output: &Path) -> Result<(), FileError> {
    Search::new(output).go_on_for(LONG_SEARCH).map(drop)
}

/// The runtime waits until a hook's output is closed, so the new process gets none of it: `execInternal` in
/// <https://github.com/containerd/containerd/blob/v1.7.0/pkg/cri/server/container_execsync.go>.
fn leave_a_search_behind(output: &Path) -> std::io::Result<()> {
    Command::new(std::env::current_exe()?)
        .args(["hook", "--keep-looking"])
        .arg(output)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .map(drop)
}
