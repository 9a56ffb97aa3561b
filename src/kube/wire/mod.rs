//! The encodings that objects and watch events travel in.

pub mod json;
pub mod protobuf;
pub mod watch;
