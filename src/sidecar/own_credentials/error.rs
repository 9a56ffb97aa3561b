//! Why the state folder or the pod's folder cannot be used.

use std::io;
use std::path::PathBuf;

use crate::files::FileError;

#[derive(Debug, thiserror::Error)]
pub(crate) enum OwnCredentialsError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{}: cannot use it as {flag}: {source}", path.display())]
    Folder {
        flag: &'static str,
        path: PathBuf,
        source: io::Error,
    },
    #[error("{}: cannot use it as --state-dir: another putpatch is using it", .0.display())]
    StateInUse(PathBuf),
    #[error("{}: cannot use it as --pod-dir: it is the service-account folder itself", .0.display())]
    PodFolderIsSource(PathBuf),
    #[error("{}: it holds no PEM certificate", .0.display())]
    NoClusterCa(PathBuf),
    #[error("{}: {source}; remove ca.key and ca.crt to get a new CA, or choose another --state-dir", path.display())]
    Authority {
        path: PathBuf,
        source: AuthorityError,
    },
    #[error("{}: it is not a token of putpatch's; remove it to get a new one", .0.display())]
    ForeignToken(PathBuf),
    #[error("{}: the system has no random numbers for it", .0.display())]
    NoRandomness(PathBuf),
    #[error("{}: putpatch did not write this file, and will not replace it; choose another folder", .0.display())]
    ForeignKubeconfig(PathBuf),
    #[error("cannot write a kubeconfig: {0}")]
    Kubeconfig(#[from] serde_saphyr::SerializeError),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum AuthorityError {
    #[error("there is no ca.key beside it")]
    NoKey,
    #[error("it is not a PEM private key")]
    BadKey(#[source] rcgen::Error),
    #[error("it is not a PEM certificate")]
    BadCertificate(#[from] rustls::pki_types::pem::Error),
    #[error("it is not the certificate of ca.key ({0})")]
    Mismatch(#[from] rustls::Error),
    #[error(transparent)]
    Issuing(#[from] rcgen::Error),
}
