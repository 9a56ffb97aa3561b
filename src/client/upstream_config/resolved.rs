//! Everything that is known of the upstream before a connection is made.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use hyper::Uri;

use super::error::UpstreamConfigError;
use super::material::Material;
use super::user::User;

pub(crate) struct UpstreamConfig {
    /// The file or flag that it came from, for messages.
    pub(crate) origin: String,
    pub(crate) server: Uri,
    pub(crate) server_name: Option<String>,
    pub(crate) proxy: Option<String>,
    pub(crate) trust: Trust,
    /// Absent where callers bring their own credentials.
    pub(crate) user: Option<User>,
    pub(crate) namespace: Option<String>,
    /// The name of the kubeconfig's context.
    pub(crate) context: Option<String>,
    /// The service-account folder, when the upstream is the pod's own cluster.
    pub(crate) in_cluster: Option<PathBuf>,
}

#[derive(Clone)]
pub(crate) enum Trust {
    System,
    Bundle(Material),
    Insecure,
}

impl UpstreamConfig {
    pub(super) fn new(
        origin: &str,
        server: &str,
        trust: Trust,
    ) -> Result<Self, UpstreamConfigError> {
        let origin = origin.to_owned();
        let Some(server) = server_url(server.trim()) else {
            return Err(UpstreamConfigError::Url { origin });
        };
        Ok(Self {
            origin,
            server,
            server_name: None,
            proxy: None,
            trust,
            user: None,
            namespace: None,
            context: None,
            in_cluster: None,
        })
    }

    /// Whether putpatch authenticates, as opposed to each caller.
    pub(crate) fn holds_credentials(&self) -> bool {
        self.user.is_some()
    }

    /// Refuses an upstream that would send every request round in a circle.
    pub(crate) fn check_is_not(&self, listener: SocketAddr) -> Result<(), UpstreamConfigError> {
        let same_port = self.server.port_u16().unwrap_or(443) == listener.port();
        if same_port && self.proxy.is_none() && leads_to(host(&self.server), listener.ip()) {
            return Err(UpstreamConfigError::OwnListener {
                origin: self.origin.clone(),
                listener,
            });
        }
        Ok(())
    }
}

fn server_url(text: &str) -> Option<Uri> {
    let scheme = if text.contains("://") { "" } else { "https://" };
    let url: Uri = format!("{scheme}{text}").parse().ok()?;
    let authority = url.authority()?.as_str();
    // `Uri` takes a port that is not a number for none.
    let names_port = authority
        .rsplit_once(':')
        .is_some_and(|(_, port)| !port.ends_with(']'));
    let is_valid = url.scheme_str() == Some("https")
        && url.query().is_none()
        && !host(&url).is_empty()
        && !authority.contains('@')
        && names_port == url.port().is_some();
    is_valid.then_some(url)
}

/// Whether a connection to `host` would reach a listener on this machine's address `listener`.
fn leads_to(host: &str, listener: IpAddr) -> bool {
    if host == "localhost" {
        return listener.is_loopback() || listener.is_unspecified();
    }
    let Ok(address) = host.parse::<IpAddr>() else {
        return false;
    };
    address == listener
        || address.is_unspecified()
        || address.is_loopback() && listener.is_unspecified()
}

/// A URL's host, without the brackets of an IPv6 address.
pub(crate) fn host(url: &Uri) -> &str {
    url.host().unwrap_or_default().trim_matches(['[', ']'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_an_https_url_or_a_host() {
        for (text, wanted) in [
            ("https://a.test:6443/prefix", Some("a.test")),
            ("a.test:6443", Some("a.test")),
            ("https://[::1]", Some("::1")),
            ("http://a.test", None),
            ("https://a.test:port", None),
            ("https://user@a.test", None),
            ("https://a.test/?a=b", None),
            ("https://:6443", None),
        ] {
            assert_eq!(server_url(text).as_ref().map(host), wanted, "{text}");
        }
    }

    #[test]
    fn an_upstream_that_is_the_listener_is_refused() {
        for (server, listener, is_refused) in [
            ("127.0.0.1:7643", "127.0.0.1:7643", true),
            ("localhost:7643", "0.0.0.0:7643", true),
            ("127.0.0.2:7643", "0.0.0.0:7643", true),
            ("127.0.0.1", "127.0.0.1:443", true),
            ("127.0.0.2:7643", "127.0.0.1:7643", false),
            ("127.0.0.1:6443", "127.0.0.1:7643", false),
            ("a.test:7643", "0.0.0.0:7643", false),
        ] {
            let config = UpstreamConfig::new("a test", server, Trust::System).unwrap();
            let checked = config.check_is_not(listener.parse().unwrap());
            assert_eq!(checked.is_err(), is_refused, "{server} {listener}");
        }
    }
}
