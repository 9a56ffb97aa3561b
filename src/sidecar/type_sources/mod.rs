//! Where callers' Go types come from: named files, a pod's hooks, or the calling process itself.

pub(crate) mod hook;
mod load;
mod peer;
mod pod;
mod sockets;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use tokio::time::{Instant, timeout_at};

use crate::files::FileError;
use crate::kube::go_types::Programs;
use crate::sidecar::lookup::KeySets;
use crate::sync::lock;
pub(crate) use load::load;
use peer::Executables;
pub(crate) use peer::Peer;
use pod::{HookFiles, HookOutput};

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
        !self.paths.is_empty() || !self.hook_outputs.is_empty() || !self.unhooked.is_empty()
    }
}

/// All the types that a proxy has at one moment.
pub(crate) struct Inventory {
    /// Whether it was told to use any, or has found some by itself.
    pub(crate) is_asked_for: bool,
    pub(crate) programs: Programs,
    /// A sentence for each container whose types were asked for, and are not there.
    pub(crate) missing: Vec<String>,
}

pub(crate) struct TypeSources {
    is_asked_for: bool,
    given: Programs,
    /// The programs that were found last, and those together with the given ones. Joining the two
    /// compares whole programs, which is too much for each request.
    last_joined: Mutex<(Programs, Programs)>,
    unhooked: Vec<String>,
    hooks: Option<HookFiles>,
    callers: Option<Arc<Executables>>,
    /// The proof that a caller is another build: the keys that it has written although its supposed type lacks them.
    pub(crate) other_builds: KeySets,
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
            other_builds: KeySets::default(),
            unhooked: options.unhooked.clone(),
            is_asked_for: options.is_asked_for(),
            last_joined: Mutex::default(),
            given,
        })
    }

    pub(crate) async fn inventory(&self) -> Inventory {
        let mut saved = match &self.hooks {
            Some(hooks) => hooks.saved().await,
            None => HookOutput::default(),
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
            is_asked_for: self.is_asked_for || !of_callers.is_empty(),
            programs: all.cloned().collect(),
            missing: saved.missing,
        }
    }

    /// The programs that the caller on this connection may be.
    ///
    /// The given ones may be from another build. So what the caller really runs is added where that
    /// can be read, and only what all agree on counts as noise.
    pub(crate) async fn of(&self, peer: &Peer, deadline: Instant) -> Programs {
        let found = match &self.hooks {
            Some(hooks) => hooks.programs(deadline).await,
            None => self.of_executable(peer, deadline).await.unwrap_or_default(),
        };
        if found.is_empty() {
            return self.given.clone();
        }
        let (last_found, joined) = &mut *lock(&self.last_joined);
        if last_found.addresses() != found.addresses() {
            *joined = self.given.iter().chain(found.iter()).cloned().collect();
            *last_found = found;
        }
        joined.clone()
    }

    /// The programs whose spelling the caller is shown. A Go program has only its own types.
    pub(crate) async fn of_reader(
        &self,
        peer: &Peer,
        user_agent: &str,
        deadline: Instant,
    ) -> Programs {
        // In a pod no caller's executable can be seen. But scripts there run kubectl, which has no
        // type for any custom resource.
        if user_agent.starts_with("kubectl/") {
            return Programs::default();
        }
        match self.of_executable(peer, deadline).await {
            Some(own) => own,
            None => self.of(peer, deadline).await,
        }
    }

    async fn of_executable(&self, peer: &Peer, deadline: Instant) -> Option<Programs> {
        timeout_at(deadline, peer.programs(self.callers.as_ref()?))
            .await
            .ok()?
    }
}
