//! The flags that `serve` and `run` share.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::BoolishValueParser;
use tracing::level_filters::LevelFilter;

use super::error::CommandError;
use crate::budgets::Adjustable;
use crate::client::upstream::Timeouts;
use crate::client::upstream_config::Choice;
use crate::files::{FileError, MAX_CONFIG_BYTES, read_small_text};
use crate::kube::scalar::{duration, quantity};
use crate::rules::config::{Config, Mode, Preset};
use crate::sidecar::app::{Address, ConfigFile, Endpoint, Options, container_limit};
use crate::sidecar::telemetry::logs::Format;
use crate::sidecar::type_sources::{TypeOptions, hook};

/// The headings of `--help`, beside that of the everyday flags.
pub(super) const SPECIAL: &str = "For special cases";
pub(super) const SIDECAR: &str = "Only for an injected sidecar";

#[derive(Debug, Args)]
pub(super) struct ProxyFlags {
    #[command(flatten)]
    pub(super) config: ConfigFlags,
    /// Rewrite, or decide and count but forward every original, or do not inspect [default: the
    /// config's, or rewrite]
    #[arg(long, env = "PUTPATCH_MODE")]
    pub(super) mode: Option<Mode>,
    /// The controller's Go executable, a file from `putpatch types`, or a folder of those. Can be
    /// repeated [default: the caller's own executable]
    #[arg(long, env = "PUTPATCH_TYPES", value_name = "PATH", help_heading = SPECIAL)]
    types: Vec<PathBuf>,
    /// Where the CA and the generated kubeconfig are kept [serve: ~/.local/state/putpatch; run: a
    /// temporary folder]
    #[arg(long, env = "PUTPATCH_STATE_DIR", value_name = "DIR", help_heading = SPECIAL)]
    pub(super) state_dir: Option<PathBuf>,
    /// off, error, warn, info or debug [serve: info; run: warn]
    #[arg(long, env = "PUTPATCH_LOG_LEVEL", value_name = "LEVEL", help_heading = SPECIAL)]
    pub(super) log_level: Option<LevelFilter>,
    /// How log lines are written
    #[arg(
        long,
        env = "PUTPATCH_LOG_FORMAT",
        value_name = "FORMAT",
        default_value = "text", help_heading = SPECIAL)]
    pub(super) log_format: Format,

    /// Reach the cluster with this kubeconfig's credentials [default: in-cluster, else $KUBECONFIG,
    /// else ~/.kube/config]
    #[arg(long, env = "PUTPATCH_KUBECONFIG", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, env = "PUTPATCH_CONTEXT", value_name = "NAME")]
    context: Option<String>,
    /// Relay to this server with each caller's own credentials
    #[arg(long, env = "PUTPATCH_UPSTREAM", value_name = "URL", conflicts_with_all = ["kubeconfig", "context"], help_heading = SPECIAL)]
    upstream: Option<String>,
    /// The CA bundle for --upstream [default: the system's]
    #[arg(long, env = "PUTPATCH_UPSTREAM_CA", value_name = "FILE", requires = "upstream", conflicts_with_all = ["kubeconfig", "context"], help_heading = SPECIAL)]
    upstream_ca: Option<PathBuf>,

    /// The proxy's address [serve: 127.0.0.1:7643; run: a free port]
    #[arg(
        long,
        env = "PUTPATCH_LISTEN",
        value_name = "ADDRESS", help_heading = SPECIAL)]
    pub(super) listen: Option<Address>,
    /// The address for /metrics, /healthz, /readyz and /report [serve: 127.0.0.1:9643; run: a free
    /// port]
    #[arg(
        long,
        env = "PUTPATCH_ADMIN_LISTEN",
        value_name = "ADDRESS", help_heading = SPECIAL)]
    pub(super) admin_listen: Option<Address>,
    /// Let --listen be an address that other hosts can reach
    #[arg(long, env = "PUTPATCH_ALLOW_REMOTE", value_parser = BoolishValueParser::new(), help_heading = SPECIAL)]
    pub(super) allow_remote: bool,
    /// Let --admin-listen be an address that other hosts can reach
    #[arg(long, env = "PUTPATCH_ALLOW_REMOTE_ADMIN", value_parser = BoolishValueParser::new(), help_heading = SPECIAL)]
    pub(super) allow_remote_admin: bool,
    /// More names or addresses for the serving certificate
    #[arg(long, env = "PUTPATCH_TLS_NAME", value_name = "NAME", value_delimiter = ',', value_parser = tls_name, help_heading = SPECIAL)]
    pub(super) tls_name: Vec<String>,
    /// How long a serving certificate lasts. It is replaced half-way
    #[arg(long, env = "PUTPATCH_CERT_LIFETIME", value_name = "TIME", default_value = "720h", value_parser = time, help_heading = SPECIAL)]
    pub(super) cert_lifetime: Duration,

    /// Forward a write whose stored object cannot be read in this time
    #[arg(long, env = "PUTPATCH_LOOKUP_TIMEOUT", value_name = "TIME", default_value = "10s", value_parser = time, help_heading = SPECIAL)]
    pub(super) lookup_timeout: Duration,
    /// The memory limit, below 128Mi of which the next three defaults shrink [default: the container's]
    #[arg(long, env = "PUTPATCH_MEMORY_LIMIT", value_name = "SIZE", value_parser = size, help_heading = SPECIAL)]
    memory_limit: Option<usize>,
    /// Memory for the writes that are being inspected. Further ones wait for it [default: 16Mi]
    #[arg(long, env = "PUTPATCH_INSPECT_BYTES", value_name = "SIZE", value_parser = size, help_heading = SPECIAL)]
    inspect_bytes: Option<usize>,
    /// Memory for objects that were just relayed, to save their lookups. 0 turns it off [default: 2Mi]
    #[arg(long, env = "PUTPATCH_CACHE_BYTES", value_name = "SIZE", value_parser = size, help_heading = SPECIAL)]
    cache_bytes: Option<usize>,
    /// GETs and watches that may be open at once. Further ones get 429. A connection that has any
    /// counts as one more over HTTP/1.1, and as three more over HTTP/2. Writes that wait for their
    /// turn share this room [default: 2200]
    #[arg(long, env = "PUTPATCH_MAX_READS", value_name = "N", value_parser = clap::value_parser!(u32).range(4..), help_heading = SPECIAL)]
    max_reads: Option<u32>,
    /// For a TLS handshake with a caller, and for connecting to the upstream
    #[arg(long, env = "PUTPATCH_HANDSHAKE_TIMEOUT", value_name = "TIME", default_value = "10s", value_parser = time, help_heading = SPECIAL)]
    pub(super) handshake_timeout: Duration,
    /// For a caller to send a request's headers
    #[arg(long, env = "PUTPATCH_HEADER_TIMEOUT", value_name = "TIME", default_value = "32s", value_parser = time, help_heading = SPECIAL)]
    pub(super) header_timeout: Duration,
    /// Between pings to the upstream
    #[arg(long, env = "PUTPATCH_PING_INTERVAL", value_name = "TIME", default_value = "30s", value_parser = time, help_heading = SPECIAL)]
    ping_interval: Duration,
    /// For the upstream to answer a ping
    #[arg(long, env = "PUTPATCH_PING_TIMEOUT", value_name = "TIME", default_value = "15s", value_parser = time, help_heading = SPECIAL)]
    ping_timeout: Duration,
    /// For a kubeconfig's exec plugin. One that has a terminal gets 5m
    #[arg(long, env = "PUTPATCH_EXEC_TIMEOUT", value_name = "TIME", default_value = "15s", value_parser = time, help_heading = SPECIAL)]
    exec_timeout: Duration,
    /// For requests in flight at a shutdown
    #[arg(long, env = "PUTPATCH_SHUTDOWN_TIMEOUT", value_name = "TIME", default_value = "10s", value_parser = time, help_heading = SPECIAL)]
    pub(super) shutdown_timeout: Duration,
    /// Threads that relay traffic, at most the CPU limit
    #[arg(
        long,
        env = "PUTPATCH_THREADS",
        value_name = "N",
        default_value = "1", help_heading = SPECIAL)]
    pub(super) threads: usize,

    /// Start in observe mode if the --config file is missing or bad, and do not exit
    #[arg(long, env = "PUTPATCH_OBSERVE_WITHOUT_CONFIG", value_parser = BoolishValueParser::new(), help_heading = SIDECAR)]
    observe_without_config: bool,
    /// Where the pod's service-account volume is mounted
    #[arg(long, env = "PUTPATCH_SERVICE_ACCOUNT_DIR", value_name = "DIR", default_value = crate::defaults::SERVICE_ACCOUNT, help_heading = SIDECAR)]
    service_account_dir: PathBuf,
    /// Build the controller's service-account folder here
    #[arg(
        long,
        env = "PUTPATCH_POD_DIR",
        value_name = "DIR", help_heading = SIDECAR)]
    pub(super) pod_dir: Option<PathBuf>,
    /// Copy putpatch here, for the hooks that read types
    #[arg(long, env = "PUTPATCH_HOOK_DIR", value_name = "DIR", help_heading = SIDECAR)]
    hook_dir: Option<PathBuf>,
    /// A file that such a hook writes. Can be repeated
    #[arg(long, env = "PUTPATCH_HOOK_OUTPUT", value_name = "FILE", help_heading = SIDECAR)]
    hook_output: Vec<PathBuf>,
    /// A container whose types are wanted, but which has no hook. Can be repeated
    #[arg(
        long,
        env = "PUTPATCH_UNHOOKED",
        value_name = "NAME",
        value_delimiter = ',', help_heading = SIDECAR)]
    unhooked: Vec<String>,
}

