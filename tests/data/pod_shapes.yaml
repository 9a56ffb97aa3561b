# Pods for both `inject` and the admission policy. Each is a set of changes to a pod with the containers a and b.

# Both give the same pod.
same:
  plain: {}
  opted out: {/metadata/annotations: {putpatch/inject: disabled}}
  every annotation:
    /metadata/annotations:
      {putpatch/mode: observe, putpatch/preset: skyhook, putpatch/read-types: "false", putpatch/config-map: my.rules}
  empty annotations: {/metadata/annotations: {putpatch/mode: "", putpatch/preset: "", putpatch/config-map: ""}}
  a root pod with seccomp: {/spec/securityContext: {runAsUser: 0, seccompProfile: {type: RuntimeDefault}}}
  only the second has a user: {/spec/containers/1/securityContext/runAsUser: 7}
  root beside a user: {/spec/containers/0/securityContext/runAsUser: 0, /spec/containers/1/securityContext/runAsUser: 7}
  an init container: {/spec/initContainers: [{name: setup, image: a}]}
  a pod that finishes: {/spec/restartPolicy: Never}
  a pull secret of its own: {/spec/imagePullSecrets: [{name: z}]}
  a small helper first:
    /spec/containers/0/resources: {limits: {cpu: 10m, memory: 20Mi}}
    /spec/containers/1/resources: {requests: {cpu: 10m, memory: 20M}, limits: {cpu: 2, memory: 1Gi}}
  each is the largest in one way:
    /spec/containers/0/resources: {limits: {cpu: 0.3, memory: 40Mi}}
    /spec/containers/1/resources: {limits: {cpu: 29m, memory: 100M}}
  only the helper has limits:
    /spec/containers/0/resources: {limits: {cpu: 10m, memory: 20Mi}}
    /spec/containers/1/resources: {requests: {cpu: 1}}
  little memory:
    /spec/containers/0/resources: {limits: {memory: 20Mi}}
    /spec/containers/1/resources: {limits: {memory: 30Mi}}
  empty pod resources: {/spec/resources: {}, /spec/containers/1/resources: {requests: {cpu: 5m}}}
  pod resources: {/spec/resources: {limits: {cpu: 1}}, /spec/containers/1/resources: {requests: {cpu: 5m}}}
  one proxy for all:
    /spec/containers/0/env: [{name: HTTPS_PROXY, value: gate}, {name: NO_PROXY, value: "a, 127.0.0.1"}]
    /spec/containers/1/env: [{name: NO_PROXY, value: "a, 127.0.0.1"}, {name: HTTPS_PROXY, value: gate}]
  a helper's proxy: {/spec/containers/0/env: [{name: https_proxy, value: gate}, {name: no_proxy, value: "*"}]}
  empty variables: {/spec/containers/0/env: [{name: KUBECONFIG, value: ""}, {name: HTTP_PROXY, value: ""}]}
  an empty flag: {/spec/containers/0/args: [--kubeconfig=, --master-count=3]}
  a preStop hook: {/spec/containers/0/lifecycle: {preStop: {exec: {command: [stop]}}}}
  a postStart command: {/spec/containers/0/lifecycle: {postStart: {exec: {command: [sh, -c, "true"]}}}}
  a postStart request: {/spec/containers/1/lifecycle: {postStart: {httpGet: {port: 80}}}}

# In these two groups the policy leaves the pod, and its annotation has the key's words.
onlyInject:
  port 7643 or 9643: {/spec/containers/1/ports: [{containerPort: 9643}]}
  sets KUBECONFIG: {/spec/containers/1/env: [{name: KUBECONFIG, value: /a}]}
  KUBERNETES_SERVICE_*: {/spec/containers/1/env: [{name: KUBERNETES_SERVICE_HOST, value: a}]}
  127.0.0.1 is not in its NO_PROXY:
    /spec/containers/0/env: [{name: HTTPS_PROXY, value: gate}, {name: NO_PROXY, value: 127.0.0.10}]
  not a plain value: {/spec/containers/0/env: [{name: HTTPS_PROXY, value: $(A)}, {name: NO_PROXY, value: 127.0.0.1}]}
  token volume at the usual path: {/spec/containers/0/volumeMounts/0/subPath: inner}
neither:
  neither enabled nor disabled: {/metadata/annotations: {putpatch/inject: enable}}
  putpatch/mode: {/metadata/annotations: {putpatch/mode: --wrong}}
  putpatch/preset: {/metadata/annotations: {putpatch/preset: rabbit}}
  putpatch/config-map: {/metadata/annotations: {putpatch/config-map: My Rules}}
  hostNetwork: {/spec/hostNetwork: true}
  Windows: {/spec/nodeSelector: {kubernetes.io/os: windows}}
  no token: {/spec/automountServiceAccountToken: false, /spec/containers/1/volumeMounts: DROP}
  a name that the sidecar needs: {/spec/containers/1/name: putpatch}
  --kubeconfig: {/spec/containers/1/args: ["set -e\nmanager\t--kubeconfig /a"]}
  overlaps:
    /spec/containers/1/volumeMounts:
      - {name: kube-api-access-x, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}
      - {name: kube-api-access-x, mountPath: /var/run/secrets}
