//! The steps that a JSON write and a view of a protobuf one have in common: keep others' entries,
//! compare, conclude and repair.

use super::input::{Basis, Write};
use super::others::{self, Objects};
use super::reason::Reason;
use super::rebase::FinalizerChange;
use super::verdict::{Decision, Verdict};
use super::{compare, repair, typing};
use crate::kube::api::Encoding;
use crate::kube::go_types::GoKind;
use crate::kube::object::ObjectMeta;
use crate::kube::wire::json::{Document, Json};

/// One object as JSON, with its identity.
pub(super) struct Side<'a> {
    pub(super) object: Json<'a>,
    pub(super) meta: ObjectMeta,
}

/// Decides a write. `kinds` are the Go types that may have written it. A repair's body is JSON, and
/// has the version that the caller has sent, if any.
pub(super) fn judge<'a>(
    write: Write<'a>,
    basis: &'a Basis,
    stored: &Side<'a>,
    sent: Side<'a>,
    kinds: &[GoKind<'a>],
) -> Result<Verdict, Reason> {
    let first_type = kinds.first().map(|kind| kind.root);
    let is_unlocked = sent.meta.is_unlocked();
    let objects = Objects {
        stored: stored.object,
        sent: sent.object,
        viewed_as: first_type.filter(|_| write.encoding == Encoding::Protobuf),
        is_unlocked,
        sets_finalizers: is_unlocked,
    };
    let keeping = others::keep(write, basis, &stored.meta, objects)?;

    // From here on, the write is judged as if the caller had sent the others' entries itself.
    let composed = keeping
        .object
        .as_ref()
        .map(|text| Document::parse(text.as_bytes()))
        .transpose()?;
    let object = composed.as_ref().map_or(sent.object, Document::root);
    let mut meta = sent.meta;
    meta.version.clone_from(&stored.meta.version);
    if composed.is_some() {
        let finalizers = object
            .pointer("/metadata/finalizers")
            .into_iter()
            .flat_map(Json::elements);
        meta.finalizers = finalizers
            .map(|finalizer| finalizer.text().into_owned())
            .collect();
    }

    let is_beside_finalizers =
        FinalizerChange::between(&stored.meta.finalizers, &meta.finalizers).is_some();
    let compare = |of_type| {
        compare::compare(
            write,
            basis,
            stored.object,
            object,
            of_type,
            is_beside_finalizers,
        )
    };
    let mut differences = compare(first_type)?;
    for other in kinds.iter().skip(1) {
        differences = typing::agree(differences, compare(Some(other.root))?);
    }
    if is_unlocked {
        differences.retain(|difference| difference.path.pointer != "/metadata/resourceVersion");
    }

    let mut verdict = Verdict::conclude(
        write,
        &stored.meta,
        meta,
        differences,
        kinds.first().copied(),
    );
    let is_composed = composed.is_some() || is_unlocked;
    if verdict.needs_repair() || is_composed && verdict.decision == Decision::Forward {
        let body = repair::repair(stored.object, object, verdict.withheld());
        verdict.decision = Decision::Repair(body.into());
    }
    verdict.is_unlocked = is_unlocked;
    verdict.kept = keeping.kept;
    verdict.claimed = keeping.claimed;
    verdict.composed = keeping.object;
    Ok(verdict)
}
