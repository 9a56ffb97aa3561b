//! Gathers what one object is judged by: its manifest, its tool's records and its schema.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use super::client::Client;
use super::discovery::Served;
use super::error::ScanError;
use super::helm::Releases;
use super::progress::Progress;
use super::selection::Selection;
use crate::kube::api::{JSON, Resource, Target, encode};
use crate::kube::go_types::Programs;
use crate::kube::schema::Schemas;
use crate::rules::damage::{Assessment, Case, Delivery, LAST_APPLIED, is_controller, list, text};
use crate::rules::decision::Basis;

/// An object in which fields have been taken.
pub(crate) struct Finding<'a> {
    pub(crate) target: Target,
    pub(crate) case: Case<'a>,
    pub(crate) assessment: Assessment,
}

impl Finding<'_> {
    pub(crate) fn is_secret(&self) -> bool {
        self.target.resource.holds_secrets()
    }
}

/// A controller that owns fields of one object.
#[derive(Clone, Copy)]
pub(crate) struct Taker<'a> {
    pub(crate) manager: &'a str,
    pub(crate) resource: &'a Resource,
    pub(crate) kind: &'a str,
    /// The kind of the object's controlling owner. Empty if it has none.
    pub(crate) owner_kind: &'a str,
}

/// Finds a controller's Go types, beyond those that the user has given.
pub(crate) trait TypeFinder {
    async fn types_of(&mut self, taker: Taker<'_>) -> Programs;
}

/// What lasts from one object to the next.
pub(super) struct Examiner<'a, T, F> {
    client: &'a Client,
    selection: &'a Selection,
    pub(super) progress: &'a mut Progress,
    finder: &'a mut T,
    found: F,
    releases: Releases,
    /// Those of the kind that was needed last, with its path.
    schemas: Option<(String, Option<Arc<Schemas>>)>,
}

impl<'a, T: TypeFinder, F: AsyncFnMut(Finding<'_>)> Examiner<'a, T, F> {
    pub(super) fn new(
        client: &'a Client,
        selection: &'a Selection,
        progress: &'a mut Progress,
        finder: &'a mut T,
        found: F,
    ) -> Self {
        Self {
            client,
            selection,
            progress,
            finder,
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
        // A built-in kind's list items have no type.
        object["apiVersion"] = target.api_version().into();
        object["kind"] = served.kind.clone().into();

        let field_manager = self.selection.field_manager.as_deref();
        let mut case = Case::new(&object, field_manager);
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
        let version = case.applied_version().or(written_version);
        let converted = self.read_as_applied(version, &mut target).await;
        if let Some(converted) = &converted {
            case = Case::new(converted, field_manager);
        }

        let mut basis = Basis {
            types: self.selection.types.clone(),
            ..Basis::default()
        };
        if !manifests.is_empty() {
            basis.schemas = self.schemas(&target).await?;
        }

        let mut assessment = case.assess(&target, &basis, manifests);
        case.owners_types = self.owners_types(served, case.object, &assessment).await;
        if !case.owners_types.is_empty() {
            assessment = case.assess(&target, &basis, manifests);
        }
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

    /// The types of each controller that has taken fields, where they can be found.
    async fn owners_types(
        &mut self,
        served: &Served,
        object: &Value,
        assessment: &Assessment,
    ) -> BTreeMap<String, Programs> {
        let mut references = list(object, "/metadata/ownerReferences").iter();
        let parent = references.find(|reference| reference["controller"] == true);
        let managers: BTreeSet<_> = assessment
            .fields
            .iter()
            .map(|field| field.owner.as_str())
            .collect();

        let mut found = BTreeMap::new();
        for manager in managers
            .into_iter()
            .filter(|manager| is_controller(manager))
        {
            let taker = Taker {
                manager,
                resource: &served.collection.resource,
                kind: &served.kind,
                owner_kind: parent.map_or("", |parent| text(parent, "/kind")),
            };
            let types = self.finder.types_of(taker).await;
            if !types.is_empty() {
                found.insert(manager.to_owned(), types);
            }
        }
        found
    }

    /// Reads the object again in the API version that its tool writes in, if that is another.
    async fn read_as_applied(
        &self,
        api_version: Option<&str>,
        target: &mut Target,
    ) -> Option<Value> {
        let version = api_version?.rsplit('/').next()?;
        if version.is_empty() || version == target.version {
            return None;
        }
        let as_applied = Target {
            version: encode(version),
            ..target.clone()
        };
        // A version that is no longer served cannot be applied either.
        let converted = self.client.get(&as_applied.object_path()).await.ok()?;
        *target = as_applied;
        Some(converted)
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
