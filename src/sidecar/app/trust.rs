//! Sets up the files by which callers find and trust this proxy.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use super::options::Options;
use crate::client::upstream_config::UpstreamConfig;
use crate::sidecar::own_credentials::{
    Authority, BearerToken, Login, OwnCredentialsError, PodFolder, Redirect, StateFolder,
};

pub(super) struct CallerFiles {
    pub(super) state: StateFolder,
    pub(super) authority: Arc<Authority>,
    /// What callers must show when putpatch holds the credentials.
    pub(super) token: Option<BearerToken>,
    pub(super) kubeconfig: Option<PathBuf>,
    pub(super) pod: Option<PodFolder>,
}

impl CallerFiles {
    pub(super) fn open(
        options: &Options,
        upstream_config: &UpstreamConfig,
        address: SocketAddr,
    ) -> Result<Self, OwnCredentialsError> {
        let state = StateFolder::open(&options.state_dir)?;
        let names = serving_names(address, &options.tls_names);
        let authority = Authority::open(&state.folder, names, options.cert_lifetime)?;

        let mut token = None;
        if upstream_config.holds_credentials() {
            token = Some(BearerToken::open(&state.folder)?);
        }
        let login = match (&token, &upstream_config.in_cluster) {
            (Some(token), _) => Login::BearerToken(token.expose()),
            (None, Some(service_account)) => Login::TokenFile(&service_account.join("token")),
            (None, None) => Login::Nothing,
        };
        let redirect = Redirect::new(
            address,
            &authority.certificate,
            &login,
            upstream_config.namespace.as_deref(),
            upstream_config
                .context
                .as_deref()
                .filter(|_| options.wraps_command),
        )?;

        let mut kubeconfig = None;
        if token.is_some() || options.wraps_command {
            let file = state.folder.join("kubeconfig");
            redirect.write(&file, 0o600)?;
            kubeconfig = Some(file);
        }
        let mut pod = None;
        if let Some(folder) = &options.pod_dir {
            let source = upstream_config.in_cluster.clone();
            pod = Some(PodFolder::create(
                folder,
                source,
                &authority.certificate,
                &redirect,
            )?);
        }
        Ok(Self {
            state,
            authority,
            token,
            kubeconfig,
            pod,
        })
    }
}

fn serving_names(address: SocketAddr, more: &[String]) -> Vec<String> {
    let mut names = vec![
        "localhost".to_owned(),
        Ipv4Addr::LOCALHOST.to_string(),
        Ipv6Addr::LOCALHOST.to_string(),
    ];
    let own = address.ip().to_string();
    if !names.contains(&own) {
        names.push(own);
    }
    names.extend_from_slice(more);
    names
}
