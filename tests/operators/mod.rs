//! Real, unmodified controllers, directly and through putpatch, for `make test-operators`.
//!
//! Each runs on a cluster of its own, and is judged by its [`Outcome`]. `scripts/build-operators.sh`
//! has their commits.

mod controller_manager;
mod kubefed;
mod rabbitmq;
mod skyhook;

use std::path::PathBuf;
use std::process::Command;

use crate::support::*;

/// What has become of the objects that a controller was given.
#[derive(Debug, PartialEq)]
struct Outcome {
    ready: usize,
    cleaned_up: usize,
    /// Also those that it has deleted again.
    children_created: usize,
    /// How many objects no longer have their values as they were written.
    altered: usize,
}

/// One controller's run. It gets a cluster and the kubeconfig that the controller is to use.
type Story<'a> = &'a dyn Fn(&Cluster, &str) -> Outcome;

/// Through putpatch, with each of these sets of flags, the outcome is the direct one with nothing
/// altered. Returns the direct one.
fn compare(name: &str, server_flags: &[&str], story: Story<'_>, variants: &[&[&str]]) -> Outcome {
    let cluster = Cluster::start(server_flags);
    let direct = story(&cluster, &cluster.kubeconfig("admin"));
    drop(cluster);
    println!("{name}, directly: {direct:?}");
    for flags in variants {
        let cluster = Cluster::start(server_flags);
        let proxy = cluster.proxy_as("admin", flags);
        let proxied = story(&cluster, &proxy.kubeconfig());
        println!(
            "{name}, through putpatch {flags:?}: {proxied:?}\n{}",
            proxy.brief_report()
        );
        let report = proxy.report("json");
        assert!(!report.contains("\"pattern\""), "a false loop: {report}");
        assert_eq!(
            proxied,
            Outcome {
                altered: 0,
                ..direct
            },
            "{flags:?}"
        );
    }
    direct
}

/// An operator's source and its executable, from `scripts/build-operators.sh`.
fn built(name: &str) -> (PathBuf, Command) {
    let all = std::env::var_os("REAL_OPERATORS").expect("run this with `make test-operators`");
    let folder = PathBuf::from(all).join(name);
    let mut manager = Command::new(folder.join("manager"));
    manager.env_clear();
    (folder.join("source"), manager)
}

fn install_crds(cluster: &Cluster, folders: &[PathBuf]) {
    for folder in folders {
        let mut kubectl = cluster.kubectl(&cluster.kubeconfig("admin"));
        run(kubectl.args(["create", "-f"]).arg(folder), "").expect_success();
    }
    let all = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    wait_until("the CRDs", || {
        items(cluster, all)
            .iter()
            .all(|crd| has_condition(crd, "Established"))
    });
}

fn items(cluster: &Cluster, collection: &str) -> Vec<Value> {
    cluster.admin.get(collection).expect_success()["items"]
        .as_array()
        .unwrap()
        .clone()
}

fn path_of(collection: &str, object: &Value) -> String {
    format!(
        "{collection}/{}",
        object["metadata"]["name"].as_str().unwrap()
    )
}

fn has_condition(object: &Value, of_type: &str) -> bool {
    let mut conditions = object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    conditions.any(|condition| condition["type"] == of_type && condition["status"] == "True")
}

/// How many objects in a collection pass the test, once all do or a minute is up. `help` plays the
/// parts of the cluster that are missing.
fn count_when_all(
    cluster: &Cluster,
    collection: &str,
    test: impl Fn(&Value) -> bool,
    mut help: impl FnMut(),
) -> usize {
    let started = std::time::Instant::now();
    wait_for("the objects", || {
        help();
        let all = items(cluster, collection);
        let count = all.iter().filter(|object| test(object)).count();
        (count == all.len() || started.elapsed().as_secs() > 60).then_some(count)
    })
}

/// Deletes every object in a collection, and says how many go within a minute.
fn clean_up(cluster: &Cluster, collection: &str, help: impl FnMut()) -> usize {
    let before = items(cluster, collection).len();
    cluster
        .admin
        .call("DELETE", collection, "")
        .expect_success();
    count_when_all(cluster, collection, |_| false, help);
    before - items(cluster, collection).len()
}

/// How many objects in a collection have another value at `pointer` than `written`.
fn count_altered(cluster: &Cluster, collection: &str, pointer: &str, written: &Value) -> usize {
    items(cluster, collection)
        .iter()
        .filter(|object| object.pointer(pointer) != Some(written))
        .count()
}

/// How many of these resources the server has been asked to create, with success. The audit log
/// leaves out the user `admin`, so the server's own counter is read.
fn count_created(cluster: &Cluster, plurals: &[&str]) -> usize {
    let metrics = String::from_utf8(cluster.admin.get("/metrics").body.to_vec()).unwrap();
    let mut count = 0;
    for line in metrics
        .lines()
        .filter(|line| line.starts_with("apiserver_request_total{code=\"201\""))
    {
        if line.contains("subresource=\"\"")
            && plurals
                .iter()
                .any(|plural| line.contains(&format!(",resource=\"{plural}\"")))
        {
            count += line.rsplit(' ').next().unwrap().parse::<usize>().unwrap();
        }
    }
    count
}
