//! A caller with a Go type reads quantities as Go spells them, and never stores that spelling.

use http_body_util::BodyExt;

use crate::support::*;

fn typed(config: &str) -> Proxy {
    cluster().proxy_with(&["--types", &tool_path("operator"), "--config-text", config])
}

fn stored() -> Value {
    json!({"args": [], "cpuLimit": "4000m", "image": "4000m", "resources": {"limits": {"cpu": 1}}})
}

fn respelled(object: &Value) -> Value {
    edited(
        object,
        json!({"/spec/cpuLimit": "4", "/spec/resources/limits/cpu": "1"}),
    )
}

fn first_event(client: &Client, path: &str) -> Value {
    let mut watch = block_on(client.streams(path, 1)).remove(0);
    yaml(block_on(lines(&mut watch)).lines().next().unwrap())[0]["object"].clone()
}

#[test]
fn only_the_quantities_change_in_a_get_a_list_a_watch_and_a_reply() {
    let space = cluster().space();
    let (path, object) = space.widget(stored(), &[]);
    let proxy = typed("");
    let old_watch = space
        .watch()
        .replace("watch=1&", "")
        .replace("/namespaces/", "/watch/namespaces/");
    for client in [proxy.client.clone(), proxy.client.over(Http::One)] {
        let read = [
            client.get(&path).json(),
            client.get(&space.widgets()).json()["items"][0].clone(),
            first_event(&client, &space.watch()),
            first_event(&client, &old_watch),
            client.put(&path, &respelled(&object)).expect_success(),
        ];
        assert_eq!(read, [0; 5].map(|_| respelled(&object)));
    }
    assert_eq!(space.get(&path), object);
}

#[test]
fn every_other_caller_sees_what_is_stored() {
    let (path, object) = cluster().space().widget(stored(), &[]);
    for proxy in [
        cluster().proxy(""),
        typed("mode: observe"),
        typed("types: ignore"),
    ] {
        assert_eq!(proxy.client.get(&path).json(), object);
    }
    let proxy = cluster().proxy_as("operator", &["--types", &tool_path("operator")]);
    // Under another name, only its executable shows that it has no such type.
    let mut kubectl = cluster().kubectl(&proxy.kubeconfig());
    let shown = run(
        std::os::unix::process::CommandExt::arg0(&mut kubectl, "other")
            .args(["get", "--raw", &path]),
        "",
    );
    assert_eq!(yaml(&shown.expect_success())[0], object);
    assert_eq!(
        proxy
            .client
            .with("user-agent", "kubectl/v1.34.3")
            .get(&path)
            .json(),
        object
    );
}

#[test]
fn a_compressed_list_is_respelled_as_it_streams() {
    let space = cluster().space();
    for _ in 0..12 {
        space.widget(
            edited(&stored(), json!({"/image": "x".repeat(100_000)})),
            &[],
        );
    }
    let directly = cluster()
        .admin
        .with("accept-encoding", "gzip")
        .get(&space.widgets());
    assert_eq!(directly.headers["content-encoding"], "gzip");

    let proxy = typed("");
    let list = proxy
        .client
        .with("accept-encoding", "gzip")
        .get(&space.widgets())
        .json();
    let stored = space.get(&space.widgets());
    assert_eq!(
        list["items"],
        Value::from_iter(stored["items"].as_array().unwrap().iter().map(respelled))
    );
}

