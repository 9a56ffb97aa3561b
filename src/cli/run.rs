//! `putpatch run`.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use tokio::process::{Child, Command};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tracing::level_filters::LevelFilter;

use super::error::CommandError;
use super::flags::{Placement, ProxyFlags};
use super::tell;
use crate::sidecar::app::App;
use crate::sidecar::telemetry::logs;

/// Run a command with its KUBECONFIG pointed at a proxy of its own
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  putpatch run -- make run
  putpatch run -- kubectl replace -f widget.yaml
  putpatch run --context staging --mode observe -- ./my-operator")]
pub(super) struct Run {
    #[command(flatten)]
    flags: ProxyFlags,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// A signal, and whether the command has it already: the terminal sends Ctrl-C to both processes,
/// and many programs take a second one as an order to skip their clean-up.
struct Received {
    number: i32,
    shared: bool,
}

impl Run {
    pub(super) fn run(self) -> Result<ExitCode, CommandError> {
        let flags = &self.flags;
        let _flush = logs::start(
            flags.log_level.unwrap_or(LevelFilter::WARN),
            flags.log_format,
        );
        let mut signals = signals().map_err(CommandError::system("listen for signals"))?;
        let scratch = tempfile::Builder::new().prefix("putpatch-").tempdir();
        let scratch = scratch.map_err(CommandError::system("make a temporary folder"))?;
        let options = flags.options(Placement {
            port: 0,
            admin_port: 0,
            state_dir: flags
                .state_dir
                .clone()
                .unwrap_or(scratch.path().join("state")),
            wraps_command: true,
        })?;
        super::block_on(flags.threads, async {
            let app = App::start(options)?;
            // A login that needs the terminal has to come before the command takes it.
            tokio::select! {
                login = app.proxy.upstream.log_in() => drop(login?),
                Some(signal) = signals.recv() => return Ok(killed_by(signal.number)),
            }
            let mut command = Command::new(&self.command[0]);
            command.args(&self.command[1..]);
            if let Some(kubeconfig) = &app.kubeconfig {
                command.env("KUBECONFIG", kubeconfig);
            }
            command.env("PUTPATCH_ADMIN", format!("http://{}", app.admin));
            // kubectl would otherwise leave a discovery cache for this one-time port in the home
            // folder.
            command.env("KUBECACHEDIR", scratch.path().join("cache"));
            let code = match supervise(command, &mut signals).await {
                Ok(code) => code,
                Err(error) => {
                    tell(&format!(
                        "putpatch: cannot run {}: {error}\n",
                        self.command[0].display()
                    ));
                    return Ok(ExitCode::from(if error.kind() == io::ErrorKind::NotFound {
                        127
                    } else {
                        126
                    }));
                }
            };
            let telemetry = std::sync::Arc::clone(&app.proxy.telemetry);
            app.stop().await;
            tell(&telemetry.report().summary());
            Ok(code)
        })
    }
}

async fn supervise(
    mut command: Command,
    signals: &mut UnboundedReceiver<Received>,
) -> io::Result<ExitCode> {
    let mut child = command.spawn()?;
    loop {
        tokio::select! {
            status = child.wait() => return status.map(exit_code),
            Some(signal) = signals.recv() => pass_on(&signal, &child),
        }
    }
}

fn pass_on(received: &Received, child: &Child) {
    let process = child.id().and_then(|id| Pid::from_raw(id as i32));
    let signal = Signal::from_named_raw(received.number);
    if let Some((process, signal)) = process.zip(signal)
        && !received.shared
    {
        kill_process(process, signal).ok();
    }
}

fn exit_code(status: ExitStatus) -> ExitCode {
    match status.signal() {
        Some(signal) => killed_by(signal),
        None => ExitCode::from(status.code().unwrap_or(1) as u8),
    }
}

/// The status that a shell gives for a command that a signal ended.
fn killed_by(signal: i32) -> ExitCode {
    ExitCode::from(128 + signal as u8)
}

/// Whether the terminal sends its signals to this process's group.
fn is_in_foreground() -> bool {
    let terminal = std::fs::File::open("/dev/tty");
    terminal.is_ok_and(|terminal| {
        rustix::termios::tcgetpgrp(terminal) == Ok(rustix::process::getpgrp())
    })
}

fn signals() -> io::Result<UnboundedReceiver<Received>> {
    let mut signals =
        SignalsInfo::<WithOrigin>::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2])?;
    let (sender, receiver) = unbounded_channel();
    std::thread::spawn(move || {
        signals.forever().try_for_each(|origin| {
            // macOS names a sender for the terminal's signals too: `has_process` in
            // <https://docs.rs/crate/signal-hook/0.4.6/source/src/low_level/siginfo.rs>.
            let is_from_terminal =
                origin.process.is_none() || cfg!(target_os = "macos") && is_in_foreground();
            let shared = is_from_terminal && matches!(origin.signal, SIGINT | SIGQUIT);
            sender
                .send(Received {
                    number: origin.signal,
                    shared,
                })
                .ok()
        })
    });
    Ok(receiver)
}
