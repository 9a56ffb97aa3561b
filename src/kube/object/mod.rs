//! An object in either encoding.
//!
//! [`Codec`] lists all that putpatch does to an object's bytes, and each encoding has a file that
//! does it. Every operation leaves the rest of the object as it was.

mod json;
mod meta;
mod protobuf;
mod raw_bytes;

use std::borrow::Cow;

use super::api::{Encoding, Resource};
use super::go_types::Type;
use super::managed_fields::Manager;
use super::wire::json::{Json, JsonError};
pub use meta::ObjectMeta;

/// The members of metadata that the server keeps up to date, whatever a write holds.
pub const BOOKKEEPING: [&str; 3] = ["generation", "managedFields", "resourceVersion"];

const MALFORMED: JsonError = JsonError::Malformed(0);

/// Each gives `None` for an object that cannot be read.
pub trait Codec {
    fn meta(&self, object: &[u8]) -> Result<ObjectMeta, JsonError>;

    /// The entries of `managedFields`.
    fn managers(&self, object: &[u8]) -> Option<Vec<Manager>>;

    /// The object with another `resourceVersion`, and every other byte as it was.
    fn with_version(&self, object: &[u8], version: &str) -> Option<Vec<u8>>;

    fn with_finalizers(&self, object: &[u8], finalizers: &[String]) -> Option<Vec<u8>>;

    /// The object with all that a write can change in its metadata as `earlier` has it.
    fn with_metadata(&self, object: &[u8], earlier: Json<'_>) -> Option<Vec<u8>>;

    /// An object of the same kind as `like`, as a watch's bookmark has it.
    fn with_nothing_but_version(&self, like: &[u8], version: &str) -> Option<Vec<u8>>;

    /// The one item of a list, in the form in which a GET gives `like`.
    fn only_item(&self, list: &[u8], like: &[u8]) -> Option<Vec<u8>>;

    /// Whether two versions of an object differ in nothing but these members of metadata.
    fn differs_only_in(&self, old: &[u8], new: &[u8], metadata: &[&str]) -> Option<bool>;

    /// The object as JSON, for which protobuf needs its Go type. `None` unless that holds all of it, so
    /// that nothing can be lost through it.
    fn view<'a>(&self, object: &'a [u8], of_type: Option<Type<'_>>) -> Option<Cow<'a, [u8]>>;

    /// The object that `view` shows, in the envelope of `like`.
    fn encode(&self, view: &[u8], of_type: Option<Type<'_>>, like: &[u8]) -> Option<Vec<u8>>;

    /// JSON that differs wherever the object does, and needs no Go type.
    fn outline<'a>(&self, object: &'a [u8]) -> Option<Cow<'a, [u8]>>;

    /// Whether a merge patch leaves the rest of the object as it is.
    fn survives_patch(&self, object: &[u8], resource: &Resource) -> bool;
}

impl Encoding {
    pub fn codec(self) -> &'static dyn Codec {
        match self {
            Self::Json => &json::InJson,
            Self::Protobuf => &protobuf::InProtobuf,
        }
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    let first = items.next()?;
    items.next().is_none().then_some(first)
}
