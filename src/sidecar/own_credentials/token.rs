//! The random token that callers must show when putpatch holds the upstream's credentials.

use std::path::Path;

use aws_lc_rs::digest::{Digest, SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::error::OwnCredentialsError;
use crate::files::{read_text, write_atomically};

pub(crate) struct BearerToken {
    text: String,
    digest: Digest,
}

impl BearerToken {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_token_authorizes() {
        let folder = tempfile::tempdir().unwrap();
        let token = BearerToken::open(folder.path()).unwrap();
        let reopened = BearerToken::open(folder.path()).unwrap();
        let text = token.expose();
        for (header, wanted) in [
            (format!("Bearer {text}"), true),
            (format!("bearer {text}"), true),
            (format!("Bearer {text}x"), false),
            (format!("Bearer {}", &text[1..]), false),
            (format!("Digest {text}"), false),
            ("Bearer".to_owned(), false),
        ] {
            assert_eq!(reopened.authorizes(header.as_bytes()), wanted, "{header}");
        }
    }

    #[test]
    fn a_file_that_holds_no_such_token_is_refused_and_kept() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("caller.token");
        for content in ["", "short", &"two words ".repeat(5)] {
            std::fs::write(&file, content).unwrap();
            assert!(BearerToken::open(folder.path()).is_err(), "{content}");
            assert_eq!(read_text(&file).unwrap(), content);
        }
    }
}
