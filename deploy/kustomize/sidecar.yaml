# From `make generated`. A test keeps it the same as the output of `putpatch inject -o patch`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      containers:
        - name: manager
          lifecycle:
            postStart:
              exec:
                command:
                  - /var/run/putpatch/hook/putpatch
                  - hook
                  - /var/run/putpatch/types/manager.json
          volumeMounts:
            - name: putpatch-hook
              mountPath: /var/run/putpatch/hook
              readOnly: true
            - name: putpatch-types
              mountPath: /var/run/putpatch/types
            - name: putpatch-redirect
              mountPath: /var/run/secrets/kubernetes.io/serviceaccount
              readOnly: true
            - name: putpatch-token
              mountPath: /var/run/putpatch/token
              readOnly: true
          env:
            - name: KUBERNETES_SERVICE_HOST
              value: "127.0.0.1"
            - name: KUBERNETES_SERVICE_PORT
              value: "7643"
            - name: KUBERNETES_SERVICE_PORT_HTTPS
              value: "7643"
      initContainers:
        - name: putpatch
          image: putpatch
          restartPolicy: Always
          args:
            - serve
            - --listen=127.0.0.1:7643
            - --admin-listen=:9643
            - --allow-remote-admin
            - --state-dir=/var/run/putpatch/state
            - --pod-dir=/var/run/putpatch/redirect
            - --service-account-dir=/var/run/putpatch/token
            - --hook-dir=/var/run/putpatch/hook
            - --hook-output=/var/run/putpatch/types/manager.json
          ports:
            - name: putpatch-admin
              containerPort: 9643
          startupProbe:
            exec:
              command:
                - putpatch
                - wait
                - --admin=http://127.0.0.1:9643
                - --timeout=4s
            failureThreshold: 60
            periodSeconds: 1
            timeoutSeconds: 5
          livenessProbe:
            exec:
              command:
                - putpatch
                - wait
                - --admin=http://127.0.0.1:9643
                - --timeout=4s
            failureThreshold: 3
            periodSeconds: 10
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            runAsUser: 65532
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: putpatch-state
              mountPath: /var/run/putpatch/state
            - name: putpatch-redirect
              mountPath: /var/run/putpatch/redirect
            - name: putpatch-token
              mountPath: /var/run/putpatch/token
              readOnly: true
            - name: putpatch-hook
              mountPath: /var/run/putpatch/hook
            - name: putpatch-types
              mountPath: /var/run/putpatch/types
              readOnly: true
      volumes:
        - name: putpatch-state
          emptyDir:
            medium: Memory
            sizeLimit: "4Mi"
        - name: putpatch-redirect
          emptyDir:
            medium: Memory
            sizeLimit: "4Mi"
        - name: putpatch-hook
          emptyDir:
            medium: Memory
        - name: putpatch-types
          emptyDir:
            medium: Memory
        - name: putpatch-token
          projected:
            defaultMode: 420
            sources:
              - serviceAccountToken:
                  expirationSeconds: 3607
                  path: token
              - configMap:
                  name: kube-root-ca.crt
                  items:
                    - key: ca.crt
                      path: ca.crt
              - downwardAPI:
                  items:
                    - fieldRef:
                        apiVersion: v1
                        fieldPath: metadata.namespace
                      path: namespace
              - configMap:
                  name: openshift-service-ca.crt
                  items:
                    - key: service-ca.crt
                      path: service-ca.crt
                  optional: true
    metadata:
      annotations:
        putpatch/injected: '{"env":{"manager":{"KUBERNETES_SERVICE_HOST":null,"KUBERNETES_SERVICE_PORT":null,"KUBERNETES_SERVICE_PORT_HTTPS":null}},"hooks":["manager"],"version":3}'
