//! The container and volumes that are added to a pod.

use serde_json::{Value, json};

use super::Sidecar;
use super::hooks;
use super::resources::resources;
use super::survey::{self, Survey};
use super::tree::Node;
pub(super) use crate::defaults::SIDECAR_NAME as NAME;
/// The CA's key, which only the sidecar mounts.
pub(super) const STATE: &str = "putpatch-state";
/// The folder that the sidecar builds for the controller.
pub(super) const REDIRECT: &str = "putpatch-redirect";
/// The real service account, unless the pod has its own volume for it.
pub(super) const TOKEN: &str = "putpatch-token";

/// The sidecar's copy of its program, for the hooks that read types.
pub(super) const HOOK: &str = "putpatch-hook";
/// What those hooks write.
pub(super) const TYPES: &str = "putpatch-types";
/// The ConfigMap of `--config-map`.
pub(super) const CONFIG: &str = "putpatch-config-map";
pub(super) const VOLUMES: [&str; 6] = [STATE, REDIRECT, TOKEN, HOOK, TYPES, CONFIG];

pub(super) const CONFIG_PATH: &str = "/var/run/putpatch/config";

pub(super) const HOOK_PATH: &str = "/var/run/putpatch/hook";
pub(super) const TYPES_PATH: &str = "/var/run/putpatch/types";
const STATE_PATH: &str = "/var/run/putpatch/state";
pub(super) const REDIRECT_PATH: &str = "/var/run/putpatch/redirect";
pub(super) const TOKEN_PATH: &str = "/var/run/putpatch/token";

pub(super) fn container(sidecar: &Sidecar, survey: &Survey) -> Node {
    let mut container = Node::from(json!({"name": NAME, "image": sidecar.image}));
    let start = if sidecar.native {
        ("restartPolicy", json!("Always").into())
    } else {
        // The kubelet starts the next container only once this hook has returned.
        (
            "lifecycle",
            json!({"postStart": wait(survey, "30s")}).into(),
        )
    };
    let ports = json!([{"name": "putpatch-admin", "containerPort": survey.admin_port}]);
    let resources = resources(&survey.models, &sidecar.requests, &sidecar.limits);
    let members = [
        start,
        ("args", json!(arguments(sidecar, survey)).into()),
        ("env", Node::List(environment(sidecar, survey))),
        ("ports", ports.into()),
        ("startupProbe", probe(survey, 1, 60)),
        ("livenessProbe", probe(survey, 10, 3)),
        ("resources", resources.into()),
        ("securityContext", security(survey)),
        ("volumeMounts", Node::List(mounts(sidecar, survey))),
    ];
    for (key, value) in members.into_iter().filter(|(_, value)| !value.is_blank()) {
        container.set(key, Some(value));
    }
    container
}

fn arguments(sidecar: &Sidecar, survey: &Survey) -> Vec<String> {
    let mut arguments = vec![
        "serve".to_owned(),
        format!("--listen=127.0.0.1:{}", survey.port),
        // Prometheus comes from outside the pod.
        format!("--admin-listen=:{}", survey.admin_port),
        "--allow-remote-admin".to_owned(),
        format!("--state-dir={STATE_PATH}"),
        format!("--pod-dir={REDIRECT_PATH}"),
        match &survey.kubeconfig {
            Some(own) => format!("--kubeconfig={}", own.path),
            None => format!("--service-account-dir={TOKEN_PATH}"),
        },
    ];
    arguments.extend(sidecar.mode.map(|mode| format!("--mode={mode}")));
    arguments.extend(sidecar.preset.map(|preset| format!("--preset={preset}")));
    if !sidecar.native {
        arguments.push("--shutdown-delay=15s".to_owned());
    }
    if sidecar.config_map.is_some() {
        arguments.extend(config_arguments());
    }
    arguments.extend(
        sidecar
            .arguments
            .iter()
            .map(|argument| unexpanded(argument)),
    );
    if !survey.hooks.impossible.is_empty() {
        arguments.push(format!("--unhooked={}", survey.hooks.impossible.join(",")));
    }
    if !survey.hooks.possible.is_empty() {
        arguments.push(format!("--hook-dir={HOOK_PATH}"));
    }
    arguments.extend(
        survey
            .hooks
            .possible
            .iter()
            .map(|name| format!("--hook-output={}", hooks::types_file(name))),
    );
    arguments
}

/// Escapes a text for an argument or a variable. The kubelet turns `$$` back into `$`, and would replace `$(NAME)`.
pub(super) fn unexpanded(text: &str) -> String {
    text.replace('$', "$$")
}

