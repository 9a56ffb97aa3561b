//! The changes that a rebased write was carried over, and whether a later write would undo them.
//!
//! The reply to a rebased write has the newest `resourceVersion`. A controller that takes only that
//! from the reply still holds the old object, and its next write would no longer get a 409.
//! [`UnseenChanges::between`] notes what it has missed, and [`UnseenChanges::judge`] holds that next write
//! against it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::empty::is_omittable;
use super::input::{Basis, Write};
use super::likeness::likeness;
use super::merge::{is_same_but_for_spelling, members};
use crate::kube::api::Encoding;
use crate::kube::go_types::GoPlace;
use crate::kube::kinds::StoredParts;
use crate::kube::managed_fields::authorship::Shares;
use crate::kube::object::BOOKKEEPING;
use crate::kube::schema::{SchemaPlace, Schemas};
use crate::kube::wire::json::{Document, Json, Kind};

/// Past this, nothing is noted, and any next write counts as one that undoes something.
const MAX_BYTES: usize = 64 << 10;
/// What a change costs beside its texts.
const OVERHEAD: usize = 128;

/// What others had changed between a caller's read and the version that its write was carried to.
#[derive(Debug, Clone)]
pub struct UnseenChanges {
    /// `None` if there were too many to note, or if they must not be kept.
    changes: Option<Vec<UnseenChange>>,
    encoding: Encoding,
    schemas: Option<Arc<Schemas>>,
    /// Whether the rebased write was to the status.
    is_from_status: bool,
}

/// One value that has changed. A list is one value. Each text is JSON, and absent if the value is.
#[derive(Debug, Clone)]
struct UnseenChange {
    keys: Vec<String>,
    /// What the caller read.
    read: Option<String>,
    /// What it sent.
    sent: Option<String>,
    /// What is stored now.
    now: Option<String>,
}

/// How a write stands to what was skipped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Awareness {
    /// It has all of that, so its caller has read the reply.
    Aware,
    /// It lacks some of that, but only in a part that this request does not store.
    Harmless,
    Undoes,
}

impl UnseenChanges {
    /// `result` is the object that the rebased `write` stores. `None` if nothing was skipped.
    pub fn between(write: Write<'_>, basis: &Basis, result: &[u8]) -> Option<Self> {
        let changes =
            changes(write, &basis.stored, result).filter(|changes| bytes(changes) <= MAX_BYTES);
        let changes = changes.filter(|changes| !holds_secrets(write, changes));
        if changes.as_ref().is_some_and(Vec::is_empty) {
            return None;
        }
        Some(Self {
            changes,
            encoding: write.encoding,
            schemas: basis.schemas.clone(),
            is_from_status: write.target.is_status(),
        })
    }

    /// Adds what an earlier rebase skipped, which the caller has not seen either.
    pub fn extend(&mut self, earlier: &Self) {
        self.changes = match (self.changes.take(), &earlier.changes) {
            (Some(own), Some(more)) if bytes(&own) + bytes(more) <= MAX_BYTES => {
                Some([&own[..], more].concat())
            }
            _ => None,
        };
    }

    /// About how much memory this takes.
    pub fn bytes(&self) -> usize {
        OVERHEAD + self.changes.as_deref().map_or(0, bytes)
    }

    /// Judges the caller's next write. In doubt it undoes something, which costs it one 409.
    pub fn judge(&self, write: Write<'_>) -> Awareness {
        let (Some(changes), Some(text)) =
            (&self.changes, write.encoding.codec().outline(write.body))
        else {
            return Awareness::Undoes;
        };
        let Ok(object) = Document::parse(&text) else {
            return Awareness::Undoes;
        };
        if write.encoding != self.encoding {
            return Awareness::Undoes;
        }

        let schemas = self.schemas.as_ref();
        let schema = schemas.and_then(|schemas| schemas.kind(&write.target.resource.plural));
        let stored_parts = StoredParts::of(write.target, schema, self.is_from_status);
        let mut awareness = Awareness::Aware;
        for change in changes {
            let mut value = Some(object.root());
            let mut place =
                SchemaPlace::root_of(schema.filter(|_| self.encoding == Encoding::Json));
            for key in &change.keys {
                value = value.and_then(|value| value.get(key));
                place = place.member(key);
            }
            if change.is_kept_by(value.filter(|value| !value.is_null()), place) {
                continue;
            }
            if change
                .keys
                .first()
                .is_none_or(|top| stored_parts.include(top))
            {
                return Awareness::Undoes;
            }
            awareness = Awareness::Harmless;
        }
        awareness
    }
}

impl UnseenChange {
    /// Whether a write that has `value` here leaves this change in effect.
    fn is_kept_by(&self, value: Option<Json<'_>>, place: SchemaPlace<'_>) -> bool {
        let [read, sent, now] = [&self.read, &self.sent, &self.now].map(parse);
        let [read, sent, now] =
            [&read, &sent, &now].map(|document| document.as_ref().map(Document::root));
        let mut values = [read, now].into_iter().flatten();
        if values.all(|value| value.kind() == Kind::Array) {
            return keeps_elements([read, sent, now, value], place.element());
        }
        match (now, value) {
            (Some(now), Some(value)) => is_same_but_for_spelling(now, value, place),
            // Go leaves a zero out, and the caller would otherwise have sent what it read.
            (Some(now), None) => sent.is_some() && is_omittable(now, place),
            (None, value) => value.is_none(),
        }
    }
}

