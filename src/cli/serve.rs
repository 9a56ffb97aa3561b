//! `putpatch serve`.

use std::path::PathBuf;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tracing::level_filters::LevelFilter;

use super::error::CommandError;
use super::flags::{Placement, ProxyFlags};
use crate::defaults::{ADMIN_PORT, PROXY_PORT};
use crate::sidecar::app::App;
use crate::sidecar::telemetry::logs;

/// Run the proxy until it is stopped
#[derive(Debug, clap::Args)]
#[command(
    args_override_self = true,
    after_help = "Examples:
  putpatch serve
  KUBECONFIG=~/.local/state/putpatch/kubeconfig ./my-operator

  putpatch serve --context staging --mode observe
  putpatch serve --upstream https://127.0.0.1:6443 --upstream-ca ca.crt --config rules.yaml"
)]
pub(super) struct Serve {
    #[command(flatten)]
    flags: ProxyFlags,
    /// Keep serving this long after SIGTERM, for a controller that is stopped at the same moment
    #[arg(long, env = "PUTPATCH_SHUTDOWN_DELAY", value_name = "TIME", value_parser = super::flags::time, help_heading = super::flags::SIDECAR)]
    shutdown_delay: Option<Duration>,
}

impl Serve {
    pub(super) fn run(self) -> Result<(), CommandError> {
        let flags = &self.flags;
        let _flush = logs::start(
            flags.log_level.unwrap_or(LevelFilter::INFO),
            flags.log_format,
        );
        // Each HTTP/1.1 watch takes a descriptor, and the usual soft limit is 1,024.
        let limit = getrlimit(Resource::Nofile);
        setrlimit(
            Resource::Nofile,
            Rlimit {
                current: limit.maximum,
                ..limit
            },
        )
        .ok();
        let state_dir = flags.state_dir.clone().or_else(default_state);
        let options = flags.options(Placement {
            port: PROXY_PORT,
            admin_port: ADMIN_PORT,
            state_dir: state_dir.ok_or(CommandError::NoHome)?,
            wraps_command: false,
        })?;
        super::block_on(flags.threads, async {
            let mut signals =
                StopSignals::listen().map_err(CommandError::system("listen for signals"))?;
            let app = App::start(options)?;
            signals.next().await;
            tracing::info!("shutting down");
            let drain = async {
                tokio::time::sleep(self.shutdown_delay.unwrap_or_default()).await;
                app.stop().await;
            };
            tokio::select! {
                () = drain => {}
                () = signals.next() => tracing::warn!("signalled again; leaving requests unfinished"),
            }
            Ok(())
        })
    }
}

/// SIGTERM and SIGINT, which mean the same here.
struct StopSignals {
    terminate: Signal,
    interrupt: Signal,
}

impl StopSignals {
    fn listen() -> std::io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}

fn default_state() -> Option<PathBuf> {
    let base = std::env::var_os("XDG_STATE_HOME")
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from);
    Some(
        base.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?
            .join("putpatch"),
    )
}
