//! Reads what a write is compared with, under its caller's identity: stored objects and schemas.
//!
//! Nothing here counts or decides, so it serves a one-off command as well as the proxy.

mod budget;
mod caller;
mod content;
mod history;
mod limiter;
mod openapi;
mod permissions;
mod reader;
mod recent;
mod schemas;
mod turns;

pub(crate) use budget::{Budget, Cut};
pub(crate) use caller::{Caller, Principal};
pub(crate) use content::{encoding, is_compressed, length};
pub(crate) use history::History;
pub(crate) use permissions::Permissions;
pub(crate) use reader::{MAX_RETRIES, Reader, Subject, retry_time};
pub(crate) use recent::{Key, Recent};
pub(crate) use schemas::SchemaStore;
