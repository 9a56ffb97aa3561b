//! Writes JSON from parts that are JSON already, so that every value keeps its text.

use std::borrow::Borrow;

use super::Json;
use crate::kube::wire::spliced;

/// `text` as a JSON string.
pub fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// An object with these members, each a key and the text of its value.
pub fn object(members: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> String {
    let members = members.into_iter();
    let texts = members.map(|(key, value)| quote(key.as_ref()) + ":" + value.as_ref());
    format!("{{{}}}", Vec::from_iter(texts).join(","))
}

/// A list with these texts as its elements.
pub fn array(elements: &[impl Borrow<str>]) -> String {
    format!("[{}]", elements.join(","))
}

/// An object's text with one member set. Every other value keeps its text.
pub fn with_member(of: Option<Json<'_>>, key: &str, value: &str) -> String {
    let members = of.into_iter().flat_map(Json::members);
    let others = members.filter(|(own, _)| own != key);
    let others = others.map(|(own, other)| (own, other.raw()));
    object(others.chain([(key.into(), value)]))
}

/// A document's `text` with other texts in place of some of its values, which are in their order.
pub fn replaced<'a>(text: &[u8], parts: impl IntoIterator<Item = (Json<'a>, &'a str)>) -> Vec<u8> {
    spliced(text, parts.into_iter().map(|(old, new)| (old.span(), new)))
}
