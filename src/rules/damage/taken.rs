//! What one write has taken from users' tools, by `managedFields` before and after it.

use std::sync::Arc;

use bytes::Bytes;

use super::erased::Encounter;
use super::style::NextApply;
use crate::kube::api::{Encoding, Target};
use crate::kube::managed_fields::Manager;
use crate::kube::managed_fields::Step;
use crate::kube::path::FieldPath;
use crate::kube::schema::{Schema, SchemaPlace, Schemas};
use crate::rules::config::Removable;

/// An object as it was before a write.
pub(crate) struct Before {
    pub(crate) object: Bytes,
    pub(crate) encoding: Encoding,
    pub(crate) target: Target,
    pub(crate) schemas: Option<Arc<Schemas>>,
    /// The write's field manager.
    pub(crate) writer: String,
    pub(crate) may_remove: Vec<Removable>,
}

/// One field that a write has taken from a user's tool.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Loss {
    /// With `*` for map keys and list elements, which can be data.
    pub(crate) path: String,
    pub(crate) from: String,
    pub(crate) next_apply: NextApply,
}

impl Before {
    /// What the write has taken from users' tools, and what it has done to anyone else's entries.
    pub(crate) fn aftermath(
        &self,
        encoding: Encoding,
        reply: &[u8],
    ) -> (Vec<Loss>, Vec<Encounter>) {
        let was = self
            .encoding
            .codec()
            .managers(&self.object)
            .unwrap_or_default();
        if was.iter().all(|manager| manager.name == self.writer) {
            return Default::default();
        }
        // A reply without managers shows nothing. It may be a Status, or a view of the object.
        let now = encoding.codec().managers(reply).unwrap_or_default();
        if now.is_empty() {
            return Default::default();
        }
        (self.losses(&was, &now), self.encounters(&was, &now))
    }

    /// The fields that were a tool's before the write, and are the writer's now.
    fn losses(&self, was: &[Manager], now: &[Manager]) -> Vec<Loss> {
        let mut losses = Vec::new();
        for tool in was
            .iter()
            .filter(|manager| manager.may_be_a_tool() && manager.name != self.writer)
        {
            for path in tool.fields.leaves() {
                if owns(now, &self.writer, &path) && !owns(now, &tool.name, &path) {
                    losses.push(Loss {
                        path: self.masked(&path),
                        from: tool.name.clone(),
                        next_apply: tool.as_applier().next_apply(self.is_custom()),
                    });
                }
            }
        }
        losses
    }

    fn is_custom(&self) -> bool {
        self.encoding == Encoding::Json && self.target.resource.is_custom(self.schema())
    }

    fn schema(&self) -> Option<Schema<'_>> {
        self.schemas.as_ref()?.kind(&self.target.resource.plural)
    }

    /// A path as a JSON pointer, with `*` for each step that may be data.
    pub(super) fn masked(&self, path: &[Step]) -> String {
        FieldPath::of_steps(path, SchemaPlace::root_of(self.schema())).masked
    }
}

fn owns(managers: &[Manager], name: &str, path: &[Step]) -> bool {
    managers
        .iter()
        .any(|manager| manager.name == name && manager.fields.at(path).is_some())
}