#[derive(Debug, Args)]
pub(super) struct ConfigFlags {
    /// Settings and per-resource rules, as YAML or JSON
    #[arg(long, env = "PUTPATCH_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// The same as text, in place of a file
    #[arg(
        long,
        env = "PUTPATCH_CONFIG_TEXT",
        value_name = "TEXT",
        conflicts_with = "config",
        hide_env_values = true, help_heading = SPECIAL)]
    config_text: Option<String>,
    /// Built-in rules for a known operator, beside any of your own
    #[arg(long, env = "PUTPATCH_PRESET", value_name = "NAME")]
    pub(super) preset: Option<Preset>,
}

impl ConfigFlags {
    pub(super) fn given(&self) -> Result<Option<Config>, CommandError> {
        if let Some(file) = &self.config {
            let config = Config::parse(&read_small_text(file, MAX_CONFIG_BYTES)?);
            return Ok(Some(
                config.map_err(|error| FileError::content(file, error))?,
            ));
        }
        let config = self.config_text.as_deref().map(Config::parse);
        config.transpose().map_err(CommandError::ConfigText)
    }

    pub(super) fn load(&self) -> Result<Config, CommandError> {
        let config = self.given()?.unwrap_or_default();
        config
            .with_preset(self.preset)
            .map_err(CommandError::ConfigText)
    }

