//! Against a scripted upstream, for what a real apiserver cannot be made to do.

mod bursts;
mod connections;
mod kept;
mod streams;
mod transparency;
mod wake;
mod writes;

use crate::support::*;

const PATH: &str = "/api/v1/namespaces/n/configmaps/c";

fn stored() -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c", "namespace": "n", "uid": "u", "resourceVersion": "7"}})
}

fn sent() -> Value {
    with_finalizers(&stored(), &[MINE])
}

/// What a healthy server that publishes no schemas answers.
fn healthy(seen: &Seen) -> Answer {
    if seen.path.contains("/openapi/") {
        answer(404, "")
    } else {
        answer(200, stored().to_string())
    }
}
