//! The extra watch event that wakes a controller after its own change of finalizers.
//!
//! Many controllers add a finalizer, return, and take only events that raise `generation`. Directly,
//! their noise raises it by accident. With the noise withheld, they would never run again.
//!
//! So just before the write's event, the caller's watch gets a copy of it with `generation` one
//! lower, at the version that its cache already has. The true event then raises the generation.

use super::object::{ObjectMeta, with_generation, with_version};
use super::rebase::FinalizerChange;
use crate::api::Encoding;

/// How the `User-Agent` begins of clients that an extra event could harm.
const CLIENTS_WITHOUT_WAKE: [&str; 5] = [
    // kopf hands each event's object to its handlers, and does not filter by generation:
    // <https://github.com/nolar/kopf/blob/1.44.6/kopf/_core/reactor/queueing.py>.
    "kopf/",
    // The Python and Node clients hand each event to the program, which would write from the copy.
    "OpenAPI-Generator/",
    "node-fetch",
    "kubernetes-client-javascript/",
    // fabric8 stores an event at a known version and tells no handler, so those would never see the
    // finalizers change: `updateInternal` in
    // <https://github.com/fabric8io/kubernetes-client/blob/0f3c8f847a5e/kubernetes-client/src/main/java/io/fabric8/kubernetes/client/informers/impl/cache/ProcessorStore.java>.
    // The Java operator SDK passes the addition of its finalizer anyway:
    // <https://github.com/operator-framework/java-operator-sdk/blob/v5.5.1/operator-framework-core/src/main/java/io/javaoperatorsdk/operator/processing/event/source/controller/InternalEventFilters.java>.
    "fabric8-kubernetes-client/",
];

/// Whether the client library with this `User-Agent` can take an extra event.
pub fn can_be_woken(user_agent: &[u8]) -> bool {
    !CLIENTS_WITHOUT_WAKE
        .iter()
        .any(|name| user_agent.starts_with(name.as_bytes()))
}

/// A write whose event is to wake its caller. It describes that event, which may arrive before the
/// write's reply does.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WakingWrite {
    pub uid: String,
    /// The write leaves this as it is.
    pub generation: u64,
    /// The version that the write is locked to.
    version: u64,
    change: FinalizerChange,
}

impl WakingWrite {
    /// For a write that makes `change` in the object `before`. `None` if it would cause no event.
    pub fn new(before: ObjectMeta, change: FinalizerChange) -> Option<Self> {
        if change.is_done(&before.finalizers) || before.generation == 0 {
            return None;
        }
        Some(Self {
            // A custom resource's version is etcd's revision, which only rises.
            version: before.version.parse().ok()?,
            uid: before.uid,
            generation: before.generation,
            change,
        })
    }

    /// Whether this is the object as the write leaves it, or as some later write does.
    pub fn is_in_effect(&self, object: &ObjectMeta) -> bool {
        object.uid == self.uid
            && object.generation == self.generation
            && object
                .version
                .parse()
                .is_ok_and(|version: u64| version > self.version)
            && self.change.is_done(&object.finalizers)
    }

    /// The object of the extra event, from that of the write's own.
    pub fn forerunner(&self, encoding: Encoding, object: &[u8]) -> Option<Vec<u8>> {
        let lowered = with_generation(encoding, object, self.generation - 1)?;
        with_version(encoding, &lowered, &self.version.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::objects::{MINE, Value, edited, json, with_finalizers};

    fn meta(object: &Value) -> ObjectMeta {
        ObjectMeta::read(Encoding::Json, object.to_string().as_bytes()).unwrap()
    }

    #[test]
    fn only_the_writes_own_change_is_recognised() {
        let before = json!({"metadata": {"uid": "u", "resourceVersion": "9", "generation": 1}});
        let change = FinalizerChange::between(&[], &[MINE.to_owned()]).unwrap();
        let write = WakingWrite::new(meta(&before), change.clone()).unwrap();
        let after = edited(
            &with_finalizers(&before, &[MINE]),
            json!({"/metadata/resourceVersion": "10"}),
        );

        assert!(write.is_in_effect(&meta(&after)));
        for other in [
            json!({"/metadata/uid": "other"}),
            json!({"/metadata/generation": 2}),
            json!({"/metadata/resourceVersion": "8"}),
            json!({"/metadata/resourceVersion": "9"}),
            json!({"/metadata/finalizers": []}),
        ] {
            assert!(
                !write.is_in_effect(&meta(&edited(&after, other.clone()))),
                "{other}"
            );
        }
        assert_eq!(WakingWrite::new(meta(&after), change), None);

        let extra = write.forerunner(Encoding::Json, after.to_string().as_bytes());
        let wanted = edited(
            &after,
            json!({"/metadata/generation": 0, "/metadata/resourceVersion": "9"}),
        );
        assert_eq!(extra.unwrap(), wanted.to_string().as_bytes());
    }

    #[test]
    fn a_client_is_known_by_the_start_of_its_user_agent() {
        assert!(can_be_woken(
            b"manager/v0.0.0 (linux/amd64) kubernetes/$Format"
        ));
        assert!(!can_be_woken(b"kopf/1.44.6"));
    }
}
