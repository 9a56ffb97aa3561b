//! The entries of `managedFields`, in JSON and in protobuf.

use std::borrow::Cow;

use super::set::FieldSet;
use crate::kube::wire::json::{Document, Json};
use crate::kube::wire::protobuf::{Message, WireField, numbers};

/// What one manager owns through one kind of operation. A manager can have several entries.
#[derive(Debug)]
pub(crate) struct Entry<'a> {
    pub(crate) manager: Cow<'a, str>,
    /// Whether it is from a server-side apply. Otherwise it is from creates, updates and patches.
    pub(crate) is_apply: bool,
    /// The API version that its paths are in. Another version may have other paths.
    pub(crate) api_version: Cow<'a, str>,
    pub(crate) subresource: Cow<'a, str>,
    /// The JSON of its fields, which is parsed only on demand.
    fields: &'a [u8],
}

impl Entry<'_> {
    /// What this entry owns. `None` if that cannot be read.
    pub(crate) fn fields(&self) -> Option<FieldSet> {
        Some(FieldSet::of(Document::parse(self.fields).ok()?.root()))
    }
}

/// One entry of `managedFields`, with its fields read.
#[derive(Debug)]
pub struct Manager {
    pub name: String,
    pub is_apply: bool,
    pub api_version: String,
    pub subresource: String,
    pub(crate) fields: FieldSet,
}

impl From<Entry<'_>> for Manager {
    fn from(entry: Entry<'_>) -> Self {
        Self {
            fields: entry.fields().unwrap_or_default(),
            name: entry.manager.into_owned(),
            is_apply: entry.is_apply,
            api_version: entry.api_version.into_owned(),
            subresource: entry.subresource.into_owned(),
        }
    }
}

/// The entries of an object.
pub(crate) fn entries(object: Json<'_>) -> impl Iterator<Item = Entry<'_>> {
    object
        .pointer("/metadata/managedFields")
        .into_iter()
        .flat_map(entries_in_list)
}

/// The entries in the value of `managedFields` itself.
pub(crate) fn entries_in_list(list: Json<'_>) -> impl Iterator<Item = Entry<'_>> {
    list.elements().map(|entry| Entry {
        manager: entry.text_at("manager"),
        is_apply: entry.text_at("operation") == "Apply",
        api_version: entry.text_at("apiVersion"),
        subresource: entry.text_at("subresource"),
        fields: entry.get("fieldsV1").map_or("", Json::raw).as_bytes(),
    })
}

/// The entries in an object's ObjectMeta.
pub(crate) fn entries_in_protobuf<'a>(metadata: &Message<'a>) -> Vec<Entry<'a>> {
    let mut entries = Vec::new();
    for entry in metadata
        .all(numbers::MANAGED_FIELDS)
        .filter_map(WireField::message)
    {
        let fields = entry
            .message(numbers::FIELDS_V1)
            .and_then(|fields| fields.single(numbers::RAW));
        entries.push(Entry {
            manager: entry.text(numbers::MANAGER).unwrap_or_default().into(),
            is_apply: entry.text(numbers::OPERATION) == Some("Apply"),
            api_version: entry.text(numbers::API_VERSION).unwrap_or_default().into(),
            subresource: entry.text(numbers::SUBRESOURCE).unwrap_or_default().into(),
            fields: fields.unwrap_or_default(),
        });
    }
    entries
}

/// All that the chosen entries of an object own, as one set.
pub(crate) fn owned_by(object: Json<'_>, is_chosen: impl Fn(&Entry<'_>) -> bool) -> FieldSet {
    let mut owned = FieldSet::default();
    for entry in entries(object).filter(is_chosen) {
        owned.add(entry.fields().unwrap_or_default());
    }
    owned
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_apply_is_told_from_an_update_in_protobuf() {
        let entries = ["Apply", "Update"]
            .map(|operation| Message::default().with(numbers::OPERATION, &[operation]));
        let metadata = Message::default().with(numbers::MANAGED_FIELDS, &entries);
        let entries = entries_in_protobuf(&Message::parse(&metadata).unwrap());
        assert_eq!(
            Vec::from_iter(entries.iter().map(|entry| entry.is_apply)),
            [true, false]
        );
    }
}
