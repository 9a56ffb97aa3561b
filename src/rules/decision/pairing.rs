//! Pairs the elements of two lists, so that each sent element is compared with its own original.
//!
//! [`by_identity`] is for lists whose elements have keys or names. The others are for the rest.

use std::collections::{HashMap, VecDeque};

use super::likeness::likeness;
use crate::kube::element_key::ElementKey;
use crate::kube::go_types::GoPlace;

use crate::kube::go_types::Type;
use crate::kube::wire::json::{Json, Kind};

/// How sure it is that two elements belong together. That decides what may be put back in a list
/// that has an edit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Certainty {
    /// Any noise may be put back.
    Sure,
    /// They are alike, or one stands where the other stood. What a rule ignores may be put back.
    Likely,
    /// Elements have come or gone, and these two are left over. Only equal values may be put back.
    Guess,
}

/// A stored element and the sent one that came from it. A new or removed element stands alone.
pub(super) struct Pair<'a> {
    /// The index in the sent list, or in the stored one for an element that is removed.
    pub(super) at: usize,
    pub(super) moved: bool,
    pub(super) certainty: Certainty,
    pub(super) stored: Option<Json<'a>>,
    pub(super) sent: Option<Json<'a>>,
}

pub(super) struct Paired<'a> {
    pub(super) pairs: Box<dyn Iterator<Item = Pair<'a>> + 'a>,
    pub(super) reordered: bool,
}

/// Pairs by the schema's list-map keys, else by `name`. `None` if neither tells the elements apart.
///
/// A key that `is_ignored` is not used: it may differ between two elements that belong together.
pub(super) fn by_identity<'a>(
    stored: Json<'a>,
    sent: Json<'a>,
    list_keys: &'a [Box<str>],
    mut is_ignored: impl FnMut(&'a str) -> bool,
) -> Option<Paired<'a>> {
    let candidates = [list_keys.iter().map(|key| &**key).collect(), vec!["name"]];
    let mut usable = candidates
        .iter()
        .filter(|keys| !keys.is_empty() && !keys.iter().any(|key| is_ignored(key)));
    usable.find_map(|keys| by_keys(stored, sent, keys))
}

/// Pairs the elements of a list into which `ignore` rules reach. `ignored` has their paths within
/// an element.
///
/// Elements that are alike in everything are paired first, then those that differ only in what is
/// ignored, and then the rest in their order.
pub(super) fn by_likeness<'a>(
    stored: Json<'a>,
    sent: Json<'a>,
    in_go: GoPlace<'a>,
    ignored: &[&[String]],
) -> Paired<'a> {
    let old_but_for_rules = likenesses(stored, in_go, ignored);
    let new_but_for_rules = likenesses(sent, in_go, ignored);
    // Otherwise two ignored values that swap would pass as a new order.
    if old_but_for_rules == new_but_for_rules {
        return by_position(stored, sent, Certainty::Likely);
    }

    let mut matching = Matching::new(old_but_for_rules.len(), new_but_for_rules.len());
    matching.pair_alike(
        &likenesses(stored, in_go, &[]),
        &likenesses(sent, in_go, &[]),
    );
    matching.pair_alike(&old_but_for_rules, &new_but_for_rules);
    let is_edited_in_place = old_but_for_rules.len() == new_but_for_rules.len();
    matching.pair_the_rest(if is_edited_in_place {
        Certainty::Likely
    } else {
        Certainty::Guess
    });
    from_origins(&Vec::from_iter(stored.elements()), sent, matching.origins)
}

fn likenesses<'a>(list: Json<'a>, in_go: GoPlace<'a>, overlooked: &[&[String]]) -> Vec<u64> {
    list.elements()
        .map(|element| likeness(element, in_go, overlooked))
        .collect()
}

/// A pairing in the making.
struct Matching {
    /// For each sent element.
    origins: Vec<Option<Origin>>,
    /// For each stored element: whether it has yet to be paired.
    is_left: Vec<bool>,
}

impl Matching {
    fn new(stored: usize, sent: usize) -> Self {
        Self {
            origins: vec![None; sent],
            is_left: vec![true; stored],
        }
    }

    fn pair(&mut self, from: usize, at: usize, certainty: Certainty) {
        self.origins[at] = Some(Origin { from, certainty });
        self.is_left[from] = false;
    }

    /// Pairs unpaired elements that have the same hash.
    fn pair_alike(&mut self, stored: &[u64], sent: &[u64]) {
        let mut waiting = HashMap::<u64, VecDeque<usize>>::new();
        for (from, hash) in stored.iter().enumerate() {
            if self.is_left[from] {
                waiting.entry(*hash).or_default().push_back(from);
            }
        }
        for (at, hash) in sent.iter().enumerate() {
            if self.origins[at].is_none()
                && let Some(from) = waiting.get_mut(hash).and_then(VecDeque::pop_front)
            {
                self.pair(from, at, Certainty::Likely);
            }
        }
    }

