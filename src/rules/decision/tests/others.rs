//! `others: keep`, `mayRemove` and `ignoreIfOwnedByOthers`.

use super::*;

const KEEP: &str = "others: keep";

/// `me` has made it. `mesh` has added to it, and has changed `replicas`. Nobody owns `stamp`.
fn stored() -> Value {
    let mut object = widget(Value::Null);
    let parts = yaml(
        r#"
metadata:
  labels: {mine: a, theirs: a, shared: a, stamp: a, legacy.test/ask: a, sub.parent.test/ask: a, notlegacy.test/x: a}
  finalizers: [mesh.test/hold, mine.test/hold]
  ownerReferences: [{apiVersion: parent.test/v1, kind: Parent, name: p, uid: "1", controller: true}]
  managedFields:
    - manager: me
      fieldsV1:
        f:metadata:
          f:labels: {.: {}, f:mine: {}, f:shared: {}}
          f:finalizers: {'v:"mine.test/hold"': {}}
        f:spec:
          f:image: {}
          f:scaling: {.: {}}
          f:ports:
            'k:{"port":1,"protocol":"TCP"}': {.: {}, f:port: {}}
            'k:{"port":2,"protocol":"UDP"}': {f:open: {}}
    - manager: ancient-changes
      fieldsV1: {f:spec: {f:interval: {}}}
    - manager: mesh
      fieldsV1:
        f:metadata:
          f:labels: {f:theirs: {}, f:shared: {}, f:legacy.test/ask: {}, f:sub.parent.test/ask: {}, f:notlegacy.test/x: {}}
          f:finalizers: {'v:"mesh.test/hold"': {}}
        f:spec:
          f:replicas: {}
          f:selector: {}
          f:scaling: {f:workers: {}}
          f:ports:
            'k:{"port":1,"protocol":"TCP"}': {f:open: {}}
            'k:{"port":2,"protocol":"UDP"}': {.: {}, f:port: {}, f:protocol: {}}
spec:
  image: a
  interval: a
  cpuLimit: "1"
  replicas: 3
  selector: {all: true, key: k}
  scaling: {workers: 5}
  ports: [{port: 1, protocol: TCP, open: true}, {port: 2, protocol: UDP, open: true}]
"#,
    );
    json_patch::merge(&mut object, &parts[0]);
    object
}

/// The object as a write that was built from nothing leaves it.
fn result(stored: &Value, changes: Value, rule: &str) -> Value {
    let sent = rebuilt(stored, changes);
    let verdict = judge(stored, &sent, rule);
    match &verdict.decision {
        Decision::Patch(patch) => {
            let text = patch.applied_to(Encoding::Json, stored.to_string().as_bytes());
            serde_json::from_slice(&text.unwrap()).unwrap()
        }
        _ => repaired(&verdict).unwrap_or(sent),
    }
}

#[test]
fn a_removal_arrives_only_if_it_is_the_callers_to_make() {
    let stored = stored();
    for (path, stays) in [
        ("/metadata/labels/mine", false),
        ("/metadata/labels/shared", false),
        ("/metadata/labels/theirs", true),
        ("/metadata/labels/stamp", true),
        ("/metadata/labels/legacy.test~1ask", false),
        ("/metadata/labels/sub.parent.test~1ask", false),
        ("/metadata/labels/notlegacy.test~1x", true),
        ("/spec/image", false),
        ("/spec/interval", false),
        ("/spec/cpuLimit", false),
        ("/spec/replicas", true),
        ("/spec/selector", true),
        ("/spec/selector/key", false),
        ("/spec/scaling", true),
        ("/spec/ports/0/open", true),
        ("/spec/ports/1/open", false),
    ] {
        let after = result(&stored, json!({path: "DROP"}), KEEP);
        assert_eq!(
            after.pointer(path),
            stored.pointer(path).filter(|_| stays),
            "{path}"
        );
        assert_eq!(
            result(&stored, json!({path: "DROP"}), "").pointer(path),
            None,
            "{path}"
        );
    }
}

#[test]
fn what_is_kept_stays_in_its_place() {
    let theirs = json!({"port": 2, "protocol": "UDP"});
    let cases = [
        (
            "/metadata/finalizers",
            json!(["new"]),
            json!(["mesh.test/hold", "new"]),
        ),
        (
            "/metadata/finalizers",
            Value::Null,
            json!(["mesh.test/hold"]),
        ),
        ("/spec/ports", json!([]), json!([theirs])),
        (
            "/spec/ports",
            json!([{"port": 2, "protocol": "TCP"}]),
            json!([theirs, {"port": 2, "protocol": "TCP"}]),
        ),
        (
            "/spec/ports",
            json!([{"port": 0}, {"port": 1, "protocol": "TCP"}, {"port": 3}]),
            json!([{"port": 0}, {"port": 1, "protocol": "TCP", "open": true}, theirs, {"port": 3}]),
        ),
        (
            "/metadata/labels/theirs",
            json!("changed"),
            json!("changed"),
        ),
    ];
    for (path, sent, wanted) in cases {
        let after = result(&stored(), json!({path: sent}), KEEP);
        assert_eq!(after.pointer(path), Some(&wanted), "{path} {sent}");
    }
}

