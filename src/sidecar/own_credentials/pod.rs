//! The folder that a controller in the same pod mounts in place of its service-account volume.
//!
//! It has copies of the token, since Vault Agent and Bank-Vaults take this mount alone into their own containers.
//! A folder that is not in memory gets links instead, so that no token lies on a disk.

use std::path::{Path, PathBuf};

use super::error::OwnCredentialsError;
use super::redirect::Redirect;
use crate::files::{FileError, entries, read_text, write_atomically};

/// Readable by all, since the controller may run as any user. Only containers that mount the volume
/// can see it.
const MODE: u32 = 0o644;

pub(crate) struct PodFolder {
    folder: PathBuf,
    /// The real service-account volume, at the path where both containers mount it.
    source: Option<PathBuf>,
    own_ca: String,
}

impl PodFolder {
    pub(crate) fn create(
        folder: &Path,
        source: Option<PathBuf>,
        own_ca: &str,
        redirect: &Redirect,
    ) -> Result<Self, OwnCredentialsError> {
        std::fs::create_dir_all(folder).map_err(|source| OwnCredentialsError::Folder {
            flag: "--pod-dir",
            path: folder.to_owned(),
            source,
        })?;
        if let Some(source) = &source
            && source.canonicalize().ok() == folder.canonicalize().ok()
        {
            return Err(OwnCredentialsError::PodFolderIsSource(folder.to_owned()));
        }
        redirect.write(&folder.join("kubeconfig"), MODE)?;
        let pod = Self {
            folder: folder.to_owned(),
            source,
            own_ca: own_ca.to_owned(),
        };
        pod.refresh()?;
        Ok(pod)
    }

    pub(crate) fn refresh(&self) -> Result<(), OwnCredentialsError> {
        if let Some(source) = &self.source {
            self.follow_files(source)?;
            self.follow_ca(&source.join("ca.crt"))?;
        }
        Ok(())
    }

    /// Follows the token and its neighbours, which the kubelet rotates.
    ///
    /// They are copied, since other injectors mount this folder alone into their containers. But a token must not
    /// lie on a disk, so a folder that is not in memory gets links.
    fn follow_files(&self, source: &Path) -> Result<(), FileError> {
        let is_in_memory = is_in_memory(&self.folder);
        for file in entries(source)? {
            let name = file.file_name().unwrap_or_default();
            let own = self.folder.join(name);
            let is_the_kubelets_own = name.as_encoded_bytes().starts_with(b".");
            if name == "ca.crt" || is_the_kubelets_own {
                continue;
            }
            if is_in_memory && file.is_file() {
                write_if_changed(&own, &read_text(&file)?)?;
            } else if own.symlink_metadata().is_err() {
                std::os::unix::fs::symlink(&file, &own)
                    .map_err(|error| FileError::write(&own, error))?;
            }
        }
        Ok(())
    }

    fn follow_ca(&self, cluster_file: &Path) -> Result<(), OwnCredentialsError> {
        let cluster_ca = read_text(cluster_file)?;
        if !cluster_ca.contains("-----END CERTIFICATE-----") {
            return Err(OwnCredentialsError::NoClusterCa(cluster_file.to_owned()));
        }
        let bundle = format!("{}{cluster_ca}", self.own_ca);
        Ok(write_if_changed(&self.folder.join("ca.crt"), &bundle)?)
    }
}

fn write_if_changed(file: &Path, text: &str) -> Result<(), FileError> {
    if file.is_symlink() || !read_text(file).is_ok_and(|old| old == text) {
        write_atomically(file, text, MODE)?;
    }
    Ok(())
}

/// `TMPFS_MAGIC` in <https://man7.org/linux/man-pages/man2/statfs.2.html>.
fn is_in_memory(folder: &Path) -> bool {
    rustix::fs::statfs(folder).is_ok_and(|system| system.f_type == 0x0102_1994)
}
