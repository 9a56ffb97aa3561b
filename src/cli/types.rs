//! `putpatch types` and `putpatch hook`.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use super::{CommandError, tell};
use crate::kube::go_types::{Programs, saved};
use crate::sidecar::type_sources::{hook, load};

/// Save a Go controller's types, or show what one of them keeps, adds and drops
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  putpatch types ./manager > manager.types
  putpatch types ./manager --kind Widget")]
pub(super) struct Types {
    /// Go executables, files that this command wrote, or folders of those
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Describe this kind, in place of saving all
    #[arg(long, env = "PUTPATCH_KIND", value_name = "NAME")]
    kind: Option<String>,
    /// With --kind: list every field, and not only those that the type changes
    #[arg(short, long, requires = "kind")]
    verbose: bool,
}

impl Types {
    pub(super) fn run(self) -> Result<String, CommandError> {
        let programs = load(&self.files)?;
        match self.kind {
            Some(kind) => describe(&programs, kind, self.verbose),
            None => Ok(saved::write(programs.iter().map(|program| &**program))?),
        }
    }
}

fn describe(programs: &Programs, wanted: String, is_verbose: bool) -> Result<String, CommandError> {
    let kinds: Vec<_> = programs
        .iter()
        .flat_map(|program| program.kinds())
        .collect();
    let matching = kinds
        .iter()
        .filter(|kind| kind.name.eq_ignore_ascii_case(&wanted));
    let descriptions: Vec<_> = matching
        .map(|kind| {
            if is_verbose {
                kind.describe()
            } else {
                kind.summarize()
            }
        })
        .collect();
    if descriptions.is_empty() {
        let names: BTreeSet<_> = kinds.iter().map(|kind| kind.name).collect();
        let known = Vec::from_iter(names).join(", ");
        return Err(CommandError::NoSuchKind { wanted, known });
    }
    Ok(descriptions.join("\n"))
}

/// Save the types of this container's Go programs, as the hook that `inject` adds does
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  putpatch hook /var/run/putpatch/types/manager.json")]
pub(super) struct Hook {
    /// The file to write
    output: PathBuf,
    /// The container's own postStart command, to run afterwards
    #[arg(last = true, value_name = "COMMAND")]
    own_hook: Vec<OsString>,
    /// Be the process that a hook leaves behind
    #[arg(long, hide = true)]
    keep_looking: bool,
    /// Be the process that reads an executable as its user. The file is that executable
    #[arg(long, hide = true)]
    read_for_parent: bool,
}

impl Hook {
    /// Fails only as the container's own hook does, since the kubelet kills the container for a failure.
    pub(super) fn run(self) -> Result<(), CommandError> {
        if self.read_for_parent {
            return Ok(hook::read_for_parent(&self.output)?);
        }
        let result = if self.keep_looking {
            hook::keep_looking(&self.output)
        } else {
            hook::run(&self.output)
        };
        if let Err(error) = result {
            tell(&format!("putpatch: {error}\n"));
        }

        let Some((program, arguments)) = self.own_hook.split_first() else {
            return Ok(());
        };
        let error = Command::new(program).args(arguments).exec();
        Err(CommandError::system("run the container's own hook")(error))
    }
}
