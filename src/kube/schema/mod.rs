//! What the comparison needs to know about a kind, as a compact tree.
//!
//! [`Schemas`] is built from an OpenAPI document or from a CRD. It is read through [`SchemaPlace`], which
//! follows an object step by step, and always has an answer: a declared field, or why there is none.

mod build;
mod draft;
mod openapi;
#[cfg(test)]
mod tests;

use crate::kube::wire::json::Kind;

/// The schemas that one kind is made of.
#[derive(Debug, Default)]
pub struct Schemas {
    nodes: Vec<SchemaNode>,
    /// With its plural. Absent if the server does not publish it.
    kind: Option<(Box<str>, KindRoot)>,
    /// Differs whenever anything here does.
    pub fingerprint: u64,
}

#[derive(Debug, Clone, Copy)]
struct KindRoot {
    root: NodeId,
    status: bool,
}

type NodeId = u32;

#[derive(Debug, Default, Clone, PartialEq, Eq, Hash)]
struct SchemaNode {
    shape: Shape,
    /// Sorted by name.
    properties: Box<[(Box<str>, NodeId)]>,
    /// A map's values, or a list's elements.
    inner: Option<NodeId>,
    list_keys: Box<[Box<str>]>,
    /// As JSON. Only a custom resource's own fields have one.
    default: Option<Box<str>>,
    nullable: bool,
    /// Whether keys that are not declared are kept.
    open: bool,
    /// Whether a manager owns the map or struct as a whole.
    atomic: bool,
    /// Whether a CRD declares this, as opposed to a Go type inside the server.
    custom: bool,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shape {
    #[default]
    Any,
    Object,
    List,
    String,
    Time,
    Duration,
    Quantity,
    IntOrString,
    /// A number or a boolean.
    Plain,
}

/// One kind.
#[derive(Debug, Clone, Copy)]
pub struct Schema<'a> {
    pub root: Field<'a>,
    pub has_status_subresource: bool,
}

/// What is known of one place in an object.
#[derive(Debug, Clone, Copy)]
pub enum SchemaPlace<'a> {
    /// A declared property, or the object itself.
    Property(Field<'a>),
    /// A map's value, or a list's element.
    Entry(Field<'a>),
    /// In a part where the server keeps anything.
    Schemaless,
    /// A key that its parent does not declare.
    Undeclared,
    /// There is no schema to ask.
    Unknown,
}

/// The declaration of one value.
#[derive(Debug, Clone, Copy)]
pub struct Field<'a> {
    nodes: &'a [SchemaNode],
    node: &'a SchemaNode,
}

impl Schemas {
    pub fn is_empty(&self) -> bool {
        self.kind.is_none()
    }

    /// About how much memory they take.
    pub fn bytes(&self) -> usize {
        /// Its entry, and the allocator's share.
        const PER_NAME: usize = 48;
        let mut bytes = self.nodes.len() * size_of::<SchemaNode>();
        for node in &self.nodes {
            let properties = node.properties.iter().map(|(name, _)| name);
            for name in properties.chain(&node.list_keys).chain(&node.default) {
                bytes += PER_NAME + name.len();
            }
        }
        bytes
    }

    pub fn kind(&self, plural: &str) -> Option<Schema<'_>> {
        let (_, served) = self.kind.as_ref().filter(|(own, _)| **own == *plural)?;
        let root = Field {
            nodes: &self.nodes,
            node: &self.nodes[served.root as usize],
        };
        Some(Schema {
            root,
            has_status_subresource: served.status,
        })
    }
}

impl<'a> Field<'a> {
    fn at(self, id: NodeId) -> Self {
        Self {
            node: &self.nodes[id as usize],
            ..self
        }
    }

    /// Tells this declaration from every other, for as long as its schemas live.
    pub fn address(self) -> usize {
        std::ptr::from_ref(self.node).addr()
    }

    pub fn shape(self) -> Shape {
        self.node.shape
    }

    pub fn is_custom(self) -> bool {
        self.node.custom
    }

    pub fn is_atomic(self) -> bool {
        self.node.atomic
    }

    pub fn is_map(self) -> bool {
        self.node.shape == Shape::Object && self.node.inner.is_some()
    }

    pub fn default(self) -> Option<&'a str> {
        self.node.default.as_deref()
    }

    /// Whether the server would take a value of this JSON type here.
    pub fn takes(self, kind: Kind) -> bool {
        match self.node.shape {
            Shape::Any => true,
            Shape::Object => kind == Kind::Object,
            Shape::List => kind == Kind::Array,
            Shape::String | Shape::Time | Shape::Duration => kind == Kind::String,
            Shape::Quantity | Shape::IntOrString => matches!(kind, Kind::String | Kind::Number),
            Shape::Plain => matches!(kind, Kind::Bool | Kind::Number),
        }
    }
}

impl<'a> SchemaPlace<'a> {
    /// The place of the object itself.
    pub fn root_of(schema: Option<Schema<'a>>) -> Self {
        schema.map_or(Self::Unknown, |schema| Self::Property(schema.root))
    }

    pub fn field(self) -> Option<Field<'a>> {
        match self {
            Self::Property(field) | Self::Entry(field) => Some(field),
            _ => None,
        }
    }

    /// The place of an object's member.
    pub fn member(self, key: &str) -> Self {
        let Some(field) = self.field() else {
            return self.beneath();
        };
        let properties = &field.node.properties;
        match (
            properties.binary_search_by(|(name, _)| (**name).cmp(key)),
            field.node.inner,
        ) {
            (Ok(found), _) => Self::Property(field.at(properties[found].1)),
            (_, Some(values)) if field.is_map() => Self::Entry(field.at(values)),
            _ if field.node.open => Self::Schemaless,
            _ => Self::Undeclared,
        }
    }

    /// The properties that are declared here, each with its place.
    pub fn properties(self) -> impl Iterator<Item = (&'a str, Self)> {
        self.field().into_iter().flat_map(|field| {
            let properties = field.node.properties.iter();
            properties.map(move |(name, id)| (&**name, Self::Property(field.at(*id))))
        })
    }

    /// The place of a list's elements.
    pub fn element(self) -> Self {
        let Some(field) = self.field() else {
            return self.beneath();
        };
        match (field.node.shape, field.node.inner) {
            (Shape::List, Some(items)) => Self::Entry(field.at(items)),
            _ if field.node.open => Self::Schemaless,
            _ => Self::Unknown,
        }
    }

    /// The place of a list's elements, or of a map's values.
    pub fn entries(self) -> Self {
        match self
            .field()
            .and_then(|field| Some(field.at(field.node.inner?)))
        {
            Some(inner) => Self::Entry(inner),
            None => self.element(),
        }
    }

    /// Any place inside one that has no declaration.
    fn beneath(self) -> Self {
        if matches!(self, Self::Schemaless) {
            self
        } else {
            Self::Unknown
        }
    }

    /// The keys of a list that the server merges by key.
    pub fn list_keys(self) -> &'a [Box<str>] {
        self.field().map_or(&[], |field| &field.node.list_keys)
    }

    /// Whether the server takes a `null` member here for an absent one. A Go map keeps the key, and
    /// so does a custom resource's map whose values have a default.
    pub fn prunes_null(self) -> bool {
        match self {
            Self::Property(field) => !field.node.nullable,
            Self::Entry(Field { node, .. }) => {
                node.custom && !node.nullable && node.default.is_none()
            }
            _ => false,
        }
    }
}
