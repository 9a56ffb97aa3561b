{{- if include "putpatch.isWanted" (dict "root" . "enabled" .Values.podMonitor.enabled "kind" "PodMonitor") }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: putpatch
  namespace: {{ toJson .Release.Namespace }}
  labels: {{ toJson (merge dict .Values.podMonitor.labels (default dict .Values.commonLabels)) }}
spec:
  namespaceSelector:
    any: true
  selector: {}
  podMetricsEndpoints:
    - port: putpatch-admin
      path: /metrics
      {{- with .Values.podMonitor.interval }}
      interval: {{ toJson . }}
      {{- end }}
{{- end }}
