//! The variables that told the controllers how to reach the apiserver, and now tell the sidecar.
//!
//! A pod's containers can differ in them, but all go through one sidecar.

use super::error::PodError;
use super::survey;
use super::tree::Node;

const SERVER: [&str; 2] = ["KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"];
const PROXY: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"];

pub(super) const PROXIES_DIFFER: &str = "its containers differ in HTTPS_PROXY or NO_PROXY, so the sidecar uses no proxy. \
    If the controller needs one to reach the apiserver, redirect only that container";

/// The entries for the sidecar's `env`.
pub(super) fn variables(
    controllers: &[Node],
    warnings: &mut Vec<String>,
) -> Result<Vec<Node>, PodError> {
    let Some(first) = controllers.first() else {
        return Ok(Vec::new());
    };

    // One that names no server is taken to mean the same cluster, by its usual address.
    let naming: Vec<_> = controllers
        .iter()
        .filter(|container| !entries(container, &SERVER).is_empty())
        .collect();
    let model = naming.first().copied().unwrap_or(first);
    if !naming.iter().all(|other| agree(model, other, &SERVER)) {
        return Err(PodError::SeveralServers);
    }
    if !naming.is_empty() && naming.len() < controllers.len() {
        warnings.push(format!(
            "all its containers now reach the apiserver at the address that container {} sets",
            model.name()
        ));
    }

    // A helper's proxy, for the internet, may have no way to the apiserver.
    if controllers.iter().all(|other| agree(model, other, &PROXY)) {
        return Ok(entries(model, &[&SERVER[..], &PROXY].concat()));
    }
    if controllers
        .iter()
        .any(|container| !entries(container, &PROXY[..2]).is_empty())
    {
        warnings.push(PROXIES_DIFFER.to_owned());
    }
    Ok(entries(model, &SERVER))
}

/// Whether two containers set these variables alike, in whatever order.
fn agree(one: &Node, other: &Node, names: &[&str]) -> bool {
    let (ours, theirs) = (entries(one, names), entries(other, names));
    ours.len() == theirs.len()
        && ours
            .iter()
            .all(|our| theirs.iter().any(|their| our.means(their)))
}

/// A container's variables of these names, and any that their values refer to.
fn entries(container: &Node, names: &[&str]) -> Vec<Node> {
    let mut entries: Vec<Node> = Vec::new();
    // Backwards, since a value can refer only to the variables before it.
    for entry in container.list("env").iter().rev() {
        let reference = format!("$({})", entry.name());
        let is_referred_to = entries
            .iter()
            .any(|later| survey::value(later).contains(&reference));
        if names.contains(&entry.name()) || is_referred_to {
            entries.insert(0, entry.clone());
        }
    }
    entries
}
