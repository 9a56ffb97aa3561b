//! Verifying the upstream, and presenting a client certificate to it.

use std::sync::{Arc, Mutex};

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::SingleCertAndKey;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use tokio_rustls::TlsConnector;

use super::error::{Error, Fault, SetupError};
use crate::client::upstream_config::{Certificate, Trust, certificates};
use crate::sync::lock;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Protocols {
    Http1,
    /// HTTP/1.1 for the few connections that are kept for reads. Unlike the others, they read ahead.
    KeptHttp1,
    Both,
}

pub(super) struct Tls {
    trust: Trust,
    last_good: Mutex<Arc<Verifier>>,
}

impl Tls {
    pub(super) fn new(trust: Trust) -> Result<Self, SetupError> {
        Ok(Self {
            last_good: Mutex::new(Arc::new(Verifier::load(&trust)?)),
            trust,
        })
    }

    /// A CA file is read again for each connection, which is all that its rotation needs.
    pub(super) fn connector(
        &self,
        protocols: Protocols,
        identity: Option<&Certificate>,
    ) -> Result<TlsConnector, Error> {
        if matches!(self.trust, Trust::Bundle(_)) {
            match Verifier::load(&self.trust) {
                Ok(verifier) => *lock(&self.last_good) = Arc::new(verifier),
                Err(cause) => tracing::warn!(%cause, "keeping the last good CA bundle"),
            }
        }
        let verifier = Arc::clone(&lock(&self.last_good));
        let builder = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions();
        let builder = builder
            .map_err(|error| Error::new(Fault::Tls, error))?
            .dangerous()
            .with_custom_certificate_verifier(verifier);
        let mut config = match identity {
            Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(
                Arc::clone(&identity.key),
            ))),
            None => builder.with_no_client_auth(),
        };
        config.resumption = rustls::client::Resumption::disabled();
        config.alpn_protocols = match protocols {
            Protocols::Http1 | Protocols::KeptHttp1 => vec![b"http/1.1".into()],
            Protocols::Both => vec![b"h2".into(), b"http/1.1".into()],
        };
        Ok(Arc::new(config).into())
    }
}

#[derive(Debug)]
enum Verifier {
    Roots {
        standard: Arc<WebPkiServerVerifier>,
        roots: Vec<CertificateDer<'static>>,
    },
    /// `insecure-skip-tls-verify`.
    Insecure,
}

impl Verifier {
    fn load(trust: &Trust) -> Result<Self, SetupError> {
        match trust {
            Trust::Insecure => Ok(Self::Insecure),
            Trust::System => Self::of_roots(
                rustls_native_certs::load_native_certs().certs,
                "no CA is given, and the system's store",
            ),
            Trust::Bundle(bundle) => {
                let roots = certificates(&bundle.read()?).map_err(|source| SetupError::Pem {
                    bundle: bundle.to_string(),
                    source,
                })?;
                Self::of_roots(roots, &bundle.to_string())
            }
        }
    }

    fn of_roots(roots: Vec<CertificateDer<'static>>, origin: &str) -> Result<Self, SetupError> {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        let provider = Arc::new(aws_lc_rs::default_provider());
        let standard = WebPkiServerVerifier::builder_with_provider(Arc::new(store), provider)
            .build()
            .map_err(|_| SetupError::NoRoots(origin.to_owned()))?;
        Ok(Self::Roots { standard, roots })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Self::Roots { standard, roots } = self else {
            return Ok(ServerCertVerified::assertion());
        };
        match standard.verify_server_cert(leaf, intermediates, name, ocsp, now) {
            // Go accepts a server whose own certificate is in the bundle, also one marked as a CA.
            // Its dates have been checked before either of these errors.
            Err(rustls::Error::InvalidCertificate(
                CertificateError::Other(_) | CertificateError::UnknownIssuer,
            )) if roots.contains(leaf) => {
                rustls::client::verify_server_name(&ParsedCertificate::try_from(leaf)?, name)
                    .map(|()| ServerCertVerified::assertion())
            }
            result => result,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        rustls::crypto::verify_tls12_signature(
            message,
            leaf,
            signature,
            &aws_lc_rs::default_provider().signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        rustls::crypto::verify_tls13_signature(
            message,
            leaf,
            signature,
            &aws_lc_rs::default_provider().signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        aws_lc_rs::default_provider()
            .signature_verification_algorithms
            .supported_schemes()
    }
}
