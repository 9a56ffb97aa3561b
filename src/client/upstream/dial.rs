//! Opens TLS connections to the upstream, directly or through an HTTP, HTTPS or SOCKS5 proxy.

use std::net::IpAddr;
use std::time::Duration;

use hyper::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tower::{BoxError, ServiceExt, service_fn};

use super::error::{Error, Fault, SetupError};
use super::read_ahead::ReadAhead;
use super::tls::{Protocols, Tls};
use crate::client::upstream_config::{Certificate, Trust, UpstreamConfig, host};

pub(super) trait Io: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Io for T {}

pub(super) type UpstreamStream = tokio_rustls::client::TlsStream<Box<dyn Io>>;

pub(super) struct Dialer {
    server: Uri,
    name: ServerName<'static>,
    proxy: Option<Intercept>,
    tcp: HttpConnector,
    tls: Tls,
    timeout: Duration,
}

impl Dialer {
    pub(super) fn new(config: &UpstreamConfig, timeout: Duration) -> Result<Self, SetupError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        // HTTP/1.1 has no pings.
        tcp.set_keepalive(Some(Duration::from_secs(30)));
        tcp.set_keepalive_interval(Some(Duration::from_secs(5)));
        tcp.set_keepalive_retries(Some(3));
        let proxy = match &config.proxy {
            Some(url) => Some(named_proxy(url, &config.server)?),
            None => proxy_from_environment(&config.server),
        };
        Ok(Self {
            server: config.server.clone(),
            name: server_name(
                config
                    .server_name
                    .as_deref()
                    .unwrap_or(host(&config.server)),
            )?,
            proxy,
            tcp,
            tls: Tls::new(config.trust.clone())?,
            timeout,
        })
    }

    pub(super) async fn dial(
        &self,
        protocols: Protocols,
        certificate: Option<&Certificate>,
    ) -> Result<UpstreamStream, Error> {
        match tokio::time::timeout(self.timeout, self.connect(protocols, certificate)).await {
            Ok(result) => result,
            Err(_) => Err(Error::new(
                Fault::Connect,
                format!("no connection within {:?}", self.timeout),
            )),
        }
    }

    async fn connect(
        &self,
        protocols: Protocols,
        certificate: Option<&Certificate>,
    ) -> Result<UpstreamStream, Error> {
        let reached = match &self.proxy {
            None => open(self.tcp.clone(), self.server.clone()).await,
            Some(proxy) if matches!(proxy.uri().scheme_str(), Some("socks5" | "socks5h")) => {
                self.through_socks(proxy).await
            }
            Some(proxy) => self.through_tunnel(proxy).await,
        };
        let mut io = reached.map_err(|error| Error::from_chain(Fault::Connect, &*error))?;
        if protocols != Protocols::Http1 {
            io = Box::new(ReadAhead::new(io));
        }
        let connector = self.tls.connector(protocols, certificate)?;
        let handshake = connector.connect(self.name.clone(), io).await;
        handshake.map_err(|error| Error::new(Fault::Tls, format!("TLS handshake: {error}")))
    }

    async fn through_socks(&self, proxy: &Intercept) -> Result<Box<dyn Io>, BoxError> {
        let host = proxy.uri().host().unwrap_or_default();
        let port = proxy.uri().port_u16().unwrap_or(1080);
        let mut socks = SocksV5::new(format!("socks5://{host}:{port}").parse()?, self.tcp.clone());
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.to_owned(), password.to_owned());
        }
        Ok(Box::new(
            socks.oneshot(self.server.clone()).await?.into_inner(),
        ))
    }

    async fn through_tunnel(&self, proxy: &Intercept) -> Result<Box<dyn Io>, BoxError> {
        let tcp = self.tcp.clone();
        let to_proxy = service_fn(move |url| open_proxy(tcp.clone(), url));
        let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy);
        if let Some(authorization) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(authorization.clone());
        }
        Ok(tunnel.oneshot(self.server.clone()).await?.into_inner())
    }
}

async fn open(tcp: HttpConnector, url: Uri) -> Result<Box<dyn Io>, BoxError> {
    Ok(Box::new(tcp.oneshot(url).await?.into_inner()))
}

async fn open_proxy(tcp: HttpConnector, url: Uri) -> Result<TokioIo<Box<dyn Io>>, BoxError> {
    let mut io = open(tcp, url.clone()).await?;
    if url.scheme_str() == Some("https") {
        let connector = Tls::new(Trust::System)?.connector(Protocols::Http1, None)?;
        let name = server_name(host(&url))?;
        io = Box::new(connector.connect(name, io).await?);
    }
    Ok(TokioIo::new(io))
}

fn server_name(name: &str) -> Result<ServerName<'static>, SetupError> {
    ServerName::try_from(name.to_owned()).map_err(|_| SetupError::ServerName(name.to_owned()))
}

/// A kubeconfig's `proxy-url`, which always applies.
fn named_proxy(url: &str, server: &Uri) -> Result<Intercept, SetupError> {
    if !matches!(
        url.split_once("://"),
        Some(("http" | "https" | "socks5" | "socks5h", _))
    ) {
        return Err(SetupError::ProxyUrl);
    }
    let matcher = Matcher::builder().all(url.to_owned()).build();
    matcher.intercept(server).ok_or(SetupError::ProxyUrl)
}

/// `HTTPS_PROXY` applies to all but loopback and `NO_PROXY`, as in
/// <https://github.com/golang/net/blob/v0.38.0/http/httpproxy/proxy.go>.
fn proxy_from_environment(server: &Uri) -> Option<Intercept> {
    let url = variable("HTTPS_PROXY")?;
    let host = host(server);
    if host == "localhost"
        || host
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback())
    {
        return None;
    }
    // Go also reads `*.example.com` and `host:port` there, which the matcher does not.
    let own_port = format!(":{}", server.port_u16().unwrap_or(443));
    let no_proxy = variable("NO_PROXY").unwrap_or_default();
    let mut direct = Vec::new();
    for entry in no_proxy.split(',').map(str::trim) {
        let entry = entry.strip_suffix(&own_port).unwrap_or(entry);
        if entry == "*" {
            return None;
        }
        direct.push(if entry.starts_with("*.") {
            &entry[1..]
        } else {
            entry
        });
    }
    Matcher::builder()
        .https(url)
        .no(direct.join(","))
        .build()
        .intercept(server)
}

/// A variable in upper case, or else in lower case.
fn variable(name: &str) -> Option<String> {
    [name, &name.to_lowercase()]
        .into_iter()
        .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
}
