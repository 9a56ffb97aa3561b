//! KubeFed. It writes unstructured objects, and meets conflicts. Its one member is the cluster itself.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

const OBJECTS: usize = 10;
const CORE: &str = "core.kubefed.io/v1beta1";
const TYPES: &str = "types.kubefed.io/v1beta1";

/// Its chart's defaults, with a shorter wait for a cluster to be used.
const SETTINGS: &str = "
scope: Cluster
controllerDuration: {availableDelay: 1s, unavailableDelay: 60s}
leaderElect: {leaseDuration: 15s, renewDeadline: 10s, retryPeriod: 5s, resourceLock: configmaps}
clusterHealthCheck: {period: 10s, failureThreshold: 3, successThreshold: 1, timeout: 3s}
syncController: {adoptResources: Enabled}
featureGates: [{name: PushReconciler, configuration: Enabled}, {name: SchedulerPreferences, configuration: Disabled}]
";

fn federate(home: &Space<'_>, kind: &str, scope: &str) {
    let plural = format!("{}s", kind.to_lowercase());
    let federated = json!({"group": "types.kubefed.io", "version": "v1beta1", "kind": format!("Federated{kind}"), "pluralName": format!("federated{plural}"), "scope": "Namespaced"});
    let target = json!({"version": "v1", "kind": kind, "pluralName": plural, "scope": scope});
    let spec = json!({"federatedType": federated, "targetType": target, "propagation": "Enabled"});
    home.create(
        CORE,
        "FederatedTypeConfig",
        json!({"metadata": {"name": plural}, "spec": spec}),
    );
}

fn story(cluster: &Cluster, kubeconfig: &str) -> Outcome {
    let (source, mut manager) = built("KUBEFED");
    let chart = source.join("charts/kubefed");
    install_crds(
        cluster,
        &[
            chart.join("crds"),
            chart.join("charts/controllermanager/crds"),
        ],
    );
    let home = cluster.space();
    home.create(
        CORE,
        "KubeFedConfig",
        json!({"metadata": {"name": "kubefed"}, "spec": yaml(SETTINGS)[0]}),
    );
    home.create(
        "v1",
        "Secret",
        json!({"metadata": {"name": "member"}, "stringData": {"token": "admin"}}),
    );
    let bundle = BASE64_STANDARD.encode(std::fs::read(cluster.ca_file()).unwrap());
    let member =
        json!({"apiEndpoint": cluster.url(), "caBundle": bundle, "secretRef": {"name": "member"}});
    home.create(CORE, "KubeFedCluster", json!({"spec": member}));
    federate(&home, "Namespace", "Cluster");
    federate(&home, "ServiceAccount", "Namespaced");

    let space = cluster.space();
    let everywhere = json!({"clusterSelector": {}});
    space.create(
        TYPES,
        "FederatedNamespace",
        json!({"metadata": {"name": space.name}, "spec": {"placement": everywhere}}),
    );
    let spec =
        json!({"placement": everywhere, "template": {"automountServiceAccountToken": false}});
    for _ in 0..OBJECTS {
        space.create(TYPES, "FederatedServiceAccount", json!({"spec": spec}));
    }

    manager.args([
        "--kubeconfig",
        kubeconfig,
        "--kubefed-namespace",
        &home.name,
    ]);
    let _manager =
        Process::start(manager.args(["--healthz-addr=127.0.0.1:0", "--metrics-addr=127.0.0.1:0"]));
    let all = space.collection(TYPES, "federatedserviceaccounts");
    let is_propagated =
        |own: &Value| has_condition(own, "Propagation") && own["status"]["clusters"][0].is_object();
    Outcome {
        ready: count_when_all(cluster, &all, is_propagated, || ()),
        altered: count_altered(cluster, &all, "/spec", &spec),
        cleaned_up: clean_up(cluster, &all, || ()),
        children_created: count_created(cluster, &["serviceaccounts"]),
    }
}

#[test]
#[ignore = "needs the operator: make test-operators"]
fn its_objects_are_propagated_and_go() {
    let direct = compare("KubeFed", &[], &story, &[&[], &["--preset=kubefed"]]);
    assert_eq!(
        (direct.ready, direct.cleaned_up, direct.children_created),
        (OBJECTS, OBJECTS, OBJECTS)
    );
}
