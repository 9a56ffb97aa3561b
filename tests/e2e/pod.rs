//! The injected pod, run without a kubelet: its volumes are laid out as the kubelet does, and each
//! container's command starts in a mount namespace with its own environment and mounts.

use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::*;

struct Pod<'a> {
    space: &'a Space<'a>,
    spec: Value,
    volumes: Folder,
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl<'a> Pod<'a> {
    /// Injects a pod with this manager container, and takes it as the server stores it.
    fn create(space: &'a Space<'a>, manager: Value, volumes: Value, flags: &[&str]) -> Self {
        let mut container =
            json!({"name": "manager", "image": "operator", "securityContext": {"runAsUser": 1234}});
        json_patch::merge(&mut container, &manager);
        let spec = json!({"serviceAccountName": "operator", "containers": [container], "volumes": volumes});
        let manifest =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec});
        let injected = run(
            putpatch()
                .args(["inject", "--image", "putpatch"])
                .args(flags),
            manifest.to_string(),
        )
        .expect_success();
        // There is no network namespace, so the pod's ports become free ones on loopback.
        let admin = free_port();
        let injected = injected
            .replace("=:9643", "=127.0.0.1:9643")
            .replace("9643", &admin.to_string())
            .replace("7643", &free_port().to_string());
        let spec = cluster()
            .admin
            .call("POST", &space.collection("v1", "pods"), injected)
            .expect_success()["spec"]
            .clone();
        let pod = Self {
            space,
            spec,
            volumes: Folder::in_memory(),
        };
        for volume in each(&pod.spec["volumes"]) {
            let folder = pod.volumes.path(text(&volume["name"]));
            std::fs::create_dir(&folder)
                .and_then(|()| std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o777)))
                .unwrap();
        }
        pod
    }

    /// Fills the projected volumes with a token of a new service account.
    fn issue_token(&self, account: &str) {
        let accounts = self.space.collection("v1", "serviceaccounts");
        cluster()
            .admin
            .post(&accounts, &json!({"metadata": {"name": account}}))
            .expect_success();
        let binding = json!({"metadata": {"name": account}, "roleRef": {"kind": "ClusterRole", "name": "operator"}, "subjects": [{"kind": "ServiceAccount", "name": account}]});
        cluster()
            .admin
            .post(
                &self
                    .space
                    .collection("rbac.authorization.k8s.io/v1", "rolebindings"),
                &binding,
            )
            .expect_success();
        let token = cluster()
            .admin
            .post(&format!("{accounts}/{account}/token"), &json!({"spec": {}}))
            .expect_success()["status"]["token"]
            .clone();
        let ca = std::fs::read_to_string(cluster().ca_file()).unwrap();
        for volume in each(&self.spec["volumes"]).filter(|volume| volume["projected"].is_object()) {
            let sources = each(&volume["projected"]["sources"]);
            let files = sources
                .filter(|source| source["configMap"]["optional"] != true)
                .map(
                    |source| match source.as_object().unwrap().iter().next().unwrap() {
                        (kind, source) if kind == "serviceAccountToken" => {
                            (text(&source["path"]), text(&token))
                        }
                        (kind, source) => (
                            text(&source["items"][0]["path"]),
                            if kind == "configMap" {
                                &*ca
                            } else {
                                &self.space.name
                            },
                        ),
                    },
                );
            self.project(text(&volume["name"]), &files.collect::<Vec<_>>());
        }
    }

    /// The kubelet's atomic writer: files in a new folder, behind a `..data` link that is swapped.
    fn project(&self, volume: &str, files: &[(&str, &str)]) {
        let generation = unique("..generation-");
        let path = |name: &str| self.volumes.path(&format!("{volume}/{name}"));
        for (name, content) in files {
            self.volumes
                .write(&format!("{volume}/{generation}/{name}"), content);
            symlink(format!("..data/{name}"), path(name)).ok();
        }
        let old = std::fs::canonicalize(path("..data"));
        symlink(&generation, path("..new"))
            .and_then(|()| std::fs::rename(path("..new"), path("..data")))
            .unwrap();
        old.and_then(std::fs::remove_dir_all).ok();
    }

    fn start(&self, container: &Value) -> Process {
        let program = if container["image"] == "putpatch" {
            putpatch()
        } else {
            tool("operator")
        };
        let mut script = format!(
            "set -e; mount -t tmpfs tmpfs /var/run; touch /var/run/program; mount --bind {:?} /var/run/program\n",
            program.get_program()
        );
        for mount in each(&container["volumeMounts"]) {
            let source = self.volumes.path(text(&mount["name"]));
            let target = text(&mount["mountPath"]);
            script += &format!(
                "mkdir -p {target}; mount --bind {} {source} {target}\n",
                if mount["readOnly"] == true {
                    "-o ro"
                } else {
                    ""
                }
            );
        }
        // Only root can change users. The sidecar runs as the image's, so that the two differ.
        let is_root = rustix::process::getuid().is_root();
        let user = if container["image"] == "putpatch" {
            65532
        } else {
            1234
        };
        script += &format!(
            "exec {} /var/run/program \"$@\"",
            if is_root {
                format!("setpriv --reuid {user} --regid {user} --clear-groups")
            } else {
                String::new()
            }
        );
        let mut command = tool("unshare");
        command
            .args((!is_root).then_some("--map-root-user"))
            .args(["--mount", "sh", "-c", &script, "sh"])
            .args(each(&container["args"]).map(text));
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin:/usr/sbin:/sbin")
            .env("KUBERNETES_SERVICE_HOST", "127.0.0.1");
        command
            .env("PUTPATCH_LOOKUP_TIMEOUT", "30s")
            .env("HOME", "/")
            .env("USER", "nonroot")
            .env("KUBERNETES_SERVICE_PORT", cluster().admin.port.to_string());
        Process::start(
            command.envs(
                each(&container["env"])
                    .map(|variable| (text(&variable["name"]), text(&variable["value"]))),
            ),
        )
    }

    /// Returns once the startup probe has passed.
    fn start_sidecar(&self) -> Process {
        let sidecar = each(&self.spec["initContainers"])
            .chain(each(&self.spec["containers"]))
            .next()
            .unwrap();
        let process = self.start(sidecar);
        run(
            putpatch().args([
                "wait",
                "--admin",
                &format!("127.0.0.1:{}", sidecar["ports"][0]["containerPort"]),
            ]),
            "",
        )
        .expect_success();
        process
    }

    fn start_manager(&self) -> Process {
        self.start(each(&self.spec["containers"]).last().unwrap())
    }

    #[track_caller]
    fn assert_redirected(&self) {
        let (path, _) = self.space.create("v1", "ConfigMap", json!({}));
        self.space
            .wait(&path, "/metadata/finalizers", json!([MINE]));
        wait_until("the write's audit entry", || {
            !cluster().writes(&path).is_empty()
        });
        assert_eq!(cluster().writes(&path), ["patch 200"]);
    }
}

