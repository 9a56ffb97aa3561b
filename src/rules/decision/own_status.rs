//! Who has changed what between a stale status write's read and the live object, for
//! `ownStatus: overwrite`.
//!
//! The write takes back all that its own manager has changed in the status since, also where it has the
//! value that it read. So the caller's own part is the one that it sent.

use std::collections::BTreeSet;

use super::merge::is_same_but_for_spelling;
use crate::kube::managed_fields::authorship::{Shares, is_written_by};
use crate::kube::object::BOOKKEEPING;
use crate::kube::schema::SchemaPlace;
use crate::kube::wire::json::{Json, Kind};

/// The keys that lead to each changed value. A list is one value.
#[derive(Default)]
pub struct StatusChanges {
    pub(super) own: BTreeSet<Vec<String>>,
    pub(super) theirs: BTreeSet<Vec<String>>,
}

impl StatusChanges {
    /// Takes in the step from one version to the next.
    pub(super) fn see<'a>(
        &mut self,
        manager: &str,
        earlier: Json<'a>,
        later: Json<'a>,
        root: SchemaPlace<'a>,
    ) {
        let mut changed = Vec::new();
        gather(
            [Some(earlier), Some(later)],
            root,
            &mut Vec::new(),
            &mut changed,
        );
        let is_own_step = is_written_by(manager, earlier, later);
        let shares = Shares::of(manager, earlier);
        for keys in changed {
            // A removal names no writer. That of the caller's own value counts for both sides, and so is a conflict.
            let may_be_own = is_own_step.unwrap_or_else(|| shares.at(&keys).0);
            if is_own_step != Some(true) {
                self.theirs.insert(keys.clone());
            }
            if may_be_own && keys.first().is_some_and(|top| top == "status") {
                self.own.insert(keys);
            }
        }
    }
}

fn gather<'a>(
    sides: [Option<Json<'a>>; 2],
    place: SchemaPlace<'a>,
    keys: &mut Vec<String>,
    changed: &mut Vec<Vec<String>>,
) {
    let has_members = |side: &Json<'_>| side.kind() == Kind::Object && !side.is_blank();
    let is_object = |side: &Json<'_>| side.kind() == Kind::Object;
    let members: Vec<_> = match sides {
        _ if matches!(&keys[..], [top, key] if top == "metadata" && BOOKKEEPING.contains(&&**key)) =>
        {
            return;
        }
        [Some(old), Some(new)] if is_object(&old) && is_object(&new) => old.join(new).collect(),
        [Some(old), Some(new)] if is_same_but_for_spelling(old, new, place) => return,
        [Some(old), None] if has_members(&old) => old
            .members()
            .map(|(key, old)| (key, Some(old), None))
            .collect(),
        [None, Some(new)] if has_members(&new) => new
            .members()
            .map(|(key, new)| (key, None, Some(new)))
            .collect(),
        _ => return changed.push(keys.clone()),
    };
    for (key, old, new) in members {
        let place = place.member(&key);
        keys.push(key.into_owned());
        gather([old, new], place, keys, changed);
        keys.pop();
    }
}
