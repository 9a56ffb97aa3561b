//! putpatch's internals. The product is the binary: this library exists for its tests, benchmarks
//! and fuzz targets, and its interface can change in any release.
//!
//! `docs/architecture.md` has the picture of its seven parts.

mod budgets;
pub mod cli;
mod client;
mod defaults;
mod files;
pub mod kube;
mod report;
pub mod rules;
mod sidecar;
mod spare;
mod sync;
mod tools;

// The helpers that unit tests share with the others name this crate as those do.
#[cfg(test)]
extern crate self as putpatch;
#[cfg(test)]
#[path = "../tests/support/objects.rs"]
mod objects;
