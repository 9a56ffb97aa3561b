// Adds and removes a finalizer on the ConfigMap named by the argument, and watches both changes.
import assert from "node:assert";
import { EventEmitter, on } from "node:events";
import process from "node:process";
import { CoreV1Api, KubeConfig, Watch } from "@kubernetes/client-node";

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
process.exit(0);
