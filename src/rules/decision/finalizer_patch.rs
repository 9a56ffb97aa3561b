//! The writes that putpatch composes for a PUT that has no edit.

use serde_json::{Value, json};

use crate::kube::api::Encoding;
use crate::kube::wire::json::Document;
use crate::kube::wire::protobuf::{Envelope, numbers};

/// A write of nothing but finalizers, locked to a version.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FinalizerPatch {
    pub version: String,
    /// `None` for a no-op.
    pub finalizers: Option<Vec<String>>,
}

impl FinalizerPatch {
    fn metadata(&self) -> Value {
        let mut metadata = json!({ "resourceVersion": self.version });
        if let Some(finalizers) = &self.finalizers {
            metadata["finalizers"] = json!(finalizers);
        }
        metadata
    }

    /// The body of the merge patch.
    pub fn body(&self) -> Vec<u8> {
        json!({ "metadata": self.metadata() })
            .to_string()
            .into_bytes()
    }

    /// The body of a PUT with the same effect: `stored`, which is at the patch's version, with the
    /// patch applied.
    pub fn applied_to(&self, encoding: Encoding, stored: &[u8]) -> Option<Vec<u8>> {
        let Some(finalizers) = &self.finalizers else {
            return Some(stored.to_vec());
        };
        match encoding {
            // Only metadata passes through `Value`, so no number elsewhere can be rounded.
            Encoding::Json => {
                let document = Document::parse(stored).ok()?;
                let old = document.root().get("metadata")?;
                let mut new: Value = serde_json::from_str(old.raw()).ok()?;
                json_patch::merge(&mut new, &self.metadata());
                let before = &stored[..old.span().start];
                let after = &stored[old.span().end..];
                Some([before, new.to_string().as_bytes(), after].concat())
            }
            Encoding::Protobuf => {
                let envelope = Envelope::parse(stored)?;
                let old = envelope.object.message(numbers::METADATA)?;
                let new = old.with(numbers::FINALIZERS, finalizers);
                Some(envelope.around(&envelope.object.with(numbers::METADATA, &[new])))
            }
        }
    }
}
