//! Runs a kubeconfig's credential plugin, after
//! <https://github.com/kubernetes/client-go/blob/v0.34.3/plugin/pkg/client/auth/exec/exec.go>.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::certificate::Certificate;
use super::error::{CredentialError, PluginError};
use super::issued::{Issued, bearer};
use crate::kube::scalar::time;
use crate::kube::user_files::text;

/// Someone may be logging in through a browser.
const INTERACTIVE_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Plugin {
    command: PathBuf,
    args: Option<Vec<String>>,
    env: Option<Vec<Variable>>,
    api_version: Option<String>,
    install_hint: Option<String>,
    provide_cluster_info: Option<bool>,
    interactive_mode: Option<String>,
    #[serde(skip)]
    cluster: Option<Value>,
}

#[derive(Clone, Deserialize)]
struct Variable {
    name: String,
    value: Option<String>,
}

impl Plugin {
    /// Ties the plugin to its kubeconfig's folder and cluster.
    pub(super) fn located(mut self, folder: &Path, cluster: Value) -> Self {
        if self.command.components().count() > 1 {
            self.command = folder.join(&self.command);
        }
        if self.provide_cluster_info == Some(true) {
            self.cluster = Some(cluster);
        }
        self
    }

    pub(super) fn check(&self) -> Result<(), CredentialError> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let is_on_path =
            std::env::split_paths(&path).any(|folder| folder.join(&self.command).is_file());
        if is_on_path || self.command.is_absolute() && self.command.is_file() {
            return Ok(());
        }
        let hint = self
            .install_hint
            .as_deref()
            .unwrap_or("Install it, or add it to PATH");
        Err(self.error(PluginError::NotFound {
            hint: hint.trim().to_owned(),
        }))
    }

    pub(super) async fn run(&self, timeout: Duration) -> Result<Issued, CredentialError> {
        let output = self
            .output(timeout)
            .await
            .map_err(|error| self.error(error))?;
        credential(&output).map_err(|error| self.error(error))
    }

    async fn output(&self, mut timeout: Duration) -> Result<Vec<u8>, PluginError> {
        let interactive =
            self.interactive_mode.as_deref() != Some("Never") && std::io::stdin().is_terminal();
        let mut command = tokio::process::Command::new(&self.command);
        command.args(self.args.iter().flatten());
        for variable in self.env.iter().flatten() {
            command.env(
                &variable.name,
                variable.value.as_deref().unwrap_or_default(),
            );
        }
        command.env("KUBERNETES_EXEC_INFO", self.info(interactive).to_string());
        command.stdout(Stdio::piped()).kill_on_drop(true);
        if interactive {
            timeout = timeout.max(INTERACTIVE_TIMEOUT);
        } else {
            command.stdin(Stdio::null());
        }

        let finished = tokio::time::timeout(timeout, command.spawn()?.wait_with_output()).await;
        let output = finished.map_err(|_| PluginError::Timeout(timeout))??;
        if !output.status.success() {
            return Err(PluginError::Failed(output.status));
        }
        Ok(output.stdout)
    }

    fn info(&self, interactive: bool) -> Value {
        let mut info = json!({
            "apiVersion": self.api_version.as_deref().unwrap_or("client.authentication.k8s.io/v1"),
            "kind": "ExecCredential",
            "spec": { "interactive": interactive },
        });
        if let Some(cluster) = &self.cluster {
            info["spec"]["cluster"] = cluster.clone();
        }
        info
    }

    fn error(&self, source: PluginError) -> CredentialError {
        CredentialError::Plugin {
            command: self.command.clone(),
            source,
        }
    }
}

/// A text in an ExecCredential's status, unless it is empty.
fn status_field<'a>(credential: &'a Value, name: &str) -> Option<&'a str> {
    credential["status"][name]
        .as_str()
        .filter(|value| !value.is_empty())
}

/// Reads what a plugin has printed.
fn credential(output: &[u8]) -> Result<Issued, PluginError> {
    // The parser's error is dropped, since it may quote a token.
    let credential = text::decode(output).and_then(|output| text::document::<Value>(&output));
    let Ok(Some(credential @ Value::Object(_))) = credential else {
        return Err(PluginError::Unreadable);
    };

    let mut issued = Issued {
        authorization: None,
        certificate: None,
        expires: None,
    };
    if let Some(token) = status_field(&credential, "token") {
        issued.authorization = Some(bearer(token)?);
    }
    if let Some((chain, key)) = status_field(&credential, "clientCertificateData")
        .zip(status_field(&credential, "clientKeyData"))
    {
        issued.certificate = Some(Certificate::from_pem(chain, key)?);
    }
    if issued.authorization.is_none() && issued.certificate.is_none() {
        return Err(PluginError::NoCredential);
    }
    if let Some(text) = status_field(&credential, "expirationTimestamp") {
        issued.expires = time::parse(text)
            .ok_or(PluginError::Expiry)?
            .try_into()
            .ok();
    }
    Ok(issued)
}
