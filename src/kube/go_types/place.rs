//! What the caller's Go type has at one place in an object.

use super::{Member, Type};
use crate::kube::wire::json::Json;

#[derive(Debug, Clone, Copy)]
pub(crate) enum GoPlace<'a> {
    /// There are no types, or this is inside an opaque part.
    Unknown,
    /// A key that its struct has no field for.
    Lacking,
    Field {
        member: Member<'a>,
        /// False behind an embedded pointer that decoding leaves nil.
        is_allocated: bool,
    },
    /// A map's value, a list's element, or the object itself.
    Entry(Type<'a>),
}

impl<'a> GoPlace<'a> {
    pub(crate) fn of_type(self) -> Option<Type<'a>> {
        match self {
            Self::Field { member, .. } => Some(member.of_type),
            Self::Entry(of_type) => Some(of_type),
            Self::Unknown | Self::Lacking => None,
        }
    }

    /// The place of an object's member. `stored` is that object.
    pub(crate) fn member(self, key: &str, stored: Option<Json<'a>>) -> Self {
        let Some(parent) = self
            .of_type()
            .map(Type::pointee)
            .filter(|parent| parent.is_struct())
        else {
            return self.entries();
        };
        match parent.member(key) {
            Some(member) => Self::Field {
                member,
                is_allocated: parent.allocates(member, stored),
            },
            None => Self::Lacking,
        }
    }

    pub(crate) fn entries(self) -> Self {
        let entries = self
            .of_type()
            .and_then(|of_type| of_type.pointee().entries());
        entries.map_or(Self::Unknown, Self::Entry)
    }
}
