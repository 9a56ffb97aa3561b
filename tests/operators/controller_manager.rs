//! kube-controller-manager. It speaks protobuf, and removes finalizers and owners that others have set.

use super::*;

const OBJECTS: usize = 3;
const CONTROLLERS: &str = "--controllers=deployment,replicaset,garbagecollector,pvc-protection,pv-protection,namespace,job,ttl-after-finished";

fn story(cluster: &Cluster, kubeconfig: &str) -> Outcome {
    let space = cluster.space();
    let container = json!({"name": "main", "image": "example.invalid/app:1"});
    let template =
        json!({"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [container]}});
    let claim =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    for at in 0..OBJECTS {
        let labels = json!({"app": at.to_string()});
        let template = edited(&template, json!({"/metadata/labels": labels}));
        space.create("apps/v1", "Deployment", json!({"spec": {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}}));
        space.create("v1", "PersistentVolumeClaim", json!({"spec": claim}));
    }

    let flags = [
        "--kubeconfig",
        kubeconfig,
        "--secure-port=0",
        "--leader-elect=false",
        CONTROLLERS,
    ];
    let _manager = Process::start(tool("kube-controller-manager").args(flags));
    let deployments = space.collection("apps/v1", "deployments");
    let claims = space.collection("v1", "persistentvolumeclaims");
    Outcome {
        ready: count_when_all(
            cluster,
            &deployments,
            |own| own["status"]["updatedReplicas"] == 2,
            || (),
        ),
        altered: count_altered(cluster, &claims, "/spec/resources", &claim["resources"]),
        children_created: count_created(cluster, &["replicasets", "pods"]),
        cleaned_up: clean_up(cluster, &claims, || ())
            + clean_up(
                cluster,
                &format!("{deployments}?propagationPolicy=Foreground"),
                || (),
            ),
    }
}

#[test]
#[ignore = "slow: make test-operators"]
fn its_objects_get_ready_and_go() {
    let direct = compare("kube-controller-manager", &[], &story, &[&[]]);
    assert_eq!((direct.ready, direct.cleaned_up), (OBJECTS, 2 * OBJECTS));
}
