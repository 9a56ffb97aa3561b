//! What identifies an object, in either encoding.

use jiff::Timestamp;

use super::input::Write;
use super::reason::Reason;
use crate::kube::api::{Encoding, Target};
use crate::kube::scalar::time;
use crate::kube::wire::json::with_member;
use crate::kube::wire::json::{Document, Json, Kind, quote};
use crate::kube::wire::protobuf::{Envelope, Message, WireField, numbers};
use crate::kube::wire::watch::WatchEvent;
use crate::rules::config::Settings;

/// See
/// <https://github.com/kubernetes/client-go/blob/v0.23.0/tools/leaderelection/resourcelock/interface.go>.
const LEADER_ANNOTATION: &str = "control-plane.alpha.kubernetes.io/leader";

/// The built-in groups whose kinds, like custom ones, take no PUT without a version: see
/// `AllowUnconditionalUpdate` under <https://github.com/kubernetes/kubernetes/tree/v1.34.3/pkg/registry>.
const NEED_A_VERSION: [&str; 5] = [
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "node.k8s.io",
    "policy",
];

/// An object's type and identity. What it lacks is empty.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ObjectMeta {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub version: String,
    /// 0 in a kind that has none.
    pub generation: u64,
    pub finalizers: Vec<String>,
    /// Only from JSON.
    pub created: Option<Timestamp>,
    /// The `deletionTimestamp` as encoded.
    pub deletion: Vec<u8>,
    /// Whether `deletionGracePeriodSeconds` is 0.
    pub has_no_grace: bool,
    pub is_leader_lock: bool,
    /// Whether another object is its controller.
    pub is_child: bool,
    /// That controller's API group.
    pub controller_group: String,
}

impl ObjectMeta {
    pub fn read(encoding: Encoding, bytes: &[u8]) -> Result<Self, Reason> {
        match encoding {
            Encoding::Json => Self::of_json(Document::parse(bytes)?.root()),
            Encoding::Protobuf => {
                let envelope = Envelope::parse(bytes).ok_or(Reason::Malformed)?;
                Self::of_protobuf(&envelope).ok_or(Reason::Malformed)
            }
        }
    }

    /// Reads one frame of a watch, and its object's metadata, in one pass. `None` for an event that is
    /// neither an addition nor a change.
    pub fn of_event(encoding: Encoding, frame: &[u8]) -> Option<(WatchEvent<'_>, Self)> {
        if encoding == Encoding::Protobuf {
            let event = WatchEvent::read(encoding, frame);
            let meta = Self::read(encoding, event.object()?).ok()?;
            return Some((event, meta));
        }
        let document = Document::parse(frame).ok()?;
        let event = WatchEvent::in_json(document.root(), frame)?;
        event.object()?;
        Some((event, Self::of_json(document.root().get("object")?).ok()?))
    }

