//! Who the upstream is, and who putpatch is to it. How it is reached is in `upstream`.

mod certificate;
mod choice;
mod credentials;
mod error;
mod exec;
mod issued;
mod kubeconfig;
mod material;
mod resolved;
mod user;

pub(crate) use certificate::{Certificate, certificates};
pub(crate) use choice::Choice;
pub(crate) use credentials::Credentials;
pub(crate) use error::{CredentialError, PemError, UpstreamConfigError};
pub(crate) use issued::Issued;
pub(crate) use resolved::{Trust, UpstreamConfig, host};
