//! Against a real kube-apiserver, with real clients.

mod cache;
mod check;
mod conflicts;
mod controller_manager;
mod dashboards;
mod deploy;
mod differential;
mod differential_apply;
mod differential_types;
mod explain;
mod harm;
mod known_operators;
mod kubeconfigs;
mod loops;
mod merge;
mod observe;
mod operator;
mod others;
mod outcomes;
mod pod;
mod policy;
mod reclaim;
mod reload;
mod report;
mod run;
mod scan;
mod spelling;
mod throttle;
mod toolchains;
mod transport;
mod types;
mod upgrades;
mod wake;
mod writes;

use crate::support::cluster;

/// Kubernetes publishes OpenAPI v3 by default from 1.24.
fn has_schemas() -> bool {
    cluster().minor_version() >= 24
}
