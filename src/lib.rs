//! putpatch's internals. The product is the binary: this library exists for its tests, benchmarks and fuzz targets,
//! and its interface can change in any release.

pub mod api;
pub mod config;
pub mod decision;
mod labels;
pub mod scalar;
pub mod schema;
pub mod wire;