    /// As [`Self::load`], for a proxy. It also gives the file, if that can be read again.
    fn open(&self, observes_if_bad: bool) -> Result<(Option<ConfigFile>, Config), CommandError> {
        let Some(path) = self.config.clone() else {
            return Ok((None, self.load()?));
        };
        let (file, config) = ConfigFile::open(path, self.preset, observes_if_bad)?;
        Ok((Some(file).filter(ConfigFile::can_be_followed), config))
    }
}

/// What `serve` and `run` do differently where no flag says otherwise.
pub(super) struct Placement {
    pub(super) port: u16,
    pub(super) admin_port: u16,
    pub(super) state_dir: PathBuf,
    /// A wrapped command must reach the cluster that it would have reached alone.
    pub(super) wraps_command: bool,
}

impl ProxyFlags {
    pub(super) fn options(&self, placement: Placement) -> Result<Options, CommandError> {
        let (config_file, config) = self.config.open(self.observe_without_config)?;
        // The copy of this program for the hooks lies in memory that is charged to this container.
        let copy = self.hook_dir.as_ref().map_or(0, |_| hook::program_bytes());
        let limit = self.memory_limit.or_else(container_limit);
        let budgets = Adjustable::within(limit.map(|limit| limit.saturating_sub(copy)));
        Ok(Options {
            config,
            config_file,
            mode: self.mode,
            types: TypeOptions {
                paths: self.types.clone(),
                hook_dir: self.hook_dir.clone(),
                hook_outputs: self.hook_output.clone(),
                unhooked: self.unhooked.clone(),
                // A pod's sidecar cannot see into the other containers.
                asks_callers: cfg!(target_os = "linux")
                    && self.pod_dir.is_none()
                    && self.hook_output.is_empty(),
            },
            upstream: Choice {
                kubeconfig: self.kubeconfig.clone(),
                context: self.context.clone(),
                url: self.upstream.clone(),
                ca: self.upstream_ca.clone(),
                service_account: self.service_account_dir.clone(),
                like_kubectl: placement.wraps_command,
            },
            timeouts: Timeouts {
                connect: self.handshake_timeout,
                ping_interval: self.ping_interval,
                ping: self.ping_timeout,
                exec: self.exec_timeout,
            },
            listen: Endpoint {
                address: self.listen.unwrap_or(Address::loopback(placement.port)),
                flag: "--listen",
                may_be_remote: self.allow_remote,
                remote_flag: "--allow-remote",
            },
            admin: Endpoint {
                address: self
                    .admin_listen
                    .unwrap_or(Address::loopback(placement.admin_port)),
                flag: "--admin-listen",
                may_be_remote: self.allow_remote_admin,
                remote_flag: "--allow-remote-admin",
            },
            state_dir: placement.state_dir,
            pod_dir: self.pod_dir.clone(),
            wraps_command: placement.wraps_command,
            tls_names: self.tls_name.clone(),
            cert_lifetime: self.cert_lifetime,
            lookup_timeout: self.lookup_timeout,
            header_timeout: self.header_timeout,
            shutdown_timeout: self.shutdown_timeout,
            inspect_bytes: self.inspect_bytes.unwrap_or(budgets.inspect_bytes),
            cache_bytes: self.cache_bytes.unwrap_or(budgets.cache_bytes),
            max_reads: self
                .max_reads
                .map_or(budgets.max_reads, |reads| reads as usize),
        })
    }
}

pub(super) fn time(text: &str) -> Result<Duration, &'static str> {
    duration::span(text)
        .filter(|span| !span.is_zero())
        .ok_or("write a time above zero, like 500ms, 2s or 1h30m")
}

#[derive(Debug, thiserror::Error)]
enum SizeError {
    #[error("write a size below 4Gi, like 512Ki or 48Mi")]
    Unreadable,
    #[error("m, u and n are fractions of a byte; for megabytes write {0}M or {0}Mi")]
    Fraction(String),
}

fn size(text: &str) -> Result<usize, SizeError> {
    let nanos = quantity::nanos(text).ok_or(SizeError::Unreadable)?;
    if let Some(number) = text.strip_suffix(['m', 'u', 'n']) {
        return Err(SizeError::Fraction(number.to_owned()));
    }
    let bytes = u32::try_from(nanos / 1_000_000_000).map_err(|_| SizeError::Unreadable)?;
    Ok(bytes as usize)
}

fn tls_name(text: &str) -> Result<String, &'static str> {
    rustls::pki_types::ServerName::try_from(text)
        .map(|_| text.to_owned())
        .map_err(|_| "not a host name or an IP address")
}
