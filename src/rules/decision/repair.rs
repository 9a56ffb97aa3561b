//! Rewrites a sent object with stored values put back. Every other value keeps its text.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::difference::{Difference, Fix};
use crate::kube::wire::json::{Json, Kind, array, object};

/// What happens to the sent values, each by the offset at which it starts.
type Splices<'a> = BTreeMap<usize, Splice<'a>>;

#[derive(Default)]
struct Splice<'a> {
    treatment: Treatment<'a>,
    /// For an object: the members that it gains. Those under `Some(key)` go into a new map
    /// of that key, because the map that held them has vanished too.
    additions: BTreeMap<Option<&'a str>, Vec<(&'a str, &'a str)>>,
}

#[derive(Default, Clone, Copy, PartialEq, Eq)]
enum Treatment<'a> {
    #[default]
    Kept,
    /// This stored text takes its place.
    Replaced(&'a str),
    /// Its member is left out, since nothing is stored there.
    Dropped,
}

/// The text of `sent`, with each of the `noise` undone.
pub(super) fn repair<'a>(
    stored: Json<'a>,
    sent: Json<'a>,
    noise: impl Iterator<Item = &'a Difference>,
) -> Vec<u8> {
    let mut splices = Splices::new();
    let offset = stored.span().start;
    for difference in noise {
        let old = difference
            .stored
            .as_ref()
            .map(|span| &stored.raw()[span.start - offset..span.end - offset]);
        match (&difference.fix, &difference.sent, old) {
            (Some(Fix::Restore), Some(span), _) => {
                splices.entry(span.start).or_default().treatment =
                    old.map_or(Treatment::Dropped, Treatment::Replaced);
            }
            (
                Some(Fix::Insert {
                    object: start,
                    within,
                    key,
                }),
                _,
                Some(old),
            ) => {
                let additions = &mut splices.entry(*start).or_default().additions;
                let members = additions.entry(within.as_deref()).or_default();
                members.push((key, old));
            }
            _ => {}
        }
    }
    spliced(sent, &splices).into_owned().into_bytes()
}

fn treatment<'a>(value: Json<'_>, splices: &Splices<'a>) -> Treatment<'a> {
    let splice = splices.get(&value.span().start);
    splice.map_or(Treatment::Kept, |splice| splice.treatment)
}

/// The text of a sent value, with the splices at and beneath it.
fn spliced<'a>(value: Json<'a>, splices: &Splices<'a>) -> Cow<'a, str> {
    if let Treatment::Replaced(stored) = treatment(value, splices) {
        return stored.into();
    }
    if splices.range(value.span()).next().is_none() {
        return value.raw().into();
    }
    if value.kind() == Kind::Array {
        let elements = value.elements().map(|element| spliced(element, splices));
        return array(&Vec::from_iter(elements)).into();
    }

    let own = splices.get(&value.span().start);
    let additions = own.iter().flat_map(|splice| &splice.additions);
    let mut members = Vec::new();
    for (key, member) in value.members() {
        // A map that was sent as null makes way for the one that is put back.
        let is_put_back = additions.clone().any(|(within, _)| *within == Some(&*key));
        if treatment(member, splices) != Treatment::Dropped && !is_put_back {
            members.push((key, spliced(member, splices)));
        }
    }
    for (within, added) in additions {
        match within {
            Some(map) => members.push(((*map).into(), object(added.clone()).into())),
            None => members.extend(added.iter().map(|&(key, text)| (key.into(), text.into()))),
        }
    }
    object(members).into()
}
