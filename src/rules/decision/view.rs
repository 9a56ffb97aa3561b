//! Decides a protobuf write by seeing it as JSON, through the caller's Go type.

use super::input::{Basis, Write};
use super::judged::{Side, judge};
use super::typing;
use super::verdict::{Decision, Verdict};
use crate::kube::go_types::{GoKind, protobuf};
use crate::kube::object::ObjectMeta;
use crate::kube::wire::json::Document;
use crate::kube::wire::protobuf::Envelope;

/// Decides a protobuf write by the caller's types. `None` if they cannot tell. Each type has names of its own, so several have to agree on the
/// whole decision.
pub(super) fn decide(write: Write<'_>, basis: &Basis) -> Option<Verdict> {
    if basis.types.is_empty() {
        return None;
    }
    let sent = Envelope::parse(write.body)?;
    let stored = Envelope::parse(&basis.stored)?;
    let meta = ObjectMeta::of_protobuf(&sent)?;
    let stored_meta = ObjectMeta::of_protobuf(&stored)?;
    meta.check_against(&stored_meta, write, false).ok()?;

    let kind = if sent.kind.is_empty() {
        stored.kind
    } else {
        sent.kind
    };
    let fitting = typing::candidates(write, basis, kind, |kind| {
        protobuf::view(kind.root, &sent.object).is_some_and(|view| view.fits)
    });
    let mut verdicts = fitting
        .into_iter()
        .map(|kind| decide_as(kind, write, basis, &stored_meta, meta.clone()));
    let first = verdicts.next()??;
    verdicts
        .all(|other| other.is_some_and(|other| other.decision == first.decision))
        .then_some(first)
}

fn decide_as(
    kind: GoKind<'_>,
    write: Write<'_>,
    basis: &Basis,
    stored_meta: &ObjectMeta,
    meta: ObjectMeta,
) -> Option<Verdict> {
    let codec = write.encoding.codec();
    let stored = codec.view(&basis.stored, Some(kind.root))?;
    let sent = codec.view(write.body, Some(kind.root))?;
    let stored = Document::parse(&stored).ok()?;
    let sent = Document::parse(&sent).ok()?;
    let stored = Side {
        object: stored.root(),
        meta: stored_meta.clone(),
    };
    let sent = Side {
        object: sent.root(),
        meta,
    };
    let mut verdict = judge(write, basis, &stored, sent, &[kind]).ok()?;
    if let Decision::Repair(view) = &verdict.decision {
        verdict.decision =
            Decision::Repair(codec.encode(view, Some(kind.root), write.body)?.into());
    }
    // These are places in the views, which end here.
    for difference in &mut verdict.differences {
        difference.stored = None;
        difference.sent = None;
    }
    Some(verdict)
}
