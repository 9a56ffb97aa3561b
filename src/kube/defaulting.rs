//! What the server fills in by itself, by which a part that was built from nothing is told from one
//! that was read.

use super::wire::json::Json;

/// Two fields of each struct that the server always fills in, and that every client has known for years:
/// <https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/apis/core/v1/defaults.go> and its
/// neighbours in `apps`, `batch` and `admissionregistration`. A controller may well reset one of them.
const ALWAYS_FILLED: [[&str; 2]; 8] = [
    ["dnsPolicy", "schedulerName"],
    ["terminationMessagePath", "terminationMessagePolicy"],
    ["revisionHistoryLimit", "progressDeadlineSeconds"],
    ["revisionHistoryLimit", "podManagementPolicy"],
    ["revisionHistoryLimit", "updateStrategy"],
    ["successfulJobsHistoryLimit", "failedJobsHistoryLimit"],
    ["sessionAffinity", "ipFamilyPolicy"],
    ["matchPolicy", "objectSelector"],
];

fn has(object: Json<'_>, key: &str) -> bool {
    // The empty selector is a value.
    object
        .get(key)
        .is_some_and(|value| !matches!(value.raw(), "null" | "\"\""))
}

/// Whether a whole object lacks what the server gave it when it was created.
pub(crate) fn lacks_identity(stored: Json<'_>, sent: Json<'_>) -> bool {
    let Some((stored, sent)) = stored.get("metadata").zip(sent.get("metadata")) else {
        return false;
    };
    let mut keys = ["uid", "creationTimestamp"].into_iter();
    keys.any(|key| has(stored, key) && !has(sent, key))
}

/// Whether a struct of a built-in kind lacks its defaults, or every element of a list does.
pub(crate) fn lacks_defaults(stored: Json<'_>, sent: Json<'_>) -> bool {
    let stored = stored.elements().next().unwrap_or(stored);
    ALWAYS_FILLED.iter().any(|pair| {
        let lacks_both = |part| !pair.iter().any(|key| has(part, key));
        let is_filled = pair.iter().all(|key| has(stored, key));
        // An empty list shows nothing.
        is_filled && sent.raw() != "[]" && lacks_both(sent) && sent.elements().all(lacks_both)
    })
}