#[test]
fn rules_free_a_path_or_hold_it() {
    let held = "ignoreIfOwnedByOthers: [/spec/replicas, /spec/image, /spec/selector]";
    let cases = [
        (
            "others: keep, mayRemove: [/metadata/labels/*]",
            "/metadata/labels/theirs",
            json!("DROP"),
            Value::Null,
        ),
        (
            "others: keep, mayRemove: [/metadata/labels/mine]",
            "/metadata/labels/theirs",
            json!("DROP"),
            json!("a"),
        ),
        (
            "others: keep, mayRemove: [/metadata/finalizers/mesh.test~1hold]",
            "/metadata/finalizers",
            json!([]),
            json!([]),
        ),
        (
            "others: keep, mayRemove: [/spec/scaling/workers]",
            "/spec/scaling",
            json!("DROP"),
            Value::Null,
        ),
        (
            "ignoreIfOwnedByOthers: [/spec/ports]",
            "/spec/ports",
            json!([]),
            stored()["spec"]["ports"].clone(),
        ),
        (held, "/spec/replicas", json!(1), json!(3)),
        (held, "/spec/replicas", json!("DROP"), json!(3)),
        (held, "/spec/replicas", json!(0), json!(0)),
        (held, "/spec/image", json!("b"), json!("b")),
        (held, "/spec/selector/key", json!("b"), json!("k")),
        (held, "/metadata/labels/theirs", json!("DROP"), Value::Null),
    ];
    for (rule, path, sent, wanted) in cases {
        let after = result(&stored(), json!({path: sent}), rule);
        assert_eq!(
            after.pointer(path).unwrap_or(&Value::Null),
            &wanted,
            "{rule}: {path} {sent}"
        );
    }
}

#[test]
fn a_write_that_only_erases_is_a_no_op_and_names_the_owner() {
    let stored = stored();
    let sent = edited(
        &stored,
        json!({"/metadata/labels/theirs": "DROP", "/metadata/labels/stamp": "DROP"}),
    );
    let verdict = judge(&stored, &sent, KEEP);
    assert_eq!(outcome(&verdict), "patch noop");
    assert!(!verdict.withholds_new_generation());
    let kept = verdict
        .kept
        .iter()
        .map(|kept| format!("{} {} {}", kept.path.pointer, kept.path.masked, kept.owner));
    assert_eq!(
        Vec::from_iter(kept),
        [
            "/metadata/labels/stamp /metadata/labels/* ",
            "/metadata/labels/theirs /metadata/labels/* mesh"
        ]
    );

    let sent = rebuilt(
        &stored,
        json!({"/spec/replicas": "DROP", "/metadata/labels/new": "1"}),
    );
    assert!(judge(&stored, &sent, KEEP).withholds_new_generation());
}

#[test]
fn without_any_managers_only_a_rebuilt_object_has_its_marks_kept() {
    let stored = edited(&stored(), json!({"/metadata/managedFields": "DROP"}));
    let changes =
        json!({"/metadata/finalizers": [], "/metadata/labels/mine": "DROP", "/spec/image": "DROP"});
    assert_eq!(
        judge(&stored, &edited(&stored, changes.clone()), KEEP).kept,
        []
    );
    assert_eq!(
        judge(&stored, &rebuilt(&stored, changes), KEEP).kept.len(),
        3
    );
}

#[test]
fn a_custom_resource_without_a_version_is_left_for_the_server_to_refuse() {
    let sent = edited(
        &stored(),
        json!({"/metadata/resourceVersion": "DROP", "/metadata/labels": "DROP"}),
    );
    assert_eq!(
        outcome(&judge(&stored(), &sent, KEEP)),
        "forward no_version"
    );
}

