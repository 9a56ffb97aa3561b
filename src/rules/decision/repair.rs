//! Rewrites a sent object with stored values put back. Every other value keeps its text.

use std::collections::BTreeMap;

use super::difference::{Difference, Fix};
use crate::kube::wire::json::{Json, Kind, quote};

/// What happens to the sent values, each by the offset at which it starts.
type Splices<'a> = BTreeMap<usize, Splice<'a>>;

#[derive(Default)]
struct Splice<'a> {
    fate: Treatment<'a>,
    /// For an object: the members that it gains, as text. Those under `Some(key)` go into a new map
    /// of that key, because the map that held them has vanished too.
    additions: BTreeMap<Option<&'a str>, Vec<String>>,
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
                splices.entry(span.start).or_default().fate =
                    old.map_or(Treatment::Dropped, Treatment::Replaced);
            }
            (
                Some(Fix::Insert {
                    object,
                    within,
                    key,
                }),
                _,
                Some(old),
            ) => {
                let additions = &mut splices.entry(*object).or_default().additions;
                let members = additions.entry(within.as_deref()).or_default();
                members.push(format!("{}:{old}", quote(key)));
            }
            _ => {}
        }
    }
    let mut text = String::with_capacity(sent.raw().len());
    write(sent, &splices, &mut text);
    text.into_bytes()
}

fn fate<'a>(value: Json<'_>, splices: &Splices<'a>) -> Treatment<'a> {
    splices
        .get(&value.span().start)
        .map_or(Treatment::Kept, |splice| splice.fate)
}

fn write(value: Json<'_>, splices: &Splices<'_>, text: &mut String) {
    if let Treatment::Replaced(stored) = fate(value, splices) {
        return text.push_str(stored);
    }
    if splices.range(value.span()).next().is_none() {
        return text.push_str(value.raw());
    }
    if value.kind() == Kind::Array {
        text.push('[');
        for element in value.elements() {
            write(element, splices, text);
            text.push(',');
        }
        return close(text, ']');
    }
    write_object(value, splices, text);
}

fn write_object(object: Json<'_>, splices: &Splices<'_>, text: &mut String) {
    let untouched = Splice::default();
    let additions = &splices
        .get(&object.span().start)
        .unwrap_or(&untouched)
        .additions;
    text.push('{');
    for (key, member) in object.members() {
        // A map that was sent as null makes way for the one that is put back.
        let is_put_back = additions.keys().any(|within| *within == Some(&*key));
        if fate(member, splices) != Treatment::Dropped && !is_put_back {
            text.push_str(&quote(&key));
            text.push(':');
            write(member, splices, text);
            text.push(',');
        }
    }
    for (within, members) in additions {
        let members = members.join(",");
        match within {
            Some(map) => text.push_str(&format!("{}:{{{members}}},", quote(map))),
            None => text.push_str(&format!("{members},")),
        }
    }
    close(text, '}');
}

/// Ends a list or an object, each of whose parts was followed by a comma.
fn close(text: &mut String, bracket: char) {
    if text.ends_with(',') {
        text.pop();
    }
    text.push(bracket);
}
