// Adds and removes a finalizer on the ConfigMap named by the argument, and watches both changes.
import assert from "node:assert";
import { EventEmitter, on } from "node:events";
import process from "node:process";
import { CoreV1Api, CustomObjectsApi, KubeConfig, Watch } from "@kubernetes/client-node";

const config = new KubeConfig();
config.loadFromDefault();
const api = config.makeApiClient(CoreV1Api);
const place = { name: process.argv[2], namespace: "default" };

let body = await api.readNamespacedConfigMap(place);
const emitter = new EventEmitter();
const events = on(emitter, "object");
await new Watch(config).watch(
  "/api/v1/namespaces/default/configmaps",
  { fieldSelector: `metadata.name=${place.name}`, resourceVersion: body.metadata.resourceVersion },
  (_, object) => emitter.emit("object", object),
  (error) => emitter.emit("error", error),
);
for (const finalizers of [["clients.test/hold"], undefined]) {
  body.metadata.finalizers = finalizers;
  body = await api.replaceNamespacedConfigMap({ ...place, body });
  assert.deepEqual((await events.next()).value[0].metadata.finalizers, finalizers);
}
// A program would act on an extra event, so the first one must be the write's own.
const widgets = config.makeApiClient(CustomObjectsApi);
const widgetPlace = { ...place, group: "legacy.test", version: "v1", plural: "widgets" };
const widget = await widgets.getNamespacedCustomObject(widgetPlace);
await new Watch(config).watch(
  "/apis/legacy.test/v1/namespaces/default/widgets",
  { resourceVersion: widget.metadata.resourceVersion },
  (_, object) => emitter.emit("object", object),
  (error) => emitter.emit("error", error),
);
widget.metadata.finalizers = ["clients.test/hold"];
widget.spec.cpuLimit = "4";
const written = await widgets.replaceNamespacedCustomObject({ ...widgetPlace, body: widget });
assert.deepEqual((await events.next()).value[0].metadata, written.metadata);
process.exit(0);
