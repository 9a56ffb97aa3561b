//! Tells what a PUT means from what its serializer did.
//!
//! [`decide`] is the one entry. It has `compare` list the [`Difference`]s between the write and the
//! stored object, each with its [`Cause`]. `verdict` adds those up to a [`Decision`]: a [`FinalizerPatch`], a
//! body that `repair` has mended, or the original. Protobuf goes the same way through `view` if the
//! caller's types are known, and else through `protobuf`.
//!
//! `judged` has those steps in their order. Under `others: keep`, `others` first puts back what the
//! write would erase. `update` brings a caller's own PATCH to the same rule.
//!
//! For a stale write, [`rebase`] and [`merge`] carry a decision to a newer version. What is then sent,
//! and what follows a refusal, is up to `update`.

mod compare;
mod difference;
mod empty;
mod identity;
mod input;
mod judged;

mod finalizer_patch;
mod likeness;
pub mod merge;
mod metadata;
pub(crate) mod others;
mod own_status;
mod ownership;
mod pairing;

mod protobuf;
mod reason;
pub mod rebase;
mod repair;
mod respelling;
mod stored_spelling;
#[cfg(test)]
mod tests;
mod throttle;
mod trail;
mod typing;
mod unseen_changes;
mod unstored;
mod verdict;
mod view;
mod wake;

use std::collections::BTreeSet;

use crate::kube::api::Encoding;
use crate::kube::go_types::GoKind;
use crate::kube::object::ObjectMeta;
use crate::kube::wire::json::Document;
pub use difference::{Cause, Class, Difference, MAX_DIFFERENCE_BYTES};
pub use finalizer_patch::FinalizerPatch;
pub use input::{Basis, Write};
use judged::{Side, judge};
pub use others::Kept;
pub use own_status::StatusChanges;
pub use reason::{Action, Reason};
pub use stored_spelling::SentQuantities;
pub(crate) use throttle::{THROTTLE_PERIOD, Throttled};
pub use typing::Typing;
pub use unseen_changes::{Awareness, UnseenChanges};
pub use unstored::may_show_defaults;
pub use verdict::{Decision, Verdict};
pub use wake::{OwedWake, is_safe_to_wake};

/// Compares a write with the object that is stored at its `resourceVersion`.
pub fn decide(write: Write<'_>, basis: &Basis) -> Verdict {
    if !write.settings.ignore_with_finalizers.is_empty() && changes_finalizers(write, basis) {
        let settings = &write.settings.with_finalizers();
        return decide(Write { settings, ..write }, basis);
    }
    let verdict = match write.encoding {
        Encoding::Json => decide_json(write, basis),
        Encoding::Protobuf => match view::decide(write, basis) {
            Some(verdict) => Ok(verdict),
            None => protobuf::decide(write, &basis.stored),
        },
    };
    let mut verdict = verdict
        .and_then(|verdict| locked(verdict, write, basis))
        .unwrap_or_else(Verdict::forward);
    if verdict.typing != Typing::Fitted {
        verdict.typing = Typing::without_fit(write, basis);
    }
    verdict.wants_types = verdict.typing == Typing::None && could_be_by_type(write, &verdict);
    verdict
}

/// The differences between `stored` and the JSON of a write, on the caller's word that `kind` wrote
/// it. This is for a write that was made long ago, so that its bytes can no longer be checked.
pub(crate) fn differences(
    write: Write<'_>,
    basis: &Basis,
    stored: &[u8],
    kind: Option<GoKind<'_>>,
) -> Result<Vec<Difference>, Reason> {
    let stored = Document::parse(stored)?;
    let sent = Document::parse(write.body)?;
    compare::compare(
        write,
        basis,
        stored.root(),
        sent.root(),
        kind.map(|kind| kind.root),
        // Such a write is most often the one that added the controller's finalizer.
        true,
    )
}

/// Gives a repair the stored version, if its caller has set none.
fn locked(mut verdict: Verdict, write: Write<'_>, basis: &Basis) -> Result<Verdict, Reason> {
    if verdict.is_unlocked
        && let Decision::Repair(body) = &verdict.decision
    {
        let version = ObjectMeta::read(write.encoding, &basis.stored)?.version;
        let body = write
            .encoding
            .codec()
            .with_version(body, &version)
            .ok_or(Reason::Malformed)?;
        verdict.decision = Decision::Repair(body.into());
    }
    Ok(verdict)
}

fn changes_finalizers(write: Write<'_>, basis: &Basis) -> bool {
    let [stored, sent] = [&basis.stored, write.body]
        .map(|object| ObjectMeta::read(write.encoding, object).unwrap_or_default());
    rebase::FinalizerChange::between(&stored.finalizers, &sent.finalizers).is_some()
}

/// Whether knowing the caller's Go type would have helped: it may turn a blocking difference into noise.
fn could_be_by_type(write: Write<'_>, verdict: &Verdict) -> bool {
    // Without types, a Go controller is not shown its own spelling of these.
    let keeps_a_quantity = verdict
        .withheld()
        .any(|difference| difference.cause == Cause::Quantity);
    keeps_a_quantity && write.body.starts_with(b"{\"kind\":")
        || verdict.blocking().any(|difference| match write.encoding {
            Encoding::Protobuf => !difference.path.pointer.starts_with("/metadata/"),
            // TypeMeta comes first in a Go struct, and has its kind first.
            Encoding::Json if !write.body.starts_with(b"{\"kind\":") => false,
            Encoding::Json => match difference.cause {
                Cause::EmptyAppears | Cause::EmptyVanishes | Cause::Removed => true,
                Cause::Added => {
                    let body = verdict
                        .composed
                        .as_ref()
                        .map_or(write.body, String::as_bytes);
                    let sent = difference.sent.clone().map(|span| &body[span]);
                    matches!(sent, Some(b"0" | b"false" | b"{}" | b"\"\""))
                }
                _ => difference.may_be_duration,
            },
        })
}

fn decide_json(write: Write<'_>, basis: &Basis) -> Result<Verdict, Reason> {
    let sent = Document::parse(write.body)?;
    let stored = Document::parse(&basis.stored).map_err(|_| Reason::LookupFailed)?;
    let meta = ObjectMeta::of_json(sent.root())?;
    let stored_meta = ObjectMeta::of_json(stored.root())?;
    meta.check_against(&stored_meta, write, basis.is_custom(write.target))?;

    let kind = if meta.kind.is_empty() {
        &stored_meta.kind
    } else {
        &meta.kind
    };
    let kinds = typing::candidates(write, basis, kind, |kind| {
        kind.root.wrote(write.body, sent.root())
    });
    let mut keys_beyond_type = BTreeSet::new();
    if kinds.is_empty() {
        keys_beyond_type = typing::keys_beyond(write, basis, kind, sent.root());
    }
    let stored = Side {
        object: stored.root(),
        meta: stored_meta,
    };
    let sent = Side {
        object: sent.root(),
        meta,
    };
    let mut verdict = judge(write, basis, &stored, sent, &kinds)?;
    verdict.keys_beyond_type = keys_beyond_type;
    Ok(verdict)
}
