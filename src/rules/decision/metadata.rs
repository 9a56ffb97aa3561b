//! The fields of an object's own metadata that the server treats specially. These rules need no
//! schema.
//!
//! See `BeforeUpdate` in
//! <https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/registry/rest/update.go>.

use super::difference::Cause;
use crate::kube::scalar::time;
use crate::kube::wire::json::{Json, Kind};

/// The cause of a difference at `metadata.<key>`, or `None` where the general rules decide.
pub(super) fn cause<'a>(
    key: &str,
    stored: Option<Json<'a>>,
    sent: Option<Json<'a>>,
    is_custom: bool,
) -> Option<Cause> {
    let stored = stored.filter(|value| !value.is_null());
    let sent = sent.filter(|value| !value.is_null());
    let ignored = match key {
        "finalizers" if !are_empty(&[stored, sent], Kind::Array) => return Some(Cause::Finalizers),
        "deletionTimestamp" if stored.zip(sent).is_some_and(|(a, b)| same_time(a, b)) => {
            return Some(Cause::Time);
        }
        "managedFields" => return Some(managed_fields_cause(stored, sent, is_custom)),
        "finalizers" => true,
        "generation" => sent.is_none_or(|sent| sent.raw().parse::<i64>().is_ok()),
        "creationTimestamp" => sent.is_none_or(|sent| time::parse(&sent.text()).is_some()),
        "selfLink" => sent.is_none_or(|sent| sent.kind() == Kind::String),
        "uid" | "namespace" => are_empty(&[sent], Kind::String),
        "deletionTimestamp" | "deletionGracePeriodSeconds" => sent.is_none(),
        "labels" | "annotations" => are_empty(&[stored, sent], Kind::Object),
        "ownerReferences" => are_empty(&[stored, sent], Kind::Array),
        _ => false,
    };
    ignored.then_some(Cause::Server)
}

/// Whether each value is absent, or is the empty one of this kind.
fn are_empty(values: &[Option<Json<'_>>], kind: Kind) -> bool {
    values
        .iter()
        .flatten()
        .all(|value| value.is_blank() && value.kind() == kind)
}

fn same_time<'a>(a: Json<'a>, b: Json<'a>) -> bool {
    time::same(&a.text(), &b.text())
}

/// The cause of a difference in `managedFields`. See `decodeLiveOrNew` and `isResetManagedFields` in
/// <https://github.com/kubernetes/apimachinery/blob/v0.34.3/pkg/util/managedfields/internal/fieldmanager.go>.
fn managed_fields_cause<'a>(
    stored: Option<Json<'a>>,
    sent: Option<Json<'a>>,
    is_custom: bool,
) -> Cause {
    let Some(sent) = sent else {
        return Cause::Server;
    };
    if sent.kind() != Kind::Array {
        return Cause::Changed;
    }
    // An empty list resets ownership, but a custom resource's is read as an absent one.
    if sent.is_blank() && (is_custom || stored.is_none()) {
        return Cause::Server;
    }
    let Some(stored) = stored.filter(|stored| stored.elements().count() == sent.elements().count())
    else {
        return Cause::Changed;
    };
    if same_entries(stored, sent, &[]) {
        return Cause::Server;
    }
    // Up to Kubernetes 1.21 an entry had no such field, so those clients drop it from all.
    let is_old_client = sent
        .elements()
        .all(|entry| entry.get("subresource").is_none());
    // In a protobuf write, their type has no name for it either.
    if is_old_client && same_entries(stored, sent, &["subresource", "#8"]) {
        return Cause::Managers;
    }
    Cause::Changed
}

fn same_entries<'a>(stored: Json<'a>, sent: Json<'a>, may_lack: &[&str]) -> bool {
    let mut pairs = stored.elements().zip(sent.elements());
    pairs.all(|(stored, sent)| same_entry(stored, sent, may_lack))
}

/// Clients in other languages respell each entry's time, and write nulls for what it lacks.
fn same_entry<'a>(stored: Json<'a>, sent: Json<'a>, may_lack: &[&str]) -> bool {
    if stored.raw() == sent.raw() {
        return true;
    }
    sent.kind() == Kind::Object
        && stored.join(sent).all(|(key, a, b)| match (a, b) {
            (Some(a), Some(b)) => a.same(b) || key == "time" && same_time(a, b),
            (None, Some(b)) => b.is_null() || b.raw() == "\"\"",
            (_, None) => may_lack.contains(&&*key),
        })
}
