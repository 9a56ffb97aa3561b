//! What a kubeconfig's cluster and user mean, after
//! <https://github.com/kubernetes/client-go/blob/v0.34.3/tools/clientcmd/client_config.go>.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::HeaderMap;
use hyper::header::{HeaderName, HeaderValue};
use serde_json::{Value, json};

use super::format::{AuthInfo, Cluster, Text};
use crate::client::upstream_config::error::KubeconfigError;
use crate::client::upstream_config::material::Material;
use crate::client::upstream_config::resolved::Trust;
use crate::client::upstream_config::user::{KeyPair, User};

impl Cluster {
    pub(super) fn trust(&self, name: &str, folder: &Path) -> Result<Trust, KubeconfigError> {
        let authority = material(
            folder,
            &self.certificate_authority,
            "certificate-authority-data",
            &self.certificate_authority_data,
        )?;
        let is_insecure = self.insecure_skip_tls_verify == Some(true);
        match authority {
            Some(_) if is_insecure => Err(KubeconfigError::AuthorityAndInsecure(name.to_owned())),
            Some(authority) => Ok(Trust::Bundle(authority)),
            None if is_insecure => Ok(Trust::Insecure),
            None => Ok(Trust::System),
        }
    }

    /// What an exec plugin with `provideClusterInfo` is told.
    pub(super) fn info_for_plugin(&self, trust: &Trust) -> Result<Value, KubeconfigError> {
        let authority = match trust {
            Trust::Bundle(bundle) => Some(BASE64_STANDARD.encode(bundle.read()?)),
            Trust::System | Trust::Insecure => None,
        };
        let mut extensions = self.extensions.iter().flatten();
        let extension =
            extensions.find(|entry| entry["name"] == "client.authentication.k8s.io/exec");
        Ok(json!({
            "server": self.server.given(),
            "tls-server-name": self.tls_server_name.given(),
            "insecure-skip-tls-verify": self.insecure_skip_tls_verify,
            "certificate-authority-data": authority,
            "proxy-url": self.proxy_url.given(),
            "config": extension.map(|entry| &entry["extension"]),
        }))
    }
}

impl AuthInfo {
    pub(super) fn user(&self, folder: &Path, cluster: Value) -> Result<User, KubeconfigError> {
        if self
            .auth_provider
            .as_ref()
            .is_some_and(|provider| !provider.is_null())
        {
            return Err(KubeconfigError::AuthProvider);
        }
        Ok(User {
            token_file: self
                .token_file
                .given()
                .map(|file| Material::File(folder.join(file))),
            token: self.token(),
            basic: self.basic(),
            certificate: self.key_pair(folder)?,
            plugin: self
                .exec
                .clone()
                .map(|plugin| plugin.located(folder, cluster)),
            impersonation: self.impersonation()?,
        })
    }

    fn token(&self) -> Option<Material> {
        let text = self.token.given()?.to_owned();
        Some(Material::Inline { key: "token", text })
    }

    fn basic(&self) -> Option<HeaderValue> {
        let name = self.username.given()?;
        let password = self.password.given().unwrap_or_default();
        let encoded = BASE64_STANDARD.encode(format!("{name}:{password}"));
        HeaderValue::from_str(&format!("Basic {encoded}")).ok()
    }

    fn key_pair(&self, folder: &Path) -> Result<Option<KeyPair>, KubeconfigError> {
        let chain = material(
            folder,
            &self.client_certificate,
            "client-certificate-data",
            &self.client_certificate_data,
        )?;
        let key = material(
            folder,
            &self.client_key,
            "client-key-data",
            &self.client_key_data,
        )?;
        match (chain, key) {
            (Some(chain), Some(key)) => Ok(Some(KeyPair { chain, key })),
            (None, None) => Ok(None),
            _ => Err(KubeconfigError::HalfACertificate),
        }
    }

    fn impersonation(&self) -> Result<HeaderMap, KubeconfigError> {
        let mut headers = HeaderMap::new();
        if let Some(user) = self.as_user.given() {
            impersonate(&mut headers, "user", user)?;
        }
        if let Some(uid) = self.as_uid.given() {
            impersonate(&mut headers, "uid", uid)?;
        }
        for group in self.as_groups.iter().flatten() {
            impersonate(&mut headers, "group", group)?;
        }
        for (key, values) in self.as_user_extra.iter().flatten() {
            for value in values {
                impersonate(
                    &mut headers,
                    &format!("extra-{}", crate::kube::api::encode(key)),
                    value,
                )?;
            }
        }
        Ok(headers)
    }
}

fn impersonate(headers: &mut HeaderMap, what: &str, value: &str) -> Result<(), KubeconfigError> {
    let name = HeaderName::try_from(format!("impersonate-{what}"));
    let value = HeaderValue::from_bytes(value.as_bytes());
    let (Ok(name), Ok(value)) = (name, value) else {
        return Err(KubeconfigError::Impersonation(what.to_owned()));
    };
    headers.append(name, value);
    Ok(())
}

/// Inline data comes before a file.
fn material(
    folder: &Path,
    file: &Text,
    data_key: &'static str,
    data: &Text,
) -> Result<Option<Material>, KubeconfigError> {
    let Some(data) = data.given() else {
        return Ok(file.given().map(|file| Material::File(folder.join(file))));
    };
    let unwrapped: String = data.split_whitespace().collect();
    let bytes = BASE64_STANDARD
        .decode(unwrapped)
        .map_err(|_| KubeconfigError::NotBase64(data_key))?;
    Ok(Some(Material::Inline {
        key: data_key,
        text: String::from_utf8_lossy(&bytes).into_owned(),
    }))
}
