//! A kubeconfig's user.

use std::time::{Duration, SystemTime};

use hyper::HeaderMap;
use hyper::header::HeaderValue;

use super::certificate::Certificate;
use super::error::CredentialError;
use super::exec::Plugin;
use super::issued::{Issued, bearer};
use super::material::Material;

/// How long a token or certificate file is taken to be unchanged.
pub(super) const FILE_LIFETIME: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub(crate) struct User {
    pub(super) token_file: Option<Material>,
    pub(super) token: Option<Material>,
    pub(super) basic: Option<HeaderValue>,
    pub(super) certificate: Option<KeyPair>,
    pub(super) plugin: Option<Plugin>,
    pub(super) impersonation: HeaderMap,
}

#[derive(Clone)]
pub(super) struct KeyPair {
    pub(super) chain: Material,
    pub(super) key: Material,
}

impl User {
    /// As in client-go, a plugin is for a user who has nothing else: see `UpdateTransportConfig` in
    /// <https://github.com/kubernetes/client-go/blob/v0.34.3/plugin/pkg/client/auth/exec/exec.go>.
    pub(super) fn plugin_in_use(&self) -> Option<&Plugin> {
        let has_token = self.token_file.is_some() || self.token.is_some();
        if has_token || self.basic.is_some() || self.certificate.is_some() {
            return None;
        }
        self.plugin.as_ref()
    }

    /// The credentials that are in the kubeconfig, or in the files that it names.
    pub(super) fn read(&self) -> Result<Issued, CredentialError> {
        Ok(Issued {
            authorization: self.authorization()?,
            certificate: self.certificate.as_ref().map(KeyPair::read).transpose()?,
            expires: Some(SystemTime::now() + FILE_LIFETIME),
        })
    }

    /// The file comes first: see `bearerAuthRoundTripper` in
    /// <https://github.com/kubernetes/client-go/blob/v0.34.3/transport/round_trippers.go>.
    fn authorization(&self) -> Result<Option<HeaderValue>, CredentialError> {
        let header = match (&self.token_file, &self.token) {
            (None, None) => return Ok(self.basic.clone()),
            (Some(file), Some(token)) => read_token(file).or_else(|_| read_token(token))?,
            (Some(only), None) | (None, Some(only)) => read_token(only)?,
        };
        Ok(Some(header))
    }
}

fn read_token(token: &Material) -> Result<HeaderValue, CredentialError> {
    bearer(&token.read()?).map_err(|source| CredentialError::Token {
        origin: token.to_string(),
        source,
    })
}

impl KeyPair {
    fn read(&self) -> Result<Certificate, CredentialError> {
        Certificate::from_pem(&self.chain.read()?, &self.key.read()?).map_err(|source| {
            CredentialError::Certificate {
                origin: format!("{}, {}", self.chain, self.key),
                source,
            }
        })
    }
}
