//! The differences that the caller's Go type explains, or rules out as noise.

use super::Walk;
use crate::kube::api::Encoding;
use crate::kube::go_types::GoPlace;
use crate::kube::go_types::protobuf::is_unnamed;
use crate::kube::go_types::{Answer, Type};
use crate::kube::wire::json::{Json, Kind};
use crate::rules::config::Empties;
use crate::rules::decision::difference::{Cause, Class};
use crate::rules::decision::empty;
use crate::rules::decision::trail::TrailStep;

impl<'a> Walk<'a> {
    /// Whether the type leaves `stored` out by itself.
    pub(super) fn type_drops(&self, stored: Json<'a>, step: &TrailStep<'a>) -> Answer {
        match step.in_go {
            GoPlace::Unknown => Answer::Unknown,
            GoPlace::Lacking
                if step
                    .key()
                    .is_some_and(|key| self.basis.keys_beyond_type.contains(key)) =>
            {
                Answer::No
            }
            GoPlace::Lacking => Answer::Yes,
            GoPlace::Entry(_) => Answer::No,
            // This is a null, which the server prunes.
            GoPlace::Field { .. } if step.sent.is_some() => Answer::No,
            GoPlace::Field { member, .. } => member.omits(stored, self.write.encoding),
        }
    }

    /// Records a value that the type leaves out by itself. That is noise, unless the caller owns it.
    pub(super) fn dropped_by_type(&mut self, step: &TrailStep<'a>) {
        let is_a_number =
            self.write.encoding == Encoding::Protobuf && step.key().is_some_and(is_unnamed);
        let is_own = if is_a_number {
            self.owns_what_type_lacks()
        } else {
            self.owns_trail()
        };
        self.record(match step.in_go {
            _ if is_own => Cause::Withdrawn,
            GoPlace::Lacking => Cause::TypeLacks,
            _ => Cause::TypeOmits,
        });
    }

    /// Whether the caller owns any path that its type lacks. A field number has no name to look up
    /// in `managedFields`, so any such path could be the one in question.
    fn owns_what_type_lacks(&self) -> bool {
        *self.owns_unknown.get_or_init(|| {
            let root = self.root.of_type();
            root.is_some_and(|root| self.owned().exceeds(root))
        })
    }

    /// Whether `sent` is what the type writes where nothing is stored, or null.
    pub(super) fn type_adds(&self, sent: Json<'a>, step: &TrailStep<'a>) -> Answer {
        match step.in_go {
            _ if self.is_refused_as_unknown(sent, step) => Answer::Unknown,
            GoPlace::Unknown | GoPlace::Lacking => Answer::Unknown,
            GoPlace::Entry(_) if step.stored.is_none() => Answer::No,
            GoPlace::Entry(of_type) => of_type.writes_for_null(sent),
            GoPlace::Field {
                is_allocated: false,
                ..
            } => Answer::No,
            GoPlace::Field { member, .. } => member.writes_for_unset(sent, self.write.encoding),
        }
    }

    /// Whether strict validation would refuse `sent` for an unknown field. A patch must not hide that.
    pub(super) fn is_refused_as_unknown(&self, sent: Json<'a>, step: &TrailStep<'a>) -> bool {
        self.write.query.strict && empty::has_undeclared(sent, step.place)
    }

    /// Whether `sent` is a struct that was there in memory, although nothing is stored.
    pub(super) fn is_unset_struct(&self, sent: Json<'a>, step: &TrailStep<'a>) -> bool {
        let exists = match step.in_go {
            GoPlace::Field { is_allocated, .. } => is_allocated,
            _ => step.stored.is_some(),
        };
        exists
            && step.stored.is_none_or(Json::is_null)
            && sent.kind() == Kind::Object
            && step.in_go.of_type().is_some_and(Type::is_struct)
            && !self.is_refused_as_unknown(sent, step)
    }

    /// Judges such a struct by its fields, since the caller may have set only some.
    pub(super) fn struct_appears(&mut self, sent: Json<'a>, step: &TrailStep<'a>) {
        let first = self.found.len();
        for (key, value) in sent.members() {
            let in_go = step.in_go.member(&key, None);
            self.member(key, (None, Some(value)), step.place, in_go);
        }
        let is_written_when_zero = match step.in_go {
            GoPlace::Field { member, .. } => member.is_always_written(self.write.encoding),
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

    /// Whether a field that the type knows had a value, and now has none.
    pub(super) fn loses_field(&self, step: &TrailStep<'a>) -> bool {
        let GoPlace::Field { member, .. } = step.in_go else {
            return false;
        };
        let is_unset =
            |value: Json<'a>| value.is_null() || member.omits(value, Encoding::Json) == Answer::Yes;
        // Protobuf has a zero wherever the JSON would have nothing.
        let is_zeroed = |sent: Json<'a>| {
            sent.is_null() || self.write.encoding == Encoding::Protobuf && is_unset(sent)
        };
        step.stored.is_some_and(|stored| !is_unset(stored)) && step.sent.is_none_or(is_zeroed)
    }

    /// An element that has lost such a field is a new one that took the old one's name. What the type
    /// drops was then not its own. Its differences begin at `first`.
    pub(super) fn inherit_nothing_if_new(&mut self, first: usize) {
        let own = &mut self.found[first..];
        if own.iter().any(|difference| difference.loses_field) {
            for difference in own {
                // An element around this one has lost nothing.
                difference.loses_field = false;
                difference.fix.take_if(|_| difference.cause.is_by_type());
            }
        }
    }

    /// Whether a difference may be classed as an empty value. That is a guess, so it is made only
    /// where the type does not tell. `empties: drop` asks for it everywhere.
    pub(super) fn may_guess(&self, type_explains: Answer) -> bool {
        type_explains == Answer::Unknown || self.write.settings.empties == Empties::Drop
    }
}
