//! The files in `config/`, on stand-ins with the names and habits of the operators that they are
//! for.

use crate::support::*;

fn proxy(name: &str) -> Proxy {
    cluster().proxy_with(&["--preset", name])
}

fn quantity() -> Value {
    let crd = yaml(include_str!("../operator/crd.yaml")).remove(0);
    crd.pointer("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/cpuLimit")
        .unwrap()
        .clone()
}

#[test]
fn skyhooks_decoder_changes_no_package() {
    let package = json!({"type": "object", "properties": {"name": {"type": "string"}, "image": {"type": "string"}, "cpuLimit": quantity()}});
    cluster().install(
        "skyhook.nvidia.com",
        "Skyhook",
        json!({"packages": {"type": "object", "additionalProperties": package}}),
    );
    let packages = json!({"tuning": {"image": "host:5000/tuning", "cpuLimit": "4000m"}});
    let (path, stored) = cluster().space().create(
        "skyhook.nvidia.com/v1",
        "Skyhook",
        json!({"spec": {"packages": packages}}),
    );
    let sent = edited(
        &with_finalizers(&stored, &[MINE]),
        json!({"/spec/packages/tuning": {"name": "tuning", "image": "host", "cpuLimit": "4"}}),
    );
    assert_eq!(
        proxy("skyhook").client.put(&path, &sent).expect_success()["spec"],
        stored["spec"]
    );
    assert_eq!(cluster().writes(&path), ["patch 200"]);
}

#[test]
fn rabbitmq_keeps_its_edits_and_never_tries_a_patch() {
    cluster().install(
        "rabbitmq.com",
        "RabbitmqCluster",
        json!({"cpu": quantity(), "image": {"type": "string"}, "securityContext": {"type": "object"}, "value": {"type": "string"}}),
    );
    let (path, stored) = cluster().space().create(
        "rabbitmq.com/v1",
        "RabbitmqCluster",
        json!({"spec": {"cpu": 1, "securityContext": {}, "value": ""}}),
    );
    let proxy = proxy("rabbitmq");
    let spec = json!({"/spec": {"cpu": "1", "image": "rabbitmq:4", "securityContext": {}}});
    let client = proxy.client.user("update-only");
    let defaulted = client
        .put(&path, &edited(&stored, spec.clone()))
        .expect_success();
    assert_eq!(
        defaulted["spec"],
        json!({"cpu": 1, "image": "rabbitmq:4", "securityContext": {}, "value": ""})
    );
    assert_eq!(
        client
            .put(&path, &edited(&defaulted, spec))
            .expect_success(),
        defaulted
    );
    assert_eq!(cluster().writes(&path), ["update 200"; 2]);
}

#[test]
fn kubefed_is_rebased_over_any_change() {
    cluster().install(
        "types.kubefed.io",
        "FederatedSecret",
        json!({"placement": {"type": "string"}}),
    );
    let (path, stored) = cluster().space().create(
        "types.kubefed.io/v1",
        "FederatedSecret",
        json!({"metadata": {"finalizers": [THEIRS]}, "spec": {}}),
    );
    cluster()
        .admin
        .merge(&path, json!({"spec": {"placement": "east"}}));
    let sent = with_finalizers(&stored, &[MINE, THEIRS]);
    let plain = cluster().proxy("");
    assert_eq!(plain.client.put(&path, &sent).code, 409);
    assert!(
        plain
            .report("text")
            .contains("rebase: merge  (as --preset kubefed does)")
    );
    let proxy = proxy("kubefed");
    let client = proxy.client.user("update-only");
    client.put(&path, &sent).expect_success();
    let after = client
        .put(&path, &edited(&stored, json!({"/metadata/labels/a": "b"})))
        .expect_success();
    assert!(
        !cluster()
            .writes(&path)
            .iter()
            .any(|write| write.starts_with("patch"))
    );
    assert_eq!(
        (
            &after["spec"]["placement"],
            &after["metadata"]["finalizers"]
        ),
        (&json!("east"), &json!([THEIRS, MINE]))
    );
}

#[test]
fn every_file_but_the_starting_point_is_a_preset() {
    for file in std::fs::read_dir(project("config")).unwrap() {
        let file = file.unwrap().path();
        if file.ends_with("default.yaml") {
            continue;
        }
        let [built_in, read] = [
            proxy(file.file_stem().unwrap().to_str().unwrap()),
            cluster().proxy_with(&["--config", file.to_str().unwrap()]),
        ]
        .map(|proxy| yaml(&proxy.report("json"))[0]["config"].clone());
        assert_eq!(built_in, read);
    }
}
