//! The command line: one file for each subcommand.

mod admin_client;
mod chart;
mod check;
mod cluster_flags;
mod error;
mod explain;
mod flags;
mod inject;
mod name_service;
mod report;
mod run;
mod scan;
mod serve;
mod types;
mod wait;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use error::CommandError;

/// The exit status of a command that has done its job, and found something wrong.
const FINDINGS: u8 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum TextOrJson {
    Text,
    Json,
}

/// Turns a legacy Kubernetes controller's full-object PUTs into minimal merge PATCHes.
#[derive(Parser)]
#[command(
    version = concat!(env!("CARGO_PKG_VERSION"), " (", env!("PUTPATCH_COMMIT"), ")"),
    after_help = "Most people need only the first four commands, in that order:
  putpatch scan -A
  putpatch inject --image REF operator.yaml | kubectl apply -f -
  putpatch check -A
  putpatch reclaim -A

Flags can also be set as PUTPATCH_* variables. `putpatch help COMMAND` has each one's name."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Scan(scan::Scan),
    Inject(inject::Inject),
    Check(check::Check),
    Reclaim(scan::Reclaim),
    Report(report::ReportCommand),
    Run(run::Run),
    Explain(explain::Explain),
    Serve(serve::Serve),
    Types(types::Types),
    Wait(wait::Wait),
    Hook(types::Hook),
    #[command(hide = true)]
    Chart {
        file: chart::ChartFile,
    },
    /// Print a shell's completion script
    #[command(
        after_help = "Examples:\n  source <(putpatch completions bash)\n  putpatch completions fish > ~/.config/fish/completions/putpatch.fish"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// Runs the subcommand that the process's arguments name.
pub fn main() -> ExitCode {
    name_service::use_only_what_is_built_in();
    let result = match Cli::parse().command {
        Command::Scan(command) => command.run(),
        Command::Reclaim(command) => command.run(),
        Command::Run(command) => command.run(),
        Command::Serve(command) => command.run().map(|()| ExitCode::SUCCESS),
        Command::Wait(command) => command.run().map(|()| ExitCode::SUCCESS),
        Command::Inject(command) => command.run().and_then(print),
        Command::Explain(command) => command.run(),
        Command::Report(command) => command.run(),
        Command::Check(command) => command.run(),
        Command::Types(command) => command.run().and_then(print),
        Command::Hook(command) => command.run().map(|()| ExitCode::SUCCESS),
        Command::Chart { file } => file.text().and_then(print),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "putpatch", &mut script);
            print(script)
        }
    };
    result.unwrap_or_else(|error| {
        tell(&format!("putpatch: {error}\n"));
        ExitCode::FAILURE
    })
}

fn print(output: impl AsRef<[u8]>) -> Result<ExitCode, CommandError> {
    print_to(io::stdout(), output)
}

/// Colours are dropped unless the output is a terminal that wants them.
fn print_styled(output: String) -> Result<ExitCode, CommandError> {
    print_to(anstream::stdout(), output)
}

/// A reader that has seen enough, such as `head`, is no error.
fn print_to(mut stdout: impl Write, output: impl AsRef<[u8]>) -> Result<ExitCode, CommandError> {
    match stdout
        .write_all(output.as_ref())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(CommandError::system("write the output")(error))
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// Writes to standard error, where a failure has nobody to be reported to.
fn tell(text: &str) {
    io::stderr().write_all(text.as_bytes()).ok();
}

/// Runs `work`, and then does not wait for whatever it left behind.
fn block_on<T>(
    threads: usize,
    work: impl Future<Output = Result<T, CommandError>>,
) -> Result<T, CommandError> {
    // `available_parallelism` follows the container's CPU limit.
    let mut builder = match threads.min(std::thread::available_parallelism().map_or(1, usize::from))
    {
        0 | 1 => tokio::runtime::Builder::new_current_thread(),
        threads => {
            let mut builder = tokio::runtime::Builder::new_multi_thread();
            builder.worker_threads(threads);
            builder
        }
    };
    let runtime = builder
        .enable_all()
        .max_blocking_threads(4)
        // A request takes some twenty turns, so at the default of 61 every third would pay for an empty poll of the sockets.
        .event_interval(255)
        .build()
        .map_err(CommandError::system("start the runtime"))?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}

/// Names, paths and causes are other people's text, which must not steer the terminal.
fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', " ")
}

/// A value, as far as it fits a column.
fn shortened(text: &str) -> String {
    const WIDTH: usize = 32;
    if text.chars().count() <= WIDTH {
        return text.to_owned();
    }
    let start: String = text.chars().take(WIDTH - 3).collect();
    format!("{start}...")
}
