//! Certificates, from PEM.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use rustls::InconsistentKeys;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use super::error::{CertificateError, PemError};

/// A client certificate with its key.
#[derive(Debug, Clone)]
pub(crate) struct Certificate {
    pub(crate) key: Arc<CertifiedKey>,
    id: u64,
}

impl Certificate {
    pub(super) fn from_pem(chain: &str, key: &str) -> Result<Self, CertificateError> {
        let chain = certificates(chain)?;
        let mut hasher = DefaultHasher::new();
        chain.hash(&mut hasher);

        let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
            .map_err(|_| CertificateError::KeyFormat)?;
        let signer =
            aws_lc_rs::sign::any_supported_type(&key).map_err(CertificateError::KeyAlgorithm)?;
        let key = CertifiedKey::new(chain, signer);
        // Other errors mean that rustls cannot read the certificate, such as one of X.509
        // version 1. The server can.
        if key.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
            return Err(CertificateError::Mismatch);
        }
        Ok(Self {
            key: Arc::new(key),
            id: hasher.finish(),
        })
    }

    /// Tells this certificate from the one before a rotation.
    pub(crate) fn id(&self) -> u64 {
        self.id
    }
}

pub(crate) fn certificates(pem: &str) -> Result<Vec<CertificateDer<'static>>, PemError> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes())
        .collect::<Result<_, _>>()
        .map_err(|_| PemError::Invalid)?;
    if found.is_empty() {
        return Err(PemError::Empty);
    }
    Ok(found)
}
