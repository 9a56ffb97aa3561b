//! What is kept of each finding until the scan has ended.

use serde::Serialize;
use serde_json::Value;

use crate::api::Resource;
use crate::cli::shortened;
use crate::damage::{FieldClass, TakenField};
use crate::scan::{Finding, Unread};

#[derive(Serialize)]
pub(super) struct Listing {
    pub(super) objects: Vec<ObjectRow>,
    /// How many objects were read.
    pub(super) read: usize,
    pub(super) skipped: Vec<Unread>,
}

#[derive(Serialize)]
pub(super) struct ObjectRow {
    #[serde(serialize_with = "as_text")]
    pub(super) resource: Resource,
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) source: Option<String>,
    /// The field manager of the user's tool.
    pub(super) manager: Option<String>,
    /// Whether its next apply will.
    pub(super) conflicts: Option<bool>,
    pub(super) fields: Vec<FieldRow>,
    #[serde(skip)]
    pub(super) is_client_side: bool,
    #[serde(flatten)]
    pub(super) outcome: Option<Outcome>,
}

/// What `reclaim --yes` has done with an object's noise.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Outcome {
    /// So many fields.
    Reclaimed(usize),
    Error(String),
}

#[derive(Serialize)]
pub(super) struct FieldRow {
    pub(super) path: String,
    pub(super) owner: String,
    pub(super) class: FieldClass,
    /// For a person. It is empty for a Secret.
    #[serde(skip)]
    pub(super) values: String,
}

fn as_text<S: serde::Serializer>(resource: &Resource, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(resource)
}

impl ObjectRow {
    pub(super) fn of(finding: &Finding<'_>) -> Self {
        let applier = finding.assessment.applier.as_ref();
        let row = |field: &TakenField| FieldRow {
            path: field.pointer.clone(),
            owner: field.owner.clone(),
            class: field.class,
            values: if finding.is_secret() {
                String::new()
            } else {
                values(field)
            },
        };
        Self {
            resource: finding.target.resource.clone(),
            namespace: finding.target.namespace.clone(),
            name: finding.target.name.clone(),
            source: finding.case.delivery.as_ref().map(ToString::to_string),
            manager: applier.map(|applier| applier.name.clone()),
            conflicts: finding.assessment.will_conflict(),
            fields: finding.assessment.fields.iter().map(row).collect(),
            is_client_side: applier.is_some_and(|applier| !applier.is_server_side),
            outcome: None,
        }
    }

    pub(super) fn count(&self, class: FieldClass) -> usize {
        self.fields
            .iter()
            .filter(|field| field.class == class)
            .count()
    }
}

/// The start of a list or a map would not show the difference.
fn values(field: &TakenField) -> String {
    let is_scalar = |value: &&Value| !value.is_array() && !value.is_object();
    match field.applied.as_ref().filter(is_scalar) {
        Some(applied) => format!(
            "applied {}, stored {}",
            shortened(&applied.to_string()),
            shortened(&field.stored.to_string())
        ),
        None => String::new(),
    }
}
