apiVersion: apps/v1
kind: Deployment
metadata:
  name: operator
spec:
  template:
    metadata:
      annotations:
        putpatch/injected: '{"blank":{"/annotations":{"map":[]}},"env":{"helper":{"KUBERNETES_SERVICE_HOST":null,"KUBERNETES_SERVICE_PORT":null,"KUBERNETES_SERVICE_PORT_HTTPS":null},"manager":{"KUBERNETES_SERVICE_HOST":null,"KUBERNETES_SERVICE_PORT":null,"KUBERNETES_SERVICE_PORT_HTTPS":null,"NO_PROXY":{"map":[["=name","=NO_PROXY"],["=value","''.svc"]]}}},"hooks":["manager","helper"],"pullSecrets":["registry"],"tokenMounts":{"manager":"=/var/run/secrets/kubernetes.io/serviceaccount"},"version":2}'
    spec:
      containers:
        - name: manager
          image: example.com/operator:1
          env:
            - name: KUBERNETES_SERVICE_HOST
              value: "127.0.0.1"
            - name: KUBERNETES_SERVICE_PORT
              value: "7643"
            - name: KUBERNETES_SERVICE_PORT_HTTPS
              value: "7643"
            - name: HTTPS_PROXY
              value: http://proxy.example.com:3128
            - name: NO_PROXY
              value: ".svc,127.0.0.1"
          volumeMounts:
            - name: own-token
              mountPath: /var/run/putpatch/token
            - name: putpatch-hook
              mountPath: /var/run/putpatch/hook
              readOnly: true
            - name: putpatch-types
              mountPath: /var/run/putpatch/types
            - name: putpatch-redirect
              mountPath: /var/run/secrets/kubernetes.io/serviceaccount
              readOnly: true
          lifecycle:
            postStart:
              exec:
                command:
                  - /var/run/putpatch/hook/putpatch
                  - hook
                  - /var/run/putpatch/types/manager.json
        - name: helper
          image: example.com/helper:1
          lifecycle:
            postStart:
              exec:
                command:
                  - /var/run/putpatch/hook/putpatch
                  - hook
                  - /var/run/putpatch/types/helper.json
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
      volumes:
        - name: own-token
          secret:
            secretName: token
        - name: putpatch-state
          emptyDir:
            medium: Memory
            sizeLimit: "4Mi"
        - name: putpatch-redirect
          emptyDir:
            sizeLimit: "4Mi"
        - name: putpatch-hook
          emptyDir: {}
        - name: putpatch-types
          emptyDir: {}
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
      initContainers:
        - name: putpatch
          image: example.invalid/putpatch:0.1.0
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
            - --hook-output=/var/run/putpatch/types/helper.json
          env:
            - name: HTTPS_PROXY
              value: http://proxy.example.com:3128
            - name: NO_PROXY
              value: '.svc'
            - name: PUTPATCH_CONFIG_TEXT
              value: '{"edits":"forward","empties":"keep","mode":"observe","rebase":"finalizers","resources":[{"edits":"repair","empties":"drop","ignore":["/spec/packages/*/name","/metadata/labels/a~1b"],"mode":"rewrite","rebase":"always","resource":"federated*.types.kubefed.io","send":"patch"},{"empties":"auto","mode":"off","rebase":"never","resource":"secrets"}],"send":"put","types":"use"}'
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
          volumeMounts:
            - name: putpatch-state
              mountPath: /var/run/putpatch/state
            - name: putpatch-redirect
              mountPath: /var/run/putpatch/redirect
            - name: own-token
              mountPath: /var/run/putpatch/token
            - name: putpatch-hook
              mountPath: /var/run/putpatch/hook
            - name: putpatch-types
              mountPath: /var/run/putpatch/types
              readOnly: true
      imagePullSecrets:
        - name: registry
