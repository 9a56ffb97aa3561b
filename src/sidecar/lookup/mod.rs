//! The reads that putpatch makes for a write, under that write's own identity.
//!
//! Start at [`Reader`], which makes the requests: for the live object, an older version, the
//! [`History`] in between, and a kind's schemas. [`SchemaStore`] shares the schemas between writes.
//! [`Budget`] bounds the memory of all that is read, and [`Caller`] says whose request it is.
//!
//! Nothing here counts or decides. The copies that save a lookup are in `crate::sidecar::copies`.

mod budget;
mod caller;
mod content;
mod facts;
mod history;
mod key_sets;
mod kind_names;
mod limiter;
mod openapi;
mod permissions;
mod reader;
mod schemas;
mod subject;
mod turns;

pub(crate) use budget::{Allowance, Budget, Cut};
pub(crate) use caller::{Caller, Identity, Principal, user_agent};
pub(crate) use content::{encoding, is_compressed, length, media_encoding, stream_encoding};
pub(crate) use facts::Facts;
pub(crate) use history::History;
pub(crate) use key_sets::KeySets;
pub(crate) use kind_names::KindNames;
pub(crate) use limiter::Limiter;
pub(crate) use permissions::Permissions;
pub(crate) use reader::Reader;
pub(crate) use schemas::{Published, SchemaStore};
pub(crate) use subject::Subject;