#[test]
fn a_status_is_never_kept() {
    let entry = json!({"manager": "kubelet", "subresource": "status", "fieldsV1": {"f:status": {"f:phase": {}}}});
    let stored = config_map(json!({"/metadata/managedFields": [entry], "/status/phase": "a"}));
    let sent = rebuilt(&stored, json!({"/status": "DROP"}));
    for subresource in ["", "/status"] {
        let verdict = judge_at(&format!("{CONFIG_MAP}{subresource}"), &stored, &sent, KEEP);
        assert_eq!(verdict.kept, [], "{subresource}");
    }

    // Without the subresource, a status is content like any other.
    let stored = edited(
        &stored,
        json!({"/metadata/managedFields/0/subresource": "DROP"}),
    );
    let sent = rebuilt(&stored, json!({"/status": "DROP"}));
    assert_eq!(judge_at(CONFIG_MAP, &stored, &sent, KEEP).kept.len(), 1);
    assert_eq!(
        judge_at(&format!("{CONFIG_MAP}/status"), &stored, &sent, KEEP).kept,
        []
    );
}

#[test]
fn a_list_of_finalizers_is_blind_only_without_a_version_and_before_a_deletion() {
    let time = "2026-01-01T00:00:00Z";
    for (deletion, version, wanted) in [
        ("DROP", "DROP", &[THEIRS, "new"][..]),
        (time, "DROP", &["new"]),
        ("DROP", "7", &["new"]),
    ] {
        let stored = config_map(json!({
            "/metadata/deletionTimestamp": deletion,
            "/metadata/finalizers": [THEIRS],
            "/metadata/managedFields": [{"manager": "me", "fieldsV1": {"f:data": {}}}],
        }));
        let changes =
            json!({"/metadata/finalizers": ["new"], "/metadata/resourceVersion": version});
        let verdict = judge_at(CONFIG_MAP, &stored, &edited(&stored, changes), KEEP);
        assert_eq!(verdict.finalizers, wanted, "{deletion} {version}");
    }
}

#[test]
fn from_an_object_as_it_was_read_only_a_maps_keys_are_kept() {
    let stored = stored();
    for (path, kept) in [
        ("/metadata/labels/theirs", 1),
        ("/metadata/labels", 3),
        ("/metadata/finalizers", 0),
        ("/spec/replicas", 0),
        ("/spec/scaling", 0),
        ("/spec/ports", 0),
        ("/spec/ports/0/open", 0),
    ] {
        let verdict = judge(&stored, &edited(&stored, json!({path: "DROP"})), KEEP);
        assert_eq!(verdict.kept.len(), kept, "{path}");
    }
}

#[test]
fn a_part_without_its_defaults_was_built_from_nothing() {
    let filled = |name| json!({"name": name, "terminationMessagePath": "/log", "terminationMessagePolicy": "File"});
    let pod = json!({"dnsPolicy": "None", "schedulerName": "s", "hostNetwork": true, "containers": [filled("main"), filled("mesh")], "volumes": [{"name": "mesh"}]});
    let element = json!({r#"k:{"name":"mesh"}"#: {".": {}}});
    let owned = json!({"f:spec": {"f:dnsPolicy": {}, "f:hostNetwork": {}, "f:containers": element, "f:volumes": element}});
    let stored = config_map(
        json!({"/spec": pod, "/metadata/managedFields": [{"manager": "mesh", "fieldsV1": owned}]}),
    );
    let rest = json!({"/spec/hostNetwork": "DROP", "/spec/volumes": "DROP"});
    for (changes, wanted) in [
        (
            json!({"/spec/dnsPolicy": "DROP", "/spec/containers": [filled("main")]}),
            "",
        ),
        (
            json!({"/spec/containers": [{"name": "main"}]}),
            "/spec/containers/1 /spec/volumes/0",
        ),
        (
            json!({"/spec/dnsPolicy": "", "/spec/schedulerName": "DROP"}),
            "/spec/hostNetwork /spec/volumes/0",
        ),
    ] {
        let sent = edited(&edited(&stored, rest.clone()), changes.clone());
        let kept = judge_at(CONFIG_MAP, &stored, &sent, KEEP).kept;
        assert_eq!(
            Vec::from_iter(kept.iter().map(|kept| &*kept.path.pointer)).join(" "),
            wanted,
            "{changes}"
        );
    }
}

#[test]
fn more_kept_entries_than_memory_allows_are_not_listed() {
    let long = "k".repeat(100_000);
    let owned: Value = (0..1000).map(|n| (format!("f:{n}"), json!({}))).collect();
    let entries: Value = (0..1000).map(|n| (n.to_string(), json!(1))).collect();
    let fields = json!({"f:data": {format!("f:{long}"): owned}});
    let managers = json!([{"manager": "mesh", "fieldsV1": fields}]);
    let stored = config_map(json!({"/metadata/managedFields": managers, "/data": {long: entries}}));
    let sent = rebuilt(&stored, json!({"/data": "DROP"}));
    assert_eq!(
        outcome(&judge_at(CONFIG_MAP, &stored, &sent, KEEP)),
        "forward too_complex"
    );
}