    pub(super) fn of_json(object: Json<'_>) -> Result<Self, Reason> {
        let metadata = match object.get("metadata") {
            Some(metadata) if metadata.kind() == Kind::Object => metadata,
            _ => return Err(Reason::Malformed),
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

    pub(super) fn of_protobuf(envelope: &Envelope<'_>) -> Option<Self> {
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

    /// Whether a PUT of this object is for whatever version is stored.
    pub fn is_unlocked(&self) -> bool {
        self.version.is_empty() || self.version == "0"
    }

    /// Why a PUT of this object is not worth a lookup.
    pub fn check(&self, target: &Target, settings: &Settings) -> Result<(), Reason> {
        if self.is_leader_lock {
            return Err(Reason::Exempt);
        }
        // putpatch locks such a write, which must not hide that the server would refuse it.
        let needs_version = !target.subresource.is_empty()
            || NEED_A_VERSION.contains(&target.resource.group.as_str());
        if self.is_unlocked() && (needs_version || !settings.guards_others()) {
            return Err(Reason::NoVersion);
        }
        let names_target = self.name == target.name
            && (self.namespace.is_empty() || self.namespace == target.namespace)
            && (self.api_version.is_empty() || self.api_version == target.api_version());
        if !names_target {
            return Err(Reason::Mismatch);
        }
        Ok(())
    }

    /// Whether the server answers a PUT of this object by deleting `stored`, and stores none of it:
    /// `ShouldDeleteDuringUpdate` in
    /// <https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/registry/generic/registry/store.go>.
    pub(super) fn deletes(&self, stored: &Self, target: &Target) -> bool {
        // A Namespace lives on for as long as its spec has finalizers.
        let is_namespace = target.resource.is("", "namespaces");
        let is_due = !stored.deletion.is_empty() && stored.has_no_grace && !is_namespace;
        is_due && self.finalizers.is_empty() && !stored.finalizers.is_empty()
    }

    /// Whether `later` is this very object, and its deletion has not begun in between.
    pub(super) fn has_same_life(&self, later: &Self) -> bool {
        !self.uid.is_empty() && self.uid == later.uid && self.deletion == later.deletion
    }

    /// Why a PUT of this object cannot be compared with `stored`. A patch would hide the server's
    /// refusal of these.
    pub(super) fn check_against(
        &self,
        stored: &Self,
        write: Write<'_>,
        is_custom: bool,
    ) -> Result<(), Reason> {
        self.check(write.target, write.settings)?;
        if self.is_unlocked() && (is_custom || stored.is_unlocked()) {
            return Err(Reason::NoVersion);
        }
        let lacks_type = is_custom && (self.kind.is_empty() || self.api_version.is_empty());
        let is_another = self.name != stored.name
            || clash(&self.namespace, &stored.namespace)
            || clash(&self.uid, &stored.uid)
            || clash(&self.kind, &stored.kind)
            || clash(&self.api_version, &stored.api_version);
        if lacks_type || is_another {
            return Err(Reason::Mismatch);
        }
        if self.version != stored.version && !self.is_unlocked() {
            return Err(Reason::Stale);
        }
        Ok(())
    }
}

fn group_of(api_version: &str) -> String {
    api_version.split_once('/').unwrap_or_default().0.to_owned()
}

fn is_controller(owner: &Message<'_>) -> bool {
    owner
        .all(numbers::CONTROLLER)
        .any(|field| field.integer() == Some(1))
}

/// Whether both are given, and differ.
fn clash(sent: &str, stored: &str) -> bool {
    !sent.is_empty() && !stored.is_empty() && sent != stored
}

fn string(value: Json<'_>) -> Result<String, Reason> {
    value.str().map(String::from).ok_or(Reason::Malformed)
}

fn text(object: Json<'_>, key: &str) -> Result<String, Reason> {
    match object.get(key) {
        Some(value) if !value.is_null() => string(value),
        _ => Ok(String::new()),
    }
}

fn texts(object: Json<'_>, key: &str) -> Result<Vec<String>, Reason> {
    match object.get(key) {
        Some(list) if list.kind() == Kind::Array => list.elements().map(string).collect(),
        Some(other) if !other.is_null() => Err(Reason::Malformed),
        _ => Ok(Vec::new()),
    }
}

/// The object with another `resourceVersion`, and every other byte as it was.
pub fn with_version(encoding: Encoding, object: &[u8], version: &str) -> Option<Vec<u8>> {
    match encoding {
        Encoding::Json => {
            let document = Document::parse(object).ok()?;
            let metadata = document.root().get("metadata")?;
            let text = quote(version);
            let (old, text) = match metadata.get("resourceVersion") {
                Some(old) => (old.span(), text),
                None => (
                    metadata.span(),
                    with_member(Some(metadata), "resourceVersion", &text),
                ),
            };
            Some([&object[..old.start], text.as_bytes(), &object[old.end..]].concat())
        }
        Encoding::Protobuf => {
            let envelope = Envelope::parse(object)?;
            let metadata = envelope
                .object
                .message(numbers::METADATA)?
                .with(numbers::VERSION, &[version]);
            Some(envelope.around(&envelope.object.with(numbers::METADATA, &[metadata])))
        }
    }
}

/// An object of the same kind as `like`, as a watch's bookmark has it.
pub fn with_nothing_but_version(encoding: Encoding, like: &[u8], version: &str) -> Option<Vec<u8>> {
    match encoding {
        Encoding::Json => {
            let ObjectMeta {
                api_version, kind, ..
            } = ObjectMeta::read(encoding, like).ok()?;
            let object = serde_json::json!({"apiVersion": api_version, "kind": kind, "metadata": {"resourceVersion": version}});
            Some(object.to_string().into())
        }
        Encoding::Protobuf => {
            let metadata = Message::default().with(numbers::VERSION, &[version]);
            Some(
                Envelope::parse(like)?
                    .around(&Message::default().with(numbers::METADATA, &[metadata])),
            )
        }
    }
}

/// The one item of a list, in the form in which a GET gives `like`.
pub fn only_item(encoding: Encoding, list: &[u8], like: &[u8]) -> Option<Vec<u8>> {
    match encoding {
        Encoding::Json => {
            let list = Document::parse(list).ok()?;
            let item = only(list.root().get("items")?.elements())?;
            Some(item.raw().into())
        }
        Encoding::Protobuf => {
            let item = only(Envelope::parse(list)?.object.all(numbers::LIST_ITEMS))?;
            Some(Envelope::parse(like)?.around(item.content?))
        }
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    let first = items.next()?;
    items.next().is_none().then_some(first)
}
