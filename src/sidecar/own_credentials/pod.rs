//! The folder that a controller in the same pod mounts in place of its service-account volume.

use std::path::{Path, PathBuf};

use super::error::OwnCredentialsError;
use super::redirect::Redirect;
use crate::files::{FileError, read_text, write_atomically};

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
            self.link_to(source)?;
            self.follow_ca(&source.join("ca.crt"))?;
        }
        Ok(())
    }

    /// Links to the token and its neighbours, which the kubelet rotates.
    fn link_to(&self, source: &Path) -> Result<(), FileError> {
        let entries = std::fs::read_dir(source).map_err(|error| FileError::read(source, error))?;
        for entry in entries.flatten() {
            let name = entry.file_name();
            let link = self.folder.join(&name);
            let is_the_kubelets_own = name.as_encoded_bytes().starts_with(b".");
            if name == "ca.crt" || is_the_kubelets_own || link.symlink_metadata().is_ok() {
                continue;
            }
            std::os::unix::fs::symlink(entry.path(), &link)
                .map_err(|error| FileError::write(&link, error))?;
        }
        Ok(())
    }

    fn follow_ca(&self, cluster_file: &Path) -> Result<(), OwnCredentialsError> {
        let cluster_ca = read_text(cluster_file)?;
        if !cluster_ca.contains("-----END CERTIFICATE-----") {
            return Err(OwnCredentialsError::NoClusterCa(cluster_file.to_owned()));
        }
        let file = self.folder.join("ca.crt");
        let bundle = format!("{}{cluster_ca}", self.own_ca);
        if !read_text(&file).is_ok_and(|old| old == bundle) {
            write_atomically(&file, &bundle, MODE)?;
        }
        Ok(())
    }
}
