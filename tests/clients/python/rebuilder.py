"""Makes the Deployment named by the first argument, or rebuilds it by a JSON patch, and prints its annotations."""

import sys

from kubernetes import client, config

config.load_kube_config()
api, name, step = client.AppsV1Api(), sys.argv[1], sys.argv[2]
labels = {"app": name}
pod = {"containers": [{"name": "main", "image": "example.invalid/app:1"}]}
spec = {
    "selector": {"matchLabels": labels},
    "template": {"metadata": {"labels": labels}, "spec": pod},
}

if step == "create":
    api.create_namespaced_deployment(
        "default", {"metadata": {"name": name}, "spec": spec}
    )
else:
    operations = [
        {"op": "replace", "path": "/metadata/annotations", "value": {}},
        {"op": "replace", "path": "/spec", "value": spec},
    ]
    written = api.patch_namespaced_deployment(name, "default", operations)
    print(written.metadata.annotations, written.spec.template.metadata.annotations)
