//! What a decision is made from.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;

use crate::kube::api::{Encoding, Query, Target};
use crate::kube::go_types::Programs;
use crate::kube::quantities::Quantities;
use crate::kube::schema::{Schema, Schemas};
use crate::rules::config::{OwnStatus, Settings};

/// One PUT.
#[derive(Debug, Clone, Copy)]
pub struct Write<'a> {
    pub target: &'a Target,
    pub query: &'a Query,
    pub manager: &'a str,
    pub encoding: Encoding,
    pub body: &'a [u8],
    pub settings: &'a Settings,
}

impl Write<'_> {
    /// Whether this is a status write that may replace its own manager's newer changes.
    pub fn overwrites_own_status(self) -> bool {
        self.target.is_status() && self.settings.own_status == OwnStatus::Overwrite
    }
}

/// What a write is compared with.
#[derive(Debug, Clone, Default)]
pub struct Basis {
    /// The object, in the write's encoding.
    pub stored: Bytes,
    /// Those of the object's kind.
    pub schemas: Option<Arc<Schemas>>,
    /// Whether the schema's defaults may have changed since it was read.
    pub doubts_defaults: bool,
    /// Whether the CRD may no longer have the status subresource that the schema shows.
    pub doubts_subresource: bool,
    /// The programs that the caller may be.
    pub types: Programs,
    /// Keys that the caller has been seen to write although those types lack them. Its build knows
    /// these fields, so where it leaves one out it may mean to.
    pub keys_beyond_type: BTreeSet<String>,
    /// The domains of the labels and annotations that the caller has been seen to set on this resource,
    /// and the keys that have none. They tell it from another operator whose field manager has its name.
    pub own_prefixes: BTreeSet<String>,
    /// Where the caller is shown quantities in its own spelling, if anywhere.
    pub quantities: Option<Arc<Quantities>>,
}

impl Basis {
    pub fn schema(&self, target: &Target) -> Option<Schema<'_>> {
        self.schemas.as_ref()?.kind(&target.resource.plural)
    }

    /// Whether a CRD declares the kind.
    pub fn is_custom(&self, target: &Target) -> bool {
        target.resource.is_custom(self.schema(target))
    }
}
