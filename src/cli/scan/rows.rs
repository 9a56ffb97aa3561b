//! What is kept of each finding until the scan has ended. This is also the form of `-o json`.
//!
//! A finding has its whole object, and a cluster may have thousands. A row has only what is printed.

use serde::Serialize;

use super::operators::OperatorRow;
use crate::cli::shortened;
use crate::kube::api::Resource;
use crate::rules::damage::{Change, Delivery, FieldClass, Grounds, NextApply, TakenField};
use crate::tools::fleet::Protection;
use crate::tools::scan::{Changing, Finding, Unread};

/// How many differing values are printed for a field that is left alone.
const MAX_SHOWN: usize = 3;

/// The result of one scan.
#[derive(Serialize)]
pub(super) struct Listing {
    pub(super) objects: Vec<ObjectRow>,
    /// Only with `--watch`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) changing: Option<Vec<Changing>>,
    /// How many objects were read.
    pub(super) read: usize,
    /// What could not be read, each with the cause.
    pub(super) skipped: Vec<Unread>,
    /// Those of the skipped that hold objects which were asked for.
    pub(super) unreached: Vec<String>,
    pub(super) controllers: Vec<ControllerRow>,
    pub(super) operators: Vec<OperatorRow>,
    /// The lists without which an operator's workload is a guess.
    #[serde(rename = "unreadForOperators")]
    pub(super) unread_for_operators: Vec<String>,
    /// The workloads whose pods have a sidecar.
    #[serde(skip)]
    pub(super) sidecars: Vec<String>,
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
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    changes: Box<[Change]>,
    /// The first values that differ, if `reclaim` leaves the field. A whole value could be large.
    #[serde(skip)]
    examples: Box<[ValueInWords]>,
    #[serde(skip)]
    pub(super) is_reclaimed: bool,
}

/// One value that differs, for a person to read.
#[derive(Clone)]
pub(super) struct ValueInWords {
    pub(super) path: String,
    /// Empty for a Secret's.
    pub(super) words: String,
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
        let printable = field.changes.iter().map(|change| {
            if is_secret {
                return change.without_values();
            }
            change.clone()
        });
        // The plan shows all that is written.
        let (changes, examples) = if is_reclaimed {
            (printable.collect(), Box::default())
        } else {
            let first = printable.take(MAX_SHOWN);
            (
                Box::default(),
                first.map(|change| ValueInWords::of(&change)).collect(),
            )
        };

        Self {
            path: field.pointer.clone(),
            owner: field.owner.clone(),
            class: field.grounds.class(),
            grounds: field.grounds,
            changes,
            examples,
            is_reclaimed,
        }
    }

    pub(super) fn values(&self) -> impl Iterator<Item = ValueInWords> {
        let changed = self.changes.iter().map(ValueInWords::of);
        changed.chain(self.examples.iter().cloned())
    }
}

impl ValueInWords {
    fn of(change: &Change) -> Self {
        let words = match (&change.applied, &change.stored) {
            (None, None) => String::new(),
            (applied, stored) => format!("applied {}, stored {}", brief(applied), brief(stored)),
        };
        Self {
            path: change.path.clone(),
            words,
        }
    }
}

fn brief(value: &Option<serde_json::Value>) -> String {
    match value {
        Some(value) => shortened(&value.to_string()),
        None => "nothing".to_owned(),
    }
}
