//! A hash that a value shares with its round trip through a Go type.
//!
//! It only pairs list elements, which are then compared, so a collision loses nothing.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Answer, Layout, Member, Opaque, Primitive, Type};
use crate::kube::api::Encoding;
use crate::kube::scalar::{duration, quantity, time};
use crate::kube::wire::json::{Json, Kind};

/// That of every zero value.
const ZERO: u64 = 0;

impl Type<'_> {
    pub fn fingerprint(self, value: Json<'_>) -> u64 {
        if value.is_null() {
            return ZERO;
        }
        match self.form {
            Layout::Pointer(_) => hash(("set", self.pointee().fingerprint(value))),
            Layout::Struct(_) => self.of_fields(value),
            Layout::List(inner) | Layout::Map(inner) => {
                of_entries(value, |entry| self.sibling(*inner).fingerprint(entry))
            }
            Layout::Opaque(opaque) => of_opaque(*opaque, value),
            _ if self.decodes_to_zero(value) == Answer::Yes => ZERO,
            Layout::Scalar(Primitive::Float) => hash(value.raw().parse().map(f64::to_bits).ok()),
            Layout::Scalar(_) | Layout::Quoted(_) | Layout::Bytes => hash(value.text()),
        }
    }

    /// A sum, since the server sorts keys and Go does not.
    fn of_fields(self, object: Json<'_>) -> u64 {
        let known = object
            .members()
            .filter_map(|(key, value)| Some((self.member(&key)?, value)));
        known
            .map(|(member, value)| member.fingerprint(value))
            .fold(ZERO, u64::wrapping_add)
    }
}

impl Member<'_> {
    fn fingerprint(self, value: Json<'_>) -> u64 {
        if self.omits(value, Encoding::Json) == Answer::Yes {
            return ZERO;
        }
        match self.of_type.fingerprint(value) {
            ZERO => ZERO,
            inner => hash((&self.field.name, inner)),
        }
    }
}

fn of_entries<'a>(container: Json<'a>, of_entry: impl Fn(Json<'a>) -> u64) -> u64 {
    let elements = container
        .elements()
        .enumerate()
        .map(|(at, entry)| hash((at, of_entry(entry))));
    let members = container
        .members()
        .map(|(key, entry)| hash((key, of_entry(entry))));
    elements
        .chain(members)
        .fold(hash("container"), u64::wrapping_add)
}

fn of_opaque(opaque: Opaque, value: Json<'_>) -> u64 {
    let text = value.text();
    let meaning = match opaque {
        Opaque::Quantity => quantity::nanos(&text),
        Opaque::Duration => duration::parse(&text).map(i128::from),
        Opaque::Time => time::parse(&text).map(|instant| instant.as_nanosecond()),
        Opaque::IntOrString => value.raw().parse().ok(),
        Opaque::RawExtension | Opaque::FieldsV1 | Opaque::Unknown => None,
    };
    match (meaning, value.kind()) {
        (Some(0), _) => ZERO,
        (Some(meaning), _) => hash(meaning),
        (None, Kind::Array | Kind::Object) => {
            of_entries(value, |entry| of_opaque(Opaque::Unknown, entry))
        }
        (None, _) => hash(text),
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
