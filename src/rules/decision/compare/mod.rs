//! Walks a stored and a sent JSON object together, and classes each difference.
//!
//! [`Walk::class`] is the heart: for one place at which the two differ, it asks the server's own
//! rules first, then the schema's defaults, then the user's `ignore` rules, and then the values.
//! What the caller's Go type says is in [`typed`], and what a difference would do in [`effects`].

mod effects;
mod one_sided;
mod typed;

use std::borrow::Cow;
use std::cell::OnceCell;

use super::difference::{Cause, Class, Difference, Fix, MAX_DIFFERENCE_BYTES};
use super::input::{Basis, Write};
use super::ownership::Owned;
use super::pairing::{Certainty, Paired};
use super::reason::Reason;
use super::trail::{Name, Trail, TrailStep};
use super::{empty, metadata, pairing, respelling};
use crate::kube::go_types::GoPlace;
use crate::kube::go_types::{Answer, Type};
use crate::kube::kinds::StoredParts;
use crate::kube::schema::SchemaPlace;
use crate::kube::wire::json::{Json, Kind};

/// Every difference between two objects. `of_type` is the Go type that wrote `sent`, if one is known.
///
/// `is_beside_finalizers` says whether the write adds or removes a finalizer.
pub(super) fn compare<'a>(
    write: Write<'a>,
    basis: &'a Basis,
    stored: Json<'a>,
    sent: Json<'a>,
    of_type: Option<Type<'a>>,
    is_beside_finalizers: bool,
) -> Result<Vec<Difference>, Reason> {
    let schema = basis.schema(write.target);
    let root = of_type.map_or(GoPlace::Unknown, GoPlace::Entry);
    let place = SchemaPlace::root_of(schema);
    let mut walk = Walk {
        write,
        basis,
        stored,
        sent,
        root,
        stored_parts: StoredParts::of(
            write.target,
            schema.filter(|_| !basis.doubts_subresource),
            false,
        ),
        is_beside_finalizers,
        trail: Trail::default(),
        owned: OnceCell::new(),
        owns_unknown: OnceCell::new(),
        found: Vec::new(),
        bytes: 0,
    };
    walk.objects(stored, sent, place, root);
    if walk.bytes > MAX_DIFFERENCE_BYTES {
        Err(Reason::TooComplex)
    } else {
        Ok(walk.found)
    }
}

/// One comparison under way.
struct Walk<'a> {
    write: Write<'a>,
    basis: &'a Basis,
    /// The two whole objects.
    stored: Json<'a>,
    sent: Json<'a>,
    /// The Go type of the whole object.
    root: GoPlace<'a>,
    /// What the server takes from the write.
    stored_parts: StoredParts,
    is_beside_finalizers: bool,
    /// The way to the place that is being compared.
    trail: Trail<'a>,
    owned: OnceCell<Owned>,
    owns_unknown: OnceCell<bool>,
    found: Vec<Difference>,
    /// The memory that `found` takes.
    bytes: usize,
}

impl<'a> Walk<'a> {
    fn objects(
        &mut self,
        stored: Json<'a>,
        sent: Json<'a>,
        place: SchemaPlace<'a>,
        in_go: GoPlace<'a>,
    ) {
        for (key, old, new) in stored.join(sent) {
            if old.map(Json::raw) != new.map(Json::raw) {
                let in_go = in_go.member(&key, Some(stored));
                self.member(key, (old, new), place, in_go);
            }
        }
    }

    fn member(
        &mut self,
        key: Cow<'a, str>,
        (stored, sent): (Option<Json<'a>>, Option<Json<'a>>),
        parent: SchemaPlace<'a>,
        in_go: GoPlace<'a>,
    ) {
        self.step(TrailStep {
            place: parent.member(&key),
            in_go,
            name: Name::Key(key),
            stored,
            sent,
        });
    }

    fn step(&mut self, step: TrailStep<'a>) {
        if self.bytes <= MAX_DIFFERENCE_BYTES {
            self.trail.0.push(step.clone());
            self.class(&step);
            self.trail.0.pop();
        }
    }

