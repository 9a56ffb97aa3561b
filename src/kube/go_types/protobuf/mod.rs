//! A protobuf object as JSON with its type's names, and back, so that one classifier serves both.
//!
//! This *view* is not the object's real JSON. It holds just what is on the wire:
//!
//! - a zero that was written stays;
//! - a field that the type lacks has a key such as `#35`, or `#2.35` inside embedded message 2;
//! - that field's value, and any other that is not plain text, a number or a boolean, is *raw*: a
//!   NUL and the base64 of its encoded fields.

mod encode;
mod view;

use base64::prelude::{BASE64_STANDARD, Engine};

pub use encode::encode;
pub use view::{View, view};

const UNNAMED: char = '#';
const RAW: char = '\0';

/// Whether this key of a view stands for a field number.
pub fn is_unnamed(key: &str) -> bool {
    key.starts_with(UNNAMED)
}

fn to_raw(encoded: &[u8]) -> String {
    format!("\"\\u0000{}\"", BASE64_STANDARD.encode(encoded))
}

fn from_raw(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text.strip_prefix(RAW)?).ok()
}
