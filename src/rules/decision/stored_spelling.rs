//! Puts the stored spelling back where a caller sends a quantity as it was shown it.
//!
//! This is for patches and status writes, which are not compared as a whole. The two spellings are one
//! value, so no mistake here can change what a write means.

use std::borrow::Cow;

use super::likeness::likeness;
use super::pairing;
use super::respelling::is_gos_spelling;
use crate::kube::go_types::GoPlace;
use crate::kube::patch_kind::PatchKind;
use crate::kube::quantities::{HolderId, Quantities};
use crate::kube::schema::SchemaPlace;
use crate::kube::wire::json::{Json, Kind, steps};
use crate::kube::wire::yaml::merged_members;

/// How many elements of a list are tried for one operation of a JSON patch.
const MAX_CANDIDATES: usize = 64;

/// A write's body, and where its kind has quantities.
#[derive(Clone, Copy)]
pub struct SentQuantities<'a> {
    pub quantities: &'a Quantities,
    pub body: Json<'a>,
    /// `None` for a PUT.
    pub patch: Option<PatchKind>,
    /// Whether the server stores only the status of this write.
    pub is_status: bool,
    /// Whether the body is the outline of an apply in YAML.
    pub is_yaml: bool,
}

/// A quantity that is sent, with the stored one in its place.
type Twins<'a> = (Json<'a>, Option<Json<'a>>);

impl<'a> SentQuantities<'a> {
    /// Whether the stored object is worth a lookup.
    pub fn has_any(self) -> bool {
        !self.pairs(None, SchemaPlace::Unknown).is_empty()
    }

    /// The quantities that `stored` spells otherwise, in their order, each with that spelling. `root`
    /// is the place of its schema.
    pub fn restorations(self, stored: Json<'a>, root: SchemaPlace<'a>) -> Vec<(Json<'a>, &'a str)> {
        let mut pairs = self.pairs(Some(stored), root);
        pairs.retain(|pair| is_equal(pair) && pair.1.map(Json::raw) != Some(pair.0.raw()));
        pairs.sort_by_key(|(sent, _)| sent.span().start);
        let parts = pairs.into_iter();
        parts
            .filter_map(|(sent, stored)| Some((sent, stored?.raw())))
            .collect()
    }

    fn pairs(self, stored: Option<Json<'a>>, root: SchemaPlace<'a>) -> Vec<Twins<'a>> {
        let mut pairs = Vec::new();
        if self.patch == Some(PatchKind::Json) {
            for operation in self.body.elements() {
                pairs.extend(
                    self.of_operation(operation, stored, root)
                        .unwrap_or_default(),
                );
            }
            return pairs;
        }
        for (key, sent) in self
            .members(self.body)
            .into_iter()
            .filter(|(key, _)| !self.is_status || key == "status")
        {
            if let Some(holder) = self.quantities.at([&key].into_iter()) {
                let stored = stored.and_then(|stored| stored.get(&key));
                self.gather(holder, (sent, stored), root.member(&key), &mut pairs);
            }
        }
        pairs
    }

    /// A `test` is among these operations: it would fail against another spelling.
    fn of_operation(
        self,
        operation: Json<'a>,
        stored: Option<Json<'a>>,
        root: SchemaPlace<'a>,
    ) -> Option<Vec<Twins<'a>>> {
        let path = Vec::from_iter(steps(&operation.text_at("path")));
        let holder = self.quantities.at(path.iter())?;
        let sent = operation.get("value")?;
        let mut place = root;
        let mut candidates = Vec::from_iter(stored);
        let mut is_element = false;
        for step in &path {
            is_element = candidates.iter().any(|value| value.kind() == Kind::Array);
            place = if is_element {
                place.element()
            } else {
                place.member(step)
            };
            let inner = candidates.iter().flat_map(|value| origins(*value, step));
            candidates = inner.take(MAX_CANDIDATES).collect();
        }
        // An element that is inserted is new, unless it has only moved.
        if is_element && operation.text_at("op") == "add" {
            let own = likeness(sent, GoPlace::Unknown, &[]);
            candidates.retain(|stored| likeness(*stored, GoPlace::Unknown, &[]) == own);
        }
        let mut pairs = Vec::new();
        for stored in candidates.into_iter().map(Some).chain([None]) {
            pairs.clear();
            self.gather(holder, (sent, stored), place, &mut pairs);
            if pairs.iter().any(is_equal) {
                break;
            }
        }
        Some(pairs)
    }

    fn gather(
        self,
        holder: HolderId,
        (sent, stored): Twins<'a>,
        place: SchemaPlace<'a>,
        pairs: &mut Vec<Twins<'a>>,
    ) {
        if self.quantities.is_quantity(holder) && self.may_have_been_shown(sent) {
            return pairs.push((sent, stored));
        }
        for (key, value) in self.members(sent) {
            if let Some(inner) = self.quantities.inside(holder, key.as_bytes()) {
                let stored = stored.and_then(|stored| stored.get(&key));
                self.gather(inner, (value, stored), place.member(&key), pairs);
            }
        }
        if sent.kind() == Kind::Array
            && let Some(inner) = self.quantities.inside(holder, b"")
        {
            for pair in paired_elements(sent, stored, place) {
                self.gather(inner, pair, place.element(), pairs);
            }
        }
    }

    fn members(self, map: Json<'a>) -> Vec<(Cow<'a, str>, Json<'a>)> {
        if self.is_yaml {
            return merged_members(map);
        }
        map.members().collect()
    }

    /// Go writes a quantity as a string. But a template such as `cpu: {{ .CPU }}` makes a number of `4`.
    fn may_have_been_shown(self, sent: Json<'_>) -> bool {
        sent.kind() == Kind::String || self.is_yaml && sent.kind() == Kind::Number
    }
}

fn is_equal((sent, stored): &Twins<'_>) -> bool {
    stored.is_some_and(|stored| is_gos_spelling(stored, &sent.text()))
}

/// Where a value at this step may have come from, the likeliest first. A patch that was made by
/// comparing two lists rewrites each element that has moved.
fn origins<'a>(stored: Json<'a>, step: &str) -> impl Iterator<Item = Json<'a>> + use<'a> {
    let in_place = step.parse().ok().and_then(|at| stored.elements().nth(at));
    stored
        .get(step)
        .into_iter()
        .chain(in_place)
        .chain(stored.elements())
}

fn paired_elements<'a>(
    sent: Json<'a>,
    stored: Option<Json<'a>>,
    list: SchemaPlace<'a>,
) -> Vec<Twins<'a>> {
    let Some(stored) = stored else {
        return sent.elements().map(|element| (element, None)).collect();
    };
    let paired = pairing::by_identity(stored, sent, list.list_keys(), |_| false)
        .unwrap_or_else(|| pairing::by_likeness(stored, sent, GoPlace::Unknown, &[]));
    paired
        .pairs
        .filter_map(|pair| Some((pair.sent?, pair.stored)))
        .collect()
}
