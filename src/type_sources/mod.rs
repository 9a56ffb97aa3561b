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
use pod::HookFiles;

#[derive(Debug, Default)]
pub(crate) struct TypeOptions {
    /// Executables, saved files, and folders of those.
    pub(crate) paths: Vec<PathBuf>,
    /// Where to put a copy of this program, for the hooks to run.
    pub(crate) hook_dir: Option<PathBuf>,
    /// The files that those hooks write.
    pub(crate) hook_outputs: Vec<PathBuf>,
    /// Whether to read the executable of each calling process.
    pub(crate) asks_callers: bool,
}

pub(crate) struct TypeSources {
    given: Programs,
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
            given,
        })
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
