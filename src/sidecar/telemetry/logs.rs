//! Sets up logging to standard error.
//!
//! A thread of its own writes the lines. If standard error is blocked they are dropped and counted,
//! and no request waits.

use std::sync::OnceLock;

use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const MAX_WAITING_LINES: usize = 1024;

static DROPPED: OnceLock<ErrorCounter> = OnceLock::new();

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

/// Dropping it writes the lines that are still waiting.
#[must_use]
pub(crate) struct Flush(Option<WorkerGuard>);

impl Drop for Flush {
    fn drop(&mut self) {
        // A guard that finds the queue full complains on standard output, which may be blocked too.
        if dropped_lines() > 0 {
            std::mem::forget(self.0.take());
        }
    }
}

pub(crate) fn start(level: LevelFilter, format: Format) -> Flush {
    let (writer, guard) = NonBlockingBuilder::default()
        .buffered_lines_limit(MAX_WAITING_LINES)
        .lossy(true)
        .finish(std::io::stderr());
    DROPPED.get_or_init(|| writer.error_counter());

    // Only putpatch's own events, at any level: those of the HTTP libraries hold headers and
    // bodies.
    let logs = tracing_subscriber::registry().with(Targets::new().with_target("putpatch", level));
    let layer = tracing_subscriber::fmt::layer()
        .with_target(false)
        .with_writer(writer)
        .log_internal_errors(false);
    match format {
        Format::Text => logs.with(layer).init(),
        Format::Json => logs.with(layer.json().flatten_event(true)).init(),
    }

    // The default hook would block too, and a panic's message can quote an object.
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string);
        tracing::error!(place, "putpatch has a fault; please report it");
    }));
    Flush(Some(guard))
}

pub(super) fn dropped_lines() -> u64 {
    DROPPED.get().map_or(0, ErrorCounter::dropped_lines) as u64
}
