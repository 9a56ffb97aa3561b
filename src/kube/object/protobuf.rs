//! An object in protobuf. Only ObjectMeta's field numbers are known without the object's Go type.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::meta::{LEADER_ANNOTATION, group_of};
use super::{Codec, MALFORMED, ObjectMeta, only, raw_bytes};
use crate::kube::api::Resource;
use crate::kube::go_types::{Type, protobuf};
use crate::kube::managed_fields::{self, Manager};
use crate::kube::wire::json::{Document, Json, JsonError};
use crate::kube::wire::protobuf::{Envelope, Message, WireField, numbers, put_bytes, put_integer};

pub(super) struct InProtobuf;

impl Codec for InProtobuf {
    fn meta(&self, object: &[u8]) -> Result<ObjectMeta, JsonError> {
        let envelope = Envelope::parse(object).ok_or(MALFORMED)?;
        ObjectMeta::of_protobuf(&envelope).ok_or(MALFORMED)
    }

    fn managers(&self, object: &[u8]) -> Option<Vec<Manager>> {
        let metadata = Envelope::parse(object)?.object.message(numbers::METADATA)?;
        let entries = managed_fields::entries_in_protobuf(&metadata);
        Some(entries.into_iter().map(Manager::from).collect())
    }

    fn with_version(&self, object: &[u8], version: &str) -> Option<Vec<u8>> {
        change_metadata(object, |old| Some(old.with(numbers::VERSION, &[version])))
    }

    fn with_finalizers(&self, object: &[u8], finalizers: &[String]) -> Option<Vec<u8>> {
        change_metadata(object, |old| {
            Some(old.with(numbers::FINALIZERS, finalizers))
        })
    }

    fn with_metadata(&self, object: &[u8], earlier: Json<'_>) -> Option<Vec<u8>> {
        change_metadata(object, |now| rewound(now, earlier))
    }

    fn with_nothing_but_version(&self, like: &[u8], version: &str) -> Option<Vec<u8>> {
        let metadata = Message::default().with(numbers::VERSION, &[version]);
        let object = Message::default().with(numbers::METADATA, &[metadata]);
        Some(Envelope::parse(like)?.around(&object))
    }

    fn only_item(&self, list: &[u8], like: &[u8]) -> Option<Vec<u8>> {
        let item = only(Envelope::parse(list)?.object.all(numbers::LIST_ITEMS))?;
        Some(Envelope::parse(like)?.around(item.content?))
    }

    fn differs_only_in(&self, old: &[u8], new: &[u8], metadata: &[&str]) -> Option<bool> {
        let is_named = |number| {
            numbers::NAMES
                .get(number as usize)
                .is_some_and(|name| metadata.contains(name))
        };
        let rest = |object| {
            let mut content = Envelope::parse(object)?.object;
            let mut metadata = content.message(numbers::METADATA)?;
            content.0.retain(|field| field.number != numbers::METADATA);
            metadata.0.retain(|field| !is_named(field.number));
            Some((content.0, metadata.0))
        };
        Some(rest(old)? == rest(new)?)
    }

    fn view<'a>(&self, object: &'a [u8], of_type: Option<Type<'_>>) -> Option<Cow<'a, [u8]>> {
        let text = protobuf::view(of_type?, &Envelope::parse(object)?.object)?.text;
        let again = self.encode(text.as_bytes(), of_type, object)?;
        (again == object).then(|| text.into_bytes().into())
    }

    fn encode(&self, view: &[u8], of_type: Option<Type<'_>>, like: &[u8]) -> Option<Vec<u8>> {
        let object = protobuf::encode(of_type?, Document::parse(view).ok()?.root())?;
        Some(Envelope::parse(like)?.around(&object))
    }

    /// Two levels of field numbers, and under each a list with a hash of every occurrence. Only
    /// metadata, its fields and status get their names.
    fn outline<'a>(&self, object: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        let mut outline = BTreeMap::<String, BTreeMap<String, Vec<u64>>>::new();
        for field in Envelope::parse(object)?.object.0 {
            let name = match field.number {
                numbers::METADATA => "metadata".to_owned(),
                numbers::STATUS => "status".to_owned(),
                number => number.to_string(),
            };
            let part = outline.entry(name).or_default();
            for inner in field.message().map_or(vec![field], |message| message.0) {
                let name = match numbers::NAMES.get(inner.number as usize) {
                    Some(name) if field.number == numbers::METADATA => name.to_string(),
                    _ => inner.number.to_string(),
                };
                let mut hasher = DefaultHasher::new();
                inner.raw.hash(&mut hasher);
                part.entry(name).or_default().push(hasher.finish());
            }
        }
        Some(serde_json::to_vec(&outline).ok()?.into())
    }

    fn survives_patch(&self, object: &[u8], resource: &Resource) -> bool {
        raw_bytes::survives_json(object, resource)
    }
}

