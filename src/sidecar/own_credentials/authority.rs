//! putpatch's own CA, and the serving certificates that it issues.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose,
};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, UnixTime};
use rustls::server::{ClientHello, NoServerSessionStorage, ParsedCertificate, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::{RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;

use super::error::{AuthorityError, OwnCredentialsError};
use crate::files::{read_text, write_atomically};
use crate::sync::lock;

const CA_LIFETIME: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
/// Certificates start in the past, for callers whose clock is behind.
const BACKDATE: Duration = Duration::from_secs(3600);

#[derive(Debug)]
pub(crate) struct Authority {
    /// As PEM.
    pub(crate) certificate: String,
    issuer: Issuer<'static, KeyPair>,
    names: Vec<String>,
    lifetime: Duration,
    serving: Mutex<Option<Serving>>,
}

#[derive(Debug)]
struct Serving {
    key: Arc<CertifiedKey>,
    replace_at: SystemTime,
}

impl Authority {
    /// Loads the CA from `folder`, or makes one there. Serving certificates are for `names`, and
    /// last `lifetime`.
    pub(crate) fn open(
        folder: &Path,
        names: Vec<String>,
        lifetime: Duration,
    ) -> Result<Arc<Self>, OwnCredentialsError> {
        let key_file = folder.join("ca.key");
        let certificate_file = folder.join("ca.crt");
        // The key is written first, so a certificate without one was not left by putpatch.
        if certificate_file.exists() && !key_file.exists() {
            return Err(broken(&certificate_file, AuthorityError::NoKey));
        }
        let key = open_key(&key_file)?;
        let params = authority_params();
        if !certificate_file.exists() {
            let certificate = params
                .self_signed(&key)
                .map_err(|error| broken(&key_file, error))?;
            write_atomically(&certificate_file, &certificate.pem(), 0o644)?;
        }

        let authority = Self {
            certificate: read_text(&certificate_file)?,
            issuer: Issuer::new(params, key),
            names,
            lifetime,
            serving: Mutex::default(),
        };
        authority
            .check()
            .map_err(|error| broken(&certificate_file, error))?;
        Ok(Arc::new(authority))
    }

    pub(crate) fn acceptor(self: Arc<Self>) -> Result<TlsAcceptor, rustls::Error> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(self);
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(Arc::new(config).into())
    }

    /// Verifies a serving certificate as a caller would.
    fn check(&self) -> Result<(), AuthorityError> {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(self.certificate.as_bytes())?)?;
        let serving = self.serving()?;
        let leaf = ParsedCertificate::try_from(serving.end_entity_cert()?)?;
        let algorithms = aws_lc_rs::default_provider().signature_verification_algorithms;
        verify_server_cert_signed_by_trust_anchor(
            &leaf,
            &roots,
            &[],
            UnixTime::now(),
            algorithms.all,
        )?;
        Ok(())
    }

    /// The serving certificate, which is replaced half-way through its life.
    fn serving(&self) -> Result<Arc<CertifiedKey>, AuthorityError> {
        let mut serving = lock(&self.serving);
        if let Some(current) = &*serving
            && SystemTime::now() < current.replace_at
        {
            return Ok(Arc::clone(&current.key));
        }
        let key = Arc::new(self.issue()?);
        *serving = Some(Serving {
            key: Arc::clone(&key),
            replace_at: SystemTime::now() + self.lifetime / 2,
        });
        Ok(key)
    }

    /// Its key is never written down.
    fn issue(&self) -> Result<CertifiedKey, AuthorityError> {
        let mut params = CertificateParams::new(self.names.clone())?;
        describe(&mut params, "putpatch", self.lifetime);
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];

        let key = KeyPair::generate()?;
        let certificate = params.signed_by(&key, &self.issuer)?;
        let encoded_key = PrivatePkcs8KeyDer::from(key.serialize_der());
        let signer = aws_lc_rs::sign::any_supported_type(&encoded_key.into())?;
        Ok(CertifiedKey::new(vec![certificate.into()], signer))
    }
}

impl ResolvesServerCert for Authority {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.serving()
            .inspect_err(|error| tracing::error!(%error, "cannot issue a serving certificate"))
            .ok()
    }
}

fn open_key(file: &Path) -> Result<KeyPair, OwnCredentialsError> {
    if !file.exists() {
        let key = KeyPair::generate().map_err(|error| broken(file, error))?;
        write_atomically(file, &key.serialize_pem(), 0o600)?;
    }
    KeyPair::from_pem(&read_text(file)?)
        .map_err(|error| broken(file, AuthorityError::BadKey(error)))
}

fn authority_params() -> CertificateParams {
    let mut params = CertificateParams::default();
    describe(&mut params, "putpatch CA", CA_LIFETIME);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}

fn describe(params: &mut CertificateParams, subject: &str, lifetime: Duration) {
    let since_epoch = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    let now = rcgen::date_time_ymd(1970, 1, 1) + since_epoch;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, subject);
    params.not_before = now - BACKDATE;
    params.not_after = now + lifetime.min(CA_LIFETIME);
}

fn broken(file: &Path, source: impl Into<AuthorityError>) -> OwnCredentialsError {
    OwnCredentialsError::Authority {
        path: file.to_owned(),
        source: source.into(),
    }
}
