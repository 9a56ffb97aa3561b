//! What one write has taken from users' tools, by `managedFields` before and after it.

use std::sync::Arc;

use bytes::Bytes;

use super::erased::Encounter;
use super::style::NextApply;
use crate::kube::api::Encoding;
use crate::kube::managed_fields::Manager;
use crate::kube::managed_fields::Step;
use crate::kube::patch_kind::PatchKind;
use crate::kube::path::FieldPath;
use crate::kube::schema::SchemaPlace;
use crate::rules::decision::Basis;
use crate::rules::decision::others::SHARED_NAME;
use crate::rules::update::Heading;

/// A write, with its object as that was before it.
pub(crate) struct Before {
    pub(crate) heading: Arc<Heading>,
    pub(crate) basis: Basis,
    /// As the caller sent it.
    pub(crate) body: Bytes,
    /// `None` for a PUT.
    pub(crate) patch: Option<PatchKind>,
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
            .heading
            .encoding
            .codec()
            .managers(&self.basis.stored)
            .unwrap_or_default();
        let writer = &self.heading.manager;
        if writer != SHARED_NAME && was.iter().all(|manager| manager.name == *writer) {
            return Default::default();
        }
        // A reply without managers shows nothing. It may be a Status, or a view of the object.
        let now = encoding.codec().managers(reply).unwrap_or_default();
        if now.is_empty() {
            return Default::default();
        }
        (self.losses(&was, &now), self.encounters(&was, &now, reply))
    }

    /// The fields that were a tool's before the write, and are the writer's now.
    fn losses(&self, was: &[Manager], now: &[Manager]) -> Vec<Loss> {
        let mut losses = Vec::new();
        for tool in was
            .iter()
            .filter(|manager| manager.may_be_a_tool() && manager.name != self.heading.manager)
        {
            for path in tool.fields.leaves() {
                if owns(now, &self.heading.manager, &path) && !owns(now, &tool.name, &path) {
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
        self.heading.encoding == Encoding::Json && self.basis.is_custom(&self.heading.target)
    }

    /// A path as a JSON pointer, with `*` for each step that may be data.
    pub(super) fn masked(&self, path: &[Step]) -> String {
        FieldPath::of_steps(
            path,
            SchemaPlace::root_of(self.basis.schema(&self.heading.target)),
        )
        .masked
    }
}

fn owns(managers: &[Manager], name: &str, path: &[Step]) -> bool {
    managers
        .iter()
        .any(|manager| manager.name == name && manager.fields.at(path).is_some())
}
