//! The objects in a file of manifests, each as a JSON text.

use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::DuplicateKeyPolicy;

use super::text::{self, BOM, TextError};
use crate::kube::wire::json::{self, Document};

/// A document is made text as soon as it is read, since a tree of many takes much memory.
#[derive(Deserialize)]
#[serde(from = "Value")]
struct Compact(String);

impl From<Value> for Compact {
    fn from(value: Value) -> Self {
        Self(value.to_string())
    }
}

/// A `List` gives its items. A JSON file keeps its text, since a verdict can rest on a number's
/// spelling or a duplicate key.
pub fn parse(content: &str) -> Result<Vec<String>, TextError> {
    parse_with(content, DuplicateKeyPolicy::Error)
}

/// The same as Helm and kubectl read it: of a key that a map has twice, the last value counts. See
/// `YAMLToJSON` in <https://github.com/kubernetes-sigs/yaml/blob/v1.6.0/yaml.go>.
pub fn parse_as_applied(content: &str) -> Result<Vec<String>, TextError> {
    match serde_json::from_str::<Compact>(content.trim_start_matches(BOM)) {
        Ok(Compact(text)) => Ok(items(&text).unwrap_or(vec![text])),
        Err(_) => parse_with(content, DuplicateKeyPolicy::LastWins),
    }
}

fn parse_with(content: &str, duplicates: DuplicateKeyPolicy) -> Result<Vec<String>, TextError> {
    let content = content.trim_start_matches(BOM);
    let texts = match Document::parse_first(content.as_bytes()) {
        Ok((_, end)) if end == content.len() => vec![content.trim_start().to_owned()],
        Err(json::JsonError::DuplicateKey(_) | json::JsonError::TooComplex) => {
            vec![content.trim_start().to_owned()]
        }
        _ => text::documents_with::<Compact>(content, duplicates)?
            .into_iter()
            .map(|document| document.0)
            .collect(),
    };
    Ok(texts
        .into_iter()
        .flat_map(|text| items(&text).unwrap_or(vec![text]))
        .collect())
}

fn items(text: &str) -> Option<Vec<String>> {
    let (document, _) = Document::parse_first(text.as_bytes()).ok()?;
    if !document.root().text_at("kind").ends_with("List") {
        return None;
    }
    let items = document.root().get("items")?.elements();
    Some(items.map(|item| item.raw().to_owned()).collect())
}
