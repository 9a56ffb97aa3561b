//! What is kept of each finding until the scan has ended. This is also the form of `-o json`.
//!
//! A finding has its whole object, and a cluster may have thousands. A row has only what is printed.

use serde::Serialize;

use crate::api::Resource;
use crate::cli::shortened;
use crate::damage::{Change, Delivery, FieldClass, Grounds, NextApply, TakenField};
use crate::fleet::Protection;
use crate::scan::{Finding, Unread};

/// How many differing values are printed for a field that is left alone.
const MAX_SHOWN: usize = 3;

/// The result of one scan.
#[derive(Serialize)]
pub(super) struct Listing {
    pub(super) objects: Vec<ObjectRow>,
    /// How many objects were read.
    pub(super) read: usize,
    /// What could not be read, each with the cause.
    pub(super) skipped: Vec<Unread>,
    /// Those of the skipped that hold objects which were asked for.
    pub(super) unreached: Vec<String>,
    pub(super) controllers: Vec<ControllerRow>,
    /// Why a controller's sidecar may have been missed.
    #[serde(rename = "unseenSidecars")]
    pub(super) unseen_sidecars: Option<String>,
    /// The presets of known operators whose objects were read, and which no sidecar has.
    pub(super) presets: Vec<String>,
}

/// A controller that has taken fields of one resource.
#[derive(Serialize)]
pub(super) struct ControllerRow {
    pub(super) manager: String,
    #[serde(serialize_with = "as_text")]
    pub(super) resource: Resource,
    #[serde(flatten)]
    pub(super) protection: Protection,
}

impl From<((String, Resource), Protection)> for ControllerRow {
    fn from(((manager, resource), protection): ((String, Resource), Protection)) -> Self {
        Self {
            manager,
            resource,
            protection,
        }
    }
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
    /// Whether applying the manifest would change what is stored. Unknown without a manifest.
    pub(super) drifts: Option<bool>,
    pub(super) fields: Vec<FieldRow>,
    #[serde(skip)]
    pub(super) next_apply: NextApply,
    #[serde(skip)]
    pub(super) delivery: Option<Delivery>,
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
    pub(super) grounds: Grounds,
    /// Each value that `reclaim` changes. A Secret's have only their paths.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) changes: Vec<Change>,
    #[serde(skip)]
    pub(super) is_reclaimed: bool,
    /// The values that differ, for a person to read. Each has its path.
    #[serde(skip)]
    pub(super) values: Vec<(String, String)>,
}

fn as_text<S: serde::Serializer>(resource: &Resource, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(resource)
}

impl ObjectRow {
    pub(super) fn of(finding: &Finding<'_>, with_empties: bool) -> Self {
        let applier = finding.assessment.applier.as_ref();
        let mut fields = Vec::new();
        for field in &finding.assessment.fields {
            fields.push(FieldRow::of(
                field,
                field.is_reclaimed(with_empties),
                finding.is_secret(),
            ));
        }

        Self {
            resource: finding.target.resource.clone(),
            namespace: finding.target.namespace.clone(),
            name: finding.target.name.clone(),
            source: finding.case.delivery.as_ref().map(ToString::to_string),
            manager: applier.map(|applier| applier.name.clone()),
            conflicts: finding.assessment.will_conflict(),
            fields,
            drifts: finding.assessment.drifts(),
            next_apply: finding.assessment.next_apply(),
            delivery: finding.case.delivery.clone(),
            outcome: None,
        }
    }

    /// How many fields `reclaim` gives back.
    pub(super) fn reclaimable(&self) -> usize {
        self.fields
            .iter()
            .filter(|field| field.is_reclaimed)
            .count()
    }
}

impl Listing {
    pub(super) fn fields(&self) -> impl Iterator<Item = &FieldRow> {
        self.objects.iter().flat_map(|object| &object.fields)
    }
}

impl FieldRow {
    fn of(field: &TakenField, is_reclaimed: bool, is_secret: bool) -> Self {
        // The plan shows all that is written.
        let shown = if is_reclaimed { usize::MAX } else { MAX_SHOWN };
        let mut values = Vec::new();
        let mut changes = Vec::new();
        for mut change in field.changes.iter().take(shown).cloned() {
            let mut text = format!(
                "applied {}, stored {}",
                brief(&change.applied),
                brief(&change.stored)
            );
            if is_secret {
                text.clear();
                change.applied = None;
                change.stored = None;
            }
            values.push((change.path.clone(), text));
            if is_reclaimed {
                changes.push(change);
            }
        }

        Self {
            path: field.pointer.clone(),
            owner: field.owner.clone(),
            class: field.grounds.class(),
            grounds: field.grounds,
            changes,
            is_reclaimed,
            values,
        }
    }
}

fn brief(value: &Option<serde_json::Value>) -> String {
    match value {
        Some(value) => shortened(&value.to_string()),
        None => "nothing".to_owned(),
    }
}
