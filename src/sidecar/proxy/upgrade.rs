//! Tunnels for WebSocket and SPDY: exec, attach and port-forward.

use hyper::body::Incoming;
use hyper::header::HeaderValue;
use hyper::http::request::Parts;
use hyper::upgrade::OnUpgrade;
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{self, AsyncRead, AsyncWrite, AsyncWriteExt};

use super::{Proxy, Refusal, Reply, headers};
use crate::client::upstream::Lane;

pub(super) async fn tunnel(
    proxy: &Proxy,
    mut head: Parts,
    body: Incoming,
    protocols: Vec<HeaderValue>,
) -> Result<Response<Reply>, Refusal> {
    let caller = head
        .extensions
        .remove::<OnUpgrade>()
        .ok_or(Refusal::NotAPath)?;
    headers::set_upgrade(&mut head.headers, protocols);
    let mut response = proxy
        .relay(&head, proxy.payload(body).await?, Lane::Upgrade)
        .await?;
    let agreed = headers::upgrade(response.headers());
    headers::strip_hop_by_hop(response.headers_mut());
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        headers::set_upgrade(response.headers_mut(), agreed.unwrap_or_default());
        let server = hyper::upgrade::on(&mut response);
        let stopping = proxy.stopping.clone();
        tokio::spawn(stopping.run_until_cancelled_owned(async {
            let (caller, server) = tokio::try_join!(caller, server).map_err(io::Error::other)?;
            let (from_caller, to_caller) = io::split(TokioIo::new(caller));
            let (from_server, to_server) = io::split(TokioIo::new(server));
            tokio::try_join!(copy(from_caller, to_server), copy(from_server, to_caller))
        }));
    }
    Ok(response)
}

/// Copies one direction, and passes its end on while the other stays open.
async fn copy(mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> io::Result<()> {
    match io::copy(&mut from, &mut to).await {
        // This is how rustls reports a peer that half-closes its socket without a TLS close_notify.
        Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error),
        _ => to.shutdown().await,
    }
}
