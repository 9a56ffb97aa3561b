//! `putpatch types` and `putpatch hook`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::{Error, tell};
use crate::go_types::{Programs, saved};
use crate::type_sources::{hook, load};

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
}

impl Types {
    pub(super) fn run(self) -> Result<String, Error> {
        let programs = load(&self.files)?;
        match self.kind {
            Some(kind) => describe(&programs, kind),
            None => Ok(saved::write(programs.iter().map(|program| &**program))?),
        }
    }
}

fn describe(programs: &Programs, wanted: String) -> Result<String, Error> {
    let kinds: Vec<_> = programs
        .iter()
        .flat_map(|program| program.kinds())
        .collect();
    let matching = kinds
        .iter()
        .filter(|kind| kind.name.eq_ignore_ascii_case(&wanted));
    let descriptions: Vec<_> = matching.map(|kind| kind.describe()).collect();
    if descriptions.is_empty() {
        let names: BTreeSet<_> = kinds.iter().map(|kind| kind.name).collect();
        let known = Vec::from_iter(names).join(", ");
        return Err(Error::NoSuchKind { wanted, known });
    }
    Ok(descriptions.join("\n"))
}

/// Save the types of this container's Go programs, as the hook of `inject --read-types` does
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  putpatch hook /var/run/putpatch/types/manager.json")]
pub(super) struct Hook {
    /// The file to write
    output: PathBuf,
}

impl Hook {
    /// It never fails, since the kubelet would kill the container for that.
    pub(super) fn run(self) {
        if let Err(error) = hook::save_own_container(&self.output) {
            tell(&format!("putpatch: {error}\n"));
        }
    }
}
