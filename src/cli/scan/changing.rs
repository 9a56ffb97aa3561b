//! The objects that keep changing, for a person to read.

use crate::kube::wire::json::quote;
use crate::rules::loops::Pattern;
use crate::tools::scan::Changing;

pub(super) fn text(all: &[Changing]) -> String {
    if all.is_empty() {
        return "Nothing keeps changing.\n\n".to_owned();
    }
    let mut text = "What keeps changing\n".to_owned();
    for row in all {
        let Changing {
            resource,
            namespace,
            name,
            per_minute,
            pattern,
            ..
        } = row;
        let slash = if namespace.is_empty() { "" } else { "/" };
        let managers = Vec::from_iter(row.managers.iter().map(String::as_str)).join(" and ");
        let by = if managers.is_empty() { "" } else { ", by " };
        text += &format!(
            "  {resource} {namespace}{slash}{name}: {per_minute} times a minute{by}{managers}\n"
        );
        for path in &row.paths {
            text += &format!("    Path     {path}\n");
        }
        text += &format!("    Pattern  {pattern}\n    Cure     {}\n", cure(row));
    }
    text + "\n"
}

fn cure(row: &Changing) -> String {
    let paths = Vec::from_iter(row.paths.iter().map(|path| quote(path))).join(", ");
    let is_in_status = row.paths.iter().any(|path| path.starts_with("/status"));
    let (whose, setting) = match row.pattern {
        Pattern::Timestamp | Pattern::Stamp => ("its writer", format!("throttle: [{paths}]")),
        Pattern::Fight if is_in_status => {
            return "No setting: let only one of them set that value".to_owned();
        }
        Pattern::Fight if row.removes => ("the one that erases", "others: keep".to_owned()),
        Pattern::Fight => (
            "the one that should give way",
            format!("ignoreIfOwnedByOthers: [{paths}]"),
        ),
        Pattern::Recreation => {
            return "No setting. If the controller has the sidecar, give that its Go types"
                .to_owned();
        }
        Pattern::Flip | Pattern::Growth => {
            return "No setting: this is in the controller's own logic".to_owned();
        }
    };
    format!(
        "Give {whose} the sidecar, with the rule {{resource: {}, {setting}}}",
        row.resource
    )
}
