//! Serves one HTTP/1.1 connection.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};

use super::Proxy;
use super::stream::{Link, MAX_HEADER_BYTES, NARROW_BUFFER, Stream, limit_unsent};

const MAX_HEADERS: usize = 1000;

/// Ends when the connection does, or when it has become a tunnel.
pub(super) async fn serve(proxy: Arc<Proxy>, mut stream: Box<Stream>, header_timeout: Duration) {
    limit_unsent(&mut stream, NARROW_BUFFER);
    let link = Arc::new(Link::of(&stream));
    let service = service_fn(|request| proxy.handle(request, &link).map(Ok::<_, Infallible>));
    let connection = Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(header_timeout)
        .auto_date_header(false)
        .max_buf_size(MAX_HEADER_BYTES)
        .max_headers(MAX_HEADERS)
        .title_case_headers(true)
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades();

    let mut connection = pin!(connection);
    if proxy
        .stopping
        .run_until_cancelled(connection.as_mut())
        .await
        .is_none()
    {
        connection.as_mut().graceful_shutdown();
        connection.await.ok();
    }
}
