//! An object in JSON.

use std::borrow::Cow;

use serde_json::json;

use super::meta::{LEADER_ANNOTATION, group_of};
use super::{Codec, MALFORMED, ObjectMeta, only};
use crate::kube::api::Resource;
use crate::kube::go_types::Type;
use crate::kube::managed_fields::{self, Manager};
use crate::kube::scalar::time;
use crate::kube::wire::json::{Document, Json, JsonError, Kind, quote, replaced, with_member};

pub(super) struct InJson;

impl Codec for InJson {
    fn meta(&self, object: &[u8]) -> Result<ObjectMeta, JsonError> {
        ObjectMeta::of_json(Document::parse(object)?.root())
    }

    fn managers(&self, object: &[u8]) -> Option<Vec<Manager>> {
        let document = Document::parse(object).ok()?;
        let entries = managed_fields::entries(document.root());
        Some(entries.map(Manager::from).collect())
    }

    fn with_version(&self, object: &[u8], version: &str) -> Option<Vec<u8>> {
        with_in_metadata(object, "resourceVersion", &quote(version))
    }

    fn with_finalizers(&self, object: &[u8], finalizers: &[String]) -> Option<Vec<u8>> {
        with_in_metadata(object, "finalizers", &json!(finalizers).to_string())
    }

    fn with_metadata(&self, object: &[u8], earlier: Json<'_>) -> Option<Vec<u8>> {
        let document = Document::parse(object).ok()?;
        let metadata = document.root().get("metadata")?;
        Some(replaced(object, [(metadata, earlier.raw())]))
    }

    fn with_nothing_but_version(&self, like: &[u8], version: &str) -> Option<Vec<u8>> {
        let like = self.meta(like).ok()?;
        let object = json!({"apiVersion": like.api_version, "kind": like.kind, "metadata": {"resourceVersion": version}});
        Some(object.to_string().into())
    }

    fn only_item(&self, list: &[u8], _: &[u8]) -> Option<Vec<u8>> {
        let list = Document::parse(list).ok()?;
        Some(only(list.root().get("items")?.elements())?.raw().into())
    }

    fn differs_only_in(&self, old: &[u8], new: &[u8], metadata: &[&str]) -> Option<bool> {
        let (old, new) = (Document::parse(old).ok()?, Document::parse(new).ok()?);
        let (old, new) = (old.root(), new.root());
        // A built-in kind's list items have no type.
        let has_same_content = same_but_for(old, new, &["apiVersion", "kind", "metadata"]);
        Some(has_same_content && same_but_for(old.get("metadata")?, new.get("metadata")?, metadata))
    }

    fn view<'a>(&self, object: &'a [u8], _: Option<Type<'_>>) -> Option<Cow<'a, [u8]>> {
        Some(object.into())
    }

    fn encode(&self, view: &[u8], _: Option<Type<'_>>, _: &[u8]) -> Option<Vec<u8>> {
        Some(view.to_vec())
    }

    fn outline<'a>(&self, object: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        Some(object.into())
    }

    fn survives_patch(&self, _: &[u8], _: &Resource) -> bool {
        true
    }
}

/// Only that one value is written anew, so no number elsewhere can be rounded.
fn with_in_metadata(object: &[u8], key: &str, value: &str) -> Option<Vec<u8>> {
    let document = Document::parse(object).ok()?;
    let metadata = document.root().get("metadata")?;
    Some(match metadata.get(key) {
        Some(old) => replaced(object, [(old, value)]),
        None => replaced(
            object,
            [(metadata, &*with_member(Some(metadata), key, value))],
        ),
    })
}

fn same_but_for<'a>(old: Json<'a>, new: Json<'a>, keys: &[&str]) -> bool {
    old.join(new)
        .all(|(key, a, b)| keys.contains(&&*key) || a.zip(b).is_some_and(|(a, b)| a.same(b)))
}

impl ObjectMeta {
    pub fn of_json(object: Json<'_>) -> Result<Self, JsonError> {
        let metadata = match object.get("metadata") {
            Some(metadata) if metadata.kind() == Kind::Object => metadata,
            _ => return Err(MALFORMED),
        };
        let annotations = metadata.get("annotations");
        let mut owners = metadata
            .get("ownerReferences")
            .into_iter()
            .flat_map(Json::elements);
        let controller = owners.find(|owner| owner.get("controller").is_some_and(Json::is_true));
        Ok(Self {
            api_version: text(object, "apiVersion")?,
            kind: text(object, "kind")?,
            name: text(metadata, "name")?,
            generate_name: metadata.text_at("generateName").into_owned(),
            namespace: text(metadata, "namespace")?,
            uid: text(metadata, "uid")?,
            version: text(metadata, "resourceVersion")?,
            generation: metadata.text_at("generation").parse().unwrap_or(0),
            finalizers: texts(metadata, "finalizers")?,
            created: time::parse(&metadata.text_at("creationTimestamp")),
            deletion: text(metadata, "deletionTimestamp")?.into_bytes(),
            has_no_grace: metadata.text_at("deletionGracePeriodSeconds") == "0",
            is_child: controller.is_some(),
            controller_group: controller
                .map(|owner| group_of(&owner.text_at("apiVersion")))
                .unwrap_or_default(),
            is_leader_lock: annotations.is_some_and(|all| all.get(LEADER_ANNOTATION).is_some()),
        })
    }
}

fn string(value: Json<'_>) -> Result<String, JsonError> {
    value.str().map(String::from).ok_or(MALFORMED)
}

fn text(object: Json<'_>, key: &str) -> Result<String, JsonError> {
    let value = object.get(key).filter(|value| !value.is_null());
    value.map_or(Ok(String::new()), string)
}

fn texts(object: Json<'_>, key: &str) -> Result<Vec<String>, JsonError> {
    match object.get(key) {
        Some(list) if list.kind() == Kind::Array => list.elements().map(string).collect(),
        Some(other) if !other.is_null() => Err(MALFORMED),
        _ => Ok(Vec::new()),
    }
}