    /// Records the differences at and beneath the end of the trail.
    fn class(&mut self, step: &TrailStep<'a>) {
        let &TrailStep {
            place,
            stored,
            sent,
            ..
        } = step;
        if let Some(cause) = self.by_the_server(step) {
            if step.differs() {
                let is_in_doubt = cause == Cause::Server && self.would_be_an_edit_of_status(step);
                self.record(cause);
                if let Some(difference) = self.found.last_mut() {
                    difference.rests_on_subresource = is_in_doubt;
                }
            }
            return;
        }
        // What the server would take the sent member for.
        let meant =
            sent.filter(|sent| !(sent.is_null() && step.key().is_some() && place.prunes_null()));
        match (stored, meant) {
            (None, None) => self.record(Cause::Null),
            (Some(stored), None) if empty::is_default(stored, place) => {
                self.omits_default(stored, step)
            }
            _ if self.is_ignored(step) => {
                if step.differs() {
                    self.record(Cause::Rule);
                }
            }
            (_, Some(sent)) if self.is_unset_struct(sent, step) => self.struct_appears(sent, step),
            (Some(stored), Some(sent)) => self.values(stored, sent, step),
            (None, Some(sent)) => self.appears(sent, step),
            (Some(stored), None) => self.vanishes(stored, step),
        }
    }

    /// Records a stored value that is left out, and that the server would put back as its default.
    fn omits_default(&mut self, stored: Json<'a>, step: &TrailStep<'a>) {
        // Go leaves a zero out by itself, and a rule holds whatever the default is.
        let is_dropped = self.type_drops(stored, step) == Answer::Yes;
        if is_dropped || empty::is_omittable(stored, step.place) || self.is_ignored(step) {
            return self.record(Cause::Default);
        }
        if self.basis.doubts_defaults {
            return self.record(Cause::Removed);
        }
        self.record(Cause::Default);
        if let Some(difference) = self.found.last_mut() {
            difference.rests_on_default = true;
        }
    }

    /// Whether this is a custom resource's status, and has more than noise for a CRD without that subresource.
    fn would_be_an_edit_of_status(&mut self, step: &TrailStep<'a>) -> bool {
        let is_status = self.trail.0.len() == 1 && step.key() == Some("status");
        if !is_status || !self.basis.is_custom(self.write.target) {
            return false;
        }
        let (first, bytes) = (self.found.len(), self.bytes);
        let parts = std::mem::replace(&mut self.stored_parts, StoredParts::All);
        self.class(step);
        let is_too_much = self.bytes > MAX_DIFFERENCE_BYTES;
        (self.stored_parts, self.bytes) = (parts, bytes);
        let mut found = self.found.drain(first..);
        found.any(|difference| difference.cause.class() != Class::Noise) || is_too_much
    }

    /// The cause at a place where the server has a rule of its own.
    fn by_the_server(&self, step: &TrailStep<'a>) -> Option<Cause> {
        match (self.trail.0.len(), self.trail.0[0].key()?) {
            // These have been checked, and may be absent from a built-in kind or from a list's
            // item.
            (1, "apiVersion" | "kind") => Some(Cause::Server),
            (1, key) if !self.stored_parts.include(key) => {
                let status = step.sent.filter(|_| key == "status");
                let is_refused = status.is_some_and(|sent| self.is_refused_as_status(sent, step));
                Some(if is_refused {
                    Cause::Undeclared
                } else {
                    Cause::Server
                })
            }
            (2, "metadata") => {
                let is_custom = self.basis.is_custom(self.write.target);
                let cause = metadata::cause(step.key()?, step.stored, step.sent, is_custom)?;
                (cause.class() != Class::Edit || !self.is_ignored(step)).then_some(cause)
            }
            _ => None,
        }
    }

    /// Whether the server would refuse this status, although it would not store it.
    fn is_refused_as_status(&self, sent: Json<'a>, step: &TrailStep<'a>) -> bool {
        !matches!(sent.kind(), Kind::Object | Kind::Null) || self.is_refused_as_unknown(sent, step)
    }

