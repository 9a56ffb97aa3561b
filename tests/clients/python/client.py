"""Adds and removes a finalizer on the ConfigMap named by the argument, and watches both changes."""

import os
import sys

from kubernetes import client, config, watch

if "KUBECONFIG" in os.environ:
    config.load_kube_config()
else:
    config.load_incluster_config()

api, name = client.CoreV1Api(), sys.argv[1]
current = api.read_namespaced_config_map(name, "default")
events = watch.Watch().stream(
    api.list_namespaced_config_map,
    "default",
    field_selector=f"metadata.name={name}",
    resource_version=current.metadata.resource_version,
)
for finalizers in (["clients.test/hold"], None):
    current.metadata.finalizers = finalizers
    current = api.replace_namespaced_config_map(name, "default", current)
    assert next(events)["object"].metadata.finalizers == finalizers

# A program would act on an extra event, so the first one must be the write's own.
widgets, place = client.CustomObjectsApi(), ("legacy.test", "v1", "default", "widgets")
widget = widgets.get_namespaced_custom_object(*place, name)
events = watch.Watch().stream(
    widgets.list_namespaced_custom_object,
    *place,
    resource_version=widget["metadata"]["resourceVersion"],
)
widget["metadata"]["finalizers"] = ["clients.test/hold"]
widget["spec"]["cpuLimit"] = "4"
written = widgets.replace_namespaced_custom_object(*place, name, widget)
assert next(events)["object"]["metadata"] == written["metadata"]
