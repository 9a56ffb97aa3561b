//! Builds one kind's [`Schemas`] from a document under `/openapi/v3`, which is never held whole.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::io::Read;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};

use super::build::SchemaBuilder;
use super::draft::{Drafts, NamedDrafts, component_name};
use super::{KindRoot, NodeId, Schemas};

impl Schemas {
    /// `None` if this is no OpenAPI v3 document. The result is empty if that has no such kind.
    pub fn from_openapi(document: impl Read, plural: &str) -> Option<Self> {
        let mut reading = Reading {
            plural,
            paths: None,
            components: None,
            drafts: Drafts::default(),
        };
        (&mut reading)
            .deserialize(&mut serde_json::Deserializer::from_reader(document))
            .ok()?;
        let paths = reading.paths?;
        let components = reading.components?;

        let Some((path, kind)) = kinds(&paths).find(|(_, kind)| kind.plural == plural) else {
            return Some(Self::default());
        };
        let mut builder = SchemaBuilder::new(&reading.drafts, &components);
        let served = KindRoot {
            root: builder.component(kind.component, kind.is_custom, 0),
            status: paths.contains_key(&format!("{path}/status")),
        };
        Some(builder.finish(plural, served))
    }
}

type Paths = BTreeMap<String, Operations>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Operations {
    put: Operation,
    patch: Operation,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Operation {
    request_body: RequestBody,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RequestBody {
    /// By media type.
    content: BTreeMap<String, MediaTypeObject>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MediaTypeObject {
    schema: Reference,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reference {
    #[serde(rename = "$ref")]
    target: String,
}

/// A kind that can be updated.
struct Updatable<'a> {
    plural: &'a str,
    component: &'a str,
    is_custom: bool,
}

fn kinds(paths: &Paths) -> impl Iterator<Item = (&String, Updatable<'_>)> {
    paths.iter().filter_map(|(path, operations)| {
        let bodies = &operations.put.request_body.content;
        let body = bodies.get("application/json").or(bodies.get("*/*"))?;
        let patches = &operations.patch.request_body.content;
        let kind = Updatable {
            plural: path.strip_suffix("/{name}")?.rsplit('/').next()?,
            component: component_name(&body.schema.target)?,
            // Group names do not tell a CRD from a built-in API, but only the latter takes
            // strategic merge patches.
            is_custom: patches.contains_key("application/merge-patch+json")
                && !patches.contains_key("application/strategic-merge-patch+json"),
        };
        Some((path, kind))
    })
}

struct Reading<'a> {
    plural: &'a str,
    paths: Option<Paths>,
    components: Option<Vec<(Box<str>, NodeId)>>,
    drafts: Drafts,
}

impl<'de> DeserializeSeed<'de> for &mut Reading<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}

/// Reads the document, and its `components` in the same way.
impl<'de> Visitor<'de> for &mut Reading<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an OpenAPI document")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "paths" => self.paths = Some(map.next_value()?),
                "components" => map.next_value_seed(&mut *self)?,
                "schemas" => {
                    // The server writes the paths first, and no custom kind refers to another.
                    let others = self.paths.iter().flat_map(kinds).map(|(_, kind)| kind);
                    let others = others.filter(|kind| kind.is_custom && kind.plural != self.plural);
                    let others: HashSet<_> = others.map(|kind| kind.component).collect();
                    let named = NamedDrafts {
                        drafts: &mut self.drafts,
                        is_unwanted: &|name| others.contains(name),
                    };
                    self.components = Some(map.next_value_seed(named)?);
                }
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}