    /// Whether an `ignore` rule covers this place. One for every element covers the whole list.
    fn is_ignored(&self, step: &TrailStep<'a>) -> bool {
        let rules = &self.write.settings.ignore;
        match step.name {
            // An element can be restored in place, but not put back into a list whose other
            // elements have shifted.
            Name::Index { .. } if step.stored.is_none() || step.sent.is_none() => false,
            _ => {
                self.trail.is_ignored(rules, 0)
                    || self.trail.is_ignored(rules, 1) && step.has_only_lists()
            }
        }
    }

    /// Compares two values that both exist.
    fn values(&mut self, stored: Json<'a>, sent: Json<'a>, step: &TrailStep<'a>) {
        match (stored.kind(), sent.kind()) {
            (Kind::Object, Kind::Object) => self.objects(stored, sent, step.place, step.in_go),
            (Kind::Array, Kind::Array) => self.lists(stored, sent, step),
            _ if stored.same(sent) => {}
            (Kind::Null, _) if self.type_adds(sent, step) == Answer::Yes => {
                self.record(Cause::TypeAdds)
            }
            // The type shows that no serializer did this, however alike the two are.
            _ if step
                .in_go
                .of_type()
                .is_some_and(|of_type| of_type.pointee().is_plain_string()) =>
            {
                self.record(Cause::Changed)
            }
            _ => self.scalars(stored, sent, step),
        }
    }

    /// Classes two values that differ, and that cannot be compared part by part.
    fn scalars(&mut self, stored: Json<'a>, sent: Json<'a>, step: &TrailStep<'a>) {
        let proven = respelling::cause(stored, sent, step.place, &self.trail)
            .or_else(|| respelling::by_type(stored, sent, step.in_go.of_type()?))
            .or_else(|| self.was_shown(stored, sent).then_some(Cause::Quantity));
        if proven.is_some() || !respelling::may_be_duration(stored, sent, step.place) {
            return self.record(proven.unwrap_or(Cause::Changed));
        }
        // A controller that means this spelling sends it again by itself, and then it arrives.
        self.record(if self.is_beside_finalizers {
            Cause::Duration
        } else {
            Cause::Changed
        });
        if let Some(difference) = self.found.last_mut() {
            difference.may_be_duration = true;
        }
    }

    /// Whether `sent` is what the caller was shown for `stored`. It may send that in a body that no type fits.
    fn was_shown(&self, stored: Json<'a>, sent: Json<'a>) -> bool {
        let Some(quantities) = &self.basis.quantities else {
            return false;
        };
        let holder = quantities.at(self
            .trail
            .0
            .iter()
            .map(|step| step.key().unwrap_or_default()));
        holder.is_some_and(|holder| quantities.is_quantity(holder))
            && respelling::is_gos_quantity(stored, sent)
    }

    fn lists(&mut self, stored: Json<'a>, sent: Json<'a>, list: &TrailStep<'a>) {
        let first = self.found.len();
        let in_go = list.in_go.entries();
        let paired = self.pair_elements(stored, sent, list);
        if paired.reordered {
            self.record(Cause::Reordered);
        }

        let mut unsure = Vec::new();
        for pair in paired.pairs {
            if pair.stored.map(Json::raw) == pair.sent.map(Json::raw) {
                continue;
            }
            let before = self.found.len();
            self.step(TrailStep {
                name: Name::Index {
                    at: pair.at,
                    moved: pair.moved,
                },
                place: list.place.element(),
                in_go,
                stored: pair.stored,
                sent: pair.sent,
            });
            self.inherit_nothing_if_new(before);
            if pair.certainty != Certainty::Sure {
                unsure.extend((before..self.found.len()).map(|at| (at, pair.certainty)));
            }
        }

        // After an edit, such a pair may be two elements that do not belong together.
        let has_edit = self.found[first..]
            .iter()
            .any(|difference| difference.cause.class() == Class::Edit);
        if !has_edit {
            return;
        }
        for (at, certainty) in unsure {
            let difference = &mut self.found[at];
            let holds_by_rule = difference.cause == Cause::Rule && certainty == Certainty::Likely;
            if !difference.cause.is_respelling() && !holds_by_rule {
                difference.fix = None;
            }
        }
    }

