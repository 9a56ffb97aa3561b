//! What Go writes for a value that it has decoded.

use super::{Layout, Member, Omit, Opaque, Primitive, Type};
use crate::kube::api::Encoding;
use crate::kube::wire::json::{Json, Kind};

/// What a type says to a question about a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    Yes,
    No,
    /// Its declaration does not tell, because code of its own decides.
    Unknown,
}

impl From<bool> for Answer {
    fn from(is_so: bool) -> Self {
        if is_so { Self::Yes } else { Self::No }
    }
}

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
    fn writes_for_zero(self, sent: Json<'_>) -> Answer {
        match self.form {
            Layout::Scalar(scalar) => (sent.raw() == scalar.zero()).into(),
            Layout::Quoted(scalar) => sent.str().is_some_and(|text| text == scalar.zero()).into(),
            Layout::Bytes | Layout::Pointer(_) | Layout::List(_) | Layout::Map(_) => {
                sent.is_null().into()
            }
            Layout::Opaque(opaque) => match opaque.zero() {
                Some(zero) => (sent.raw() == zero).into(),
                None => Answer::Unknown,
            },
            Layout::Struct(_) => Answer::Unknown,
        }
    }

    /// Whether `sent` is what Go writes for a list's or a map's entry that was stored as null.
    pub fn writes_for_null(self, sent: Json<'_>) -> Answer {
        if self.opaque().is_some() {
            return Answer::Unknown;
        }
        self.writes_for_zero(sent)
    }

    /// Whether decoding `stored` leaves the zero value.
    pub(super) fn decodes_to_zero(self, stored: Json<'_>) -> Answer {
        match self.form {
            Layout::Opaque(Opaque::Time) => stored.is_null().into(),
            Layout::Opaque(_) => Answer::Unknown,
            _ if stored.is_null() => Answer::Yes,
            Layout::Scalar(scalar) => scalar.is_zero(stored.raw()).into(),
            Layout::Quoted(scalar) => scalar.is_zero(&stored.text()).into(),
            Layout::Bytes | Layout::Pointer(_) | Layout::List(_) | Layout::Map(_) => Answer::No,
            Layout::Struct(_) => self.fields_decode_to_zero(stored),
        }
    }

    fn fields_decode_to_zero(self, stored: Json<'_>) -> Answer {
        let mut answer = Answer::from(stored.kind() == Kind::Object);
        for (key, value) in stored.members() {
            let Some(member) = self.member(&key) else {
                continue;
            };
            match member.of_type.decodes_to_zero(value) {
                // Decoding this field has set the embedded pointer in front of it.
                _ if !member.field.pointers.is_empty() => return Answer::No,
                Answer::No => return Answer::No,
                Answer::Yes => {}
                Answer::Unknown => answer = Answer::Unknown,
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
    pub fn omits(self, stored: Json<'_>, encoding: Encoding) -> Answer {
        match (self.omit(encoding), self.of_type.form) {
            (Omit::Never, _) => Answer::No,
            (Omit::Unknown, _) => Answer::Unknown,
            (Omit::Nil, _) => stored.is_null().into(),
            (Omit::Empty, Layout::Bytes | Layout::List(_) | Layout::Map(_)) => {
                stored.is_blank().into()
            }
            (Omit::Empty | Omit::Zero, _) => self.of_type.decodes_to_zero(stored),
        }
    }

    /// Whether `sent` is what Go writes for this field when nothing has set it.
    pub fn writes_for_unset(self, sent: Json<'_>, encoding: Encoding) -> Answer {
        match self.omit(encoding) {
            Omit::Never => self.of_type.writes_for_zero(sent),
            Omit::Nil | Omit::Empty | Omit::Zero => Answer::No,
            Omit::Unknown => Answer::Unknown,
        }
    }
}
