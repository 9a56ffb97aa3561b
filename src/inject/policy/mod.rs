//! The injection as a MutatingAdmissionPolicy: one JSON patch, which CEL computes from the pod.
//!
//! Read `policy.yaml` first: it is the policy, as CEL text with named holes. This file only says what
//! goes into each hole, mostly the very pieces that `inject` adds to a pod.
//!
//! See <https://kubernetes.io/docs/reference/access-authn-authz/mutating-admission-policy/>.

mod cel;
mod template;

use serde_json::json;
use strum::VariantArray;

use super::error::InjectError;
use super::options::Sidecar;
use super::resources::{Amounts, DIMENSIONS};
use super::sidecar::{self, HOOK_PATH, REDIRECT, TOKEN, TOKEN_PATH, VOLUMES};
use super::survey::{IMAGE_USER, Survey};
use super::tree::Node;
use super::write;
use crate::config::Preset;
use crate::defaults::{ADMIN_PORT, PROXY_PORT, SERVICE_ACCOUNT};
use cel::{expression, list, literal, string, strings};
use template::{Holes, render};

/// The policy and its binding, as YAML.
pub(crate) fn policy(sidecar: &Sidecar) -> Result<String, InjectError> {
    let mut policy = render(include_str!("policy.yaml"), &holes(sidecar))?;
    for at in 0..DIMENSIONS.len() {
        let amounts = render(include_str!("amounts.yaml"), &amount_holes(sidecar, at))?;
        if let (Some(Node::List(variables)), Node::List(more)) =
            (policy.descend(&["spec", "variables"]), amounts)
        {
            variables.extend(more);
        }
    }
    Ok(format!(
        "{}---\n{}",
        write::yaml(&policy),
        include_str!("binding.yaml")
    ))
}

fn holes(options: &Sidecar) -> Holes {
    let [https_port, port, host] = sidecar::redirection(PROXY_PORT).map(variable);
    let [program_mount, types_mount] = sidecar::hook_mounts();
    let sidecar_path = if options.native {
        "/spec/initContainers/0"
    } else {
        "/spec/containers/0"
    };
    Holes::from([
        // What the user has asked for.
        ("containers", strings(&options.containers)),
        ("isNative", options.native.to_string()),
        ("pullSecrets", strings(&options.pull_secrets)),
        ("readsTypes", string(&options.reads_types.to_string())),
        // Names and paths.
        ("hookPath", string(HOOK_PATH)),
        ("imageUser", IMAGE_USER.to_string()),
        ("ports", format!("[{PROXY_PORT}, {ADMIN_PORT}]")),
        ("presets", strings(Preset::VARIANTS)),
        ("serviceAccount", string(SERVICE_ACCOUNT)),
        ("tokenPath", string(TOKEN_PATH)),
        (
            "typesFileOfName",
            string(&sidecar::types_file(&expression("name"))),
        ),
        ("volumeNames", strings(VOLUMES)),
        // What a controller gets.
        (
            "hookOfContainer",
            literal(&sidecar::hook(&expression("c.name"))),
        ),
        ("hostVariable", host),
        ("httpsPortVariable", https_port),
        ("portVariable", port),
        ("programMount", literal(&program_mount)),
        (
            "redirectMount",
            literal(&sidecar::mount(REDIRECT, SERVICE_ACCOUNT)),
        ),
        ("typesMount", literal(&types_mount)),
        // What the pod gets.
        ("hookVolumes", list(&sidecar::hook_volumes())),
        ("sidecar", literal(&skeleton(options))),
        ("sidecarHookMounts", list(&sidecar::own_hook_mounts())),
        ("sidecarPath", string(sidecar_path)),
        ("volumes", list(&sidecar::volumes(&plain_pod()))),
    ])
}

/// The holes of `amounts.yaml`, for the dimension with this index.
fn amount_holes(options: &Sidecar, at: usize) -> Holes {
    let dimension = &DIMENSIONS[at];
    let [request, limit] = [&options.requests, &options.limits].map(|given| {
        given.0[at]
            .as_ref()
            .map_or(0, |amount| dimension.units(amount))
    });
    Holes::from([
        ("dimension", dimension.name.to_owned()),
        ("unit", format!("{:?}", dimension.unit as f64 / 1e9)),
        ("givenRequest", request.to_string()),
        ("givenLimit", limit.to_string()),
        ("leastLimit", dimension.least_limit.to_string()),
        ("mostLimit", dimension.most_limit.to_string()),
        ("mostRequested", dimension.most_requested.to_string()),
    ])
}

fn variable((name, value): (&str, String)) -> String {
    literal(&json!({"name": name, "value": value}).into())
}

/// A pod that is like any other. What differs between pods is added by the policy's own operations.
fn plain_pod() -> Survey {
    Survey {
        port: PROXY_PORT,
        admin_port: ADMIN_PORT,
        ..Survey::default()
    }
}

/// The sidecar, with an empty place for each thing that the policy adds to it.
fn skeleton(options: &Sidecar) -> Node {
    let without_amounts = Sidecar {
        requests: Amounts::default(),
        limits: Amounts::default(),
        ..options.clone()
    };
    let mut container = sidecar::container(&without_amounts, &plain_pod());
    container.set(
        "resources",
        Some(json!({"requests": {}, "limits": {}}).into()),
    );
    container.set("env", Some(Node::List(container.list("env").to_vec())));
    for mount in container.list_mut("volumeMounts").into_iter().flatten() {
        if mount.name() == TOKEN {
            mount.set("name", Some(json!(expression("variables.token")).into()));
        }
    }
    container
}
