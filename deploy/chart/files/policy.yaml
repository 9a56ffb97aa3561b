apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: putpatch
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - apiGroups:
          - ""
        apiVersions:
          - v1
        operations:
          - CREATE
        resources:
          - pods
  variables:
    - name: image
      expression: |-
        "putpatch"
    - name: givenMode
      expression: |-
        ""
    - name: givenPreset
      expression: |-
        ""
    - name: givenConfigMap
      expression: |-
        ""
    - name: givenReadsTypes
      expression: |-
        true
    - name: givenContainers
      expression: |-
        []
    - name: arguments
      expression: |-
        []
    - name: pullSecrets
      expression: |-
        []
    - name: givenAmounts
      expression: |-
        {"limits.cpu":"0","limits.memory":"0","requests.cpu":"0","requests.memory":"0"}
    - name: givenConfigText
      expression: |-
        ""
    - name: givenWish
      expression: |-
        ""
    - name: revision
      expression: |-
        "7r3g13zp9I-1ncVW"
    - name: wish
      expression: |-
        object.metadata.?annotations[?"putpatch/inject"]
          .or(object.metadata.?labels[?"putpatch/inject"])
          .or(namespaceObject.metadata.?labels[?"putpatch/inject"])
          .orValue(variables.givenWish)
    - name: mode
      expression: |-
        object.metadata.?annotations[?"putpatch/mode"].orValue("")
    - name: preset
      expression: |-
        object.metadata.?annotations[?"putpatch/preset"].orValue("")
    - name: configMap
      expression: |-
        object.metadata.?annotations[?"putpatch/config-map"].orValue("") != "" ?
        object.metadata.annotations["putpatch/config-map"] : variables.givenConfigMap
    - name: readsTypes
      expression: |-
        object.metadata.?annotations[?"putpatch/read-types"].orValue(string(variables.givenReadsTypes)) in ["enabled", "true"]
    - name: all
      expression: |-
        object.spec.?initContainers.orValue([]) + object.spec.containers
    - name: hasSidecar
      expression: |-
        variables.all.exists(c, c.name == "putpatch") && object.spec.?volumes.orValue([]).exists(v, v.name == "putpatch-redirect")
    - name: controllers
      expression: |-
        object.spec.containers.filter(c, size(variables.givenContainers) == 0 || variables.givenContainers.exists(n, n == c.name))
    - name: redirected
      expression: |-
        variables.controllers.map(c, c.name)
    - name: unhooked
      expression: |-
        variables.controllers.filter(c, variables.readsTypes && c.?lifecycle.?postStart.hasValue() &&
          !c.?lifecycle.?postStart.?exec.?command.hasValue()).map(c, c.name)
    - name: hooked
      expression: |-
        variables.redirected.filter(name, variables.readsTypes && !(name in variables.unhooked))
    - name: token
      expression: |-
        variables.controllers[0].volumeMounts.filter(m, m.mountPath == "/var/run/secrets/kubernetes.io/serviceaccount")[0].name
    - name: proxiesOfEach
      expression: |-
        variables.controllers.map(c, c.?env.orValue([]).filter(e, e.name in ["HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"]))
    - name: proxiesAgree
      expression: |-
        variables.proxiesOfEach.all(own, size(own) == size(variables.proxiesOfEach[0]) &&
          own.all(e, variables.proxiesOfEach[0].exists(f, e.name == f.name && e.?value.orValue("") == f.?value.orValue(""))))
    - name: user
      expression: |-
        (variables.controllers.map(c, c.?securityContext.?runAsUser.orValue(0)).filter(user, user != 0) +
          [object.spec.?securityContext.?runAsUser.orValue(1) == 0 ? 65532 : 0])[0]
    - name: hasSeccomp
      expression: |-
        object.spec.?securityContext.?seccompProfile.hasValue() ||
        variables.all.exists(c, c.?securityContext.?seccompProfile.hasValue())
    - name: hasPodResources
      expression: |-
        object.spec.?resources.?requests.hasValue() || object.spec.?resources.?limits.hasValue()
    - name: cpuGivenLimit
      expression: |-
        int(quantity(variables.givenAmounts["limits.cpu"]).asApproximateFloat() / 0.001 + 0.999999)
    - name: cpuAskedRequest
      expression: |-
        int(quantity(variables.givenAmounts["requests.cpu"]).asApproximateFloat() / 0.001 + 0.999999)
    - name: cpuGivenRequest
      expression: |-
        variables.cpuGivenLimit == 0 ? variables.cpuAskedRequest :
        [variables.cpuAskedRequest, variables.cpuGivenLimit].min()
    - name: cpuRequests
      expression: |-
        variables.controllers.map(c,
          int(quantity(string(c.?resources.?requests[?"cpu"].orValue("0"))).asApproximateFloat() / 0.001 + 0.999999))
    - name: cpuLimits
      expression: |-
        variables.controllers.map(c,
          int(quantity(string(c.?resources.?limits[?"cpu"].orValue("0"))).asApproximateFloat() / 0.001 + 0.000001))
    - name: cpuOwnLimit
      expression: |-
        variables.hasPodResources || 0 in variables.cpuLimits ? 0 : variables.cpuLimits.max()
    - name: cpuOwnRequest
      expression: |-
        variables.hasPodResources ? 0 :
        variables.cpuRequests.transformList(i, request,
          variables.cpuLimits[i] == variables.cpuOwnLimit, request).max()
    - name: cpuLimit
      expression: |-
        variables.cpuGivenLimit > 0 ? variables.cpuGivenLimit :
        variables.cpuOwnLimit == 0 ? 0 :
        [[variables.cpuOwnLimit, 500].min(), variables.cpuGivenRequest].max()
    - name: cpuAtSameRatio
      expression: |-
        variables.cpuOwnLimit == 0 ? 0 :
        (variables.cpuLimit * variables.cpuOwnRequest + variables.cpuOwnLimit - 1) / variables.cpuOwnLimit
    - name: cpuFollowed
      expression: |-
        [[variables.cpuOwnRequest, 100].min(), variables.cpuAtSameRatio].max()
    - name: cpuRequest
      expression: |-
        variables.cpuGivenRequest > 0 ? variables.cpuGivenRequest :
        variables.cpuLimit == 0 ? variables.cpuFollowed :
        [variables.cpuFollowed, variables.cpuLimit].min()
    - name: memoryGivenLimit
      expression: |-
        int(quantity(variables.givenAmounts["limits.memory"]).asApproximateFloat() / 1048576.0 + 0.999999)
    - name: memoryAskedRequest
      expression: |-
        int(quantity(variables.givenAmounts["requests.memory"]).asApproximateFloat() / 1048576.0 + 0.999999)
    - name: memoryGivenRequest
      expression: |-
        variables.memoryGivenLimit == 0 ? variables.memoryAskedRequest :
        [variables.memoryAskedRequest, variables.memoryGivenLimit].min()
    - name: memoryRequests
      expression: |-
        variables.controllers.map(c,
          int(quantity(string(c.?resources.?requests[?"memory"].orValue("0"))).asApproximateFloat() / 1048576.0 + 0.999999))
    - name: memoryLimits
      expression: |-
        variables.controllers.map(c,
          int(quantity(string(c.?resources.?limits[?"memory"].orValue("0"))).asApproximateFloat() / 1048576.0 + 0.000001))
    - name: memoryOwnLimit
      expression: |-
        variables.hasPodResources || 0 in variables.memoryLimits ? 0 : variables.memoryLimits.max()
    - name: memoryOwnRequest
      expression: |-
        variables.hasPodResources ? 0 :
        variables.memoryRequests.transformList(i, request,
          variables.memoryLimits[i] == variables.memoryOwnLimit, request).max()
    - name: memoryLimit
      expression: |-
        variables.memoryGivenLimit > 0 ? variables.memoryGivenLimit :
        variables.memoryOwnLimit == 0 ? 0 :
        [[variables.memoryOwnLimit, 128].min(), variables.memoryGivenRequest].max()
    - name: memoryAtSameRatio
      expression: |-
        variables.memoryOwnLimit == 0 ? 0 :
        (variables.memoryLimit * variables.memoryOwnRequest + variables.memoryOwnLimit - 1) / variables.memoryOwnLimit
    - name: memoryFollowed
      expression: |-
        [[variables.memoryOwnRequest, 128].min(), variables.memoryAtSameRatio].max()
    - name: memoryRequest
      expression: |-
        variables.memoryGivenRequest > 0 ? variables.memoryGivenRequest :
        variables.memoryLimit == 0 ? variables.memoryFollowed :
        [variables.memoryFollowed, variables.memoryLimit].min()
    - name: warnings
      expression: |-
        (!variables.proxiesAgree && variables.proxiesOfEach.exists(own, own.exists(e, e.name.upperAscii() == "HTTPS_PROXY")) ?
          ["its containers differ in HTTPS_PROXY or NO_PROXY, so the sidecar uses no proxy. If the controller needs one to reach the apiserver, redirect only that container"] : []) +
        variables.unhooked.map(name, "container " + name + " has a postStart hook that is not a command, so its types are not read") +
        (variables.memoryGivenLimit == 0 && variables.memoryOwnLimit > 0 && variables.memoryOwnLimit < 32 ? ["the sidecar's memory limit is only " + string(variables.memoryOwnLimit) + "Mi, like the controller's. If the namespace allows it, add --limits memory=64Mi"] : [])
    - name: obstacle
      expression: |-
        !(variables.wish in ["enabled", "true"]) ? "putpatch/inject is neither enabled nor disabled" :
        !(variables.mode in ["", "rewrite", "observe", "off"]) ? "its putpatch/mode annotation is not rewrite, observe or off" :
        !(variables.preset == "" || variables.preset in ["kubefed", "rabbitmq", "skyhook"]) ? "its putpatch/preset annotation names no preset" :
        size(variables.configMap) > 253 ||
          !variables.configMap.matches("^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$") ?
          "its putpatch/config-map annotation is not the name of a ConfigMap" :
        variables.configMap != "" && variables.arguments.exists(a, string(a).startsWith("--config")) ?
          "it asks for a ConfigMap, but the sidecar's arguments have a config already" :

        object.spec.?hostNetwork.orValue(false) ? "it has hostNetwork" :
        object.spec.?os.?name.orValue("") == "windows" || object.spec.?nodeSelector[?"kubernetes.io/os"].orValue("") == "windows" ?
          "it is a Windows pod" :
        !true && object.spec.restartPolicy != "Always" ? "it has to finish, which a plain container would prevent" :

        variables.all.exists(c, c.name == "putpatch") || object.spec.?volumes.orValue([]).exists(v, v.name in ["putpatch-state", "putpatch-redirect", "putpatch-token", "putpatch-hook", "putpatch-types", "putpatch-config-map"]) ?
          "a container or a volume has a name that the sidecar needs" :
        variables.all.exists(c, c.?ports.orValue([]).exists(p, p.containerPort in [7643, 9643])) ?
          "a container declares port 7643 or 9643; use `putpatch inject`, which takes the next free one" :

        size(variables.controllers) == 0 ? "it has none of the containers that the policy redirects" :
        variables.controllers.exists(c, !c.?volumeMounts.orValue([]).exists(m, m.mountPath == "/var/run/secrets/kubernetes.io/serviceaccount" && !has(m.subPath))) ?
          "a container has no token volume at the usual path" :
        variables.controllers.exists(c, c.volumeMounts.exists(m, m.mountPath != "/var/run/secrets/kubernetes.io/serviceaccount" &&
          m.mountPath.matches("^(/var/?|/var/run/?|(/var)?/run/secrets(/kubernetes[.]io)?/?|(/var)?/run/secrets/kubernetes[.]io/serviceaccount/.+)$"))) ?
          "a container has a mount that overlaps the service-account folder" :

        variables.controllers.exists(c,
          (c.?command.orValue([]) + c.?args.orValue([])).exists(a, a.matches("(^|\\s)-+(kubeconfig|master)($|\\s|=\\S)"))) ?
          "a container has a --kubeconfig or --master flag, which would bypass the sidecar" :
        variables.controllers.exists(c, c.?env.orValue([]).exists(e,
          e.name == "KUBECONFIG" && (has(e.valueFrom) || e.?value.orValue("") != "") || e.name.startsWith("KUBERNETES_SERVICE_"))) ?
          "a container sets KUBECONFIG or KUBERNETES_SERVICE_*; use `putpatch inject`, which can handle that" :

        variables.proxiesOfEach.exists(own, own.exists(e, has(e.valueFrom) || e.?value.orValue("").contains("$("))) ?
          "a proxy variable is not a plain value; use `putpatch inject`, which can handle that" :
        variables.controllers.exists(c,
          c.?env.orValue([]).exists(e, e.name in ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"] && (has(e.valueFrom) || e.?value.orValue("") != "")) &&
          !(c.env.exists(e, e.name in ["NO_PROXY", "no_proxy"]) &&
            c.env.all(e, !(e.name in ["NO_PROXY", "no_proxy"]) || e.?value.orValue("").matches("(^|,) *(127[.]0[.]0[.]1|[*]) *(,|$)")))) ?
          "a container has a proxy, and 127.0.0.1 is not in its NO_PROXY" :
        ""
    - name: noAnnotations
      expression: |-
        !has(object.metadata.annotations)
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          variables.wish in ["", "disabled", "false"] || variables.hasSidecar ? [] :

          // A pod that cannot be handled is admitted, and says why it has no sidecar.
          variables.obstacle != "" ?
            (variables.noAnnotations ? [JSONPatch{op: "add", path: "/metadata/annotations", value: {}}] : []) +
            [JSONPatch{op: "add", path: "/metadata/annotations/putpatch~1skipped", value: variables.obstacle}] :

          (variables.noAnnotations ? [JSONPatch{op: "add", path: "/metadata/annotations", value: {}}] : []) +
          [JSONPatch{op: "add", path: "/metadata/annotations/putpatch~1policy", value: variables.revision}] +
          (size(variables.warnings) > 0 ?
            [JSONPatch{op: "add", path: "/metadata/annotations/putpatch~1warnings", value: variables.warnings.join("; ")}] : []) +

          // Each controller gets the sidecar's folder in place of its token.
          object.spec.containers.transformList(i, c, c.name in variables.redirected, JSONPatch{op: "add",
            path: "/spec/containers/" + string(i) + "/volumeMounts/" +
              string(c.volumeMounts.map(m, m.mountPath).indexOf("/var/run/secrets/kubernetes.io/serviceaccount")) + "/mountPath",
            value: "/var/run/putpatch/token"}) +
          object.spec.containers.transformList(i, c, c.name in variables.redirected, JSONPatch{op: "add",
            path: "/spec/containers/" + string(i) + "/volumeMounts/-", value: {"name": dyn("putpatch-redirect"), "mountPath": dyn("/var/run/secrets/kubernetes.io/serviceaccount"), "readOnly": dyn(true)}}) +

          // It gets the variables that lead to the sidecar.
          object.spec.containers.transformList(i, c, c.name in variables.redirected && !has(c.env), JSONPatch{op: "add",
            path: "/spec/containers/" + string(i) + "/env", value: []}) +
          object.spec.containers.transformList(i, c, c.name in variables.redirected, JSONPatch{op: "add",
            path: "/spec/containers/" + string(i) + "/env/0", value: {"name": dyn("KUBERNETES_SERVICE_PORT_HTTPS"), "value": dyn("7643")}}) +
          object.spec.containers.transformList(i, c, c.name in variables.redirected, JSONPatch{op: "add",
            path: "/spec/containers/" + string(i) + "/env/0", value: {"name": dyn("KUBERNETES_SERVICE_PORT"), "value": dyn("7643")}}) +
          object.spec.containers.transformList(i, c, c.name in variables.redirected, JSONPatch{op: "add",
            path: "/spec/containers/" + string(i) + "/env/0", value: {"name": dyn("KUBERNETES_SERVICE_HOST"), "value": dyn("127.0.0.1")}}) +

          // It may get the hook that reads its types.
          object.spec.containers.transformList(i, c, c.name in variables.hooked && !has(c.lifecycle), JSONPatch{op: "add",
            path: "/spec/containers/" + string(i) + "/lifecycle", value: {}}) +
          object.spec.containers.transformList(i, c, c.name in variables.hooked, JSONPatch{op: "add",
            path: "/spec/containers/" + string(i) + "/lifecycle/postStart", value: {"exec": {"command":
              [dyn("/var/run/putpatch/hook/putpatch"), dyn("hook"), dyn("/var/run/putpatch/types/" + c.name + ".json")] + (c.?lifecycle.?postStart.hasValue() ? ["--"] + c.lifecycle.postStart.exec.command : [])}}}) +
          object.spec.containers.transformList(i, c, c.name in variables.hooked, JSONPatch{op: "add",
            path: "/spec/containers/" + string(i) + "/volumeMounts/-", value: {"name": dyn("putpatch-hook"), "mountPath": dyn("/var/run/putpatch/hook"), "readOnly": dyn(true)}}) +
          object.spec.containers.transformList(i, c, c.name in variables.hooked, JSONPatch{op: "add",
            path: "/spec/containers/" + string(i) + "/volumeMounts/-", value: {"name": dyn("putpatch-types"), "mountPath": dyn("/var/run/putpatch/types")}}) +

          // The pod gets volumes and pull secrets.
          ([dyn({"name": dyn("putpatch-state"), "emptyDir": dyn({"medium": dyn("Memory"), "sizeLimit": dyn("4Mi")})}), dyn({"name": dyn("putpatch-redirect"), "emptyDir": dyn({"medium": dyn("Memory"), "sizeLimit": dyn("4Mi")})})] + (size(variables.hooked) > 0 ? [dyn({"name": dyn("putpatch-hook"), "emptyDir": dyn({"medium": dyn("Memory")})}), dyn({"name": dyn("putpatch-types"), "emptyDir": dyn({"medium": dyn("Memory")})})] : []) + (variables.configMap != "" ? [dyn({"name": dyn("putpatch-config-map"), "configMap": dyn({"name": dyn("" + variables.configMap + ""), "optional": dyn(true)})})] : []))
            .map(volume, JSONPatch{op: "add", path: "/spec/volumes/-", value: volume}) +
          (size(variables.pullSecrets) > 0 && !has(object.spec.imagePullSecrets) ?
            [JSONPatch{op: "add", path: "/spec/imagePullSecrets", value: []}] : []) +
          variables.pullSecrets.filter(name, !object.spec.?imagePullSecrets.orValue([]).exists(s, s.name == name))
            .map(name, JSONPatch{op: "add", path: "/spec/imagePullSecrets/-", value: {"name": name}}) +

          // The sidecar is added as it is in any pod, and then fitted to this one.
          (true && !has(object.spec.initContainers) ?
            [JSONPatch{op: "add", path: "/spec/initContainers", value: []}] : []) +
          [JSONPatch{op: "add", path: "/spec/initContainers/0", value: {"name": dyn("putpatch"), "image": dyn("" + variables.image + ""), "restartPolicy": dyn("Always"), "args": dyn([dyn("serve"), dyn("--listen=127.0.0.1:7643"), dyn("--admin-listen=:9643"), dyn("--allow-remote-admin"), dyn("--state-dir=/var/run/putpatch/state"), dyn("--pod-dir=/var/run/putpatch/redirect"), dyn("--service-account-dir=/var/run/putpatch/token")]), "ports": dyn([dyn({"name": dyn("putpatch-admin"), "containerPort": dyn(9643)})]), "startupProbe": dyn({"exec": dyn({"command": dyn([dyn("putpatch"), dyn("wait"), dyn("--admin=http://127.0.0.1:9643"), dyn("--timeout=4s")])}), "failureThreshold": dyn(60), "periodSeconds": dyn(1), "timeoutSeconds": dyn(5)}), "livenessProbe": dyn({"exec": dyn({"command": dyn([dyn("putpatch"), dyn("wait"), dyn("--admin=http://127.0.0.1:9643"), dyn("--timeout=4s")])}), "failureThreshold": dyn(3), "periodSeconds": dyn(10), "timeoutSeconds": dyn(5)}), "securityContext": dyn({"allowPrivilegeEscalation": dyn(false), "capabilities": dyn({"drop": dyn([dyn("ALL")])}), "readOnlyRootFilesystem": dyn(true), "runAsNonRoot": dyn(true)}), "volumeMounts": dyn([dyn({"name": dyn("putpatch-state"), "mountPath": dyn("/var/run/putpatch/state")}), dyn({"name": dyn("putpatch-redirect"), "mountPath": dyn("/var/run/putpatch/redirect")}), dyn({"name": dyn("" + variables.token + ""), "mountPath": dyn("/var/run/putpatch/token"), "readOnly": dyn(true)})]), "resources": dyn({"limits": dyn({}), "requests": dyn({})}), "env": dyn([])}}] +
          variables.proxiesOfEach[0].filter(e, variables.proxiesAgree).map(e, JSONPatch{op: "add", path: "/spec/initContainers/0" + "/env/-",
            value: {"name": dyn(e.name), "value": dyn(e.?value.orValue(""))}}) +
          (variables.configMap == "" ? [] : [])
            .map(variable, JSONPatch{op: "add", path: "/spec/initContainers/0" + "/env/-", value: variable}) +
          (variables.user != 0 ?
            [JSONPatch{op: "add", path: "/spec/initContainers/0" + "/securityContext/runAsUser", value: variables.user}] : []) +
          (variables.hasSeccomp ?
            [JSONPatch{op: "add", path: "/spec/initContainers/0" + "/securityContext/seccompProfile", value: {"type": "RuntimeDefault"}}] : []) +
          ((size(variables.hooked) > 0 ? [dyn({"name": dyn("putpatch-hook"), "mountPath": dyn("/var/run/putpatch/hook")}), dyn({"name": dyn("putpatch-types"), "mountPath": dyn("/var/run/putpatch/types"), "readOnly": dyn(true)})] : []) + (variables.configMap != "" ? [dyn({"name": dyn("putpatch-config-map"), "mountPath": dyn("/var/run/putpatch/config"), "readOnly": dyn(true)})] : []))
            .map(mount, JSONPatch{op: "add", path: "/spec/initContainers/0" + "/volumeMounts/-", value: mount}) +

          // The last of two flags counts, so an annotation overrides the policy's own.
          ((variables.mode == "" && variables.givenMode != "" ? ["--mode=" + variables.givenMode] : []) +
            (variables.preset == "" && variables.givenPreset != "" ? ["--preset=" + variables.givenPreset] : []) +
            (variables.configMap != "" ? ["--config=/var/run/putpatch/config/config.yaml", "--observe-without-config"] : []) +
            (variables.configMap == "" && variables.givenConfigText != "" ? ["--config-text=" + variables.givenConfigText] : []) +
            variables.arguments.map(argument, string(argument)) +
            (variables.mode != "" ? ["--mode=" + variables.mode] : []) +
            (variables.preset != "" ? ["--preset=" + variables.preset] : []) +
            (size(variables.unhooked) > 0 ? ["--unhooked=" + variables.unhooked.join(",")] : []) +
            (size(variables.hooked) > 0 ? ["--hook-dir=" + "/var/run/putpatch/hook"] : []) +
            variables.hooked.map(name, "--hook-output=" + "/var/run/putpatch/types/" + name + ".json"))
            .map(argument, JSONPatch{op: "add", path: "/spec/initContainers/0" + "/args/-", value: argument}) +

          (variables.cpuRequest > 0 ? [JSONPatch{op: "add",
            path: "/spec/initContainers/0" + "/resources/requests/cpu", value: string(variables.cpuRequest) + "m"}] : []) +
          (variables.cpuLimit > 0 ? [JSONPatch{op: "add",
            path: "/spec/initContainers/0" + "/resources/limits/cpu", value: string(variables.cpuLimit) + "m"}] : []) +
          (variables.memoryRequest > 0 ? [JSONPatch{op: "add",
            path: "/spec/initContainers/0" + "/resources/requests/memory", value: string(variables.memoryRequest) + "Mi"}] : []) +
          (variables.memoryLimit > 0 ? [JSONPatch{op: "add",
            path: "/spec/initContainers/0" + "/resources/limits/memory", value: string(variables.memoryLimit) + "Mi"}] : [])
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: putpatch
spec:
  policyName: putpatch
  matchResources:
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
            - kube-system