#[test]
fn an_in_cluster_operator_survives_a_token_rotation_and_a_sidecar_restart() {
    let space = cluster().space();
    let pod = Pod::create(
        &space,
        json!({"args": ["--in-cluster", "--namespace", space.name, "--hold", "ConfigMap"]}),
        json!(null),
        &[],
    );
    pod.issue_token("first");
    let sidecar = pod.start_sidecar();
    let mut manager = pod.start_manager();
    pod.assert_redirected();
    let lease = || {
        space.get(&format!(
            "{}/cleanup",
            space.collection("coordination.k8s.io/v1", "leases")
        ))["spec"]["holderIdentity"]
            .clone()
    };
    let holder = lease();

    pod.issue_token("second");
    // client-go reads its token again once a minute.
    let user = format!(
        "\"username\":\"system:serviceaccount:{}:second\"",
        space.name
    );
    wait_until("the new token to be used", || {
        std::thread::sleep(std::time::Duration::from_secs(1));
        !cluster().audit(&user).is_empty()
    });
    space.delete_and_wait(&format!(
        "{}/first",
        space.collection("rbac.authorization.k8s.io/v1", "rolebindings")
    ));
    pod.assert_redirected();

    drop(sidecar);
    let _sidecar = pod.start_sidecar();
    pod.assert_redirected();
    assert!(manager.is_running() && holder.is_string() && lease() == holder);
    assert!(
        !pod.volumes.read("putpatch-state/ca.key").is_empty()
            && !pod.spec["containers"]
                .to_string()
                .contains("putpatch-state")
    );
}

#[test]
fn a_pod_with_its_own_token_volume_and_a_proxy_is_redirected() {
    let space = cluster().space();
    let manager = json!({
        "args": ["--namespace", space.name, "--hold", "ConfigMap"],
        "env": [{"name": "HTTPS_PROXY", "value": format!("http://127.0.0.1:{}", free_port())}, {"name": "KUBECONFIG", "value": "/in/the/image"}],
        "volumeMounts": [{"name": "own", "mountPath": SERVICE_ACCOUNT, "readOnly": true}],
    });
    let ca = json!({"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}});
    let volumes = json!([{"name": "own", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}, ca]}}]);
    let pod = Pod::create(
        &space,
        manager,
        volumes,
        &["--plain-container", "--config-text", "empties: keep"],
    );
    pod.issue_token("only");
    let _running = (pod.start_sidecar(), pod.start_manager());
    pod.assert_redirected();

    let (ca, next) = (
        std::fs::read_to_string(cluster().ca_file()).unwrap(),
        std::fs::read_to_string(cluster().file("client-ca.crt")).unwrap(),
    );
    pod.project(
        "own",
        &[("token", "next"), ("ca.crt", &format!("{ca}{next}"))],
    );
    wait_until("the cluster's next CA", || {
        pod.volumes.read("putpatch-redirect/ca.crt").contains(&next)
    });

    // Another injector's container mounts that folder alone.
    let token = || std::fs::read_to_string(pod.volumes.path("putpatch-redirect/token")).ok();
    wait_until("the next token", || token().as_deref() == Some("next"));
    std::fs::remove_dir_all(pod.volumes.path("own")).unwrap();
    assert_eq!(token().as_deref(), Some("next"));
}

#[test]
fn a_mounted_kubeconfig_becomes_the_sidecars_upstream() {
    let space = cluster().space();
    let manager = json!({
        "args": ["--namespace", space.name, "--hold", "ConfigMap"],
        "env": [{"name": "KUBECONFIG", "value": "/var/run/target/config"}],
        "volumeMounts": [{"name": "target", "mountPath": "/var/run/target", "readOnly": true}],
    });
    let pod = Pod::create(
        &space,
        manager,
        json!([{"name": "target", "secret": {"secretName": "target"}}]),
        &[],
    );
    let [config, ca] = [cluster().kubeconfig("operator"), cluster().ca_file()]
        .map(|file| std::fs::read_to_string(file).unwrap());
    pod.project(
        "target",
        &[
            ("config", &config.replace("certs/apiserver.crt", "ca.crt")),
            ("ca.crt", &ca),
        ],
    );
    let _running = (pod.start_sidecar(), pod.start_manager());
    pod.assert_redirected();
}
