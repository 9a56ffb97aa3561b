//! How pods and their reports are judged. The tests on a real node show that the inputs are like these.

use serde_json::{Value, json};

use super::pod::Successor;
use super::{FleetPod, Health, InstalledPolicy, Pod, Silence, Wishes, Writers};
use crate::objects::edited;
use crate::report::{Report, ResourceReport, Trouble, VERSION};

fn pod(changes: Value) -> Value {
    let owner = json!({"kind": "ReplicaSet", "name": "operator-5d", "controller": true});
    let pod = json!({
        "metadata": {"namespace": "n", "name": "p", "labels": {"pod-template-hash": "5d"}, "ownerReferences": [owner]},
        "spec": {"initContainers": [{"name": "putpatch"}], "containers": [{"name": "manager", "image": "a"}]},
        "status": {"initContainerStatuses": [{"name": "putpatch", "ready": true}]},
    });
    edited(&pod, changes)
}

fn wishes(is_labelled: bool) -> Wishes {
    let labels = json!({"putpatch/inject": is_labelled.then_some("enabled"), "team": "a"});
    Wishes {
        namespaces: [("n".to_owned(), labels)].into(),
        ..Wishes::default()
    }
}

fn report(changes: Value) -> Value {
    let writes =
        json!([{"action": "patch", "reason": "finalizers", "mode": "rewrite", "count": 2}]);
    let types = json!([{"types": "fitted", "goType": "a.Thing", "opaque": ["/spec/packages"], "writes": 2}]);
    let usual = json!({
        "/seconds": 60, "/version": VERSION, "/requests": 9,
        "/types": {"asked": true, "programs": ["manager"], "missing": []},
        "/resources": [ResourceReport::default()],
        "/resources/0/resource": "things.a.io", "/resources/0/writes": writes, "/resources/0/types": types,
    });
    edited(&edited(&json!(Report::default()), usual), changes)
}

/// The standing and the codes of the findings.
fn judged(pod: &Value, report: Result<Value, Silence>) -> Value {
    let member = FleetPod {
        pod: Pod::of(pod, &wishes(true)).unwrap(),
        report: report.and_then(|report| {
            Report::parse(report.to_string().as_bytes()).map_err(Silence::Outdated)
        }),
    };
    let health = Health::of(&member);
    assert_eq!(health.workload, "Deployment/operator");
    json!([
        health.standing,
        Vec::from_iter(health.findings.iter().map(|finding| finding.code))
    ])
}

#[test]
fn only_a_living_pod_that_has_or_wants_a_sidecar_is_checked() {
    let cases = [
        (json!({}), false, true),
        (json!({"/status/phase": "Succeeded"}), true, false),
        (json!({"/metadata/deletionTimestamp": "t"}), true, false),
        (json!({"/spec/initContainers": []}), false, false),
        (json!({"/spec/initContainers": []}), true, true),
        (
            json!({"/spec/initContainers": [], "/metadata/annotations/putpatch~1inject": "enabled"}),
            false,
            true,
        ),
        (
            json!({"/spec/initContainers": [], "/metadata/annotations/putpatch~1inject": "disabled"}),
            true,
            false,
        ),
        (
            json!({"/spec/initContainers": [], "/metadata/annotations/putpatch~1injected": "{}"}),
            false,
            true,
        ),
    ];
    for (changes, is_labelled, is_checked) in cases {
        assert_eq!(
            Pod::of(&pod(changes.clone()), &wishes(is_labelled)).is_some(),
            is_checked,
            "{changes}"
        );
    }
}

#[test]
fn a_pod_is_judged_by_its_own_record() {
    let healthy = report(json!({}));
    let cases = [
        (json!({}), Ok(healthy.clone()), json!(["protected", []])),
        (
            json!({"/spec/initContainers": []}),
            Err(Silence::NoSidecar),
            json!(["not_protected", ["sidecar_missing"]]),
        ),
        (
            json!({"/status": {}}),
            Err(Silence::NoSidecar),
            json!(["not_protected", ["sidecar_not_ready"]]),
        ),
        (json!({}), Err(Silence::Forbidden), json!([null, []])),
        (
            json!({}),
            Err(Silence::Unreachable(String::new())),
            json!([null, ["sidecar_unreachable"]]),
        ),
        (
            json!({"/status/initContainerStatuses/0/lastState/terminated/reason": "OOMKilled"}),
            Ok(healthy.clone()),
            json!(["partly_protected", ["sidecar_out_of_memory"]]),
        ),
        (
            json!({"/spec/containers/0/image": "a/skyhook/operator:1"}),
            Ok(healthy),
            json!(["partly_protected", ["preset_missing"]]),
        ),
    ];
    for (changes, report, wanted) in cases {
        assert_eq!(judged(&pod(changes.clone()), report), wanted, "{changes}");
    }
}

