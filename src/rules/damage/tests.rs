use std::sync::Arc;

use super::*;
use crate::kube::api::Target;
use crate::kube::schema::Schemas;
use crate::kube::wire::json::Document;
use crate::objects::*;
use crate::rules::decision::Basis;

const STEP: &str = "
type: object
properties:
  name: {type: string}
  wait: {type: string}
  weight: {type: integer}
  tries: {type: integer, default: 3}
  sizes: {type: object, additionalProperties: {type: integer}}
";

/// `gitops` has applied two containers, and `operator` has since respelled one and added a third.
fn object() -> Value {
    yaml(
        r#"
apiVersion: t.test/v1
kind: Thing
metadata:
  name: a
  resourceVersion: "7"
  managedFields:
    - manager: gitops
      operation: Apply
      fieldsV1:
        f:spec:
          f:tls: {}
          f:ports:
            'k:{"port":1,"protocol":"TCP"}': {.: {}, f:port: {}}
            'k:{"port":2,"protocol":"TCP"}': {.: {}, f:port: {}, f:name: {}}
    - manager: operator
      operation: Update
      fieldsV1:
        f:spec:
          f:image: {}
          f:tls: {f:secret: {}}
          f:ports:
            'k:{"port":1,"protocol":"TCP"}': {f:weight: {}}
            'k:{"port":3,"protocol":"TCP"}': {.: {}, f:port: {}}
spec:
  image: theirs
  tls: {secret: theirs}
  ports:
    - {port: 3, protocol: TCP}
    - {port: 2, protocol: TCP, name: two}
    - {port: 1, protocol: TCP, weight: 2}
"#,
    )
    .remove(0)
}