/// The variables that lead a controller to the sidecar.
pub(super) fn redirection(port: u16) -> [(&'static str, String); 3] {
    [
        ("KUBERNETES_SERVICE_PORT_HTTPS", port.to_string()),
        ("KUBERNETES_SERVICE_PORT", port.to_string()),
        ("KUBERNETES_SERVICE_HOST", "127.0.0.1".to_owned()),
    ]
}

/// A ConfigMap that is missing or bad must not keep the pod from starting.
pub(super) fn config_arguments() -> [String; 2] {
    [
        format!("--config={CONFIG_PATH}/config.yaml"),
        "--observe-without-config".to_owned(),
    ]
}

pub(super) fn config_volume(config_map: &str) -> Node {
    json!({"name": CONFIG, "configMap": {"name": config_map, "optional": true}}).into()
}

/// The config as a variable. It is in the pod's own spec, so a change of rules is a rollout.
pub(super) fn config_variable(sidecar: &Sidecar) -> Option<Node> {
    let rules = unexpanded(&json!(sidecar.config.as_ref()?).to_string());
    Some(json!({"name": "PUTPATCH_CONFIG_TEXT", "value": rules}).into())
}

fn wait(survey: &Survey, timeout: &str) -> Value {
    let admin = format!("--admin=http://127.0.0.1:{}", survey.admin_port);
    json!({"exec": {"command": ["putpatch", "wait", admin, format!("--timeout={timeout}")]}})
}

/// A probe that runs `putpatch wait`. Istio would send an HTTP probe to its own proxy, which may be waiting for this container.
fn probe(survey: &Survey, period: u32, failures: u32) -> Node {
    let mut probe = wait(survey, "4s");
    probe["periodSeconds"] = period.into();
    probe["timeoutSeconds"] = 5.into();
    probe["failureThreshold"] = failures.into();
    probe.into()
}

fn security(survey: &Survey) -> Node {
    let mut security = json!({
        "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]},
        "readOnlyRootFilesystem": true,
        "runAsNonRoot": true,
    });
    if survey.has_seccomp {
        security["seccompProfile"] = json!({"type": "RuntimeDefault"});
    }
    if let Some(user) = survey.user {
        security["runAsUser"] = user.into();
    }
    security.into()
}

/// The sidecar's variables: those that it inherits, and its own.
fn environment(sidecar: &Sidecar, survey: &Survey) -> Vec<Node> {
    let mut entries = survey.inherited.clone();
    if survey.admin_port != crate::defaults::ADMIN_PORT {
        entries
            .push(json!({"name": "PUTPATCH_ADMIN", "value": format!("http://127.0.0.1:{}", survey.admin_port)}).into());
    }
    entries.extend(config_variable(sidecar));
    entries
}

fn mounts(sidecar: &Sidecar, survey: &Survey) -> Vec<Node> {
    let mut mounts = vec![
        json!({"name": STATE, "mountPath": STATE_PATH}).into(),
        json!({"name": REDIRECT, "mountPath": REDIRECT_PATH}).into(),
    ];
    match &survey.kubeconfig {
        Some(kubeconfig) => mounts.extend_from_slice(&kubeconfig.mounts),
        None => mounts.push(
            survey
                .controllers
                .first()
                .and_then(own_token)
                .unwrap_or_else(|| mount(TOKEN, TOKEN_PATH)),
        ),
    }
    if !survey.hooks.possible.is_empty() {
        mounts.extend(hooks::sidecars_mounts());
    }
    if sidecar.config_map.is_some() {
        mounts.push(mount(CONFIG, CONFIG_PATH));
    }
    mounts
}

/// A container's own token volume, mounted where the sidecar looks for it.
fn own_token(container: &Node) -> Option<Node> {
    let mut mount = container.list("volumeMounts")[survey::token_mount(container)?].clone();
    mount.set("mountPath", Some(json!(TOKEN_PATH).into()));
    Some(mount)
}

/// A read-only mount.
pub(super) fn mount(volume: &str, path: &str) -> Node {
    json!({"name": volume, "mountPath": path, "readOnly": true}).into()
}

pub(super) fn volumes(sidecar: &Sidecar, survey: &Survey) -> Vec<Node> {
    let mut volumes = vec![
        json!({"name": STATE, "emptyDir": {"medium": "Memory", "sizeLimit": "4Mi"}}).into(),
        // It holds a copy of the token. A volume on disk would also keep the cluster autoscaler from the node.
        json!({"name": REDIRECT, "emptyDir": {"medium": "Memory", "sizeLimit": "4Mi"}}).into(),
    ];
    if !survey.hooks.possible.is_empty() {
        volumes.extend(hooks::volumes());
    }
    volumes.extend(sidecar.config_map.as_deref().map(config_volume));
    if survey.kubeconfig.is_none()
        && survey
            .controllers
            .iter()
            .any(|container| survey::token_mount(container).is_none())
    {
        // As the ServiceAccount admission plugin would add it. The server extends a token of
        // exactly 3607 seconds for clients that never read it again.
        let sources = json!([
            {"serviceAccountToken": {"path": "token", "expirationSeconds": 3607}},
            {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
            {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}}]}},
            // OpenShift adds this one.
            {"configMap": {
                "name": "openshift-service-ca.crt",
                "optional": true,
                "items": [{"key": "service-ca.crt", "path": "service-ca.crt"}],
            }},
        ]);
        volumes.push(
            json!({"name": TOKEN, "projected": {"defaultMode": 0o644, "sources": sources}}).into(),
        );
    }
    volumes
}
