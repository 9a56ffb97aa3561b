//! What Go writes for a value that it has decoded. `None` means that a type's own code decides.

use super::{Layout, Member, Omit, Opaque, Primitive, Type};
use crate::api::Encoding;
use crate::wire::json::{Json, Kind};

impl Primitive {
    pub(super) fn zero(self) -> &'static str {
        match self {
            Self::Bool => "false",
            Self::Integer | Self::Float => "0",
            Self::String => "\"\"",
        }
    }

    /// Whether this text decodes to zero.
    fn is_zero(self, text: &str) -> bool {
        text == self.zero() || self == Self::Float && text.parse() == Ok(0.0)
    }
}

impl Opaque {
    pub(super) fn zero(self) -> Option<&'static str> {
        match self {
            Self::Quantity => Some("\"0\""),
            Self::Duration => Some("\"0s\""),
            Self::IntOrString => Some("0"),
            Self::Time | Self::RawExtension | Self::FieldsV1 => Some("null"),
            Self::Unknown => None,
        }
    }
}

impl Type<'_> {
    /// Whether `sent` is what Go writes for the zero value. A struct is judged by its fields.
    fn writes_for_zero(self, sent: Json<'_>) -> Option<bool> {
        match self.form {
            Layout::Scalar(scalar) => Some(sent.raw() == scalar.zero()),
            Layout::Quoted(scalar) => Some(sent.str().is_some_and(|text| text == scalar.zero())),
            Layout::Bytes | Layout::Pointer(_) | Layout::List(_) | Layout::Map(_) => {
                Some(sent.is_null())
            }
            Layout::Opaque(opaque) => Some(sent.raw() == opaque.zero()?),
            Layout::Struct(_) => None,
        }
    }

    /// Whether `sent` is what Go writes for a list's or a map's entry that was stored as null.
    pub fn writes_for_null(self, sent: Json<'_>) -> Option<bool> {
        self.opaque()
            .is_none()
            .then(|| self.writes_for_zero(sent))?
    }

    /// Whether decoding `stored` leaves the zero value.
    pub(super) fn decodes_to_zero(self, stored: Json<'_>) -> Option<bool> {
        match self.form {
            Layout::Opaque(Opaque::Time) => Some(stored.is_null()),
            Layout::Opaque(_) => None,
            _ if stored.is_null() => Some(true),
            Layout::Scalar(scalar) => Some(scalar.is_zero(stored.raw())),
            Layout::Quoted(scalar) => Some(scalar.is_zero(&stored.text())),
            Layout::Bytes | Layout::Pointer(_) | Layout::List(_) | Layout::Map(_) => Some(false),
            Layout::Struct(_) => self.fields_decode_to_zero(stored),
        }
    }

    fn fields_decode_to_zero(self, stored: Json<'_>) -> Option<bool> {
        let mut answer = Some(stored.kind() == Kind::Object);
        for (key, value) in stored.members() {
            let Some(member) = self.member(&key) else {
                continue;
            };
            match member.of_type.decodes_to_zero(value) {
                _ if !member.field.pointers.is_empty() => return Some(false),
                Some(false) => return Some(false),
                Some(true) => {}
                None => answer = None,
            }
        }
        answer
    }

    /// Whether the field exists once `stored` is decoded into this struct. The decoder sets an
    /// embedded pointer when it meets any field behind it.
    pub fn allocates(self, member: Member<'_>, stored: Option<Json<'_>>) -> bool {
        let Some(innermost) = member.field.pointers.last() else {
            return true;
        };
        let keys = stored.into_iter().flat_map(Json::members);
        keys.filter_map(|(key, _)| self.member(&key))
            .any(|other| other.field.pointers.contains(innermost))
    }
}

impl Member<'_> {
    /// Whether Go leaves this field out, after decoding `stored` into it.
    pub fn omits(self, stored: Json<'_>, encoding: Encoding) -> Option<bool> {
        match (self.omit(encoding), self.of_type.form) {
            (Omit::Never, _) => Some(false),
            (Omit::Unknown, _) => None,
            (Omit::Nil, _) => Some(stored.is_null()),
            (Omit::Empty, Layout::Bytes | Layout::List(_) | Layout::Map(_)) => {
                Some(stored.is_blank())
            }
            (Omit::Empty | Omit::Zero, _) => self.of_type.decodes_to_zero(stored),
        }
    }

    /// Whether `sent` is what Go writes for this field when nothing has set it.
    pub fn writes_for_unset(self, sent: Json<'_>, encoding: Encoding) -> Option<bool> {
        match self.omit(encoding) {
            Omit::Never => self.of_type.writes_for_zero(sent),
            Omit::Nil | Omit::Empty | Omit::Zero => Some(false),
            Omit::Unknown => None,
        }
    }
}
