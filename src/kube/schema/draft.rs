//! Reads JSON schemas as they stream by, and keeps only what the comparison asks about.
//!
//! Equal parts are kept once, so the many copies of a pod's template in an operator's CRDs cost
//! little.

use std::collections::HashMap;
use std::fmt;
use std::hash::{BuildHasher, RandomState};

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{NodeId, SchemaNode, Shape};

/// A node whose references have not been followed, and of which it is not yet known whether a CRD
/// declares it.
#[derive(Default, PartialEq, Eq, Hash)]
pub(super) struct Draft {
    pub(super) node: SchemaNode,
    /// The name of the component that this stands for.
    pub(super) reference: Option<Box<str>>,
    pub(super) is_embedded_resource: bool,
}

#[derive(Default)]
pub(super) struct Drafts {
    pub(super) all: Vec<Draft>,
    by_hash: HashMap<u64, NodeId>,
    hasher: RandomState,
}

impl Drafts {
    fn keep(&mut self, draft: Draft) -> NodeId {
        let hash = self.hasher.hash_one(&draft);
        if let Some(id) = self
            .by_hash
            .get(&hash)
            .filter(|id| self.all[**id as usize] == draft)
        {
            return *id;
        }
        let id = self.all.len() as NodeId;
        self.all.push(draft);
        self.by_hash.insert(hash, id);
        id
    }

    pub(super) fn schema(&mut self) -> SchemaSeed<'_> {
        SchemaSeed(self)
    }

    pub(super) fn read(&mut self, text: &str) -> Option<NodeId> {
        let keywords = self
            .schema()
            .deserialize(&mut serde_json::Deserializer::from_str(text))
            .ok()?;
        Some(self.finish(keywords))
    }

    pub(super) fn finish(&mut self, keywords: Keywords) -> NodeId {
        self.keep(keywords.into_draft())
    }
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "camelCase")]
enum Keyword {
    Type,
    Format,
    Pattern,
    #[serde(rename = "$ref")]
    Ref,
    AllOf,
    Properties,
    Items,
    AdditionalProperties,
    Default,
    Nullable,
    #[serde(rename = "x-kubernetes-int-or-string")]
    IntOrString,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    PreserveUnknownFields,
    #[serde(rename = "x-kubernetes-embedded-resource")]
    EmbeddedResource,
    #[serde(rename = "x-kubernetes-map-type")]
    MapType,
    #[serde(rename = "x-kubernetes-list-type")]
    ListType,
    #[serde(rename = "x-kubernetes-list-map-keys")]
    ListMapKeys,
    #[serde(rename = "x-kubernetes-patch-merge-key")]
    PatchMergeKey,
    #[serde(other)]
    Other,
}

/// What one schema says. The schemas inside it are drafts already.
#[derive(Default)]
pub(super) struct Keywords {
    draft: Draft,
    /// False where a boolean stands for the schema.
    is_object: bool,
    of_type: String,
    format: String,
    has_quantity_pattern: bool,
    is_int_or_string: bool,
    is_atomic_list: bool,
    patch_merge_key: Option<Box<str>>,
}

impl Keywords {
    fn into_draft(mut self) -> Draft {
        let node = &mut self.draft.node;
        node.shape = match (self.of_type.as_str(), self.format.as_str()) {
            (_, format) if self.is_int_or_string || format == "int-or-string" => {
                if self.has_quantity_pattern {
                    Shape::Quantity
                } else {
                    Shape::IntOrString
                }
            }
            ("object", _) => Shape::Object,
            ("array", _) => Shape::List,
            ("string", "date-time") => Shape::Time,
            ("string", "duration") => Shape::Duration,
            ("string", _) => Shape::String,
            ("integer" | "number" | "boolean", _) => Shape::Plain,
            _ => Shape::Any,
        };
        if node.list_keys.is_empty() && !self.is_atomic_list {
            node.list_keys = self.patch_merge_key.into_iter().collect();
        }
        self.draft
    }
}

pub(super) struct SchemaSeed<'a>(&'a mut Drafts);

