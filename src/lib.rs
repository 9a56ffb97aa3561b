//! putpatch's internals. The product is the binary: this library exists for its tests, benchmarks and fuzz targets,
//! and its interface can change in any release.

pub mod api;
mod app;
pub mod cli;
pub mod config;
pub mod decision;
mod files;
mod identity;
mod inject;
mod labels;
mod lookup;
mod proxy;
pub mod scalar;
pub mod schema;
mod sync;
mod telemetry;
mod upstream;
pub mod wire;
