//! kube-controller-manager. It speaks protobuf, and removes finalizers and owners that others have set.

use super::*;

const OBJECTS: usize = 3;
const CONTROLLERS: &str = "--controllers=deployment,replicaset,garbagecollector,pvc-protection,pv-protection,namespace,job,ttl-after-finished";

fn story(cluster: &Cluster, kubeconfig: &str) -> Outcome {
    let [space, orphaning, doomed] = [(); 3].map(|()| cluster.space());
    let container = json!({"name": "main", "image": "example.invalid/app:1"});
    let template = json!({"spec": {"containers": [container]}});
    let claim =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let volume = json!({"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}});
    let job = json!({"ttlSecondsAfterFinished": 0, "template": edited(&template, json!({"/spec/restartPolicy": "Never"}))});
    let volumes = "/api/v1/persistentvolumes";
    for at in 0..OBJECTS {
        let labels = json!({"app": at.to_string()});
        let template = edited(&template, json!({"/metadata/labels": labels}));
        for space in [&space, &orphaning, &doomed] {
            space.create("apps/v1", "Deployment", json!({"spec": {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}}));
        }
        space.create("v1", "PersistentVolumeClaim", json!({"spec": claim}));
        doomed.create("v1", "PersistentVolumeClaim", json!({"spec": claim}));
        space.create("batch/v1", "Job", json!({"spec": job}));
        let volume = json!({"metadata": {"name": format!("v{at}")}, "spec": volume});
        cluster.admin.post(volumes, &volume).expect_success();
    }
    let flags = [
        "--kubeconfig",
        kubeconfig,
        "--secure-port=0",
        "--leader-elect=false",
        CONTROLLERS,
    ];
    let _manager = Process::start(tool("kube-controller-manager").args(flags));

    let deployments = |space: &Space<'_>| space.collection("apps/v1", "deployments");
    let is_ready = |own: &Value| own["status"]["updatedReplicas"] == 2;
    let ready = [&space, &orphaning, &doomed]
        .map(|space| count_when_all(cluster, &deployments(space), is_ready, || ()));
    let claims = space.collection("v1", "persistentvolumeclaims");
    let altered = count_altered(cluster, &claims, "/spec/resources", &claim["resources"]);

    // In place of a kubelet.
    let pods = space.collection("v1", "pods");
    let finish_jobs = || {
        let all = items(cluster, &pods).into_iter();
        for pod in all.filter(|pod| {
            pod["spec"]["restartPolicy"] == "Never" && pod["status"]["phase"] == "Pending"
        }) {
            cluster.admin.merge(
                &format!("{}/status", path_of(&pods, &pod)),
                json!({"status": {"phase": "Succeeded"}}),
            );
        }
    };
    let jobs = space.collection("batch/v1", "jobs");
    count_when_all(cluster, &jobs, |_| false, finish_jobs);
    let mut cleaned_up = OBJECTS - items(cluster, &jobs).len();
    let children_created = count_created(cluster, &["replicasets", "pods"]);

    for collection in [
        claims,
        volumes.to_owned(),
        deployments(&space) + "?propagationPolicy=Foreground",
        deployments(&orphaning) + "?propagationPolicy=Orphan",
    ] {
        cleaned_up += clean_up(cluster, &collection, || ());
    }
    let namespace = format!("/api/v1/namespaces/{}", doomed.name);
    cluster
        .admin
        .call("DELETE", &namespace, "")
        .expect_success();
    wait_until("the namespace to go", || {
        cluster.admin.get(&namespace).code == 404
    });
    let left = items(cluster, &orphaning.collection("apps/v1", "replicasets"));
    let orphans = left
        .iter()
        .filter(|own| own["metadata"]["ownerReferences"].is_null());
    assert_eq!(orphans.count(), OBJECTS, "the orphans live on");
    Outcome {
        ready: ready.iter().sum(),
        cleaned_up,
        children_created,
        altered,
    }
}

#[test]
#[ignore = "slow: make test-operators"]
fn its_objects_get_ready_and_go() {
    let variants: [&[&str]; 2] = [&[], &["--config-text", "others: keep"]];
    let direct = compare("kube-controller-manager", &[], &story, &variants);
    assert_eq!(
        (direct.ready, direct.cleaned_up),
        (3 * OBJECTS, 5 * OBJECTS)
    );
}
