# An operator with the sidecar and its rules. Replace the two images and the resource names with your own.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: widget-system
resources:
  - operator.yaml
  - rbac.yaml
components:
  - ../kustomize
images:
  - name: putpatch
    newName: example.com/putpatch
    newTag: 0.2.0
patches:
  - patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: widget-operator
        namespace: widget-system
      spec:
        template:
          spec:
            initContainers:
              - name: putpatch
                env:
                  - name: PUTPATCH_CONFIG_TEXT
                    value: |
                      resources:
                        - resource: widgets.example.com
                          ignore: [/spec/packages/*/name]
