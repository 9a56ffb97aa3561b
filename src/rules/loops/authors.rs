//! Who has made one change, by `managedFields` after it.

use super::sketch::{Became, PathStep, ValueChange};
use crate::kube::element_key::ElementKey;
use crate::kube::managed_fields::{FieldSet, Manager, Step};
use crate::kube::wire::json::Json;

/// The writer of a value becomes its only owner. `None` for a removal, which leaves none.
pub(super) fn author<'a>(
    change: &ValueChange,
    object: Json<'_>,
    managers: &'a [Manager],
) -> Option<&'a str> {
    (change.became != Became::Less).then_some(())?;
    let reach =
        |manager: &Manager| steps_left(&manager.fields, object, &change.path, change.became);
    // Whoever has made a map owns it, and its keys can have owners of their own.
    let nearest = managers.iter().filter_map(reach).min()?;
    let mut owners = managers.iter().filter(|own| reach(own) == Some(nearest));
    let only = owners.next().filter(|_| owners.next().is_none());
    only.map(|manager| &*manager.name)
}

/// The manager that has made a child, which is the one that builds it again from nothing.
pub(super) fn maker(managers: &[Manager]) -> Option<&str> {
    let path = ["metadata", "ownerReferences"].map(Step::member);
    let mut updaters = managers.iter().filter(|manager| !manager.is_apply);
    Some(
        &updaters
            .find(|manager| manager.fields.at(&path).is_some())?
            .name,
    )
}

/// How far above the end of `path` these fields own something on it, if they do.
fn steps_left(
    fields: &FieldSet,
    value: Json<'_>,
    path: &[PathStep],
    became: Became,
) -> Option<usize> {
    let element = |element: Json<'_>| {
        let (first, _) = fields.elements().next()?;
        let names = Vec::from_iter(first.fields().map(|(name, _)| name));
        fields.get(&Step::Element(ElementKey::of(element, &names)?))
    };
    let (next, rest) = match path {
        // A list or a struct that is owned as a whole.
        _ if fields.is_leaf() => return fields.owns_itself().then_some(path.len()),
        [] => {
            let has_the_last = || value.elements().last().and_then(element).is_some();
            return (became != Became::Longer || has_the_last()).then_some(0);
        }
        [PathStep::Member(key), rest @ ..] => (fields.member(key).zip(value.get(key)), rest),
        [PathStep::Index(at), rest @ ..] => {
            let own = value.elements().nth(*at);
            (own.and_then(element).zip(own), rest)
        }
    };
    next.and_then(|(fields, value)| steps_left(fields, value, rest, became))
}
