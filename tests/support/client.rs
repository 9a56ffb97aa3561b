//! An HTTPS client for loopback that sends exactly what it is told to.

use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper::{HeaderMap, Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpSocket, TcpStream};
use tokio_rustls::client::TlsStream;

use super::{Value, block_on};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Http {
    One,
    Two,
}

#[derive(Clone)]
pub(crate) struct Client {
    pub(crate) port: u16,
    roots: Arc<rustls::RootCertStore>,
    headers: HeaderMap,
    http: Http,
    /// What each HTTP/2 stream takes in before it is read.
    window: u32,
    /// Otherwise the kernel takes in megabytes of each unread reply.
    has_small_socket: bool,
}

pub(crate) enum Connection {
    One(http1::SendRequest<Full<Bytes>>),
    Two(http2::SendRequest<Full<Bytes>>),
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) code: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Reply {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    #[track_caller]
    pub(crate) fn expect_success(&self) -> Value {
        assert!(self.code < 300, "{} {:?}", self.code, self.body);
        self.json()
    }
}

impl Client {
    pub(crate) fn new(port: u16, ca: &str) -> Self {
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(ca.as_bytes()).flatten());
        Self {
            port,
            roots: Arc::new(roots),
            headers: HeaderMap::new(),
            http: Http::Two,
            window: 1 << 20,
            has_small_socket: false,
        }
        .with("content-type", "application/json")
    }

    /// For a listener without TLS.
    pub(crate) fn plain(port: u16) -> Self {
        Self::new(port, "").over(Http::One)
    }

    pub(crate) fn with(&self, name: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.insert(name, value.parse().unwrap());
        client
    }

    pub(crate) fn user(&self, name: &str) -> Self {
        self.with("authorization", &format!("Bearer {name}")).with(
            "user-agent",
            &format!(
                "{}/v1 (linux/amd64) kubernetes/test",
                &name[..name.len().min(20)]
            ),
        )
    }

    pub(crate) fn over(&self, http: Http) -> Self {
        Self {
            http,
            ..self.clone()
        }
    }

    pub(crate) fn with_window(&self, window: u32) -> Self {
        Self {
            window,
            ..self.clone()
        }
    }

    pub(crate) fn with_small_socket(&self) -> Self {
        Self {
            has_small_socket: true,
            ..self.clone()
        }
    }

    pub(crate) async fn tls(&self) -> std::io::Result<TlsStream<TcpStream>> {
        let mut config = rustls::ClientConfig::builder_with_provider(super::provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(Arc::clone(&self.roots))
            .with_no_client_auth();
        config.alpn_protocols = vec![
            if self.http == Http::Two {
                "h2"
            } else {
                "http/1.1"
            }
            .into(),
        ];
        let socket = self.tcp().await?;
        tokio_rustls::TlsConnector::from(Arc::new(config))
            .connect("127.0.0.1".try_into().unwrap(), socket)
            .await
    }

    pub(crate) async fn connect(&self) -> Connection {
        if self.roots.is_empty() {
            self.handshake(self.tcp().await.unwrap()).await
        } else {
            self.handshake(self.tls().await.unwrap()).await
        }
    }

    async fn tcp(&self) -> std::io::Result<TcpStream> {
        let socket = TcpSocket::new_v4()?;
        if self.has_small_socket {
            socket.set_recv_buffer_size(4 << 10)?;
        }
        let socket = socket.connect(([127, 0, 0, 1], self.port).into()).await?;
        socket.set_nodelay(true).map(|()| socket)
    }

    async fn handshake(
        &self,
        io: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) -> Connection {
        let io = TokioIo::new(io);
        if self.http == Http::One {
            let (sender, connection) = http1::handshake(io).await.unwrap();
            tokio::spawn(connection);
            return Connection::One(sender);
        }
        let mut builder = http2::Builder::new(TokioExecutor::new());
        builder
            .initial_stream_window_size(self.window)
            .initial_connection_window_size(1 << 30)
            .max_local_error_reset_streams(None);
        let (sender, connection) = builder.handshake(io).await.unwrap();
        tokio::spawn(connection);
        Connection::Two(sender)
    }

    pub(crate) fn request(
        &self,
        method: &str,
        path: &str,
        body: impl Into<Bytes>,
    ) -> Request<Full<Bytes>> {
        let request = match self.http {
            Http::One => Request::builder().uri(path).header("host", "127.0.0.1"),
            Http::Two => Request::builder().uri(format!("https://127.0.0.1:{}{path}", self.port)),
        };
        let mut request = request.method(method).body(Full::new(body.into())).unwrap();
        request.headers_mut().extend(self.headers.clone());
        request
    }

    /// One request on a connection of its own.
    pub(crate) fn call(&self, method: &str, path: &str, body: impl Into<Bytes>) -> Reply {
        block_on(async {
            self.connect()
                .await
                .call(self.request(method, path, body))
                .await
        })
    }

    pub(crate) fn get(&self, path: &str) -> Reply {
        self.call("GET", path, "")
    }

    /// An object as it travels in this media type.
    pub(crate) fn bytes(&self, path: &str, media_type: &str) -> Vec<u8> {
        self.with("accept", media_type).get(path).body.to_vec()
    }

    pub(crate) fn put(&self, path: &str, object: &Value) -> Reply {
        self.call("PUT", path, object.to_string())
    }

    pub(crate) fn post(&self, path: &str, object: &Value) -> Reply {
        self.call("POST", path, object.to_string())
    }

    #[track_caller]
    pub(crate) fn merge(&self, path: &str, patch: Value) -> Value {
        self.with("content-type", "application/merge-patch+json")
            .call("PATCH", path, patch.to_string())
            .expect_success()
    }

    /// A GET on an HTTP/2 connection of its own, whose socket is not read after the reply's headers,
    /// as by a process that has been stopped. Returns the status, and what keeps the stream open.
    pub(crate) async fn frozen_stream(&self, path: &str) -> (u16, Box<dyn Send>) {
        let socket = self.with_small_socket().tls().await.unwrap();
        let mut builder = h2::client::Builder::new();
        builder
            .initial_window_size(1 << 30)
            .initial_connection_window_size(1 << 30);
        let (mut sender, mut connection) = builder.handshake::<_, Bytes>(socket).await.unwrap();
        let request = self.request("GET", path, "").map(drop);
        let (response, _) = sender.send_request(request, true).unwrap();
        let response = tokio::select! {
            biased;
            response = response => response.unwrap(),
            ended = &mut connection => panic!("{ended:?}"),
        };
        (response.status().as_u16(), Box::new((connection, response)))
    }

    /// Opens streams as clients do: all on one connection over HTTP/2, and each on its own over
    /// HTTP/1.1.
    pub(crate) async fn streams(&self, path: &str, count: usize) -> Vec<Incoming> {
        let mut bodies = Vec::new();
        let shared = self.connect().await;
        while bodies.len() < count {
            let mut batch = tokio::task::JoinSet::new();
            for _ in 0..(count - bodies.len()).min(25) {
                let client = self.clone();
                let shared = shared.share();
                let request = self.request("GET", path, "");
                batch.spawn(async move {
                    let mut connection = if let Some(shared) = shared {
                        shared
                    } else {
                        client.connect().await
                    };
                    let response = connection.send(request).await.unwrap();
                    assert_eq!(response.status(), 200);
                    response.into_body()
                });
            }
            bodies.extend(batch.join_all().await);
        }
        bodies
    }
}

impl Connection {
    /// A second handle, if this is HTTP/2.
    pub(crate) fn share(&self) -> Option<Self> {
        if let Self::Two(sender) = self {
            Some(Self::Two(sender.clone()))
        } else {
            None
        }
    }

    pub(crate) async fn send(
        &mut self,
        request: Request<Full<Bytes>>,
    ) -> hyper::Result<Response<Incoming>> {
        match self {
            Self::One(sender) => {
                sender.ready().await?;
                sender.send_request(request).await
            }
            Self::Two(sender) => sender.send_request(request).await,
        }
    }

    pub(crate) async fn call(&mut self, request: Request<Full<Bytes>>) -> Reply {
        let (head, body) = self.send(request).await.unwrap().into_parts();
        Reply {
            code: head.status.as_u16(),
            headers: head.headers,
            body: body.collect().await.unwrap().to_bytes(),
        }
    }
}

/// Reads until the end of a line.
pub(crate) async fn lines(body: &mut Incoming) -> String {
    let mut text = Vec::new();
    while !text.ends_with(b"\n") {
        text.extend(
            body.frame()
                .await
                .expect("the stream ended")
                .unwrap()
                .into_data()
                .unwrap(),
        );
    }
    String::from_utf8(text).unwrap()
}
