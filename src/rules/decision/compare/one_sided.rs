//! The values that only one of the two objects has.

use super::Walk;
use crate::kube::go_types::Answer;
use crate::kube::go_types::GoPlace;
use crate::kube::schema::SchemaPlace;
use crate::kube::wire::json::{Json, Kind};
use crate::rules::decision::difference::{Cause, Class};
use crate::rules::decision::empty;
use crate::rules::decision::empty::Filling;
use crate::rules::decision::trail::TrailStep;

impl<'a> Walk<'a> {
    /// Classes a value that is sent and not stored.
    pub(super) fn appears(&mut self, sent: Json<'a>, step: &TrailStep<'a>) {
        let type_adds = self.type_adds(sent, step);
        if type_adds == Answer::Yes {
            return self.record(Cause::TypeAdds);
        }
        let place = step.place;
        let strict = self.write.query.strict;
        let keys = (self.trail.key(1), self.trail.key(0));
        let is_empty =
            empty::appears_empty(sent, place, keys, strict) || self.is_unset_metadata(sent, place);
        if is_empty && self.may_guess(type_adds) {
            if self.fills_defaults(sent, place) {
                return self.record(Cause::FillsDefaults);
            }
            return self.record(Cause::EmptyAppears);
        }
        if matches!(place, SchemaPlace::Undeclared) {
            return self.record(Cause::Undeclared);
        }
        if !self.has_ignored_members(sent, place) {
            return self.record(Cause::Added);
        }
        // The new object may hold nothing but what a rule ignores, so its members are judged singly.
        let first = self.found.len();
        for (key, value) in sent.members() {
            self.member(key, (None, Some(value)), place, GoPlace::Unknown);
        }
        if self.found[first..]
            .iter()
            .all(|difference| difference.cause.class() != Class::Edit)
        {
            self.record(if self.is_labels() {
                Cause::Server
            } else {
                Cause::EmptyAppears
            });
        }
    }

    /// Whether storing the empty struct `sent` makes the server fill in a value that the controller
    /// may rely on. An `ignore` rule that reaches into the struct goes first.
    pub(super) fn fills_defaults(&self, sent: Json<'a>, place: SchemaPlace<'a>) -> bool {
        empty::filling_beneath(sent, place) == Filling::Values
            && !self.trail.has_rule_beneath(&self.write.settings.ignore)
    }

    /// Whether `sent` is the `{}` that apimachinery, since 0.34, writes for an unset ObjectMeta. Where no schema says that it is
    /// one, a `spec` beside it does.
    fn is_unset_metadata(&self, sent: Json<'a>, place: SchemaPlace<'a>) -> bool {
        matches!(place, SchemaPlace::Schemaless | SchemaPlace::Unknown)
            && self.trail.key(0) == Some("metadata")
            && sent.kind() == Kind::Object
            && sent.is_blank()
            && self
                .sent_above(1)
                .is_some_and(|parent| parent.get("spec").is_some())
    }

    /// Classes a value that is stored and not sent.
    pub(super) fn vanishes(&mut self, stored: Json<'a>, step: &TrailStep<'a>) {
        let type_drops = self.type_drops(stored, step);
        if type_drops == Answer::Yes {
            return self.dropped_by_type(step);
        }
        let place = step.place;
        let keys = (self.trail.key(1), self.trail.key(0));
        let is_empty =
            empty::is_omittable(stored, place) || empty::is_unset_creation_time(stored, keys);
        if is_empty && self.may_guess(type_drops) {
            return self.record(if self.owns_trail() {
                Cause::Withdrawn
            } else {
                Cause::EmptyVanishes
            });
        }
        // A map vanishes when its last key goes, so its keys are judged one by one. A struct's
        // absence has a meaning.
        let is_map = self.is_labels() || place.field().is_some_and(|field| field.is_map());
        if is_map && self.has_ignored_members(stored, place) {
            for (key, value) in stored.members() {
                self.member(key, (Some(value), None), place, GoPlace::Unknown);
            }
        } else {
            self.record(Cause::Removed)
        }
    }
}
