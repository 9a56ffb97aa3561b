//! Where the proxy and the admin pages listen.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;
use std::{fmt, io};

use tokio::net::{TcpListener, TcpSocket};

const BACKLOG: u32 = 4096;

/// An address to listen on. Without an IP address, as in `:9643`, it is every interface.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Address {
    pub(crate) ip: Option<IpAddr>,
    pub(crate) port: u16,
}

impl Address {
    pub(crate) fn loopback(port: u16) -> Self {
        Self {
            ip: Some(Ipv4Addr::LOCALHOST.into()),
            port,
        }
    }
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = match text.split_once(':') {
            Some(("", port)) => port.parse().ok().map(|port| Self { ip: None, port }),
            Some(("localhost", port)) => port.parse().ok().map(Self::loopback),
            _ => text.parse::<SocketAddr>().ok().map(|address| Self {
                ip: Some(address.ip()),
                port: address.port(),
            }),
        };
        parsed.ok_or("write it like 127.0.0.1:7643, [::1]:7643 or :7643")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ip {
            Some(ip) => SocketAddr::new(ip, self.port).fmt(f),
            None => write!(f, ":{}", self.port),
        }
    }
}

/// An address, with the flags that chose it.
pub(crate) struct Endpoint {
    pub(crate) address: Address,
    pub(crate) flag: &'static str,
    pub(crate) may_be_remote: bool,
    pub(crate) remote_flag: &'static str,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ListenError {
    #[error(
        "{flag} {address} is not a loopback address; add {remote_flag} if other hosts should reach it"
    )]
    Remote {
        flag: &'static str,
        address: Address,
        remote_flag: &'static str,
    },
    #[error("{flag} {address}: cannot listen there: {source}")]
    Bind {
        flag: &'static str,
        address: Address,
        source: io::Error,
    },
}

pub(super) struct Bound {
    pub(super) listener: TcpListener,
    pub(super) address: SocketAddr,
}

impl Endpoint {
    pub(super) fn bind(&self) -> Result<Bound, ListenError> {
        let Self {
            address,
            flag,
            remote_flag,
            ..
        } = *self;
        let is_loopback = address.ip.is_some_and(|ip| ip.to_canonical().is_loopback());
        if !is_loopback && !self.may_be_remote {
            return Err(ListenError::Remote {
                flag,
                address,
                remote_flag,
            });
        }
        let bound = match address.ip {
            Some(ip) => listen(ip, address.port),
            // Every interface means both families, or IPv4 alone on a host that has no IPv6.
            None => listen(Ipv6Addr::UNSPECIFIED.into(), address.port)
                .or_else(|_| listen(Ipv4Addr::UNSPECIFIED.into(), address.port)),
        };
        bound.map_err(|source| ListenError::Bind {
            flag,
            address,
            source,
        })
    }
}

impl Bound {
    /// The address at which a client on this host finds the listener.
    pub(super) fn reachable(&self) -> SocketAddr {
        if self.address.ip().is_unspecified() {
            return SocketAddr::new(Ipv4Addr::LOCALHOST.into(), self.address.port());
        }
        self.address
    }
}

fn listen(ip: IpAddr, port: u16) -> io::Result<Bound> {
    let socket = match ip {
        IpAddr::V4(_) => TcpSocket::new_v4()?,
        IpAddr::V6(_) => TcpSocket::new_v6()?,
    };
    socket.set_reuseaddr(true)?;
    socket.bind(SocketAddr::new(ip, port))?;
    let listener = socket.listen(BACKLOG)?;
    Ok(Bound {
        address: listener.local_addr()?,
        listener,
    })
}
