//! Looks at a pod before it is changed: which containers to redirect, how they reach the apiserver
//! today, and whether a sidecar can work there at all.

use std::collections::BTreeSet;
use std::path::Path;

use super::Sidecar;
use super::accounts::ServiceAccount;
use super::error::PodError;
use super::hooks::Hooks;
use super::tree::Node;
use super::{inherit, resources};
use crate::defaults::{ADMIN_PORT, PROXY_PORT, SERVICE_ACCOUNT};

pub(super) const LISTS: [&str; 2] = ["initContainers", "containers"];

/// The user of putpatch's image.
pub(super) const IMAGE_USER: u64 = 65532;

/// What a pod's template does not say itself.
#[derive(Clone, Copy)]
pub(super) struct Surroundings<'a> {
    pub(super) has_to_finish: bool,
    pub(super) account: Option<&'a ServiceAccount>,
}

/// All that the sidecar has to be fitted to in one pod.
#[derive(Default)]
pub(super) struct Survey {
    /// Copies of the containers to redirect.
    pub(super) controllers: Vec<Node>,
    /// Set if they use a kubeconfig from a volume. The sidecar then takes it over.
    pub(super) kubeconfig: Option<Kubeconfig>,
    pub(super) port: u16,
    pub(super) admin_port: u16,
    /// The sidecar's user, unless the pod's or the image's will do.
    pub(super) user: Option<u64>,
    /// Whether the pod or a container has a profile. OpenShift's older constraints allow none.
    pub(super) has_seccomp: bool,
    /// The containers whose requests and limits the sidecar follows.
    pub(super) models: Vec<Node>,
    /// The controllers' variables that the sidecar needs to reach the apiserver.
    pub(super) inherited: Vec<Node>,
    pub(super) hooks: Hooks,
    /// The pull secrets that the pod has to be given.
    pub(super) pull_secrets: Vec<String>,
    pub(super) warnings: Vec<String>,
}

impl Survey {
    pub(super) fn redirects(&self, container: &Node) -> bool {
        self.controllers
            .iter()
            .any(|chosen| chosen.name() == container.name())
    }
}

/// A controller's `KUBECONFIG`, with the mounts that hold its files.
pub(super) struct Kubeconfig {
    pub(super) path: String,
    pub(super) mounts: Vec<Node>,
}

pub(super) fn survey(
    pod: &Node,
    sidecar: &Sidecar,
    surroundings: Surroundings<'_>,
) -> Result<Survey, PodError> {
    check_pod(pod, sidecar, surroundings.has_to_finish)?;
    let controllers = controllers(pod, sidecar)?;
    let mut warnings = Vec::new();
    let mut kubeconfigs = Vec::new();
    for container in &controllers {
        let kubeconfig = check_container(pod, container, &mut warnings);
        kubeconfigs.push(kubeconfig.map_err(|error| error.in_container(container.name()))?);
    }
    kubeconfigs.dedup_by_key(|kubeconfig| kubeconfig.as_ref().map(|own| own.path.clone()));
    if kubeconfigs.len() > 1 {
        return Err(PodError::SeveralKubeconfigs);
    }
    let kubeconfig = kubeconfigs.pop().flatten();
    let needs_token = kubeconfig.is_none()
        && controllers
            .iter()
            .any(|container| token_mount(container).is_none());
    let withholds_token = surroundings
        .account
        .is_some_and(|account| account.withholds_token);
    if needs_token && withholds_token && pod.flag("automountServiceAccountToken").is_none() {
        return Err(PodError::AccountWithoutToken);
    }

    let mut owners = LISTS.iter().flat_map(|list| pod.list(list)).chain([pod]);
    // Requests for the pod as a whole have to cover those of its containers.
    let has_own_resources = pod.get("resources").is_some_and(|own| !own.is_blank());
    let models = if has_own_resources {
        Vec::new()
    } else {
        controllers.clone()
    };
    let inherited = inherit::variables(&controllers, &mut warnings)?;
    let typed = if sidecar.reads_types {
        &controllers[..]
    } else {
        &[]
    };
    let hooks = Hooks::plan(pod, typed, &mut warnings);
    warnings.extend(resources::shortage(&models, &sidecar.limits));
    Ok(Survey {
        kubeconfig,
        has_seccomp: owners.any(|owner| {
            owner
                .text_at(&["securityContext", "seccompProfile", "type"])
                .is_some()
        }),
        models,
        inherited,
        hooks,
        pull_secrets: pull_secrets(pod, sidecar, surroundings.account),
        port: free_port(pod, PROXY_PORT),
        admin_port: free_port(pod, ADMIN_PORT),
        user: sidecar_user(pod, &controllers),
        controllers,
        warnings,
    })
}

