//! A kubeconfig file's fields:
//! <https://github.com/kubernetes/client-go/blob/v0.34.3/tools/clientcmd/api/v1/types.go>.
//!
//! As in Go, a text that is absent or null is empty.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::client::upstream_config::exec::Plugin;
use crate::kube::user_files::text::null_as_default;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct File {
    pub(super) current_context: Text,
    #[serde(deserialize_with = "null_as_default")]
    pub(super) clusters: Vec<Named<Cluster>>,
    #[serde(deserialize_with = "null_as_default")]
    pub(super) contexts: Vec<Named<Context>>,
    #[serde(deserialize_with = "null_as_default")]
    pub(super) users: Vec<Named<AuthInfo>>,
}

#[derive(Default, Deserialize)]
#[serde(transparent)]
pub(super) struct Text(Option<String>);

impl Text {
    pub(super) fn given(&self) -> Option<&str> {
        self.0.as_deref().filter(|text| !text.is_empty())
    }
}

#[derive(Deserialize)]
pub(super) struct Named<T> {
    pub(super) name: String,
    #[serde(alias = "cluster", alias = "context", alias = "user")]
    pub(super) value: Option<T>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Context {
    pub(super) cluster: Text,
    pub(super) user: Text,
    pub(super) namespace: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Cluster {
    pub(super) server: Text,
    pub(super) tls_server_name: Text,
    pub(super) insecure_skip_tls_verify: Option<bool>,
    pub(super) certificate_authority: Text,
    pub(super) certificate_authority_data: Text,
    pub(super) proxy_url: Text,
    pub(super) extensions: Option<Vec<Value>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct AuthInfo {
    pub(super) client_certificate: Text,
    pub(super) client_certificate_data: Text,
    pub(super) client_key: Text,
    pub(super) client_key_data: Text,
    pub(super) token: Text,
    #[serde(rename = "tokenFile")]
    pub(super) token_file: Text,
    pub(super) username: Text,
    pub(super) password: Text,
    #[serde(rename = "as")]
    pub(super) as_user: Text,
    pub(super) as_uid: Text,
    pub(super) as_groups: Option<Vec<String>>,
    pub(super) as_user_extra: Option<BTreeMap<String, Vec<String>>>,
    pub(super) auth_provider: Option<Value>,
    pub(super) exec: Option<Plugin>,
}