/// The object with its ObjectMeta as `new` makes it.
fn change_metadata(
    object: &[u8],
    new: impl Fn(&Message<'_>) -> Option<Vec<u8>>,
) -> Option<Vec<u8>> {
    let envelope = Envelope::parse(object)?;
    let metadata = new(&envelope.object.message(numbers::METADATA)?)?;
    Some(envelope.around(&envelope.object.with(numbers::METADATA, &[metadata])))
}

impl ObjectMeta {
    pub fn of_protobuf(envelope: &Envelope<'_>) -> Option<Self> {
        let metadata = envelope.object.message(numbers::METADATA)?;
        let mut finalizers = Vec::new();
        for field in metadata.all(numbers::FINALIZERS) {
            finalizers.push(String::from_utf8(field.content?.to_vec()).ok()?);
        }
        let mut annotations = metadata
            .all(numbers::ANNOTATIONS)
            .filter_map(|entry| Message::parse(entry.content?));
        let mut owners = metadata.all(numbers::OWNERS).filter_map(WireField::message);
        let controller = owners.find(is_controller);
        Some(Self {
            api_version: envelope.api_version.to_owned(),
            kind: envelope.kind.to_owned(),
            name: metadata.text(numbers::NAME)?.to_owned(),
            generate_name: metadata
                .text(numbers::GENERATE_NAME)
                .unwrap_or_default()
                .to_owned(),
            namespace: metadata.text(numbers::NAMESPACE)?.to_owned(),
            uid: metadata.text(numbers::UID)?.to_owned(),
            version: metadata.text(numbers::VERSION)?.to_owned(),
            generation: metadata
                .all(numbers::GENERATION)
                .find_map(WireField::integer)
                .unwrap_or(0),
            finalizers,
            created: None,
            deletion: metadata.single(numbers::DELETION)?.to_vec(),
            has_no_grace: metadata
                .all(numbers::GRACE_PERIOD)
                .any(|field| field.integer() == Some(0)),
            is_child: controller.is_some(),
            controller_group: controller
                .and_then(|owner| owner.text(numbers::OWNER_API_VERSION))
                .map(group_of)
                .unwrap_or_default(),
            is_leader_lock: annotations
                .any(|entry| entry.text(numbers::ENTRY_KEY) == Some(LEADER_ANNOTATION)),
        })
    }
}

fn is_controller(owner: &Message<'_>) -> bool {
    owner
        .all(numbers::CONTROLLER)
        .any(|field| field.integer() == Some(1))
}

/// An ObjectMeta in protobuf, with all that a controller can change as `before` has it.
fn rewound(now: &Message<'_>, before: Json<'_>) -> Option<Vec<u8>> {
    let part = |key| before.get(key).into_iter();
    let finalizers = part("finalizers")
        .flat_map(Json::elements)
        .map(|name| name.text().as_bytes().to_vec());
    let fields = [
        (
            numbers::VERSION,
            vec![before.text_at("resourceVersion").as_bytes().to_vec()],
        ),
        (
            numbers::LABELS,
            part("labels").flat_map(map_entries).collect(),
        ),
        (
            numbers::ANNOTATIONS,
            part("annotations").flat_map(map_entries).collect(),
        ),
        (
            numbers::OWNERS,
            part("ownerReferences")
                .flat_map(Json::elements)
                .map(owner_reference)
                .collect(),
        ),
        (numbers::FINALIZERS, finalizers.collect()),
    ];
    let mut metadata = now.with_integer(
        numbers::GENERATION,
        before.text_at("generation").parse().ok()?,
    );
    for (number, contents) in fields {
        metadata = Message::parse(&metadata)?.with(number, &contents);
    }
    Some(metadata)
}

/// The server sorts a map's keys in both encodings.
fn map_entries(map: Json<'_>) -> impl Iterator<Item = Vec<u8>> {
    map.members().map(|(key, value)| {
        let mut entry = Vec::new();
        put_bytes(&mut entry, numbers::ENTRY_KEY, key.as_bytes());
        put_bytes(&mut entry, numbers::ENTRY_VALUE, value.text().as_bytes());
        entry
    })
}

fn owner_reference(owner: Json<'_>) -> Vec<u8> {
    let mut message = Vec::new();
    for (number, key) in numbers::OWNER_TEXTS {
        put_bytes(&mut message, number, owner.text_at(key).as_bytes());
    }
    for (number, key) in numbers::OWNER_FLAGS {
        if let Some(flag) = owner.get(key) {
            put_integer(&mut message, number, flag.is_true().into());
        }
    }
    message
}