fn assess(case: &Case<'_>, manifests: &[Value]) -> Assessment {
    let target = Target::parse("/apis/t.test/v1/things/a").unwrap();
    let ports = json!({"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["port", "protocol"], "items": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let step = yaml(STEP).remove(0);
    let properties = json!({"ports": ports, "steps": {"type": "array", "items": step}});
    let spec = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": properties});
    let version = json!({"name": "v1", "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}});
    let crd = json!({"spec": {"names": {"plural": "things"}, "versions": [version]}}).to_string();
    let schemas = Schemas::from_crd(Document::parse(crd.as_bytes()).unwrap().root(), "v1");
    let basis = Basis {
        schemas: schemas.map(Arc::new),
        ..Basis::default()
    };
    case.assess(&target, &basis, manifests)
}

fn rows(assessment: &Assessment) -> Vec<String> {
    let fields = assessment.fields.iter();
    fields
        .map(|field| format!("{} {}", field.pointer, field.grounds.class()))
        .collect()
}

#[test]
fn the_apply_holds_what_the_tool_owns_and_the_noise_and_nothing_else() {
    let object = object();
    let case = Case::new(&object, None);
    let ports = json!([{"port": 1, "weight": 2.0}, {"port": 2, "name": "pending"}]);
    let assessment = assess(
        &case,
        &[json!({"spec": {"image": "mine", "tls": {}, "ports": ports}})],
    );
    assert_eq!(
        rows(&assessment),
        ["/spec/image edit", "/spec/ports/2/weight noise"]
    );
    assert_eq!(assessment.will_conflict(), Some(true));

    let reclamation = Reclamation::new(&case, &assessment, false).unwrap();
    let ports = json!([{"port": 2, "protocol": "TCP", "name": "two"}, {"port": 1, "protocol": "TCP", "weight": 2.0}]);
    assert_eq!(reclamation.body["spec"], json!({"tls": {}, "ports": ports}));
    assert_eq!(
        reclamation.body["metadata"],
        json!({"name": "a", "resourceVersion": "7"})
    );
    for (changes, is_safe) in [
        (json!({"/spec/ports/2/weight": 2.0}), true),
        (json!({"/spec/image": "mine"}), false),
    ] {
        assert_eq!(
            reclamation.changes_nothing_else(&object, &edited(&object, changes), &object),
            is_safe
        );
    }
    let [old, new] =
        ["old", "new"].map(|text| edited(&object, json!({"/metadata/annotations/a": text})));
    assert!(!reclamation.changes_nothing_else(&old, &new, &old));
    assert!(
        reclamation.changes_nothing_else(&old, &new, &new),
        "a webhook's stamp"
    );
}

/// An object whose atomic list `steps` belongs to `operator`. `tool` is the other entry.
fn with_steps(tool: Value, steps: &Value) -> Value {
    let operator = json!({"manager": "operator", "operation": "Update", "fieldsV1": {"f:spec": {"f:steps": {}}}});
    edited(
        &object(),
        json!({"/metadata/managedFields": [tool, operator], "/spec": {"steps": steps}}),
    )
}

#[test]
fn a_field_is_noise_only_if_each_of_its_differences_is_explained() {
    use Grounds::*;
    let cases = [
        (json!([{"name": "a"}]), json!([{"name": "a"}]), Same),
        (
            json!([{"name": "a"}]),
            json!([{"name": "a", "tries": 3}]),
            Same,
        ),
        (json!([{"name": null}]), json!([{}]), Same),
        (json!([{"wait": "90s"}]), json!([{"wait": "1m30s"}]), Proven),
        (
            json!([{"wait": "90s", "weight": 0}]),
            json!([{"wait": "1m30s"}]),
            EmptyValue,
        ),
        (json!([{}]), json!([{"weight": 0}]), EmptyValue),
        (
            json!([{"sizes": {"a": 1}}]),
            json!([{"sizes": {"a": 1, "b": 0}}]),
            Changed,
        ),
        (
            json!([{"sizes": {"a": 1, "b": 0}}]),
            json!([{"sizes": {"a": 1}}]),
            Changed,
        ),
        (json!([{"tries": 0}]), json!([{"tries": 3}]), Changed),
        (
            json!([{"name": "", "weight": 1}]),
            json!([{"name": "", "weight": 2}]),
            Changed,
        ),
        (
            json!([{"wait": "90s", "weight": 1}]),
            json!([{"wait": "1m30s", "weight": 2}]),
            Changed,
        ),
        (
            json!([{"name": "a"}, {"name": "b"}]),
            json!([{"name": "b"}, {"name": "a"}]),
            Changed,
        ),
        (json!([{}, {}]), json!([{}]), Changed),
    ];
    for (applied, stored, wanted) in cases {
        let object = with_steps(json!({"manager": "gitops", "operation": "Apply"}), &stored);
        let assessment = assess(
            &Case::new(&object, None),
            &[json!({"spec": {"steps": applied}})],
        );
        assert_eq!(assessment.fields[0].grounds, wanted, "{applied} {stored}");
    }
}

#[test]
fn each_tool_gets_its_own_forecast() {
    let helms_mark = json!({"f:metadata": {"f:annotations": {"f:meta.helm.sh/release-name": {}}}});
    let cases = [
        ("gitops", "Apply", json!({}), NextApply::Conflicts),
        ("helm", "Apply", json!({}), NextApply::Conflicts),
        (
            "kustomize-controller",
            "Apply",
            json!({}),
            NextApply::Forces,
        ),
        ("helm-controller", "Apply", json!({}), NextApply::Forces),
        ("argocd-controller", "Apply", json!({}), NextApply::Forces),
        (
            "argocd-controller",
            "Update",
            json!({}),
            NextApply::Overwrites,
        ),
        (
            "kubectl-client-side-apply",
            "Update",
            json!({}),
            NextApply::Overwrites,
        ),
        ("helm", "Update", json!({}), NextApply::Leaves),
        (
            "terraform-provider-helm",
            "Update",
            helms_mark,
            NextApply::Leaves,
        ),
    ];
    for (manager, operation, fields, wanted) in cases {
        let tool = json!({"manager": manager, "operation": operation, "fieldsV1": fields});
        let object = with_steps(tool, &json!([{"wait": "1m30s"}]));
        let assessment = assess(
            &Case::new(&object, None),
            &[json!({"spec": {"steps": [{"wait": "90s"}]}})],
        );
        assert_eq!(assessment.applier.as_ref().unwrap().name, manager);
        assert_eq!(assessment.next_apply(), wanted, "{manager} {operation}");
        assert_eq!(
            assessment.will_conflict(),
            Some(wanted == NextApply::Conflicts)
        );
        assert_eq!(assessment.drifts(), Some(true));
    }
}

#[test]
fn a_tools_record_tells_what_was_erased_from_what_is_still_to_come() {
    let object = with_steps(
        json!({"manager": "gitops", "operation": "Apply"}),
        &json!([{"wait": "1m30s"}]),
    );
    let case = Case::new(&object, None);
    let recorded = json!({"spec": {"erased": 1, "steps": [{"wait": "90s"}]}});
    let pending = json!({"spec": {"erased": 1, "new": 1, "steps": [{"wait": "1.5m"}]}});

    let mut assessment = assess(&case, &[pending]);
    assert_eq!(
        rows(&assessment),
        ["/spec/steps noise", "/spec/erased edit", "/spec/new edit"]
    );
    assessment.discount_pending(&[assess(&case, &[recorded])]);
    assert_eq!(rows(&assessment), ["/spec/steps edit", "/spec/erased edit"]);
}

#[test]
fn the_servers_merged_entry_is_no_controller() {
    let mut object = with_steps(
        json!({"manager": "helm", "operation": "Update"}),
        &json!([]),
    );
    object["metadata"]["managedFields"][1]["manager"] = json!("ancient-changes");
    let case = Case::new(&object, None);
    assert!(assess(&case, &[]).fields.is_empty());
    assert!(
        assess(&case, &[json!({"spec": {"steps": []}})])
            .fields
            .is_empty()
    );
    assert!(!is_controller("ancient-changes"));
}

#[test]
fn without_a_manifest_nothing_is_known() {
    let object = object();
    let assessment = assess(&Case::new(&object, None), &[]);
    assert_eq!(assessment.count(FieldClass::Unknown), 4);
    assert_eq!(assessment.will_conflict(), None);
}

#[test]
fn each_tool_is_known_by_its_marks() {
    let cases = [
        (
            json!({"annotations": {"meta.helm.sh/release-name": "a", "meta.helm.sh/release-namespace": "n"}}),
            "Helm release n/a",
        ),
        (
            json!({"labels": {"kustomize.toolkit.fluxcd.io/name": "a"}}),
            "Flux Kustomization a",
        ),
        (
            json!({"labels": {"helm.toolkit.fluxcd.io/name": "a"}, "annotations": {"meta.helm.sh/release-name": "b"}}),
            "Flux HelmRelease a",
        ),
        (
            json!({"annotations": {"argocd.argoproj.io/tracking-id": "a:apps/Deployment:n/d", LAST_APPLIED: "{}"}}),
            "Argo CD application a",
        ),
        (
            json!({"labels": {"app.kubernetes.io/instance": "a"}, "managedFields": [{"manager": "argocd-controller"}]}),
            "Argo CD application a",
        ),
        (
            json!({"labels": {"app.kubernetes.io/instance": "a"}, "annotations": {LAST_APPLIED: "{}"}}),
            "kubectl apply",
        ),
    ];
    for (metadata, wanted) in cases {
        assert_eq!(
            Delivery::of(&json!({"metadata": metadata}))
                .unwrap()
                .to_string(),
            wanted
        );
    }
}
