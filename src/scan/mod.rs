//! Reads a cluster for `scan` and `reclaim`, with no proxy.

mod client;
mod discovery;
mod error;
mod give_back;
mod helm;
mod manifests;
mod progress;
mod selection;
pub(crate) mod workloads;

use std::sync::Arc;

use serde_json::Value;

use crate::api::{JSON, Target, encode};
use crate::damage::{Assessment, Case, Delivery, LAST_APPLIED, text};
use crate::schema::Schemas;
use discovery::Served;
use helm::Releases;
use selection::Batch;

pub(crate) use client::Client;
pub(crate) use error::ScanError;
pub(crate) use give_back::give_back;
pub(crate) use manifests::Manifests;
pub(crate) use progress::{Progress, Unread};
pub(crate) use selection::Selection;

/// Up to this many named objects are read one by one, which needs no `list` verb.
const MAX_SINGLE_READS: usize = 50;

/// An object in which fields have been taken.
pub(crate) struct Finding<'a> {
    pub(crate) target: Target,
    pub(crate) case: Case<'a>,
    pub(crate) assessment: Assessment,
}

impl Finding<'_> {
    pub(crate) fn is_secret(&self) -> bool {
        self.target.resource.is("", "secrets")
    }
}

/// Calls `found` for each object, as it is read.
pub(crate) async fn scan(
    client: &Client,
    selection: &Selection,
    progress: &mut Progress,
    found: impl AsyncFnMut(Finding<'_>),
) -> Result<(), ScanError> {
    client.log_in().await?;
    let served = discovery::discover(client, progress).await?;
    for kind in selection
        .manifests
        .iter()
        .flat_map(|manifests| manifests.unserved_kinds(&served))
    {
        progress.unless_failed::<()>(kind, Err(ScanError::NoSuchResource(kind.to_owned())))?;
    }

    let mut scanner = Scanner {
        client,
        selection,
        progress,
        found,
        releases: Releases::default(),
        schemas: None,
    };
    let batches = selection.batches(&served)?;
    scanner.progress.start(batches.len());
    for batch in batches {
        let result = scanner.batch(&batch).await;
        scanner
            .progress
            .unless_failed(&batch.served.collection.resource, result)?;
    }
    Ok(())
}

struct Scanner<'a, F> {
    client: &'a Client,
    selection: &'a Selection,
    progress: &'a mut Progress,
    found: F,
    releases: Releases,
    /// Those of the kind that was needed last, with its path.
    schemas: Option<(String, Option<Arc<Schemas>>)>,
}

impl<F: AsyncFnMut(Finding<'_>)> Scanner<'_, F> {
    async fn batch(&mut self, batch: &Batch<'_>) -> Result<(), ScanError> {
        let client = self.client;
        let served = batch.served;
        let mut target = served.collection.clone();
        target.namespace = encode(&batch.namespace);

        let is_addressable = !batch.namespace.is_empty() || !served.is_namespaced;
        if let Some(names) = batch
            .names
            .as_ref()
            .filter(|names| is_addressable && names.len() <= MAX_SINGLE_READS)
        {
            for name in names {
                target.name.clone_from(name);
                let what = format!("{}/{name}", target.resource);
                if let Some(object) = self
                    .progress
                    .unless_failed(what, client.get(&target.object_path()).await)?
                {
                    self.examine(served, object).await?;
                }
            }
            return Ok(());
        }

        let mut query = String::new();
        if target.resource.is("", "secrets") {
            query = format!("&fieldSelector={}", encode("type!=helm.sh/release.v1"));
        }
        let each = async |object: Value| match &batch.names {
            Some(names) if !names.contains(text(&object, "/metadata/name")) => Ok(()),
            _ => self.examine(served, object).await,
        };
        client
            .list(&target.collection_path(), &query, JSON, each)
            .await
    }

    async fn examine(&mut self, served: &Served, mut object: Value) -> Result<(), ScanError> {
        self.progress.count(&served.collection.resource);
        let mut target = served.collection.clone();
        target.namespace = text(&object, "/metadata/namespace").to_owned();
        target.name = text(&object, "/metadata/name").to_owned();

        let field_manager = self.selection.field_manager.as_deref();
        let case = Case::new(&object, field_manager);
        if !case.is_shared() || !case.is_deployed() && self.selection.manifests.is_none() {
            return Ok(());
        }
        let version = case
            .applied_version()
            .and_then(|own| own.rsplit('/').next())
            .unwrap_or(&target.version);
        if version != target.version {
            let as_applied = Target {
                version: encode(version),
                ..target.clone()
            };
            // A version that is no longer served cannot be applied either.
            if let Ok(converted) = self.client.get(&as_applied.object_path()).await {
                object = converted;
                target = as_applied;
            }
        }
        // A built-in kind's list items have no type.
        object["apiVersion"] = target.api_version().into();
        object["kind"] = served.kind.clone().into();

        let manifests = self.manifests(served, &target, &object).await?;
        let schemas = if manifests.is_empty() {
            None
        } else {
            self.schemas(&target).await?
        };
        let case = Case::new(&object, field_manager);
        let assessment = case.assess(&target, schemas, &manifests);
        if !assessment.fields.is_empty() {
            (self.found)(Finding {
                target,
                case,
                assessment,
            })
            .await;
        }
        Ok(())
    }

    async fn manifests(
        &mut self,
        served: &Served,
        target: &Target,
        object: &Value,
    ) -> Result<Vec<Value>, ScanError> {
        let own = |manifests: &Manifests| manifests.get(served, &target.name, &target.namespace);
        if let Some(given) = &self.selection.manifests {
            return Ok(Vec::from_iter(own(given)));
        }
        if let Some(release) = Delivery::helm_release(object) {
            let recorded = self
                .releases
                .manifests(self.client, &release, self.progress)
                .await?;
            return Ok(recorded.iter().filter_map(own).collect());
        }
        let last_applied = object["metadata"]["annotations"][LAST_APPLIED].as_str();
        Ok(Vec::from_iter(
            last_applied.and_then(|text| serde_json::from_str(text).ok()),
        ))
    }

    async fn schemas(&mut self, target: &Target) -> Result<Option<Arc<Schemas>>, ScanError> {
        let path = format!("/openapi/v3{}", target.api_path());
        let kind = target.kind_path();
        if let Some((_, schemas)) = self.schemas.as_ref().filter(|(held, _)| *held == kind) {
            return Ok(schemas.clone());
        }
        let what = format!("{path}, without which respelled values count as edits");
        let document = self
            .progress
            .unless_failed(what, self.client.get_bytes(&path, JSON).await)?;
        let schemas = document
            .and_then(|document| Schemas::from_openapi(&document[..], &target.resource.plural))
            .map(Arc::new);
        self.schemas = Some((kind, schemas.clone()));
        Ok(schemas)
    }
}
