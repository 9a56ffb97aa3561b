//! What identifies an object.

use jiff::Timestamp;

use crate::kube::api::{Encoding, Target};
use crate::kube::wire::json::{Document, JsonError};
use crate::kube::wire::watch::WatchEvent;

/// See
/// <https://github.com/kubernetes/client-go/blob/v0.23.0/tools/leaderelection/resourcelock/interface.go>.
pub(super) const LEADER_ANNOTATION: &str = "control-plane.alpha.kubernetes.io/leader";

/// An object's type and identity. What it lacks is empty.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ObjectMeta {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub generate_name: String,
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
    pub fn read(encoding: Encoding, object: &[u8]) -> Result<Self, JsonError> {
        encoding.codec().meta(object)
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

    /// Whether a PUT of this object is for whatever version is stored.
    pub fn is_unlocked(&self) -> bool {
        self.version.is_empty() || self.version == "0"
    }

    /// Whether the server answers a PUT of this object by deleting `stored`, and stores none of it:
    /// `ShouldDeleteDuringUpdate` in
    /// <https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/registry/generic/registry/store.go>.
    pub fn deletes(&self, stored: &Self, target: &Target) -> bool {
        let is_due = !stored.deletion.is_empty()
            && stored.has_no_grace
            && !target.resource.outlives_its_finalizers();
        is_due && self.finalizers.is_empty() && !stored.finalizers.is_empty()
    }

    /// Whether `later` is this very object, and its deletion has not begun in between.
    pub fn has_same_life(&self, later: &Self) -> bool {
        !self.uid.is_empty() && self.uid == later.uid && self.deletion == later.deletion
    }
}

pub(super) fn group_of(api_version: &str) -> String {
    api_version.split_once('/').unwrap_or_default().0.to_owned()
}
