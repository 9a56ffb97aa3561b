//! Takes the drafts that one kind needs, and follows their references.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::draft::Drafts;
use super::{KindRoot, NodeId, SchemaNode, Schemas, Shape};
use crate::kube::wire::json::Json;

const QUANTITY: &str = "io.k8s.apimachinery.pkg.api.resource.Quantity";
const MAX_NESTING: usize = 256;

/// The parts of ObjectMeta that the comparison asks about, for a CRD, which does not spell them
/// out.
const OBJECT_META: &str = r#"{"type": "object", "properties": {
    "name": {"type": "string"}, "generateName": {"type": "string"}, "namespace": {"type": "string"},
    "creationTimestamp": {"type": "string", "format": "date-time"},
    "labels": {"type": "object", "additionalProperties": {"type": "string"}},
    "annotations": {"type": "object", "additionalProperties": {"type": "string"}},
    "finalizers": {"type": "array", "items": {"type": "string"}},
    "ownerReferences": {"type": "array", "x-kubernetes-list-map-keys": ["uid"], "items": {
        "type": "object", "x-kubernetes-map-type": "atomic", "properties": {
            "apiVersion": {"type": "string"}, "kind": {"type": "string"}, "name": {"type": "string"},
            "uid": {"type": "string"}, "controller": {"type": "boolean"}, "blockOwnerDeletion": {"type": "boolean"}}}}}}"#;

impl Schemas {
    /// Reads one version of a CRD. `None` if it has no such version.
    pub fn from_crd(crd: Json<'_>, version: &str) -> Option<Self> {
        let mut versions = crd.pointer("/spec/versions")?.elements();
        let served = versions.find(|served| served.text_at("name") == version)?;
        let mut drafts = Drafts::default();
        let root = drafts.read(served.pointer("/schema/openAPIV3Schema")?.raw())?;
        drafts.all[root as usize].is_embedded_resource = true;
        let text = drafts.read(r#"{"type": "string"}"#)?;
        let implied = [
            ("apiVersion", text),
            ("kind", text),
            ("metadata", drafts.read(OBJECT_META)?),
        ];

        let mut builder = SchemaBuilder::new(&drafts, &[]);
        builder.implied =
            Vec::from(implied.map(|(name, draft)| (name.into(), builder.add(draft, false, 0))));
        let kind = KindRoot {
            root: builder.add(root, true, 0),
            status: served
                .pointer("/subresources/status")
                .is_some_and(|status| !status.is_null()),
        };
        Some(builder.finish(&crd.pointer("/spec/names/plural")?.str()?, kind))
    }
}

pub(super) struct SchemaBuilder<'a> {
    drafts: &'a Drafts,
    /// Sorted by name.
    components: &'a [(Box<str>, NodeId)],
    /// By draft, and whether a CRD declares it.
    built: HashMap<(NodeId, bool), NodeId>,
    nodes: Vec<SchemaNode>,
    /// What the server adds to a resource's schema when it publishes a CRD.
    implied: Vec<(Box<str>, NodeId)>,
}

impl<'a> SchemaBuilder<'a> {
    pub(super) fn new(drafts: &'a Drafts, components: &'a [(Box<str>, NodeId)]) -> Self {
        Self {
            drafts,
            components,
            built: HashMap::new(),
            nodes: Vec::new(),
            implied: Vec::new(),
        }
    }

    fn push(&mut self, node: SchemaNode) -> NodeId {
        self.nodes.push(node);
        (self.nodes.len() - 1) as NodeId
    }

    pub(super) fn component(&mut self, name: &str, custom: bool, depth: usize) -> NodeId {
        match self
            .components
            .binary_search_by(|(own, _)| (**own).cmp(name))
        {
            Ok(_) if name == QUANTITY => self.push(SchemaNode {
                shape: Shape::Quantity,
                ..SchemaNode::default()
            }),
            Ok(at) => self.add(self.components[at].1, custom, depth),
            Err(_) => self.push(SchemaNode::default()),
        }
    }

    fn add(&mut self, draft_id: NodeId, custom: bool, depth: usize) -> NodeId {
        if let Some(id) = self.built.get(&(draft_id, custom)) {
            return *id;
        }
        if depth > MAX_NESTING {
            return self.push(SchemaNode::default());
        }
        let draft = &self.drafts.all[draft_id as usize];
        // A CRD has no references of its own: these all lead to Go types.
        if let Some(name) = &draft.reference {
            let id = self.component(name, false, depth + 1);
            self.built.insert((draft_id, custom), id);
            return id;
        }

        // The id is taken first, since a component may refer to itself.
        let id = self.push(SchemaNode::default());
        self.built.insert((draft_id, custom), id);
        let mut node = draft.node.clone();
        node.custom = custom;
        // The defaults published for built-in kinds are Go's zero values, not what the server fills
        // in.
        node.default = node.default.filter(|_| custom);
        for inner in node
            .properties
            .iter_mut()
            .map(|(_, inner)| inner)
            .chain(&mut node.inner)
        {
            *inner = self.add(*inner, custom, depth + 1);
        }
        if draft.is_embedded_resource {
            let mut properties = node.properties.into_vec();
            properties.retain(|(name, _)| self.implied.iter().all(|(implied, _)| implied != name));
            properties.extend_from_slice(&self.implied);
            properties.sort();
            node.properties = properties.into();
        }
        self.nodes[id as usize] = node;
        id
    }

    pub(super) fn finish(mut self, plural: &str, kind: KindRoot) -> Schemas {
        self.nodes.shrink_to_fit();
        let mut hasher = DefaultHasher::new();
        (&self.nodes, kind.status).hash(&mut hasher);
        Schemas {
            nodes: self.nodes,
            kind: Some((plural.into(), kind)),
            fingerprint: hasher.finish(),
        }
    }
}
