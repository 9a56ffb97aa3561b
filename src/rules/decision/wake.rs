//! The extra watch event that wakes a controller after its own write.
//!
//! Many controllers add a finalizer or a label, return, and take only events that raise `generation`.
//! Directly, their noise raises it by accident. With the noise withheld, they would never run again.
//!
//! So just before the write's event, the caller's watch gets the object as it was before, with
//! `generation` one lower. The true event then raises the generation.

use crate::kube::api::Encoding;
use crate::kube::object::BOOKKEEPING;
use crate::kube::object::ObjectMeta;
use crate::kube::wire::json::Document;
use crate::kube::wire::json::with_member;

/// Whether this `User-Agent` is of a client library that is known to take no harm from an extra event.
///
/// Others hand each event to the program as if it were true.
pub fn is_safe_to_wake(user_agent: &str) -> bool {
    // `DefaultKubernetesUserAgent` in <https://github.com/kubernetes/client-go/blob/v0.34.3/rest/config.go>.
    let is_client_go = user_agent.contains(") kubernetes/");
    // kube-rs alone sends none: <https://github.com/kube-rs/kube/blob/5.3.0/kube-client/src/client/builder.rs>.
    is_client_go || user_agent.is_empty()
}

/// What is needed to make the extra event for one write.
///
/// The write leaves the generation as it is, so it changes nothing but metadata. The rest of the
/// object is therefore taken from the write's own event.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OwedWake {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub generation: u64,
    /// The object's version before the write. For a custom resource that is etcd's revision, which only rises.
    pub version: u64,
    /// Whether a Go type has written the body, which proves its caller to use client-go.
    pub is_for_go: bool,
    /// Its metadata then, as JSON, with the generation lowered.
    metadata: Box<str>,
}

impl OwedWake {
    /// For a write to the custom resource `before`. `None` if that has no generation.
    pub fn new(before: &[u8]) -> Option<Self> {
        let document = Document::parse(before).ok()?;
        let meta = ObjectMeta::of_json(document.root()).ok()?;
        let lowered = meta.generation.checked_sub(1)?.to_string();
        Some(Self {
            metadata: with_member(document.root().get("metadata"), "generation", &lowered).into(),
            version: meta.version.parse().ok()?,
            generation: meta.generation,
            is_for_go: false,
            namespace: meta.namespace,
            name: meta.name,
            uid: meta.uid,
        })
    }

    /// About how much memory this takes.
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.namespace.len()
            + self.name.len()
            + self.uid.len()
            + self.metadata.len()
    }

    /// The version of `object`, if that is a later one of this object, at the same generation.
    pub fn later_version(&self, object: &ObjectMeta) -> Option<u64> {
        let is_same = object.uid == self.uid && object.generation == self.generation;
        object
            .version
            .parse()
            .ok()
            .filter(|version| is_same && *version > self.version)
    }

    /// Whether a later version shows a change of metadata, as the write's own does and a new status does not.
    pub fn shows_a_change(&self, encoding: Encoding, later: &[u8]) -> Option<bool> {
        let before = self.forerunner(encoding, later)?;
        Some(
            !encoding
                .codec()
                .differs_only_in(&before, later, &BOOKKEEPING)?,
        )
    }

    /// The object of the extra event, from a later version. In protobuf that holds nothing but metadata.
    pub fn forerunner(&self, encoding: Encoding, later: &[u8]) -> Option<Vec<u8>> {
        let before = Document::parse(self.metadata.as_bytes()).ok()?;
        encoding.codec().with_metadata(later, before.root())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::objects::{MINE, Value, edited, json};

    fn before() -> Value {
        let metadata =
            json!({"uid": "u", "resourceVersion": "9", "generation": 1, "labels": {"a": "1"}});
        json!({"metadata": metadata, "spec": {"cpu": "4000m"}})
    }

    fn later(changes: Value) -> Vec<u8> {
        let later = edited(&before(), json!({"/metadata/resourceVersion": "10"}));
        edited(&later, changes).to_string().into()
    }

    fn wake() -> OwedWake {
        OwedWake::new(before().to_string().as_bytes()).unwrap()
    }

    #[test]
    fn the_extra_event_is_the_object_before_the_write_with_its_generation_lowered() {
        let written =
            later(json!({"/metadata/finalizers": [MINE], "/metadata/labels": {"b": "2"}}));
        let extra = wake().forerunner(Encoding::Json, &written).unwrap();
        assert_eq!(
            serde_json::from_slice::<Value>(&extra).unwrap(),
            edited(&before(), json!({"/metadata/generation": 0}))
        );
    }

    #[test]
    fn only_a_later_change_of_metadata_can_be_the_writes_own() {
        for (changes, is_later, shows_a_change) in [
            (json!({"/metadata/finalizers": [MINE]}), true, true),
            (json!({"/metadata/labels/a": "2"}), true, true),
            (json!({"/status/phase": "New"}), true, false),
            (json!({"/metadata/generation": 2}), false, false),
            (json!({"/metadata/resourceVersion": "9"}), false, false),
            (json!({"/metadata/uid": "other"}), false, true),
        ] {
            let object = later(changes.clone());
            let meta = ObjectMeta::read(Encoding::Json, &object).unwrap();
            assert_eq!(wake().later_version(&meta).is_some(), is_later, "{changes}");
            assert_eq!(
                wake().shows_a_change(Encoding::Json, &object),
                Some(shows_a_change),
                "{changes}"
            );
        }
    }

    #[test]
    fn only_client_go_and_kube_rs_are_known_to_be_safe() {
        for safe in [
            "manager/v0.0.0 (linux/amd64) kubernetes/$Format/informers",
            "",
        ] {
            assert!(is_safe_to_wake(safe), "{safe}");
        }
        for other in [
            "kopf/1.44.6",
            "pykube-ng/23.6.0",
            "python-httpx/0.28",
            "KubernetesClient/17.0",
            "manager/v1",
        ] {
            assert!(!is_safe_to_wake(other), "{other}");
        }
    }
}
