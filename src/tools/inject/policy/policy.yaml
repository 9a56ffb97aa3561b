# The admission policy. Each ${name} is a hole that mod.rs fills with a CEL literal.
#
# The variables find out about a pod what `survey` does for `inject`, and the mutation then does what `wiring` does.
apiVersion: admissionregistration.k8s.io/${version}
kind: MutatingAdmissionPolicy
metadata:
  name: putpatch
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  # Each may use those before it. Those of amounts.yaml go before `warnings`, once for cpu and once for memory.
  variables:
    # What was asked of `inject`. The Helm chart replaces these by its values.
    - name: image
      expression: |-
        ${image}
    - name: givenMode
      expression: |-
        ${mode}
    - name: givenPreset
      expression: |-
        ${preset}
    - name: givenConfigMap
      expression: |-
        ${configMap}
    - name: givenReadsTypes
      expression: |-
        ${readsTypes}
    - name: givenContainers
      expression: |-
        ${containers}
    - name: arguments
      expression: |-
        ${arguments}
    - name: pullSecrets
      expression: |-
        ${pullSecrets}
    - name: givenAmounts
      expression: |-
        ${amounts}
    # Only the chart sets these: a config for pods without a ConfigMap, and the wish of a pod that has none.
    - name: givenConfigText
      expression: |-
        ""
    - name: givenWish
      expression: |-
        ""
    # A digest of the whole policy. By it, `check` finds the pods of an earlier one.
    - name: revision
      expression: |-
        ${revision}

    # What the pod asks for.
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
        variables.all.exists(c, c.name == "putpatch") && object.spec.?volumes.orValue([]).exists(v, v.name == ${redirectVolume})
    - name: controllers
      expression: |-
        object.spec.containers.filter(c, size(variables.givenContainers) == 0 || variables.givenContainers.exists(n, n == c.name))
    - name: redirected
      expression: |-
        variables.controllers.map(c, c.name)
    # A hook of the container's own can be run after putpatch's, if it is a command.
    - name: unhooked
      expression: |-
        variables.controllers.filter(c, variables.readsTypes && c.?lifecycle.?postStart.hasValue() &&
          !c.?lifecycle.?postStart.?exec.?command.hasValue()).map(c, c.name)
    - name: hooked
      expression: |-
        variables.redirected.filter(name, variables.readsTypes && !(name in variables.unhooked))
    # The ServiceAccount plugin has run already, and has named the token's volume.
    - name: token
      expression: |-
        variables.controllers[0].volumeMounts.filter(m, m.mountPath == ${serviceAccount})[0].name
    # For each controller, its proxy's variables. The sidecar gets them if all have the same.
    - name: proxiesOfEach
      expression: |-
        variables.controllers.map(c, c.?env.orValue([]).filter(e, e.name in ["HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"]))
    - name: proxiesAgree
      expression: |-
        variables.proxiesOfEach.all(own, size(own) == size(variables.proxiesOfEach[0]) &&
          own.all(e, variables.proxiesOfEach[0].exists(f, e.name == f.name && e.?value.orValue("") == f.?value.orValue(""))))
    # The sidecar's user, or 0 if the pod's or the image's will do.
    - name: user
      expression: |-
        (variables.controllers.map(c, c.?securityContext.?runAsUser.orValue(0)).filter(user, user != 0) +
          [object.spec.?securityContext.?runAsUser.orValue(1) == 0 ? ${imageUser} : 0])[0]
    - name: hasSeccomp
      expression: |-
        object.spec.?securityContext.?seccompProfile.hasValue() ||
        variables.all.exists(c, c.?securityContext.?seccompProfile.hasValue())
    # Where the pod has amounts as a whole, the sidecar follows no container.
    - name: hasPodResources
      expression: |-
        object.spec.?resources.?requests.hasValue() || object.spec.?resources.?limits.hasValue()

    - name: warnings
      expression: |-
        (!variables.proxiesAgree && variables.proxiesOfEach.exists(own, own.exists(e, e.name.upperAscii() == "HTTPS_PROXY")) ?
          [${proxiesDiffer}] : []) +
        variables.unhooked.map(name, "container " + name + " has a postStart hook that is not a command, so its types are not read") +
        (variables.memoryGivenLimit == 0 && variables.memoryOwnLimit > 0 && variables.memoryOwnLimit < ${comfortableMemory} ? [${shortage}] : [])

    # Why the pod cannot be given the sidecar. It is empty if it can.
    - name: obstacle
      expression: |-
        !(variables.wish in ["enabled", "true"]) ? "putpatch/inject is neither enabled nor disabled" :
        !(variables.mode in ["", "rewrite", "observe", "off"]) ? "its putpatch/mode annotation is not rewrite, observe or off" :
        !(variables.preset == "" || variables.preset in ${presets}) ? "its putpatch/preset annotation names no preset" :
        size(variables.configMap) > 253 ||
          !variables.configMap.matches("^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$") ?
          "its putpatch/config-map annotation is not the name of a ConfigMap" :
        variables.configMap != "" && variables.arguments.exists(a, string(a).startsWith("--config")) ?
          "it asks for a ConfigMap, but the sidecar's arguments have a config already" :

        object.spec.?hostNetwork.orValue(false) ? "it has hostNetwork" :
        object.spec.?os.?name.orValue("") == "windows" || object.spec.?nodeSelector[?"kubernetes.io/os"].orValue("") == "windows" ?
          "it is a Windows pod" :
        !${isNative} && object.spec.restartPolicy != "Always" ? "it has to finish, which a plain container would prevent" :

        variables.all.exists(c, c.name == "putpatch") || object.spec.?volumes.orValue([]).exists(v, v.name in ${volumeNames}) ?
          "a container or a volume has a name that the sidecar needs" :
        variables.all.exists(c, c.?ports.orValue([]).exists(p, p.containerPort in ${ports})) ?
          "a container declares port 7643 or 9643; use `putpatch inject`, which takes the next free one" :

        size(variables.controllers) == 0 ? "it has none of the containers that the policy redirects" :
        variables.controllers.exists(c, !c.?volumeMounts.orValue([]).exists(m, m.mountPath == ${serviceAccount} && !has(m.subPath))) ?
          "a container has no token volume at the usual path" :
        variables.controllers.exists(c, c.volumeMounts.exists(m, m.mountPath != ${serviceAccount} &&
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
          c.?env.orValue([]).exists(e, e.name in ${proxyVariables} && (has(e.valueFrom) || e.?value.orValue("") != "")) &&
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
            path: "/spec/containers/" + string(i) + "/lifecycle/postStart", value: {"exec": {"command":
              ${hookOfContainer} + (c.?lifecycle.?postStart.hasValue() ? [${separator}] + c.lifecycle.postStart.exec.command : [])}}}) +
          object.spec.containers.transformList(i, c, c.name in variables.hooked, JSONPatch{op: "add",
            path: "/spec/containers/" + string(i) + "/volumeMounts/-", value: ${programMount}}) +
          object.spec.containers.transformList(i, c, c.name in variables.hooked, JSONPatch{op: "add",
            path: "/spec/containers/" + string(i) + "/volumeMounts/-", value: ${typesMount}}) +

          // The pod gets volumes and pull secrets.
          (${volumes} + (size(variables.hooked) > 0 ? ${hookVolumes} : []) + (variables.configMap != "" ? [dyn(${configVolume})] : []))
            .map(volume, JSONPatch{op: "add", path: "/spec/volumes/-", value: volume}) +
          (size(variables.pullSecrets) > 0 && !has(object.spec.imagePullSecrets) ?
            [JSONPatch{op: "add", path: "/spec/imagePullSecrets", value: []}] : []) +
          variables.pullSecrets.filter(name, !object.spec.?imagePullSecrets.orValue([]).exists(s, s.name == name))
            .map(name, JSONPatch{op: "add", path: "/spec/imagePullSecrets/-", value: {"name": name}}) +

          // The sidecar is added as it is in any pod, and then fitted to this one.
          (${isNative} && !has(object.spec.initContainers) ?
            [JSONPatch{op: "add", path: "/spec/initContainers", value: []}] : []) +
          [JSONPatch{op: "add", path: ${sidecarPath}, value: ${sidecar}}] +
          variables.proxiesOfEach[0].filter(e, variables.proxiesAgree).map(e, JSONPatch{op: "add", path: ${sidecarPath} + "/env/-",
            value: {"name": dyn(e.name), "value": dyn(e.?value.orValue(""))}}) +
          (variables.configMap == "" ? ${configVariables} : [])
            .map(variable, JSONPatch{op: "add", path: ${sidecarPath} + "/env/-", value: variable}) +
          (variables.user != 0 ?
            [JSONPatch{op: "add", path: ${sidecarPath} + "/securityContext/runAsUser", value: variables.user}] : []) +
          (variables.hasSeccomp ?
            [JSONPatch{op: "add", path: ${sidecarPath} + "/securityContext/seccompProfile", value: {"type": "RuntimeDefault"}}] : []) +
          ((size(variables.hooked) > 0 ? ${sidecarHookMounts} : []) + (variables.configMap != "" ? [dyn(${configMount})] : []))
            .map(mount, JSONPatch{op: "add", path: ${sidecarPath} + "/volumeMounts/-", value: mount}) +

          // The last of two flags counts, so an annotation overrides the policy's own.
          ((variables.mode == "" && variables.givenMode != "" ? ["--mode=" + variables.givenMode] : []) +
            (variables.preset == "" && variables.givenPreset != "" ? ["--preset=" + variables.givenPreset] : []) +
            (variables.configMap != "" ? ${configArguments} : []) +
            (variables.configMap == "" && variables.givenConfigText != "" ? ["--config-text=" + variables.givenConfigText] : []) +
            variables.arguments.map(argument, string(argument)) +
            (variables.mode != "" ? ["--mode=" + variables.mode] : []) +
            (variables.preset != "" ? ["--preset=" + variables.preset] : []) +
            (size(variables.unhooked) > 0 ? ["--unhooked=" + variables.unhooked.join(",")] : []) +
            (size(variables.hooked) > 0 ? ["--hook-dir=" + ${hookPath}] : []) +
            variables.hooked.map(name, "--hook-output=" + ${typesFileOfName}))
            .map(argument, JSONPatch{op: "add", path: ${sidecarPath} + "/args/-", value: argument}) +

          (variables.cpuRequest > 0 ? [JSONPatch{op: "add",
            path: ${sidecarPath} + "/resources/requests/cpu", value: string(variables.cpuRequest) + "m"}] : []) +
          (variables.cpuLimit > 0 ? [JSONPatch{op: "add",
            path: ${sidecarPath} + "/resources/limits/cpu", value: string(variables.cpuLimit) + "m"}] : []) +
          (variables.memoryRequest > 0 ? [JSONPatch{op: "add",
            path: ${sidecarPath} + "/resources/requests/memory", value: string(variables.memoryRequest) + "Mi"}] : []) +
          (variables.memoryLimit > 0 ? [JSONPatch{op: "add",
            path: ${sidecarPath} + "/resources/limits/memory", value: string(variables.memoryLimit) + "Mi"}] : [])
