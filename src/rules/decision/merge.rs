//! The three-way merge of the version that a caller read, its write, and a later version.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::difference::{Cause, Class, Difference};
use super::finalizer_patch::FinalizerPatch;
use super::input::{Basis, Write};
use super::own_status::StatusChanges;
use super::rebase::FinalizerChange;
use crate::kube::object::ObjectMeta;

use super::respelling;
use super::verdict::{Decision, Verdict};
use crate::kube::schema::SchemaPlace;
use crate::kube::wire::json::{Document, Json, Kind, object, steps};
use crate::rules::config::Empties;

/// So many of a write's changes are looked for in the version that it has lost to.
const MAX_CONTESTED: usize = 100;

/// A write that has been compared with the version that its caller read.
#[derive(Clone, Copy)]
pub struct Merge<'a> {
    pub write: Write<'a>,
    pub basis: &'a Basis,
    pub verdict: &'a Verdict,
}

impl<'a> Merge<'a> {
    /// What makes the write's changes at `later`. `None` if they touch anything that has changed.
    pub fn onto(self, later: &[u8]) -> Option<Decision> {
        self.over(&StatusChanges::default(), later)
    }

    /// The same, but a write that [overwrites its own status](Write::overwrites_own_status) is laid over
    /// whatever `later` holds. `since` must have [seen](Self::see) every version up to that one.
    pub fn over(self, since: &StatusChanges, later: &[u8]) -> Option<Decision> {
        let encoding = self.write.encoding;
        let old = ObjectMeta::read(encoding, &self.basis.stored).ok()?;
        let new = ObjectMeta::read(encoding, later).ok()?;
        // A merge works on the caller's own bytes, which lack what was kept for others.
        if !self.verdict.is_compared()
            || !old.has_same_life(&new)
            || self.verdict.composed.is_some()
        {
            return None;
        }
        let sent = ObjectMeta::read(encoding, self.write.body).ok()?;
        let change = FinalizerChange::between(&old.finalizers, &sent.finalizers)
            .filter(|_| self.verdict.has(Class::Finalizers));
        let patch = FinalizerPatch {
            version: new.version,
            finalizers: change
                .as_ref()
                .map(|change| change.applied_to(&new.finalizers)),
        };

        let mut changes = self.changes();
        // Additions and removals are in the patch. A mere new order is a change to the whole list.
        if change.is_none() {
            let differences = self.verdict.differences.iter();
            changes.extend(differences.filter(|difference| difference.cause == Cause::Finalizers));
        }
        if changes.is_empty() && !self.write.target.is_status() {
            return Some(Decision::Patch(patch));
        }
        let base = if self.write.overwrites_own_status() {
            later
        } else {
            &self.basis.stored
        };
        let merged = self.merged(&changes, since, base, later)?;
        Some(Decision::Repair(
            patch.applied_to(encoding, &merged)?.into(),
        ))
    }

    /// For a write that overwrites its own status: notes the step from one version to the next.
    pub fn see(self, since: &mut StatusChanges, earlier: &[u8], later: &[u8]) -> Option<()> {
        let (earlier, later) = (self.as_json(earlier)?, self.as_json(later)?);
        let earlier = Document::parse(&earlier).ok()?;
        let later = Document::parse(&later).ok()?;
        let root = SchemaPlace::root_of(self.basis.schema(self.write.target));
        since.see(self.write.manager, earlier.root(), later.root(), root);
        Some(())
    }