    fn pair_elements(
        &mut self,
        stored: Json<'a>,
        sent: Json<'a>,
        list: &TrailStep<'a>,
    ) -> Paired<'a> {
        let keys = list.place.list_keys();
        if let Some(paired) =
            pairing::by_identity(stored, sent, keys, |key| self.element_key_is_ignored(key))
        {
            return paired;
        }
        let in_go = list.in_go.entries();
        // What a rule ignores would keep an element from equalling its own round trip.
        let ignored = self
            .trail
            .rules_within_elements(&self.write.settings.ignore);
        if !ignored.is_empty() {
            return pairing::by_likeness(stored, sent, in_go, &ignored);
        }
        match in_go.of_type() {
            Some(of_type) if of_type.pointee().is_container() => {
                pairing::by_round_trip(stored, sent, of_type)
            }
            _ => pairing::by_position(stored, sent, Certainty::Guess),
        }
    }

    /// For a trail that ends at a list: whether a rule covers this key in all of its elements.
    fn element_key_is_ignored(&mut self, key: &'a str) -> bool {
        self.trail
            .0
            .push(TrailStep::bare(Name::Index { at: 0, moved: true }));
        self.trail.0.push(TrailStep::bare(Name::Key(key.into())));
        let ignored = self.trail.is_ignored(&self.write.settings.ignore, 0);
        self.trail.0.truncate(self.trail.0.len() - 2);
        ignored
    }

    /// What the caller's field manager owns. Most writes never ask, so it is read on demand.
    fn owned(&self) -> &Owned {
        self.owned.get_or_init(|| {
            Owned::by(
                self.write.manager,
                self.stored,
                &self.write.target.api_version(),
            )
        })
    }

    fn owns_trail(&self) -> bool {
        self.owned().covers(&self.trail)
    }

    /// Whether a rule reaches into this object. A new or removed map entry or list element is
    /// always taken whole.
    fn has_ignored_members(&self, value: Json<'a>, place: SchemaPlace<'a>) -> bool {
        (matches!(place, SchemaPlace::Property(_)) || self.is_labels())
            && value.kind() == Kind::Object
            && !value.is_blank()
            && self.trail.has_rule_beneath(&self.write.settings.ignore)
    }

    /// Whether the trail ends at the object's own labels or annotations.
    fn is_labels(&self) -> bool {
        self.trail.0.len() == 2
            && self.trail.key(1) == Some("metadata")
            && matches!(self.trail.key(0), Some("labels" | "annotations"))
    }

    /// Notes a difference at the end of the trail.
    fn record(&mut self, cause: Cause) {
        let Some(step) = self.trail.0.last() else {
            return;
        };
        let path = self.trail.path();
        // The path counts twice, since its fix may hold a copy of the last key.
        self.bytes += size_of::<Difference>() + path.bytes() + path.pointer.len();

        let mut difference = Difference::new(path, cause);
        difference.stored = step.stored.map(Json::span);
        difference.sent = step.sent.map(Json::span);
        difference.fix = self.fix(step);
        difference.loses_field = cause.class() == Class::Edit && self.loses_field(step);
        effects::note(&mut difference, &self.trail, step);
        // If the status is ignored after all, the controller still needs its wake.
        difference.raises_generation &=
            !self.basis.doubts_subresource || self.trail.0[0].key() != Some("status");
        self.found.push(difference);
    }

    /// How a repair could put the stored value back. A removed list element has no place to go.
    fn fix(&self, step: &TrailStep<'a>) -> Option<Fix> {
        if step.sent.is_some() {
            return Some(Fix::Restore);
        }
        let key = step.key()?.to_owned();
        if let Some(parent) = self.sent_above(1)
            && !parent.is_null()
        {
            return Some(Fix::Insert {
                object: parent.span().start,
                within: None,
                key,
            });
        }
        // The map that held the key has vanished too, so a new one goes into its parent.
        let grandparent = self.sent_above(2)?;
        let map = self.trail.key(1)?.to_owned();
        Some(Fix::Insert {
            object: grandparent.span().start,
            within: Some(map),
            key,
        })
    }

    /// The sent value that is `levels` above the end of the trail.
    fn sent_above(&self, levels: usize) -> Option<Json<'a>> {
        match self.trail.0.iter().nth_back(levels) {
            Some(step) => step.sent,
            None => Some(self.sent),
        }
    }
}
