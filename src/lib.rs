//! putpatch's internals. The product is the binary: this library exists for its tests, benchmarks
//! and fuzz targets, and its interface can change in any release.

mod app;
mod budgets;
pub mod cli;
mod client;
mod copies;
mod defaults;
mod files;
mod fleet;
mod inject;
pub mod kube;
mod live_config;
mod lookup;
mod own_credentials;
mod proxy;
pub mod rules;
mod scan;
mod sync;
mod telemetry;
mod type_sources;

// The helpers that unit tests share with the others name this crate as those do.
#[cfg(test)]
extern crate self as putpatch;
#[cfg(test)]
#[path = "../tests/support/objects.rs"]
mod objects;
