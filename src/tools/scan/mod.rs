//! Reads a cluster for `scan` and `reclaim`, with no proxy.
//!
//! [`scan`] is the entry. It turns a [`Selection`] into batches and reads the objects of each.
//! `examine` has each one judged by the pure `damage` folder, and [`give_back`] makes the write.
//! [`watch`] finds the objects that keep changing.

mod client;
mod discovery;
mod error;
mod examine;
mod give_back;
mod helm;
mod manifests;
mod progress;
mod published;
mod selection;
mod watch;

use std::collections::BTreeSet;

use crate::kube::api::{JSON, Target, encode};
use crate::rules::damage::text;
use examine::Examiner;
use selection::Batch;

pub(crate) use client::Client;
pub(crate) use error::ScanError;
pub(crate) use examine::{Finding, Taker, TypeFinder};
pub(crate) use give_back::give_back;
pub(crate) use manifests::Manifests;
pub(crate) use progress::{Progress, Unread};
pub(crate) use published::published_schemas;
pub(crate) use selection::Selection;
pub(crate) use watch::{Changing, watch};

/// Up to this many named objects are read one by one, which needs no `list` verb.
const MAX_SINGLE_READS: usize = 50;
/// Flux puts this on all that a Kustomization applies.
const FLUX_LABEL: &str = "kustomize.toolkit.fluxcd.io/name";

/// Calls `found` for each object, as it is read.
pub(crate) async fn scan(
    client: &Client,
    selection: &Selection,
    progress: &mut Progress,
    finder: &mut impl TypeFinder,
    found: impl AsyncFnMut(Finding<'_>),
) -> Result<(), ScanError> {
    client.log_in().await?;
    let served = discovery::discover(client, progress).await?;
    if progress.has_unread_api && selection.resources.is_empty() {
        progress.unreached.push("an API group".to_owned());
    }
    for kind in selection
        .manifests
        .iter()
        .flat_map(|manifests| manifests.unserved_kinds(&served))
    {
        progress.unless_failed::<()>(kind, Err(ScanError::NoSuchResource(kind.to_owned())))?;
    }

    let batches = selection.batches(&served)?;
    progress.start(batches.len());
    let mut reader = ClusterReader {
        client,
        selection,
        examiner: Examiner::new(client, selection, progress, finder, found),
    };
    for batch in batches {
        let result = reader.read(&batch).await;
        let what = batch.served.collection.resource.to_string();
        reader.examiner.progress.unless_unreached(what, result)?;
    }
    Ok(())
}

struct ClusterReader<'a, T, F> {
    client: &'a Client,
    selection: &'a Selection,
    examiner: Examiner<'a, T, F>,
}

impl<T: TypeFinder, F: AsyncFnMut(Finding<'_>)> ClusterReader<'_, T, F> {
    async fn read(&mut self, batch: &Batch<'_>) -> Result<(), ScanError> {
        let mut target = batch.served.collection.clone();
        target.namespace = encode(&batch.namespace);
        let is_addressable = !batch.namespace.is_empty() || !batch.served.is_namespaced;

        let mut missing = match &batch.names {
            Some(names) if is_addressable && names.len() <= MAX_SINGLE_READS => {
                self.read_singly(batch, target.clone(), names).await?
            }
            _ => self.read_list(batch, &target).await?,
        };
        if !missing.is_empty() {
            self.read_moved(batch, &mut missing).await?;
        }
        for name in missing {
            let what = format!("{}/{name}", target.resource);
            self.examiner
                .progress
                .unless_failed::<()>(what, Err(ScanError::NoSuchObject))?;
        }
        Ok(())
    }

    /// Gives the names of those that do not exist.
    async fn read_singly(
        &mut self,
        batch: &Batch<'_>,
        mut target: Target,
        names: &BTreeSet<String>,
    ) -> Result<BTreeSet<String>, ScanError> {
        let mut missing = BTreeSet::new();
        for name in names {
            target.name.clone_from(name);
            let result = self.client.get(&target.object_path()).await;
            if result.as_ref().is_err_and(|error| error.has_status(404)) {
                missing.insert(name.clone());
                continue;
            }
            let what = format!("{}/{name}", target.resource);
            if let Some(object) = self.examiner.progress.unless_unreached(what, result)? {
                self.examiner.examine(batch.served, object, None).await?;
            }
        }
        Ok(missing)
    }

    /// Gives the batch's names that are not in the list.
    async fn read_list(
        &mut self,
        batch: &Batch<'_>,
        target: &Target,
    ) -> Result<BTreeSet<String>, ScanError> {
        let mut query = String::new();
        if target.resource.holds_secrets() {
            query = format!("&fieldSelector={}", encode("type!=helm.sh/release.v1"));
        }

        let mut missing = batch.names.clone().unwrap_or_default();
        let mut pages = self.client.pages(&target.collection_path(), &query, JSON);
        while let Some(page) = pages.next().await? {
            for object in page.items() {
                let object = object?;
                let name = text(&object, "/metadata/name");
                if batch
                    .names
                    .as_ref()
                    .is_none_or(|names| names.contains(name))
                {
                    missing.remove(name);
                    self.examiner.examine(batch.served, object, None).await?;
                }
            }
        }
        Ok(missing)
    }

    /// Looks for missing objects among those that Flux has applied in the namespace that the user
    /// has chosen, or in all. A Kustomization's `targetNamespace` overrides that of every manifest:
    /// `Generator` in <https://github.com/fluxcd/pkg/blob/main/kustomize/kustomize_generator.go>.
    async fn read_moved(
        &mut self,
        batch: &Batch<'_>,
        missing: &mut BTreeSet<String>,
    ) -> Result<(), ScanError> {
        let chosen = self.selection.namespace_for(batch.served, "");
        if chosen == batch.namespace {
            return Ok(());
        }
        let mut target = batch.served.collection.clone();
        target.namespace = encode(&chosen);
        let query = format!("&labelSelector={}", encode(FLUX_LABEL));

        let sought = missing.clone();
        let mut pages = self.client.pages(&target.collection_path(), &query, JSON);
        loop {
            let page = match pages.next().await {
                Ok(Some(page)) => page,
                // The objects are then reported as missing.
                Err(error) if error.has_status(403) => return Ok(()),
                other => return other.map(drop),
            };
            for object in page.items() {
                let object = object?;
                let name = text(&object, "/metadata/name");
                if sought.contains(name) {
                    missing.remove(name);
                    self.examiner
                        .examine(batch.served, object, Some(&batch.namespace))
                        .await?;
                }
            }
        }
    }
}
