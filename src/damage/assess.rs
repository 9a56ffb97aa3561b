//! Finds the fields of one object that the user's tool applies and someone else owns.

use std::cmp::Reverse;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::delivery::Delivery;
use super::managers::Manager;
use super::{list, paths};
use crate::api::{Encoding, Query, Target};
use crate::config::Settings;
use crate::decision::{Basis, Cause, Class, Verdict, Write, decide};
use crate::managed_fields::Step;
use crate::schema::{Place, Schemas};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum FieldClass {
    /// Only spelling or empty values differ from the manifest.
    Noise,
    Edit,
    /// There is no manifest.
    Unknown,
}

#[derive(Debug)]
pub(crate) struct TakenField {
    pub(crate) pointer: String,
    pub(crate) owner: String,
    pub(crate) class: FieldClass,
    pub(crate) stored: Value,
    pub(crate) applied: Option<Value>,
    pub(super) path: Vec<Step>,
}

/// The field manager of the user's tool.
#[derive(Debug, Clone)]
pub(crate) struct Applier {
    pub(crate) name: String,
    /// A client-side apply overwrites, and never conflicts.
    pub(crate) is_server_side: bool,
}

#[derive(Debug)]
pub(crate) struct Assessment {
    pub(crate) applier: Option<Applier>,
    pub(crate) fields: Vec<TakenField>,
}

/// How likely a manager is to be the user's tool. The weightiest sign comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likelihood {
    /// Whether it has the name that the object's source writes under.
    is_usual: bool,
    is_usual_and_applies: bool,
    fields_in_manifest: usize,
    applies: bool,
    fields: usize,
}

impl Likelihood {
    fn of(manager: &Manager, usual_names: &[&str], manifest: Option<&Value>) -> Self {
        let leaves = manager.fields.leaves();
        let in_manifest = leaves
            .iter()
            .filter_map(|path| paths::locate(manifest?, path));
        let is_usual = usual_names.contains(&manager.name.as_str());
        Self {
            is_usual,
            is_usual_and_applies: is_usual && manager.applies_on_server(),
            fields_in_manifest: in_manifest.count(),
            applies: manager.applies_on_server(),
            fields: leaves.len(),
        }
    }
}

/// A live object, and who owns what in it.
pub(crate) struct Case<'a> {
    pub(crate) object: &'a Value,
    pub(crate) delivery: Option<Delivery>,
    pub(super) managers: Vec<Manager>,
    /// The user's word for who applies it.
    named_applier: Option<&'a str>,
}

impl<'a> Case<'a> {
    pub(crate) fn new(object: &'a Value, named_applier: Option<&'a str>) -> Self {
        let mut managers = Manager::all_of(object);
        managers.retain(|manager| manager.subresource != "status");
        Self {
            object,
            delivery: Delivery::of(object),
            managers,
            named_applier,
        }
    }

    /// Whether anyone but a tool owns a field. It is cheap, and spares most objects the rest.
    pub(crate) fn is_shared(&self) -> bool {
        let appliers = self
            .managers
            .iter()
            .filter(|manager| manager.applies_on_server());
        appliers.count() > 1 || self.managers.iter().any(|manager| !manager.may_be_a_tool())
    }

    /// Whether a user's tool has made it. A controller's child often has its parent's marks.
    pub(crate) fn is_deployed(&self) -> bool {
        let mut owners = list(self.object, "/metadata/ownerReferences").iter();
        let is_child = owners.any(|owner| owner["controller"] == true);
        if self.managers.iter().any(Manager::is_known_tool) {
            return true;
        }
        let mut appliers = self
            .managers
            .iter()
            .filter(|manager| manager.may_be_a_tool());
        !is_child
            && (self.delivery.is_some() || appliers.any(|manager| !manager.is_part_of_kubernetes()))
    }

    /// The version that the tool writes in, which its paths are in too.
    pub(crate) fn applied_version(&self) -> Option<&str> {
        let entry = self.entry_of(&self.applier(None)?)?;
        Some(&entry.api_version)
    }

