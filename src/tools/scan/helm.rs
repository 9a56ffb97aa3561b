//! The manifests in Helm's records of its releases: see
//! <https://github.com/helm/helm/blob/v4.1.3/pkg/storage/driver/secrets.go> and `util.go` beside
//! it.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufReader, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzDecoder;
use serde::Deserialize;

use super::client::{Client, METADATA_ONLY};
use super::error::ScanError;
use super::manifests::Manifests;
use super::progress::Progress;
use crate::kube::api::encode;
use crate::kube::user_files::objects;
use crate::rules::damage::{NamespacedName, text};

const MAX_RECORD: u64 = 64 << 20;
const MAX_KEPT: usize = 16 << 20;

/// By release, then by revision: the Secret's name, and whether that revision is the deployed one.
type Revisions = HashMap<String, BTreeMap<u64, (String, bool)>>;

#[derive(Default)]
pub(super) struct Releases {
    /// By namespace. `None` where the Secrets may not be listed.
    revisions: HashMap<String, Option<Revisions>>,
    read: HashMap<NamespacedName, Vec<Manifests>>,
    bytes: usize,
}

impl Releases {
    /// The deployed revision's manifests, and those of a failed upgrade since, which may have been
    /// applied in part.
    pub(super) async fn manifests(
        &mut self,
        client: &Client,
        release: &NamespacedName,
        progress: &mut Progress,
    ) -> Result<&[Manifests], ScanError> {
        if !self.read.contains_key(release) {
            let secrets = format!("/api/v1/namespaces/{}/secrets", encode(&release.namespace));
            if !self.revisions.contains_key(&release.namespace) {
                let what = format!("the Helm releases in {}", release.namespace);
                let found = progress.unless_failed(what, revisions(client, &secrets).await)?;
                self.revisions.insert(release.namespace.clone(), found);
            }
            let mut manifests = Vec::new();
            if let Some(revisions) = &self.revisions[&release.namespace] {
                let result = read(client, &secrets, revisions.get(&release.name)).await;
                manifests = progress
                    .unless_failed(format!("Helm release {release}"), result)?
                    .unwrap_or_default();
            }
            self.keep(release, manifests);
        }
        Ok(&self.read[release])
    }

    fn keep(&mut self, release: &NamespacedName, manifests: Vec<Manifests>) {
        if self.bytes > MAX_KEPT {
            self.read.clear();
            self.bytes = 0;
        }
        self.bytes += manifests.iter().map(Manifests::bytes).sum::<usize>();
        self.read.insert(release.clone(), manifests);
    }
}

async fn revisions(client: &Client, secrets: &str) -> Result<Revisions, ScanError> {
    let mut revisions = Revisions::new();
    let query = format!("&labelSelector={}", encode("owner=helm,status!=superseded"));
    let mut pages = client.pages(secrets, &query, METADATA_ONLY);
    while let Some(page) = pages.next().await? {
        for secret in page.items() {
            let secret = secret?;
            let name = text(&secret, "/metadata/name").to_owned();
            let is_deployed = text(&secret, "/metadata/labels/status") == "deployed";
            let revision = text(&secret, "/metadata/labels/version")
                .parse()
                .unwrap_or(0);
            let release = text(&secret, "/metadata/labels/name").to_owned();
            revisions
                .entry(release)
                .or_default()
                .insert(revision, (name, is_deployed));
        }
    }
    Ok(revisions)
}

async fn read(
    client: &Client,
    secrets: &str,
    revisions: Option<&BTreeMap<u64, (String, bool)>>,
) -> Result<Vec<Manifests>, ScanError> {
    let revisions = revisions.ok_or(ScanError::NoRelease)?;
    let deployed = revisions.values().rfind(|(_, is_deployed)| *is_deployed);
    let newest = revisions
        .values()
        .next_back()
        .filter(|newest| Some(*newest) != deployed);

    let mut all = Vec::new();
    for (name, _) in deployed.into_iter().chain(newest) {
        let secret = client.get(&format!("{secrets}/{}", encode(name))).await?;
        let yaml = manifest_in(text(&secret, "/data/release")).ok_or(ScanError::DamagedRelease)?;
        let mut manifests = Manifests::default();
        for object in objects::parse_as_applied(&yaml)? {
            manifests.add(object)?;
        }
        all.push(manifests);
    }
    Ok(all)
}

/// Helm compresses a record and encodes it, and the Secret encodes that again.
fn manifest_in(data: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct ReleaseRecord {
        #[serde(default)]
        manifest: String,
    }
    let compressed = BASE64_STANDARD
        .decode(BASE64_STANDARD.decode(data).ok()?)
        .ok()?;
    let json = BufReader::new(GzDecoder::new(&compressed[..]).take(MAX_RECORD));
    serde_json::from_reader::<_, ReleaseRecord>(json)
        .ok()
        .map(|record| record.manifest)
}
