//! Puts the sidecar into a pod template and points the controllers at it, and the reverse.

use serde_json::json;

use super::Sidecar;
use super::error::PodError;
use super::hooks;
use super::receipt::{ANNOTATION, Receipt, SavedNode};
use super::sidecar::{self, NAME, REDIRECT, REDIRECT_PATH, TOKEN, TOKEN_PATH};
use super::survey::{self, LISTS, Surroundings, Survey};
use super::tree::Node;
use crate::defaults::SERVICE_ACCOUNT;

/// As a place to insert at: the end of the list.
const END: usize = usize::MAX;
pub(super) const PROXY_VARIABLES: [&str; 6] = [
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "ALL_PROXY",
    "all_proxy",
];
/// The annotation that repeats the warnings, since Helm 4 hides what a post-renderer says.
const WARNINGS: &str = "putpatch/warnings";

fn is_ours(node: &Node) -> bool {
    sidecar::VOLUMES.contains(&node.name())
}

/// Puts the sidecar into a pod template that has none. Returns warnings.
pub(super) fn add(
    template: &mut Node,
    sidecar: &Sidecar,
    surroundings: Surroundings<'_>,
) -> Result<Vec<String>, PodError> {
    let pod = template.get_mut("spec").ok_or(PodError::NoSpec)?;
    if let Some(volume) = pod.list("volumes").iter().find(|volume| is_ours(volume)) {
        return Err(PodError::VolumeNameTaken(volume.name().to_owned()));
    }
    let survey = survey::survey(pod, sidecar, surroundings)?;
    let mut receipt = Receipt::new();
    // An init container may be what writes the kubeconfig.
    let at = if survey.kubeconfig.is_some() && sidecar.native {
        pod.list(LISTS[0])
            .iter()
            .position(|container| survey.redirects(container))
            .unwrap_or(END)
    } else {
        0
    };
    for list in LISTS {
        for container in pod
            .list_mut(list)
            .into_iter()
            .flatten()
            .filter(|container| survey.redirects(container))
        {
            redirect(container, &survey, &mut receipt)
                .map_err(|error| error.in_container(container.name()))?;
        }
    }
    receipt.insert(
        pod,
        "",
        LISTS[usize::from(!sidecar.native)],
        at,
        vec![sidecar::container(sidecar, &survey)],
    )?;
    receipt.insert(pod, "", "volumes", END, sidecar::volumes(sidecar, &survey))?;
    if !survey.pull_secrets.is_empty() {
        let secrets = survey
            .pull_secrets
            .iter()
            .map(|name| json!({"name": name}).into());
        receipt.insert(pod, "", "imagePullSecrets", END, secrets.collect())?;
        receipt.pull_secrets.clone_from(&survey.pull_secrets);
    }
    let metadata = receipt.open(template, "", "metadata", json!({}).into())?;
    let annotations = receipt.open(metadata, "", "annotations", json!({}).into())?;
    annotations.set(ANNOTATION, Some(json!(json!(receipt).to_string()).into()));
    if !survey.warnings.is_empty() {
        annotations.set(WARNINGS, Some(json!(survey.warnings.join("; ")).into()));
    }
    Ok(survey.warnings)
}

fn redirect(container: &mut Node, survey: &Survey, receipt: &mut Receipt) -> Result<(), PodError> {
    let name = container.name().to_owned();
    exempt_from_proxy(container, receipt)?;
    if survey.hooks.possible.contains(&name) {
        hooks::add(container, receipt)?;
    }
    if survey.kubeconfig.is_some() {
        set_variable(
            container,
            receipt,
            "KUBECONFIG",
            &format!("{REDIRECT_PATH}/kubeconfig"),
            0,
        )?;
        return receipt.insert(
            container,
            &name,
            "volumeMounts",
            END,
            vec![sidecar::mount(REDIRECT, REDIRECT_PATH)],
        );
    }
    if survey::variable(container, "KUBECONFIG")
        .is_some_and(|entry| !survey::value(entry).is_empty())
    {
        set_variable(
            container,
            receipt,
            "KUBECONFIG",
            &format!("{SERVICE_ACCOUNT}/kubeconfig"),
            0,
        )?;
    }
    // First, so that variables which refer to these get the new values.
    for (variable, value) in sidecar::redirection(survey.port) {
        set_variable(container, receipt, variable, &value, 0)?;
    }
    // The redirect's token is a link to this path, which each container fills from its own volume.
    let mut mounts = vec![sidecar::mount(REDIRECT, SERVICE_ACCOUNT)];
    match survey::token_mount(container)
        .and_then(|at| container.list_mut("volumeMounts")?.get_mut(at))
    {
        Some(own) => {
            receipt
                .token_mounts
                .extend(own.get("mountPath").map(|path| (name.clone(), path.into())));
            own.set("mountPath", Some(json!(TOKEN_PATH).into()));
        }
        None => mounts.push(sidecar::mount(TOKEN, TOKEN_PATH)),
    }
    receipt.insert(container, &name, "volumeMounts", END, mounts)
}

