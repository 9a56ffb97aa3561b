//! The settings of a running proxy, which can be replaced while it serves.

use std::sync::{Arc, Mutex};

use crate::rules::config::{Config, Mode};
use crate::sync::lock;

/// The settings that are in force. A request takes one version, and uses it throughout.
pub(crate) struct LiveConfig {
    version: Mutex<Version>,
    /// `--mode`, which overrules every version.
    pub(crate) mode_flag: Option<Mode>,
    /// Whether a later version can come. A watch outlives a version, so it has to be ready for any.
    pub(crate) may_change: bool,
}

struct Version {
    given: Arc<Config>,
    in_force: Arc<Config>,
}

impl Version {
    fn new(given: Config, mode_flag: Option<Mode>) -> Self {
        let mut in_force = given.clone();
        if let Some(mode) = mode_flag {
            in_force.set_mode(mode);
        }
        Self {
            given: Arc::new(given),
            in_force: Arc::new(in_force),
        }
    }
}

impl LiveConfig {
    pub(crate) fn new(given: Config, mode_flag: Option<Mode>, may_change: bool) -> Self {
        Self {
            version: Mutex::new(Version::new(given, mode_flag)),
            mode_flag,
            may_change,
        }
    }

    /// The current version, with `--mode` applied.
    pub(crate) fn in_force(&self) -> Arc<Config> {
        Arc::clone(&lock(&self.version).in_force)
    }

    /// The current version as the user wrote it, with the preset's rules.
    pub(crate) fn given(&self) -> Arc<Config> {
        Arc::clone(&lock(&self.version).given)
    }

    pub(crate) fn replace(&self, given: Config) {
        *lock(&self.version) = Version::new(given, self.mode_flag);
    }
}
