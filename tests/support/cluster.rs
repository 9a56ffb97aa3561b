//! A real etcd and kube-apiserver, from `scripts/cluster.sh`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};

use super::{
    Client, Process, Proxy, Reply, Value, json, project, tool, unique, wait_for, wait_until,
};

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

pub(crate) struct Cluster {
    /// The script stops the cluster when its input closes, which also happens if the tests are
    /// killed.
    keeper: Mutex<Child>,
    folder: String,
    pub(crate) admin: Client,
}

/// The cluster that tests share, each in a namespace of its own.
pub(crate) fn cluster() -> &'static Cluster {
    static SHARED: LazyLock<Cluster> =
        LazyLock::new(|| Cluster::start(&["--http2-max-streams-per-connection=100"]));
    &SHARED
}

fn ready(keeper: &mut Child) -> (u16, String) {
    let mut line = String::new();
    BufReader::new(keeper.stdout.as_mut().unwrap())
        .read_line(&mut line)
        .unwrap();
    let (port, folder) = line
        .trim()
        .split_once(' ')
        .expect("the cluster did not start: run the tests with `make test`");
    (port.parse().unwrap(), folder.to_owned())
}

impl Cluster {
    pub(crate) fn start(flags: &[&str]) -> Self {
        let mut keeper = Command::new(project("scripts/cluster.sh"))
            .args(flags)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (port, folder) = ready(&mut keeper);
        let ca = std::fs::read_to_string(format!("{folder}/certs/apiserver.crt")).unwrap();
        Self {
            keeper: Mutex::new(keeper),
            folder,
            admin: Client::new(port, &ca).user("admin"),
        }
    }

    /// One with MutatingAdmissionPolicy, and the version of that. The stable one is there from 1.36.
    pub(crate) fn with_policies() -> (Self, &'static str) {
        if cluster().minor_version() >= 36 {
            return (Self::start(&[]), "v1");
        }
        let flags = [
            "--feature-gates=MutatingAdmissionPolicy=true",
            "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
        ];
        (Self::start(&flags), "v1beta1")
    }

    /// Kills the apiserver, and starts it again once `action` is done.
    pub(crate) fn while_down(&self, action: impl FnOnce()) {
        self.order("stop");
        action();
        self.order("start");
    }

    fn order(&self, word: &str) {
        let mut keeper = self.keeper.lock().unwrap();
        writeln!(keeper.stdin.as_mut().unwrap(), "{word}").unwrap();
        ready(&mut keeper);
    }

    pub(crate) fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.admin.port)
    }

    pub(crate) fn file(&self, name: &str) -> String {
        format!("{}/{name}", self.folder)
    }

    pub(crate) fn ca_file(&self) -> String {
        self.file("certs/apiserver.crt")
    }

    pub(crate) fn kubeconfig(&self, user: &str) -> String {
        self.file(&format!("{user}.kubeconfig"))
    }

    pub(crate) fn minor_version(&self) -> u32 {
        self.admin.get("/version").expect_success()["gitVersion"]
            .as_str()
            .unwrap()
            .split('.')
            .nth(1)
            .unwrap()
            .parse()
            .unwrap()
    }

    /// A proxy whose callers bring their own tokens.
    pub(crate) fn proxy(&self, config: &str) -> Proxy {
        self.proxy_with(&["--config-text", config])
    }

    pub(crate) fn proxy_with(&self, flags: &[&str]) -> Proxy {
        let upstream = ["--upstream", &self.url(), "--upstream-ca", &self.ca_file()];
        Proxy::start(&[&upstream, flags].concat())
    }

    /// A proxy that logs in as `user`.
    pub(crate) fn proxy_as(&self, user: &str, flags: &[&str]) -> Proxy {
        Proxy::start(&[&["--kubeconfig", &self.kubeconfig(user)], flags].concat())
    }

    /// The same, but it finds no caller's types, like a sidecar that was given no hook.
    pub(crate) fn proxy_without_types(&self, user: &str, flags: &[&str]) -> Proxy {
        self.proxy_as(
            user,
            &[&["--pod-dir", &self.file(&unique("pod-"))], flags].concat(),
        )
    }

    pub(crate) fn space(&self) -> Space<'_> {
        let name = unique("space-");
        self.admin
            .post("/api/v1/namespaces", &json!({"metadata": {"name": name}}))
            .expect_success();
        Space {
            cluster: self,
            name,
        }
    }

    /// Creates a namespaced CRD of `v1`, and waits until it is served and published. Returns its
    /// own path.
    pub(crate) fn install(&self, group: &str, kind: &str, spec: Value) -> String {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": spec}}});
        let versions = json!([{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}]);
        let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions});
        self.install_crd(&json!({"metadata": {"name": format!("{plural}.{group}")}, "spec": spec}));
        format!("{CRDS}/{plural}.{group}")
    }

    /// Creates a CRD of `v1`, and waits until it is served and published.
    pub(crate) fn install_crd(&self, crd: &Value) {
        self.admin.post(CRDS, crd).expect_success();
        let group = crd["spec"]["group"].as_str().unwrap();
        let plural = crd["spec"]["names"]["plural"].as_str().unwrap();
        wait_until("the CRD", || {
            self.admin.get(&format!("/apis/{group}/v1/{plural}")).code == 200
        });
        self.wait_for_schema(group, plural);
    }

    pub(crate) fn wait_for_schema(&self, group: &str, text: &str) {
        wait_until("the schema", || {
            String::from_utf8_lossy(&self.admin.get(&format!("/openapi/v3/apis/{group}/v1")).body)
                .contains(text)
        });
    }

    /// The audit events so far whose line holds `text`. The admin's requests are not among them.
    pub(crate) fn audit(&self, text: &str) -> Vec<Value> {
        let marker = unique("marker-");
        self.admin
            .user("reader")
            .get(&format!("/api/v1/namespaces/default/configmaps/{marker}"));
        let log = wait_for("the audit log", || {
            std::fs::read_to_string(self.file("audit.log"))
                .ok()
                .filter(|log| log.contains(&marker))
        });
        log.lines()
            .filter(|line| line.contains(text))
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    /// The requests for the object at `path`, such as `patch 200` or `update/status 409`.
    pub(crate) fn requests(&self, path: &str) -> Vec<String> {
        let steps: Vec<_> = path.rsplit('/').collect();
        let about = |event: &&Value| {
            event["objectRef"]["name"] == steps[0] && event["objectRef"]["resource"] == steps[1]
        };
        let describe = |event: &Value| {
            let subresource = event["objectRef"]["subresource"]
                .as_str()
                .map(|name| format!("/{name}"))
                .unwrap_or_default();
            format!(
                "{}{subresource} {}",
                event["verb"].as_str().unwrap(),
                event["responseStatus"]["code"]
            )
        };
        self.audit(path.rsplit_once('/').unwrap().0)
            .iter()
            .filter(about)
            .map(describe)
            .collect()
    }

    pub(crate) fn writes(&self, path: &str) -> Vec<String> {
        self.requests(path)
            .into_iter()
            .filter(|request| request.starts_with("patch") || request.starts_with("update"))
            .collect()
    }

    /// How many writes the server has got for the request with this `Audit-ID` header.
    pub(crate) fn attempts(&self, audit_id: &str) -> usize {
        self.audit(&format!("\"auditID\":\"{audit_id}\""))
            .iter()
            .filter(|event| event["verb"] == "patch" || event["verb"] == "update")
            .count()
    }

    pub(crate) fn kubectl(&self, kubeconfig: &str) -> Command {
        let mut command = tool("kubectl");
        command.args([
            "--kubeconfig",
            kubeconfig,
            "--cache-dir",
            &self.file("cache"),
        ]);
        command
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.keeper.get_mut().unwrap().wait().unwrap();
    }
}