#[test]
fn a_pod_is_judged_by_its_sidecars_report() {
    let beneath = json!([{"path": "/spec/packages/*/name", "class": "edit", "writes": 1, "withFinalizers": 1, "objects": 1}]);
    let taken = json!([{"path": "/spec/a", "from": "helm", "conflicts": true, "next_apply": "conflicts", "writes": 1}]);
    let erased = json!([{"path": "/a", "owner": "mesh", "fate": "erased", "mode": "rewrite", "writes": 1, "repeats": 0}]);
    let partly = [
        (json!({"/configRefused": true}), "config_refused"),
        (json!({"/resources/0/repeated": 5}), "controller_held_up"),
        (
            json!({"/resources/0/writes/0/reason": "lookup_timeout"}),
            "writes_unprotected",
        ),
        (
            json!({"/resources/0/withoutSchema": 1}),
            "writes_unprotected",
        ),
        (
            json!({"/resources/0/missingPermissions": [{"verb": "get", "rule": ""}]}),
            "writes_unprotected",
        ),
        (
            json!({"/types/missing": ["container a: none"]}),
            "types_missing",
        ),
        (
            json!({"/types/asked": false, "/resources/0/wantedTypes": 1, "/types/programs": []}),
            "types_needed",
        ),
        (
            json!({"/resources/0/resource": "skyhooks.skyhook.nvidia.com"}),
            "preset_missing",
        ),
        (json!({"/resources/0/blocking": beneath}), "types_opaque"),
        (
            json!({"/resources/0/types/0/types": "unfitted", "/resources/0/untypedGoWrites": 2}),
            "types_unfitted",
        ),
        (
            json!({"/resources/0/respelledAnyway": 1}),
            "respelled_anyway",
        ),
        (json!({"/resources/0/taken": taken}), "fields_taken"),
        (json!({"/resources/0/others": erased}), "entries_lost"),
    ];
    let one_rewritten =
        json!({"mode": "observe", "resources": [{"resource": "things.a.io", "mode": "rewrite"}]});
    let others = [
        (
            json!({"/upstreamFailure": "connect", "/leaseReads": 3}),
            json!(["not_protected", ["upstream_unreachable"]]),
        ),
        (
            json!({"/requests": 0}),
            json!(["not_protected", ["no_traffic"]]),
        ),
        (
            json!({"/modeFlag": "observe"}),
            json!(["not_protected", []]),
        ),
        (
            json!({"/config/resources": [{"resource": "things.a.io", "mode": "off"}]}),
            json!(["not_protected", []]),
        ),
        (json!({"/config": one_rewritten}), json!(["protected", []])),
        (
            json!({"/config": one_rewritten, "/modeFlag": "observe"}),
            json!(["not_protected", []]),
        ),
        (
            json!({"/version": "0.0.1"}),
            json!([null, ["sidecar_outdated"]]),
        ),
        (
            json!({"/resources/0/types/0/types": "unfitted"}),
            json!(["protected", []]),
        ),
        (
            json!({"/types": "DROP"}),
            json!([null, ["sidecar_outdated"]]),
        ),
    ];
    let partly = partly.map(|(changes, code)| (changes, json!(["partly_protected", [code]])));
    for (changes, wanted) in partly.into_iter().chain(others) {
        assert_eq!(
            judged(&pod(json!({})), Ok(report(changes.clone()))),
            wanted,
            "{changes}"
        );
    }
}

#[test]
fn the_manual_lists_every_finding() {
    let manual = std::fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/docs/troubleshooting.md"
    ))
    .unwrap();
    for trouble in <Trouble as strum::VariantArray>::VARIANTS {
        let code = json!(trouble).to_string().replace('"', "`");
        assert!(manual.contains(&code), "{code}");
    }
}

#[test]
fn a_policys_pod_is_compared_with_what_the_next_one_would_get() {
    let pod = pod(json!({"/metadata/annotations/putpatch~1policy": "one"}));
    let team =
        |name| json!({"matchExpressions": [{"key": "team", "operator": "In", "values": [name]}]});
    let cases = [
        (true, "one", "", json!({}), None),
        (true, "two", "", json!({}), Some(Successor::OtherSidecar)),
        (false, "one", "", json!({}), Some(Successor::NoSidecar)),
        (false, "one", "enabled", team("a"), None),
        (
            true,
            "one",
            "enabled",
            team("b"),
            Some(Successor::NoSidecar),
        ),
    ];
    for (is_labelled, revision, wish, selector, wanted) in cases {
        let variables = [("revision", revision), ("givenWish", wish)]
            .map(|(name, value)| json!({"name": name, "expression": json!(value).to_string()}));
        let policy = InstalledPolicy::of(
            &json!({"spec": {"variables": variables}}),
            &json!({"spec": {"matchResources": {"namespaceSelector": selector}}}),
        );
        let wishes = Wishes {
            policy: Some(policy),
            knows_policy: true,
            ..wishes(is_labelled)
        };
        assert_eq!(
            Pod::of(&pod, &wishes).unwrap().successor,
            wanted,
            "{selector}"
        );
    }
}

#[test]
fn an_operator_is_the_workload_whose_role_names_the_resource() {
    let mut writers = Writers::default();
    let roles = [
        ("things", "a.io", "update", ""),
        ("reader", "a.io", "get", ""),
        ("elsewhere", "a.io", "update", "other"),
        ("admin", "*", "*", ""),
    ];
    for (name, group, verb, namespace) in roles {
        let rule = json!({"apiGroups": [group], "resources": ["*"], "verbs": [verb]});
        writers.add_role(&json!({"metadata": {"name": name}, "rules": [rule]}));
        let subject = json!({"kind": "ServiceAccount", "namespace": name, "name": "default"});
        writers.add_binding(&json!({"metadata": {"namespace": namespace}, "roleRef": {"name": name}, "subjects": [subject]}));
        writers.add_workload(
            "Deployment",
            &json!({"metadata": {"namespace": name, "name": name}}),
        );
    }
    let cases = [
        ("things.a.io", "n", vec!["things"], false),
        ("things.a.io", "other", vec!["things", "elsewhere"], true),
        ("things.b.io", "n", vec!["admin"], true),
    ];
    for (resource, namespace, names, is_guess) in cases {
        let found = writers.behind("manager", &resource.into(), &[namespace].into());
        let found_names = Vec::from_iter(found.workloads.iter().map(|own| &*own.name));
        assert_eq!((found_names, found.is_guess), (names, is_guess));
    }
}
