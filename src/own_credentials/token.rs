//! The random token that callers must show when putpatch holds the upstream's credentials.

use std::path::Path;

use aws_lc_rs::digest::{Digest, SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::error::OwnCredentialsError;
use crate::files::{read_text, write_atomically};

pub(crate) struct Token {
    text: String,
    digest: Digest,
}

impl Token {
    /// Loads the token from `folder`, or makes one there. It outlives restarts, as the callers that
    /// hold it do.
    pub(crate) fn open(folder: &Path) -> Result<Self, OwnCredentialsError> {
        let file = folder.join("caller.token");
        if !file.exists() {
            let random =
                aws_lc_rs::rand::generate::<[u8; 32]>(&aws_lc_rs::rand::SystemRandom::new());
            let random = random.map_err(|_| OwnCredentialsError::NoRandomness(file.clone()))?;
            write_atomically(
                &file,
                &BASE64_URL_SAFE_NO_PAD.encode(random.expose()),
                0o600,
            )?;
        }
        let text = read_text(&file)?.trim().to_owned();
        if text.len() < 32 || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(OwnCredentialsError::ForeignToken(file));
        }
        Ok(Self {
            digest: digest(&SHA256, text.as_bytes()),
            text,
        })
    }

    pub(crate) fn expose(&self) -> &str {
        &self.text
    }

    /// Checks an `Authorization` header. Digests are compared, so the time taken tells nothing of
    /// the token.
    pub(crate) fn authorizes(&self, header: &[u8]) -> bool {
        let shown = header
            .split_at_checked(7)
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"bearer "));
        shown.is_some_and(|(_, token)| digest(&SHA256, token).as_ref() == self.digest.as_ref())
    }
}
