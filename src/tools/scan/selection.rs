//! Which objects a scan reads.

use std::collections::{BTreeMap, BTreeSet};

use super::discovery::Served;
use super::error::ScanError;
use super::manifests::Manifests;
use crate::kube::go_types::Programs;

pub(crate) struct Selection {
    /// Each is `RESOURCE` or `RESOURCE/NAME`. None means all.
    pub(crate) resources: Vec<String>,
    /// `None` means all.
    pub(crate) namespace: Option<String>,
    /// If given, only their objects are read.
    pub(crate) manifests: Option<Manifests>,
    pub(crate) field_manager: Option<String>,
    /// Those of the controller, which can prove a difference to be noise.
    pub(crate) types: Programs,
}

/// `None` means all.
type Names = Option<BTreeSet<String>>;

/// One resource's objects in one namespace, or with an empty one in all.
pub(super) struct Batch<'a> {
    pub(super) served: &'a Served,
    pub(super) namespace: String,
    pub(super) names: Names,
}

impl Selection {
    pub(super) fn batches<'a>(&self, all: &'a [Served]) -> Result<Vec<Batch<'a>>, ScanError> {
        let mut batches = Vec::new();
        for (served, names) in self.chosen(all)? {
            let Some(manifests) = &self.manifests else {
                batches.push(Batch {
                    served,
                    namespace: self.namespace_for(served, ""),
                    names,
                });
                continue;
            };
            let mut by_namespace = BTreeMap::<String, BTreeSet<String>>::new();
            for (name, namespace) in manifests.names(served) {
                if names.as_ref().is_none_or(|names| names.contains(name)) {
                    by_namespace
                        .entry(self.namespace_for(served, namespace))
                        .or_default()
                        .insert(name.clone());
                }
            }
            for (namespace, names) in by_namespace {
                batches.push(Batch {
                    served,
                    namespace,
                    names: Some(names),
                });
            }
        }
        Ok(batches)
    }

    /// Where to look for an object whose manifest has the namespace `written`, which may be empty.
    pub(super) fn namespace_for(&self, served: &Served, written: &str) -> String {
        match (served.is_namespaced, written) {
            (false, _) => String::new(),
            (true, "") => self.namespace.clone().unwrap_or_default(),
            (true, written) => written.to_owned(),
        }
    }

    /// Whether a scan of all resources reads this one.
    fn reaches(&self, served: &Served) -> bool {
        let is_in_scope =
            served.is_namespaced || self.namespace.is_none() || self.manifests.is_some();
        is_in_scope && !served.collection.resource.is_exempt()
    }

    /// Each resource, with the names that are asked for.
    fn chosen<'a>(&self, all: &'a [Served]) -> Result<Vec<(&'a Served, Names)>, ScanError> {
        if self.resources.is_empty() {
            let in_reach = all.iter().filter(|served| self.reaches(served));
            return Ok(in_reach.map(|served| (served, None)).collect());
        }
        let mut chosen = BTreeMap::<usize, Names>::new();
        for wanted in &self.resources {
            let (resource, name) = wanted.split_once('/').unwrap_or((wanted, ""));
            let matching: Vec<_> = (0..all.len())
                .filter(|at| all[*at].is_called(resource))
                .collect();
            if matching.is_empty() {
                return Err(ScanError::NoSuchResource(resource.to_owned()));
            }
            for at in matching {
                match chosen.entry(at).or_insert(Some(BTreeSet::new())) {
                    names if name.is_empty() => *names = None,
                    Some(names) => drop(names.insert(name.to_owned())),
                    None => {}
                }
            }
        }
        Ok(chosen
            .into_iter()
            .map(|(at, names)| (&all[at], names))
            .collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn batches(
        resources: &[&str],
        namespace: Option<&str>,
        manifests: Option<Manifests>,
    ) -> Vec<String> {
        let entries = [
            json!({"name": "configmaps", "kind": "ConfigMap", "shortNames": ["cm"], "namespaced": true, "verbs": ["list", "patch"]}),
            json!({"name": "events", "kind": "Event", "namespaced": true, "verbs": ["list", "patch"]}),
            json!({"name": "nodes", "kind": "Node", "verbs": ["list", "patch"]}),
            json!({"name": "nodes/status", "kind": "Node", "verbs": ["list", "patch"]}),
            json!({"name": "bindings", "kind": "Binding", "verbs": ["create"]}),
        ];
        let served: Vec<_> = entries
            .iter()
            .filter_map(|entry| Served::of(entry, "", "v1"))
            .collect();
        let selection = Selection {
            resources: resources.iter().map(ToString::to_string).collect(),
            namespace: namespace.map(str::to_owned),
            manifests,
            field_manager: None,
            types: Programs::default(),
        };

        let mut rows = Vec::new();
        for batch in selection.batches(&served).unwrap() {
            let names = batch
                .names
                .map_or("*".to_owned(), |names| Vec::from_iter(names).join(","));
            rows.push(format!("{} {}/{names}", batch.served.kind, batch.namespace));
        }
        rows
    }

    #[test]
    fn resources_are_chosen_as_kubectl_names_them() {
        let cases: [(&[&str], _, &[&str]); 4] = [
            (&[], Some("n"), &["ConfigMap n/*"]),
            (&[], None, &["ConfigMap /*", "Node /*"]),
            (
                &["cm/a", "ConfigMap/b", "node/c"],
                Some("n"),
                &["ConfigMap n/a,b", "Node /c"],
            ),
            (&["cm/a", "configmaps"], Some("n"), &["ConfigMap n/*"]),
        ];
        for (resources, namespace, wanted) in cases {
            assert_eq!(batches(resources, namespace, None), wanted, "{resources:?}");
        }
    }

    #[test]
    fn a_manifests_own_namespace_goes_first() {
        let mut manifests = Manifests::default();
        for (kind, name, namespace) in [
            ("ConfigMap", "a", ""),
            ("ConfigMap", "b", "own"),
            ("Node", "c", "own"),
        ] {
            let metadata = json!({"name": name, "namespace": namespace});
            let manifest = json!({"apiVersion": "v1", "kind": kind, "metadata": metadata});
            manifests.add(manifest.to_string()).unwrap();
        }
        assert_eq!(
            batches(&[], Some("n"), Some(manifests)),
            ["ConfigMap n/a", "ConfigMap own/b", "Node /c"]
        );
    }
}
