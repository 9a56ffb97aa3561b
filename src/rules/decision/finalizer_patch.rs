//! The writes that putpatch composes for a PUT that has no edit.

use serde_json::json;

use crate::kube::api::Encoding;

/// A write of nothing but finalizers, locked to a version.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FinalizerPatch {
    pub version: String,
    /// `None` for a no-op.
    pub finalizers: Option<Vec<String>>,
}

impl FinalizerPatch {
    /// The body of the merge patch.
    pub fn body(&self) -> Vec<u8> {
        let mut patch = json!({"metadata": {"resourceVersion": self.version}});
        if let Some(finalizers) = &self.finalizers {
            patch["metadata"]["finalizers"] = json!(finalizers);
        }
        patch.to_string().into_bytes()
    }

    /// The body of a PUT with the same effect: `stored`, which is at the patch's version, with the
    /// patch applied.
    pub fn applied_to(&self, encoding: Encoding, stored: &[u8]) -> Option<Vec<u8>> {
        match &self.finalizers {
            Some(finalizers) => encoding.codec().with_finalizers(stored, finalizers),
            None => Some(stored.to_vec()),
        }
    }
}
