//! Builds a kind's schemas on another thread, while the document arrives.

use std::io::{self, BufReader, Read};

use futures_util::{StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until, timeout_at};
use tokio_util::io::{StreamReader, SyncIoBridge};

use crate::client::upstream::Download;
use crate::kube::schema::Schemas;

const MAX_DOCUMENT: u64 = 32 << 20;

/// Bounds the memory of a burst, and leaves threads for looking up the upstream's name.
static BUILDS: Semaphore = Semaphore::const_new(2);

/// `None` if the document cannot be read whole by the deadline.
pub(super) async fn build(body: Download, plural: String, deadline: Instant) -> Option<Schemas> {
    let _turn = timeout_at(deadline, BUILDS.acquire()).await.ok()?;
    let pieces = body
        .into_data_stream()
        .map_err(io::Error::other)
        .take_until(sleep_until(deadline));
    let document = SyncIoBridge::new(StreamReader::new(Box::pin(pieces))).take(MAX_DOCUMENT);
    let task = tokio::task::spawn_blocking(move || {
        Schemas::from_openapi(BufReader::new(document), &plural)
    });
    task.await.ok()?
}
