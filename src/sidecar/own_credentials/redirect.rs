//! The kubeconfig that points a client at putpatch.

use std::net::SocketAddr;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};

use serde_json::json;

use super::error::OwnCredentialsError;
use crate::files::{read_text, write_atomically};

const HEADER: &str = "# Written by putpatch, and replaced at each start.\n";

/// Of the cluster, the user and the context.
const NAME: &str = "putpatch";

/// What the client authenticates with.
pub(crate) enum Login<'a> {
    BearerToken(&'a str),
    TokenFile(&'a Path),
    /// It brings its own.
    Nothing,
}

pub(crate) struct Redirect(String);

impl Redirect {
    pub(crate) fn new(
        address: SocketAddr,
        ca: &str,
        login: &Login<'_>,
        namespace: Option<&str>,
        real_context: Option<&str>,
    ) -> Result<Self, OwnCredentialsError> {
        let cluster = json!({
            "server": format!("https://{address}"),
            "certificate-authority-data": BASE64_STANDARD.encode(ca),
        });
        let user = match login {
            Login::BearerToken(token) => json!({ "token": token }),
            Login::TokenFile(file) => json!({ "tokenFile": file.to_string_lossy() }),
            Login::Nothing => json!({}),
        };
        let mut context = json!({ "cluster": NAME, "user": NAME });
        if let Some(namespace) = namespace {
            context["namespace"] = json!(namespace);
        }
        // For a command that names the context which it would have used alone.
        let names = std::iter::once(NAME).chain(real_context.filter(|name| *name != NAME));
        let contexts: Vec<_> = names
            .map(|name| json!({ "name": name, "context": context }))
            .collect();
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": NAME,
            "clusters": [{ "name": NAME, "cluster": cluster }],
            "contexts": contexts,
            "users": [{ "name": NAME, "user": user }],
        });
        // A block scalar would add a line break to the value.
        let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
        let yaml = serde_saphyr::to_string_with_options(&kubeconfig, options)?;
        Ok(Self(format!("{HEADER}{yaml}")))
    }

    /// Never replaces a kubeconfig that is somebody's own.
    pub(crate) fn write(&self, file: &Path, mode: u32) -> Result<(), OwnCredentialsError> {
        if file.exists() && !read_text(file).is_ok_and(|old| is_generated(&old)) {
            return Err(OwnCredentialsError::ForeignKubeconfig(file.to_owned()));
        }
        Ok(write_atomically(file, &self.0, mode)?)
    }
}

/// kubectl drops the header when it edits the file.
fn is_generated(kubeconfig: &str) -> bool {
    kubeconfig.starts_with(HEADER) || kubeconfig.contains("\ncurrent-context: putpatch\n")
}
