{{- if include "putpatch.isWanted" (dict "root" . "enabled" .Values.podMonitor.enabled "kind" "PodMonitor") }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: putpatch
  namespace: {{ toJson .Release.Namespace }}
  labels: {{ toJson .Values.podMonitor.labels }}
spec:
  namespaceSelector:
    any: true
  selector: {}
  podMetricsEndpoints:
    - port: putpatch-admin
      path: /metrics
{{- end }}
