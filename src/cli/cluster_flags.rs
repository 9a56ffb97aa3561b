//! The flags that choose a cluster and a namespace, as kubectl's do.

use std::path::PathBuf;

use clap::builder::BoolishValueParser;

use crate::client::upstream_config::Choice;
use crate::defaults::SERVICE_ACCOUNT;
use crate::tools::scan::{Client, ScanError};

#[derive(Debug, clap::Args)]
pub(super) struct ClusterFlags {
    /// The namespace [default: the context's]
    #[arg(short, long, env = "PUTPATCH_NAMESPACE", value_name = "NAME")]
    namespace: Option<String>,
    /// Every namespace
    #[arg(short = 'A', long, env = "PUTPATCH_ALL_NAMESPACES", value_parser = BoolishValueParser::new(), conflicts_with = "namespace")]
    all_namespaces: bool,
    #[command(flatten)]
    login: KubeconfigFlags,
}

#[derive(Debug, clap::Args)]
pub(super) struct KubeconfigFlags {
    /// The kubeconfig [default: $KUBECONFIG, else ~/.kube/config, else in-cluster]
    #[arg(long, env = "PUTPATCH_KUBECONFIG", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, env = "PUTPATCH_CONTEXT", value_name = "NAME")]
    context: Option<String>,
}

impl KubeconfigFlags {
    pub(super) fn names_a_cluster(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    pub(super) fn choice(&self) -> Choice {
        Choice {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
            url: None,
            ca: None,
            service_account: SERVICE_ACCOUNT.into(),
            like_kubectl: true,
        }
    }
}

impl ClusterFlags {
    pub(super) fn names_a_scope(&self) -> bool {
        self.namespace.is_some() || self.all_namespaces
    }

    /// A client with the user's credentials, and the namespace to read. `None` means all.
    pub(super) fn connect(&self) -> Result<(Client, Option<String>), ScanError> {
        let upstream_config = self.login.choice().resolve()?;
        let client = Client::new(&upstream_config)?;
        let namespace = self
            .namespace
            .clone()
            .or(upstream_config.namespace)
            .unwrap_or("default".to_owned());
        Ok((client, (!self.all_namespaces).then_some(namespace)))
    }

    /// The arguments that make the same choice again.
    pub(super) fn words(&self) -> Vec<String> {
        let mut words = Vec::new();
        if self.all_namespaces {
            words.push("-A".to_owned());
        }
        let kubeconfig = self
            .login
            .kubeconfig
            .as_ref()
            .map(|file| file.display().to_string());
        for (flag, value) in [
            ("-n", self.namespace.clone()),
            ("--kubeconfig", kubeconfig),
            ("--context", self.login.context.clone()),
        ] {
            if let Some(value) = value {
                words.extend([flag.to_owned(), value]);
            }
        }
        words
    }
}