    /// The manager that is most likely the user's tool.
    fn applier(&self, manifest: Option<&Value>) -> Option<Applier> {
        let usual_names = self.delivery.as_ref().map_or(&[][..], Delivery::managers);
        let candidates = self
            .managers
            .iter()
            .filter(|manager| match self.named_applier {
                Some(name) => manager.name == name,
                None => manager.may_be_a_tool(),
            });
        if let Some(manager) =
            candidates.max_by_key(|manager| Likelihood::of(manager, usual_names, manifest))
        {
            return Some(Applier {
                name: manager.name.clone(),
                is_server_side: manager.applies_on_server(),
            });
        }
        // It has lost every field, and with them its entry.
        let name = self.named_applier.or(usual_names.first().copied())?;
        Some(Applier {
            name: name.to_owned(),
            is_server_side: name != "kubectl-client-side-apply",
        })
    }

    pub(super) fn entry_of(&self, applier: &Applier) -> Option<&Manager> {
        self.managers.iter().find(|manager| {
            manager.name == applier.name
                && manager.applies_on_server() == applier.is_server_side
                && manager.subresource.is_empty()
        })
    }

    /// The managers that are no tool of the user's.
    fn others(&self, applier: Option<&Applier>) -> impl Iterator<Item = &Manager> {
        let applier = applier.map(|applier| &applier.name);
        self.managers
            .iter()
            .filter(move |manager| Some(&manager.name) != applier && !manager.is_known_tool())
    }

    /// After a failed upgrade, either of two manifests may be the one that was applied last. The
    /// one that explains the most is taken.
    pub(crate) fn assess(
        &self,
        target: &Target,
        schemas: Option<Arc<Schemas>>,
        manifests: &[Value],
    ) -> Assessment {
        let basis = Basis {
            schemas,
            ..Basis::default()
        };
        let each = manifests
            .iter()
            .map(|manifest| self.against(manifest, target, &basis));
        let best =
            each.min_by_key(|found| (found.count(FieldClass::Edit), Reverse(found.fields.len())));
        best.unwrap_or_else(|| self.without_manifest())
    }

    /// What a controller owns may also be what it has added, so this errs towards too much.
    fn without_manifest(&self) -> Assessment {
        let applier = self.applier(None);
        let mut found = Vec::new();
        for manager in self.others(applier.as_ref()) {
            if manager.applies_on_server() || manager.is_part_of_kubernetes() {
                continue;
            }
            for field in self.fields_of(manager) {
                let is_content = !matches!(field.path[0].name(), Some("metadata" | "status"));
                if is_content
                    && !self.is_container(&field, Place::Unknown)
                    && !self.owns(applier.as_ref(), &field)
                {
                    found.push(field);
                }
            }
        }
        Assessment {
            applier,
            fields: found,
        }
    }

    fn against(&self, manifest: &Value, target: &Target, basis: &Basis) -> Assessment {
        let applier = self.applier(Some(manifest));
        let root = basis
            .schema(target)
            .map_or(Place::Unknown, |schema| Place::Property(schema.root));
        let mut found = Vec::new();
        for mut field in self
            .others(applier.as_ref())
            .flat_map(|manager| self.fields_of(manager))
        {
            let applied = paths::locate(manifest, &field.path).map(|(_, value)| value);
            field.applied = applied.filter(|value| !value.is_null()).cloned();
            let is_shared_in_peace = !field.differs() && self.owns(applier.as_ref(), &field);
            if field.applied.is_some() && !is_shared_in_peace && !self.is_container(&field, root) {
                found.push(field);
            }
        }
        if !found.is_empty() {
            classify(&mut found, self.object, target, basis);
        }
        Assessment {
            applier,
            fields: found,
        }
    }

