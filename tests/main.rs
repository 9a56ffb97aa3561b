//! The tests that need a process, in one binary so that they share one cluster. Run them with
//! `make test`.
//!
//! - `vectors`: quantities and durations, against vectors that Go generates.
//! - `cli`: what needs no cluster, and the files that released versions wrote (`data/released/`).
//! - `e2e`: a real etcd and kube-apiserver, with the Go programs in `operator/`. Each story of harm has a
//!   control without putpatch. The pod tests need root or unprivileged user namespaces.
//! - `faults`: a scripted upstream, for what a real one cannot be made to do.
//! - `manual`: the commands of the README and the guides, and every link.
//! - `node` and `operators`: for `make test-node` and `make test-operators`.
//!
//! The evidence that no edit is lost is in `e2e::differential`, `differential_types`, `differential_apply` and
//! `reclaim`. That a controller gets as far is in `e2e::outcomes`. They try many cases, and do not reach the
//! two known ways to lose an edit. `DIFFERENTIAL_SEED` and `PROPTEST_RNG_SEED` choose other cases.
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
