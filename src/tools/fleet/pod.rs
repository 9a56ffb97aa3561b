//! What a pod's own record says of its sidecar.

use std::collections::HashMap;

use serde_json::Value;

use super::policy::InstalledPolicy;
use crate::defaults::{ADMIN_PORT, SERVICE_ACCOUNT, SIDECAR_NAME};
use crate::rules::config::Preset;
use crate::rules::damage::{list, text};

/// A pod that has a sidecar, or was meant to.
pub(crate) struct Pod {
    pub(crate) namespace: String,
    pub(crate) name: String,
    /// What it belongs to, such as `Deployment/operator`.
    pub(crate) workload: String,
    pub(crate) sidecar: Option<SidecarStatus>,
    /// Why the admission policy has left it without one.
    pub(super) skipped: Option<String>,
    /// What `inject` or the policy has warned of.
    pub(super) warnings: Option<String>,
    /// That of the known operator whose image it runs.
    pub(super) preset: Option<Preset>,
    pub(super) successor: Option<Successor>,
}

/// What decides, beside a pod itself, which sidecar it should have.
#[derive(Default)]
pub(super) struct Wishes {
    /// The labels of each.
    pub(super) namespaces: HashMap<String, Value>,
    pub(super) policy: Option<InstalledPolicy>,
    /// Whether the user may read both.
    pub(super) knows_policy: bool,
}

/// How the next pod of its workload will differ from one that has its sidecar from the policy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Successor {
    OtherSidecar,
    NoSidecar,
}

pub(crate) struct SidecarStatus {
    pub(super) image: String,
    pub(super) admin_port: u64,
    /// Why it is not ready, such as `ImagePullBackOff`.
    pub(super) not_ready: Option<String>,
    /// Whether it was last stopped for using too much memory.
    pub(super) ran_out_of_memory: bool,
}

impl Pod {
    /// `None` for a pod that has ended or is ending, and for one that has no sidecar and wants none.
    pub(super) fn of(object: &Value, wishes: &Wishes) -> Option<Self> {
        let has_ended = matches!(text(object, "/status/phase"), "Succeeded" | "Failed");
        if has_ended || object["metadata"]["deletionTimestamp"].is_string() {
            return None;
        }

        let sidecar = SidecarStatus::of(object);
        let skipped = annotation(object, "putpatch/skipped");
        let labels = wishes.namespaces.get(text(object, "/metadata/namespace"));
        let policy = wishes.policy.as_ref();
        let is_wanted = policy
            .unwrap_or(&InstalledPolicy::default())
            .is_meant_for(object, labels.unwrap_or(&Value::Null));
        let successor = match (policy, revision(object)) {
            _ if !wishes.knows_policy => None,
            (_, None) => None,
            (Some(policy), Some(own)) if is_wanted => {
                (own != policy.revision).then_some(Successor::OtherSidecar)
            }
            _ => Some(Successor::NoSidecar),
        };
        let was_injected = annotation(object, "putpatch/injected").is_some();
        if sidecar.is_none() && skipped.is_none() && !is_wanted && !was_injected {
            return None;
        }

        let mut images = list(object, "/spec/containers")
            .iter()
            .map(|container| text(container, "/image"));
        Some(Self {
            namespace: text(object, "/metadata/namespace").to_owned(),
            name: text(object, "/metadata/name").to_owned(),
            workload: workload(object),
            warnings: annotation(object, "putpatch/warnings"),
            preset: images.find_map(Preset::for_image),
            sidecar,
            skipped,
            successor,
        })
    }
}

impl SidecarStatus {
    fn of(pod: &Value) -> Option<Self> {
        let container = named_putpatch(pod, ["/spec/initContainers", "/spec/containers"])?;
        let admin = list(container, "/ports")
            .iter()
            .find(|port| port["name"] == "putpatch-admin");
        let status = named_putpatch(
            pod,
            ["/status/initContainerStatuses", "/status/containerStatuses"],
        )
        .unwrap_or(&Value::Null);
        Some(Self {
            image: text(container, "/image").to_owned(),
            admin_port: admin
                .and_then(|port| port["containerPort"].as_u64())
                .unwrap_or(ADMIN_PORT.into()),
            not_ready: (status["ready"] != true).then(|| why_not_ready(status).to_owned()),
            ran_out_of_memory: text(status, "/lastState/terminated/reason") == "OOMKilled",
        })
    }
}

/// That of the policy which gave the pod its sidecar, if one did. Only a policy mounts the token's volume that the
/// server has named.
fn revision(pod: &Value) -> Option<String> {
    let sidecar = named_putpatch(pod, ["/spec/initContainers", "/spec/containers"])?;
    let is_by_policy = list(sidecar, "/volumeMounts").iter().any(|mount| {
        text(mount, "/name").starts_with("kube-api-access-")
            && mount["mountPath"] != SERVICE_ACCOUNT
    });
    let revision = annotation(pod, "putpatch/policy").or(is_by_policy.then(String::new));
    revision.filter(|_| annotation(pod, "putpatch/injected").is_none())
}

fn why_not_ready(status: &Value) -> &str {
    let state = &status["state"];
    match state["waiting"]["reason"]
        .as_str()
        .or(state["terminated"]["reason"].as_str())
    {
        Some(reason) => reason,
        None if status.is_null() => "the pod has not started",
        None => "it is starting",
    }
}

fn named_putpatch<'a>(pod: &'a Value, lists: [&str; 2]) -> Option<&'a Value> {
    lists
        .into_iter()
        .flat_map(|pointer| list(pod, pointer))
        .find(|entry| entry["name"] == SIDECAR_NAME)
}

fn annotation(pod: &Value, key: &str) -> Option<String> {
    pod["metadata"]["annotations"][key]
        .as_str()
        .map(str::to_owned)
}

/// A Deployment names each ReplicaSet after itself and the pods' hash: `generateReplicaSetName` in
/// <https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/controller/deployment/sync.go>.
fn workload(pod: &Value) -> String {
    let mut owners = list(pod, "/metadata/ownerReferences").iter();
    let Some(owner) = owners.find(|owner| owner["controller"] == true) else {
        return format!("Pod/{}", text(pod, "/metadata/name"));
    };
    let (kind, name) = (text(owner, "/kind"), text(owner, "/name"));
    let hash = format!("-{}", text(pod, "/metadata/labels/pod-template-hash"));
    match name.strip_suffix(&hash) {
        Some(deployment) if kind == "ReplicaSet" => format!("Deployment/{deployment}"),
        _ => format!("{kind}/{name}"),
    }
}
