//! Everything that a running proxy is made from.

use std::path::PathBuf;
use std::time::Duration;

use super::config_file::ConfigFile;
use super::listener::Endpoint;
use crate::client::upstream::Timeouts;
use crate::client::upstream_config::Choice;
use crate::rules::config::{Config, Mode};
use crate::sidecar::type_sources::TypeOptions;

pub(crate) struct Options {
    pub(crate) config: Config,
    /// The file that `config` is from, if it is to be followed.
    pub(crate) config_file: Option<ConfigFile>,
    /// In place of the config's.
    pub(crate) mode: Option<Mode>,
    pub(crate) types: TypeOptions,
    pub(crate) upstream: Choice,
    pub(crate) timeouts: Timeouts,
    pub(crate) listen: Endpoint,
    pub(crate) admin: Endpoint,
    pub(crate) state_dir: PathBuf,
    pub(crate) pod_dir: Option<PathBuf>,
    /// A wrapped command needs a kubeconfig, also where putpatch holds no credentials.
    pub(crate) wraps_command: bool,
    pub(crate) tls_names: Vec<String>,
    pub(crate) cert_lifetime: Duration,
    pub(crate) lookup_timeout: Duration,
    pub(crate) header_timeout: Duration,
    pub(crate) shutdown_timeout: Duration,
    pub(crate) inspect_bytes: usize,
    pub(crate) cache_bytes: usize,
    pub(crate) max_reads: usize,
}