fn pull_secrets(pod: &Node, sidecar: &Sidecar, account: Option<&ServiceAccount>) -> Vec<String> {
    let own = pod.list("imagePullSecrets");
    let mut wanted = BTreeSet::from_iter(&sidecar.pull_secrets);
    if let Some(account) = account
        && own.is_empty()
        && !wanted.is_empty()
    {
        wanted.extend(&account.pull_secrets);
    }
    wanted.retain(|name| own.iter().all(|secret| secret.name() != *name));
    wanted.into_iter().cloned().collect()
}

fn check_pod(pod: &Node, sidecar: &Sidecar, ends: bool) -> Result<(), PodError> {
    if pod.flag("hostNetwork") == Some(true) {
        return Err(PodError::HostNetwork);
    }
    if pod.text_at(&["os", "name"]) == Some("windows")
        || pod.text_at(&["nodeSelector", "kubernetes.io/os"]) == Some("windows")
    {
        return Err(PodError::Windows);
    }
    let ends = ends || matches!(pod.text_at(&["restartPolicy"]), Some("Never" | "OnFailure"));
    if ends && !sidecar.native {
        return Err(PodError::HasToFinish);
    }
    Ok(())
}

/// The first port from `first` on that no container declares.
fn free_port(pod: &Node, first: u16) -> u16 {
    let taken: Vec<u16> = LISTS
        .iter()
        .flat_map(|list| pod.list(list))
        .flat_map(|container| container.list("ports"))
        .filter_map(|port| port.text_at(&["containerPort"])?.parse().ok())
        .collect();
    (first..=u16::MAX)
        .find(|port| !taken.contains(port))
        .unwrap_or(first)
}

/// With one user for all containers, the kubelet gives that user the token, and the sidecar can
/// read what they can. It never runs as root.
fn sidecar_user(pod: &Node, controllers: &[Node]) -> Option<u64> {
    let own = controllers
        .iter()
        .filter_map(run_as_user)
        .find(|user| *user != 0);
    own.or((run_as_user(pod) == Some(0)).then_some(IMAGE_USER))
}

fn run_as_user(owner: &Node) -> Option<u64> {
    owner
        .text_at(&["securityContext", "runAsUser"])?
        .parse()
        .ok()
}

fn controllers(pod: &Node, sidecar: &Sidecar) -> Result<Vec<Node>, PodError> {
    // An ordinary container starts too late for the init containers.
    let lists = if sidecar.native {
        &LISTS[..]
    } else {
        &LISTS[1..]
    };
    let all: Vec<_> = lists.iter().flat_map(|list| pod.list(list)).collect();
    if pod.list("containers").is_empty() || all.iter().any(|container| container.name().is_empty())
    {
        return Err(PodError::NoContainers);
    }
    if sidecar.containers.is_empty() {
        return Ok(pod.list("containers").to_vec());
    }
    let mut chosen = Vec::new();
    for wanted in BTreeSet::from_iter(&sidecar.containers) {
        let Some(container) = all.iter().find(|container| container.name() == wanted) else {
            return Err(PodError::NoSuchContainer {
                wanted: wanted.clone(),
                found: all.iter().map(|other| other.name().to_owned()).collect(),
            });
        };
        chosen.push(Node::clone(container));
    }
    Ok(chosen)
}

