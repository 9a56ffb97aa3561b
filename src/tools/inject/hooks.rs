//! The postStart hooks that read types, and the volumes that they share with the sidecar.

use serde_json::json;

use super::error::PodError;
use super::receipt::Receipt;
use super::sidecar::{HOOK, HOOK_PATH, TYPES, TYPES_PATH, mount};
use super::tree::Node;
use crate::defaults::HOOK_PROGRAM;

/// Stands between putpatch's command and the container's own, which it runs afterwards.
pub(super) const SEPARATOR: &str = "--";
const COMMAND: [&str; 4] = ["lifecycle", "postStart", "exec", "command"];

/// Which of the containers whose types are wanted can be given a hook.
#[derive(Default)]
pub(super) struct Hooks {
    pub(super) possible: Vec<String>,
    pub(super) impossible: Vec<String>,
}

impl Hooks {
    pub(super) fn plan(pod: &Node, controllers: &[Node], warnings: &mut Vec<String>) -> Self {
        let mut hooks = Self::default();
        for container in controllers {
            let name = container.name().to_owned();
            match obstacle(pod, container) {
                Some(obstacle) => {
                    warnings.push(format!(
                        "container {name} {obstacle}, so its types are not read"
                    ));
                    hooks.impossible.push(name);
                }
                None => hooks.possible.push(name),
            }
        }
        hooks
    }
}

fn obstacle(pod: &Node, container: &Node) -> Option<&'static str> {
    if pod
        .list("containers")
        .iter()
        .all(|other| other.name() != container.name())
    {
        return Some("is an init container");
    }
    let own = container
        .get("lifecycle")?
        .get("postStart")
        .filter(|hook| !hook.is_null())?;
    let is_a_command = own
        .get("exec")
        .is_some_and(|exec| !exec.list("command").is_empty());
    (!is_a_command).then_some("has a postStart hook that is not a command")
}

pub(super) fn types_file(container: &str) -> String {
    format!("{TYPES_PATH}/{container}.json")
}

/// The command that reads a container's types.
pub(super) fn command(container: &str) -> Vec<Node> {
    let words = [
        format!("{HOOK_PATH}/{HOOK_PROGRAM}"),
        "hook".to_owned(),
        types_file(container),
    ];
    words.map(|word| json!(word).into()).into()
}

/// Gives a container the hook. If it has a command of its own there, that runs afterwards.
pub(super) fn add(container: &mut Node, receipt: &mut Receipt) -> Result<(), PodError> {
    let name = container.name().to_owned();
    let mut words = command(&name);
    if let Some(Node::List(own)) = container.descend(&COMMAND) {
        words.push(json!(SEPARATOR).into());
        own.splice(..0, words);
        receipt.chained_hooks.push(name.clone());
    } else {
        let lifecycle = receipt.open(container, &name, "lifecycle", json!({}).into())?;
        lifecycle.set("postStart", Some(json!({"exec": {"command": []}}).into()));
        if let Some(command) = container.descend(&COMMAND) {
            *command = Node::List(words);
        }
        receipt.hooks.push(name.clone());
    }
    receipt.insert(
        container,
        &name,
        "volumeMounts",
        usize::MAX,
        controllers_mounts().into(),
    )
}

/// Undoes [`add`], but for the mounts.
pub(super) fn remove(container: &mut Node, receipt: &Receipt) {
    let name = container.name().to_owned();
    if receipt.hooks.contains(&name)
        && let Some(lifecycle) = container.get_mut("lifecycle")
    {
        lifecycle.set("postStart", None);
        receipt.close(container, &name, "lifecycle");
    }

    let ours = command(&name);
    if receipt.chained_hooks.contains(&name)
        && let Some(Node::List(words)) = container.descend(&COMMAND)
        && words.len() > ours.len()
        && words[0].means(&ours[0])
    {
        words.drain(..=ours.len());
    }
}

/// What a controller mounts for its hook: the program, and the folder for what that writes.
pub(super) fn controllers_mounts() -> [Node; 2] {
    [
        mount(HOOK, HOOK_PATH),
        json!({"name": TYPES, "mountPath": TYPES_PATH}).into(),
    ]
}

/// The sidecar's side of [`controllers_mounts`], in which reading and writing are the other way round.
pub(super) fn sidecars_mounts() -> Vec<Node> {
    vec![
        json!({"name": HOOK, "mountPath": HOOK_PATH}).into(),
        mount(TYPES, TYPES_PATH),
    ]
}

/// In memory, since a node may forbid running a file from its disks.
pub(super) fn volumes() -> Vec<Node> {
    Vec::from(
        [HOOK, TYPES].map(|name| json!({"name": name, "emptyDir": {"medium": "Memory"}}).into()),
    )
}