/// Whether the `next` list has each element that others added, and none that they removed.
fn keeps_elements<'a>(lists: [Option<Json<'a>>; 4], place: SchemaPlace<'a>) -> bool {
    let [read, sent, now, next] = lists.map(|list| Elements::of(list, place));
    let is_theirs = |element: &Json<'a>| !read.hold(*element) && !sent.hold(*element);
    let is_removed_by_them = |element: &Json<'a>| !now.hold(*element) && sent.hold(*element);
    now.all()
        .filter(is_theirs)
        .all(|element| next.hold(element))
        && !read
            .all()
            .filter(is_removed_by_them)
            .any(|element| next.hold(element))
}

/// A list's elements by their likeness, so that to find one takes no search.
struct Elements<'a> {
    alike: HashMap<u64, Vec<Json<'a>>>,
    place: SchemaPlace<'a>,
}

impl<'a> Elements<'a> {
    fn of(list: Option<Json<'a>>, place: SchemaPlace<'a>) -> Self {
        let mut alike = HashMap::<_, Vec<_>>::new();
        for element in list.into_iter().flat_map(Json::elements) {
            let hash = likeness(element, GoPlace::Unknown, &[]);
            alike.entry(hash).or_default().push(element);
        }
        Self { alike, place }
    }

    fn all(&self) -> impl Iterator<Item = Json<'a>> {
        self.alike.values().flatten().copied()
    }

    fn hold(&self, element: Json<'a>) -> bool {
        let alike = self.alike.get(&likeness(element, GoPlace::Unknown, &[]));
        alike
            .into_iter()
            .flatten()
            .any(|own| is_same_but_for_spelling(element, *own, self.place))
    }
}

fn parse(text: &Option<String>) -> Option<Document<'_>> {
    Document::parse(text.as_ref()?.as_bytes()).ok()
}

/// No part of a Secret is kept beyond its request, but for its finalizers.
fn holds_secrets(write: Write<'_>, changes: &[UnseenChange]) -> bool {
    write.target.resource.holds_secrets()
        && changes
            .iter()
            .any(|change| change.keys != ["metadata", "finalizers"])
}

fn bytes(changes: &[UnseenChange]) -> usize {
    let mut total = 0;
    for change in changes {
        let texts = change
            .keys
            .iter()
            .chain(&change.read)
            .chain(&change.sent)
            .chain(&change.now);
        total += OVERHEAD + texts.map(String::len).sum::<usize>();
    }
    total
}

/// What `result` has that the caller neither read nor sent. `None` if an object cannot be read.
fn changes(write: Write<'_>, read: &[u8], result: &[u8]) -> Option<Vec<UnseenChange>> {
    let read = write.encoding.codec().outline(read)?;
    let sent = write.encoding.codec().outline(write.body)?;
    let result = write.encoding.codec().outline(result)?;
    let read = Document::parse(&read).ok()?;
    let sent = Document::parse(&sent).ok()?;
    let result = Document::parse(&result).ok()?;

    let mut found = Vec::new();
    gather(
        [read.root(), sent.root(), result.root()].map(Some),
        &mut Vec::new(),
        &mut found,
    );
    if write.overwrites_own_status() {
        let shares = Shares::of(write.manager, result.root());
        found.retain(|change| shares.at(&change.keys) != (true, false));
    }
    Some(found)
}

fn gather(sides: [Option<Json<'_>>; 3], keys: &mut Vec<String>, found: &mut Vec<UnseenChange>) {
    let [read, sent, now] = sides.map(|side| side.filter(|value| !value.is_null()));
    if is_same(read, now) || is_same(sent, now) || is_bookkeeping(keys) {
        return;
    }
    let is_new_or_changed_object = [read, now]
        .iter()
        .flatten()
        .all(|value| value.kind() == Kind::Object)
        && now.is_some_and(|now| read.is_some() || !now.is_blank());
    if !is_new_or_changed_object {
        return found.push(UnseenChange {
            keys: keys.clone(),
            read: text(read),
            sent: text(sent),
            now: text(now),
        });
    }
    let sides = [read, sent, now].map(members);
    for key in BTreeSet::from_iter(sides[0].keys().chain(sides[2].keys())) {
        let inner = sides.each_ref().map(|side| side.get(key).copied());
        keys.push(key.to_string());
        gather(inner, keys, found);
        keys.pop();
    }
}

fn is_same<'a>(a: Option<Json<'a>>, b: Option<Json<'a>>) -> bool {
    match (a, b) {
        (Some(a), Some(b)) => a.same(b),
        _ => a.is_none() && b.is_none(),
    }
}

fn is_bookkeeping(keys: &[String]) -> bool {
    match keys {
        // A built-in kind has neither as an item of a list.
        [top] => top == "apiVersion" || top == "kind",
        [top, key] => top == "metadata" && BOOKKEEPING.contains(&key.as_str()),
        _ => false,
    }
}

fn text(value: Option<Json<'_>>) -> Option<String> {
    value.map(|value| value.raw().to_owned())
}