/// Checks that a container can be redirected. Returns the kubeconfig that it has in a volume, if any.
fn check_container(
    pod: &Node,
    container: &Node,
    warnings: &mut Vec<String>,
) -> Result<Option<Kubeconfig>, PodError> {
    if let Some(flag) = server_flag(container) {
        return Err(PodError::ServerFlag(flag.to_owned()));
    }
    if let Some(kubeconfig) = mounted_kubeconfig(container, warnings)? {
        return Ok(Some(kubeconfig));
    }
    if let Some(mount) = container
        .list("volumeMounts")
        .iter()
        .find(|mount| is_in_the_way(mount))
    {
        return Err(PodError::OverlappingMount(mount_path(mount).to_owned()));
    }
    if token_mount(container).is_none() && pod.flag("automountServiceAccountToken") == Some(false) {
        return Err(PodError::NoToken);
    }
    Ok(None)
}

/// A flag by which the container finds the server without its variables, such as `--master`.
fn server_flag(container: &Node) -> Option<&str> {
    let arguments = container
        .list("command")
        .iter()
        .chain(container.list("args"));
    let texts = arguments.filter_map(|argument| argument.text_at(&[]));
    for word in texts.flat_map(str::split_whitespace) {
        let (flag, value) = word.split_once('=').unwrap_or((word, "the next word"));
        let names_server = matches!(flag.trim_start_matches('-'), "kubeconfig" | "master");
        if flag.starts_with('-') && names_server && !value.is_empty() {
            return Some(flag);
        }
    }
    None
}

/// The files that `KUBECONFIG` names, if the sidecar can mount them too.
fn mounted_kubeconfig(
    container: &Node,
    warnings: &mut Vec<String>,
) -> Result<Option<Kubeconfig>, PodError> {
    let Some(entry) = variable(container, "KUBECONFIG") else {
        return Ok(None);
    };
    let path = value(entry);
    if entry.get("valueFrom").is_some() || path.contains("$(") {
        return Err(PodError::UnknownKubeconfig);
    }
    if path.is_empty() {
        return Ok(None);
    }

    let mut mounts = container.list("volumeMounts").to_vec();
    mounts.retain(|mount| {
        path.split(':')
            .any(|file| Path::new(file).starts_with(mount_path(mount)))
    });
    if mounts.is_empty() {
        warnings.push(format!(
            "{path} is in no volume, so the sidecar cannot read it: \
             KUBECONFIG now leads to the pod's own cluster and service account"
        ));
        return Ok(None);
    }
    Ok(Some(Kubeconfig {
        path: path.to_owned(),
        mounts,
    }))
}

/// Whether a mount is inside the service account's folder, or around it.
fn is_in_the_way(mount: &Node) -> bool {
    let path = real_path(mount);
    let folder = Path::new(SERVICE_ACCOUNT);
    path != folder && (path.starts_with(folder) || folder.starts_with(&path))
}

/// A container's variable. Of two entries with one name, the last counts.
pub(super) fn variable<'a>(container: &'a Node, name: &str) -> Option<&'a Node> {
    container
        .list("env")
        .iter()
        .rfind(|entry| entry.name() == name)
}

pub(super) fn value(variable: &Node) -> &str {
    variable.text_at(&["value"]).unwrap_or_default()
}

/// Whether a variable has a value, or may get one from elsewhere.
pub(super) fn is_set(variable: &Node) -> bool {
    variable.get("valueFrom").is_some() || !value(variable).is_empty()
}

pub(super) fn mount_path(mount: &Node) -> &str {
    mount.text_at(&["mountPath"]).unwrap_or("/")
}

/// A mount's path under `/var/run`, which in most images is a link to `/run`.
fn real_path(mount: &Node) -> std::path::PathBuf {
    let path = mount_path(mount);
    if path.starts_with("/run/secrets") {
        format!("/var{path}").into()
    } else {
        path.into()
    }
}

/// Where in its mounts a container has a token volume of its own.
pub(super) fn token_mount(container: &Node) -> Option<usize> {
    container
        .list("volumeMounts")
        .iter()
        .position(|mount| real_path(mount) == Path::new(SERVICE_ACCOUNT))
}
