//! The tests that need a process, in one binary so that they share one cluster. Run them with
//! `make test`.
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]
#![allow(clippy::type_complexity, reason = "tables of cases hold functions")]

mod cli;
mod e2e;
mod faults;
mod layers;
mod manual;
mod node;
mod operators;
mod support;
mod vectors;
