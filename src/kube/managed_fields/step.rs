//! One step of a path in a field set: see
//! <https://github.com/kubernetes-sigs/structured-merge-diff/blob/v6.3.0/fieldpath/serialize-pe.go>.

use crate::kube::element_key::ElementKey;
use crate::kube::schema::SchemaPlace;
use crate::kube::wire::json::Document;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Step {
    /// `f:NAME`: a struct's field or a map's entry.
    Member(String),
    /// `k:{"port":80}`: the element of a keyed list that has these keys.
    /// `v:"a"`: the element of a set that is this value.
    Element(ElementKey),
}

impl Step {
    /// `None` for the `.` that stands for a node itself, and for anything unknown.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (kind, rest) = text.split_once(':')?;
        if kind == "f" {
            return Some(Self::member(rest));
        }
        let document = Document::parse(rest.as_bytes()).ok()?;
        let names = match kind {
            "k" => document.root().members().map(|(name, _)| name).collect(),
            "v" => Vec::new(),
            _ => return None,
        };
        ElementKey::of(document.root(), &names).map(Self::Element)
    }

    pub(crate) fn member(name: &str) -> Self {
        Self::Member(name.to_owned())
    }

    /// The member's name, if this is a step to a member.
    pub(crate) fn name(&self) -> Option<&str> {
        match self {
            Self::Member(name) => Some(name),
            Self::Element(_) => None,
        }
    }

    /// The member's name, or the string that is the element of a set.
    pub(crate) fn text(&self) -> Option<String> {
        match self {
            Self::Member(name) => Some(name.clone()),
            Self::Element(ElementKey::Whole(value)) => serde_json::from_str(value).ok(),
            Self::Element(_) => None,
        }
    }

    /// The place in the schema that this step leads to.
    pub(crate) fn beneath<'a>(&self, place: SchemaPlace<'a>) -> SchemaPlace<'a> {
        match self.name() {
            Some(name) => place.member(name),
            None => place.element(),
        }
    }
}
