//! A user's manifests, by the object that each is for. They are kept as text, which is compact.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use super::discovery::Served;
use super::error::ScanError;
use crate::files::{FileError, manifest_files, read_input};
use crate::kube::user_files::objects;
use crate::rules::damage::text;

#[derive(Default)]
pub(crate) struct Manifests {
    /// By group and kind, then by name and namespace. The namespace may be empty.
    kinds: BTreeMap<(String, String), BTreeMap<(String, String), String>>,
}

impl Manifests {
    pub(crate) fn read(paths: &[PathBuf]) -> Result<Self, FileError> {
        let mut manifests = Self::default();
        for file in manifest_files(paths)? {
            let objects = objects::parse_as_applied(&read_input(&file)?);
            for object in objects.map_err(|error| FileError::content(&file, error))? {
                manifests
                    .add(object)
                    .map_err(|error| FileError::content(&file, error))?;
            }
        }
        match paths.first() {
            Some(path) if manifests.kinds.is_empty() => {
                Err(FileError::content(path, ScanError::NoObjects))
            }
            _ => Ok(manifests),
        }
    }

    pub(super) fn add(&mut self, manifest: String) -> Result<(), ScanError> {
        let object: Value = serde_json::from_str(&manifest).map_err(|_| ScanError::NotAnObject)?;
        let [api_version, kind, name, namespace] = [
            "/apiVersion",
            "/kind",
            "/metadata/name",
            "/metadata/namespace",
        ]
        .map(|pointer| text(&object, pointer).to_owned());
        // A folder of manifests often has one, and no server has such a kind.
        if api_version.starts_with("kustomize.config.k8s.io/")
            || object.pointer("/metadata/generateName").is_some() && name.is_empty()
        {
            return Ok(());
        }
        if api_version.is_empty() || kind.is_empty() || name.is_empty() {
            return Err(ScanError::NotAnObject);
        }
        let (group, _) = api_version.split_once('/').unwrap_or_default();
        self.kinds
            .entry((group.to_owned(), kind))
            .or_default()
            .insert((name, namespace), manifest);
        Ok(())
    }

    pub(super) fn bytes(&self) -> usize {
        self.kinds
            .values()
            .flat_map(BTreeMap::values)
            .map(String::len)
            .sum()
    }

    fn of_kind(&self, served: &Served) -> Option<&BTreeMap<(String, String), String>> {
        self.kinds.get(&(
            served.collection.resource.group.clone(),
            served.kind.clone(),
        ))
    }

    /// Each one's name and namespace.
    pub(super) fn names(&self, served: &Served) -> impl Iterator<Item = &(String, String)> {
        self.of_kind(served).into_iter().flat_map(BTreeMap::keys)
    }

    pub(super) fn unserved_kinds<'a>(&'a self, all: &'a [Served]) -> impl Iterator<Item = &'a str> {
        let unserved = self.kinds.keys().filter(|(group, kind)| {
            !all.iter()
                .any(|served| served.collection.resource.group == *group && served.kind == *kind)
        });
        unserved.map(|(_, kind)| kind.as_str())
    }

    pub(super) fn get(&self, served: &Served, name: &str, namespace: &str) -> Option<Value> {
        let objects = self.of_kind(served)?;
        let from = (name.to_owned(), String::new());
        let namesakes = objects
            .range(from..)
            .take_while(|((own, _), _)| own == name);
        // The server ignores the namespace of a cluster-scoped object. An exact one sorts last.
        let mut fitting = namesakes
            .filter(|((_, own), _)| own.is_empty() || own == namespace || !served.is_namespaced);
        let first = fitting.next()?;
        serde_json::from_str(fitting.last().unwrap_or(first).1).ok()
    }
}
