//! The encodings that objects and watch events travel in.

pub mod json;
pub mod protobuf;
pub mod watch;
pub mod yaml;

use std::ops::Range;

/// `text` with other texts in place of some of its spans, which are in their order.
fn spliced(text: &[u8], parts: impl Iterator<Item = (Range<usize>, impl AsRef<str>)>) -> Vec<u8> {
    let mut result = Vec::with_capacity(text.len());
    let mut done = 0;
    for (old, new) in parts {
        result.extend(&text[done..old.start]);
        result.extend(new.as_ref().as_bytes());
        done = old.end;
    }
    result.extend(&text[done..]);
    result
}