    /// The write's changes at which `later` differs from what its caller read.
    pub fn contested(self, later: &[u8]) -> Option<Vec<&'a Difference>> {
        let (read, later) = (self.as_json(&self.basis.stored)?, self.as_json(later)?);
        let (read, later) = (Document::parse(&read).ok()?, Document::parse(&later).ok()?);
        let is_contested = |difference: &&Difference| {
            let [read, later] = [&read, &later].map(|object| {
                object
                    .root()
                    .pointer(&difference.path.pointer)
                    .map(Json::raw)
            });
            read != later
        };
        Some(
            self.verdict
                .meant()
                .take(MAX_CONTESTED)
                .filter(is_contested)
                .collect(),
        )
    }

    /// What the write means to change, apart from finalizers.
    fn changes(self) -> Vec<&'a Difference> {
        let differences = self.verdict.differences.iter();
        differences
            .filter(|difference| self.is_change(difference.cause, difference.withheld))
            .collect()
    }

    fn is_change(self, cause: Cause, is_withheld: bool) -> bool {
        match cause {
            Cause::Moot => true,
            // A status write that is not stale stores these, and a schema may require them.
            Cause::TypeAdds => self.write.target.is_status(),
            _ => {
                cause.class() == Class::Edit
                    || cause.class() == Class::Empty && !is_withheld && !self.drops_empties()
            }
        }
    }

    fn drops_empties(self) -> bool {
        self.write.settings.empties == Empties::Drop
    }

    /// `later` with the changes made in it. `None` if it differs from `base` at any of their paths.
    fn merged(
        self,
        changes: &[&Difference],
        since: &StatusChanges,
        base: &[u8],
        later: &[u8],
    ) -> Option<Vec<u8>> {
        if changes.is_empty() && since.own.is_empty() {
            return Some(later.to_vec());
        }
        let intended = match &self.verdict.decision {
            Decision::Repair(body) if !self.write.target.is_status() => body,
            _ => self.write.body,
        };
        let texts = [
            self.as_json(base)?,
            self.as_json(intended)?,
            self.as_json(later)?,
        ];
        let [read, mine, theirs] = texts.each_ref().map(|text| Document::parse(text).ok());
        let (read, mine, theirs) = (read?, mine?, theirs?);

        let mut touched = Touched::default();
        for change in changes {
            touched.add(steps(&change.path.pointer));
        }
        if self.write.overwrites_own_status() {
            let first_read = self.as_json(&self.basis.stored)?;
            let first_read = Document::parse(&first_read).ok()?;
            touched.split_new_objects(Some(first_read.root()), mine.root());
            for keys in &since.own {
                touched.add(keys.iter().cloned());
            }
            if since.theirs.iter().any(|keys| touched.overlaps(keys)) {
                return None;
            }
        }
        let schema = self.basis.schema(self.write.target);
        let sides = Sides {
            read: Some(read.root()),
            mine: Some(mine.root()),
            theirs: Some(theirs.root()),
            place: SchemaPlace::root_of(schema),
        };
        let text = sides.merge(&touched).ok()??.into_bytes();
        let of_type = self.verdict.written_by(self.basis);
        self.write.encoding.codec().encode(&text, of_type, later)
    }

    fn as_json<'b>(self, object: &'b [u8]) -> Option<Cow<'b, [u8]>> {
        let of_type = self.verdict.written_by(self.basis);
        self.write.encoding.codec().view(object, of_type)
    }
}

/// The paths that a write changes, as a tree.
#[derive(Default)]
struct Touched {
    /// Whether the value here is replaced as a whole. Otherwise only `members` change.
    is_whole: bool,
    members: BTreeMap<String, Touched>,
}

impl Touched {
    fn add(&mut self, keys: impl Iterator<Item = String>) {
        keys.fold(self, |node, step| node.members.entry(step).or_default())
            .is_whole = true;
    }

    fn overlaps(&self, keys: &[String]) -> bool {
        let Some((first, rest)) = keys.split_first().filter(|_| !self.is_whole) else {
            return true;
        };
        self.members
            .get(first)
            .is_some_and(|inner| inner.overlaps(rest))
    }

    /// Touches each member of `object`, and no longer the object as a whole.
    fn touch_each_member(&mut self, object: Option<Json<'_>>) {
        self.is_whole = false;
        for key in members(object).into_keys() {
            self.members.entry(key.into_owned()).or_default().is_whole = true;
        }
    }

