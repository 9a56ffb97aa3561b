//! The differences that the caller's Go type explains, or rules out as noise.

use super::Walk;
use crate::api::Encoding;
use crate::config::Empties;
use crate::decision::difference::{Cause, Class};
use crate::decision::empty;
use crate::decision::slot::Slot;
use crate::decision::trail::Step;
use crate::go_types::Type;
use crate::go_types::protobuf::is_unnamed;
use crate::wire::json::{Json, Kind};

impl<'a> Walk<'a> {
    /// Whether the type leaves `stored` out by itself. `None` if that is not known.
    pub(super) fn type_drops(&self, stored: Json<'a>, step: &Step<'a>) -> Option<bool> {
        match step.slot {
            Slot::Unknown => None,
            Slot::Lacking
                if step
                    .key()
                    .is_some_and(|key| self.basis.keys_beyond_type.contains(key)) =>
            {
                Some(false)
            }
            Slot::Lacking => Some(true),
            Slot::Entry(_) => Some(false),
            // This is a null, which the server prunes.
            Slot::Field { .. } if step.sent.is_some() => Some(false),
            Slot::Field { member, .. } => member.omits(stored, self.write.encoding),
        }
    }

    pub(super) fn dropped_by_type(&mut self, step: &Step<'a>) {
        let is_a_number =
            self.write.encoding == Encoding::Protobuf && step.key().is_some_and(is_unnamed);
        let is_own = if is_a_number {
            self.owns_what_type_lacks()
        } else {
            self.owns_trail()
        };
        self.record(match step.slot {
            _ if is_own => Cause::Withdrawn,
            Slot::Lacking => Cause::TypeLacks,
            _ => Cause::TypeOmits,
        });
    }

    /// A field number has no name to look up, so any such path could be this one.
    fn owns_what_type_lacks(&self) -> bool {
        *self.owns_unknown.get_or_init(|| {
            let root = self.root.of_type();
            root.is_some_and(|root| self.owned().exceeds(root))
        })
    }

    /// Whether `sent` is what the type writes where nothing is stored, or null. `None` if that is
    /// not known.
    pub(super) fn type_adds(&self, sent: Json<'a>, step: &Step<'a>) -> Option<bool> {
        match step.slot {
            _ if self.is_refused_as_unknown(sent, step) => None,
            Slot::Unknown | Slot::Lacking => None,
            Slot::Entry(_) if step.stored.is_none() => Some(false),
            Slot::Entry(of_type) => of_type.writes_for_null(sent),
            Slot::Field {
                is_allocated: false,
                ..
            } => Some(false),
            Slot::Field { member, .. } => member.writes_for_unset(sent, self.write.encoding),
        }
    }

    /// A patch must not hide that.
    fn is_refused_as_unknown(&self, sent: Json<'a>, step: &Step<'a>) -> bool {
        self.write.query.strict && empty::has_undeclared(sent, step.place)
    }

    /// Whether `sent` is a struct that was there in memory, although nothing is stored.
    pub(super) fn is_unset_struct(&self, sent: Json<'a>, step: &Step<'a>) -> bool {
        let exists = match step.slot {
            Slot::Field { is_allocated, .. } => is_allocated,
            _ => step.stored.is_some(),
        };
        exists
            && step.stored.is_none_or(Json::is_null)
            && sent.kind() == Kind::Object
            && step.slot.of_type().is_some_and(Type::is_struct)
            && !self.is_refused_as_unknown(sent, step)
    }

    /// Judges such a struct by its fields, since the caller may have set only some.
    pub(super) fn struct_appears(&mut self, sent: Json<'a>, step: &Step<'a>) {
        let first = self.found.len();
        for (key, value) in sent.members() {
            let slot = step.slot.member(&key, None);
            self.member(key, (None, Some(value)), step.place, slot);
        }
        let is_written_when_zero = match step.slot {
            Slot::Field { member, .. } => member.is_always_written(self.write.encoding),
            _ => true,
        };
        let has_rule = self.found[first..]
            .iter()
            .any(|inner| inner.cause == Cause::Rule);
        match self.found[first..]
            .iter()
            .map(|inner| inner.cause.class())
            .max()
        {
            Some(Class::Edit) => {}
            _ if self.fills_defaults(sent, step.place) => {
                // It goes whole, or the server would also default the zeros that the type wrote.
                self.found.truncate(first);
                self.record(if is_written_when_zero {
                    Cause::FillsDefaults
                } else {
                    Cause::Added
                });
            }
            Some(Class::Empty) => self.record(Cause::EmptyAppears),
            _ if has_rule => self.record(Cause::TypeAdds),
            _ => {
                self.found.truncate(first);
                self.record(if is_written_when_zero {
                    Cause::TypeAdds
                } else {
                    Cause::Added
                });
            }
        }
    }

    /// An empty value is only a guess where the type does not tell. `empties: drop` still drops.
    pub(super) fn may_guess(&self, type_explains: Option<bool>) -> bool {
        type_explains.is_none() || self.write.settings.empties == Empties::Drop
    }
}
