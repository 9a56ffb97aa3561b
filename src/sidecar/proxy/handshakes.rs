//! Shakes hands with new callers, a few at a time.
//!
//! With a thousand handshakes under way, each would take as long as all together, and many would
//! time out. So they take turns, and the time that one waits for its turn is not held against it.

use std::io;
use std::pin::pin;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use super::stream::Stream;

const AT_ONCE: usize = 32;
/// A handshake that takes longer goes on, but gives up its turn, so that it holds up no other.
const LONGEST_TURN: Duration = Duration::from_secs(1);

pub(super) struct Handshakes {
    tls: TlsAcceptor,
    turns: Semaphore,
    /// For a caller's first byte, and again for the handshake.
    limit: Duration,
}

impl Handshakes {
    pub(super) fn new(tls: TlsAcceptor, limit: Duration) -> Self {
        Self {
            tls,
            turns: Semaphore::new(AT_ONCE),
            limit,
        }
    }

    pub(super) async fn shake(&self, socket: TcpStream) -> io::Result<Box<Stream>> {
        // A caller that says nothing takes no turn.
        timeout(self.limit, socket.readable()).await??;
        let turn = self.turns.acquire().await;

        // Boxed, or every connection that waits would keep room for it.
        let mut handshake = pin!(timeout(self.limit, Box::pin(self.tls.accept(socket))));
        let result = match timeout(LONGEST_TURN, &mut handshake).await {
            Ok(result) => result,
            Err(_) => {
                drop(turn);
                handshake.await
            }
        };
        Ok(Box::new(result??))
    }
}