    /// Where the write adds a whole object, lets it touch only the members that it has. Others may
    /// have added the same object, with members of their own.
    fn split_new_objects<'a>(&mut self, read: Option<Json<'a>>, mine: Json<'a>) {
        if self.is_whole && read.is_none() && mine.kind() == Kind::Object && !mine.is_blank() {
            self.touch_each_member(Some(mine));
        }
        let (read, mine) = (members(read), members(Some(mine)));
        for (key, inner) in &mut self.members {
            if let Some(value) = mine.get(key.as_str()) {
                inner.split_new_objects(read.get(key.as_str()).copied(), *value);
            }
        }
    }
}

struct Conflict;

/// The three values at one place.
#[derive(Clone, Copy)]
struct Sides<'a> {
    read: Option<Json<'a>>,
    mine: Option<Json<'a>>,
    theirs: Option<Json<'a>>,
    place: SchemaPlace<'a>,
}

impl Sides<'_> {
    /// The merged value's text, or `None` for an absent one.
    fn merge(self, touched: &Touched) -> Result<Option<String>, Conflict> {
        let is_list = [self.read, self.mine]
            .iter()
            .flatten()
            .any(|value| value.kind() == Kind::Array);
        let is_untouched_by_them = match (self.read, self.theirs) {
            (Some(read), Some(theirs)) => is_same_but_for_spelling(read, theirs, self.place),
            (read, theirs) => read.is_none() && theirs.is_none(),
        };

        if !touched.is_whole && !is_list {
            // Otherwise the other side has removed or replaced what this changes a part of.
            if !is_object(self.theirs) && !is_untouched_by_them {
                return Err(Conflict);
            }
            let merged = self.merge_members(touched)?;
            return Ok(Some(merged).filter(|merged| self.mine.is_some() || merged != "{}"));
        }
        if is_untouched_by_them {
            return Ok(self.mine.map(|mine| mine.raw().to_owned()));
        }
        // Both have added an object, such as the first label or the first part of a status.
        if self.read.is_none() && is_object(self.mine) && is_object(self.theirs) {
            let mut by_member = Touched::default();
            by_member.touch_each_member(self.mine);
            return self.merge_members(&by_member).map(Some);
        }
        Err(Conflict)
    }

    /// The other side's object, with each touched member merged in turn.
    fn merge_members(self, touched: &Touched) -> Result<String, Conflict> {
        let read = members(self.read);
        let mine = members(self.mine);
        let theirs = members(self.theirs);

        let mut merged = Vec::new();
        for (key, value) in theirs
            .iter()
            .filter(|(key, _)| !touched.members.contains_key(&***key))
        {
            merged.push((&**key, value.raw().to_owned()));
        }
        for (key, inner) in &touched.members {
            let sides = Self {
                read: read.get(key.as_str()).copied(),
                mine: mine.get(key.as_str()).copied(),
                theirs: theirs.get(key.as_str()).copied(),
                place: self.place.member(key),
            };
            merged.extend(sides.merge(inner)?.map(|value| (&**key, value)));
        }
        Ok(object(merged))
    }
}

fn is_object(value: Option<Json<'_>>) -> bool {
    value.is_some_and(|value| value.kind() == Kind::Object)
}

pub(super) fn members(object: Option<Json<'_>>) -> BTreeMap<Cow<'_, str>, Json<'_>> {
    object.into_iter().flat_map(Json::members).collect()
}

pub(super) fn is_same_but_for_spelling<'a>(
    a: Json<'a>,
    b: Json<'a>,
    place: SchemaPlace<'a>,
) -> bool {
    match (a.kind(), b.kind()) {
        _ if a.raw() == b.raw() => true,
        (Kind::Object, Kind::Object) => a.join(b).all(|(key, a, b)| {
            a.zip(b)
                .is_some_and(|(a, b)| is_same_but_for_spelling(a, b, place.member(&key)))
        }),
        (Kind::Array, Kind::Array) => {
            let mut pairs = a.elements().zip(b.elements());
            a.elements().count() == b.elements().count()
                && pairs.all(|(a, b)| is_same_but_for_spelling(a, b, place.element()))
        }
        _ => a.same(b) || respelling::is_same_value(a, b, place),
    }
}
