//! Turns the files of `explain` into what the proxy would have had.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::files::{FileError, read_objects};
use crate::kube::api::{Encoding, Resource, Target};
use crate::kube::go_types::Programs;
use crate::kube::object::ObjectMeta;
use crate::kube::schema::Schemas;
use crate::kube::wire::json::{self, Document, Json, Kind};

#[derive(Debug, thiserror::Error)]
enum InputError {
    #[error("it is not a Kubernetes object")]
    NotAnObject,
    #[error("it is not a Kubernetes object with apiVersion, kind and metadata.name")]
    Unidentified,
    #[error("it holds {0} objects; give just one")]
    Count(usize),
    #[error("it has no CustomResourceDefinition with a schema for {kind} in {api_version}")]
    NoSchema { kind: String, api_version: String },
}

/// One write, and what the server would have said about its object.
pub(super) struct Scene {
    pub(super) stored: String,
    pub(super) sent: String,
    pub(super) target: Target,
    pub(super) kind: String,
    pub(super) schemas: Option<Arc<Schemas>>,
    pub(super) types: Programs,
    pub(super) notes: Vec<Cow<'static, str>>,
}

impl Scene {
    pub(super) fn read(stored_file: &Path, sent_file: &Path) -> Result<Self, FileError> {
        let stored = object(stored_file)?;
        let sent = object(sent_file)?;
        let meta = ObjectMeta::read(Encoding::Json, stored.as_bytes()).unwrap_or_default();
        if meta.kind.is_empty() || meta.api_version.is_empty() || meta.name.is_empty() {
            return Err(FileError::content(stored_file, InputError::Unidentified));
        }
        let mut scene = Self {
            stored,
            sent,
            target: target(&meta),
            kind: meta.kind,
            schemas: None,
            types: Programs::default(),
            notes: Vec::new(),
        };
        scene.supply_versions();
        Ok(scene)
    }

    /// A body that was saved to a file has often been indented, which says nothing about its
    /// writer.
    pub(super) fn use_types(&mut self, types: Programs) {
        if !types.is_empty()
            && let Ok(document) = Document::parse(self.sent.as_bytes())
        {
            self.sent = compact(document.root()) + "\n";
        }
        self.types = types;
    }

    /// Two manifests that were never on a server are compared as if both were at one version.
    fn supply_versions(&mut self) {
        if let Some((stored, sent)) = versioned(&self.stored).zip(versioned(&self.sent)) {
            self.stored = stored;
            self.sent = sent;
            self.notes.push(
                "Neither file has a resourceVersion, so both are taken to be at version 1.".into(),
            );
        }
    }

    pub(super) fn read_schema(&mut self, file: &Path) -> Result<(), FileError> {
        for text in read_objects(file)? {
            let Ok((document, _)) = Document::parse_first(text.as_bytes()) else {
                continue;
            };
            if let Some(found) = schema_in(document.root(), &self.target, &self.kind) {
                self.use_schema(found);
                return Ok(());
            }
        }
        let missing = InputError::NoSchema {
            kind: self.kind.clone(),
            api_version: self.target.api_version(),
        };
        Err(FileError::content(file, missing))
    }

    pub(super) fn use_schema(&mut self, (plural, schemas): (String, Schemas)) {
        self.target.resource.plural = plural;
        self.schemas = Some(Arc::new(schemas));
    }
}

fn compact_member((key, value): (Cow<'_, str>, Json<'_>)) -> String {
    format!("{}:{}", json::quote(&key), compact(value))
}

/// The value without white space, and with its keys in their order.
fn compact(value: Json<'_>) -> String {
    match value.kind() {
        Kind::Array => format!(
            "[{}]",
            Vec::from_iter(value.elements().map(compact)).join(",")
        ),
        Kind::Object => format!(
            "{{{}}}",
            Vec::from_iter(value.members().map(compact_member)).join(",")
        ),
        _ => value.raw().to_owned(),
    }
}

/// The kind's plural and schemas, if this is its CRD or its OpenAPI document.
fn schema_in(root: Json<'_>, target: &Target, kind: &str) -> Option<(String, Schemas)> {
    if root.get("openapi").is_some() {
        let schemas = Schemas::from_openapi(root.raw().as_bytes(), &target.resource.plural)?;
        schemas.kind(&target.resource.plural)?;
        return Some((target.resource.plural.clone(), schemas));
    }
    let spec = root.get("spec")?;
    let names = spec.get("names")?;
    if spec.text_at("group") != target.resource.group || names.text_at("kind") != kind {
        return None;
    }
    let schemas = Schemas::from_crd(root, &target.version)?;
    Some((names.text_at("plural").into_owned(), schemas))
}

fn object(file: &Path) -> Result<String, FileError> {
    let error = match <[String; 1]>::try_from(read_objects(file)?) {
        Ok([object]) if object.starts_with('{') => return Ok(object),
        Ok(_) => InputError::NotAnObject,
        Err(all) => InputError::Count(all.len()),
    };
    Err(FileError::content(file, error))
}

/// The object at version 1, if it has no version.
fn versioned(text: &str) -> Option<String> {
    let meta = ObjectMeta::read(Encoding::Json, text.as_bytes()).ok()?;
    if !meta.version.is_empty() {
        return None;
    }
    let mut object: Value = serde_json::from_str(text).ok()?;
    json_patch::merge(&mut object, &json!({"metadata": {"resourceVersion": "1"}}));
    Some(object.to_string())
}

fn target(meta: &ObjectMeta) -> Target {
    let (group, version) = meta
        .api_version
        .rsplit_once('/')
        .unwrap_or(("", &meta.api_version));
    Target {
        resource: Resource {
            group: group.to_owned(),
            plural: guess_plural(&meta.kind),
        },
        version: version.to_owned(),
        namespace: meta.namespace.clone(),
        name: meta.name.clone(),
        subresource: String::new(),
    }
}

/// After `UnsafeGuessKindToResource` in
/// <https://github.com/kubernetes/apimachinery/blob/v0.34.3/pkg/api/meta/restmapper.go>.
fn guess_plural(kind: &str) -> String {
    let kind = kind.to_lowercase();
    match kind.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ if kind == "endpoints" => kind,
        _ if kind.ends_with('s') => format!("{kind}es"),
        _ => format!("{kind}s"),
    }
}
