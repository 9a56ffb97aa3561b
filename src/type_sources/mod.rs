//! Where callers' Go types come from: named files, a pod's hooks, or the calling process itself.

pub(crate) mod hook;
mod load;
mod other_build;
mod peer;
mod pod;

use std::path::PathBuf;
use std::sync::Arc;

use tokio::time::{Instant, timeout_at};

use crate::files::FileError;
use crate::go_types::Programs;
pub(crate) use load::load;
use other_build::OtherBuilds;
use peer::Executables;
pub(crate) use peer::Peer;
use pod::{HookFiles, Saved};

#[derive(Debug, Default)]
pub(crate) struct TypeOptions {
    /// Executables, saved files, and folders of those.
    pub(crate) paths: Vec<PathBuf>,
    /// Where to put a copy of this program, for the hooks to run.
    pub(crate) hook_dir: Option<PathBuf>,
    /// The files that those hooks write.
    pub(crate) hook_outputs: Vec<PathBuf>,
    /// The containers whose types were asked for, but which could not be given a hook.
    pub(crate) unhooked: Vec<String>,
    /// Whether to read the executable of each calling process.
    pub(crate) asks_callers: bool,
}

impl TypeOptions {
    pub(crate) fn is_asked_for(&self) -> bool {
        self.asks_callers
            || !self.paths.is_empty()
            || !self.hook_outputs.is_empty()
            || !self.unhooked.is_empty()
    }
}

/// All the types that a proxy has at one moment.
pub(crate) struct Inventory {
    /// Whether it was told to use any.
    pub(crate) is_asked_for: bool,
    pub(crate) programs: Programs,
    /// A sentence for each container whose types were asked for, and are not there.
    pub(crate) missing: Vec<String>,
}

pub(crate) struct TypeSources {
    is_asked_for: bool,
    given: Programs,
    unhooked: Vec<String>,
    hooks: Option<HookFiles>,
    callers: Option<Arc<Executables>>,
    pub(crate) other_builds: OtherBuilds,
}

impl TypeSources {
    pub(crate) fn open(options: &TypeOptions) -> Result<Self, FileError> {
        let given = load(&options.paths)?;
        if let Some(folder) = &options.hook_dir {
            hook::install(folder)?;
        }
        let has_hooks = !options.hook_outputs.is_empty();
        Ok(Self {
            hooks: has_hooks.then(|| HookFiles::new(options.hook_outputs.clone())),
            callers: options.asks_callers.then(Arc::default),
            other_builds: OtherBuilds::default(),
            unhooked: options.unhooked.clone(),
            is_asked_for: options.is_asked_for(),
            given,
        })
    }

    pub(crate) async fn inventory(&self) -> Inventory {
        let mut saved = match &self.hooks {
            Some(hooks) => hooks.saved().await,
            None => Saved::default(),
        };
        // Types from `--types` are the remedy for any container that gives none.
        if self.given.is_empty() {
            let unhooked = self.unhooked.iter();
            saved.missing.extend(
                unhooked.map(|name| format!("container {name}: it could not be given the hook")),
            );
        } else {
            saved.missing.clear();
        }

        let of_callers = self
            .callers
            .as_deref()
            .map(Executables::all)
            .unwrap_or_default();
        let all = self
            .given
            .iter()
            .chain(saved.programs.iter())
            .chain(of_callers.iter());
        Inventory {
            is_asked_for: self.is_asked_for,
            programs: all.cloned().collect(),
            missing: saved.missing,
        }
    }

    /// The programs that the caller on this connection may be.
    ///
    /// The given ones may be from another build. So what the caller really runs is added where that
    /// can be read, and only what all agree on counts as noise.
    pub(crate) async fn of(&self, peer: &Peer, deadline: Instant) -> Programs {
        let found = if let Some(hooks) = &self.hooks {
            hooks.programs(deadline).await
        } else if let Some(known) = &self.callers {
            timeout_at(deadline, peer.programs(known))
                .await
                .unwrap_or_default()
        } else {
            return self.given.clone();
        };
        self.given.iter().chain(found.iter()).cloned().collect()
    }
}
