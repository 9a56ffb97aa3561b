//! The injection as a MutatingAdmissionPolicy: one JSON patch, which CEL computes from the pod.
//!
//! Read `policy.yaml` first: it is the policy, as CEL text with named holes. This file only says what
//! goes into each hole, mostly the very pieces that `inject` adds to a pod.
//!
//! See <https://kubernetes.io/docs/reference/access-authn-authz/mutating-admission-policy/>.

mod cel;
mod template;

use std::collections::{BTreeMap, BTreeSet};

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;
use strum::VariantArray;

use super::error::InjectError;
use super::options::Sidecar;
use super::resources::{COMFORTABLE_MEMORY_MIB, DIMENSIONS, shortage_warning};
use super::sidecar::{self, CONFIG, CONFIG_PATH, HOOK_PATH, REDIRECT, TOKEN, TOKEN_PATH, VOLUMES};
use super::survey::{IMAGE_USER, Survey};
use super::tree::Node;
use super::wiring::PROXY_VARIABLES;
use super::write;
use super::{hooks, inherit};
use crate::defaults::{ADMIN_PORT, PROXY_PORT, SERVICE_ACCOUNT};
use crate::rules::config::Preset;
use cel::{expression, list, literal, string, strings};
use template::{Holes, render};

/// The versions of `admissionregistration.k8s.io` that have these kinds, with the same fields.
#[derive(Debug, Clone, Copy, Default, strum::Display, clap::ValueEnum)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum PolicyVersion {
    /// For Kubernetes 1.34 and 1.35, with the feature gate
    #[default]
    #[value(name = "v1beta1")]
    V1beta1,
    /// For Kubernetes 1.36 and later
    V1,
}

/// The policy and its binding, as YAML.
pub(crate) fn policy(sidecar: &Sidecar, version: PolicyVersion) -> Result<String, InjectError> {
    let mut holes = holes(sidecar);
    holes.extend(choices(sidecar));
    holes.insert("version", version.to_string());
    holes.insert("revision", string(""));
    let sum = digest(&SHA256, documents(&holes)?.as_bytes());
    let revision = BASE64_URL_SAFE_NO_PAD.encode(&sum.as_ref()[..12]);
    holes.insert("revision", string(&revision));
    documents(&holes)
}

fn documents(holes: &Holes) -> Result<String, InjectError> {
    let binding = render(include_str!("binding.yaml"), holes)?;
    let mut policy = render(include_str!("policy.yaml"), holes)?;
    for at in 0..DIMENSIONS.len() {
        let amounts = render(include_str!("amounts.yaml"), &amount_holes(at))?;
        if let (Some(Node::List(variables)), Node::List(more)) =
            (policy.descend(&["spec", "variables"]), amounts)
        {
            let at = variables
                .iter()
                .position(|variable| variable.name() == "warnings")
                .unwrap_or(variables.len());
            variables.splice(at..at, more);
        }
    }
    Ok(format!(
        "{}---\n{}",
        write::yaml(&policy),
        write::yaml(&binding)
    ))
}

/// The holes for what the user has asked for.
fn choices(options: &Sidecar) -> Holes {
    let arguments = options
        .arguments
        .iter()
        .map(|argument| sidecar::unexpanded(argument));
    Holes::from([
        ("amounts", given_amounts(options)),
        ("arguments", strings(arguments)),
        ("configMap", string_or_empty(options.config_map.as_ref())),
        (
            "configVariables",
            list(sidecar::config_variable(options).as_slice()),
        ),
        ("containers", strings(&options.containers)),
        ("image", string(&options.image)),
        ("isNative", options.native.to_string()),
        ("mode", string_or_empty(options.mode)),
        ("preset", string_or_empty(options.preset)),
        (
            "pullSecrets",
            strings(BTreeSet::from_iter(&options.pull_secrets)),
        ),
        ("readsTypes", options.reads_types.to_string()),
    ])
}

/// A map such as `{"limits.cpu": "500m"}`, with `0` for what is not given.
fn given_amounts(options: &Sidecar) -> String {
    let mut amounts = BTreeMap::new();
    for (key, given) in [("requests", &options.requests), ("limits", &options.limits)] {
        for (dimension, amount) in DIMENSIONS.iter().zip(&given.0) {
            let text = amount.as_ref().map_or("0", |amount| &amount.text);
            amounts.insert(format!("{key}.{}", dimension.name), text);
        }
    }
    json!(amounts).to_string()
}

fn string_or_empty(value: Option<impl ToString>) -> String {
    string(&value.map(|value| value.to_string()).unwrap_or_default())
}

fn holes(options: &Sidecar) -> Holes {
    let [https_port, port, host] = sidecar::redirection(PROXY_PORT).map(variable);
    let [program_mount, types_mount] = hooks::controllers_mounts();
    let bare = bare(options);
    let sidecar_path = if options.native {
        "/spec/initContainers/0"
    } else {
        "/spec/containers/0"
    };
    Holes::from([
        // Names and paths.
        ("proxiesDiffer", string(inherit::PROXIES_DIFFER)),
        ("proxyVariables", strings(PROXY_VARIABLES)),
        ("redirectVolume", string(REDIRECT)),
        ("comfortableMemory", COMFORTABLE_MEMORY_MIB.to_string()),
        (
            "shortage",
            string(&shortage_warning(&expression(
                "string(variables.memoryOwnLimit)",
            ))),
        ),
        ("separator", string(hooks::SEPARATOR)),
        ("hookPath", string(HOOK_PATH)),
        ("imageUser", IMAGE_USER.to_string()),
        ("ports", format!("[{PROXY_PORT}, {ADMIN_PORT}]")),
        ("presets", strings(Preset::VARIANTS)),
        ("serviceAccount", string(SERVICE_ACCOUNT)),
        ("tokenPath", string(TOKEN_PATH)),
        (
            "typesFileOfName",
            string(&hooks::types_file(&expression("name"))),
        ),
        ("volumeNames", strings(VOLUMES)),
        // What a controller gets.
        (
            "hookOfContainer",
            list(&hooks::command(&expression("c.name"))),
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
        ("configArguments", strings(sidecar::config_arguments())),
        ("configMount", literal(&sidecar::mount(CONFIG, CONFIG_PATH))),
        (
            "configVolume",
            literal(&sidecar::config_volume(&expression("variables.configMap"))),
        ),
        ("hookVolumes", list(&hooks::volumes())),
        ("sidecar", literal(&skeleton(&bare))),
        ("sidecarHookMounts", list(&hooks::sidecars_mounts())),
        ("sidecarPath", string(sidecar_path)),
        ("volumes", list(&sidecar::volumes(&bare, &plain_pod()))),
    ])
}

/// The holes of `amounts.yaml`, for the dimension with this index.
fn amount_holes(at: usize) -> Holes {
    let dimension = &DIMENSIONS[at];
    Holes::from([
        ("dimension", dimension.name.to_owned()),
        ("unit", format!("{:?}", dimension.unit as f64 / 1e9)),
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

/// The options without any that the policy's own operations add.
fn bare(options: &Sidecar) -> Sidecar {
    Sidecar {
        image: expression("variables.image"),
        native: options.native,
        ..Sidecar::default()
    }
}

/// The sidecar, with an empty place for each thing that the policy adds to it.
fn skeleton(bare: &Sidecar) -> Node {
    let mut container = sidecar::container(bare, &plain_pod());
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
