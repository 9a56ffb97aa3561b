{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: putpatch-dashboard
  namespace: {{ toJson .Release.Namespace }}
  labels: {{ toJson .Values.dashboard.labels }}
data:
  putpatch.json: {{ toJson (.Files.Get "files/dashboard.json") }}
{{- end }}