impl<'de> DeserializeSeed<'de> for SchemaSeed<'_> {
    type Value = Keywords;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Keywords, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for SchemaSeed<'_> {
    type Value = Keywords;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a schema")
    }

    fn visit_unit<E>(self) -> Result<Keywords, E> {
        Ok(Keywords::default())
    }

    /// As `additionalProperties` may be.
    fn visit_bool<E>(self, allows_any: bool) -> Result<Keywords, E> {
        let mut keywords = Keywords::default();
        keywords.draft.node.open = allows_any;
        Ok(keywords)
    }

    /// The parts of an `allOf`, of which only two things matter.
    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<Keywords, A::Error> {
        let mut all = Keywords::default();
        while let Some(part) = parts.next_element_seed(self.0.schema())? {
            all.has_quantity_pattern |= part.has_quantity_pattern;
            all.draft.reference = all.draft.reference.or(part.draft.reference);
        }
        Ok(all)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Keywords, A::Error> {
        let mut own = Keywords {
            is_object: true,
            ..Keywords::default()
        };
        while let Some(keyword) = map.next_key()? {
            let node = &mut own.draft.node;
            match keyword {
                Keyword::Type => own.of_type = value_or_default::<String, _>(&mut map)?,
                Keyword::Format => own.format = value_or_default::<String, _>(&mut map)?,
                // Generators escape the pattern in different ways, but all name the binary suffixes
                // like this.
                Keyword::Pattern => {
                    own.has_quantity_pattern |=
                        value_or_default::<String, _>(&mut map)?.contains("[KMGTPE]i")
                }
                Keyword::Ref => {
                    own.draft.reference =
                        component_name(&value_or_default::<String, _>(&mut map)?).map(Box::from)
                }
                Keyword::AllOf => {
                    let parts = map.next_value_seed(self.0.schema())?;
                    own.has_quantity_pattern |= parts.has_quantity_pattern;
                    own.draft.reference = own.draft.reference.or(parts.draft.reference);
                }
                Keyword::Properties => {
                    node.properties = map.next_value_seed(NamedDrafts::every(self.0))?.into()
                }
                Keyword::Items | Keyword::AdditionalProperties => {
                    let inner = map.next_value_seed(self.0.schema())?;
                    if inner.is_object {
                        node.inner = Some(self.0.finish(inner));
                    } else {
                        node.open |= inner.draft.node.open;
                    }
                }
                Keyword::Default => node.default = Some(map.next_value::<Box<RawValue>>()?.into()),
                Keyword::Nullable => node.nullable = value_or_default::<bool, _>(&mut map)?,
                Keyword::IntOrString => {
                    own.is_int_or_string = value_or_default::<bool, _>(&mut map)?
                }
                Keyword::PreserveUnknownFields => {
                    node.open |= value_or_default::<bool, _>(&mut map)?
                }
                Keyword::EmbeddedResource => {
                    own.draft.is_embedded_resource = value_or_default::<bool, _>(&mut map)?
                }
                Keyword::MapType => {
                    node.atomic = value_or_default::<String, _>(&mut map)? == "atomic"
                }
                Keyword::ListType => {
                    own.is_atomic_list = value_or_default::<String, _>(&mut map)? == "atomic"
                }
                Keyword::ListMapKeys => {
                    node.list_keys = map.next_value::<Option<_>>()?.unwrap_or_default()
                }
                Keyword::PatchMergeKey => own.patch_merge_key = map.next_value()?,
                Keyword::Other => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(own)
    }
}

pub(super) fn component_name(reference: &str) -> Option<&str> {
    reference.strip_prefix("#/components/schemas/")
}

/// Reads schemas by their names, and gives them sorted.
pub(super) struct NamedDrafts<'a> {
    pub(super) drafts: &'a mut Drafts,
    pub(super) is_unwanted: &'a dyn Fn(&str) -> bool,
}

impl<'a> NamedDrafts<'a> {
    fn every(drafts: &'a mut Drafts) -> Self {
        Self {
            drafts,
            is_unwanted: &|_| false,
        }
    }
}

impl<'de> DeserializeSeed<'de> for NamedDrafts<'_> {
    type Value = Vec<(Box<str>, NodeId)>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for NamedDrafts<'_> {
    type Value = Vec<(Box<str>, NodeId)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("schemas by name")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Vec::new())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut named = Vec::new();
        while let Some(name) = map.next_key::<Box<str>>()? {
            if (self.is_unwanted)(&name) {
                map.next_value::<IgnoredAny>()?;
                continue;
            }
            let keywords = map.next_value_seed(self.drafts.schema())?;
            named.push((name, self.drafts.finish(keywords)));
        }
        named.sort_unstable();
        Ok(named)
    }
}

/// The value of the keyword that was just read. A null is like an absent keyword.
fn value_or_default<'de, T: serde::Deserialize<'de> + Default, A: MapAccess<'de>>(
    map: &mut A,
) -> Result<T, A::Error> {
    map.next_value::<Option<T>>().map(Option::unwrap_or_default)
}