/// Adds the sidecar's address to `NO_PROXY`, if the container has a proxy. Go never sends loopback
/// traffic to one, but other clients do.
fn exempt_from_proxy(container: &mut Node, receipt: &mut Receipt) -> Result<(), PodError> {
    if !PROXY_VARIABLES
        .iter()
        .any(|name| survey::variable(container, name).is_some_and(survey::is_set))
    {
        return Ok(());
    }
    let mut lists = vec!["NO_PROXY", "no_proxy"];
    lists.retain(|name| survey::variable(container, name).is_some());
    if lists.is_empty() {
        lists.push("NO_PROXY");
    }

    for name in lists {
        let hosts = exempt_hosts(container, receipt, name)?;
        if !hosts
            .split(',')
            .any(|host| matches!(host.trim(), "127.0.0.1" | "*"))
        {
            let extended = format!("{hosts},127.0.0.1");
            set_variable(
                container,
                receipt,
                name,
                extended.trim_start_matches(','),
                END,
            )?;
        }
    }
    Ok(())
}

/// The present value of the variable `name`, or a reference that the kubelet replaces by it.
fn exempt_hosts(
    container: &mut Node,
    receipt: &mut Receipt,
    name: &str,
) -> Result<String, PodError> {
    let Some(at) = container
        .list("env")
        .iter()
        .rposition(|entry| entry.name() == name)
    else {
        let may_be_imported = !container.list("envFrom").is_empty();
        return Ok(if may_be_imported {
            format!("$({name})")
        } else {
            String::new()
        });
    };
    let mut entry = container.list("env")[at].clone();
    if entry.get("valueFrom").is_none() {
        return Ok(survey::value(&entry).to_owned());
    }
    // Its value is not known here, so it is fetched under another name too.
    let alias = format!("{name}_BEFORE_PUTPATCH");
    entry.set("name", Some(json!(alias).into()));
    set_entry(container, receipt, entry, at)?;
    Ok(format!("$({alias})"))
}

fn set_variable(
    container: &mut Node,
    receipt: &mut Receipt,
    name: &str,
    value: &str,
    at: usize,
) -> Result<(), PodError> {
    set_entry(
        container,
        receipt,
        json!({"name": name, "value": value}).into(),
        at,
    )
}

/// Replaces the variable where it stands, or else inserts it at `at`.
fn set_entry(
    container: &mut Node,
    receipt: &mut Receipt,
    entry: Node,
    at: usize,
) -> Result<(), PodError> {
    let owner = container.name().to_owned();
    let old = container
        .list_mut("env")
        .and_then(|env| env.iter_mut().rfind(|old| old.name() == entry.name()));
    receipt
        .env
        .entry(owner.clone())
        .or_default()
        .insert(entry.name().to_owned(), old.as_deref().map(SavedNode::from));
    let Some(old) = old else {
        return receipt.insert(container, &owner, "env", at, vec![entry]);
    };
    *old = entry;
    Ok(())
}

/// Undoes [`add`] by its receipt. A template without one stays as it is.
pub(super) fn remove(template: &mut Node) -> Result<(), PodError> {
    let receipt = template
        .text_at(&["metadata", "annotations", ANNOTATION])
        .map(Receipt::parse)
        .transpose()?;
    let Some(pod) = template.get_mut("spec") else {
        return Ok(());
    };
    let Some(receipt) = receipt else {
        let foreign = LISTS
            .iter()
            .flat_map(|list| pod.list(list))
            .any(|container| container.name() == NAME);
        return if foreign {
            Err(PodError::ForeignSidecar)
        } else {
            Ok(())
        };
    };
    for list in LISTS {
        receipt.take(pod, "", list, |container| container.name() == NAME);
        for container in pod.list_mut(list).into_iter().flatten() {
            restore(container, &receipt);
        }
    }
    receipt.take(pod, "", "volumes", is_ours);
    receipt.take(pod, "", "imagePullSecrets", |secret| {
        receipt
            .pull_secrets
            .iter()
            .any(|name| name == secret.name())
    });
    if let Some(metadata) = template.get_mut("metadata") {
        if let Some(annotations) = metadata.get_mut("annotations") {
            annotations.set(ANNOTATION, None);
            annotations.set(WARNINGS, None);
        }
        receipt.close(metadata, "", "annotations");
    }
    receipt.close(template, "", "metadata");
    Ok(())
}

fn restore(container: &mut Node, receipt: &Receipt) {
    let name = container.name().to_owned();
    for (variable, old) in receipt.env.get(&name).into_iter().flatten() {
        match (
            old,
            container
                .list_mut("env")
                .and_then(|env| env.iter_mut().rfind(|entry| entry.name() == variable)),
        ) {
            (Some(old), Some(entry)) => *entry = old.into(),
            _ => receipt.take(container, &name, "env", |entry| entry.name() == variable),
        }
    }
    hooks::remove(container, receipt);
    receipt.take(container, &name, "volumeMounts", is_ours);
    let moved = container.list_mut("volumeMounts").and_then(|mounts| {
        mounts
            .iter_mut()
            .find(|mount| survey::mount_path(mount) == TOKEN_PATH)
    });
    if let Some((mount, path)) = moved.zip(receipt.token_mounts.get(&name)) {
        mount.set("mountPath", Some(path.into()));
    }
}
