//! Brings a caller's own PATCH to the rule, by the object that it would leave.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Keeping, Objects, claimed_prefixes, is_a_map_of_marks, keep, prefix};
use crate::kube::dry_run;
use crate::kube::object::ObjectMeta;
use crate::kube::patch_kind::PatchKind;
use crate::kube::wire::json::{self, Document, Json, with_member};
use crate::rules::decision::{Basis, Throttled, Write};

/// Why the rule was not applied.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Unkept {
    /// Only the server can say what the patch makes of the object.
    NeedsResult,
    /// It is the server's to answer: it is stale, or it edits `managedFields`.
    Passed,
    Unreadable,
}

/// Applies the rule to the patch that is the body of `write`. `from_server` is its result by the server.
pub(crate) fn keep_from_patch(
    write: Write<'_>,
    kind: PatchKind,
    basis: &Basis,
    from_server: Option<&[u8]>,
) -> Result<Keeping, Unkept> {
    let patch = parse(write.body)?;
    let stored = parse(&basis.stored)?;
    let (patch, stored) = (patch.root(), stored.root());
    let stored_meta = ObjectMeta::of_json(stored).or(Err(Unkept::Unreadable))?;

    let own_result = kind.result(patch, &basis.stored);
    let is_from_server = own_result.is_none();
    let result = match (own_result, from_server) {
        (Some(result), _) => result,
        (None, Some(result)) => as_written(write, kind, basis, result).ok_or(Unkept::Unreadable)?,
        (None, None) => return Err(Unkept::NeedsResult),
    };
    let result = parse(result.as_bytes())?;
    // A dry run shows the managers as they would be.
    let edits_managers = !is_from_server && !same_managers(stored, result.root());
    let version = result.root().pointer("/metadata/resourceVersion");
    let is_locked = kind.sets_version(patch);
    let is_stale =
        is_locked && !is_from_server && version.is_none_or(|own| own.text() != stored_meta.version);
    if edits_managers || is_stale {
        return Err(Unkept::Passed);
    }

    let sent = as_write(result.root(), stored);
    let sent = parse(sent.as_bytes())?;
    let objects = Objects {
        stored,
        sent: sent.root(),
        viewed_as: None,
        is_unlocked: !is_locked,
        sets_finalizers: kind.sets_finalizers_blindly(patch),
    };
    keep(write, basis, &stored_meta, objects).or(Err(Unkept::Unreadable))
}

/// Which of its changes are throttled. The arguments are those of [`keep_from_patch`].
pub(crate) fn throttled_in_patch(
    write: Write<'_>,
    kind: PatchKind,
    basis: &Basis,
    from_server: Option<&[u8]>,
) -> Result<Throttled, Unkept> {
    // An apply may be YAML.
    let patch = parse(write.body).ok();
    let own_result = patch.and_then(|patch| kind.result(patch.root(), &basis.stored));
    let result = own_result.as_ref().map(String::as_bytes).or(from_server);
    let (result, stored) = (
        parse(result.ok_or(Unkept::NeedsResult)?)?,
        parse(&basis.stored)?,
    );
    let version = |object: &Document<'_>| {
        Some(
            object
                .root()
                .pointer("/metadata/resourceVersion")?
                .text()
                .into_owned(),
        )
    };
    if version(&result) != version(&stored) {
        return Err(Unkept::Passed);
    }
    let result = as_write(result.root(), stored.root());
    Ok(Throttled::in_result(
        Write {
            body: result.as_bytes(),
            ..write
        },
        basis,
    ))
}

/// What a patch adds to [`Basis::own_prefixes`], as far as it shows that by itself.
pub(crate) fn claimed_by_patch(patch: Json<'_>) -> BTreeSet<String> {
    let mut claimed = BTreeSet::new();
    claimed_prefixes(patch, None, &mut claimed);
    for operation in patch
        .elements()
        .filter(|operation| operation.text_at("op") == "add")
    {
        if let [.., map, key] = &Vec::from_iter(json::steps(&operation.text_at("path")))[..]
            && is_a_map_of_marks(map)
        {
            claimed.insert(prefix(key).to_owned());
        }
    }
    claimed
}

fn parse(text: &[u8]) -> Result<Document<'_>, Unkept> {
    Document::parse(text).or(Err(Unkept::Unreadable))
}

/// The server's result, without what the server has added by itself.
fn as_written(write: Write<'_>, kind: PatchKind, basis: &Basis, result: &[u8]) -> Option<String> {
    let [stored, patch, result] =
        [&basis.stored, write.body, result].map(|text| serde_json::from_slice::<Value>(text).ok());
    let (stored, patch, mut result) = (stored?, patch?, result?);
    if kind != PatchKind::Json && !basis.is_custom(write.target) {
        dry_run::undo_defaults(&patch, &mut result, kind == PatchKind::Merge);
    }
    dry_run::undo_allocations(&write.target.resource, &stored, &patch, &mut result);
    Some(result.to_string())
}

fn same_managers<'a>(stored: Json<'a>, result: Json<'a>) -> bool {
    let [old, new] = [stored, result].map(|object| object.pointer("/metadata/managedFields"));
    old.zip(new).is_none_or(|(old, new)| old.same(new))
}

/// A patch's result with the stored object's version and managers, which is what a PUT would have.
fn as_write(result: Json<'_>, stored: Json<'_>) -> String {
    let mut metadata = serde_json::json!({});
    for (source, is_servers) in [(result, false), (stored, true)] {
        for (key, value) in source.get("metadata").into_iter().flat_map(Json::members) {
            if matches!(&*key, "managedFields" | "resourceVersion") == is_servers {
                metadata[&*key] = serde_json::from_str(value.raw()).unwrap_or_default();
            }
        }
    }
    with_member(Some(result), "metadata", &metadata.to_string())
}
