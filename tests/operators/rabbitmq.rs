//! RabbitMQ's cluster operator. It sets a missing image by a full Update, and repeats a no-op one.

use super::*;

const CLUSTERS: usize = 3;

/// Plays the StatefulSet controller, and its pods.
fn report_replicas(cluster: &Cluster, sets: &str) {
    for set in items(cluster, sets)
        .iter()
        .filter(|set| set["status"]["readyReplicas"] != 1)
    {
        let status = json!({"replicas": 1, "readyReplicas": 1, "currentReplicas": 1});
        let client = cluster
            .admin
            .with("content-type", "application/merge-patch+json");
        client.call(
            "PATCH",
            &format!("{}/status", path_of(sets, set)),
            json!({"status": status}).to_string(),
        );
    }
}

fn story(cluster: &Cluster, kubeconfig: &str) -> Outcome {
    let (source, mut manager) = built("RABBITMQ");
    install_crds(cluster, &[source.join("config/crd/bases")]);
    let space = cluster.space();
    let resources = json!({"limits": {"cpu": "2000m", "memory": "2048Mi"}, "requests": {"cpu": 1, "memory": "2048Mi"}});
    for _ in 0..CLUSTERS {
        space.create(
            "rabbitmq.com/v1beta1",
            "RabbitmqCluster",
            json!({"spec": {"resources": resources}}),
        );
    }

    let settings = [
        ("OPERATOR_NAMESPACE", space.name.as_str()),
        ("KUBECONFIG", kubeconfig),
    ];
    let _operator = Process::start(manager.envs(settings).arg("--metrics-bind-address=0"));
    let all = space.collection("rabbitmq.com/v1beta1", "rabbitmqclusters");
    let sets = space.collection("apps/v1", "statefulsets");
    Outcome {
        ready: count_when_all(
            cluster,
            &all,
            |own| has_condition(own, "AllReplicasReady"),
            || report_replicas(cluster, &sets),
        ),
        altered: count_altered(cluster, &all, "/spec/resources", &resources),
        cleaned_up: clean_up(cluster, &all, || ()),
        children_created: count_created(cluster, &["statefulsets", "secrets", "serviceaccounts"]),
    }
}

#[test]
#[ignore = "needs the operator: make test-operators"]
fn its_clusters_get_ready_and_go() {
    let direct = compare("RabbitMQ", &[], &story, &[&[]]);
    assert_eq!(
        (direct.ready, direct.cleaned_up, direct.altered),
        (CLUSTERS, CLUSTERS, CLUSTERS)
    );
}
