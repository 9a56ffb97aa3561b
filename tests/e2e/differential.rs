//! The same PUTs, directly and through putpatch, judged by `tests/operator/cmd/differential`.
//!
//! `DIFFERENTIAL_WRITES` sets the writes of each of the five runs, and `DIFFERENTIAL_SEED` the
//! first seed.
//!
//! Generated objects pass through Go's typed round trip with random changes, and each PUT goes to twin objects.
//! The status codes must match, also where a rule refuses a stored spelling or a write is replayed. The stored
//! objects must match but for spelling. The oracle is written on apimachinery, and shares no code with putpatch.

use std::sync::Once;

use crate::support::*;

/// Widgets in a group of their own, where the server refuses some spellings that Go never sends.
fn install_gated_widgets() {
    let admin = &cluster().admin;
    let rule =
        "has(self.image) == has(oldSelf.image) || !has(self.cpuLimit) || self.cpuLimit != '4000m'";
    let changes = json!({
        "/metadata/name": "widgets.gated.test",
        "/spec/group": "gated.test",
        "/spec/versions/0/schema/openAPIV3Schema/properties/spec/x-kubernetes-validations": [{"rule": rule}],
    });
    let crd = edited(&yaml(include_str!("../operator/crd.yaml"))[0], changes);
    admin
        .post(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
            &crd,
        )
        .expect_success();
    wait_until("the CRD", || {
        admin.get("/apis/gated.test/v1/widgets").code == 200
    });
    if super::has_schemas() {
        cluster().wait_for_schema("gated.test", "widgets");
    }
    if has_policies() {
        let [policy, binding] = yaml(include_str!("../data/gate.yaml")).try_into().unwrap();
        let group = "/apis/admissionregistration.k8s.io/v1";
        admin
            .post(&format!("{group}/validatingadmissionpolicies"), &policy)
            .expect_success();
        admin
            .post(
                &format!("{group}/validatingadmissionpolicybindings"),
                &binding,
            )
            .expect_success();
    }
}

fn has_policies() -> bool {
    cluster().minor_version() >= 30
}

/// `copies` is the flag by which the proxy gets to see objects. Without one its cache is off.
fn compare(run_number: u64, empties: &str, copies: Option<&str>) {
    let warm = copies.is_some();
    static GATES: Once = Once::new();
    GATES.call_once(install_gated_widgets);
    let writes = setting("DIFFERENTIAL_WRITES", 250);
    let seed = setting("DIFFERENTIAL_SEED", 1) + run_number;
    let settings = [
        "--config-text",
        &format!("empties: {empties}"),
        "--cache-bytes",
        if warm { "2Mi" } else { "0" },
    ];
    let proxy = cluster().proxy_with(&settings);
    let mut command = tool("differential");
    command.args([
        "-direct",
        &cluster().url(),
        "-proxy",
        &proxy.url(),
        "-ca",
        &proxy.bundle_with(cluster()),
    ]);
    command.args([
        "-namespace",
        &cluster().space().name,
        "-control-namespace",
        &cluster().space().name,
        "-token",
        "operator",
    ]);
    command.args(["-writes", &writes.to_string(), "-seed", &seed.to_string()]);
    command.args(copies);
    let seen: Value = serde_json::from_str(&run(&mut command, "").expect_success()).unwrap();
    let [patches, repairs] = ["patch", "repair"]
        .map(|action| proxy.metric("updates_total", &format!("action={action}")));
    let cached = proxy.metric("lookups_total", "result=cached");
    println!(
        "empties: {empties}, copies: {copies:?}: {seen}, {patches} patches, {repairs} repairs, {cached} lookups saved"
    );

    // The run has to reach what it is meant to judge.
    assert_eq!(seen["Writes"], writes);
    assert_ne!(seen["Refused"], 0);
    assert_ne!(seen["Replays"], 0);
    if has_policies() {
        assert!(proxy.report_on("widgets.gated.test")["unprotected"][0].is_object());
    }
    if super::has_schemas() {
        assert_eq!(cached > writes / 2, warm);
        assert!(patches > writes / 20 && repairs > writes / 20 && seen["SpellingKept"] != 0);
    }
}

#[test]
fn keep_cold() {
    compare(0, "keep", None);
}

#[test]
fn keep_warm() {
    compare(1, "keep", Some("-read-through-proxy"));
}

#[test]
fn auto_cold() {
    compare(2, "auto", None);
}

#[test]
fn auto_warm() {
    compare(3, "auto", Some("-read-through-proxy"));
}

#[test]
fn auto_watched() {
    compare(4, "auto", Some("-watch-through-proxy"));
}
