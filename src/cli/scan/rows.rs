//! What is kept of each finding until the scan has ended. This is also the form of `-o json`.
//!
//! A finding has its whole object, and a cluster may have thousands. A row has only what is printed.

use serde::Serialize;

use crate::api::Resource;
use crate::cli::shortened;
use crate::damage::{FieldClass, TakenField};
use crate::scan::{Finding, Unread};

/// The result of one scan.
#[derive(Serialize)]
pub(super) struct Listing {
    pub(super) objects: Vec<ObjectRow>,
    /// How many objects were read.
    pub(super) read: usize,
    /// What could not be read, each with the cause.
    pub(super) skipped: Vec<Unread>,
}

/// One object in which fields have been taken.
#[derive(Serialize)]
pub(super) struct ObjectRow {
    #[serde(serialize_with = "as_text")]
    pub(super) resource: Resource,
    pub(super) namespace: String,
    pub(super) name: String,
    /// What delivers the object, such as `Helm release a/b`, if it has that tool's marks.
    pub(super) source: Option<String>,
    /// The field manager of the user's tool.
    pub(super) manager: Option<String>,
    /// Whether the next apply by the user's tool will be refused. Unknown without a manifest.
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
    /// This many fields were given back.
    Reclaimed(usize),
    Error(String),
}

/// One field that the user's tool applies, and that `owner` has taken.
#[derive(Serialize)]
pub(super) struct FieldRow {
    pub(super) path: String,
    pub(super) owner: String,
    pub(super) class: FieldClass,
    /// The applied and the stored value, for a person to read. A Secret's are never shown.
    #[serde(skip)]
    pub(super) values: String,
}

fn as_text<S: serde::Serializer>(resource: &Resource, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(resource)
}

impl ObjectRow {
    pub(super) fn of(finding: &Finding<'_>) -> Self {
        let applier = finding.assessment.applier.as_ref();
        let mut fields = Vec::new();
        for field in &finding.assessment.fields {
            fields.push(FieldRow {
                path: field.pointer.clone(),
                owner: field.owner.clone(),
                class: field.class,
                values: if finding.is_secret() {
                    String::new()
                } else {
                    values(field)
                },
            });
        }
        Self {
            resource: finding.target.resource.clone(),
            namespace: finding.target.namespace.clone(),
            name: finding.target.name.clone(),
            source: finding.case.delivery.as_ref().map(ToString::to_string),
            manager: applier.map(|applier| applier.name.clone()),
            conflicts: finding.assessment.will_conflict(),
            fields,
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

/// Both values of a scalar. A list or a map gets none, since its start would not show the difference.
fn values(field: &TakenField) -> String {
    match field
        .applied
        .as_ref()
        .filter(|value| !value.is_array() && !value.is_object())
    {
        Some(applied) => format!(
            "applied {}, stored {}",
            shortened(&applied.to_string()),
            shortened(&field.stored.to_string())
        ),
        None => String::new(),
    }
}
