{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: putpatch-dashboard
  namespace: {{ toJson .Release.Namespace }}
  labels: {{ toJson (merge dict .Values.dashboard.labels (default dict .Values.commonLabels)) }}
  annotations: {{ toJson .Values.dashboard.annotations }}
data:
  putpatch.json: {{ toJson (.Files.Get "files/dashboard.json") }}
{{- end }}
