//! The inventory that ends a scan: one row for each operator.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::rows::{ControllerRow, Listing};
use crate::report::count;
use crate::tools::fleet::{WriterWorkload, Writers};

const ASK_FOR_SIDECAR: &str =
    r#"{"spec":{"template":{"metadata":{"annotations":{"putpatch/inject":"enabled"}}}}}"#;

/// This is also the form of `-o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct OperatorRow {
    manager: String,
    workload: Option<WriterWorkload>,
    is_guess: bool,
    /// For each resource, in how many objects it owns fields.
    taken: BTreeMap<String, usize>,
    has_sidecar: bool,
    command: Option<String>,
}

impl Listing {
    pub(super) fn add_operators(&mut self, writers: &Writers) {
        let mut rows = BTreeMap::new();
        for controller in &self.controllers {
            let ControllerRow {
                manager,
                resource,
                protection,
            } = controller;
            let objects = Vec::from_iter(self.objects.iter().filter(|object| {
                object.resource == *resource
                    && object.fields.iter().any(|field| field.owner == *manager)
            }));
            let namespaces = BTreeSet::from_iter(objects.iter().map(|object| &*object.namespace));
            let suspects = writers.behind(manager, resource, &namespaces);
            let mut workloads = Vec::from_iter(suspects.workloads.into_iter().map(Some));
            if workloads.is_empty() {
                workloads.push(None);
            }

            for workload in workloads {
                let row = rows
                    .entry((workload, manager))
                    .or_insert_with(|| OperatorRow {
                        manager: manager.clone(),
                        workload: workload.cloned(),
                        is_guess: true,
                        taken: BTreeMap::new(),
                        has_sidecar: workload.is_some_and(|own| own.is_injected),
                        command: workload.map(|own| command(own, writers.has_policy)),
                    });
                row.is_guess &= suspects.is_guess;
                row.taken.insert(resource.to_string(), objects.len());
                row.has_sidecar |= match workload {
                    Some(own) => self.sidecars.contains(&label(own)),
                    None => protection.sidecar.is_some(),
                };
                row.command.take_if(|_| row.has_sidecar);
            }
        }
        self.operators = rows.into_values().collect();
        self.unread_for_operators.clone_from(&writers.unread);
    }

    pub(super) fn inventory(&self) -> String {
        if self.operators.is_empty() {
            return String::new();
        }
        let mut text = "\nOperators\n".to_owned();
        text.extend(self.operators.iter().map(OperatorRow::text));
        if !self.unread_for_operators.is_empty() {
            text += &format!(
                "  To find each workload for certain, you need the permission to list {} in all namespaces.\n",
                self.unread_for_operators.join(", ")
            );
        }
        text
    }
}

impl OperatorRow {
    fn text(&self) -> String {
        let workload = match &self.workload {
            Some(own) if self.is_guess => label(own) + " (a guess)",
            Some(own) => label(own),
            None => "No workload found".to_owned(),
        };
        let taken = self.taken.iter();
        let taken = taken.map(|(resource, objects)| {
            format!("{} in {resource}", count(*objects as u64, "object"))
        });
        let sidecar = if self.has_sidecar {
            "has the sidecar"
        } else {
            "no sidecar"
        };
        let command = self
            .command
            .as_ref()
            .map(|command| format!("      {command}\n"));
        format!(
            "  {workload}: as {:?} it owns fields of {}; {sidecar}\n{}",
            self.manager,
            Vec::from_iter(taken).join(" and "),
            command.unwrap_or_default()
        )
    }
}

fn label(workload: &WriterWorkload) -> String {
    format!("{}/{}/{}", workload.namespace, workload.kind, workload.name)
}

/// The server allows nothing in these names that a shell would act on.
fn command(workload: &WriterWorkload, has_policy: bool) -> String {
    let (namespace, name) = (&workload.namespace, &workload.name);
    let object = format!("-n {namespace} {}/{name}", workload.kind.to_lowercase());
    if has_policy {
        return format!("kubectl patch {object} -p '{ASK_FOR_SIDECAR}'");
    }
    format!("kubectl get {object} -o yaml | putpatch inject --image REF | kubectl replace -f -")
}
