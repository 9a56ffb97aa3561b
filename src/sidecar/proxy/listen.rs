//! Accepts callers' connections, and ends them at a shutdown.

use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::TaskTracker;

use super::handshakes::Handshakes;
use super::{Proxy, http1, http2};

/// How long connections get to send their last bytes once every request has finished.
const FLUSH: Duration = Duration::from_secs(1);

/// Serves until the shutdown begins, then until the requests in flight have finished.
pub(crate) async fn serve(
    proxy: Arc<Proxy>,
    listener: TcpListener,
    tls: TlsAcceptor,
    handshake_timeout: Duration,
    header_timeout: Duration,
) {
    let connections = TaskTracker::new();
    let handshakes = Arc::new(Handshakes::new(tls, handshake_timeout));
    while let Some(socket) = proxy.stopping.run_until_cancelled(accept(&listener)).await {
        let proxy = Arc::clone(&proxy);
        let handshakes = Arc::clone(&handshakes);
        // Each stage is boxed, or the task would keep room for the largest for as long as it lives.
        connections.spawn(async move {
            let stream = match Box::pin(handshakes.shake(socket)).await {
                Ok(stream) => stream,
                Err(error) => return proxy.telemetry.handshake_error(&error),
            };
            if stream.get_ref().1.alpn_protocol() == Some(b"h2") {
                Box::pin(http2::serve(proxy, stream, header_timeout)).await;
            } else {
                Box::pin(http1::serve(proxy, stream, header_timeout)).await;
            }
        });
    }
    drop(listener);
    connections.close();
    proxy.in_flight.close();
    // A caller that reads nothing never lets its connection end, so that is waited for only
    // briefly.
    loop {
        proxy.in_flight.wait().await;
        if timeout(FLUSH, connections.wait()).await.is_ok() || proxy.in_flight.is_empty() {
            return;
        }
    }
}

pub(crate) async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((socket, _)) => {
                socket.set_nodelay(true).ok();
                return socket;
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}
