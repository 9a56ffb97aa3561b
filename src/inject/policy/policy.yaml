# The admission policy. Each ${name} is a hole that mod.rs fills with a CEL literal.
#
# The variables find out about a pod what `survey` does for `inject`, and the mutation then does what `wiring` does.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: putpatch
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  # Each may use those before it. Those of amounts.yaml follow, once for cpu and once for memory.
  variables:
    - name: wanted
      expression: |-
        object.metadata.?annotations[?"putpatch/inject"]
          .orValue(namespaceObject.metadata.?labels[?"putpatch/inject"].orValue("")) in ["enabled", "true"]
    - name: mode
      expression: |-
        object.metadata.?annotations[?"putpatch/mode"].orValue("")
    - name: preset
      expression: |-
        object.metadata.?annotations[?"putpatch/preset"].orValue("")
    - name: readsTypes
      expression: |-
        object.metadata.?annotations[?"putpatch/read-types"].orValue(${readsTypes}) in ["enabled", "true"]
    - name: all
      expression: |-
        object.spec.?initContainers.orValue([]) + object.spec.containers
    - name: controllers
      expression: |-
        object.spec.containers.filter(c, size(${containers}) == 0 || c.name in ${containers})
    - name: redirected
      expression: |-
        variables.controllers.map(c, c.name)
    - name: hooked
      expression: |-
        variables.controllers.filter(c, variables.readsTypes && !c.?lifecycle.?postStart.hasValue()).map(c, c.name)
    # The container that the sidecar takes after.
    - name: model
      expression: |-
        variables.controllers[0]
    # The ServiceAccount plugin has run already, and has named the token's volume.
    - name: token
      expression: |-
        variables.model.volumeMounts.filter(m, m.mountPath == ${serviceAccount})[0].name
    - name: proxies
      expression: |-
        variables.model.?env.orValue([]).filter(e, e.name.upperAscii() in ["HTTPS_PROXY", "NO_PROXY"])
    # The sidecar's user, or 0 if the pod's or the image's will do.
    - name: user
      expression: |-
        variables.model.?securityContext.?runAsUser.orValue(0) != 0 ? variables.model.securityContext.runAsUser :
        object.spec.?securityContext.?runAsUser.orValue(1) == 0 ? ${imageUser} : 0
    - name: hasSeccomp
      expression: |-
        object.spec.?securityContext.?seccompProfile.hasValue() ||
        variables.all.exists(c, c.?securityContext.?seccompProfile.hasValue())
    # A pod for which this is false is admitted as it is.
    - name: fits
      expression: |-
        // The annotations are valid.
        variables.mode in ["", "rewrite", "observe", "off"] &&
        (variables.preset == "" || variables.preset in ${presets}) &&
        // A sidecar can run in the pod.
        !object.spec.?hostNetwork.orValue(false) &&
        object.spec.?os.?name.orValue("") != "windows" &&
        object.spec.?nodeSelector[?"kubernetes.io/os"].orValue("") != "windows" &&
        (${isNative} || object.spec.restartPolicy == "Always") &&
        // Its names and ports are free.
        !variables.all.exists(c, c.name == "putpatch") &&
        !object.spec.?volumes.orValue([]).exists(v, v.name in ${volumeNames}) &&
        !variables.all.exists(c, c.?ports.orValue([]).exists(p, p.containerPort in ${ports})) &&
        // Each controller has the usual token, and nothing mounted inside it.
        size(variables.controllers) > 0 &&
        variables.controllers.all(c,
          c.?volumeMounts.orValue([]).exists(m, m.mountPath == ${serviceAccount} && !has(m.subPath)) &&
          !c.?volumeMounts.orValue([]).exists(m, m.mountPath.startsWith(${serviceAccount} + "/"))) &&
        // None finds the server in another way.
        !variables.controllers.exists(c,
          (c.?command.orValue([]) + c.?args.orValue([])).exists(a, a.matches("(^| )--?(kubeconfig|master)($| |=.)")) ||
          c.?env.orValue([]).exists(e, e.name == "KUBECONFIG" || e.name.startsWith("KUBERNETES_SERVICE_"))) &&
        // None would send loopback traffic to a proxy, and the proxy's variables can be copied.
        !variables.controllers.exists(c,
          c.?env.orValue([]).exists(e,
            e.name.upperAscii() in ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"] && e.?value.orValue("x") != "") &&
          !c.?env.orValue([]).exists(e,
            e.name.upperAscii() == "NO_PROXY" && e.?value.orValue("").contains("127.0.0.1"))) &&
        !variables.proxies.exists(e, has(e.valueFrom) || e.?value.orValue("").contains("$("))
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          !(variables.wanted && variables.fits) ? [] :

          // Each controller gets the sidecar's folder in place of its token.
          object.spec.containers.transformList(i, c, c.name in variables.redirected, JSONPatch{op: "add",
            path: "/spec/containers/" + string(i) + "/volumeMounts/" +
              string(c.volumeMounts.map(m, m.mountPath).indexOf(${serviceAccount})) + "/mountPath",
            value: ${tokenPath}}) +
          object.spec.containers.transformList(i, c, c.name in variables.redirected, JSONPatch{op: "add",
            path: "/spec/containers/" + string(i) + "/volumeMounts/-", value: ${redirectMount}}) +

          // It gets the variables that lead to the sidecar.
          object.spec.containers.transformList(i, c, c.name in variables.redirected && !has(c.env), JSONPatch{op: "add",
            path: "/spec/containers/" + string(i) + "/env", value: []}) +
          object.spec.containers.transformList(i, c, c.name in variables.redirected, JSONPatch{op: "add",
            path: "/spec/containers/" + string(i) + "/env/0", value: ${httpsPortVariable}}) +
          object.spec.containers.transformList(i, c, c.name in variables.redirected, JSONPatch{op: "add",
            path: "/spec/containers/" + string(i) + "/env/0", value: ${portVariable}}) +
          object.spec.containers.transformList(i, c, c.name in variables.redirected, JSONPatch{op: "add",
            path: "/spec/containers/" + string(i) + "/env/0", value: ${hostVariable}}) +

          // It may get the hook that reads its types.
          object.spec.containers.transformList(i, c, c.name in variables.hooked && !has(c.lifecycle), JSONPatch{op: "add",
            path: "/spec/containers/" + string(i) + "/lifecycle", value: {}}) +
          object.spec.containers.transformList(i, c, c.name in variables.hooked, JSONPatch{op: "add",
            path: "/spec/containers/" + string(i) + "/lifecycle/postStart", value: ${hookOfContainer}}) +
          object.spec.containers.transformList(i, c, c.name in variables.hooked, JSONPatch{op: "add",
            path: "/spec/containers/" + string(i) + "/volumeMounts/-", value: ${programMount}}) +
          object.spec.containers.transformList(i, c, c.name in variables.hooked, JSONPatch{op: "add",
            path: "/spec/containers/" + string(i) + "/volumeMounts/-", value: ${typesMount}}) +

          // The pod gets volumes and pull secrets.
          (${volumes} + (size(variables.hooked) > 0 ? ${hookVolumes} : []))
            .map(volume, JSONPatch{op: "add", path: "/spec/volumes/-", value: volume}) +
          (size(${pullSecrets}) > 0 && !has(object.spec.imagePullSecrets) ?
            [JSONPatch{op: "add", path: "/spec/imagePullSecrets", value: []}] : []) +
          ${pullSecrets}.filter(name, !object.spec.?imagePullSecrets.orValue([]).exists(s, s.name == name))
            .map(name, JSONPatch{op: "add", path: "/spec/imagePullSecrets/-", value: {"name": name}}) +

          // The sidecar is added as it is in any pod, and then fitted to this one.
          (${isNative} && !has(object.spec.initContainers) ?
            [JSONPatch{op: "add", path: "/spec/initContainers", value: []}] : []) +
          [JSONPatch{op: "add", path: ${sidecarPath}, value: ${sidecar}}] +
          variables.proxies.map(e, JSONPatch{op: "add", path: ${sidecarPath} + "/env/-",
            value: {"name": dyn(e.name), "value": dyn(e.?value.orValue(""))}}) +
          (variables.user != 0 ?
            [JSONPatch{op: "add", path: ${sidecarPath} + "/securityContext/runAsUser", value: variables.user}] : []) +
          (variables.hasSeccomp ?
            [JSONPatch{op: "add", path: ${sidecarPath} + "/securityContext/seccompProfile", value: {"type": "RuntimeDefault"}}] : []) +
          (size(variables.hooked) > 0 ? ${sidecarHookMounts} : [])
            .map(mount, JSONPatch{op: "add", path: ${sidecarPath} + "/volumeMounts/-", value: mount}) +

          // The last of two flags counts, so an annotation overrides the policy's own.
          ((size(variables.hooked) > 0 ? ["--hook-dir=" + ${hookPath}] : []) +
            variables.hooked.map(name, "--hook-output=" + ${typesFileOfName}) +
            (variables.mode != "" ? ["--mode=" + variables.mode] : []) +
            (variables.preset != "" ? ["--preset=" + variables.preset] : []))
            .map(argument, JSONPatch{op: "add", path: ${sidecarPath} + "/args/-", value: argument}) +

          (variables.cpuRequest > 0 ? [JSONPatch{op: "add",
            path: ${sidecarPath} + "/resources/requests/cpu", value: string(variables.cpuRequest) + "m"}] : []) +
          (variables.cpuLimit > 0 ? [JSONPatch{op: "add",
            path: ${sidecarPath} + "/resources/limits/cpu", value: string(variables.cpuLimit) + "m"}] : []) +
          (variables.memoryRequest > 0 ? [JSONPatch{op: "add",
            path: ${sidecarPath} + "/resources/requests/memory", value: string(variables.memoryRequest) + "Mi"}] : []) +
          (variables.memoryLimit > 0 ? [JSONPatch{op: "add",
            path: ${sidecarPath} + "/resources/limits/memory", value: string(variables.memoryLimit) + "Mi"}] : [])
