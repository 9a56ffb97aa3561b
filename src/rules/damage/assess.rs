//! Finds the fields of one object that the user's tool applies and someone else owns.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::Value;

use super::delivery::Delivery;
use super::findings::{Assessment, FieldClass, Grounds, TakenField};
use super::style::Applier;
use super::unowned::UnownedSearch;
use super::{changes, list, paths, proof};
use crate::kube::api::Target;
use crate::kube::go_types::Programs;
use crate::kube::managed_fields::Manager;
use crate::kube::managed_fields::Step;
use crate::kube::path::FieldPath;
use crate::kube::schema::SchemaPlace;
use crate::rules::decision::Basis;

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
        let is_usual = usual_names.contains(&manager.name.as_str()) || manager.is_helm();
        Self {
            is_usual,
            is_usual_and_applies: is_usual && manager.is_apply,
            fields_in_manifest: in_manifest.count(),
            applies: manager.is_apply,
            fields: leaves.len(),
        }
    }
}

/// A live object, and who owns what in it.
pub(crate) struct Case<'a> {
    pub(crate) object: &'a Value,
    pub(crate) delivery: Option<Delivery>,
    /// By field manager, the Go types of the controller that goes by that name.
    pub(crate) owners_types: BTreeMap<String, Programs>,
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
            owners_types: BTreeMap::new(),
            managers,
            named_applier,
        }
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

    /// Whether kubectl's annotation is up to date. It stays behind when another tool takes over.
    pub(crate) fn keeps_last_applied(&self) -> bool {
        self.applier(None)
            .is_none_or(|applier| !applier.is_server_side || applier.name.starts_with("kubectl"))
    }

    /// The version that the tool writes in, which its paths are in too.
    pub(crate) fn applied_version(&self) -> Option<&str> {
        let entry = self.entry_of(&self.applier(None)?)?;
        Some(&entry.api_version)
    }

    /// The manager that is most likely the user's tool.
    fn applier(&self, manifest: Option<&Value>) -> Option<Applier> {
        let usual_names = self.delivery.as_ref().map_or(&[][..], Delivery::managers);
        let mut candidates = Vec::new();
        for manager in &self.managers {
            let is_candidate = match self.named_applier {
                Some(name) => manager.name == name,
                None => manager.may_be_a_tool(),
            };
            if is_candidate {
                candidates.push(manager);
            }
        }
        // Weighing is slow, and most objects have one candidate.
        let likeliest = match candidates[..] {
            [only] => Some(only),
            _ => candidates
                .into_iter()
                .max_by_key(|manager| Likelihood::of(manager, usual_names, manifest)),
        };
        if let Some(manager) = likeliest {
            return Some(manager.as_applier());
        }
        // It has lost every field, and with them its entry.
        let name = self.named_applier.or(usual_names.first().copied())?;
        Some(Applier {
            name: name.to_owned(),
            is_server_side: name != "kubectl-client-side-apply",
            is_helm: false,
        })
    }

    pub(super) fn entry_of(&self, applier: &Applier) -> Option<&Manager> {
        self.managers.iter().find(|manager| {
            manager.name == applier.name
                && manager.is_apply == applier.is_server_side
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
    ///
    /// `basis` has the kind's schema, and the controller's types.
    pub(crate) fn assess(&self, target: &Target, basis: &Basis, manifests: &[Value]) -> Assessment {
        let each = manifests
            .iter()
            .map(|manifest| self.against(manifest, target, basis));
        let best =
            each.min_by_key(|found| (found.count(FieldClass::Edit), Reverse(found.fields.len())));
        best.unwrap_or_else(|| self.without_manifest(basis.is_custom(target)))
    }

    /// What a controller owns may also be what it has added, so this errs towards too much.
    fn without_manifest(&self, is_custom: bool) -> Assessment {
        let applier = self.applier(None);
        let mut fields = Vec::new();
        for manager in self.others(applier.as_ref()) {
            if manager.is_apply || manager.is_part_of_kubernetes() || manager.is_merged() {
                continue;
            }
            for path in manager.fields.leaves() {
                let pointer = match paths::locate(self.object, &path) {
                    Some(_) if self.is_container(&path, SchemaPlace::Unknown) => continue,
                    Some((pointer, _)) => pointer,
                    None if self.is_foreign(manager) => {
                        FieldPath::of_steps(&path, SchemaPlace::Unknown).pointer
                    }
                    None => continue,
                };
                let is_content = !matches!(path[0].name(), Some("metadata" | "status"));
                if is_content && !self.owns(applier.as_ref(), &path) {
                    fields.push(TakenField {
                        pointer,
                        owner: manager.name.clone(),
                        grounds: Grounds::NoManifest,
                        applied: None,
                        changes: Vec::new(),
                        path,
                    });
                }
            }
        }
        Assessment {
            applier,
            is_custom,
            fields,
        }
    }

    fn against(&self, manifest: &Value, target: &Target, basis: &Basis) -> Assessment {
        let applier = self.applier(Some(manifest));
        let is_custom = basis.is_custom(target);
        let root = basis.schema(target).map_or(SchemaPlace::Unknown, |schema| {
            SchemaPlace::Property(schema.root)
        });

        if manifest
            .get("apiVersion")
            .is_some_and(|version| *version != self.object["apiVersion"])
        {
            let mut fields = self.without_manifest(is_custom).fields;
            for field in &mut fields {
                field.grounds = Grounds::OtherVersion;
            }
            return Assessment {
                applier,
                is_custom,
                fields,
            };
        }
        let mut fields = self.taken_by_others(manifest, applier.as_ref(), root);
        if !fields.is_empty() {
            proof::weigh(&mut fields, self.object, target, basis, &self.owners_types);
        }

        let is_server_side = applier
            .as_ref()
            .is_some_and(|applier| applier.is_server_side);
        let foreigner = self
            .others(applier.as_ref())
            .find(|manager| self.is_foreign(manager));
        let search = UnownedSearch {
            taken: &fields,
            skips_empties: !is_custom && !is_server_side,
            foreign_owner: foreigner.map(|manager| manager.name.as_str()),
            found: Vec::new(),
        };
        let entry = applier.as_ref().and_then(|applier| self.entry_of(applier));
        let mut unowned = search.run(
            manifest,
            self.object,
            root,
            entry.map(|entry| &entry.fields),
        );
        if is_custom {
            proof::weigh_missing_empties(
                &mut unowned,
                self.object,
                target,
                basis,
                &self.owners_types,
            );
        }
        fields.extend(unowned);
        Assessment {
            applier,
            is_custom,
            fields,
        }
    }

    /// The fields that the manifest sets and another manager owns, each as yet without proof.
    fn taken_by_others(
        &self,
        manifest: &Value,
        applier: Option<&Applier>,
        root: SchemaPlace<'_>,
    ) -> Vec<TakenField> {
        let mut fields = Vec::new();
        for manager in self.others(applier) {
            for path in manager.fields.leaves() {
                let Some((_, applied)) = paths::locate(manifest, &path) else {
                    continue;
                };
                let Some((pointer, stored)) = paths::locate(self.object, &path) else {
                    continue;
                };
                // The merged entry may hold what the tool itself once wrote.
                let is_at_peace =
                    applied == stored && (self.owns(applier, &path) || manager.is_merged());
                if applied.is_null() || is_at_peace || self.is_container(&path, root) {
                    continue;
                }
                fields.push(TakenField {
                    changes: changes::between(&pointer, Some(applied), Some(stored)),
                    pointer,
                    owner: manager.name.clone(),
                    grounds: Grounds::Changed,
                    applied: Some(applied.clone()),
                    path,
                });
            }
        }
        fields
    }

    /// Whether a manager's paths are in another API version than the object as it was read.
    fn is_foreign(&self, manager: &Manager) -> bool {
        !manager.api_version.is_empty() && self.object["apiVersion"] != manager.api_version.as_str()
    }

    fn owns(&self, applier: Option<&Applier>, path: &[Step]) -> bool {
        let entry = applier.and_then(|applier| self.entry_of(applier));
        entry.is_some_and(|entry| entry.fields.at(path).is_some())
    }

    /// To own a map or a struct that is not atomic is to own nothing in it.
    fn is_container(&self, path: &[Step], root: SchemaPlace<'_>) -> bool {
        let place = path.iter().fold(root, |place, step| step.beneath(place));
        let stored = paths::locate(self.object, path).and_then(|(_, stored)| stored.as_object());
        let is_empty = stored.is_some_and(|members| members.is_empty());

        let mut nodes = self
            .managers
            .iter()
            .filter_map(|manager| manager.fields.at(path));
        nodes.any(|node| !node.is_leaf())
            || is_empty && !place.field().is_some_and(|own| own.is_atomic())
    }
}
