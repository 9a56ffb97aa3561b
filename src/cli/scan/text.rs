//! A scan's findings for a person to read.

use std::collections::BTreeMap;

use super::rows::{FieldRow, Listing, ObjectRow, Outcome, ValueInWords};
use crate::cli::printable;
use crate::kube::api::Resource;
use crate::report::count;
use crate::rules::damage::{Grounds, NextApply};

/// Says what the word before each field means.
const KEY: &str = "\
`noise` is a value that the controller only respelled, `edit` one that it changed, and `unknown` may be either.

";

impl Listing {
    fn by_controller(&self) -> BTreeMap<(&str, &Resource), Vec<&ObjectRow>> {
        let mut groups = BTreeMap::<_, Vec<&ObjectRow>>::new();
        for object in &self.objects {
            for field in &object.fields {
                let group = groups
                    .entry((field.owner.as_str(), &object.resource))
                    .or_default();
                if !group.last().is_some_and(|last| std::ptr::eq(*last, object)) {
                    group.push(object);
                }
            }
        }
        groups
    }

    /// `remark` says what holds for one object.
    fn findings(&self, remark: fn(&ObjectRow) -> String) -> String {
        let mut text = String::new();
        for ((owner, resource), objects) in self.by_controller() {
            let how_many = count(objects.len() as u64, "object");
            text += &match owner {
                "" => format!("Fields are missing from {how_many} in {resource}\n"),
                owner => {
                    format!("The field manager {owner:?} owns fields of {how_many} in {resource}\n")
                }
            };
            for object in objects {
                let slash = if object.namespace.is_empty() { "" } else { "/" };
                let source = object.source.as_ref().or(object.manager.as_ref());
                let source = source
                    .map(|source| format!(" ({source})"))
                    .unwrap_or_default();
                text += &format!(
                    "  {}{slash}{}{source}: {}\n",
                    object.namespace,
                    object.name,
                    remark(object)
                );
                for field in object.fields.iter().filter(|field| field.owner == owner) {
                    text += &lines(field);
                }
            }
            text.push('\n');
        }
        if !self.objects.is_empty() {
            text += KEY;
        }
        text += &format!("Read {}. ", count(self.read as u64, "object"));
        text += &match self.objects.len() {
            0 => "No controller owns a field that your tools apply.\n".to_owned(),
            found => format!("Found fields taken in {found}.\n"),
        };
        if !self.skipped.is_empty() {
            let skipped: Vec<_> = self
                .skipped
                .iter()
                .map(|skipped| skipped.what.as_str())
                .collect();
            text += &format!("Could not read: {}\n", skipped.join(", "));
        }
        if !self.unreached.is_empty() {
            text += &format!(
                "Not every object was reached, in: {}\n",
                self.unreached.join(", ")
            );
        }
        printable(&text)
    }

    /// `selection` has the arguments that choose the same objects again.
    pub(super) fn for_scan(&self, selection: &str) -> String {
        let steps = self.steps(selection);
        let changing = self.changing.as_deref().map(super::changing::text);
        let mut text = printable(&changing.unwrap_or_default()) + &self.findings(forecast);
        if !steps.is_empty() {
            text += "\nWhat to do\n";
        }
        for (at, step) in steps.iter().enumerate() {
            text += &format!("  {}. {step}\n", at + 1);
        }
        text + &printable(&self.inventory())
    }

    pub(super) fn for_reclaim(&self, is_confirmed: bool) -> String {
        let mut text = self.findings(plan);
        for hint in self.hints() {
            text += &format!("  -  {hint}\n");
        }
        if !is_confirmed && self.fields().any(|field| field.is_reclaimed) {
            text += "Nothing was changed. Add --yes to give the noise back.\n";
        }
        text
    }
}

/// One line for a field. If it is a list or a struct, the values that differ follow it.
fn lines(field: &FieldRow) -> String {
    let mut lines = vec![format!("    {:<7}  {}", field.class, field.path)];
    for ValueInWords { path, words } in field.values() {
        if path == field.path {
            lines[0] += &format!("  {words}");
        } else {
            lines.push(format!("               {path}  {words}"));
        }
    }
    lines
        .iter()
        .map(|line| format!("{}\n", line.trim_end()))
        .collect()
}

/// What the next apply by the user's own tool will do.
fn forecast(object: &ObjectRow) -> String {
    let text = match (object.next_apply, object.conflicts, object.drifts) {
        (_, Some(true), _) => "the next apply will conflict",
        (NextApply::Conflicts, None, _) => "it is unknown whether the next apply will conflict",
        (NextApply::Conflicts, _, Some(true)) => "the next apply will put the missing values back",
        (NextApply::Conflicts, _, _) => {
            "the next apply will not conflict, unless it changes one of these"
        }
        (NextApply::Leaves, _, _) => {
            "a client-side Helm upgrade leaves these as they are, unless the chart changes them"
        }
        (_, _, Some(false)) => "nothing has drifted, and the next apply cannot conflict",
        (NextApply::Forces, _, Some(true)) => {
            "it has drifted; each sync forces your values back, and never conflicts"
        }
        (NextApply::Forces, _, None) => {
            "it may have drifted; each sync forces your values back, and never conflicts"
        }
        (NextApply::Overwrites, _, _) => {
            "the next apply is client-side, so it overwrites these and will not conflict"
        }
    };
    text.to_owned()
}

fn plan(object: &ObjectRow) -> String {
    let noise = count(object.reclaimable() as u64, "field");
    match (&object.outcome, &object.manager) {
        (Some(Outcome::Error(cause)), _) => format!("failed: {cause}"),
        _ if object
            .fields
            .iter()
            .any(|field| field.grounds == Grounds::NoManifest) =>
        {
            "left alone; give its manifest with -f".to_owned()
        }
        _ if object.reclaimable() == 0 => {
            "left alone, as nothing in it is shown to be noise".to_owned()
        }
        (_, None) => "its field manager is not known; name it with --field-manager".to_owned(),
        (Some(Outcome::Reclaimed(_)), Some(manager)) => format!("gave {noise} back to {manager}"),
        (None, Some(manager)) => format!("would give {noise} back to {manager}"),
    }
}