    /// What a manager owns in the object, each as yet without a class.
    fn fields_of(&self, manager: &Manager) -> Vec<TakenField> {
        let mut fields = Vec::new();
        for path in manager.fields.leaves() {
            if let Some((pointer, stored)) = paths::locate(self.object, &path) {
                fields.push(TakenField {
                    pointer,
                    owner: manager.name.clone(),
                    class: FieldClass::Unknown,
                    stored: stored.clone(),
                    applied: None,
                    path,
                });
            }
        }
        fields
    }

    fn owns(&self, applier: Option<&Applier>, field: &TakenField) -> bool {
        let entry = applier.and_then(|applier| self.entry_of(applier));
        entry.is_some_and(|entry| entry.fields.at(&field.path).is_some())
    }

    /// To own a map or a struct that is not atomic is to own nothing in it.
    fn is_container(&self, field: &TakenField, root: Place<'_>) -> bool {
        let place = field
            .path
            .iter()
            .fold(root, |place, step| step.beneath(place));
        let is_empty = field
            .stored
            .as_object()
            .is_some_and(|members| members.is_empty());
        let mut nodes = self
            .managers
            .iter()
            .filter_map(|manager| manager.fields.at(&field.path));
        nodes.any(|node| !node.is_leaf())
            || is_empty && !place.field().is_some_and(|own| own.is_atomic())
    }
}

impl TakenField {
    fn differs(&self) -> bool {
        self.applied
            .as_ref()
            .is_some_and(|applied| *applied != self.stored)
    }
}

/// The object with these fields as the manifest has them.
pub(super) fn restored<'a>(object: &Value, taken: impl Iterator<Item = &'a TakenField>) -> Value {
    let mut restored = object.clone();
    for field in taken {
        if let Some((place, applied)) = restored
            .pointer_mut(&field.pointer)
            .zip(field.applied.as_ref())
        {
            place.clone_from(applied);
        }
    }
    restored
}

/// Asks the proxy's own decision about the write that would have done this.
fn classify(taken: &mut [TakenField], object: &Value, target: &Target, basis: &Basis) {
    let applied = restored(object, taken.iter()).to_string();
    let live = object.to_string();
    let damage = compare(&applied, &live, target, basis);
    // A default that the server has filled in shows only the other way round.
    let undoing = compare(&live, &applied, target, basis);
    let defaults = undoing
        .differences
        .iter()
        .filter(|other| other.cause == Cause::Default);
    let defaults: Vec<_> = defaults.map(|default| &default.path).collect();
    let edits: Vec<_> = damage
        .differences
        .iter()
        .filter(|own| own.cause.class() == Class::Edit && !defaults.contains(&&own.path))
        .collect();

    for field in taken {
        let within = format!("{}/", field.pointer);
        let has_edit = edits
            .iter()
            .any(|edit| edit.path == field.pointer || edit.path.starts_with(&within));
        // Metadata has no spellings.
        let is_edit = has_edit
            || !damage.is_compared()
            || field.differs() && field.path[0].name() == Some("metadata");
        field.class = if is_edit {
            FieldClass::Edit
        } else {
            FieldClass::Noise
        };
    }
}

fn compare(stored: &str, sent: &str, target: &Target, basis: &Basis) -> Verdict {
    let write = Write {
        target,
        query: &Query::default(),
        manager: "",
        encoding: Encoding::Json,
        body: sent.as_bytes(),
        settings: &Settings::default(),
    };
    decide(
        write,
        &Basis {
            stored: stored.to_owned().into(),
            ..basis.clone()
        },
    )
}

impl Assessment {
    pub(crate) fn count(&self, class: FieldClass) -> usize {
        self.fields
            .iter()
            .filter(|field| field.class == class)
            .count()
    }

    /// Whether the next apply by the user's tool will be refused. Unknown without a manifest.
    pub(crate) fn will_conflict(&self) -> Option<bool> {
        if self
            .applier
            .as_ref()
            .is_some_and(|applier| !applier.is_server_side)
        {
            return Some(false);
        }
        (self.count(FieldClass::Unknown) == 0).then(|| self.fields.iter().any(TakenField::differs))
    }
}
