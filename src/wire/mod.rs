//! The encodings that objects and users' files arrive in.

pub mod json;
mod json_parser;
pub mod protobuf;
pub mod text;