#[test]
fn a_watch_from_before_rewriting_was_switched_on_is_respelled_too() {
    let folder = Folder::new();
    let config = folder.write("config.yaml", "mode: observe");
    let proxy = cluster().proxy_with(&["--types", &tool_path("operator"), "--config", &config]);
    let space = cluster().space();
    let (path, object) = space.widget(stored(), &[]);
    let mut watch = block_on(proxy.client.streams(&space.watch(), 1)).remove(0);
    assert!(block_on(lines(&mut watch)).contains(r#""cpuLimit":"4000m""#));

    folder.write("config.yaml", "mode: rewrite");
    proxy.wait_for_log("is in force");
    proxy
        .client
        .put(&path, &with_finalizers(&object, &[MINE]))
        .expect_success();
    let event = block_on(watch.frame())
        .unwrap()
        .unwrap()
        .into_data()
        .unwrap();
    assert!(String::from_utf8_lossy(&event).contains(r#""cpuLimit":"4""#));
}

#[test]
fn what_was_shown_is_stored_by_no_patch_and_no_apply() {
    let spec = json!({"cpuLimit": "4", "paused": true, "resources": {"limits": {"cpu": "1"}}});
    let operations = json!([
        {"op": "test", "path": "/spec/cpuLimit", "value": "4"},
        {"op": "add", "path": "/spec/resources", "value": spec["resources"]},
        {"op": "add", "path": "/spec/paused", "value": true},
    ]);
    let manifest = json!({"apiVersion": "legacy.test/v1", "kind": "Widget", "spec": spec});
    // The server takes `yes` for true.
    let in_yaml = r#"
apiVersion: legacy.test/v1
kind: Widget
spec:
  cpuLimit: "4"
  paused: yes
  resources: {limits: {cpu: '1'}}
"#;
    let proxy = typed("");
    for (kind, patch) in [
        ("merge-patch+json", json!({"spec": spec}).to_string()),
        ("json-patch+json", operations.to_string()),
        // These are not forced, so another spelling would conflict.
        ("apply-patch+yaml", manifest.to_string()),
        ("apply-patch+yaml", in_yaml.to_owned()),
    ] {
        let space = cluster().space();
        let (path, object) = space.widget(stored(), &[]);
        let client = proxy
            .client
            .with("content-type", &format!("application/{kind}"));
        let reply = client
            .call("PATCH", &format!("{path}?fieldManager=operator"), patch)
            .expect_success();
        let wanted = edited(&object, json!({"/spec/paused": true}));
        assert_eq!(space.get(&path)["spec"], wanted["spec"], "{kind}");
        assert_eq!(reply["spec"], respelled(&wanted)["spec"], "{kind}");
    }
    assert_eq!(
        proxy.metric("guarded_patches_total", "outcome=respelled"),
        4
    );
}

/// Each is an apply's spec. `template` takes anything, and so shows what the server has read.
const SPECS_IN_YAML: [&str; 7] = [
    "cpuLimit: 4",
    "cpuLimit: !!str 4\nimage: a\n---\n",
    "cpuLimit: |- # four\n  4\n\nimage: a",
    "cpuLimit: &four '4'\nimage: *four\nresources: {limits: {cpu: *four}}",
    "resources:\n  requests: &amounts {cpu: '4'}\n  limits: *amounts",
    "tiers:\n- &a {name: a, cpu: '4', weight: 010}\n- <<: *a\n  name: b",
    r#"template:
  spec: &odd
    overhead: {cpu: "4"}
    on: [yes, 'yes', 0644, 0x1F, 1_000, 1e3, .5, ~, -a, 12:30, 2001-12-14, 2001-12-14T21:59:43Z]
    1: [!!int '7', !!binary YQ==, !!str no, ! 5, "\t\u00e9", größe]
    omitted:
    commas: a, [b] {c}
    block: |
      one
        two
    folded: one
      two
    <<: {merged: n}
  copy: *odd"#,
];

#[test]
fn an_apply_in_yaml_stores_what_it_would_directly_but_for_the_spellings() {
    let spelled = json!({
        "/spec/cpuLimit": "4000m",
        "/spec/resources/limits/cpu": "4000m",
        "/spec/resources/requests/cpu": 4,
        "/spec/template/spec/overhead/cpu": "4000m",
        "/spec/tiers/0/cpu": "4000m",
        "/spec/tiers/1/cpu": "4.000",
    });
    let blank = json!({"spec": {"tiers": [{"name": "a"}, {"name": "b"}]}});
    let large = format!("cpuLimit: '4'\nimage: {}", "a".repeat(500_000));
    let proxy = typed("");
    let space = cluster().space();
    for spec in SPECS_IN_YAML.into_iter().chain([&*large]) {
        let (path, _) = space.widget(edited(&blank, spelled.clone())["spec"].clone(), &[]);
        let indented = spec.replace('\n', "\n  ").replace("  ---", "---");
        let body = format!("apiVersion: legacy.test/v1\nkind: Widget\nspec:\n  {indented}");
        let apply = |client: &Client, query: &str| {
            let url = format!("{path}?fieldManager=operator&force=true{query}");
            let client = client.with("content-type", "application/apply-patch+yaml");
            client.call("PATCH", &url, body.clone()).expect_success()
        };
        let direct = apply(&cluster().admin, "&dryRun=All");
        let wanted = edited(&direct, spelled.clone());
        assert!(direct != wanted, "no harm is done by {spec:.80}");
        apply(&proxy.client, "");
        assert_eq!(space.get(&path)["spec"], wanted["spec"]);
    }
}

/// This kind's schema marks no quantity, so only the type shows where they are.
#[test]
fn what_was_shown_is_stored_by_no_put_and_no_status_write() {
    let group = unique("g") + ".test";
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": open, "status": open}}});
    let version = json!({"name": "v1", "served": true, "storage": true, "subresources": {"status": {}}, "schema": schema});
    let names = json!({"kind": "Pool", "plural": "pools"});
    let spec =
        json!({"group": group, "scope": "Namespaced", "names": names, "versions": [version]});
    cluster().install_crd(&json!({"metadata": {"name": format!("pools.{group}")}, "spec": spec}));
    let space = cluster().space();
    let (path, _) = space.create(
        &format!("{group}/v1"),
        "Pool",
        json!({"spec": {"cpu": "4000m"}}),
    );
    let status = format!("{path}/status");
    cluster()
        .admin
        .merge(&status, json!({"status": {"used": "2000m"}}));

    let proxy = cluster().proxy_with(&["--types", &tool_path("shapes")]);
    let read = proxy.client.get(&path).json();
    assert_eq!(
        json!([read["spec"], read["status"]]),
        json!([{"cpu": "4"}, {"used": "2"}])
    );
    let read = proxy
        .client
        .put(&path, &edited(&read, json!({"/spec/timeout": "1s"})))
        .expect_success();
    proxy
        .client
        .put(&status, &edited(&read, json!({"/status/phase": "Ready"})))
        .expect_success();
    let after = space.get(&path);
    assert_eq!(
        json!([after["spec"], after["status"]]),
        json!([{"cpu": "4000m", "timeout": "1s"}, {"used": "2000m", "phase": "Ready"}])
    );
}
