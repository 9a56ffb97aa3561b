//! Whether a type wrote a body: whether that is what Go's encoder makes of some value of it.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use super::{Answer, Layout, Member, Omit, Primitive, Type};
use crate::kube::api::Encoding;
use crate::kube::wire::json::{Json, Kind};

impl Type<'_> {
    /// `object` is the root of `body`.
    pub fn wrote(self, body: &[u8], object: Json<'_>) -> bool {
        is_framed_by_client_go(body, object) && self.fits(object)
    }

    /// The keys in a body that this type has no field for, if a Go struct wrote that body. They
    /// prove that the caller is another build than the one that this type is from.
    pub fn keys_beyond(self, body: &[u8], object: Json<'_>) -> BTreeSet<String> {
        let mut keys = BTreeSet::new();
        // TypeMeta comes first in a struct, and has its kind first. A map's keys are sorted.
        if body.starts_with(b"{\"kind\":") && is_framed_by_client_go(body, object) {
            self.gather_keys_beyond(object, &mut keys);
        }
        keys
    }

    /// Whether this type has a field for each key in a value, at any depth.
    pub fn has_every_key_of(self, value: Json<'_>) -> bool {
        let mut beyond = BTreeSet::new();
        self.gather_keys_beyond(value, &mut beyond);
        beyond.is_empty()
    }

    fn gather_keys_beyond(self, value: Json<'_>, keys: &mut BTreeSet<String>) {
        let own = self.pointee();
        if let Some(entries) = own.entries() {
            for entry in value
                .elements()
                .chain(value.members().map(|(_, entry)| entry))
            {
                entries.gather_keys_beyond(entry, keys);
            }
        } else if own.is_struct() {
            for (key, inner) in value.members() {
                match own.member(&key) {
                    Some(member) => member.of_type.gather_keys_beyond(inner, keys),
                    None => drop(keys.insert(key.into_owned())),
                }
            }
        }
    }

    fn fits(self, value: Json<'_>) -> bool {
        match (self.form, value.kind()) {
            (Layout::Opaque(_), _) => true,
            (Layout::Bytes | Layout::Pointer(_) | Layout::List(_) | Layout::Map(_), Kind::Null) => {
                true
            }
            (Layout::Pointer(_), _) => self.pointee().fits(value),
            (Layout::Scalar(Primitive::Bool), Kind::Bool) => true,
            (Layout::Scalar(Primitive::Integer), Kind::Number) => value.is_integer(),
            (Layout::Scalar(Primitive::Float), Kind::Number) => true,
            (
                Layout::Scalar(Primitive::String) | Layout::Quoted(_) | Layout::Bytes,
                Kind::String,
            ) => true,
            (Layout::List(inner), Kind::Array) => value
                .elements()
                .all(|element| self.sibling(*inner).fits(element)),
            (Layout::Map(inner), Kind::Object) => value
                .members()
                .all(|(_, entry)| self.sibling(*inner).fits(entry)),
            (Layout::Struct(_), Kind::Object) => self.fields_fit(value),
            _ => false,
        }
    }

    /// Whether an object has this struct's fields, in their declared order, and no others.
    ///
    /// A field that is always written may be missing if an embedded pointer in front of it is nil.
    /// No other field behind that same pointer can then have been written.
    fn fields_fit(self, object: Json<'_>) -> bool {
        let mut written = object.members().peekable();
        let mut set_pointers = SmallVec::<[u16; 4]>::new();
        let mut nil_pointers = SmallVec::<[u16; 4]>::new();
        for member in self.members() {
            match written.next_if(|(key, _)| **key == *member.field.name) {
                Some((_, value)) if member.could_write(value) => {
                    set_pointers.extend_from_slice(&member.field.pointers);
                }
                Some(_) => return false,
                None if !member.is_always_written(Encoding::Json) => {}
                None => match member.field.pointers.last() {
                    Some(innermost) => nil_pointers.push(*innermost),
                    None => return false,
                },
            }
        }
        written.next().is_none() && !nil_pointers.iter().any(|nil| set_pointers.contains(nil))
    }
}

impl Member<'_> {
    fn could_write(self, value: Json<'_>) -> bool {
        let would_be_left_out = match (self.field.omit, self.of_type.form) {
            // A pointer to a nil list is itself set.
            (Omit::Nil, Layout::Pointer(_)) => {
                let target = self.of_type.pointee().form;
                value.is_null() && matches!(target, Layout::Scalar(_) | Layout::Struct(_))
            }
            (Omit::Nil | Omit::Empty, _) => self.omits(value, Encoding::Json) == Answer::Yes,
            // A struct can be other than zero in ways that its JSON does not show.
            (Omit::Never | Omit::Zero | Omit::Unknown, _) => false,
        };
        !would_be_left_out && self.of_type.fits(value)
    }
}

/// client-go writes with `json.Encoder`, so compactly and with a line break at the end:
/// <https://github.com/kubernetes/apimachinery/blob/v0.34.3/pkg/runtime/serializer/json/json.go>.
fn is_framed_by_client_go(body: &[u8], object: Json<'_>) -> bool {
    body.starts_with(b"{\"")
        && body.ends_with(b"}\n")
        && object
            .members()
            .all(|(_, value)| has_no_space_around(value, body))
}

fn has_no_space_around(value: Json<'_>, body: &[u8]) -> bool {
    let span = value.span();
    body[span.start - 1] == b':' && !body[span.end].is_ascii_whitespace()
}
