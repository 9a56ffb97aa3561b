//! A controller gets as far through putpatch as it does directly.
//!
//! `tests/operator/cmd/shapes` runs over the same generated objects both ways. What is compared is
//! what it concludes: each object's status and its child, and how many reconciles that took.

use std::collections::BTreeMap;
use std::sync::Once;

use crate::support::*;

/// Every combination of habits, with generated values. Each `cpu` is one that Go respells.
fn manifests(habits: &[&str]) -> Vec<Value> {
    let mut random = fastrand::Rng::with_seed(setting("DIFFERENTIAL_SEED", 1));
    let mut manifests = Vec::new();
    for filter in ["generation", "none"] {
        for after in ["return", "continue"] {
            // Behind a filter, the newer event that this habit waits for never comes.
            for habit in habits
                .iter()
                .filter(|habit| **habit != "drop" || filter == "none")
            {
                for has_scaling in [true, true, false] {
                    let mut spec = json!({
                        "cpu": format!("{}000m", random.u8(1..9)),
                        "timeout": format!("{}s", random.u16(61..999)),
                    });
                    if has_scaling {
                        spec["scaling"] = json!({"workers": random.u8(4..9)});
                    }
                    let name = format!("{filter}-{after}-{habit}-{}", manifests.len());
                    let labels = json!({"filter": filter, "after": after, "habit": habit});
                    manifests
                        .push(json!({"metadata": {"name": name, "labels": labels}, "spec": spec}));
                }
            }
        }
    }
    random.shuffle(&mut manifests);
    manifests
}

/// The controller, at work on a namespace of pools.
struct Trial {
    space: Space<'static>,
    controller: Process,
}

impl Trial {
    fn start(kubeconfig: &str, manifests: &[Value]) -> Self {
        static CRD: Once = Once::new();
        CRD.call_once(|| cluster().install_crd(&yaml(include_str!("../data/pools.yaml"))[0]));
        let space = cluster().space();
        for manifest in manifests {
            space.create("progress.test/v1", "Pool", manifest.clone());
        }
        let controller = space.operator("shapes", kubeconfig, &[]);
        Self { space, controller }
    }

    fn list(&self, api_version: &str, plural: &str) -> BTreeMap<String, Value> {
        let list = self.space.get(&self.space.collection(api_version, plural));
        let mut by_name = BTreeMap::new();
        for item in list["items"].as_array().unwrap() {
            by_name.insert(
                item["metadata"]["name"].as_str().unwrap().to_owned(),
                item.clone(),
            );
        }
        by_name
    }

    fn pools(&self) -> BTreeMap<String, Value> {
        self.list("progress.test/v1", "pools")
    }

    /// Waits until every pool is ready, and returns each one's status and child.
    fn outcomes(&self) -> BTreeMap<String, Value> {
        let pools = wait_for("every pool to be ready", || {
            Some(self.pools()).filter(|pools| pools.values().all(is_ready))
        });
        let children = self.list("v1", "configmaps");
        let mut outcomes = BTreeMap::new();
        for (name, pool) in pools {
            let outcome = json!({"status": pool["status"], "child": children[&name]["data"], "created": self.created(&name)});
            outcomes.insert(name, outcome);
        }
        outcomes
    }

    /// The Secrets or quotas that were made for one pool.
    fn created(&self, name: &str) -> usize {
        self.controller
            .log()
            .matches(&format!("create {name}\n"))
            .count()
    }

    /// Of the pools whose names begin so.
    fn reconciles(&self, prefix: &str) -> usize {
        self.controller
            .log()
            .matches(&format!("reconcile {prefix}"))
            .count()
    }
}

fn is_ready(pool: &Value) -> bool {
    pool["status"]["phase"] == "Ready"
}

/// Directly, a pool with the habit `reuse` or `drop` first gets a 409, so it never reads a default late.
fn without_late_defaults(mut manifests: Vec<Value>) -> Vec<Value> {
    for manifest in &mut manifests {
        if matches!(
            manifest["metadata"]["labels"]["habit"].as_str(),
            Some("reuse" | "drop")
        ) {
            manifest["spec"]["scaling"] = json!({"workers": 5});
        }
    }
    manifests
}

fn compare(habits: &[&str], proxy: &Proxy) {
    let manifests = without_late_defaults(manifests(habits));
    let direct = Trial::start(&cluster().kubeconfig("operator"), &manifests);
    let wanted = direct.outcomes();

    let proxied = Trial::start(&proxy.kubeconfig(), &manifests);

    assert_eq!(proxied.outcomes(), wanted);
    // Each further event or 409 causes one more reconcile, at a time that nothing shows.
    for quiet in ["generation-return-none", "generation-return-label"] {
        assert!(
            proxied.reconciles(quiet) <= direct.reconciles(quiet),
            "{quiet}"
        );
    }
    for manifest in &manifests {
        let name = manifest["metadata"]["name"].as_str().unwrap();
        assert_eq!(
            proxied.pools()[name]["spec"]["cpu"],
            manifest["spec"]["cpu"]
        );
    }
    assert_ne!(proxy.metric("wakes_total", "outcome=woken"), 0);
    assert_ne!(proxy.metric("updates_total", "reason=defaults"), 0);

    assert!(
        proxy
            .report("text")
            .contains("woken by an extra watch event")
    );
}

const HABITS: [&str; 7] = [
    "compare",
    "drop",
    "label",
    "none",
    "normalise",
    "once",
    "reuse",
];

#[test]
fn controllers_of_every_shape_end_as_they_do_directly() {
    compare(&HABITS, &cluster().proxy_as("operator", &[]));
}

#[test]
fn without_types_so_do_all_but_those_that_compare_spellings() {
    compare(
        &HABITS[1..],
        &cluster().proxy_without_types("operator", &[]),
    );
}

#[test]
fn without_types_one_that_compares_spellings_never_ends_and_the_report_asks_for_them() {
    let manifests = &manifests(&["compare"])[..1];
    let proxy = cluster().proxy_without_types("operator", &[]);
    let trial = Trial::start(&proxy.kubeconfig(), manifests);
    wait_until("a third quota", || {
        trial.created(manifests[0]["metadata"]["name"].as_str().unwrap()) > 2
    });
    // The loop is the gravest concern, so its remedy is the only one that is shown.
    let report = wait_for("the loop in the report", || {
        Some(proxy.brief_report()).filter(|report| report.contains("scan --watch"))
    });
    assert!(report.starts_with("Partly protected"), "{report}");
    assert!(report.contains("--no-read-types"), "{report}");
}

#[test]
fn without_the_wake_a_filtering_controller_that_returns_is_left_behind() {
    let manifests = manifests(&["none"]);
    let proxy = cluster().proxy_as("operator", &["--config-text", "wake: never"]);
    let trial = Trial::start(&proxy.kubeconfig(), &manifests);

    let mut left_behind = Vec::new();
    for manifest in &manifests {
        let name = manifest["metadata"]["name"].as_str().unwrap();
        // A struct with a default in it raises the generation by itself.
        if name.starts_with("generation-return") && manifest["spec"]["scaling"].is_object() {
            left_behind.push(name);
        }
    }
    left_behind.sort();
    wait_until("all but those to be ready", || {
        let pools = trial.pools();
        let unready = pools.iter().filter(|(_, pool)| !is_ready(pool));
        unready.map(|(name, _)| name).eq(&left_behind)
    });
    for name in left_behind {
        assert_eq!(trial.reconciles(&format!("{name}\n")), 1);
    }
}
