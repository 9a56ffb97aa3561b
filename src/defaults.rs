//! The names, ports and paths on which `serve`, `inject` and the admin commands agree.

pub(crate) const PROXY_PORT: u16 = 7643;
pub(crate) const ADMIN_PORT: u16 = 9643;

/// Where clients look for their service account: see `InClusterConfig` in
/// <https://github.com/kubernetes/client-go/blob/v0.34.3/rest/config.go>.
pub(crate) const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// The name of the sidecar's copy of itself, which the hooks that read types run.
pub(crate) const HOOK_PROGRAM: &str = "putpatch";

/// The name of the sidecar's container.
pub(crate) const SIDECAR_NAME: &str = "putpatch";

/// The label of a namespace, or the annotation of a pod, that asks for the sidecar.
pub(crate) const INJECT_KEY: &str = "putpatch/inject";

/// Whether the value of that key, or of `putpatch/read-types`, means yes.
pub(crate) fn is_enabling(value: &str) -> bool {
    matches!(value, "enabled" | "true")
}
