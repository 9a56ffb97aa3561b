//! Gathers what one object is judged by: its manifest, its tool's records and its schema.

use std::sync::Arc;

use serde_json::Value;

use super::client::Client;
use super::discovery::Served;
use super::error::ScanError;
use super::helm::Releases;
use super::progress::Progress;
use super::selection::Selection;
use crate::api::{JSON, Target, encode};
use crate::damage::{Assessment, Case, Delivery, LAST_APPLIED, text};
use crate::decision::Basis;
use crate::schema::Schemas;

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

/// What lasts from one object to the next.
pub(super) struct Examiner<'a, F> {
    client: &'a Client,
    selection: &'a Selection,
    pub(super) progress: &'a mut Progress,
    found: F,
    releases: Releases,
    /// Those of the kind that was needed last, with its path.
    schemas: Option<(String, Option<Arc<Schemas>>)>,
}

impl<'a, F: AsyncFnMut(Finding<'_>)> Examiner<'a, F> {
    pub(super) fn new(
        client: &'a Client,
        selection: &'a Selection,
        progress: &'a mut Progress,
        found: F,
    ) -> Self {
        Self {
            client,
            selection,
            progress,
            found,
            releases: Releases::default(),
            schemas: None,
        }
    }

    /// Judges one object. `written_namespace` is the one in its manifest, if that is not its own.
    pub(super) async fn examine(
        &mut self,
        served: &Served,
        mut object: Value,
        written_namespace: Option<&str>,
    ) -> Result<(), ScanError> {
        self.progress.count(&served.collection.resource);
        let mut target = served.collection.clone();
        target.namespace = text(&object, "/metadata/namespace").to_owned();
        target.name = text(&object, "/metadata/name").to_owned();

        let field_manager = self.selection.field_manager.as_deref();
        let case = Case::new(&object, field_manager);
        let given = match &self.selection.manifests {
            Some(all) => all.get(
                served,
                &target.name,
                written_namespace.unwrap_or(&target.namespace),
            ),
            None if case.is_deployed() => None,
            None => return Ok(()),
        };
        let records = self.records(served, &target, &case).await?;
        let manifests = given.as_ref().map_or(&records[..], std::slice::from_ref);

        let written_version = manifests
            .first()
            .and_then(|manifest| manifest["apiVersion"].as_str());
        if let Some(version) = case
            .applied_version()
            .or(written_version)
            .map(str::to_owned)
        {
            self.read_as_applied(&version, &mut target, &mut object)
                .await;
        }
        // A built-in kind's list items have no type.
        object["apiVersion"] = target.api_version().into();
        object["kind"] = served.kind.clone().into();

        let mut basis = Basis {
            types: self.selection.types.clone(),
            ..Basis::default()
        };
        if !manifests.is_empty() {
            basis.schemas = self.schemas(&target).await?;
        }

        let case = Case::new(&object, field_manager);
        let mut assessment = case.assess(&target, &basis, manifests);
        if given.is_some() {
            let by_records = records
                .chunks(1)
                .map(|record| case.assess(&target, &basis, record));
            assessment.discount_pending(&Vec::from_iter(by_records));
        }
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

    /// Reads the object again in the API version that its tool writes in, if that is another.
    async fn read_as_applied(&self, api_version: &str, target: &mut Target, object: &mut Value) {
        let version = api_version.rsplit('/').next().unwrap_or_default();
        if version.is_empty() || version == target.version {
            return;
        }
        let as_applied = Target {
            version: encode(version),
            ..target.clone()
        };
        // A version that is no longer served cannot be applied either.
        if let Ok(converted) = self.client.get(&as_applied.object_path()).await {
            *object = converted;
            *target = as_applied;
        }
    }

    /// The manifests that the object's tool has recorded as applied.
    async fn records(
        &mut self,
        served: &Served,
        target: &Target,
        case: &Case<'_>,
    ) -> Result<Vec<Value>, ScanError> {
        if let Some(release) = Delivery::helm_release(case.object) {
            let revisions = self
                .releases
                .manifests(self.client, &release, self.progress)
                .await?;
            let own = revisions
                .iter()
                .filter_map(|all| all.get(served, &target.name, &target.namespace));
            return Ok(own.collect());
        }
        if !case.keeps_last_applied() {
            return Ok(Vec::new());
        }
        let annotation = case.object["metadata"]["annotations"][LAST_APPLIED].as_str();
        Ok(Vec::from_iter(
            annotation.and_then(|text| serde_json::from_str(text).ok()),
        ))
    }

    async fn schemas(&mut self, target: &Target) -> Result<Option<Arc<Schemas>>, ScanError> {
        let path = format!("/openapi/v3{}", target.api_path());
        let kind = target.kind_path();
        if let Some((_, schemas)) = self.schemas.as_ref().filter(|(held, _)| *held == kind) {
            return Ok(schemas.clone());
        }

        let what = format!("{path}, without which nothing there can be shown to be noise");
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
