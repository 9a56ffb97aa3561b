//! Serves one HTTP/2 connection.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::FutureExt;
use hyper::server::conn::http2::Builder;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::Proxy;
use super::cork::Cork;
use super::stream::{Link, MAX_HEADER_BYTES, NARROW_BUFFER, Stream, limit_unsent};
use crate::budgets;

/// High, since some clients wait at the limit and do not open a second connection.
const MAX_STREAMS: u32 = 4096;
const STREAM_WINDOW: u32 = budgets::CALLERS_WINDOW as u32;
/// A controller has a few connections, which are fastest with wide buffers.
static WIDE_CONNECTIONS: Semaphore = Semaphore::const_new(budgets::WIDE_CONNECTIONS);

pub(super) async fn serve(proxy: Arc<Proxy>, mut stream: Box<Stream>, header_timeout: Duration) {
    let wide = WIDE_CONNECTIONS.try_acquire();
    let buffer = if wide.is_ok() {
        budgets::WIDE_BUFFER
    } else {
        NARROW_BUFFER
    };
    limit_unsent(&mut stream, buffer);

    let stopping = proxy.stopping.clone();
    let has_spoken = AtomicBool::new(false);
    let link = Arc::new(Link::of(&stream));
    let service = service_fn(|request| {
        has_spoken.store(true, Relaxed);
        proxy.handle(request, &link).map(Ok::<_, Infallible>)
    });
    let connection = Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .auto_date_header(false)
        .max_header_list_size(MAX_HEADER_BYTES as u32)
        .max_concurrent_streams(MAX_STREAMS)
        .max_pending_accept_reset_streams(MAX_STREAMS as usize)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(MAX_STREAMS * STREAM_WINDOW)
        .max_send_buf_size(buffer)
        .max_local_error_reset_streams(None)
        .serve_connection(TokioIo::new(Cork::new(stream, buffer)), service);
    let mut connection = pin!(connection);

    // hyper has no timeout for a caller that never sends its first request over HTTP/2.
    let served = async {
        let is_open = timeout(header_timeout, connection.as_mut()).await.is_err();
        if is_open && has_spoken.load(Relaxed) {
            connection.as_mut().await.ok();
        }
    };
    if stopping.run_until_cancelled(served).await.is_none() {
        connection.as_mut().graceful_shutdown();
        connection.await.ok();
    }
}
