//! A namespace on the node of `scripts/node.sh`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use crate::support::*;

pub(super) const IMAGE: &str = "--image=example.com/putpatch:1";

struct Node {
    /// The script removes the node when its input closes, as it does at the end of the tests.
    _keeper: Child,
    folder: String,
}

static NODE: LazyLock<Node> = LazyLock::new(|| {
    let putpatch = std::env::var("STATIC_PUTPATCH").expect("run this with `make test-node`");
    let busybox = std::env::var("NODE_RUNTIME").unwrap() + "/bin/busybox";
    let mut script = Command::new(project("scripts/node.sh"));
    script.args([
        "start",
        &format!("putpatch={putpatch}"),
        &format!("operator={}", tool_path("operator")),
        &format!(
            "scripted={busybox},{}",
            ["operator", "rebuilder", "stamper"]
                .map(tool_path)
                .join(",")
        ),
    ]);
    let mut keeper = script
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let folder = BufReader::new(keeper.stdout.take().unwrap()).lines().next();
    let node = Node {
        folder: folder.expect("the node did not start").unwrap(),
        _keeper: keeper,
    };
    let crd = include_str!("../operator/crd.yaml");
    run(node.command("kubectl").args(["create", "-f", "-"]), crd).expect_success();
    node
});

impl Node {
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(project("scripts/node.sh"));
        command.args(["enter", &self.folder, program]);
        command
    }
}

/// A program to run on the node, with the admin's `KUBECONFIG`.
pub(super) fn node_command(program: &str) -> Command {
    NODE.command(program)
}

/// Runs a shell command on the node.
pub(super) fn on_node(script: &str) -> String {
    run(NODE.command("sh").args(["-c", script]), "").expect_success()
}

pub(super) fn inject(manifest: &Value, flags: &[&str]) -> String {
    run(
        putpatch().args(["inject", IMAGE]).args(flags),
        manifest.to_string(),
    )
    .expect_success()
}

pub(super) struct Site {
    pub(super) name: String,
}

impl Site {
    pub(super) fn new() -> Self {
        let site = Self {
            name: unique("site-"),
        };
        site.kubectl(&["create", "namespace", &site.name], "")
            .expect_success();
        let account = format!("--serviceaccount={}:default", site.name);
        site.kubectl(
            &[
                "create",
                "rolebinding",
                "all",
                "--clusterrole=cluster-admin",
                &account,
            ],
            "",
        )
        .expect_success();
        wait_until("the account", || {
            site.kubectl(&["get", "serviceaccount", "default"], "").code == Some(0)
        });
        site
    }

    pub(super) fn kubectl(&self, arguments: &[&str], input: &str) -> Ran {
        run(
            NODE.command("kubectl")
                .args(["--namespace", &self.name])
                .args(arguments),
            input,
        )
    }

    /// Runs a subcommand for this namespace, with the admin's credentials.
    pub(super) fn putpatch(&self, arguments: &[&str]) -> Ran {
        let mut command = NODE.command(env!("CARGO_BIN_EXE_putpatch"));
        run(command.args(arguments).args(["-n", &self.name]), "")
    }

    /// Waits until `check` finds just these things in the only pod, and returns what it says of that.
    #[track_caller]
    pub(super) fn wait_for_findings(&self, codes: &[&str]) -> Value {
        let mut last_seen = String::new();
        wait_for(&format!("the findings {codes:?}"), || {
            let ran = self.putpatch(&["check", "-o", "json"]);
            let pod = yaml(&ran.out).pop()?["pods"][0].clone();
            let found: Vec<_> = pod["findings"]
                .as_array()?
                .iter()
                .map(|finding| &finding["code"])
                .collect();
            let findings = pod["findings"].to_string();
            if findings != last_seen {
                eprintln!("{findings}");
                last_seen = findings;
            }
            assert_eq!(ran.code, Some(if found.is_empty() { 0 } else { 3 }));
            (json!(found) == json!(codes)).then(|| pod.clone())
        })
    }

    /// A Deployment whose container runs a shell script. `RUN` in it stands for the operator's command.
    pub(super) fn scripted(&self, user: u32, script: &str, changes: Value) -> Value {
        let script = script.replace(
            "RUN",
            &format!(
                "/usr/local/bin/operator --in-cluster --namespace {}",
                self.name
            ),
        );
        let scripted = json!({"/spec/containers/0/image": "example.com/scripted:1", "/spec/containers/0/args": ["sh", "-c", script]});
        let deployment = self.operator(user, scripted);
        let template = edited(&deployment["spec"]["template"], changes);
        edited(&deployment, json!({"/spec/template": template}))
    }

    #[track_caller]
    pub(super) fn apply(&self, manifests: &str) {
        self.kubectl(&["apply", "--server-side", "-f", "-"], manifests)
            .expect_success();
    }

    pub(super) fn get(&self, what: &str) -> Value {
        yaml(
            &self
                .kubectl(&["get", what, "-o", "json"], "")
                .expect_success(),
        )
        .remove(0)
    }

    pub(super) fn pod(&self) -> Value {
        self.get("pods")["items"][0].clone()
    }

    /// A Deployment of the operator, with `changes` to its pod's template.
    pub(super) fn operator(&self, user: u32, changes: Value) -> Value {
        let container = json!({
            "name": "manager",
            "image": "example.com/operator:1",
            "args": ["--in-cluster", "--namespace", self.name],
            "securityContext": {"runAsUser": user, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
        });
        let labels = json!({"app": "operator"});
        let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
        let spec =
            json!({"selector": {"matchLabels": labels}, "template": edited(&template, changes)});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "operator"}, "spec": spec})
    }

    pub(super) fn add_widget(&self) -> String {
        let name = unique("widget-");
        // With an image, the operator has nothing to edit.
        let spec = json!({"cpuLimit": "4000m", "prune": false, "image": "a"});
        let widget = json!({"apiVersion": "legacy.test/v1", "kind": "Widget", "metadata": {"name": name}, "spec": spec});
        self.apply(&widget.to_string());
        format!("widget/{name}")
    }

    /// Waits for the operator, and returns the two values that it would damage.
    pub(super) fn reconciled(&self, widget: &str) -> Value {
        let ready = wait_for("the operator", || {
            Some(self.get(widget)).filter(|widget| widget["status"]["phase"] == "Ready")
        });
        json!([ready["spec"]["cpuLimit"], ready["spec"]["prune"]])
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.kubectl(&["get", "events"], "").out);
            eprintln!(
                "{}",
                self.kubectl(
                    &["logs", "deploy/operator", "--all-containers", "--tail=10"],
                    ""
                )
                .out
            );
        }
        self.kubectl(&["delete", "deployments,jobs", "--all", "--wait=false"], "");
    }
}
