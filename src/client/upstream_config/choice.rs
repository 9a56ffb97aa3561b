//! Works out from flags and the environment which server is the upstream.

use std::env;
use std::path::{Path, PathBuf};

use super::error::UpstreamConfigError;
use super::kubeconfig;
use super::material::Material;
use super::resolved::{Trust, UpstreamConfig};
use crate::files::read_text;

/// The upstream flags.
#[derive(Debug, Clone)]
pub(crate) struct Choice {
    pub(crate) kubeconfig: Option<PathBuf>,
    pub(crate) context: Option<String>,
    pub(crate) url: Option<String>,
    pub(crate) ca: Option<PathBuf>,
    pub(crate) service_account: PathBuf,
    /// Whether a kubeconfig that exists comes before the in-cluster settings, as for kubectl.
    pub(crate) like_kubectl: bool,
}

impl Choice {
    pub(crate) fn resolve(&self) -> Result<UpstreamConfig, UpstreamConfigError> {
        if let Some(url) = &self.url {
            return match &self.ca {
                Some(ca) => UpstreamConfig::new(
                    "--upstream, --upstream-ca",
                    url,
                    Trust::Bundle(Material::File(ca.clone())),
                ),
                None => UpstreamConfig::new("--upstream", url, Trust::System),
            };
        }
        let files = self.kubeconfig_files();
        let is_named = self.kubeconfig.is_some() || self.context.is_some();
        let wants_kubeconfig =
            is_named || self.like_kubectl && files.iter().any(|file| file.exists());
        match in_cluster_url() {
            Some(url) if !wants_kubeconfig => self.in_cluster(&url),
            _ => kubeconfig::load(&files, self.context.as_deref()),
        }
    }

    /// Whether there is anything to resolve.
    pub(crate) fn is_at_hand(&self) -> bool {
        in_cluster_url().is_some() || self.kubeconfig_files().iter().any(|file| file.exists())
    }

    fn kubeconfig_files(&self) -> Vec<PathBuf> {
        let listed = self
            .kubeconfig
            .clone()
            .or(variable("KUBECONFIG").map(PathBuf::from));
        match listed {
            Some(one) if one.exists() => vec![one],
            Some(list) => env::split_paths(&list)
                .filter(|path| path != Path::new(""))
                .collect(),
            None => vec![env::home_dir().unwrap_or_default().join(".kube/config")],
        }
    }

    fn in_cluster(&self, url: &str) -> Result<UpstreamConfig, UpstreamConfigError> {
        let folder = &self.service_account;
        let trust = Trust::Bundle(Material::File(folder.join("ca.crt")));
        let mut config = UpstreamConfig::new(
            "the in-cluster settings (KUBERNETES_SERVICE_HOST)",
            url,
            trust,
        )?;
        if let Ok(namespace) = read_text(&folder.join("namespace")) {
            config.namespace = Some(namespace.trim().to_owned());
        }
        config.in_cluster = Some(folder.clone());
        Ok(config)
    }
}

/// As `InClusterConfig` in <https://github.com/kubernetes/client-go/blob/v0.34.3/rest/config.go>.
fn in_cluster_url() -> Option<String> {
    let host = variable("KUBERNETES_SERVICE_HOST")?;
    let port = variable("KUBERNETES_SERVICE_PORT")?;
    if host.contains(':') && !host.starts_with('[') {
        return Some(format!("https://[{host}]:{port}"));
    }
    Some(format!("https://{host}:{port}"))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
