//! Where a kind has quantities for one Go program, so that the program can read its own spelling.
//!
//! Skyhook compares the `4000m` in its resource with the `4` in its pod by `reflect.DeepEqual`.
//! Directly, its first Update respells the stored value, and the two are equal from then on. putpatch
//! keeps the stored value, so it shows the controller what that Update would have left.
//!
//! [`Quantities`] has the places, and a [`Respeller`] rewrites them in a stream of JSON.

mod respeller;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::{BTreeSet, HashMap};

use crate::kube::go_types::{Opaque, Programs, Type};
use crate::kube::schema::{SchemaPlace, Shape};

pub use respeller::{BodyShape, Respeller};

/// Bounds the stack for a type that nests without end.
const MAX_DEPTH: usize = 128;

/// The paths in a kind that lead to quantities. A recursive type makes this a graph.
#[derive(Debug, Default)]
pub struct Quantities {
    /// The first is the object itself.
    nodes: Vec<Holder>,
    /// Whether the kind has a part with a decoder of its own, in which only a schema shows them.
    pub needs_schema: bool,
}

/// One node of [`Quantities`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct HolderId(usize);

#[derive(Debug)]
enum Holder {
    Nothing,
    Quantity,
    Fields(Vec<(Box<str>, HolderId)>),
    /// A list or a map.
    Entries(HolderId),
}

impl Quantities {
    /// By the programs' types of this kind and API version. `root` is the kind's place in its schema.
    pub fn of(programs: &Programs, kind: &str, version: &str, root: SchemaPlace<'_>) -> Self {
        let (own_version, others): (Vec<_>, Vec<_>) = programs
            .kinds(kind)
            .filter(|kind| !kind.is_built_in())
            .partition(|kind| !kind.is_of_another_version(version));
        let kinds = if own_version.is_empty() {
            others
        } else {
            own_version
        };
        let mut builder = HolderBuilder::default();
        if !kinds.is_empty() {
            builder.add(kinds.iter().map(|kind| kind.root).collect(), root, 0);
        }
        builder.quantities.prune();
        builder.quantities
    }

    /// The object itself. `None` if the kind has no quantity.
    pub fn root(&self) -> Option<HolderId> {
        let has_any = !matches!(self.nodes.first()?, Holder::Nothing);
        has_any.then_some(HolderId(0))
    }

    pub fn is_quantity(&self, holder: HolderId) -> bool {
        matches!(self.nodes[holder.0], Holder::Quantity)
    }

    /// What stands at a key or an index in `holder`. `None` if that has no quantity.
    pub fn inside(&self, holder: HolderId, step: &[u8]) -> Option<HolderId> {
        match &self.nodes[holder.0] {
            Holder::Fields(fields) => {
                let (_, inner) = fields.iter().find(|(name, _)| name.as_bytes() == step)?;
                Some(*inner)
            }
            Holder::Entries(inner) => Some(*inner),
            Holder::Nothing | Holder::Quantity => None,
        }
    }

    /// What stands at the end of a path from the object's root.
    pub fn at(&self, mut path: impl Iterator<Item = impl AsRef<str>>) -> Option<HolderId> {
        path.try_fold(self.root()?, |holder, step| {
            self.inside(holder, step.as_ref().as_bytes())
        })
    }

    /// Cuts off every path that leads to no quantity.
    fn prune(&mut self) {
        let mut leads: Vec<_> = self
            .nodes
            .iter()
            .map(|node| matches!(node, Holder::Quantity))
            .collect();
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for (at, node) in self.nodes.iter().enumerate().rev() {
                let is_found = match node {
                    Holder::Fields(fields) => fields.iter().any(|(_, inner)| leads[inner.0]),
                    Holder::Entries(inner) => leads[inner.0],
                    Holder::Nothing | Holder::Quantity => false,
                };
                has_grown |= is_found && !leads[at];
                leads[at] |= is_found;
            }
        }
        for (at, node) in self.nodes.iter_mut().enumerate() {
            match node {
                _ if !leads[at] => *node = Holder::Nothing,
                Holder::Fields(fields) => fields.retain(|(_, inner)| leads[inner.0]),
                _ => {}
            }
        }
        self.nodes.truncate(
            leads
                .iter()
                .rposition(|leads| *leads)
                .map_or(0, |last| last + 1),
        );
        self.nodes.shrink_to_fit();
    }
}

#[derive(Default)]
struct HolderBuilder {
    quantities: Quantities,
    /// By the addresses of the types and of the schema's declaration.
    built: HashMap<(Vec<usize>, Option<usize>), HolderId>,
}

impl HolderBuilder {
    /// Adds the holder for a value that has one of these types. With none, the schema decides.
    fn add(&mut self, mut types: Vec<Type<'_>>, place: SchemaPlace<'_>, depth: usize) -> HolderId {
        for of_type in &mut types {
            *of_type = of_type.pointee();
        }
        let known = types.len();
        types.retain(|of_type| of_type.opaque() != Some(Opaque::Unknown));
        self.quantities.needs_schema |= types.len() < known;

        let key = (
            types.iter().map(|of_type| of_type.address()).collect(),
            place.field().map(|field| field.address()),
        );
        if let Some(id) = self.built.get(&key) {
            return *id;
        }
        // The id is taken first, since a type may hold itself.
        let id = HolderId(self.quantities.nodes.len());
        self.quantities.nodes.push(Holder::Nothing);
        self.built.insert(key, id);
        self.quantities.nodes[id.0] = match &types[..] {
            _ if depth > MAX_DEPTH => Holder::Nothing,
            [] => self.by_schema(place, depth + 1),
            types => self.by_types(types, place, depth + 1),
        };
        id
    }

    /// Where several types have a field, they have to agree on it.
    fn by_types(&mut self, types: &[Type<'_>], place: SchemaPlace<'_>, depth: usize) -> Holder {
        if types
            .iter()
            .all(|of_type| of_type.opaque() == Some(Opaque::Quantity))
        {
            return Holder::Quantity;
        }
        if let Some(entries) = types.iter().map(|of_type| of_type.entries()).collect() {
            return Holder::Entries(self.add(entries, place.entries(), depth));
        }
        if !types.iter().all(|of_type| of_type.is_struct()) {
            return Holder::Nothing;
        }
        let members = types.iter().flat_map(|of_type| of_type.members());
        let mut fields = Vec::new();
        for name in BTreeSet::from_iter(members.map(|member| member.name())) {
            let members = types.iter().filter_map(|of_type| of_type.member(name));
            let inner = members.map(|member| member.of_type).collect();
            fields.push((name.into(), self.add(inner, place.member(name), depth)));
        }
        Holder::Fields(fields)
    }

    fn by_schema(&mut self, place: SchemaPlace<'_>, depth: usize) -> Holder {
        let Some(field) = place.field() else {
            return Holder::Nothing;
        };
        if field.shape() == Shape::Quantity {
            return Holder::Quantity;
        }
        if place.entries().field().is_some() {
            return Holder::Entries(self.add(Vec::new(), place.entries(), depth));
        }
        let properties = place.properties();
        Holder::Fields(
            properties
                .map(|(name, inner)| (name.into(), self.add(Vec::new(), inner, depth)))
                .collect(),
        )
    }
}