/// A namespace.
pub(crate) struct Space<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) name: String,
}

impl Space<'_> {
    pub(crate) fn collection(&self, api_version: &str, plural: &str) -> String {
        format!(
            "/{}/{api_version}/namespaces/{}/{plural}",
            if api_version == "v1" { "api" } else { "apis" },
            self.name
        )
    }

    pub(crate) fn widgets(&self) -> String {
        self.collection("legacy.test/v1", "widgets")
    }

    /// Without a version the server waits for its cache to catch up with etcd, which on etcd 3.4
    /// can time out.
    pub(crate) fn watch(&self) -> String {
        format!("{}?watch=1&resourceVersion=0", self.widgets())
    }

    /// Server-side apply, as Helm 4 and Flux do it.
    pub(crate) fn apply(&self, path: &str, manifest: &Value) -> Reply {
        let client = self
            .cluster
            .admin
            .with("content-type", "application/apply-patch+yaml");
        client.call(
            "PATCH",
            &format!("{path}?fieldManager=gitops"),
            manifest.to_string(),
        )
    }

    /// Applies a new object. Returns its path and its stored form.
    #[track_caller]
    pub(crate) fn create(
        &self,
        api_version: &str,
        kind: &str,
        mut manifest: Value,
    ) -> (String, Value) {
        let name = manifest["metadata"]["name"]
            .as_str()
            .map_or_else(|| unique("object-"), str::to_owned);
        json_patch::merge(
            &mut manifest,
            &json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}),
        );
        let path = format!(
            "{}/{name}",
            self.collection(api_version, &format!("{}s", kind.to_lowercase()))
        );
        let stored = self.apply(&path, &manifest).expect_success();
        (path, stored)
    }

    #[track_caller]
    pub(crate) fn widget(&self, spec: Value, finalizers: &[&str]) -> (String, Value) {
        let metadata = if finalizers.is_empty() {
            json!({})
        } else {
            json!({"finalizers": finalizers})
        };
        self.create(
            "legacy.test/v1",
            "Widget",
            json!({"metadata": metadata, "spec": spec}),
        )
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Value {
        self.cluster.admin.get(path).expect_success()
    }

    /// Waits until the object has this value at `pointer`, and returns it.
    #[track_caller]
    pub(crate) fn wait(&self, path: &str, pointer: &str, wanted: Value) -> Value {
        wait_for(&format!("{wanted} at {path} {pointer}"), || {
            Some(self.cluster.admin.get(path).json())
                .filter(|object| object.pointer(pointer) == Some(&wanted))
        })
    }

    #[track_caller]
    pub(crate) fn delete_and_wait(&self, path: &str) {
        self.cluster.admin.call("DELETE", path, "").expect_success();
        self.wait(path, "/code", json!(404));
    }

    pub(crate) fn operator(&self, program: &str, kubeconfig: &str, flags: &[&str]) -> Process {
        Process::start(
            tool(program)
                .env("KUBECONFIG", kubeconfig)
                .args(["--namespace", &self.name])
                .args(flags),
        )
    }
}
