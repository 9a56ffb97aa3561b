use super::*;
use crate::api::Target;
use crate::objects::*;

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
    case.assess(
        &Target::parse("/apis/t.test/v1/things/a").unwrap(),
        None,
        manifests,
    )
}

fn rows(assessment: &Assessment) -> Vec<String> {
    let fields = assessment.fields.iter();
    fields
        .map(|field| format!("{} {}", field.pointer, field.class))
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

    let reclamation = Reclamation::new(&case, &assessment).unwrap();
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
            reclamation.changes_nothing_else(&object, &edited(&object, changes)),
            is_safe
        );
    }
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
