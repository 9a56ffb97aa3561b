//! A caller's connection, and the bounds that it has in both HTTP versions.

use tokio::net::TcpStream;

use super::capacity::Share;
use crate::sidecar::type_sources::Peer;

pub(super) type Stream = tokio_rustls::server::TlsStream<TcpStream>;

/// Over HTTP/1.1 this is also the size that a connection's buffers can grow to.
pub(super) const MAX_HEADER_BYTES: usize = 64 << 10;
pub(super) const NARROW_BUFFER: usize = 16 << 10;

/// What the requests on one connection have in common.
pub(super) struct Link {
    pub(super) peer: Peer,
    pub(super) share: Share,
}

impl Link {
    pub(super) fn of(stream: &Stream) -> Self {
        Self {
            peer: Peer::of(stream.get_ref().0),
            share: Share::default(),
        }
    }
}

/// Bounds what TLS and the kernel each hold for a caller that reads nothing. The kernel would take
/// megabytes, and charge them to the container: see `sock` in
/// <https://docs.kernel.org/admin-guide/cgroup-v2.html#memory-interface-files>.
pub(super) fn limit_unsent(stream: &mut Stream, bytes: usize) {
    stream.get_mut().1.set_buffer_limit(Some(bytes));
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(stream.get_ref().0)
        .set_tcp_notsent_lowat(bytes as u32)
        .ok();
}
