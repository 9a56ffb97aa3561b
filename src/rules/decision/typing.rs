//! Which of the caller's Go types wrote a body.

use std::collections::{BTreeSet, HashSet};

use std::hash::Hash;

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use super::difference::{Cause, Class, Difference};
use super::input::{Basis, Write};
use crate::kube::go_types::GoKind;
use crate::kube::wire::json::Json;

/// What part types had in a verdict.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Typing {
    Fitted,
    /// There were types, but none of them wrote this body.
    Unfitted,
    None,
    /// The settings leave them unused.
    Ignored,
}

impl Typing {
    /// For a write that is decided without a type.
    pub(super) fn without_fit(write: Write<'_>, basis: &Basis) -> Self {
        if !write.settings.uses_types() {
            return Self::Ignored;
        }
        if basis.types.is_empty() {
            Self::None
        } else {
            Self::Unfitted
        }
    }
}

/// The types named `kind` that fit. Two versions of a kind often both do, so those in a package of
/// another API version are set aside, unless no other fits.
pub(super) fn candidates<'a>(
    write: Write<'_>,
    basis: &'a Basis,
    kind: &str,
    fits: impl Fn(&GoKind<'a>) -> bool,
) -> Vec<GoKind<'a>> {
    if !write.settings.uses_types() {
        return Vec::new();
    }
    let (preferred, others): (Vec<_>, Vec<_>) = basis
        .types
        .kinds(kind)
        .partition(|kind| !kind.is_of_another_version(&write.target.version));
    let mut fitting: Vec<_> = preferred.into_iter().filter(&fits).collect();
    if fitting.is_empty() {
        fitting.extend(others.into_iter().filter(fits));
    }
    // A kind with a marshaller of its own could have written anything.
    if fitting.iter().any(|kind| !kind.root.is_struct()) {
        fitting.clear();
    }
    fitting
}

/// For a body that no type fits: the keys in it that any of the types named `kind` lacks.
pub(super) fn keys_beyond(
    write: Write<'_>,
    basis: &Basis,
    kind: &str,
    sent: Json<'_>,
) -> BTreeSet<String> {
    let mut keys = BTreeSet::new();
    for kind in basis.types.kinds(kind) {
        if !kind.is_of_another_version(&write.target.version) {
            keys.extend(kind.root.keys_beyond(write.body, sent));
        }
    }
    keys
}

/// Keeps as noise only what two types agree on.
pub(super) fn agree(mut ours: Vec<Difference>, theirs: Vec<Difference>) -> Vec<Difference> {
    let their_view: HashSet<_> = theirs.iter().map(identity).collect();
    for disputed in ours
        .iter_mut()
        .filter(|ours| !their_view.contains(&identity(ours)))
    {
        disputed.cause = Cause::Changed;
    }

    let our_view: HashSet<_> = ours.iter().map(identity).collect();
    for difference in theirs {
        if difference.cause.class() == Class::Edit && !our_view.contains(&identity(&difference)) {
            ours.push(difference);
        }
    }
    ours
}

/// What two types have to agree on: where a difference is in both texts, and its class.
fn identity(difference: &Difference) -> impl Hash + Eq + use<> {
    (
        difference.stored.clone(),
        difference.sent.clone(),
        difference.cause.class() as u8,
    )
}