    /// Pairs the unpaired elements in their order, as far as both lists have any.
    fn pair_the_rest(&mut self, certainty: Certainty) {
        let left = (0..self.is_left.len()).filter(|from| self.is_left[*from]);
        let unpaired = self.origins.iter_mut().filter(|origin| origin.is_none());
        for (origin, from) in unpaired.zip(left) {
            *origin = Some(Origin { from, certainty });
        }
    }
}

pub(super) fn by_position<'a>(
    stored: Json<'a>,
    sent: Json<'a>,
    certainty: Certainty,
) -> Paired<'a> {
    let mut stored = stored.elements();
    let mut sent = sent.elements();
    let pairs = (0..).map(move |at| Pair {
        at,
        moved: false,
        certainty,
        stored: stored.next(),
        sent: sent.next(),
    });
    Paired {
        pairs: Box::new(pairs.take_while(|pair| pair.stored.or(pair.sent).is_some())),
        reordered: false,
    }
}

/// The index of the stored element that a sent one came from.
#[derive(Clone, Copy)]
struct Origin {
    from: usize,
    certainty: Certainty,
}

/// Pairs each sent element with a stored one of which it could be the caller's round trip.
pub(super) fn by_round_trip<'a>(stored: Json<'a>, sent: Json<'a>, of_type: Type<'a>) -> Paired<'a> {
    let stored: Vec<_> = stored.elements().collect();
    let mut alike = HashMap::<u64, (Vec<usize>, Vec<usize>)>::new();
    for (from, element) in stored.iter().enumerate() {
        alike
            .entry(of_type.fingerprint(*element))
            .or_default()
            .0
            .push(from);
    }
    for (at, element) in sent.elements().enumerate() {
        alike
            .entry(of_type.fingerprint(element))
            .or_default()
            .1
            .push(at);
    }

    let mut matching = Matching::new(stored.len(), sent.elements().count());
    for (sources, targets) in alike.values() {
        // Elements that differ only in what the type drops cannot be told apart once one has gone.
        let is_guess = sources.len() != targets.len()
            && !sources
                .iter()
                .all(|from| stored[*from].same(stored[sources[0]]));
        let certainty = if is_guess {
            Certainty::Guess
        } else {
            Certainty::Sure
        };
        for (&from, &at) in sources.iter().zip(targets) {
            matching.pair(from, at, certainty);
        }
    }
    matching.pair_the_rest(Certainty::Guess);
    from_origins(&stored, sent, matching.origins)
}

/// The pairs for these origins, one for each sent element, and then the stored ones that are gone.
fn from_origins<'a>(
    stored: &[Json<'a>],
    sent: Json<'a>,
    origins: Vec<Option<Origin>>,
) -> Paired<'a> {
    let sources: Vec<_> = origins.iter().flatten().map(|origin| origin.from).collect();
    let reordered = !sources.is_sorted();
    let mut is_removed = vec![true; stored.len()];
    for from in sources {
        is_removed[from] = false;
    }

    let mut pairs = Vec::with_capacity(stored.len());
    for (at, (element, origin)) in sent.elements().zip(origins).enumerate() {
        let from = origin.map(|origin| origin.from);
        pairs.push(Pair {
            at,
            moved: from != Some(at),
            certainty: origin.map_or(Certainty::Sure, |origin| origin.certainty),
            stored: from.map(|from| stored[from]),
            sent: Some(element),
        });
    }
    for at in (0..stored.len()).filter(|at| is_removed[*at]) {
        pairs.push(Pair {
            at,
            moved: true,
            certainty: Certainty::Sure,
            stored: Some(stored[at]),
            sent: None,
        });
    }
    Paired {
        pairs: Box::new(pairs.into_iter()),
        reordered,
    }
}

/// `None` unless every element has the keys, and no two in one list have the same.
fn by_keys<'a>(stored: Json<'a>, sent: Json<'a>, keys: &[&str]) -> Option<Paired<'a>> {
    // Most lists that have no keys show it at once, before anything is allocated for them.
    for first in stored.elements().take(1).chain(sent.elements().take(1)) {
        identity(first, keys)?;
    }
    let stored: Vec<_> = stored.elements().collect();
    // By identity, the index of each stored element. `None` marks one that a sent element has used.
    let mut unpaired = HashMap::with_capacity(stored.len());
    for (at, element) in stored.iter().enumerate() {
        if unpaired
            .insert(identity(*element, keys)?, Some(at))
            .is_some()
        {
            return None;
        }
    }
    let mut origins = Vec::with_capacity(stored.len());
    for element in sent.elements() {
        let from = match unpaired.insert(identity(element, keys)?, None) {
            Some(None) => return None,
            found => found.flatten(),
        };
        origins.push(from.map(|from| Origin {
            from,
            certainty: Certainty::Sure,
        }));
    }
    Some(from_origins(&stored, sent, origins))
}

/// `None` if the element lacks a key. An empty name is an unset one.
fn identity(element: Json<'_>, keys: &[&str]) -> Option<ElementKey> {
    let is_set =
        |value: Json<'_>| !value.is_blank() && !matches!(value.kind(), Kind::Array | Kind::Object);
    let has_all = keys.iter().all(|key| element.get(key).is_some_and(is_set));
    ElementKey::of(element, keys).filter(|_| has_all)
}
