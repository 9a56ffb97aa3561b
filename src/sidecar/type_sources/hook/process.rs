//! The other processes of the hook's container, and the types in their executables.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::kube::go_types::Program;
use crate::kube::go_types::reader::{self, ReadError};
use crate::sidecar::type_sources::load::{self, Stamp};

/// One process, and what it runs.
pub(super) struct Process {
    folder: PathBuf,
    pub(super) executable: ExecutableId,
}

/// Tells executables apart, so that each is read once.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum ExecutableId {
    Own(Stamp),
    /// That of another user's process cannot even be looked at. A new command line shows a new one.
    OtherUsers {
        command_line: Vec<u8>,
    },
}

/// What an executable holds.
#[derive(Serialize, Deserialize)]
pub(super) enum ExecutableContent {
    Types(Program),
    /// It is not Go, or has no Kubernetes kinds.
    NoController,
    /// The kernel does not let the hook read it.
    Forbidden,
    /// It is a Go program whose types cannot be read, for this reason.
    Unreadable(String),
}

/// This container's processes, but for putpatch's own. The oldest is first: that is its main process.
pub(super) fn neighbours() -> Vec<Process> {
    let own = Path::new("/proc/self");
    let own_executable = Stamp::of(&own.join("exe")).map(ExecutableId::Own);
    let mut found = Vec::new();
    for folder in load::processes().filter(|folder| share_mounts(folder, own)) {
        if let Some(executable) = executable_of(&folder)
            && Some(&executable) != own_executable.as_ref()
        {
            found.push(Process { folder, executable });
        }
    }
    found
}

/// A pod may share its processes, but each container has a mount namespace of its own.
///
/// Another user's namespace cannot be looked at. Its list of mounts can, and each line of that starts
/// with a number that no other namespace has: <https://man7.org/linux/man-pages/man5/proc_pid_mountinfo.5.html>.
fn share_mounts(other: &Path, own: &Path) -> bool {
    match other.join("ns/mnt").read_link() {
        Ok(namespace) => own
            .join("ns/mnt")
            .read_link()
            .is_ok_and(|own| own == namespace),
        Err(_) => first_mount(other).is_some_and(|mount| Some(mount) == first_mount(own)),
    }
}

fn first_mount(process: &Path) -> Option<String> {
    let mounts = File::open(process.join("mountinfo")).ok()?;
    BufReader::new(mounts).lines().next()?.ok()
}

/// `None` for a process that has ended.
fn executable_of(process: &Path) -> Option<ExecutableId> {
    if let Some(stamp) = Stamp::of(&process.join("exe")) {
        return Some(ExecutableId::Own(stamp));
    }
    let command_line = std::fs::read(process.join("cmdline")).ok()?;
    (!command_line.is_empty()).then_some(ExecutableId::OtherUsers { command_line })
}

impl Process {
    pub(super) fn read(&self) -> ExecutableContent {
        match self.executable {
            ExecutableId::Own(_) => read(&self.folder.join("exe")),
            ExecutableId::OtherUsers { .. } => self
                .read_as_its_user()
                .unwrap_or(ExecutableContent::Forbidden),
        }
    }

    /// For an entry point that has dropped root. The hook is still root, but without `CAP_SYS_PTRACE`
    /// that does not let it read the executable. It can become that user, as the entry point did:
    /// "Ptrace access mode checking" in <https://man7.org/linux/man-pages/man2/ptrace.2.html>.
    fn read_as_its_user(&self) -> Option<ExecutableContent> {
        let status = std::fs::read_to_string(self.folder.join("status")).ok()?;
        let child = Command::new(std::env::current_exe().ok()?)
            .args(["hook", "--read-for-parent"])
            .arg(self.folder.join("exe"))
            .uid(number_after("Uid:", &status)?)
            .gid(number_after("Gid:", &status)?)
            .output();
        serde_json::from_slice(&child.ok()?.stdout).ok()
    }
}

fn number_after(label: &str, status: &str) -> Option<u32> {
    let numbers = status.lines().find_map(|line| line.strip_prefix(label))?;
    numbers.split_whitespace().next()?.parse().ok()
}

/// The child's side of [`Process::read_as_its_user`].
pub(crate) fn read_for_parent(executable: &Path) -> serde_json::Result<()> {
    serde_json::to_writer(io::BufWriter::new(io::stdout()), &read(executable))
}

fn read(executable: &Path) -> ExecutableContent {
    let mut file = match File::open(executable) {
        Ok(file) => file,
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            return ExecutableContent::Forbidden;
        }
        Err(_) => return ExecutableContent::NoController,
    };
    let name = load::program_name(executable);
    match reader::read(&name, &mut file) {
        Ok(program) => ExecutableContent::Types(program),
        Err(ReadError::NotGo | ReadError::NoKinds) => ExecutableContent::NoController,
        Err(error) => ExecutableContent::Unreadable(format!("{name}: {error}")),
    }
}
