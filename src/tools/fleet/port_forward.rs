//! One GET to a pod's port through a port-forward, which enters the pod behind a service mesh's proxy.
//!
//! Each WebSocket message begins with its channel: 0 for data, 1 for errors. The first of each channel has only the
//! port. See <https://github.com/kubernetes/kubelet/blob/v0.34.3/pkg/cri/streaming/portforward/websocket.go>.

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use hyper_util::rt::TokioIo;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::Role;

use crate::tools::scan::Client;

const DATA: u8 = 0;
const PORT_LENGTH: usize = 2;
/// Far more than a report or a controller's types take.
const MAX_REPLY: usize = 32 << 20;

/// `pod` is the pod's path. `None` for any failure, since the caller has the pod proxy's to tell of.
pub(super) async fn get(client: &Client, pod: &str, port: u64, page: &str) -> Option<Bytes> {
    let path = format!("{pod}/portforward?ports={port}");
    let connection = client.web_socket(&path, "v4.channel.k8s.io").await?;
    let mut socket =
        WebSocketStream::from_raw_socket(TokioIo::new(connection), Role::Client, None).await;
    // In HTTP/1.0, the reply is all that comes until the connection ends.
    let request = format!("GET /{page} HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n");
    let message = Message::binary([&[DATA], request.as_bytes()].concat());
    socket.send(message).await.ok()?;

    let mut received = Vec::new();
    while let Some(Ok(message)) = socket.next().await {
        if let Message::Binary(bytes) = message
            && let [DATA, data @ ..] = &bytes[..]
        {
            received.extend_from_slice(data);
            (received.len() <= MAX_REPLY).then_some(())?;
        }
    }
    let reply = Bytes::copy_from_slice(received.get(PORT_LENGTH..)?);
    let head = memchr::memmem::find(&reply, b"\r\n\r\n")?;
    reply
        .starts_with(b"HTTP/1.0 200")
        .then(|| reply.slice(head + 4..))
}
